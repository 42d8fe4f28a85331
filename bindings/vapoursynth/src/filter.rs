//! A clip through upframe.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use upframe::{Filter, FrameFormat, FrameJob, FrameRate, Layout, Options, OutputSize, Runtime};

use crate::arguments::FORMAT;
use crate::format::{self, ALPHA, Picture, RANGE};
use crate::host::ffi::VideoInfo;
use crate::host::{Call, Core, Frame, NewFrame, Result, Shape, VideoFilter};
use crate::timeline::{Retiming, Window};

const FIELD_BASED: &CStr = c"_FieldBased";
/// Stands in for a rate that varies. Frames are then only counted.
const NOMINAL_FPS: (u32, u32) = (24, 1);
/// Bounds the memory of a clip whose properties keep changing.
const MOST_OTHER_FORMATS: usize = 4;

/// All that an engine is made from, but the frames' description.
struct Recipe {
    core: Core,
    runtime: Runtime,
    options: Options,
    fps: (u32, u32),
    frames: u64,
    output: Layout,
}

impl Recipe {
    fn open(&self, input: FrameFormat, size: Option<OutputSize>) -> Result<Arc<Filter>> {
        let (core, mut options, mut output) = (self.core, self.options.clone(), self.output);
        (options.size, output.alpha) = (size, input.layout.alpha);
        let job = FrameJob::new(input, self.fps, options).with_runtime(&self.runtime).with_output(output);
        Ok(Arc::new(job.on_warning(move |message| core.warn(message)).filter(self.frames)?))
    }
}

pub struct ClipFilter {
    recipe: Recipe,
    /// For frames like the first. It decides the output's size and times.
    main: (FrameFormat, Arc<Filter>),
    /// For frames of another colour, pixel shape or alpha. The oldest is first.
    others: Mutex<Vec<(FrameFormat, Arc<Filter>)>>,
    shape: Shape,
    info: VideoInfo,
    retiming: Option<Retiming>,
    interlacing: Once,
}

impl ClipFilter {
    pub fn create(options: Options, call: Call<'_>) -> Result<Box<dyn VideoFilter>> {
        let Call { core, arguments, source, first_frame } = call;
        if source.format.family == 0 || source.width == 0 {
            return Err("the clip must have a constant format and size".into());
        }
        let format = arguments.int(FORMAT).map_or(Some(source.format), |id| core.format(id));
        let format = format.ok_or("format must be one of VapourSynth's, such as vs.YUV420P10")?;
        let [above, below] = source.fps.map(|part| i32::try_from(part).ok().filter(|part| *part > 0));
        let fps = above.zip(below).map(|(above, below)| (above as u32, below as u32));
        if fps.is_none() && matches!(options.fps, Some(FrameRate::PerSecond(..))) {
            return Err("the clip has no constant rate, so fps must be a multiple such as \"2x\"".into());
        }

        let (fps, frames) = (fps.unwrap_or(NOMINAL_FPS), source.frames as u64);
        let retiming = options.fps.map(|rate| Retiming { rate, source_fps: fps, source_frames: frames });
        let (input, output) = (Picture::new(&first_frame)?.format, format::layout(format)?);
        let recipe = Recipe { core, runtime: Runtime::shared(&options.gpu), options, fps, frames, output };
        let filter = recipe.open(input, recipe.options.size)?;

        let FrameFormat { width, height, .. } = filter.output();
        let shape = Shape { format, width: width.try_into()?, height: height.try_into()? };
        shape.check()?;
        let frames = filter.frames().try_into().map_err(|_| "the output would have too many frames")?;
        let mut info = VideoInfo { format, width: shape.width, height: shape.height, frames, ..source };
        match recipe.options.fps {
            Some(FrameRate::Times(times)) => info.fps[0] = info.fps[0].saturating_mul(times.into()),
            Some(_) => info.fps = [filter.fps().0, filter.fps().1].map(i64::from),
            None => {}
        }
        // The host refuses a rate that is not in its lowest terms.
        let common = num_integer::gcd(info.fps[0], info.fps[1]).max(1);
        info.fps = info.fps.map(|part| part / common);

        let (main, others, interlacing) = ((input, filter), Mutex::default(), Once::new());
        Ok(Box::new(Self { recipe, main, others, shape, info, retiming, interlacing }))
    }

    fn filter_for(&self, input: FrameFormat) -> Result<Arc<Filter>> {
        if input == self.main.0 {
            return Ok(self.main.1.clone());
        }
        let mut others = self.others.lock();
        if let Some((_, filter)) = others.iter().find(|(known, _)| *known == input) {
            return Ok(filter.clone());
        }
        // A size that keeps the shape would otherwise follow the pixel aspect.
        let exact = OutputSize::Exact(self.shape.width as u32, self.shape.height as u32);
        let size = self.recipe.options.size;
        let keeps_size =
            input.pixel_aspect == self.main.0.pixel_aspect || matches!(size, None | Some(OutputSize::Scale(_)));
        let filter = self.recipe.open(input, if keeps_size { size } else { Some(exact) })?;
        if others.len() == MOST_OTHER_FORMATS {
            others.remove(0);
        }
        others.push((input, filter.clone()));
        Ok(filter)
    }
}

impl VideoFilter for ClipFilter {
    fn info(&self) -> VideoInfo {
        self.info
    }

    fn is_spatial(&self) -> bool {
        self.retiming.is_none() && self.main.1.neighbours() == (0, 0)
    }

    fn sources(&self, number: u64) -> Result<Range<u64>> {
        let read = self.main.1.sources(number)?;
        let Some(retiming) = &self.retiming else { return Ok(read) };
        let span = retiming.span(&self.main.1, number)?;
        Ok(read.start.min(span.start)..read.end.max(span.end))
    }

    fn render(&self, number: u64, sources: &[Frame]) -> Result<NewFrame> {
        let pictures = sources.iter().map(Picture::new).collect::<Result<_>>()?;
        let window = Window { first: self.sources(number)?.start, pictures };
        let own = self.main.1.nearest_source(number)?;
        let (source, scene, core) = (window.at(own), window.scene(own), self.recipe.core);
        let filter = self.filter_for(source.format)?;

        // Past either end of the scene, its nearest frame stands in.
        let nearest = |index: u64| window.at(index.clamp(*scene.start(), *scene.end())).planes();
        let planes: Vec<_> = filter.sources(number)?.map(nearest).collect();
        let mut frame = core.new_frame(self.shape, Some(source.frame))?;
        let mut alpha = source.format.layout.alpha.then(|| core.new_frame(self.shape.alpha(), None)).transpose()?;
        let mut output: Vec<_> = frame.planes().chain(alpha.iter_mut().flat_map(NewFrame::planes)).collect();
        filter.render(number, &Vec::from_iter(planes.iter().map(Vec::as_slice)), &mut output)?;

        if let Some(mut alpha) = alpha {
            alpha.set(RANGE, 0);
            frame.attach(ALPHA, alpha);
        }
        format::describe(&mut frame, &filter.output(), source);
        if let Some(retiming) = &self.retiming {
            retiming.describe(&mut frame, &filter, number, &window)?;
        }
        if source.frame.properties().int(FIELD_BASED).is_some_and(|order| order != 0) {
            let advice = "the clip is marked as interlaced, and its fields are being mixed; deinterlace it first";
            self.interlacing.call_once(|| core.warn(advice));
            frame.set(FIELD_BASED, 0);
        }
        Ok(frame)
    }
}

//! A part of the picture through several models, still or in motion, with the speed of each.

mod detail;
mod grid;
mod output;
mod surrounded;
mod trial;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Error, Result, ensure, error};
pub(crate) use crate::frame::{Frame, Region};
use crate::frame::{Pixels, Size};
use crate::import;
use crate::job::models::loader::{Frames, Loader};
use crate::job::options::{Options, OutputSize};
use crate::job::render::setup::frames_of;
use crate::job::report::Observer;
use crate::job::runtime::Runtime;
use crate::media::{Input, InputOptions};
use crate::pipeline::{Cancel, Models, Neighbours, Pool};
use grid::Panel;
use output::{OutputFile, VideoFile};
use surrounded::{Surrounded, SurroundedFrames};
use trial::Viewer;

/// The size of each model's part of the picture, unless a crop is given.
const PANEL: Size = Size::new(480, 360);

/// What to compare. Of the options, those for the input, the size and the devices count.
pub(crate) struct Comparison {
    pub input: PathBuf,
    pub output: PathBuf,
    /// Each is a list of models that run one after another. Lanczos comes first, whether or not it is among them.
    pub rivals: Vec<Vec<PathBuf>>,
    /// By default, a third of the way in, which is past the titles.
    pub at: Vec<Duration>,
    /// How much video to show from each of those times, instead of one frame.
    pub duration: Option<Duration>,
    /// By default, where the frame has most detail.
    pub crop: Option<Region>,
    pub options: Options,
}

/// How fast one model is on this device and this file.
pub(crate) struct Speed {
    /// The rival's models, joined by commas.
    pub model: String,
    pub fps: f64,
    /// For all the file's frames, if it is a video that tells its length. Encoding is not counted.
    pub whole_file: Option<Duration>,
    /// A whole frame would have taken too long, so this is scaled up from the crop.
    pub extrapolated: bool,
}

/// What is shown of one time.
pub(crate) struct Shown {
    pub at: Duration,
    pub crop: Region,
    pub from: Size,
    pub to: Size,
}

/// The input from one of the times on.
struct Excerpt {
    at: Duration,
    /// Cut to the excerpt.
    input: Input,
    first: Pixels,
    crop: Region,
}

fn first_among(input: &Input, neighbours: Neighbours) -> Result<Surrounded> {
    let first = SurroundedFrames::new(input, neighbours)?.next_frame()?;
    first.ok_or_else(|| error!(Input, "the input changed while it was being read"))
}

struct Rival {
    names: Vec<PathBuf>,
    models: Models,
}

impl Comparison {
    /// Writes the output. `label` hears of each model as soon as it is timed, and gives the text to put under its name.
    pub fn run(
        &self,
        cancel: &Cancel,
        observer: Observer<'_>,
        label: &dyn Fn(&Speed) -> Result<String>,
    ) -> Result<Vec<Shown>> {
        let runtime = Runtime::start(&self.options.gpu);
        let (input, mut excerpts) = self.open()?;
        let file = OutputFile::new(&self.input, &self.output, self.options.overwrite)?;
        if self.duration.is_some() {
            file.video_target(&excerpts[0].input, PANEL, None)?;
        } else {
            file.write_picture(&grid::draw(&[], None), "trial")?;
        }
        let frames = frames_of(&excerpts[0].input, &self.options);
        let (from, given_crop) = (frames.size, self.crop.map(|crop| crop.checked(frames.size)).transpose()?);
        let (rivals, to) = self.load(frames, cancel, observer)?;
        for Excerpt { at, first, crop, .. } in &mut excerpts {
            ensure!(first.format.size == from, Usage, "--at {}: the frames have another size there", at.as_secs_f64());
            *crop =
                given_crop.unwrap_or_else(|| detail::most_detailed(first, Region::whole(PANEL).scaled(to, from).size));
        }

        let (pool, mut panels) = (runtime.pool()?, Vec::new());
        let count = input.video().frames.filter(|_| !input.video().still);
        let neighbours =
            Neighbours::of(rivals.iter().flat_map(|rival| &rival.models.stages).map(|stage| &stage.model.graph));
        let first = first_among(&excerpts[0].input, neighbours)?;
        for Rival { names, models } in &rivals {
            let model = joined(names, Path::as_os_str);
            let trial = trial::run(&pool, models, &first, excerpts[0].crop, to, cancel);
            let trial = trial.map_err(|error| error.within(&model))?;
            let name = joined(names, |path| path.file_name().unwrap_or(path.as_os_str()));
            let speed = Speed {
                model,
                fps: trial.frame_time.as_secs_f64().recip(),
                whole_file: count.map(|frames| trial.frame_time.saturating_mul(frames.try_into().unwrap_or(u32::MAX))),
                extrapolated: trial.extrapolated,
            };
            panels.push(Panel { picture: trial.picture, lines: [name, label(&speed)?] });
        }
        let contest = Contest { pool, rivals, panels, neighbours, to, cancel };
        if self.duration.is_some() {
            let aspect = frames.rules.pixel_aspect(self.options.size, from);
            contest.show_motion(&excerpts, |size| {
                VideoFile::new(&file, &excerpts[0].input, size, aspect, &contest.pool, cancel)
            })?;
        } else {
            contest.show_stills(&excerpts, &file)?;
        }
        Ok(excerpts.iter().map(|&Excerpt { at, crop, .. }| Shown { at, crop, from, to }).collect())
    }

    /// The whole input, and an excerpt for each time.
    fn open(&self) -> Result<(Input, Vec<Excerpt>)> {
        let name = self.input.display();
        ensure!(!self.input.is_dir(), Usage, "{name} is a folder; compare takes one of the files in it");
        ensure!(self.duration != Some(Duration::ZERO), Usage, "--duration must be more than 0");
        let input = Input::open(&self.input, &self.options.reading()?)?;
        let (video, reading) = (input.video(), input.settled(&self.options.reading()?));
        ensure!(video.seekable, Usage, "{name} can be read only once; compare needs a file");
        let option = if self.at.is_empty() { self.duration.and(Some("--duration")) } else { Some("--at") };
        ensure!(
            !video.still || option.is_none(),
            Usage,
            "{} is for videos, but {name} is a single picture",
            option.unwrap_or("")
        );
        let read = |at: Duration| {
            let start = Some(at).filter(|at| !at.is_zero());
            let input = Input::open(&self.input, &InputOptions { start, duration: self.duration, ..reading.clone() })?;
            let first = input.first_picture()?;
            Ok(Excerpt { at, input, crop: Region::whole(first.format.size), first })
        };
        // The reader knows the time by a job's name for it.
        let renamed = |error: Error| Error::new(error.kind(), error.to_string().replace(": --start ", ": --at "));
        let mut excerpts = self.at.iter().map(|&at| read(at).map_err(renamed)).collect::<Result<Vec<_>>>()?;
        if excerpts.is_empty() {
            let a_third = video.frames.map_or(0.0, |frames| (frames as f64 / video.frame_rate.value() / 3.0).floor());
            // A file can be shorter than it claims.
            excerpts.push(
                read(Duration::try_from_secs_f64(a_third).unwrap_or_default()).or_else(|_| read(Duration::ZERO))?,
            );
        }
        Ok((input, excerpts))
    }

    /// Every model, before any is run, and the size that the first would give by itself.
    fn load(&self, frames: Frames, cancel: &Cancel, observer: Observer<'_>) -> Result<(Vec<Rival>, Size)> {
        let load = |names: &[PathBuf], size| {
            let options = Options { models: names.to_vec(), size, ..self.options.clone() };
            let (models, to) = Loader::default().load(&options, frames, cancel, observer)?;
            Ok::<_, Error>((Rival { names: names.to_vec(), models }, to))
        };
        let mut size = self.options.size;
        let mut contenders = vec![load(&[import::LANCZOS.into()], size)?.0];
        for names in &self.rivals {
            let (rival, to) = load(names, size)?;
            if !rival.models.stages.is_empty() && contenders.iter().all(|earlier| earlier.names != *names) {
                size = Some(OutputSize::Exact(to.width, to.height));
                contenders.push(rival);
            }
        }
        Ok((contenders, frames.rules.picture(size.unwrap_or(OutputSize::Scale(2.0)), frames.size)?))
    }
}

/// The rivals, once they are timed.
struct Contest<'a> {
    pool: Arc<Pool>,
    rivals: Vec<Rival>,
    /// Of the first excerpt's first frame.
    panels: Vec<Panel>,
    /// The most that any rival reads.
    neighbours: Neighbours,
    to: Size,
    cancel: &'a Cancel,
}

impl Contest<'_> {
    /// Gives the panels for any frame of an excerpt.
    fn viewer(&self, excerpt: &Excerpt) -> impl FnMut(&Surrounded) -> Result<Vec<Panel>> {
        let sizes = [excerpt.first.format.size, self.to];
        let viewer = |rival: &Rival| Viewer::around(&self.pool, &rival.models, excerpt.crop, sizes, self.cancel);
        let mut viewers: Vec<_> = self.rivals.iter().map(viewer).collect();
        move |frame| {
            let panel = |(viewer, timed): (&mut Viewer, &Panel)| {
                Ok(Panel { picture: viewer.render(frame)?, lines: timed.lines.clone() })
            };
            viewers.iter_mut().zip(&self.panels).map(panel).collect()
        }
    }

    /// Several times get a row each.
    fn show_stills(&self, excerpts: &[Excerpt], file: &OutputFile) -> Result<()> {
        let mut panels = self.panels.clone();
        for excerpt in &excerpts[1..] {
            let at = format!("at {} s", excerpt.at.as_secs_f64());
            let row = self.viewer(excerpt)(&first_among(&excerpt.input, self.neighbours)?)?.into_iter();
            panels.extend(row.map(|Panel { picture, lines: [name, _] }| Panel { picture, lines: [name, at.clone()] }));
        }
        let columns = (excerpts.len() > 1).then_some(self.panels.len());
        file.publish(&file.write_picture(&grid::draw(&panels, columns), "grid")?)
    }

    /// Several times follow each other.
    fn show_motion<'f>(&self, excerpts: &[Excerpt], open: impl FnOnce(Size) -> Result<VideoFile<'f>>) -> Result<()> {
        let (mut video, mut offset) = (open(grid::draw(&self.panels, None).format.size)?, 0);
        for excerpt in excerpts {
            let mut frames = SurroundedFrames::new(&excerpt.input, self.neighbours)?;
            let (mut viewer, start) = (self.viewer(excerpt), offset);
            while let Some(frame) =
                frames.next_frame()?.filter(|frame| frame.own().format.size == excerpt.first.format.size)
            {
                let (time, duration) = (start + frame.time - excerpt.input.video().first_time, frame.duration);
                offset = time + duration;
                video.write(Frame { pixels: grid::draw(&viewer(&frame)?, None), time, duration })?;
            }
        }
        video.publish()
    }
}

/// The time that the models' stages take for each frame, found within a few seconds however slow the device is.
pub(super) fn frame_time(
    pool: &Arc<Pool>,
    input: &Input,
    models: &Models,
    to: Size,
    cancel: &Cancel,
) -> Result<Duration> {
    let first = first_among(input, models.neighbours())?;
    let crop = detail::most_detailed(first.own(), Region::whole(PANEL).scaled(to, first.own().format.size).size);
    Ok(trial::run(pool, models, &first, crop, to, cancel)?.frame_time)
}

fn joined(names: &[PathBuf], shown: fn(&Path) -> &OsStr) -> String {
    names.iter().map(|name| shown(name).to_string_lossy()).collect::<Vec<_>>().join(",")
}

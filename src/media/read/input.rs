//! An input, probed as far as its first frame.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::decoder::{Decoder, FrameSource, FrameTransform};
use super::output_traits::OutputTraits;
use super::position::Position;
use super::probe::{self, Probed};
use super::source::Source;
use super::survey;
use super::video_decoder::alpha_decoder;
use crate::error::Result;
use crate::events;
use crate::frame::{Channels, Format, Light, Matrix, Pixels, Rational, Region};
use crate::media::av::sys::{AV_CODEC_ID_VP8, AV_CODEC_ID_VP9, AVCOL_SPC_BT470BG};
use crate::media::display_metadata::DisplayMetadata;
use crate::media::picture::{Colour, Metadata, Page};
use crate::media::{InputOptions, Scanning, Stop, filter_names};

/// What is known of an input's video once its first frame is decoded.
#[derive(Clone, Debug)]
pub(crate) struct Video {
    pub format: Format,
    /// The width of a pixel over its height.
    pub aspect: Rational,
    pub is_hdr: bool,
    /// A millisecond or finer.
    pub time_base: Rational,
    /// Nominal; the frames' own times decide.
    pub frame_rate: Rational,
    /// The time of the first frame, which is above zero when the sound starts before it.
    pub first_time: i64,
    /// An estimate.
    pub frames: Option<u64>,
    /// A single picture rather than a video.
    pub still: bool,
    /// It can be read more than once.
    pub seekable: bool,
}

/// A probed file, sequence or pipe. Clones share it.
#[derive(Clone)]
pub(crate) struct Input {
    pub(in crate::media) source: Arc<Source>,
    /// As it is after any conversion.
    pub(in crate::media) display: Arc<DisplayMetadata>,
    /// It has just one frame, though it may be a video.
    pub(in crate::media) single: bool,
    /// Its first frame has closed captions.
    pub(in crate::media) has_captions: bool,
    /// The colours of a video's frames, after any conversion.
    colour: Colour,
    light: Option<Light>,
    pub(super) transform: FrameTransform,
    video: Video,
    /// The decoder that probed it, for whoever asks first.
    first: Arc<Mutex<Option<Decoder>>>,
}

impl Input {
    /// For a video output, or none.
    pub fn open(path: &Path, options: &InputOptions) -> Result<Self> {
        Self::open_for(path, options, OutputTraits::default())
    }

    /// `-` is standard input. A name with `%d` or `%04d` that is no file is a numbered sequence.
    pub fn open_for(path: &Path, options: &InputOptions, output_traits: OutputTraits) -> Result<Self> {
        let Probed { source, mut pictures, mut display, mut colour, mut transform, has_captions } =
            match Source::open(path, options, output_traits)? {
                (source, Some(demuxer)) => probe::video(source, demuxer)?,
                (source, None) => probe::picture_set(source)?,
            };
        transform.scanning = survey::scanning(&source, pictures.video_mut())?;
        if transform.scanning != options.scanning
            && matches!(transform.scanning, Scanning::Fields(_))
            && source.is_seekable()
        {
            // The time base depends on it.
            return Self::open_for(
                path,
                &InputOptions { scanning: transform.scanning, ..options.clone() },
                output_traits,
            );
        }
        transform.crop = survey::crop(&source, transform.orientation)?;
        let mut decoder = Decoder::new(&source, pictures, transform);
        let Some(mut first) = decoder.next_frame()? else {
            return Err(probe::no_frames(&source, decoder.pictures.video()));
        };
        display.aspect = decoder.aspect;
        let single = !decoder.has_more();
        let still = single && source.first_number().is_none() && (source.is_pictures() || source.format == "gif");
        if still && decoder.pictures.video().is_some_and(|pictures| pictures.damage.packets() > 0) {
            return Err(source.fault("the picture is damaged or incomplete"));
        }
        decoder.transform.origin = match source.window.start {
            // Unless that would cut off sound, the output begins with its first frame.
            Some(start) if first.time - start > source.window.frame * 3 / 2 => start,
            Some(_) => first.time,
            None => source.zero.min(first.time),
        };
        first.time -= decoder.transform.origin;
        let mut format = first.pixels.format;
        if let Some(picture_set) = source.picture_set() {
            format = if source.has_pages() || single { format } else { picture_set.widen(format) };
            format.alpha &= !decoder.transform.opaque;
            if let Channels::Yuv { matrix: Matrix::Bt601, .. } = format.channels {
                display.space = AVCOL_SPC_BT470BG;
            }
        }

        let frame_rate = decoder.frame_rate();
        let video = Video {
            format,
            aspect: display.aspect,
            is_hdr: display.is_hdr(),
            time_base: source.time_base,
            frame_rate,
            first_time: first.time,
            frames: if single { Some(1) } else { estimate_frames(&source, frame_rate) },
            still,
            seekable: source.is_seekable(),
        };
        let light =
            display.colour().light(format.channels, display.height, output_traits.tonemap, output_traits.is_bt709);
        let light = light.map_err(|error| error.within(source.name()))?;
        if light.is_some() {
            display.convert_to_bt709();
        }
        if output_traits.is_bt709 {
            colour = Colour::default();
        }
        warn_of_losses(&source, &display);
        decoder.held = Some(first);
        let transform = decoder.transform.clone();
        Ok(Self {
            source,
            display: Arc::new(display),
            single,
            has_captions,
            colour,
            light,
            transform,
            video,
            first: Arc::new(Mutex::new(Some(decoder))),
        })
    }

    pub fn video(&self) -> &Video {
        &self.video
    }

    /// The options that it was opened with, and in place of what they left open, what was found.
    pub fn settled(&self, options: &InputOptions) -> InputOptions {
        InputOptions { scanning: self.transform.scanning, crop: self.transform.crop.map(Into::into), ..options.clone() }
    }

    /// Mixed material has parts with a frame for each field, whatever its nominal rate.
    pub(in crate::media) fn highest_frame_rate(&self) -> Rational {
        match self.transform.scanning {
            Scanning::Fields(scan) if scan.mixed && !self.source.options.half_rate => {
                scan.video_rate(self.source.frame_rate).times(Rational::new(2, 1))
            }
            _ => self.video().frame_rate,
        }
    }

    /// What its colours are, if the device is to convert them for the output.
    pub fn light(&self) -> Option<Light> {
        self.light
    }

    /// The part of the whole upright frame that its frames show: left, top, width and height, as shares of it.
    pub(in crate::media) fn shown(&self) -> [f64; 4] {
        let FrameTransform { crop: Some(Region { x, y, size }), shape: Some((stored, _)), orientation, .. } =
            self.transform
        else {
            return [0.0, 0.0, 1.0, 1.0];
        };
        let whole = orientation.size(stored);
        [(x, whole.width), (y, whole.height), (size.width, whole.width), (size.height, whole.height)]
            .map(|(part, whole)| f64::from(part) / f64::from(whole))
    }

    /// The source's time that is zero in the output.
    pub(in crate::media) fn origin(&self) -> i64 {
        self.transform.origin
    }

    /// Whether it has no timestamps, and so takes a frame rate from the options.
    pub fn is_untimed(&self) -> bool {
        self.source.is_untimed
    }

    /// Whether each picture keeps its own size, format and metadata.
    pub fn has_pages(&self) -> bool {
        self.source.has_pages()
    }

    /// What is known of the picture that is shown at this time, with its colours as they are given.
    pub(in crate::media) fn page(&self, time: i64) -> Result<Page> {
        let source = &self.source;
        let Some(picture_set) = source.picture_set() else {
            let aspect = Some(self.display.aspect).filter(|aspect| aspect.num != aspect.den);
            let metadata = Metadata { colour: self.colour.clone(), aspect, ..Metadata::default() };
            return Ok(Page { size: self.video.format.size, metadata });
        };
        let own = source.has_pages() || self.single;
        let mut page =
            picture_set.page(if own { picture_set.index_at(time + self.origin(), source.timeline()) } else { 0 })?;
        page.metadata.colour = page.metadata.colour.kept(source.output_traits.holds);
        if source.output_traits.is_bt709 {
            (page.metadata.colour, page.metadata.hdr_chunks) = Default::default();
        }
        if self.transform.crop.is_some() || source.options.filter.is_some() || source.options.aspect.is_some() {
            page.reshape(self.video.format.size, self.video.aspect);
        }
        Ok(page)
    }

    /// Decodes from the first frame. Only once, unless the input is seekable.
    pub fn decoder(&self) -> Result<Decoder> {
        match self.take_first() {
            Some(decoder) => Ok(decoder),
            None => Ok(Decoder::new(&self.source, FrameSource::open(&self.source)?, self.transform.clone())),
        }
    }

    /// Decodes from so many seconds before `--start`, on the same clock. `None` without that, or from a pipe.
    pub fn decoder_before(&self, seconds: f64) -> Result<Option<Decoder>> {
        let mut source = Source::clone(&self.source);
        let Some(start) = source.window.start.filter(|_| source.is_seekable()) else { return Ok(None) };
        source.window.start = Some(start - source.time_base.ticks(seconds)).filter(|&start| start > source.zero);
        source.lead_in = None;
        let (source, pictures) = if source.picture_set().is_some() {
            let source = Arc::new(source);
            (source.clone(), FrameSource::open(&source)?)
        } else {
            let demuxer = source.reopen()?;
            probe::lead_in(source, demuxer).map(|(source, pictures)| (source, pictures.into()))?
        };
        Ok(Some(Decoder::new(&source, pictures, self.transform.clone())))
    }

    /// It must be seekable.
    pub fn first_picture(&self) -> Result<Pixels> {
        let frame = self.decoder()?.next_frame()?;
        frame.map(|frame| frame.pixels).ok_or_else(|| self.source.fault("holds no frames"))
    }

    /// Gives just what [`Self::decoder`] gives, from the frame at `position.time` to the end.
    pub fn decoder_at(&self, position: &Position, stop: Stop) -> Result<Decoder> {
        drop(self.take_first());
        let remembers = self.source.options.filter.as_ref().is_some_and(|graph| !filter_names::is_memoryless(graph));
        let pictures = match self.source.picture_set() {
            _ if remembers => FrameSource::open(&self.source)?,
            Some(_) => FrameSource::open_at(&self.source, position.anchor_time())?,
            None => position.reach(&self.source, stop)?.into(),
        };
        let mut decoder = Decoder::new(&self.source, pictures, self.transform.clone());
        decoder.skip_to(position.time, stop)?;
        Ok(decoder)
    }

    fn take_first(&self) -> Option<Decoder> {
        self.first.lock().take()
    }
}

fn estimate_frames(source: &Source, rate: Rational) -> Option<u64> {
    let options = &source.options;
    let whole = options.start.is_none() && options.duration.is_none() && rate == source.frame_rate;
    if let Some(frames) =
        source.video().frames.filter(|_| whole && (source.format == "mov" || source.picture_set().is_some()))
    {
        return Some(frames);
    }
    let left = source.duration.map(|duration| duration as f64 / 1e6 - options.start.unwrap_or_default().as_secs_f64());
    let seconds = left.into_iter().chain(options.duration.map(|duration| duration.as_secs_f64())).reduce(f64::min)?;
    Some(((seconds * rate.value()).round() as u64).max(1))
}

fn warn_of_losses(source: &Source, display: &DisplayMetadata) {
    let name = source.name();
    for what in &display.dropped {
        events::warn!("{name}: its {what} cannot be carried over to the new frames");
    }
    let is_vpx = [AV_CODEC_ID_VP8, AV_CODEC_ID_VP9].contains(&source.video().codec());
    if is_vpx && source.video().tags.get("alpha_mode").as_deref() == Some("1") && alpha_decoder(source).is_none() {
        events::warn!("{name}: its alpha is lost, because this FFmpeg was built without libvpx");
    }
}

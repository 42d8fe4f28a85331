//! An input, probed as far as its first frame.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::decoder::View;
use super::fields::Cadence;
use super::orient::Orientation;
use super::packets::Packets;
use super::pictures::{Pictures, alpha_decoder};
use super::{Decoder, Position, Source};
use crate::error::{Error, Result, ensure};
use crate::frame::Format;
use crate::media::av::sys::{AVCodecID, AVFrameSideDataType, AVPacketSideDataType};
use crate::media::av::{self, Demuxer};
use crate::media::look::{self, Look};
use crate::media::{Deinterlace, InputOptions, Rational, Stop, planes};

/// What is known of an input's video once its first frame is decoded.
#[derive(Clone, Debug)]
pub(crate) struct Video {
    pub format: Format,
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
    pub(in crate::media) look: Arc<Look>,
    /// It has just one frame, though it may be a video.
    pub(in crate::media) single: bool,
    /// Its first frame has closed captions.
    pub(in crate::media) has_captions: bool,
    pub(super) view: View,
    video: Video,
    /// The decoder that probed it, for whoever asks first.
    first: Arc<Mutex<Option<Decoder>>>,
}

impl Input {
    /// `-` is standard input. A name with `%d` or `%04d` that is no file is a numbered sequence.
    pub fn open(path: &Path, options: &InputOptions) -> Result<Self> {
        let (source, demuxer) = Source::open(path, options)?;
        let (source, mut pictures) = lead_in(source, demuxer)?;
        let Some(picture) = pictures.next()? else { return Err(no_frames(&source, &pictures)) };
        if look::needs_dolby_vision(&source, &picture.frame) {
            return Err(source.fault(
                "is Dolby Vision profile 5, whose colours are wrong without a Dolby decoder; convert it to HDR10 first",
            ));
        }
        let has_captions = picture.frame.side_data(AVFrameSideDataType::AV_FRAME_DATA_A53_CC).is_some();
        let mut look = Look::new(&source, &picture.frame);
        let orientation = orientation(&source, &picture.frame, &mut look);
        let opaque = is_opaque(&source, &picture.frame)?;
        pictures.held = Some(picture);

        let mut decoder = Decoder::new(&source, pictures, View { opaque, orientation, ..View::default() });
        let Some(mut first) = decoder.next_frame()? else { return Err(no_frames(&source, &decoder.pictures)) };
        if let Some((_, aspect)) = decoder.view.shape {
            look.aspect = if orientation.transpose { aspect.inverse() } else { aspect };
        }
        if options.deinterlace == Deinterlace::Ivtc && source.is_seekable() {
            check_pulldown(&source, decoder.view)?;
        }
        let single = !decoder.has_more();
        let still = single && source.first_number().is_none() && (source.is_pictures() || source.format == "gif");
        if still && decoder.report().damaged_packets > 0 {
            return Err(source.fault("the picture is damaged or incomplete"));
        }
        decoder.view.origin = match source.window.start {
            // Unless that would cut off sound, the output begins with its first frame.
            Some(start) if first.time - start > source.window.frame * 3 / 2 => start,
            Some(_) => first.time,
            None => source.zero.min(first.time),
        };
        first.time -= decoder.view.origin;
        // Optimisers store a black or opaque picture in less, and a sequence often begins with one.
        let samples = source.samples().iter().filter_map(|path| format_of_picture(path));
        let format = samples.fold(first.pixels.format, Format::widened);
        decoder.view.opaque &= !format.alpha;
        decoder.view.expected = Some(format);

        let frame_rate = frame_rate(&source, decoder.repeats_fields);
        let video = Video {
            format,
            time_base: source.time_base,
            frame_rate,
            first_time: first.time,
            frames: if single { Some(1) } else { estimate_frames(&source, frame_rate) },
            still,
            seekable: source.is_seekable(),
        };
        warn_of_losses(&source, &look);
        decoder.held = Some(first);
        let view = decoder.view;
        Ok(Self {
            source,
            look: Arc::new(look),
            single,
            has_captions,
            view,
            video,
            first: Arc::new(Mutex::new(Some(decoder))),
        })
    }

    pub fn video(&self) -> &Video {
        &self.video
    }

    /// The source's time that is zero in the output.
    pub(in crate::media) fn origin(&self) -> i64 {
        self.view.origin
    }

    /// Decodes from the first frame. Only once, unless the input is seekable.
    pub fn decoder(&self) -> Result<Decoder> {
        match self.take_first() {
            Some(decoder) => Ok(decoder),
            None => Ok(Decoder::new(&self.source, Pictures::open(&self.source)?, self.view)),
        }
    }

    /// Gives just what [`Self::decoder`] gives, from the frame at `position.time` to the end.
    pub fn decoder_at(&self, position: &Position, stop: Stop) -> Result<Decoder> {
        drop(self.take_first());
        let mut decoder = Decoder::new(&self.source, position.reach(&self.source, stop)?, self.view);
        decoder.skip_to(position.time, stop)?;
        Ok(decoder)
    }

    fn take_first(&self) -> Option<Decoder> {
        self.first.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// Finds a place shortly before the window's start from which decoding gives frames in time.
fn lead_in(source: Source, demuxer: Demuxer) -> Result<(Arc<Source>, Pictures)> {
    let has_times = source.seeks_by_time() || source.may_jump() && source.is_seekable();
    if let Some(start) = source.window.start.filter(|_| has_times) {
        // Where there is no seeking, the lead-in must reach back past a keyframe.
        let margins: &[f64] = if source.seeks_by_time() { &[0.2, 3.0, 30.0] } else { &[3.0, 30.0] };
        let times = margins.iter().map(|&margin| start - source.time_base.ticks(margin));
        for time in times.take_while(|&time| time > source.zero) {
            let mut source = source.clone();
            source.lead_in = Some(source.time_base.rescale(time, source.video().time_base));
            let source = Arc::new(source);
            let mut pictures = Pictures::open(&source)?;
            pictures.held = pictures.next()?;
            let stamps = pictures.clock.stamps;
            if stamps.presentation.or(stamps.decoding).is_some_and(|time| time < start) {
                return Ok((source, pictures));
            }
        }
    }
    let source = Arc::new(source);
    let pictures = Pictures::new(&source, Packets::new(&source, demuxer))?;
    Ok((source, pictures))
}

/// Decodes until it is clear that there is pulldown to undo. A disc's opening titles often have none.
fn check_pulldown(source: &Arc<Source>, view: View) -> Result<()> {
    let mut decoder = Decoder::new(source, Pictures::open(source)?, view);
    decoder.watches_cadence = false;
    loop {
        let is_over = decoder.next_frame()?.is_none();
        let Cadence { with_repeat, without, doubtful, .. } = decoder.fields.cadence;
        let has_pulldown = with_repeat * 4 >= without && with_repeat * 50 >= doubtful;
        if is_over || has_pulldown && with_repeat >= 3 {
            ensure!(
                has_pulldown,
                Usage,
                "{}: has no 3:2 pulldown, so --deinterlace ivtc would drop one real frame in five; leave it out",
                source.name()
            );
            return Ok(());
        }
    }
}

/// A picture that cannot be read is reported when its turn comes.
fn format_of_picture(path: &Path) -> Option<Format> {
    let (source, demuxer) = Source::open(path, &InputOptions::default()).ok()?;
    let (source, mut pictures) = lead_in(source, demuxer).ok()?;
    let frame = pictures.next().ok()??.frame;
    let opaque = is_opaque(&source, &frame).ok()?;
    Some(planes::read(frame, opaque).ok()?.format)
}

fn no_frames(source: &Source, pictures: &Pictures) -> Error {
    let options = &source.options;
    match (pictures.clock.time, &pictures.first_fault) {
        (Some(last), _) if source.window.start.is_some_and(|start| last < start) => {
            let (start, last) = (options.start.unwrap_or_default(), source.time_base.seconds(last - source.zero));
            source.fault(format_args!("--start {} s is after its last frame, at {last:.3} s", start.as_secs_f64()))
        }
        (Some(_), _) => source.fault("no frame begins within --start and --duration"),
        (None, _) if !source.looks_like_media() => source.fault("is not a media file"),
        (None, _) if source.format == "mov" && !source.is_seekable() => {
            source.fault("cannot be read from a pipe unless its index comes first; give the file's name")
        }
        (None, Some(fault)) => {
            source.fault(format_args!("is damaged or incomplete: no frame can be decoded ({fault})"))
        }
        (None, None) => source.fault("is damaged or incomplete: it holds no frames"),
    }
}

/// A slant cannot be turned out of the pixels, so it is left in `look` for the output to carry.
fn orientation(source: &Source, frame: &av::Frame, look: &mut Look) -> Orientation {
    let matrix = source.video().side_data(AVPacketSideDataType::AV_PKT_DATA_DISPLAYMATRIX);
    let matrix = matrix.or(frame.side_data(AVFrameSideDataType::AV_FRAME_DATA_DISPLAYMATRIX));
    let exif = || Orientation::from_exif(frame.tags().get("Orientation")?.trim().parse().ok()?);
    let orientation = matrix.map_or_else(exif, Orientation::from_matrix);
    look.slant = matrix.filter(|_| orientation.is_none()).map(<[u8]>::to_vec);
    orientation.unwrap_or_default()
}

/// GIFs and palettes always decode with alpha, which would decide the encoder for nothing.
fn is_opaque(source: &Arc<Source>, first: &av::Frame) -> Result<bool> {
    // FFmpeg decodes a JPEG of four inks to a format with alpha.
    if source.video().codec() == AVCodecID::AV_CODEC_ID_MJPEG {
        return Ok(!planes::has_transparency(first));
    }
    let is_gif = source.video().codec() == AVCodecID::AV_CODEC_ID_GIF;
    if !(is_gif || first.pixel_format().is_ok_and(av::PixelFormat::has_palette)) || planes::has_transparency(first) {
        return Ok(false);
    }
    if (is_gif || source.format == "apng") && source.is_seekable() {
        let mut pictures = Pictures::open(source)?;
        while let Some(picture) = pictures.next()? {
            if planes::has_transparency(&picture.frame) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn frame_rate(source: &Source, repeats_fields: bool) -> Rational {
    let rate = source.frame_rate;
    let is_film = source.options.deinterlace == Deinterlace::Ivtc || repeats_fields && rate.value() > 29.0;
    let already_film = repeats_fields && rate.value() < 25.0;
    if is_film && !already_film { Rational::new(rate.num * 4, rate.den * 5) } else { rate }
}

fn estimate_frames(source: &Source, rate: Rational) -> Option<u64> {
    let options = &source.options;
    let whole = options.start.is_none() && options.duration.is_none() && rate == source.frame_rate;
    if let Some(frames) = source.video().frames.filter(|_| whole && source.format == "mov") {
        return Some(frames);
    }
    let left = source.duration.map(|duration| duration as f64 / 1e6 - options.start.unwrap_or_default().as_secs_f64());
    let seconds = left.into_iter().chain(options.duration.map(|duration| duration.as_secs_f64())).reduce(f64::min)?;
    Some(((seconds * rate.value()).round() as u64).max(1))
}

fn warn_of_losses(source: &Source, look: &Look) {
    let name = source.name();
    if look.is_hdr() {
        log::warn!("{name}: is HDR; its tags are kept, but the networks were trained on SDR and may shift its colours");
    }
    for what in &look.dropped {
        log::warn!("{name}: its {what} cannot be carried over to the new frames");
    }
    let is_vpx = [AVCodecID::AV_CODEC_ID_VP8, AVCodecID::AV_CODEC_ID_VP9].contains(&source.video().codec());
    if is_vpx && source.video().tags.get("alpha_mode").as_deref() == Some("1") && alpha_decoder(source).is_none() {
        log::warn!("{name}: its alpha is lost, because this FFmpeg was built without libvpx");
    }
}

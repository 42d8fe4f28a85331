//! What an input's first picture decides for all the others.

use std::sync::Arc;

use super::decoder::{Stored, View};
use super::orient::Orientation;
use super::packets::Packets;
use super::pictures::Pictures;
use super::{Source, album};
use crate::error::{Error, Result, ensure};
use crate::media::av::sys::{AVCodecID, AVFrameSideDataType, AVPacketSideDataType};
use crate::media::av::{self, Demuxer};
use crate::media::look::{self, Look};
use crate::media::picture::{Colour, Conversion};
use crate::media::planes;

/// An input whose `pictures` are still at the first.
pub struct Probed {
    pub source: Arc<Source>,
    pub pictures: Stored,
    pub look: Look,
    /// Of a video's frames, once they are converted.
    pub colour: Colour,
    pub view: View,
    pub has_captions: bool,
}

pub fn video(source: Source, demuxer: Demuxer) -> Result<Probed> {
    let (source, mut pictures) = lead_in(source, demuxer)?;
    let Some(picture) = pictures.next()? else { return Err(no_frames(&source, Some(&pictures))) };
    if look::needs_dolby_vision(&source, &picture.frame) {
        return Err(source.fault(
            "is Dolby Vision profile 5, whose colours are wrong without a Dolby decoder; convert it to HDR10 first",
        ));
    }
    let has_captions = picture.frame.side_data(AVFrameSideDataType::AV_FRAME_DATA_A53_CC).is_some();
    let mut look = Look::new(&source, &picture.frame);
    let orientation = orientation(&source, &picture.frame, &mut look);
    let mut view = View { opaque: is_opaque(&source, &picture.frame)?, orientation, ..View::default() };

    let (mut colour, holds) = (look::colour(&look, &source, &picture.frame), source.outlet.holds);
    // From video to video, any tags are passed on.
    if !(colour.suits(holds) || holds.video_tags && colour.icc.is_none()) {
        view.conversion = Conversion::new(&colour).map_err(|failure| album::fault(source.name(), &failure))?;
        colour = Colour::default();
        look.describe_as(&colour);
    }
    pictures.held = Some(picture);
    Ok(Probed { source, pictures: pictures.into(), look, colour, view, has_captions })
}

pub fn album(source: Source) -> Result<Probed> {
    let (source, mut look, mut view) = (Arc::new(source), Look::default(), View::default());
    let hwaccel = source.options.hwaccel.as_ref().filter(|method| *method != "auto");
    ensure!(hwaccel.is_none(), Usage, "{}: pictures are decoded on the CPU; leave out --hwaccel", source.name());
    if let Some(album) = source.album() {
        let first = &album.first_page().metadata;
        look.describe_as(&first.colour.kept(source.outlet.holds));
        look.lossy = first.lossy;
        view.opaque = album.is_opaque_animation();
    }
    let pictures = Stored::open(&source)?;
    Ok(Probed { source, pictures, look, colour: Colour::default(), view, has_captions: false })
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

/// Why the part that is wanted is empty. An album has no `pictures`.
pub fn no_frames(source: &Source, pictures: Option<&Pictures>) -> Error {
    let options = &source.options;
    let last = source.album().map(|album| album.span(album.count() - 1, source).time);
    match pictures.map_or((last, &None), |pictures| (pictures.clock.time, &pictures.first_fault)) {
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
    if is_gif && source.is_seekable() {
        let mut pictures = Pictures::open(source)?;
        while let Some(picture) = pictures.next()? {
            if planes::has_transparency(&picture.frame) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

//! Deciding from samples what is to be done about an input's fields and bars.

use std::sync::Arc;

use super::bars::Bars;
use super::fields::Detector;
use super::orient::Orientation;
use super::samples;
use super::source::Source;
use super::video_decoder::VideoDecoder;
use crate::error::{Result, ensure};
use crate::frame::{Region, Size};
use crate::media::av::sys::{AV_FIELD_PROGRESSIVE, AV_FIELD_UNKNOWN};
use crate::media::options::{Content, Crop, Deinterlace, FieldOrder, Scan, Scanning};

/// Six cycles of pulldown.
const RUN: usize = 16;
/// The pixels to decode, which take about a second. More for video that is marked as interlaced.
const PIXELS: u64 = 250_000_000;
const FLAGGED_PIXELS: u64 = 800_000_000;
const RUNS: std::ops::RangeInclusive<u64> = 6..=48;
/// No interlaced format has more lines or frames a second.
const MOST_LINES: i32 = 1152;
const MOST_FRAMES: f64 = 31.0;

/// Frames that are searched for bars, and how many of them in a row.
const BAR_SAMPLES: [usize; 2] = [48, 3];

/// `first` is the decoder that has the first frame.
pub fn scanning(source: &Arc<Source>, first: Option<&mut VideoDecoder>) -> Result<Scanning> {
    let (options, parameters) = (&source.options, &source.video().parameters);
    let is_flagged = ![AV_FIELD_PROGRESSIVE, AV_FIELD_UNKNOWN].contains(&parameters.field_order);
    let is_possible = is_flagged || parameters.height <= MOST_LINES && source.frame_rate.value() < MOST_FRAMES;
    let is_video = !source.is_pictures() && source.format != "gif";
    match options.deinterlace {
        _ if options.scanning != Scanning::Unknown => return Ok(options.scanning),
        Deinterlace::Off => return Ok(Scanning::Progressive),
        Deinterlace::Auto if !(is_video && is_possible) => return Ok(Scanning::Progressive),
        Deinterlace::Auto | Deinterlace::On | Deinterlace::Ivtc => {}
    }
    let pixels = (i64::from(parameters.width) * i64::from(parameters.height)).max(1 << 16) as u64;
    let runs = if is_flagged { FLAGGED_PIXELS } else { PIXELS } / (pixels * RUN as u64);
    let (runs, mut detector) = (runs.clamp(*RUNS.start(), *RUNS.end()) as usize, Detector::default());
    samples::visit(source, first, [runs, RUN], |frames| detector.add(frames))?;

    let found = detector.conclude(options.field_order);
    let order = options.field_order.or(detector.flagged).unwrap_or(FieldOrder::Top);
    let follows_flags = options.field_order.is_none();
    let assumed = Scan { content: Content::Video, mixed: false, soft: false, order, follows_flags, forced: false };
    let scan = found.unwrap_or(assumed);
    Ok(Scanning::Fields(match options.deinterlace {
        Deinterlace::On => Scan { content: Content::Video, mixed: false, forced: true, ..scan },
        Deinterlace::Ivtc => {
            ensure!(
                detector.has_seen_film() || !source.is_seekable(),
                Usage,
                "{}: has no 3:2 pulldown for --deinterlace ivtc to undo; leave it out",
                source.name()
            );
            Scan { content: Content::Film, mixed: false, ..scan }
        }
        _ if found.is_some() => scan,
        // A pipe's beginning may be a title, so if it is marked, each part is judged as it comes.
        _ if detector.flagged.is_some() && !source.is_seekable() && !detector.has_seen_motion() => {
            Scan { mixed: true, ..scan }
        }
        _ => return Ok(Scanning::Progressive),
    }))
}

/// The part of the upright frames that is wanted, unless it is all.
pub fn crop(source: &Arc<Source>, orientation: Orientation) -> Result<Option<Region>> {
    match source.options.crop {
        None => Ok(None),
        Some(Crop::Exact { width, height, left, top }) => {
            Ok(Some(Region { x: left, y: top, size: Size::new(width, height) }))
        }
        Some(Crop::Auto) => {
            ensure!(
                source.is_seekable() || source.picture_set().is_some(),
                Usage,
                "{}: --crop auto samples the whole film, which a pipe does not allow; give the crop as WxH+X+Y",
                source.name()
            );
            let mut bars = Bars::default();
            samples::visit(source, None, BAR_SAMPLES, |frames| {
                frames.last().into_iter().for_each(|frame| bars.add(&orientation.apply(frame.pixels.clone())));
            })?;
            Ok(bars.picture())
        }
    }
}

//! Runs of frames from all over an input, without reading it through.

use std::sync::Arc;

use super::picture_reader::PictureReader;
use super::source::Source;
use super::timed_frame::TimedFrame;
use super::video_decoder::VideoDecoder;
use super::window::Window;
use crate::error::Result;

/// Up to this far behind its place, a run just follows the one before. Seeking would often land further off.
const NEAR_SECONDS: f64 = 2.0;
const NEAR_BYTES: f64 = 1e6;
/// A pipe's first frames wait in memory, up to this many.
const PIPE_FRAMES: usize = 32;

/// Visits up to `count` runs of `length` frames of the whole input, whatever part of it is wanted. Of a pipe it
/// takes the frames that come first, which `first` then gives again. Faults are left for the job to meet.
pub fn visit(
    source: &Arc<Source>,
    first: Option<&mut VideoDecoder>,
    [count, length]: [usize; 2],
    mut visit: impl FnMut(&[TimedFrame]),
) -> Result<()> {
    if let Some(picture_set) = source.picture_set() {
        // An animation can be read only from its beginning.
        let is_whole = picture_set.animation.is_some() || picture_set.count() <= count * length;
        for run in 0..if is_whole { 1 } else { count } {
            let time = picture_set.span(run * picture_set.count() / count, source.timeline()).time;
            let mut reader = PictureReader::open(source, picture_set, time)?;
            let mut next_run = || Some(take(length, || reader.next())).filter(|run| !run.is_empty());
            std::iter::from_fn(&mut next_run).take(if is_whole { usize::MAX } else { 1 }).for_each(|run| visit(&run));
        }
    } else if let Some(decoder) = first.filter(|_| !source.is_seekable()) {
        let mut frames = Vec::new();
        while frames.len() < PIPE_FRAMES
            && let Some(frame) = decoder.next()?
        {
            frames.push(frame);
        }
        let mut copies = frames.iter().map(|frame| decoder.timed(frame.clone(), false));
        take(PIPE_FRAMES, || copies.next().transpose()).chunks(length).for_each(visit);
        decoder.held = frames.into();
    } else {
        let mut whole = Source::clone(source);
        (whole.lead_in, whole.window) = (None, Window { start: None, end: None, ..source.window });
        let mut decoder = VideoDecoder::open(&Arc::new(whole))?;
        for run in 0..count {
            approach(&mut decoder, source, run as f64 / count as f64);
            let frames = take(length, || decoder.next()?.map(|frame| decoder.timed(frame, false)).transpose());
            if frames.is_empty() {
                break;
            }
            visit(&frames);
        }
    }
    Ok(())
}

fn take(length: usize, mut next: impl FnMut() -> Result<Option<TimedFrame>>) -> Vec<TimedFrame> {
    std::iter::from_fn(|| next().ok().flatten()).take(length).collect()
}

/// Goes to this share of the input, unless the decoder is near there or past it.
fn approach(decoder: &mut VideoDecoder, source: &Source, share: f64) {
    match source.duration.filter(|_| source.seeks_by_time()) {
        Some(microseconds) => {
            let time = source.zero + source.time_base.ticks(microseconds as f64 / 1e6 * share);
            let reached = decoder.clock.stamps.presentation.or(decoder.clock.time).unwrap_or(source.zero);
            if source.time_base.seconds(time - reached) > NEAR_SECONDS {
                let video = source.video();
                decoder.jump(|demuxer| demuxer.seek(video.index, source.time_base.rescale(time, video.time_base)));
            }
        }
        // Where the clock may jump, only bytes say how far in a place is.
        None => {
            let [reached, all] = decoder.packets.bytes().map(|bytes| bytes as f64);
            let near =
                source.duration.map_or(NEAR_BYTES, |length| NEAR_BYTES.min(all * NEAR_SECONDS * 1e6 / length as f64));
            if all * share - reached > near {
                decoder.jump(|demuxer| demuxer.seek_to_byte((all * share) as i64));
            }
        }
    }
}

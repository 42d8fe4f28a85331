//! Which of a container's streams count, and the frame rate and start that they give.

use crate::frame::Rational;
use crate::media::av::sys;
use crate::media::av::{Demuxer, Stream};

/// What FFmpeg assumes of pictures, and of video that gives no rate.
pub const DEFAULT_RATE: Rational = Rational { num: 25, den: 1 };
/// Programmes that begin more seconds apart than this have clocks of their own.
const FARTHEST_PROGRAMME: f64 = 10.0;

/// The stream that a player would show: the one marked as the default, or else the largest.
pub fn main_video(streams: &[Stream]) -> Option<&Stream> {
    let is_slides = |stream: &Stream| stream.disposition & sys::AV_DISPOSITION_TIMED_THUMBNAILS != 0;
    let rank = |stream: &&Stream| {
        let pixels = i64::from(stream.parameters.width) * i64::from(stream.parameters.height);
        (pixels > 0, stream.disposition & sys::AV_DISPOSITION_DEFAULT != 0, pixels)
    };
    streams.iter().rev().filter(|stream| stream.is_video() && !is_slides(stream)).max_by_key(rank)
}

pub fn nominal_rate(demuxer: &Demuxer, video: &Stream) -> Rational {
    // With too few frames to measure, FFmpeg guesses the rate of MPEG-2's fields. The header has that of its frames.
    #[cfg(ffmpeg_6_1)]
    if let Some(rate) = crate::media::av::rational(video.parameters.framerate)
        && video.average_rate.is_none()
        && video.codec() == crate::media::av::sys::AV_CODEC_ID_MPEG2VIDEO
    {
        return rate;
    }
    let plausible = |rate: &Rational| (0.01..=500.0).contains(&rate.value());
    match (demuxer.guess_frame_rate(video.index).filter(plausible), video.average_rate.filter(plausible)) {
        // The guess is the finest grid that the frames lie on, which may be the rate of fields.
        (Some(guess), Some(average)) if guess.value() > average.value() * 1.9 => average,
        (guess, average) => guess.or(average).unwrap_or(DEFAULT_RATE),
    }
}

pub fn foreign_streams(programmes: &[Vec<usize>], streams: &[Stream], video: &Stream) -> Vec<usize> {
    let start = |stream: &Stream| Some(stream.time_base.seconds(stream.start?));
    let is_far = |index: &usize| {
        let starts = streams.get(*index).and_then(start).zip(start(video));
        starts.is_some_and(|(own, video)| (own - video).abs() > FARTHEST_PROGRAMME)
    };
    let (own, others): (Vec<_>, Vec<_>) = programmes.iter().partition(|programme| programme.contains(&video.index));
    let far = others.into_iter().filter(|programme| programme.iter().any(is_far)).flatten().copied();
    far.filter(|index| !own.is_empty() && !own.iter().any(|programme| programme.contains(index))).collect()
}

/// The start of the earliest stream, moved down to a tick of the video's own time base.
pub fn zero<'a>(streams: impl Iterator<Item = &'a Stream>, flags: i32, video: &Stream, time_base: Rational) -> i64 {
    let may_jump = flags & sys::AVFMT_TS_DISCONT != 0;
    let counts = |stream: &&Stream| stream.is_video() || stream.is_audio() || stream.is_subtitle() && !may_jump;
    let starts = streams.filter(counts).filter_map(|stream| Some(stream.time_base.seconds(stream.start?)));
    let earliest = starts.reduce(f64::min).unwrap_or(0.0);
    // Elsewhere, what comes before zero is there only to prime the decoder.
    let earliest = if may_jump { earliest } else { earliest.max(0.0) };
    video.time_base.rescale((earliest / video.time_base.value() + 1e-3).floor() as i64, time_base)
}

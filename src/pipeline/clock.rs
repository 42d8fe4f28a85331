//! The times of output frames, as exact fractions of the input's timestamps.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::frame::Rational;

/// Matroska keeps times in milliseconds, so faster frames could not be told apart.
const MAX_FPS: i128 = 1000;

/// The rate to interpolate to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrameRate {
    /// This many frames for each of the input's.
    Times(u32),
    /// Frames a second, as numerator and denominator.
    PerSecond(u32, u32),
}

/// Says which output frames belong to each source frame. It keeps no count, so it cannot drift, and
/// a chunk gets the times that a whole run gets.
///
/// It reckons in a unit so fine that source ticks and output periods are both whole numbers of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// The unit of output timestamps.
    pub time_base: Rational,
    /// The output's nominal rate.
    pub frame_rate: Rational,
    source_base: Rational,
    /// The nominal length of a source frame, in its ticks.
    pub(super) source_frame: f64,
    /// Units in one tick of the source, and in one of the output.
    source_tick: i128,
    output_tick: i128,
    spacing: Spacing,
}

#[derive(Clone, Copy, Debug)]
enum Spacing {
    /// Each source frame's time is split into this many parts.
    Split(i128),
    /// A frame every `period` units from the first. One within `slack` of a source frame falls on it,
    /// since containers round their timestamps.
    Even { period: i128, slack: i128 },
}

/// One output frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Beat {
    pub time: i64,
    pub duration: i64,
    /// How far past its source frame it lies, in source ticks; 0 if it falls on it.
    pub offset: f64,
}

impl Clock {
    pub fn new(source_base: Rational, source_rate: Rational, rate: Option<FrameRate>) -> Result<Self> {
        let (tick, per_second) = (i128::from(source_base.num), i128::from(source_base.den));
        let (frames, seconds): (i128, i128) = match rate.unwrap_or(FrameRate::Times(1)) {
            FrameRate::Times(times) => (i128::from(source_rate.num) * i128::from(times), source_rate.den.into()),
            FrameRate::PerSecond(frames, seconds) => (frames.into(), seconds.into()),
        };
        ensure!(
            rate.is_none() || frames > 0 && frames <= MAX_FPS * seconds,
            Usage,
            "--fps must come to more than 0 and at most {MAX_FPS} frames a second"
        );
        let (source_tick, spacing) = match rate {
            None => (1, Spacing::Split(1)),
            Some(FrameRate::Times(times)) => (times.into(), Spacing::Split(times.into())),
            Some(FrameRate::PerSecond(..)) => {
                let common = num_integer::gcd(tick * frames, seconds * per_second).max(1);
                let (source_tick, period) = (tick * frames / common, seconds * per_second / common);
                let millisecond = source_tick * per_second / (1000 * tick);
                (source_tick, Spacing::Even { period, slack: source_tick.min(millisecond).min(period / 4) })
            }
        };
        // Timestamps in too fine a unit would overflow. It comes of source ticks so fine that rounding
        // to them is harmless.
        let (time_base, output_tick) = match i32::try_from(per_second * source_tick / tick) {
            Ok(_) => (Rational::new(source_base.num, source_base.den * source_tick as i64), 1),
            Err(_) => (source_base, source_tick),
        };
        let frame_rate = Rational::new(frames as i64, seconds as i64);
        let source_frame = 1.0 / (source_rate.value() * source_base.value());
        Ok(Self { time_base, frame_rate, source_base, source_frame, source_tick, output_tick, spacing })
    }

    /// The output frames for a source frame shown during `span`, in a job whose first frame is at `origin`.
    /// After the `last` one the output ends, as near to the input's end as whole frames allow.
    pub(super) fn beats(self, origin: i64, span: Range<i64>, last: bool) -> impl Iterator<Item = Beat> {
        let [origin, start, end] = [origin, span.start, span.end].map(|pts| i128::from(pts) * self.source_tick);
        let (first, step, count, slack) = match self.spacing {
            Spacing::Split(parts) => (start, (end - start) / parts, parts, 0),
            Spacing::Even { period, slack } => {
                let number_at = |time: i128| self.outputs_before(time - origin);
                let end = if last { end + slack - period / 2 } else { end };
                // However short a clip is, it gets its first frame.
                let count = (number_at(end) - number_at(start)).max((start == origin).into());
                (origin + number_at(start) * period, period, count, slack)
            }
        };
        let stamp = move |time: i128| (time + self.output_tick / 2).div_euclid(self.output_tick) as i64;
        (0..count).map(move |number| first + number * step).map(move |time| Beat {
            time: stamp(time),
            duration: stamp(time + step).saturating_sub(stamp(time)),
            offset: if time - start <= slack { 0.0 } else { (time - start) as f64 / self.source_tick as f64 },
        })
    }

    /// The output frames of the source frames that begin less than so many units after the first. Where each is split,
    /// it must last one tick.
    fn outputs_before(&self, units: i128) -> i128 {
        match self.spacing {
            Spacing::Split(_) => units,
            Spacing::Even { period, slack } => (units - slack + period - 1).div_euclid(period),
        }
    }

    /// The number of a source frame's first output frame, where a tick is a source frame.
    pub(super) fn first_output(&self, source: u64) -> u64 {
        self.outputs_before(i128::from(source) * self.source_tick) as u64
    }

    /// The source frame that an output frame falls on or follows, likewise.
    pub(super) fn source_of(&self, output: u64) -> u64 {
        let units = match self.spacing {
            Spacing::Split(_) => output.into(),
            Spacing::Even { period, slack } => i128::from(output) * period + slack,
        };
        (units / self.source_tick) as u64
    }

    /// Source ticks as seconds, rounded down.
    pub(super) fn seconds(&self, ticks: i64) -> i64 {
        (i128::from(ticks) * i128::from(self.source_base.num)).div_euclid(self.source_base.den.into()) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILM: Rational = Rational { num: 24000, den: 1001 };

    /// Each output frame's time in seconds, and whether it falls on a source frame.
    fn run(den: i64, stamps: &[i64], rate: FrameRate) -> Vec<(f64, bool)> {
        let clock = Clock::new(Rational { num: 1, den }, FILM, Some(rate)).unwrap();
        let beats = stamps.windows(2).flat_map(|pair| clock.beats(stamps[0], pair[0]..pair[1], stamps.ends_with(pair)));
        let tick = clock.time_base.value();
        beats.map(|beat| (beat.time as f64 * tick, beat.offset == 0.0)).collect()
    }

    /// Film frames' timestamps from 7 ticks on, rounded as a container would, and the end of the last.
    fn film(den: i64, frames: i64) -> Vec<i64> {
        (0..=frames).map(|frame| 7 + (frame * 1001 * den + 12000) / 24000).collect()
    }

    #[test]
    fn three_hours_of_film_at_60_do_not_drift() {
        // 259,200 frames last 10,810.8 seconds.
        for den in [1000, 90_000, 1_000_000_000] {
            let frames = run(den, &film(den, 259_200), FrameRate::PerSecond(60, 1));
            assert_eq!(frames.len(), 648_648);
            for (number, (time, _)) in frames.iter().enumerate() {
                assert!((time - 7.0 / den as f64 - number as f64 / 60.0).abs() < 1e-8, "frame {number} at {time}");
            }
        }
    }

    #[test]
    fn rounded_timestamps_still_meet_their_source_frames() {
        let frames = run(1000, &film(1000, 500), FrameRate::PerSecond(60000, 1001));
        assert_eq!(frames.len(), 1250);
        for (number, (_, on_source)) in frames.iter().enumerate() {
            assert_eq!(*on_source, number % 5 == 0, "frame {number}");
        }
    }

    #[test]
    fn a_multiple_splits_each_frame_however_long() {
        let frames = run(1000, &[0, 17, 443, 483], FrameRate::Times(2));
        let halves: Vec<_> = frames.iter().map(|(time, on_source)| ((time * 2000.0).round(), *on_source)).collect();
        assert_eq!(halves, [(0.0, true), (17.0, false), (34.0, true), (460.0, false), (886.0, true), (926.0, false)]);
    }

    #[test]
    fn the_length_is_the_nearest_whole_number_of_frames() {
        for (milliseconds, count) in [(1, 1), (1001, 60), (1008, 60), (1009, 61)] {
            assert_eq!(run(1000, &[0, milliseconds], FrameRate::PerSecond(60, 1)).len(), count);
        }
    }

    #[test]
    fn absurd_rates_are_refused() {
        for rate in [FrameRate::Times(0), FrameRate::Times(50), FrameRate::PerSecond(0, 1), FrameRate::PerSecond(60, 0)]
        {
            assert!(Clock::new(Rational { num: 1, den: 1000 }, FILM, Some(rate)).is_err(), "{rate:?}");
        }
    }
}

//! Single output frames of a clip at a constant rate, in any order.
//!
//! Each comes from a [`Scheduler`] of its own, over the few source frames that decide it. So it is the frame that a
//! run from the beginning makes, with the same cuts, repeats and neighbours.

use std::iter::repeat_n;
use std::ops::Range;

use super::cuts::Thumbnail;
use super::neighbours::{OutputFrame, Step};
use super::repeats::identical;
use super::schedule::{Scheduler, Timing};
use super::window::{SourceFrame, Window};
use crate::error::{Result, ensure, error};
use crate::frame::{Frame, Pixels};

pub(crate) struct Timeline {
    /// A tick of its source is one frame, and it has no `dedup`, which would need seconds of earlier frames.
    pub timing: Timing,
    source_frames: u64,
    pub frames: u64,
}

impl Timeline {
    /// There must be a source frame.
    pub fn new(timing: Timing, source_frames: u64) -> Self {
        let last = source_frames - 1;
        let own = timing.clock.beats(0, last as i64..source_frames as i64, true).count();
        Self { timing, source_frames, frames: timing.clock.first_output(last) + own as u64 }
    }

    /// The source frame that an output frame falls on or follows.
    pub fn source_of(&self, frame: u64) -> Result<u64> {
        ensure!(frame < self.frames, Usage, "there is no frame {frame}: the output has {} frames", self.frames);
        Ok(self.timing.clock.source_of(frame))
    }

    /// In the clock's time base.
    pub fn time(&self, frame: u64) -> Result<i64> {
        let (source, clock) = (self.source_of(frame)?, self.timing.clock);
        let mut beats = clock.beats(0, source as i64..source as i64 + 1, false);
        beats.nth((frame - clock.first_output(source)) as usize).map(|beat| beat.time).ok_or_else(unscheduled)
    }

    /// The source frames that decide an output frame.
    pub fn sources(&self, frame: u64) -> Result<Range<u64>> {
        let Timing { clock, neighbours, motion, .. } = self.timing;
        self.source_of(frame)?;
        let first = clock.source_of(frame.saturating_sub(neighbours.before as u64));
        let last = clock.source_of((frame + neighbours.after as u64).min(self.frames - 1));
        Ok(first..(last + 1 + u64::from(motion.is_some())).min(self.source_frames))
    }

    /// `pictures` are its [`Self::sources`].
    pub fn schedule(&self, frame: u64, pictures: Vec<Pixels>) -> Result<OutputFrame> {
        let sources = self.sources(frame)?;
        let (mut number, mut wanted) = (self.timing.clock.first_output(sources.start), None);
        let mut keep = |step| {
            if let Step::Output(output) = step {
                wanted = wanted.take().or((number == frame).then_some(output));
                number += 1;
            }
            Ok(())
        };
        let mut scheduler = Scheduler::new(self.timing, Some(0));
        for (time, pixels) in sources.zip(pictures) {
            scheduler.push(Frame { pixels, time: time as i64, duration: 1 }, &mut keep)?;
        }
        scheduler.finish(&mut keep)?;
        wanted.ok_or_else(unscheduled)
    }
}

fn unscheduled() -> crate::error::Error {
    error!(Internal, "the clock has no time for a frame of the clip; please report this")
}

/// A moment from 0 to 1 between two lone pictures. At a cut the first is held, and the moment is its own neighbours.
pub(crate) fn between(timing: &Timing, [first, second]: [Pixels; 2], time: f32) -> OutputFrame {
    let is_cut = |threshold| Thumbnail::of(&first).is_cut(&Thumbnail::of(&second), threshold);
    let is_held = time < 1.0 && (identical(&first, &second) || timing.cut_threshold().is_some_and(is_cut));
    let time = if is_held { 0.0 } else { timing.reachable(time.into()) };
    let own = Window::at(&[first, second].map(SourceFrame::new), time);
    let window = Window::joined(repeat_n(&own, timing.neighbours.frames()));
    OutputFrame { window, repeat: false, time: 0, duration: 1 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Format, Rational, Size};
    use crate::pipeline::{Clock, FrameRate, Motion, Neighbours};

    /// Its time, its moments, and which pictures those read.
    fn facts(OutputFrame { window, time, .. }: OutputFrame) -> String {
        let pictures: Vec<_> = window.frames().iter().map(|frame| frame.pixels.plane(0).bytes[0]).collect();
        format!("{time} {:?} {pictures:?}", window.moments())
    }

    #[test]
    fn each_frame_is_the_one_that_a_whole_run_schedules() {
        let (film, format) = (Rational::new(24000, 1001), Format::rgb(Size::new(2, 2), 8));
        let picture = |level: u8| Pixels::from_levels(format, |_, _, _| level.into());
        let per_second = [(60, 1), (60000, 1001), (24, 1), (7, 1)].map(|(num, den)| FrameRate::PerSecond(num, den));
        let rates = per_second.into_iter().chain([FrameRate::Times(3)]).map(Some).chain([None]);
        let mut compared = 0;
        for (rate, levels) in rates.flat_map(|rate| [(rate, &[9][..]), (rate, &[1, 2, 2, 3, 4, 5, 6, 7, 7, 8, 9])]) {
            let clock = Clock::new(film.inverse(), film, rate).unwrap();
            let plain = Timing::plain(clock, Neighbours { before: 2, after: 1 });
            let timing = Timing { motion: rate.map(|_| Motion { steps: None }), scene_threshold: 100.0, ..plain };
            let (mut scheduler, mut whole) = (Scheduler::new(timing, None), Vec::new());
            let mut keep = |step| {
                whole.extend(if let Step::Output(frame) = step { Some((frame.time, facts(frame))) } else { None });
                Ok(())
            };
            for (time, &level) in (0..).zip(levels) {
                scheduler.push(Frame { pixels: picture(level), time, duration: 1 }, &mut keep).unwrap();
            }
            scheduler.finish(&mut keep).unwrap();

            let timeline = Timeline::new(timing, levels.len() as u64);
            let single = |frame| {
                let pictures = timeline.sources(frame).unwrap().map(|source| picture(levels[source as usize]));
                (timeline.time(frame).unwrap(), facts(timeline.schedule(frame, pictures.collect()).unwrap()))
            };
            assert_eq!(Vec::from_iter((0..timeline.frames).map(single)), whole, "{rate:?}");
            compared += whole.len();
        }
        assert!(compared > 100);
    }
}

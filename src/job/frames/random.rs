//! Single frames, in any order and for many threads at once.

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

use super::planes::{check_output, fill};
use super::setup::{Setup, parts};
use crate::error::{Result, ensure, error};
use crate::frame::{Plane, PlaneMut};
use crate::pipeline::{FrameQueue, OutputFrame, Timeline, between, catching};

/// A shorter clip may be a lone picture or a pair that is asked for again and again. Its length must not limit the
/// workers and batches, as a job's does.
const SHORTEST_PLAYED: u64 = 64;

/// No time is spent on tuning for a clip of this length, which may end at any frame.
pub(crate) const ENDLESS: u64 = u32::MAX as u64;

/// The work behind a `Filter`. Each request has a queue of its own, so they meet only on the engine's workers.
pub(crate) struct RandomAccess {
    pub setup: Setup,
    pub timeline: Timeline,
    /// The last request's queue, whose claim keeps the engine compiled.
    warm: Mutex<Option<FrameQueue>>,
}

impl RandomAccess {
    /// The setup's ticks must be frames.
    pub fn new(mut setup: Setup, frames: u64) -> Result<Self> {
        ensure!((1..=ENDLESS).contains(&frames), Usage, "a clip has from 1 to {ENDLESS} frames, not {frames}");
        ensure!(!setup.timing.dedup, Usage, "--dedup needs the frames in order, so it cannot act on single requests");
        let timeline = Timeline::new(setup.timing, frames);
        setup.request.expected_frames = Some(timeline.frames).filter(|_| (SHORTEST_PLAYED..ENDLESS).contains(&frames));
        Ok(Self { setup, timeline, warm: Mutex::default() })
    }

    pub fn fps(&self) -> (u32, u32) {
        parts(self.setup.timing.clock.frame_rate)
    }

    pub fn time(&self, frame: u64) -> Result<Duration> {
        self.setup.duration(self.timeline.time(frame)?)
    }

    pub fn render(&self, frame: u64, sources: &[&[Plane<'_>]], output: &mut [PlaneMut<'_>]) -> Result<()> {
        let (Range { start, end }, given) = (self.timeline.sources(frame)?, sources.len());
        ensure!(
            given as u64 == end - start,
            Usage,
            "frame {frame} is made from the source frames {start}..{end}, but {given} frame(s) were given"
        );
        self.request(output, || {
            let pictures = sources.iter().map(|planes| self.setup.intake.take(planes));
            self.timeline.schedule(frame, pictures.collect::<Result<_>>()?)
        })
    }

    pub fn between(&self, [first, second]: [&[Plane<'_>]; 2], time: f32, output: &mut [PlaneMut<'_>]) -> Result<()> {
        let Setup { intake, timing, .. } = &self.setup;
        ensure!(timing.motion.is_some(), Usage, "a frame between two needs an interpolator; set the option fps");
        ensure!((0.0..=1.0).contains(&time), Usage, "a time between two frames is from 0 to 1, not {time}");
        self.request(output, || Ok(between(timing, [intake.take(first)?, intake.take(second)?], time)))
    }

    fn request(&self, output: &mut [PlaneMut<'_>], schedule: impl FnOnce() -> Result<OutputFrame>) -> Result<()> {
        let Setup { target, request, warnings, .. } = &self.setup;
        check_output(*target, output)?;
        let work = || {
            let mut queue = FrameQueue::new(request.clone());
            queue.push(schedule()?, &mut drop)?;
            let made = queue.pop()?.ok_or_else(|| error!(Internal, "a frame was dispatched, but is not in flight"))?;
            queue.pause();
            *self.warm.lock() = Some(queue);
            fill(output, &made.pixels);
            Ok(())
        };
        warnings.scope(|| catching("filter", work))
    }
}

//! A clip's frames, submitted and received in order by one thread.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::format::Layout;
use super::planes::{check_output, fill};
use super::setup::{LONGEST_GAP, Setup};
use crate::error::{Result, ensure, error};
use crate::frame::{self, Plane, PlaneMut};
use crate::pipeline::{Emit, FrameQueue, Scheduler, Step};

/// In the finer of the source's and the output's ticks. It leaves room to slow the clip.
const LAST_TICK: i64 = 1 << 56;

/// A frame that a [`Processor`](crate::Processor) made.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// Three bytes a pixel, in rows from the top, without padding.
    pub rgb: Vec<u8>,
    /// When it is shown; a timestamp of 0, which `submit` gives its first frame, is zero.
    pub time: Duration,
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({}x{} at {:?})", self.width, self.height, self.time)
    }
}

/// The work behind a `Processor`.
pub(crate) struct InOrder {
    pub setup: Setup,
    scheduler: Scheduler,
    /// The timestamps of the first frame submitted and of the last.
    times: Option<[i64; 2]>,
    /// Output frames that come before those in the queue.
    ready: VecDeque<frame::Frame>,
    queue: FrameQueue,
}

impl InOrder {
    pub fn new(setup: Setup) -> Self {
        let (scheduler, queue) = (Scheduler::new(setup.timing, None), FrameQueue::new(setup.request.clone()));
        Self { setup, scheduler, times: None, ready: VecDeque::new(), queue }
    }

    /// The nominal length of a source frame, in its ticks.
    fn frame_ticks(&self) -> i64 {
        self.setup.source_rate.inverse().rescale(1, self.setup.source_base).max(1)
    }

    /// One plane without padding, a frame after the last.
    pub fn submit_packed(&mut self, bytes: &[u8]) -> Result<()> {
        let format = self.setup.intake.format;
        let (size, stride, given) = (format.size, format.row_bytes(0), bytes.len());
        let wanted = stride as u64 * u64::from(size.height);
        ensure!(format.planes() == 1, Usage, "these frames have several planes; use submit_planes");
        ensure!(given as u64 == wanted, Usage, "a {size} frame has {wanted} bytes, not {given}");
        let time = self.times.map_or(0, |[_, last]| last + self.frame_ticks());
        self.submit(&[Plane { bytes, stride }], time as u64)
    }

    pub fn submit(&mut self, planes: &[Plane<'_>], timestamp: u64) -> Result<()> {
        let latest = self.setup.timing.clock.time_base.rescale(LAST_TICK, self.setup.source_base).min(LAST_TICK);
        ensure!(timestamp <= latest as u64, Usage, "a timestamp is at most {latest}, not {timestamp}");
        let time = timestamp as i64;
        if let Some([_, last]) = self.times {
            ensure!(time > last, Usage, "timestamps must rise, but {time} follows {last}");
            ensure!(
                self.setup.timing.motion.is_none() || self.setup.source_base.seconds(time - last) <= LONGEST_GAP,
                Usage,
                "timestamp {time} is over an hour after {last}, which is too far to interpolate"
            );
        }
        let frame = frame::Frame { pixels: self.setup.intake.take(planes)?, time, duration: self.frame_ticks() };
        self.times = Some([self.times.map_or(time, |[first, _]| first), time]);
        self.schedule(|scheduler, emit| scheduler.push(frame, emit))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.schedule(Scheduler::finish)?;
        self.scheduler = Scheduler::new(self.setup.timing, self.times.map(|[first, _]| first));
        Ok(())
    }

    pub fn receive(&mut self, output: &mut [PlaneMut<'_>], wait: bool) -> Result<Option<Duration>> {
        check_output(self.setup.target, output)?;
        let Some(frame) = self.next(wait)? else { return Ok(None) };
        fill(output, &frame.pixels);
        self.setup.duration(frame.time).map(Some)
    }

    pub fn receive_rgb(&mut self, wait: bool) -> Result<Option<Frame>> {
        let output = self.setup.output;
        ensure!(output.layout == Layout::RGB8, Usage, "these frames are not packed 8-bit RGB; use receive_planes");
        let Some(frame) = self.next(wait)? else { return Ok(None) };
        let rgb = Vec::from_iter(frame.pixels.rows(0)).concat();
        Ok(Some(Frame { width: output.width, height: output.height, rgb, time: self.setup.duration(frame.time)? }))
    }

    fn next(&mut self, wait: bool) -> Result<Option<frame::Frame>> {
        self.guarded(|this| match this.ready.pop_front() {
            None if wait || !this.queue.is_busy() => this.queue.pop(),
            frame => Ok(frame),
        })
    }

    fn schedule(&mut self, work: impl FnOnce(&mut Scheduler, Emit<'_>) -> Result<()>) -> Result<()> {
        self.guarded(|Self { scheduler, queue, ready, .. }| {
            work(scheduler, &mut |step| match step {
                Step::Output(frame) => queue.push(frame, &mut |frame| ready.push_back(frame)),
                Step::Source { .. } => Ok(()),
            })
        })
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (stop, warnings) = (self.queue.request.stop.clone(), self.setup.warnings.clone());
        let outcome = stop.check().and_then(|()| warnings.scope(|| stop.guard("processor", || work(self))));
        // The caller may go on to a job that needs this memory.
        self.queue.pause();
        outcome
    }
}

impl Drop for InOrder {
    /// Keeps the workers from finishing frames that nobody will receive.
    fn drop(&mut self) {
        self.queue.request.stop.fail(error!(Cancelled, "the processor was dropped"));
    }
}

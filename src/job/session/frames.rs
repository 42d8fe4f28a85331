//! Frames in memory, through the same scheduler and workers as a job.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::error::{Result, ensure, error};
use crate::frame::{Format, MAX_SIDE, Pixels, Rational, Size};
use crate::job::models::loader::{Frames, Loader};
use crate::job::options::Options;
use crate::job::render::spec::Spec;
use crate::job::runtime::Runtime;
use crate::job::size::SizeRules;
use crate::media;
use crate::pipeline::{Cancel, Emit, FrameQueue, Request, Scheduler, Step, Timing, always};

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
    /// When it is shown; the first frame submitted is at zero.
    pub time: Duration,
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({}x{} at {:?})", self.width, self.height, self.time)
    }
}

/// The work behind a `Processor`.
pub(crate) struct FrameSession {
    pub source: Format,
    timing: Timing,
    scheduler: Scheduler,
    submitted: i64,
    /// Output frames that come before those in the queue.
    ready: VecDeque<Frame>,
    queue: FrameQueue,
}

impl FrameSession {
    pub fn new(runtime: &Runtime, width: u32, height: u32, fps: (u32, u32), options: &Options) -> Result<Self> {
        options.check()?;
        let size = Size::new(width, height);
        let sides = 1..=MAX_SIDE;
        ensure!(
            sides.contains(&width) && sides.contains(&height),
            Usage,
            "{size}: a side must be from 1 to {MAX_SIDE}"
        );
        let parts = 1..=i32::MAX as u32;
        ensure!(parts.contains(&fps.0) && parts.contains(&fps.1), Usage, "{}/{} is no frame rate", fps.0, fps.1);
        let (rate, cancel) = (Rational::new(fps.0.into(), fps.1.into()), Cancel::new());

        let frames = Frames { size, rules: SizeRules::PLAIN, is_hdr: false };
        let (models, target) = Loader::default().load(options, frames, &cancel, &|_| {})?;
        let timing = Spec::new(options, target, &models)?.timing(rate.inverse(), rate, &models)?;
        let queue = FrameQueue::new(Request::new(runtime.pool()?, models, always(Format::rgb(target, 8)), &cancel));
        let (source, scheduler) = (Format::rgb(size, 8), Scheduler::new(timing, None));
        Ok(Self { source, timing, scheduler, submitted: 0, ready: VecDeque::new(), queue })
    }

    pub fn submit(&mut self, rgb: &[u8]) -> Result<()> {
        let (size, given) = (self.source.size, rgb.len());
        ensure!(
            given as u64 == 3 * size.pixels(),
            Usage,
            "a {size} frame has {} bytes, not {given}",
            3 * size.pixels()
        );
        let planes = (0..3).map(|channel| rgb.chunks_exact(3).map(|pixel| pixel[channel]).collect()).collect();
        let frame =
            media::Frame { pixels: Pixels::from_planes(self.source, planes), time: self.submitted, duration: 1 };
        self.submitted += 1;
        self.schedule(|scheduler, emit| scheduler.push(frame, emit))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.schedule(Scheduler::finish)?;
        self.scheduler = Scheduler::new(self.timing, Some(0));
        Ok(())
    }

    pub fn receive(&mut self, wait: bool) -> Result<Option<Frame>> {
        self.guarded(|this| match this.ready.pop_front() {
            None if wait || !this.queue.is_busy() => Ok(this.queue.pop()?.map(|frame| packed(&frame, &this.timing))),
            frame => Ok(frame),
        })
    }

    fn schedule(&mut self, work: impl FnOnce(&mut Scheduler, Emit<'_>) -> Result<()>) -> Result<()> {
        self.guarded(|Self { scheduler, queue, ready, timing, .. }| {
            work(scheduler, &mut |step| match step {
                Step::Output(frame) => queue.push(frame, &mut |frame| ready.push_back(packed(&frame, timing))),
                Step::Source { .. } => Ok(()),
            })
        })
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let stop = self.queue.request.stop.clone();
        let outcome = stop.check().and_then(|()| stop.guard("processor", || work(self)));
        // The caller may go on to a job that needs this memory.
        self.queue.pause();
        outcome
    }
}

impl Drop for FrameSession {
    /// Keeps the workers from finishing frames that nobody will receive.
    fn drop(&mut self) {
        self.queue.request.stop.fail(error!(Cancelled, "the processor was dropped"));
    }
}

fn packed(media::Frame { pixels, time, .. }: &media::Frame, timing: &Timing) -> Frame {
    let size = pixels.format.size;
    let mut rgb = Vec::with_capacity(3 * size.pixels() as usize);
    for ((red, green), blue) in pixels.rows(0).zip(pixels.rows(1)).zip(pixels.rows(2)) {
        rgb.extend(red.iter().zip(green).zip(blue).flat_map(|((&red, &green), &blue)| [red, green, blue]));
    }
    let time = Duration::from_secs_f64(timing.clock.time_base.seconds(*time));
    Frame { width: size.width, height: size.height, rgb, time }
}

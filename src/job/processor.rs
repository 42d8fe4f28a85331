//! Frames in memory, through the same scheduler and workers as a job.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::networks::Loader;
use super::options::Options;
use super::rig::Rig;
use super::spec::Spec;
use crate::error::{Result, ensure, error};
use crate::frame::{Format, MAX_SIDE, Pixels, Size};
use crate::media::{self, Rational};
use crate::pipeline::{Cancel, Dispatcher, Meter, Order, Scheduler, Shot, Step, Stop, Ticket, Timing};

/// A frame that a [`Processor`] made.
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

/// Upscales and interpolates frames in memory: submit them, receive the results in order, and flush
/// at the end.
///
/// The GPU works on several frames while the caller prepares more. Results are kept until they are
/// received, so call [`try_receive`](Self::try_receive) as you go. After a failure of the GPU, every
/// call gives that error.
pub struct Processor {
    source: Format,
    timing: Timing,
    scheduler: Scheduler,
    submitted: i64,
    results: Results,
}

/// Output frames in order: first those that are ready, then those in flight.
struct Results {
    order: Order,
    dispatcher: Dispatcher,
    time_base: Rational,
    ready: VecDeque<Frame>,
    /// Without a ticket, the frame before is shown again.
    in_flight: VecDeque<(Option<Ticket>, i64)>,
    last: Option<Pixels>,
}

impl Processor {
    /// Loads the models and opens the devices, for frames of this size at `fps`: a numerator and a
    /// denominator, such as `(24000, 1001)`. Options about files and encoding are ignored.
    pub fn new(width: u32, height: u32, fps: (u32, u32), options: &Options) -> Result<Self> {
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

        let mut rig = Rig::start(&options.gpu);
        let (networks, target) = Loader::default().load(options, size, &cancel, &|_| {})?;
        let spec = Spec::new(options, target)?;
        let timing = spec.timing(rate.inverse(), rate, &networks)?;
        let (pool, target) = (rig.pool(&networks, spec.precision)?, Format::rgb(target, 8));
        let order = Order {
            pool,
            target: crate::pipeline::always(target),
            expected_frames: None,
            stop: Stop::new(&cancel),
            meter: Meter::default(),
        };
        let results = Results {
            dispatcher: Dispatcher::new(&order),
            order,
            time_base: timing.clock.time_base,
            ready: VecDeque::new(),
            in_flight: VecDeque::new(),
            last: None,
        };
        Ok(Self {
            source: Format::rgb(size, 8),
            timing,
            scheduler: Scheduler::new(timing, None),
            submitted: 0,
            results,
        })
    }

    /// Takes the next frame: three bytes a pixel, in rows from the top, without padding. It waits only
    /// while the GPU is too far behind.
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
        self.guarded(|this| this.scheduler.push(frame, &mut |step| this.results.add(step)))
    }

    /// Ends the clip. Interpolation holds back the last frame until it knows the next; this releases
    /// it. Frames submitted later continue the clock, but are not blended with earlier ones, and at a
    /// constant rate an output time that falls between the two clips may get no frame.
    pub fn flush(&mut self) -> Result<()> {
        let mut scheduler = std::mem::replace(&mut self.scheduler, Scheduler::new(self.timing, Some(0)));
        self.guarded(|this| scheduler.finish(&mut |step| this.results.add(step)))
    }

    /// Waits for the next result. `None` means that there is none until more is submitted or flushed.
    pub fn receive(&mut self) -> Result<Option<Frame>> {
        self.guarded(|Self { results, .. }| {
            if results.ready.is_empty() {
                results.land_one()?;
            }
            Ok(results.ready.pop_front())
        })
    }

    /// The next result, if it is finished.
    pub fn try_receive(&mut self) -> Result<Option<Frame>> {
        let Results { ready, in_flight, order, .. } = &self.results;
        let unfinished = in_flight.front().and_then(|(ticket, _)| ticket.as_ref()).is_some_and(Ticket::is_pending);
        if ready.is_empty() && unfinished { order.stop.check().map(|()| None) } else { self.receive() }
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let stop = self.results.order.stop.clone();
        stop.check().and_then(|()| stop.guard("processor", || work(self)))
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Processor({})", self.source.size)
    }
}

impl Drop for Processor {
    /// Keeps the workers from finishing frames that nobody will receive.
    fn drop(&mut self) {
        self.results.order.stop.fail(error!(Cancelled, "the processor was dropped"));
    }
}

impl Results {
    fn add(&mut self, step: Step) -> Result<()> {
        let Step::Shot(Shot { picture, repeat, time, .. }) = step else { return Ok(()) };
        while self.in_flight.len() >= self.dispatcher.window(&picture)? {
            self.land_one()?;
        }
        let ticket = if repeat { None } else { Some(self.dispatcher.submit(picture)?) };
        self.in_flight.push_back((ticket, time));
        Ok(())
    }

    /// Waits for the oldest frame in flight, and copies it out of the GPU's buffer.
    fn land_one(&mut self) -> Result<()> {
        let Some((ticket, time)) = self.in_flight.pop_front() else { return Ok(()) };
        if let Some(ticket) = ticket {
            self.last = Some(ticket.redeem(&self.order)?);
        }
        let pixels = self.last.as_ref().ok_or_else(|| error!(Internal, "the first frame is a repeat"))?;
        let size = pixels.format.size;
        let mut rgb = Vec::with_capacity(3 * size.pixels() as usize);
        for ((red, green), blue) in pixels.rows(0).zip(pixels.rows(1)).zip(pixels.rows(2)) {
            rgb.extend(red.iter().zip(green).zip(blue).flat_map(|((&red, &green), &blue)| [red, green, blue]));
        }
        let time = Duration::from_secs_f64(self.time_base.seconds(time));
        self.ready.push_back(Frame { width: size.width, height: size.height, rgb, time });
        Ok(())
    }
}

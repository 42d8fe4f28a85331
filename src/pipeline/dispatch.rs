//! Handing output frames to the pool's workers, and taking the results back in order.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use flume::Receiver;
use parking_lot::Mutex;

use super::cancel::Cancel;
use super::engine_cache::Lease;
use super::executor::{Models, Recipe};
use super::meter::Meter;
use super::neighbours::OutputFrame;
use super::pool::Pool;
use super::stop::Stop;
use super::window::Window;
use super::workers::Workers;
use crate::error::{Error, ErrorKind, Result, error};
use crate::events;
use crate::frame::{Format, Frame, Pixels};

/// Host memory for one stream's frames in flight, unless the workers need more to stay busy.
const IN_FLIGHT_BYTES: u64 = 256 << 20;

/// From a source frame's format to the format that it is to get.
pub(crate) type Targets = Arc<dyn Fn(Format) -> Result<Format> + Send + Sync>;

/// The same format for all frames.
pub(crate) fn always(target: Format) -> Targets {
    Arc::new(move |_| Ok(target))
}

/// A dispatcher's lease, with the generation of its devices.
type LeaseSlot = Mutex<Option<(u64, Lease)>>;

/// A run's change to f32, once a frame has overflowed f16.
#[derive(Default)]
struct Widening {
    happened: AtomicBool,
    /// Those of all its streams, which may be waiting for anything when the f16 engine has to make room.
    leases: Mutex<Vec<Weak<LeaseSlot>>>,
}

/// What one run asks of the pool. Its streams share it.
#[derive(Clone)]
pub(crate) struct Request {
    pub pool: Arc<Pool>,
    models: Models,
    widening: Arc<Widening>,
    target: Targets,
    pub expected_frames: Option<u64>,
    pub stop: Stop,
    pub meter: Meter,
}

impl Request {
    pub fn new(pool: Arc<Pool>, models: Models, target: Targets, cancel: &Cancel) -> Self {
        let (stop, meter) = (Stop::new(cancel), Meter::default());
        Self { pool, models, widening: Arc::default(), target, expected_frames: None, stop, meter }
    }

    /// As they are run now.
    pub fn models(&self) -> Models {
        Models { widened: self.is_widened(), ..self.models.clone() }
    }

    fn is_widened(&self) -> bool {
        self.widening.happened.load(SeqCst)
    }

    /// Makes all later frames in f32, and gives up the engines in f16.
    fn widen(&self, cause: &Error) {
        let leases = self.widening.leases.lock();
        if !self.widening.happened.swap(true, SeqCst) {
            events::warn!("{cause}; going on in f32, which is slower");
            leases.iter().filter_map(Weak::upgrade).for_each(|slot| *slot.lock() = None);
        }
    }

    /// Puts the engine for this format into the slot, unless its trial overflows.
    fn lease(&self, slot: &Arc<LeaseSlot>, source: Format, is_redo: bool) -> Result<()> {
        let mut leases = self.widening.leases.lock();
        leases.retain(|known| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(slot));
        leases.push(Arc::downgrade(slot));
        let recipe = Recipe { source, target: (self.target)(source)?, models: self.models() };
        drop(leases);
        match self.pool.lease(&recipe, self.expected_frames, is_redo, &self.stop, &self.meter) {
            Ok(lease) => *slot.lock() = Some(lease),
            Err(cause) if cause.is_overflow => self.widen(&cause),
            Err(cause) => return Err(cause),
        }
        Ok(())
    }
}

/// An output frame that has been dispatched.
pub(super) struct PendingFrame {
    /// `None` if the frame before is shown again.
    rendering: Option<Rendering>,
    time: i64,
    duration: i64,
}

impl PendingFrame {
    pub fn is_repeat(&self) -> bool {
        self.rendering.is_none()
    }
}

struct Rendering {
    window: Window,
    generation: u64,
    widened: bool,
    result: Receiver<Result<Pixels>>,
}

/// The sending half of a stream. It keeps the engine for the current format alive.
#[derive(Default)]
pub(super) struct Dispatcher {
    lease: Arc<LeaseSlot>,
    has_output: bool,
    is_redo: bool,
}

impl Dispatcher {
    pub fn has_output(&self) -> bool {
        self.has_output
    }

    /// A stream that begins at a repeat has no earlier result to show, and grain moves on a picture that does not.
    pub fn must_render(&self, request: &Request, frame: &OutputFrame) -> bool {
        !(frame.repeat && self.has_output) || request.models.finish.grain.is_some()
    }

    /// How many frames of this format may be in flight: enough that a fast device goes on while a
    /// slow one holds the oldest frame. Compiles the engine if need be.
    pub fn capacity(&mut self, request: &Request, source: Format) -> Result<usize> {
        let (target, batches) =
            self.with_workers(request, source, |_, workers| Ok((workers.recipe.target, workers.engine.batches())))?;
        let fit = IN_FLIGHT_BYTES / (bytes(&source) + bytes(&target));
        let (at_work, largest) = (batches.iter().sum::<usize>(), batches.iter().max().unwrap_or(&1));
        Ok((fit as usize).min(6 * batches.len() + 2 * at_work).max(at_work + 2 * largest))
    }

    pub fn dispatch(&mut self, request: &Request, mut frame: OutputFrame) -> Result<PendingFrame> {
        // From the time alone, so that a resumed job gets the same grain.
        frame.window.seed = crc32fast::hash(&frame.time.to_le_bytes()) as u16;
        let rendering = self.must_render(request, &frame).then(|| self.render(request, frame.window)).transpose()?;
        self.has_output = true;
        Ok(PendingFrame { rendering, time: frame.time, duration: frame.duration })
    }

    fn render(&mut self, request: &Request, window: Window) -> Result<Rendering> {
        self.with_workers(request, window.format(), |generation, workers| {
            let result = workers.submit(&window, &request.stop, &request.meter)?;
            Ok(Rendering { window, generation, widened: workers.recipe.models.widened, result })
        })
    }

    /// `work` also gets the generation of their devices.
    fn with_workers<T>(
        &mut self,
        request: &Request,
        source: Format,
        work: impl FnOnce(u64, &Workers) -> Result<T>,
    ) -> Result<T> {
        loop {
            request.stop.check()?;
            let mut slot = self.lease.lock();
            if let Some((generation, Lease { workers: Some(workers), .. })) = &*slot {
                let is_current =
                    *generation == request.pool.generation() && workers.recipe.models.widened == request.is_widened();
                if is_current && workers.recipe.source == source {
                    return work(*generation, workers);
                }
                // The old engine's memory is freed before the new one takes its own.
                *slot = None;
            }
            drop(slot);
            request.lease(&self.lease, source, self.is_redo)?;
        }
    }
}

/// The receiving half of a stream. It must be given frames in the order that they were dispatched.
#[derive(Default)]
pub(super) struct Collector {
    last: Option<Pixels>,
}

impl Collector {
    /// Waits for the frame. If its device was lost, renders it again on a new one, and after an overflow in f32.
    pub fn collect(&mut self, request: &Request, frame: PendingFrame) -> Result<Frame> {
        let PendingFrame { mut rendering, time, duration } = frame;
        while let Some(Rendering { window, generation, widened, result }) = rendering.take() {
            match request.stop.receive(&result)? {
                Ok(pixels) if widened == request.is_widened() => {
                    request.pool.note_frame();
                    self.last = Some(pixels);
                    break;
                }
                // Otherwise the precision of a frame after an overflow would depend on how many were in flight.
                Ok(_) => {}
                Err(error) if error.is_overflow => request.widen(&error),
                Err(error) if error.kind() == ErrorKind::DeviceLost => {
                    request.pool.note_loss(generation, &error, &request.stop)?;
                }
                Err(error) => return Err(error),
            }
            rendering = Some(Dispatcher { is_redo: true, ..Dispatcher::default() }.render(request, window)?);
        }
        let pixels = self.last.clone().ok_or_else(|| error!(Internal, "the first frame is a repeat"))?;
        Ok(Frame { pixels, time, duration })
    }
}

/// Both halves of a stream, for a caller that has one thread.
pub(crate) struct FrameQueue {
    pub request: Request,
    dispatcher: Dispatcher,
    in_flight: VecDeque<PendingFrame>,
    collector: Collector,
}

impl FrameQueue {
    pub fn new(request: Request) -> Self {
        Self { request, dispatcher: Dispatcher::default(), in_flight: VecDeque::new(), collector: Collector::default() }
    }

    /// Compiles the engine for this format ahead of the first frame.
    pub fn prepare(&mut self, source: Format) -> Result<()> {
        self.dispatcher.capacity(&self.request, source).map(drop)
    }

    /// Dispatches a frame. While too many are in flight, the oldest are first given to `finished`.
    pub fn push(&mut self, frame: OutputFrame, finished: &mut dyn FnMut(Frame)) -> Result<()> {
        while self.in_flight.len() >= self.dispatcher.capacity(&self.request, frame.window.format())? {
            self.pop()?.into_iter().for_each(&mut *finished);
        }
        self.in_flight.push_back(self.dispatcher.dispatch(&self.request, frame)?);
        Ok(())
    }

    /// Waits for the oldest frame in flight.
    pub fn pop(&mut self) -> Result<Option<Frame>> {
        self.in_flight.pop_front().map(|frame| self.collector.collect(&self.request, frame)).transpose()
    }

    /// Whether [`Self::pop`] would wait.
    pub fn is_busy(&self) -> bool {
        self.in_flight.front().and_then(|frame| frame.rendering.as_ref()).is_some_and(|frame| frame.result.is_empty())
    }

    /// Lets other work take the engine's memory until the next frame, which may be long in coming.
    pub fn pause(&mut self) {
        if let Some((_, lease)) = &mut *self.dispatcher.lease.lock() {
            lease.workers = None;
        }
    }
}

fn bytes(format: &Format) -> u64 {
    (0..format.planes()).map(|plane| format.plane_size(plane).pixels()).sum::<u64>() * format.pixel_bytes() as u64
}

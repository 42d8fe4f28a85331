//! Worker threads around one engine, and the queue that they take items from.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use flume::{Receiver, Sender};

use super::executor::{Engine, Recipe, Task};
use super::meter::Meter;
use super::stop::{Stop, catching};
use super::window::Window;
use crate::error::{ErrorKind, Result, error};
use crate::events::Warnings;
use crate::frame::Pixels;

/// Items that may wait for a worker. They own no pixels; a stream's limit on frames in flight bounds those.
const QUEUE: usize = 256;

/// Called with a worker's number before each of its items. Tests slow or fail workers with it.
pub(crate) type Hook = Arc<dyn Fn(usize) -> Result<()> + Send + Sync>;

/// A task, with the run that it belongs to. Several jobs can share the workers.
struct Queued {
    task: Box<dyn Task>,
    /// The frame is complete when this reaches zero.
    items_left: AtomicUsize,
    failed: AtomicBool,
    result: Sender<Result<Pixels>>,
    stop: Stop,
    meter: Meter,
    warnings: Warnings,
}

/// An engine and its threads. Dropping it finishes the queued items and frees the device's memory.
pub(super) struct Workers {
    pub recipe: Recipe,
    pub engine: Box<dyn Engine>,
    queue: Option<Sender<(Arc<Queued>, usize)>>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn start(recipe: Recipe, engine: Box<dyn Engine>, hook: Option<&Hook>) -> Result<Self> {
        log::debug!("{} to {}: {}", recipe.source.size, recipe.target.size, engine.describe());
        let (queue, items) = flume::bounded(QUEUE);
        let count = engine.workers();
        let mut workers = Self { recipe, engine, queue: Some(queue), threads: Vec::new() };
        for number in 0..count {
            let (worker, items) = (Worker { number, count: count as u32, hook: hook.cloned() }, items.clone());
            let thread = thread::Builder::new().name(format!("worker {number}")).spawn(move || worker.run(&items));
            workers.threads.push(thread.map_err(|cause| error!(Internal, "cannot start a worker: {cause}"))?);
        }
        Ok(workers)
    }

    /// Queues a frame's items. A lost device is reported through the result, because the frame can
    /// be tried again; any other failure stops the run at once.
    pub fn submit(&self, window: &Window, stop: &Stop, meter: &Meter) -> Result<Receiver<Result<Pixels>>> {
        let task = self.engine.task(window)?;
        let items = task.items();
        let (result, receiver) = flume::bounded(1);
        let task = Arc::new(Queued {
            task,
            warnings: Warnings::current(),
            items_left: items.into(),
            failed: false.into(),
            result,
            stop: stop.clone(),
            meter: meter.clone(),
        });
        if let Some(queue) = &self.queue {
            (0..items).try_for_each(|item| stop.send(queue, (task.clone(), item)))?;
        }
        Ok(receiver)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.queue = None;
        for worker in self.threads.drain(..) {
            // Panics while rendering have been reported as errors.
            let _ = worker.join();
        }
    }
}

struct Worker {
    number: usize,
    /// The number of workers on the engine.
    count: u32,
    hook: Option<Hook>,
}

impl Worker {
    fn run(self, items: &Receiver<(Arc<Queued>, usize)>) {
        for (task, item) in items {
            let outcome = match catching("worker", || task.warnings.scope(|| self.render(&task, item))) {
                Ok(None) => continue,
                Ok(Some(pixels)) => Ok(pixels),
                Err(error) if error.kind() == ErrorKind::DeviceLost => Err(error),
                Err(error) => Err(task.stop.fail(error)),
            };
            task.failed.store(outcome.is_err(), Ordering::Relaxed);
            // Only the first failure of a frame fits, and nobody may be waiting any more.
            let _ = task.result.try_send(outcome);
        }
    }

    /// Gives the frame if this item completes it.
    fn render(&self, queued: &Queued, item: usize) -> Result<Option<Pixels>> {
        let Queued { task, items_left, failed, stop, meter, .. } = queued;
        if failed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        stop.check()?;
        let began = Instant::now();
        if let Some(hook) = &self.hook {
            hook(self.number)?;
        }
        let on_device = task.render(self.number, item, &|| stop.check().is_err())?;
        let last = items_left.fetch_sub(1, Ordering::AcqRel) == 1;
        let frame = last.then(|| task.finish()).transpose()?;
        meter.add(|tally| {
            tally.render += began.elapsed() / self.count;
            tally.gpu = on_device.map(|time| time + tally.gpu.unwrap_or_default()).or(tally.gpu);
        });
        Ok(frame)
    }
}

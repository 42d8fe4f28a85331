//! Worker threads around one engine, and the queue that they feed from.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use flume::{Receiver, Sender};

use super::meter::Meter;
use super::stop::{Stop, catching};
use crate::error::{ErrorKind, Result, error};
use crate::frame::{Format, Pixels};
use crate::gpu::{Canvas, Context, Engine, Picture, Recipe, Renderer, Settings};

/// Items that may wait for a worker. They own no pixels; a lane's window bounds those.
const QUEUE: usize = 256;

/// Called with a worker's number before each of its items. Tests slow or fail workers with it.
pub(crate) type Hook = Arc<dyn Fn(usize) -> Result<()> + Send + Sync>;

/// One output frame in the making.
struct Task {
    picture: Picture,
    canvas: Canvas,
    /// The frame is complete when this reaches zero.
    items_left: AtomicUsize,
    failed: AtomicBool,
    result: Sender<Result<Pixels>>,
    stop: Stop,
    meter: Meter,
}

/// An engine and its workers. Dropping it finishes the queued items and frees the device's memory.
pub(super) struct Crew {
    pub source: Format,
    pub target: Format,
    engine: Engine,
    queue: Option<Sender<(Arc<Task>, usize)>>,
    workers: Vec<JoinHandle<()>>,
}

impl Crew {
    pub fn new(contexts: &[Context], recipe: &Recipe, settings: &Settings, hook: Option<&Hook>) -> Result<Self> {
        let (engine, renderers) = Engine::new(contexts, recipe, settings)?;
        log::debug!("{} to {}: {}", recipe.source.size, recipe.target.size, engine.describe());
        let (queue, items) = flume::bounded(QUEUE);
        let count = renderers.len() as u32;
        let (source, target) = (recipe.source, recipe.target);
        let mut crew = Self { source, target, engine, queue: Some(queue), workers: Vec::new() };
        for (number, renderer) in renderers.into_iter().enumerate() {
            let worker = Worker { number, count, renderer, hook: hook.cloned() };
            let items = items.clone();
            let thread = thread::Builder::new().name(format!("worker {number}")).spawn(move || worker.run(&items));
            crew.workers.push(thread.map_err(|cause| error!(Internal, "cannot start a worker: {cause}"))?);
        }
        Ok(crew)
    }

    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    pub fn describe(&self) -> String {
        self.engine.describe()
    }

    /// Queues a picture's items. A lost device is reported through the result, because the frame can
    /// be tried again; any other failure stops the run at once.
    pub fn submit(&self, picture: &Picture, stop: &Stop, meter: &Meter) -> Result<Receiver<Result<Pixels>>> {
        let items = self.engine.items(picture);
        let (result, receiver) = flume::bounded(1);
        let task = Arc::new(Task {
            picture: picture.clone(),
            canvas: self.engine.canvas(),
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

impl Drop for Crew {
    fn drop(&mut self) {
        self.queue = None;
        for worker in self.workers.drain(..) {
            // Panics while rendering have been reported as errors.
            let _ = worker.join();
        }
    }
}

struct Worker {
    number: usize,
    /// Of workers in the crew.
    count: u32,
    renderer: Renderer,
    hook: Option<Hook>,
}

impl Worker {
    fn run(mut self, items: &Receiver<(Arc<Task>, usize)>) {
        for (task, item) in items {
            let outcome = match catching("worker", || self.render(&task, item)) {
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
    fn render(&mut self, task: &Task, item: usize) -> Result<Option<Pixels>> {
        if task.failed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        task.stop.check()?;
        let began = Instant::now();
        if let Some(hook) = &self.hook {
            hook(self.number)?;
        }
        let on_device = self.renderer.render(&task.picture, item, &task.canvas, &|| task.stop.check().is_err())?;
        let last = task.items_left.fetch_sub(1, Ordering::AcqRel) == 1;
        let frame = last.then(|| task.canvas.finish()).transpose()?;
        task.meter.add(|tally| {
            tally.render += began.elapsed() / self.count;
            tally.gpu = on_device.map(|time| time + tally.gpu.unwrap_or_default()).or(tally.gpu);
        });
        Ok(frame)
    }
}

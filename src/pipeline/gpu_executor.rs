//! The executor that runs on wgpu's devices.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::executor::{Engine, Executor, NamedModel, Recipe, Task};
use super::window::Window;
use crate::error::{Result, bail};
use crate::frame::Pixels;
use crate::gpu::{self, Canvas, Context, Picture, Precision, Profile, Renderer, Settings, Source};

pub(crate) struct GpuExecutor {
    pub contexts: Vec<Context>,
    /// The precision, memory and expected frames are set for each engine.
    pub settings: Settings,
}

impl GpuExecutor {
    /// Times each kernel on the first device. `None` if that has no clock.
    pub fn profile(&self, recipe: &Recipe, tune: bool, stop: &dyn Fn() -> bool) -> Result<Option<Profile>> {
        let expected_frames = tune.then_some(u64::MAX);
        self.build(recipe, Settings { workers: Some(1), expected_frames, ..self.settings.clone() })?.0.profile(stop)
    }

    fn build(&self, recipe: &Recipe, settings: Settings) -> Result<(gpu::Engine, Vec<Renderer>)> {
        let (models, model) = (&recipe.models, |named: &NamedModel| named.model.clone());
        let recipe = gpu::Recipe {
            source: recipe.source,
            target: recipe.target,
            stages: models.stages.iter().map(model).collect(),
            interpolator: models.interpolator.as_ref().map(model),
            half_flow: models.half_flow,
        };
        let precision = if models.single_precision { Precision::F32 } else { Precision::F16 };
        gpu::Engine::new(&self.contexts, &recipe, &Settings { precision, ..settings })
    }
}

impl Executor for GpuExecutor {
    fn compile(&self, recipe: &Recipe, vram: Option<u64>, expected_frames: Option<u64>) -> Result<Box<dyn Engine>> {
        let (engine, renderers) = self.build(recipe, Settings { vram, expected_frames, ..self.settings.clone() })?;
        Ok(Box::new(GpuEngine { engine, renderers: renderers.into_iter().map(Mutex::new).collect() }))
    }
}

struct GpuEngine {
    engine: gpu::Engine,
    /// Each is locked only by its own worker.
    renderers: Arc<[Mutex<Renderer>]>,
}

impl Engine for GpuEngine {
    fn workers(&self) -> usize {
        self.renderers.len()
    }

    fn device_bytes(&self) -> u64 {
        self.engine.device_bytes()
    }

    fn describe(&self) -> String {
        self.engine.describe()
    }

    fn task(&self, window: &Window) -> Result<Box<dyn Task>> {
        let picture = match window.frames() {
            [frame] => Picture::Frame(frame.upload(Source::new)),
            [first, second] => Picture::Between {
                first: first.upload(Source::new),
                second: second.upload(Source::new),
                time: window.time,
            },
            frames => bail!(Internal, "no model reads {} frames at once", frames.len()),
        };
        let (items, canvas) = (self.engine.items(&picture), self.engine.canvas());
        Ok(Box::new(GpuTask { picture, items, canvas, renderers: self.renderers.clone() }))
    }
}

struct GpuTask {
    picture: Picture,
    items: usize,
    canvas: Canvas,
    renderers: Arc<[Mutex<Renderer>]>,
}

impl Task for GpuTask {
    fn items(&self) -> usize {
        self.items
    }

    fn render(&self, worker: usize, item: usize, stop: &dyn Fn() -> bool) -> Result<Option<Duration>> {
        self.renderers[worker].lock().render(&self.picture, item, &self.canvas, stop)
    }

    fn finish(&self) -> Result<Pixels> {
        self.canvas.finish()
    }
}

//! What the pipeline needs of a device.

use std::sync::Arc;
use std::time::Duration;

use super::window::Window;
use crate::error::Result;
use crate::frame::{Format, Pixels};
use crate::model::Model;

/// A model and the name of its source. Models with the same name are the same.
#[derive(Clone)]
pub(crate) struct NamedModel {
    pub name: String,
    pub model: Arc<Model>,
}

impl PartialEq for NamedModel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The models that every frame goes through.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Models {
    /// Networks and shaders, in order, after any interpolation.
    pub stages: Vec<NamedModel>,
    pub interpolator: Option<NamedModel>,
    pub half_flow: bool,
    /// Forbids half precision.
    pub single_precision: bool,
}

/// What to make of each frame.
#[derive(Clone, PartialEq)]
pub(crate) struct Recipe {
    pub source: Format,
    pub target: Format,
    pub models: Models,
}

/// Open devices that can run recipes.
pub(crate) trait Executor: Send + Sync {
    /// The engine may hold `bytes` on each device; if that is too little, the error is `OutOfMemory`.
    /// `expected_frames` limits the time that is worth spending on tuning.
    fn compile(&self, recipe: &Recipe, bytes: Option<u64>, expected_frames: Option<u64>) -> Result<Box<dyn Engine>>;
}

/// A compiled recipe, with the buffers of its workers.
pub(crate) trait Engine: Send + Sync {
    fn workers(&self) -> usize;

    /// The most memory that it holds on any one device.
    fn device_bytes(&self) -> u64;

    /// One line on the kernels and tiles in use.
    fn describe(&self) -> String;

    fn task(&self, window: &Window) -> Result<Box<dyn Task>>;
}

/// One output frame, split into items that any of the engine's workers may render, in any order.
pub(crate) trait Task: Send + Sync {
    fn items(&self) -> usize;

    /// Renders one item and waits for it. Gives the device's own time, if it has a clock. `stop` is polled
    /// meanwhile, and ends it with `Cancelled`.
    fn render(&self, worker: usize, item: usize, stop: &dyn Fn() -> bool) -> Result<Option<Duration>>;

    /// The frame, once every item is rendered.
    fn finish(&self) -> Result<Pixels>;
}

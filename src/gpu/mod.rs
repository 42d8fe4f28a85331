//! The only user of wgpu and naga: devices, buffers, kernels and running a plan.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Result, bail};
use crate::frame::{Format, Pixels};
use crate::model::Model;

/// Arithmetic and storage inside a network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// Half precision where the device has it.
    #[default]
    F16,
    /// Single precision throughout.
    F32,
}

/// Which convolution kernels to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kernels {
    /// Matrix units where they exist, are faster and pass a check; otherwise portable.
    #[default]
    Auto,
    /// Matrix units, or an error.
    Matrix,
    /// Plain arithmetic.
    Portable,
}

/// A device that could be opened. Its place in [`devices`] is its number.
#[derive(Clone, Debug)]
pub(crate) struct DeviceInfo {
    pub name: String,
    pub driver: String,
    pub backend: String,
    pub software: bool,
    pub f16: bool,
    /// The side of its cooperative matrices.
    pub matrix: Option<u32>,
    pub max_binding: u64,
}

/// Every usable device, fastest kind first and software last.
pub(crate) fn devices() -> Vec<DeviceInfo> {
    Vec::new()
}

/// An open device and its queue. Clones share them, and the compiled kernels.
#[derive(Clone)]
pub(crate) struct Context(Arc<DeviceInfo>);

impl Context {
    /// Opens a new context on the device with this number.
    pub fn open(_index: usize) -> Result<Self> {
        bail!(Gpu, "no device")
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.0
    }

    /// Destroys the device, as a driver reset would.
    #[cfg(test)]
    pub fn lose(&self) {}
}

/// What to make of each frame.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub source: Format,
    /// Whatever the upscaler gives is resampled to this size with Lanczos.
    pub target: Format,
    pub upscaler: Option<Arc<Model>>,
    pub interpolator: Option<Arc<Model>>,
    pub half_flow: bool,
}

/// How to use the devices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub precision: Precision,
    pub kernels: Kernels,
    /// The longest side of a tile in source pixels, without its margin.
    pub tile: Option<u32>,
    /// Bytes on each device.
    pub vram: Option<u64>,
    /// On each device.
    pub workers: Option<usize>,
    /// Frames in the whole job, if known, so that tuning takes only a small share of it.
    pub expected_frames: Option<u64>,
}

/// A source frame, uploaded to each device at most once however many pictures use it.
pub(crate) struct Source {
    pub pixels: Pixels,
}

impl Source {
    pub fn new(pixels: Pixels) -> Arc<Self> {
        Arc::new(Self { pixels })
    }
}

/// What an output frame shows.
#[derive(Clone)]
pub(crate) enum Picture {
    Frame(Arc<Source>),
    /// `time` is strictly between 0 and 1. A model that only finds middles needs `k / 2^n`, n <= 6.
    Between {
        first: Arc<Source>,
        second: Arc<Source>,
        time: f32,
    },
}

/// Where the items of one output frame are collected.
pub(crate) struct Canvas;

impl Canvas {
    /// The frame, once all its items are rendered.
    pub fn finish(&self) -> Result<Pixels> {
        bail!(Gpu, "no device")
    }
}

/// A recipe, planned and compiled for some devices.
pub(crate) struct Engine;

impl Engine {
    /// Also gives one renderer for each worker thread.
    pub fn new(_contexts: &[Context], _recipe: &Recipe, _settings: &Settings) -> Result<(Self, Vec<Renderer>)> {
        bail!(Gpu, "no device")
    }

    /// The number of items that this picture splits into; any renderer may take any of them.
    pub fn items(&self, _picture: &Picture) -> usize {
        1
    }

    pub fn canvas(&self) -> Canvas {
        Canvas
    }

    /// One line on the kernels and tiles in use.
    pub fn describe(&self) -> String {
        String::new()
    }
}

/// One worker's buffers and command encoder.
pub(crate) struct Renderer;

impl Renderer {
    /// Renders one item and waits for it. Gives the time that the device spent on it, if the
    /// device can measure that. `stop` is polled meanwhile, and ends it with `Cancelled`.
    pub fn render(
        &mut self,
        _picture: &Picture,
        _item: usize,
        _canvas: &Canvas,
        _stop: &dyn Fn() -> bool,
    ) -> Result<Option<Duration>> {
        bail!(Gpu, "no device")
    }
}

//! The only user of wgpu and naga: devices, buffers, kernels and running a plan.

mod buffer;
mod check;
mod context;
mod device;
mod engine;
mod hook;
mod kernel;
mod profile;
mod program;
mod recorder;
mod renderer;
mod seams;
mod shader;
mod store;
#[cfg(test)]
mod tests;
mod transfer;
mod tune;

use std::sync::Arc;

use crate::frame::Format;
use crate::model::Model;
pub(crate) use context::Context;
pub(crate) use device::{DeviceInfo, devices};
pub(crate) use engine::Engine;
pub(crate) use hook::check_shaders;
pub(crate) use profile::Profile;
pub(crate) use renderer::{Picture, Renderer};
pub(crate) use transfer::{Canvas, Source};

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

/// What to make of each frame.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub source: Format,
    /// Whatever the last stage gives is resampled to this size with Lanczos.
    pub target: Format,
    /// Networks and shaders, in the order that frames go through them, after any interpolation.
    pub stages: Vec<Arc<Model>>,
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

//! The only user of wgpu and naga: devices, buffers, kernels and running a plan.

mod batch;
mod budget;
mod compile;
mod device;
mod engine;
mod mpv;
mod profile;
mod run;
mod seams;
mod settings;
mod start;
#[cfg(test)]
mod tests;
mod trial;

pub(crate) use compile::check_shaders;
pub(crate) use device::{Context, DeviceInfo, devices};
pub(crate) use engine::Engine;
pub(crate) use run::{Canvas, Picture, Renderer, Source};
pub(crate) use settings::Settings;
pub use settings::{Kernels, Precision};
pub(crate) use trial::{FormReport, try_all};

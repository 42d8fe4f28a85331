//! The only user of wgpu and naga: devices, buffers, kernels and running a plan.

mod budget;
mod compile;
mod device;
mod engine;
mod mpv;
mod passes;
mod profile;
mod recipe;
mod run;
mod seams;
mod self_test;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use compile::check_shaders;
pub(crate) use device::{Context, DeviceInfo, devices};
pub(crate) use engine::Engine;
pub(crate) use profile::Profile;
pub use recipe::{Kernels, Precision};
pub(crate) use recipe::{Recipe, Settings};
pub(crate) use run::{Canvas, Picture, Renderer, Source};

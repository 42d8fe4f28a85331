//! The devices and the named models.

use serde::Deserialize;

use crate::error::{Result, error};
use crate::job::models::describe;
use crate::job::runtime::devices::{DeviceInfo, find};

/// A GPU, or Vulkan in software.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// As its driver gives it.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// The graphics interface, such as Vulkan.
    pub backend: String,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// Whether it computes in half precision.
    pub f16: bool,
    /// Its memory in bytes, if the driver says.
    pub memory: Option<u64>,
}

/// The devices, fastest kind first. Each one's place is its number in [`Devices::Numbers`](crate::Devices::Numbers).
/// The CPU is not among them, and needs none of them.
pub fn devices() -> Vec<Device> {
    let public = |DeviceInfo { name, driver, backend, software, f16, memory, .. }| Device {
        name,
        driver,
        backend,
        software,
        f16,
        memory,
    };
    find().into_iter().map(public).collect()
}

/// What a model does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelKind {
    /// Enlarges or restores frames.
    Upscale,
    /// Makes frames between two.
    Interpolate,
    /// Enlarges by any scale, as mpv shaders.
    Shader,
}

/// A model that options can name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// For [`Options::model`](crate::Options::model) or [`Options::interp_model`](crate::Options::interp_model).
    pub name: String,
    /// `None` for an added model whose file cannot be read.
    pub kind: Option<ModelKind>,
    /// The scales that it has networks for.
    pub scales: Vec<u32>,
    /// A few words on when to choose it.
    pub good_for: String,
    /// The licence of its weights.
    pub licence: Option<String>,
    /// Whether it needs no download, at any of its scales.
    #[serde(deserialize_with = "is_on_disk")]
    pub on_disk: bool,
}

fn is_on_disk<'de, D: serde::Deserializer<'de>>(state: D) -> Result<bool, D::Error> {
    String::deserialize(state).map(|state| state != "no" && state != "partly")
}

/// The built-in models, the catalogue's, and those added with `upframe models add`. Nothing is downloaded.
pub fn models() -> Result<Vec<ModelInfo>> {
    serde_json::from_value(describe::all()?.into()).map_err(|cause| error!(Internal, "the list of models: {cause}"))
}

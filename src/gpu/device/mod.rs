//! Devices and what lives on them: contexts, buffers and pipelines.

mod adapters;
mod buffer;
mod context;
mod disk_cache;
mod memory;
mod pipeline;
mod pipeline_cache;

pub(crate) use adapters::{DeviceInfo, devices};
pub(super) use buffer::{Purpose, View};
pub(crate) use context::Context;
pub(super) use disk_cache::DiskCache;
pub(super) use pipeline::{link, slot};
pub(super) use pipeline_cache::Pipeline;

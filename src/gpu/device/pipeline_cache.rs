//! A context's compiled pipelines: in memory by their source, and on disk in the driver's own form.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::disk_cache::DiskCache;
use crate::error::Result;

const FILE: &str = "pipelines";

/// A cache that has grown past this is started afresh; reading it would cost more than it saves.
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(in crate::gpu) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(in crate::gpu) struct PipelineCache {
    by_source: Mutex<HashMap<String, Arc<OnceLock<Result<Pipeline>>>>>,
    pub(super) driver: Option<wgpu::PipelineCache>,
    saved_bytes: AtomicUsize,
}

impl PipelineCache {
    pub fn new(device: &wgpu::Device, disk_cache: &DiskCache) -> Self {
        let data = disk_cache.read(FILE).filter(|data| data.len() <= MAX_BYTES);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data came from `get_data` on this device and driver, and its checksum matched.
        let create = || unsafe { device.create_pipeline_cache(&descriptor) };
        let driver = device.features().contains(wgpu::Features::PIPELINE_CACHE).then(create);
        Self { by_source: Mutex::default(), driver, saved_bytes: data.map_or(0, |data| data.len()).into() }
    }

    /// Builds each source once, however many threads ask for it.
    pub fn get_or_build(&self, source: &str, build: impl FnOnce() -> Result<Pipeline>) -> Result<Pipeline> {
        let cell = self.by_source.lock().entry(source.to_owned()).or_default().clone();
        cell.get_or_init(build).clone()
    }

    /// Writes the driver's cache if it has changed.
    pub fn save(&self, disk_cache: &DiskCache) {
        if let Some(data) = self.driver.as_ref().and_then(wgpu::PipelineCache::get_data)
            && self.saved_bytes.swap(data.len(), Ordering::Relaxed) != data.len()
        {
            disk_cache.write(FILE, &data);
        }
    }
}

//! A benchmark: start-up, then the kernels alone, then the whole pipeline.

mod measure;

use std::path::Path;
use std::time::Duration;

use crate::error::Result;
use crate::frame::Size;
use crate::gpu::{DeviceInfo, Profile};
use crate::job::options::Options;
use crate::job::runtime::devices;
use crate::pipeline::{Cancel, GpuExecutor};
use measure::{Measurement, measure};

pub(crate) struct Benchmark {
    /// The first, whose kernels were timed.
    pub device: DeviceInfo,
    pub source: Size,
    pub target: Size,
    pub engine: String,
    /// `None` if the device has no clock.
    pub profile: Option<Profile>,
    /// Output frames.
    pub frames: u64,
    pub fps: f64,
    /// The devices' mean share of the time spent on kernels and transfers.
    pub gpu_busy: Option<f64>,
    pub first_frame: Duration,
    pub peak_host_bytes: Option<u64>,
}

pub(crate) fn run(
    input: &Path,
    options: &Options,
    frames: Option<u64>,
    tune: bool,
    cancel: &Cancel,
) -> Result<Benchmark> {
    let Measurement { first_frame, recipe, .. } = measure(input, options, Some(1), true, cancel)?;
    let executor = GpuExecutor { contexts: devices::open(&options.gpu.devices)?, settings: options.gpu.settings() };
    let profile = executor.profile(&recipe, tune, &|| cancel.is_cancelled())?;
    let (device, devices) = (executor.contexts[0].info().clone(), executor.contexts.len());
    drop(executor);

    let Measurement { tally, engine, .. } = measure(input, options, frames, tune, cancel)?;
    Ok(Benchmark {
        device,
        source: recipe.source.size,
        target: recipe.target.size,
        engine,
        profile,
        frames: tally.frames,
        fps: tally.frames as f64 / tally.running.as_secs_f64(),
        gpu_busy: tally.gpu.map(|busy| busy.div_duration_f64(tally.running) / devices as f64),
        first_frame,
        peak_host_bytes: peak_resident_bytes(),
    })
}

/// Only Linux has this file.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

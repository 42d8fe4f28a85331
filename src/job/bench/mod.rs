//! A benchmark: start-up, then the kernels alone, then the whole pipeline.

mod measure;

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use crate::error::Result;
use crate::events::Warnings;
use crate::frame::Size;
use crate::job::options::Options;
use crate::job::runtime::devices;
pub(crate) use crate::pipeline::KernelTime;
use crate::pipeline::{Cancel, Hardware, Profile};
use measure::{Measurement, measure};

pub(crate) struct Benchmark {
    pub device: Hardware,
    pub source: Size,
    pub target: Size,
    pub engine: String,
    /// The slowest kernels come first. `None` if the device has no clock.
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
    options.check()?;
    let Measurement { first_frame, recipe, .. } = measure(input, options, Some(1), true, cancel)?;
    // The job above has given any warning about the devices.
    let executor = Warnings::to(|_| {}).scope(|| devices::open(&options.gpu))?.executor;
    let (device, mut profile) =
        (executor.hardware(&recipe)?, executor.profile(&recipe, tune, &|| cancel.is_cancelled())?);
    profile.iter_mut().for_each(|profile| profile.kernels.sort_by_key(|kernel| Reverse(kernel.time)));
    drop(executor);

    let Measurement { tally, engine, .. } = measure(input, options, frames, tune, cancel)?;
    Ok(Benchmark {
        source: recipe.source.size,
        target: recipe.target.size,
        engine,
        profile,
        frames: tally.frames,
        fps: tally.frames as f64 / tally.running.as_secs_f64(),
        gpu_busy: tally.gpu.map(|busy| busy.div_duration_f64(tally.running) / device.count as f64),
        device,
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

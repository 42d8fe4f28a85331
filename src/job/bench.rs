//! A benchmark: start-up, then the kernels alone, then the whole pipeline.

use std::path::Path;
use std::time::Duration;

use super::measure::{Measurement, measure};
use super::options::Options;
use crate::error::Result;
use crate::frame::Size;
use crate::gpu::{DeviceInfo, Engine, Profile, Recipe, Settings};
use crate::pipeline::{Cancel, Networks};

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
    let Measurement { first_frame, source, target, networks, contexts, .. } =
        measure(input, options, Some(1), true, cancel, &|_| {})?;
    let Networks { upscaler, interpolator, half_flow } = networks;
    let recipe = Recipe { source, target, stages: upscaler.into_iter().collect(), interpolator, half_flow };
    let settings = Settings { workers: Some(1), ..options.gpu.settings(tune.then_some(u64::MAX)) };
    let (engine, _) = Engine::new(&contexts, &recipe, &settings)?;
    let (profile, device, devices) =
        (engine.profile(&|| cancel.is_cancelled())?, contexts[0].info().clone(), contexts.len());
    drop((engine, contexts));

    let Measurement { tally, engine, .. } = measure(input, options, frames, tune, cancel, &|_| {})?;
    Ok(Benchmark {
        device,
        source: source.size,
        target: target.size,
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

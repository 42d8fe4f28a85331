//! `upframe._native`: what the Python package cannot do in Python.
//!
//! Rust's threads never call into Python, so they cannot wait for the GIL or meet an interpreter that is ending.
//! They leave their news in a `Monitor`.

mod filter;
mod monitor;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::prelude::*;
use upframe::{ErrorKind, Job, ModelKind, Options, Runtime};

use crate::monitor::Monitor;

/// An exception of one of the package's classes.
fn exception(py: Python<'_>, class: &str, message: &str) -> PyErr {
    let made = py.import("upframe._errors").and_then(|errors| errors.call_method1(class, (message,)));
    made.map_or_else(|error| error, PyErr::from_value)
}

/// Runs `work` without the GIL, and gives its error or panic as an exception.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> upframe::Result<T> + Send) -> PyResult<T> {
    // A forked process has none of the engine's or the driver's threads, and would wait for them for ever.
    static OWNER: OnceLock<u32> = OnceLock::new();
    if *OWNER.get_or_init(std::process::id) != std::process::id() {
        let message = "upframe was in use before this process was forked; use threads, or the start method \"spawn\"";
        return Err(exception(py, "UsageError", message));
    }
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(work)));
    outcome.map_err(|_| exception(py, "InternalError", "an internal fault"))?.map_err(|error| {
        let class = match error.kind() {
            ErrorKind::Usage => "UsageError",
            ErrorKind::Input => "InputError",
            ErrorKind::Model => "ModelError",
            ErrorKind::Output => "OutputError",
            ErrorKind::Gpu => "GpuError",
            ErrorKind::OutOfMemory => "OutOfMemoryError",
            ErrorKind::DeviceLost => "DeviceLostError",
            ErrorKind::Internal => "InternalError",
            _ => "Error",
        };
        exception(py, class, &error.to_string())
    })
}

/// Runs a job, and gives the fields of its `Summary`.
#[pyfunction]
fn run_job(
    py: Python<'_>,
    input: PathBuf,
    output: PathBuf,
    options: &str,
    monitor: &Monitor,
) -> PyResult<(u64, u64, u64, f64)> {
    let summary = detached(py, || {
        let options = Options::from_json(options)?;
        let runtime = Runtime::shared(&options.gpu);
        let job = Job::new(input, output, options).with_runtime(&runtime).on_warning(monitor.warning_handler());
        job.run(&monitor.cancel, |progress| monitor.report(progress))
    })?;
    Ok((summary.frames, summary.resumed_frames, summary.reused_frames, summary.elapsed.as_secs_f64()))
}

type DeviceFields = (String, String, String, bool, bool, Option<u64>);

#[pyfunction]
fn devices(py: Python<'_>) -> PyResult<Vec<DeviceFields>> {
    let devices = detached(py, || Ok(upframe::devices()))?.into_iter();
    Ok(devices.map(|it| (it.name, it.driver, it.backend, it.software, it.f16, it.memory)).collect())
}

type ModelFields = (String, Option<&'static str>, Vec<u32>, String, Option<String>, bool);

#[pyfunction]
fn models(py: Python<'_>) -> PyResult<Vec<ModelFields>> {
    let name = |kind| match kind {
        ModelKind::Upscale => Some("upscale"),
        ModelKind::Interpolate => Some("interpolate"),
        ModelKind::Shader => Some("shader"),
        _ => None,
    };
    let models = detached(py, upframe::models)?.into_iter();
    Ok(models.map(|it| (it.name, it.kind.and_then(name), it.scales, it.good_for, it.licence, it.on_disk)).collect())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Monitor, devices, filter::Filter, models, run_job};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

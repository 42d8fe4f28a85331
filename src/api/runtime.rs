//! Devices that jobs share.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::{Result, ensure};
use crate::job::options::{GpuOptions, Precision};
use crate::job::runtime;

/// Open devices, one memory budget for each, and the networks that are compiled for them. Clones share them.
///
/// Jobs and processors on one runtime together stay within its [`GpuOptions::vram`]. One that finds too little of
/// that left waits for the others.
#[derive(Clone)]
pub struct Runtime(pub(crate) Arc<runtime::Runtime>);

impl Runtime {
    /// Starts to open the devices. A failure to do so is the error of the first job that needs them. The
    /// precision is each job's own.
    pub fn new(options: &GpuOptions) -> Self {
        Self(Arc::new(runtime::Runtime::start(options)))
    }

    /// The runtime that this call last gave for these options, while anything still uses it, or else a new one. With it,
    /// parts of a program that know nothing of each other still share devices and their memory.
    pub fn shared(options: &GpuOptions) -> Self {
        static LIVE: Mutex<Vec<(GpuOptions, Weak<runtime::Runtime>)>> = Mutex::new(Vec::new());
        let options = GpuOptions { precision: Precision::default(), ..options.clone() };
        let mut live = LIVE.lock();
        if let Some(found) = live.iter().filter(|(own, _)| *own == options).find_map(|(_, runtime)| runtime.upgrade()) {
            return Self(found);
        }
        let runtime = Self::new(&options);
        live.retain(|(_, runtime)| runtime.strong_count() > 0);
        live.push((options, Arc::downgrade(&runtime.0)));
        runtime
    }

    /// The most bytes that its networks and their buffers have held at once on a device.
    pub fn peak_memory(&self) -> u64 {
        self.0.peak_bytes()
    }

    /// Refuses a job's GPU options that could not act here.
    pub(super) fn check(&self, options: &GpuOptions) -> Result<()> {
        let is_like = |other: GpuOptions| *options == GpuOptions { precision: options.precision, ..other };
        ensure!(
            is_like(GpuOptions::default()) || is_like(self.0.options.clone()),
            Usage,
            "of the GPU options only the precision is a job's own; give the others to its runtime"
        );
        Ok(())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.0.options).finish()
    }
}

//! Devices that open in the background, and stay warm from one file, chunk or job to the next.

pub(crate) mod devices;
mod diagnosis;
#[cfg(feature = "ffmpeg")]
pub(crate) mod doctor;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use crate::error::{Result, error};
use crate::events::SharedWarnings;
use crate::job::options::GpuOptions;
use crate::media::Gpu;
use crate::pipeline::Pool;
use devices::Opened;

pub(crate) struct Runtime {
    /// The precision is not used: it is each job's own.
    pub options: GpuOptions,
    state: Mutex<State>,
}

struct State {
    opening: Option<JoinHandle<Result<(Opened, SharedWarnings)>>>,
    pool: Option<(Arc<Pool>, SharedWarnings)>,
    gpu: Option<Gpu>,
    names: Vec<String>,
}

impl Runtime {
    /// Starts opening the devices, which takes as long as probing the input and loading a model.
    pub fn start(options: &GpuOptions) -> Self {
        let choice = options.clone();
        let opening = thread::Builder::new().name("devices".to_owned()).spawn(move || open(&choice));
        Self {
            options: options.clone(),
            state: Mutex::new(State { opening: opening.ok(), pool: None, gpu: None, names: Vec::new() }),
        }
    }

    /// Waits for the devices. If they could not be opened, the next call tries again.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        let State { opening, pool, gpu: first, names: open_names } = &mut *self.state.lock();
        let (pool, warnings) = match pool {
            Some(pool) => pool,
            None => {
                let (Opened { executor, reopen, budget, gpu, names }, warnings) = match opening
                    .take()
                    .map(JoinHandle::join)
                {
                    Some(opened) => opened.map_err(|_| error!(Gpu, "the driver failed while opening the device"))??,
                    None => open(&self.options)?,
                };
                (*first, *open_names) = (gpu, names);
                pool.insert((Arc::new(Pool::new(executor, reopen, budget)), warnings))
            }
        };
        warnings.deliver();
        Ok(pool.clone())
    }

    /// The first device, once it is open, if that is a GPU.
    pub fn gpu(&self) -> Option<Gpu> {
        self.pool().ok().and_then(|_| self.state.lock().gpu.clone())
    }

    /// Waits for the devices, and gives their names.
    pub fn names(&self) -> Result<Vec<String>> {
        self.pool().map(|_| self.state.lock().names.clone())
    }

    pub fn peak_bytes(&self) -> u64 {
        self.state.lock().pool.as_ref().map_or(0, |(pool, _)| pool.peak_bytes())
    }
}

fn open(options: &GpuOptions) -> Result<(Opened, SharedWarnings)> {
    SharedWarnings::record(|| devices::open(options))
}

impl Drop for Runtime {
    /// Drivers crash if the process exits while they are being loaded.
    fn drop(&mut self) {
        if let Some(opening) = self.state.get_mut().opening.take() {
            let _ = opening.join();
        }
    }
}

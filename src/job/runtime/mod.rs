//! Devices that open in the background, and stay warm from one file, chunk or job to the next.

pub(crate) mod devices;
mod diagnosis;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use crate::error::{Result, error};
use crate::events::SharedWarnings;
use crate::gpu::Context;
use crate::job::options::{Devices, GpuOptions};
use crate::pipeline::{Executor, GpuExecutor, Pool};

pub(crate) struct Runtime {
    /// The precision is not used: it is each job's own.
    pub options: GpuOptions,
    state: Mutex<State>,
}

struct State {
    opening: Option<JoinHandle<Result<Opened>>>,
    pool: Option<(Arc<Pool>, SharedWarnings)>,
}

type Opened = (Vec<Context>, SharedWarnings);

impl Runtime {
    /// Starts opening the devices, which takes as long as probing the input and loading a model.
    pub fn start(options: &GpuOptions) -> Self {
        let choice = options.devices.clone();
        let opening = thread::Builder::new().name("devices".to_owned()).spawn(move || open(&choice));
        Self { options: options.clone(), state: Mutex::new(State { opening: opening.ok(), pool: None }) }
    }

    /// Waits for the devices. If they could not be opened, the next call tries again.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        let State { opening, pool } = &mut *self.state.lock();
        let (pool, warnings) = match pool {
            Some(pool) => pool,
            None => {
                let (contexts, warnings) = match opening.take().map(JoinHandle::join) {
                    Some(opened) => opened.map_err(|_| error!(Gpu, "the driver failed while opening the device"))??,
                    None => open(&self.options.devices)?,
                };
                pool.insert((Arc::new(self.new_pool(contexts)), warnings))
            }
        };
        warnings.deliver();
        Ok(pool.clone())
    }

    pub fn peak_bytes(&self) -> u64 {
        self.state.lock().pool.as_ref().map_or(0, |(pool, _)| pool.peak_bytes())
    }

    fn new_pool(&self, contexts: Vec<Context>) -> Pool {
        // When a GPU has vanished, the job must not go on with the software device.
        let choice = match (&self.options.devices, contexts.first()) {
            (Devices::Auto, Some(context)) if context.info().software => Devices::Cpu,
            (Devices::Auto, _) => Devices::All,
            (choice, _) => choice.clone(),
        };
        let count = if self.options.devices == Devices::Auto { 1 } else { usize::MAX };
        let settings = self.options.settings();
        let executor =
            move |contexts| -> Box<dyn Executor> { Box::new(GpuExecutor { contexts, settings: settings.clone() }) };
        let first = executor(contexts);
        let reopen = move || Ok(executor(devices::open(&choice)?.into_iter().take(count).collect()));
        Pool::new(first, Box::new(reopen), self.options.vram)
    }
}

fn open(choice: &Devices) -> Result<Opened> {
    SharedWarnings::record(|| devices::open(choice).inspect(|contexts| devices::warn_of_software(choice, contexts)))
}

impl Drop for Runtime {
    /// Drivers crash if the process exits while they are being loaded.
    fn drop(&mut self) {
        if let Some(opening) = self.state.get_mut().opening.take() {
            let _ = opening.join();
        }
    }
}

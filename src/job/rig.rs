//! Devices that open in the background and stay warm from one file or chunk to the next.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::devices;
use super::options::{Devices, GpuOptions};
use crate::error::{Result, error};
use crate::gpu::{Context, Precision, Settings};
use crate::pipeline::{Networks, Pool};

pub(super) struct Rig {
    options: GpuOptions,
    opening: Option<JoinHandle<Result<Vec<Context>>>>,
    pool: Option<(Arc<Pool>, Precision)>,
}

impl Rig {
    /// Starts opening the devices, which takes as long as probing the input and loading a model.
    pub fn start(options: &GpuOptions) -> Self {
        let choice = options.devices.clone();
        let opening = thread::Builder::new().name("devices".to_owned()).spawn(move || devices::open_quietly(&choice));
        Self { options: options.clone(), opening: opening.ok(), pool: None }
    }

    /// Waits for the devices. Gives the same pool as last time if the networks are the same.
    pub fn pool(&mut self, networks: &Networks, precision: Precision) -> Result<Arc<Pool>> {
        let contexts = match &self.pool {
            Some((pool, used)) if pool.networks.is(networks) && *used == precision => return Ok(pool.clone()),
            Some((pool, _)) => pool.contexts(),
            None => self.first_contexts()?,
        };
        // When a GPU has vanished, the job must not limp on with the software device.
        let choice = match (&self.options.devices, contexts.first()) {
            (Devices::Auto, Some(context)) if context.info().software => Devices::Cpu,
            (Devices::Auto, _) => Devices::All,
            (choice, _) => choice.clone(),
        };
        let count = if self.options.devices == Devices::Auto { 1 } else { usize::MAX };
        let reopen = Box::new(move || Ok(devices::open_quietly(&choice)?.into_iter().take(count).collect()));
        let settings = Settings { precision, ..self.options.settings(None) };
        let pool = Arc::new(Pool::new(contexts, reopen, networks.clone(), settings));
        self.pool = Some((pool.clone(), precision));
        Ok(pool)
    }

    fn first_contexts(&mut self) -> Result<Vec<Context>> {
        let Some(opening) = self.opening.take() else { return devices::open(&self.options.devices) };
        let contexts = opening.join().map_err(|_| error!(Gpu, "the driver failed while opening the device"))??;
        devices::warn_of_software(&self.options.devices, &contexts);
        Ok(contexts)
    }
}

impl Drop for Rig {
    /// Drivers crash if the process exits while they are being loaded.
    fn drop(&mut self) {
        if let Some(opening) = self.opening.take() {
            let _ = opening.join();
        }
    }
}

//! An open device: its queue, its failures and what has been compiled for it.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use wgpu::{DeviceType, Features};

use super::device::{self, DeviceInfo, MATRIX_FEATURES};
use super::kernel::Compiled;
use super::store::Store;
use crate::error::{Error, Result, bail, ensure, error};
use crate::plan::conv::{Form, Room};

/// How often a waiting thread looks whether it should stop.
const PATIENCE: Duration = Duration::from_millis(50);

const CLOCK_FEATURES: Features = Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

/// An open device and its queue. Clones share them, and the compiled kernels.
#[derive(Clone)]
pub(crate) struct Context(Arc<Opened>);

pub(crate) struct Opened {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) compiled: Compiled,
    pub(super) store: Store,
    /// Whether each fast form gave the right answer.
    pub(super) checked: Mutex<HashMap<Form, Result<()>>>,
    info: DeviceInfo,
    adapter: wgpu::AdapterInfo,
    index: usize,
    #[cfg(test)]
    pub(super) largest_buffer: OnceLock<u64>,
    /// The first error that no scope caught. Nothing computed after it can be trusted.
    failure: Arc<OnceLock<Error>>,
}

impl std::ops::Deref for Context {
    type Target = Opened;

    fn deref(&self) -> &Opened {
        &self.0
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Context {
    /// Opens a new context on the device with this number.
    pub fn open(index: usize) -> Result<Self> {
        Self::on(&device::adapters(), index)
    }

    /// Opens one on each device that `choose` numbers. Finding the devices loads every driver, so it is done once.
    pub fn open_chosen(choose: impl FnOnce(&[DeviceInfo]) -> Result<Vec<usize>>) -> Result<Vec<Self>> {
        let adapters = device::adapters();
        let found: Vec<_> = adapters.iter().map(device::describe).collect();
        choose(&found)?.into_iter().map(|index| Self::on(&adapters, index)).collect()
    }

    fn on(adapters: &[wgpu::Adapter], index: usize) -> Result<Self> {
        let adapter = adapters.get(index).ok_or_else(|| error!(Gpu, "there is no device {index}"))?;
        let (info, details) = (device::describe(adapter), adapter.get_info());
        let mut wanted =
            Features::SHADER_F16 | Features::FLOAT32_FILTERABLE | Features::PIPELINE_CACHE | CLOCK_FEATURES;
        if info.matrix.is_some() {
            wanted |= MATRIX_FEATURES;
        }
        if matches!(details.device_type, DeviceType::IntegratedGpu | DeviceType::Cpu) {
            wanted |= Features::MAPPABLE_PRIMARY_BUFFERS;
        }
        let descriptor = wgpu::DeviceDescriptor {
            required_features: wanted & adapter.features(),
            required_limits: adapter.limits(),
            // SAFETY: the only experimental feature is cooperative matrices, which only our own
            // kernels use, and whose results are checked before a job relies on them.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| error!(Gpu, "cannot open {}: {cause}", info.name))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss, name) = (failure.clone(), failure.clone(), info.name.clone());
        device.on_uncaptured_error(Arc::new(move |cause| _ = on_error.set(convert(cause))));
        device.set_device_lost_callback(move |_, why| {
            _ = on_loss.set(error!(DeviceLost, "{name} stopped working: {why}"))
        });
        let store = Store::of(&details);
        let compiled = Compiled::new(&device, &store);
        Ok(Self(Arc::new(Opened {
            device,
            queue,
            compiled,
            store,
            checked: Mutex::default(),
            info,
            adapter: details,
            #[cfg(test)]
            largest_buffer: OnceLock::new(),
            index,
            failure,
        })))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Destroys the device, as a driver reset would.
    #[cfg(test)]
    pub fn lose(&self) {
        self.device.destroy();
        _ = self.poll(wgpu::PollType::wait_indefinitely());
    }

    /// Makes the device act as if its memory were short.
    #[cfg(test)]
    pub(super) fn refuse_buffers_over(&self, bytes: u64) {
        self.largest_buffer.get_or_init(|| bytes);
    }

    pub(super) fn reopen(&self) -> Result<Self> {
        Self::open(self.index)
    }

    /// Whether kernels can use memory that the host maps, at full speed.
    pub(super) fn unified(&self) -> bool {
        self.device.features().contains(Features::MAPPABLE_PRIMARY_BUFFERS)
    }

    pub(super) fn has_clock(&self) -> bool {
        self.device.features().contains(CLOCK_FEATURES)
    }

    pub(super) fn discrete(&self) -> bool {
        self.adapter.device_type == DeviceType::DiscreteGpu
    }

    pub(super) fn matrix_form(&self) -> Option<Form> {
        let subgroup = [self.adapter.subgroup_min_size, self.adapter.subgroup_max_size];
        self.info.matrix.map(|side| Form::Matrix { side, subgroup })
    }

    pub(super) fn room(&self) -> Room {
        let limits = self.device.limits();
        Room {
            shared_bytes: limits.max_compute_workgroup_storage_size,
            threads: limits.max_compute_invocations_per_workgroup,
            software: self.info.software,
        }
    }

    pub(super) fn healthy(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs calls into wgpu, and gives any error that they cause without condemning the device.
    pub(super) fn scoped<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        let result = calls(&self.device);
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        self.healthy()?;
        errors.into_iter().next().map_or(Ok(result), |cause| Err(convert(cause)))
    }

    pub(super) fn submit(&self, encoder: wgpu::CommandEncoder) -> Result<wgpu::SubmissionIndex> {
        let index = self.queue.submit([encoder.finish()]);
        self.healthy()?;
        index.ok_or_else(|| self.lost())
    }

    pub(super) fn wait(&self, submission: &wgpu::SubmissionIndex, stop: &dyn Fn() -> bool) -> Result<()> {
        loop {
            ensure!(!stop(), Cancelled, "cancelled");
            if self
                .poll(wgpu::PollType::Wait { submission_index: Some(submission.clone()), timeout: Some(PATIENCE) })?
            {
                return Ok(());
            }
        }
    }

    /// Lets the device report finished work. False if a wait timed out.
    pub(super) fn poll(&self, how: wgpu::PollType) -> Result<bool> {
        // wgpu panics when the driver's wait fails.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.device.poll(how)));
        self.healthy()?;
        match outcome {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(wgpu::PollError::Timeout)) => Ok(false),
            Ok(Err(cause)) => bail!(Gpu, "{}: {cause}", self.info.name),
            Err(_) => Err(self.lost()),
        }
    }

    pub(super) fn lost(&self) -> Error {
        self.failure.get_or_init(|| error!(DeviceLost, "{} stopped working", self.info.name)).clone()
    }
}

fn convert(cause: wgpu::Error) -> Error {
    match cause {
        wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the GPU ran out of memory"),
        other => error!(Gpu, "the GPU refused the work: {other}"),
    }
}

/// What these mutexes guard stays valid if a holder panics.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

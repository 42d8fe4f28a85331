//! An open device: its queue, its failures and what has been compiled for it.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use wgpu::{DeviceType, Features};

use super::adapters::{self, DeviceInfo, MATRIX_FEATURES};
use super::disk_cache::DiskCache;
use super::memory;
use super::pipeline_cache::PipelineCache;
use crate::error::{Error, Result, bail, ensure, error};
use crate::plan::form::Form;
use crate::plan::kernels::conv::WorkgroupLimits;

/// How often a waiting thread checks whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// In FLOP/s, until a device has been measured. The slowest integrated GPUs reach about this.
const ASSUMED_SPEED: f64 = 1e11;

const CLOCK_FEATURES: Features = Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

/// An open device and its queue. Clones share them, and the compiled kernels.
#[derive(Clone)]
pub(crate) struct Context(Arc<Opened>);

pub(crate) struct Opened {
    pub(in crate::gpu) device: wgpu::Device,
    pub(in crate::gpu) queue: wgpu::Queue,
    pub(in crate::gpu) pipelines: PipelineCache,
    pub(in crate::gpu) disk_cache: DiskCache,
    /// The outcomes of trials, by their names.
    pub(in crate::gpu) trials: Mutex<HashMap<String, Result<f64>>>,
    /// In FLOP/s.
    pub(in crate::gpu) speeds: Mutex<HashMap<Form, f64>>,
    budget: Option<u64>,
    info: DeviceInfo,
    adapter: wgpu::AdapterInfo,
    index: usize,
    #[cfg(test)]
    pub(in crate::gpu) largest_buffer: OnceLock<u64>,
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
        Self::on(&adapters::adapters(), index, Features::empty())
    }

    /// Opens the first device as if it lacked these features.
    #[cfg(test)]
    pub(in crate::gpu) fn simulated(without: Features) -> Self {
        let mut opened = Arc::into_inner(Self::on(&adapters::adapters(), 0, without).unwrap().0).unwrap();
        opened.info.f16 &= !without.contains(Features::SHADER_F16);
        opened.info.matrices.retain(|_| !without.intersects(MATRIX_FEATURES));
        Self(Arc::new(opened))
    }

    /// Opens one on each device that `choose` numbers. Finding the devices loads every driver, so it is done once.
    pub fn open_chosen(choose: impl FnOnce(&[DeviceInfo]) -> Result<Vec<usize>>) -> Result<Vec<Self>> {
        let adapters = adapters::adapters();
        let found: Vec<_> = adapters.iter().map(adapters::describe).collect();
        choose(&found)?.into_iter().map(|index| Self::on(&adapters, index, Features::empty())).collect()
    }

    fn on(adapters: &[wgpu::Adapter], index: usize, unused: Features) -> Result<Self> {
        let adapter = adapters.get(index).ok_or_else(|| error!(Gpu, "there is no device {index}"))?;
        let (info, details) = (adapters::describe(adapter), adapter.get_info());
        let mut wanted =
            Features::SHADER_F16 | Features::FLOAT32_FILTERABLE | Features::PIPELINE_CACHE | CLOCK_FEATURES;
        if !info.matrices.is_empty() {
            wanted |= MATRIX_FEATURES;
        }
        if matches!(details.device_type, DeviceType::IntegratedGpu | DeviceType::Cpu) {
            wanted |= Features::MAPPABLE_PRIMARY_BUFFERS;
        }
        let budget = memory::of(adapter).map(|memory| memory.budget(details.device_type == DeviceType::DiscreteGpu));
        let descriptor = wgpu::DeviceDescriptor {
            required_features: (wanted - unused) & adapter.features(),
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
        let disk_cache = DiskCache::of(&details);
        let pipelines = PipelineCache::new(&device, &disk_cache);
        Ok(Self(Arc::new(Opened {
            device,
            queue,
            pipelines,
            disk_cache,
            trials: Mutex::default(),
            speeds: Mutex::default(),
            budget,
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
    pub(in crate::gpu) fn refuse_buffers_over(&self, bytes: u64) {
        self.largest_buffer.get_or_init(|| bytes);
    }

    pub(in crate::gpu) fn reopen(&self) -> Result<Self> {
        Self::open(self.index)
    }

    /// Whether kernels can use memory that the host maps, at full speed.
    pub(in crate::gpu) fn unified(&self) -> bool {
        self.device.features().contains(Features::MAPPABLE_PRIMARY_BUFFERS)
    }

    pub(in crate::gpu) fn has_clock(&self) -> bool {
        self.device.features().contains(Features::TIMESTAMP_QUERY)
    }

    /// Apple's devices take timestamps only around passes.
    pub(in crate::gpu) fn times_copies(&self) -> bool {
        self.device.features().contains(CLOCK_FEATURES)
    }

    /// The bytes that all buffers together should stay within, if the device tells its memory.
    pub fn budget(&self) -> Option<u64> {
        self.budget
    }

    /// In FLOP/s.
    pub(in crate::gpu) fn speed(&self, form: Form) -> f64 {
        self.speeds.lock().get(&form).copied().unwrap_or(ASSUMED_SPEED)
    }

    pub(in crate::gpu) fn discrete(&self) -> bool {
        self.adapter.device_type == DeviceType::DiscreteGpu
    }

    pub(in crate::gpu) fn matrix_form(&self) -> Option<Form> {
        self.info.matrices.first().copied().map(Form::Matrix)
    }

    pub(in crate::gpu) fn workgroup_limits(&self) -> WorkgroupLimits {
        let limits = self.device.limits();
        WorkgroupLimits {
            shared_bytes: limits.max_compute_workgroup_storage_size,
            threads: limits.max_compute_invocations_per_workgroup,
            architecture: adapters::architecture(&self.adapter),
        }
    }

    pub(in crate::gpu) fn healthy(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs calls into wgpu, and gives any error that they cause without marking the device as failed.
    pub(in crate::gpu) fn scoped<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        let result = calls(&self.device);
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        self.healthy()?;
        errors.into_iter().next().map_or(Ok(result), |cause| Err(convert(cause)))
    }

    pub(in crate::gpu) fn submit(&self, encoder: wgpu::CommandEncoder) -> Result<wgpu::SubmissionIndex> {
        let index = self.queue.submit([encoder.finish()]);
        self.healthy()?;
        index.ok_or_else(|| self.lost())
    }

    pub(in crate::gpu) fn wait(&self, submission: &wgpu::SubmissionIndex, stop: &dyn Fn() -> bool) -> Result<()> {
        loop {
            ensure!(!stop(), Cancelled, "cancelled");
            if self.poll(wgpu::PollType::Wait {
                submission_index: Some(submission.clone()),
                timeout: Some(POLL_INTERVAL),
            })? {
                return Ok(());
            }
        }
    }

    /// Lets the device report finished work. False if a wait timed out.
    pub(in crate::gpu) fn poll(&self, how: wgpu::PollType) -> Result<bool> {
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

    pub(in crate::gpu) fn lost(&self) -> Error {
        self.failure.get_or_init(|| error!(DeviceLost, "{} stopped working", self.info.name)).clone()
    }
}

fn convert(cause: wgpu::Error) -> Error {
    match cause {
        wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the GPU ran out of memory"),
        other => error!(Gpu, "the GPU refused the work: {other}"),
    }
}

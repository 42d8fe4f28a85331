//! Choosing and opening devices.

use super::diagnosis::why_no_gpu;
use crate::error::{Result, bail, ensure};
use crate::events;
use crate::gpu::Context;
pub(crate) use crate::gpu::{DeviceInfo, devices as find};
use crate::job::options::{Devices, GpuOptions, Kernels};
use crate::media::Gpu;
use crate::pipeline::{CpuExecutor, Executor, GpuExecutor, Open};

pub(crate) struct Opened {
    pub executor: Box<dyn Executor>,
    /// Opens them again after a loss. A job whose GPU has vanished does not go on with the CPU.
    pub reopen: Open,
    pub names: Vec<String>,
    /// The bytes that all engines together may hold on each.
    pub budget: Option<u64>,
    /// The first, for a hardware encoder to share.
    pub gpu: Option<Gpu>,
}

pub(crate) fn open(options: &GpuOptions) -> Result<Opened> {
    let mut has_software = false;
    let contexts = match &options.devices {
        Devices::Cpu => Vec::new(),
        choice => Context::open_chosen(|found| {
            has_software = found.iter().any(|device| device.software);
            let falls_back = *choice == Devices::Auto && found.iter().all(|device| device.software);
            if falls_back { Ok(Vec::new()) } else { choose(choice, found) }
        })?,
    };
    if !contexts.is_empty() {
        let names = contexts.iter().map(|context| context.info().name.clone()).collect();
        let DeviceInfo { name, pci_address, software, .. } = contexts[0].info().clone();
        let executor = Box::new(GpuExecutor { contexts, settings: options.settings() });
        let (budget, gpu) = (options.vram.or(executor.budget()), (!software).then_some(Gpu { name, pci_address }));
        return Ok(Opened { executor, reopen: vulkan(options.clone()), names, budget, gpu });
    }
    if options.devices == Devices::Auto {
        let reason = why_no_gpu(has_software);
        ensure!(options.kernels != Kernels::Matrix, Gpu, "--kernels matrix needs a GPU, and none was found. {reason}");
        events::warn!(
            "NO GPU WAS FOUND, so this runs on the CPU, which is many times slower. {reason} \
             Pass --device cpu to use the CPU without this warning."
        );
    }
    ensure!(
        options.kernels != Kernels::Matrix,
        Usage,
        "--kernels matrix needs a GPU, so it cannot go with --device cpu"
    );
    let software = GpuOptions { devices: Devices::Software, ..options.clone() };
    let native = move || -> Result<Box<dyn Executor>> {
        let GpuOptions { workers, tile, vram, .. } = software;
        Ok(Box::new(CpuExecutor::new(workers, tile, vram, vulkan(software.clone()))?))
    };
    let names = vec!["the CPU".to_owned()];
    Ok(Opened { executor: native()?, reopen: Box::new(native), names, budget: options.vram, gpu: None })
}

/// Opens wgpu's devices, with no fallback.
fn vulkan(options: GpuOptions) -> Open {
    Box::new(move || {
        let contexts = Context::open_chosen(|found| choose(&options.devices, found))?;
        Ok(Box::new(GpuExecutor { contexts, settings: options.settings() }))
    })
}

/// Every device, in the order of their numbers. It fails if there is none.
pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    let found = find();
    ensure!(!found.is_empty(), Gpu, "no GPU was found, so jobs will run on the CPU. {}", why_no_gpu(false));
    if found.iter().all(|device| device.software) {
        events::warn!("no GPU was found, so jobs will run on the CPU. {}", why_no_gpu(true));
    }
    Ok(found)
}

fn choose(choice: &Devices, found: &[DeviceInfo]) -> Result<Vec<usize>> {
    let of_kind = |software: bool| (0..found.len()).filter(move |&number| found[number].software == software);
    let numbers: Vec<usize> = match choice {
        Devices::Auto => of_kind(false).take(1).collect(),
        Devices::All => of_kind(false).collect(),
        Devices::Cpu | Devices::Software => of_kind(true).take(1).collect(),
        Devices::Numbers(numbers) => numbers.clone(),
    };
    if let Some(number) = numbers.iter().find(|&&number| number >= found.len()) {
        bail!(Gpu, "there is no device {number}; `upframe devices` lists the {} found", found.len());
    }
    ensure!(
        !numbers.is_empty() || *choice != Devices::Software,
        Gpu,
        "mpv shaders without a GPU, and --device software, need software Vulkan, and none was found; \
         install Mesa's lavapipe (Debian and Ubuntu: mesa-vulkan-drivers)"
    );
    ensure!(!numbers.is_empty(), Gpu, "no GPU was found. {}", why_no_gpu(!found.is_empty()));
    Ok(numbers)
}

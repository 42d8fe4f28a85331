//! Finding devices and what they can do.

use std::cmp::Reverse;

use wgpu::{Backend, CooperativeScalarType, DeviceType, Features};

use super::memory;
use crate::plan::form::Matrices;
use crate::plan::kernels::conv::Architecture;

/// A device that could be opened. Its place in [`devices`] is its number.
#[derive(Clone, Debug)]
pub(crate) struct DeviceInfo {
    pub name: String,
    pub driver: String,
    pub backend: String,
    pub software: bool,
    pub f16: bool,
    /// Those that the matrix kernel can use, the fastest first.
    pub matrices: Vec<Matrices>,
    /// The bytes of its own memory, or of the host's that it may use.
    pub memory: Option<u64>,
    /// Empty if the driver does not say.
    pub pci_address: String,
    pub max_binding: u64,
}

/// Every usable device, fastest kind first and software last.
pub(crate) fn devices() -> Vec<DeviceInfo> {
    adapters().iter().map(describe).collect()
}

/// Where a card has several backends only the first is listed, so that no card appears twice.
pub(in crate::gpu) fn adapters() -> Vec<wgpu::Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty().with_env();
    // wgpu's own threshold on memory stays off. It holds every upload to the 256 MiB that a card without Resizable BAR
    // shows to the host, where the allocator would go on in host memory.
    let instance = wgpu::Instance::new(descriptor);
    let mut adapters =
        pollster::block_on(instance.enumerate_adapters(wgpu::Backends::from_env().unwrap_or(wgpu::Backends::PRIMARY)));
    let kind = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    let vulkan: Vec<_> =
        adapters.iter().map(wgpu::Adapter::get_info).filter(|info| info.backend == Backend::Vulkan).collect();
    adapters.retain(|adapter| {
        let info = adapter.get_info();
        info.backend == Backend::Vulkan
            || !vulkan.iter().any(|other| (other.vendor, other.device) == (info.vendor, info.device))
    });
    adapters.sort_by_key(kind);
    adapters
}

pub(in crate::gpu) fn describe(adapter: &wgpu::Adapter) -> DeviceInfo {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    DeviceInfo {
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        backend: format!("{:?}", info.backend),
        software: info.device_type == DeviceType::Cpu,
        f16: adapter.features().contains(Features::SHADER_F16),
        matrices: matrices(adapter),
        memory: memory::of(adapter).map(|memory| memory.size),
        pci_address: info.device_pci_bus_id,
        max_binding: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        name: info.name,
    }
}

pub(in crate::gpu) const MATRIX_FEATURES: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

fn matrices(adapter: &wgpu::Adapter) -> Vec<Matrices> {
    use CooperativeScalarType::{F16, F32};
    let info = adapter.get_info();
    let scalar_pointers = info.backend == Backend::Metal;
    // For Metal, wgpu gives the whole range of any Apple device. Those with matrices have 32 lanes, or AMD's 64.
    let subgroup = if scalar_pointers { [32, 64] } else { [info.subgroup_min_size, info.subgroup_max_size] };
    let usable = adapter.cooperative_matrix_properties().into_iter().filter_map(|kind| {
        let (m, n, k, f32_sums) = (kind.m_size, kind.n_size, kind.k_size, kind.cr_type == F32);
        let fits = n <= k && [m, n, k].iter().all(|side| [8, 16].contains(side));
        (fits
            && kind.ab_type == F16
            && [F16, F32].contains(&kind.cr_type)
            && adapter.features().contains(MATRIX_FEATURES))
        .then_some(Matrices { m, n, k, f32_sums, subgroup, scalar_pointers })
    });
    let mut usable: Vec<_> = usable.collect();
    usable.sort_by_key(|kind| (kind.f32_sums, Reverse([kind.k, kind.n, kind.m])));
    usable.dedup();
    usable
}

/// By the numbers that PCI gives to makers and their devices.
pub(in crate::gpu) fn architecture(info: &wgpu::AdapterInfo) -> Architecture {
    match (info.vendor, info.device) {
        _ if info.device_type == DeviceType::Cpu => Architecture::Software,
        (0x10de, _) => Architecture::Nvidia,
        (0x1002, 0x7550..=0x759f) => Architecture::Rdna4,
        (0x1002, _) => Architecture::Amd,
        (0x8086, _) => Architecture::Intel,
        _ => Architecture::Other,
    }
}

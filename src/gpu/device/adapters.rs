//! Finding devices and what they can do.

use wgpu::{Backend, CooperativeScalarType, DeviceType, Features};

/// A device that could be opened. Its place in [`devices`] is its number.
#[derive(Clone, Debug)]
pub(crate) struct DeviceInfo {
    pub name: String,
    pub driver: String,
    pub backend: String,
    pub software: bool,
    pub f16: bool,
    /// The side of its cooperative matrices.
    pub matrix: Option<u32>,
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
    // Otherwise drivers that can overcommit move buffers to host memory, and crawl instead of failing.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(92);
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
        matrix: matrix_side(adapter),
        max_binding: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
        name: info.name,
    }
}

pub(in crate::gpu) const MATRIX_FEATURES: Features =
    Features::SHADER_F16.union(Features::SUBGROUP).union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);

fn matrix_side(adapter: &wgpu::Adapter) -> Option<u32> {
    // Metal loads matrices only through pointers to scalars, and the kernel's point to vectors.
    if adapter.get_info().backend != Backend::Vulkan || !adapter.features().contains(MATRIX_FEATURES) {
        return None;
    }
    let usable = adapter.cooperative_matrix_properties().into_iter().filter(|matrix| {
        let square = matrix.m_size == matrix.n_size && matrix.n_size == matrix.k_size;
        square && (matrix.ab_type, matrix.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F16)
    });
    usable.map(|matrix| matrix.m_size).filter(|side| [8, 16].contains(side)).max()
}

//! How much memory a device has. wgpu tells only through each backend's own API.
//!
//! A failed allocation is no guide: RADV, Windows and macOS move buffers to host memory instead, and crawl.

use wgpu::DeviceType;

#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub size: u64,
    /// What other programs leave of it.
    pub available: u64,
}

impl Memory {
    /// What all of our buffers together may take. The rest is for the driver, or where memory is shared for the host.
    pub fn budget(self, discrete: bool) -> u64 {
        // Whole eighths, so that tiles do not change with every window that is opened.
        let eighths = (8 * self.available + self.size / 4).checked_div(self.size).unwrap_or(8).clamp(1, 8);
        self.size / 8 * eighths / 10 * if discrete { 8 } else { 5 }
    }
}

pub(super) fn of(adapter: &wgpu::Adapter) -> Option<Memory> {
    match adapter.get_info().device_type {
        DeviceType::Cpu => None,
        kind => native(adapter, kind == DeviceType::DiscreteGpu),
    }
}

#[cfg(target_vendor = "apple")]
fn native(adapter: &wgpu::Adapter, _discrete: bool) -> Option<Memory> {
    use objc2_metal::MTLDevice;
    // SAFETY: the adapter is only asked a question.
    let size = unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }?.raw_device().recommendedMaxWorkingSetSize();
    Some(Memory { size, available: size })
}

#[cfg(not(target_vendor = "apple"))]
fn native(adapter: &wgpu::Adapter, discrete: bool) -> Option<Memory> {
    use ash::vk;
    #[cfg(windows)]
    // SAFETY: the adapter is only asked a question.
    if let Some(adapter) = unsafe { adapter.as_hal::<wgpu::hal::api::Dx12>() } {
        // SAFETY: as above.
        let details = unsafe { adapter.raw_adapter().GetDesc1() }.ok()?;
        let size = if discrete { details.DedicatedVideoMemory } else { details.SharedSystemMemory } as u64;
        return Some(Memory { size, available: size });
    }
    // SAFETY: the adapter is only asked questions.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (adapter.shared_instance().raw_instance(), adapter.raw_physical_device());
    if adapter.physical_device_capabilities().properties().api_version < vk::API_VERSION_1_1 {
        return None;
    }
    // wgpu hides the extension on RADV, so the driver is asked.
    // SAFETY: the device is this instance's.
    let extensions = unsafe { instance.enumerate_device_extension_properties(device) }.ok()?;
    let has_budget =
        extensions.iter().any(|found| found.extension_name_as_c_str() == Ok(ash::ext::memory_budget::NAME));
    let (mut budgets, query) =
        (vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default(), vk::PhysicalDeviceMemoryProperties2::default());
    let mut query = if has_budget { query.push_next(&mut budgets) } else { query };
    // SAFETY: Vulkan 1.1 has the call, and the device has each structure in the chain.
    unsafe { instance.get_physical_device_memory_properties2(device, &mut query) };
    let properties = query.memory_properties;
    let heaps = properties.memory_heaps_as_slice().iter().zip(budgets.heap_budget);
    let own = heaps.filter(|(heap, _)| !discrete || heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let (heap, budget) = own.filter(|(heap, _)| heap.size > 0).max_by_key(|(heap, _)| heap.size)?;
    Some(Memory { size: heap.size, available: if has_budget { budget } else { heap.size } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_follows_other_programs_only_in_large_steps() {
        let budget = |used: u64, discrete| Memory { size: 8000, available: 8000 - used }.budget(discrete);
        assert_eq!([0, 200, 300, 1200, 4000, 8000].map(|used| budget(used, true)), [6400, 6400, 5600, 5600, 3200, 800]);
        assert_eq!(budget(0, false), 4000);
    }
}

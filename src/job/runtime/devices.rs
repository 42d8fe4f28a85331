//! Choosing and opening devices.

use super::diagnosis::why_no_gpu;
use crate::error::{Result, bail, ensure};
use crate::events;
pub(crate) use crate::gpu::DeviceInfo;
use crate::gpu::{self, Context};
use crate::job::options::Devices;

pub(crate) fn open(choice: &Devices) -> Result<Vec<Context>> {
    Context::open_chosen(|found| choose(choice, found))
}

/// The names of the chosen devices, once they are known to open.
#[cfg(feature = "cluster")]
pub(crate) fn names(choice: &Devices) -> Result<Vec<String>> {
    Ok(open(choice)?.iter().map(|context| context.info().name.clone()).collect())
}

/// Every device, in the order of their numbers. It fails if there is none.
pub(crate) fn list() -> Result<Vec<DeviceInfo>> {
    let found = gpu::devices();
    ensure!(!found.is_empty(), Gpu, "no device was found. {}", why_no_gpu(false));
    if found.iter().all(|device| device.software) {
        events::warn!("no GPU was found, only the slow software device. {}", why_no_gpu(true));
    }
    Ok(found)
}

pub(super) fn warn_of_software(choice: &Devices, contexts: &[Context]) {
    if let (Devices::Auto, [context]) = (choice, contexts)
        && context.info().software
    {
        events::warn!(
            "NO GPU WAS FOUND, so this runs on the CPU ({}), hundreds of times more slowly. {} \
             Pass --device cpu to use the CPU without this warning.",
            context.info().name,
            why_no_gpu(true)
        );
    }
}

fn choose(choice: &Devices, found: &[DeviceInfo]) -> Result<Vec<usize>> {
    let of_kind = |software: bool| (0..found.len()).filter(move |&number| found[number].software == software);
    let numbers: Vec<usize> = match choice {
        Devices::Auto => (0..found.len()).take(1).collect(),
        Devices::All => of_kind(false).collect(),
        Devices::Cpu => of_kind(true).take(1).collect(),
        Devices::Numbers(numbers) => numbers.clone(),
    };
    if let Some(number) = numbers.iter().find(|&&number| number >= found.len()) {
        bail!(Gpu, "there is no device {number}; `upframe devices` lists the {} found", found.len());
    }
    ensure!(
        !numbers.is_empty() || *choice != Devices::Cpu,
        Gpu,
        "no software device was found; install Mesa's lavapipe (Debian and Ubuntu: mesa-vulkan-drivers)"
    );
    ensure!(!numbers.is_empty(), Gpu, "no GPU was found. {}", why_no_gpu(!found.is_empty()));
    Ok(numbers)
}

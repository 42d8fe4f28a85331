//! Explaining why there is no GPU.

use std::fs;
use std::io::ErrorKind::PermissionDenied;
use std::path::{Path, PathBuf};

/// The likely reasons that no hardware GPU shows up, each with its remedy.
pub(super) fn why_no_gpu(vulkan_loaded: bool) -> String {
    if !cfg!(target_os = "linux") {
        return "Install the current driver from the GPU's maker.".to_owned();
    }
    Machine::inspect(vulkan_loaded).reasons().join(" ")
}

/// What a Linux machine has of the things that Vulkan needs.
#[derive(Default)]
struct Machine {
    /// Vulkan gave some device, so its loader and a driver are installed.
    vulkan_loaded: bool,
    /// A variable that hides the installed drivers.
    driver_override: Option<&'static str>,
    container: bool,
    nvidia_node: bool,
    render_node: bool,
    forbidden_node: Option<PathBuf>,
}

impl Machine {
    fn inspect(vulkan_loaded: bool) -> Self {
        let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
        let nodes = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"));
        let nodes: Vec<PathBuf> = nodes.map(|entry| entry.path()).collect();
        let forbidden = |node: &&PathBuf| fs::File::open(node).is_err_and(|cause| cause.kind() == PermissionDenied);
        let exists = |path: &str| Path::new(path).exists();
        Self {
            vulkan_loaded,
            driver_override: ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]
                .into_iter()
                .find(|v| std::env::var_os(v).is_some()),
            container: exists("/.dockerenv") || exists("/run/.containerenv") || exists("/run/secrets/kubernetes.io"),
            nvidia_node: exists("/dev/nvidiactl"),
            render_node: !nodes.is_empty(),
            forbidden_node: nodes.iter().find(forbidden).cloned(),
        }
    }

    fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        let mut say = |reason: &str| reasons.push(reason.to_owned());
        if !self.vulkan_loaded {
            say("Vulkan gave no device at all. It needs its loader (libvulkan1 or vulkan-loader) and a driver: \
                 mesa-vulkan-drivers covers AMD, Intel and the CPU.");
        }
        if let Some(variable) = self.driver_override {
            say(&format!("{variable} is set, which hides every driver that it does not name: unset it."));
        }
        if let Some(node) = &self.forbidden_node {
            say(&format!(
                "This user may not open {}: join its group (render or video) and log in again.",
                node.display()
            ));
        }
        match (self.nvidia_node, self.render_node, self.container) {
            (true, _, true) => say("The container has an NVIDIA GPU, but its Vulkan driver did not start: set \
                 NVIDIA_DRIVER_CAPABILITIES=graphics,utility (or all), and install libxext6 and libegl1."),
            (true, _, false) => say("NVIDIA's Vulkan driver did not start. Headless installs lack it: install \
                 nvidia-vulkan-icd (Debian) or libnvidia-gl-VERSION (Ubuntu), in the kernel module's version, with \
                 libxext6 and libegl1."),
            (false, false, true) => {
                say("The container was given no GPU: start it with --device /dev/dri (AMD, Intel), or with --gpus all \
                 and NVIDIA_DRIVER_CAPABILITIES=graphics,utility (NVIDIA).")
            }
            (false, false, false) => {
                say("There is no /dev/dri or /dev/nvidia*: no GPU, or its kernel driver is not loaded.")
            }
            (false, true, _) => say(
                "No installed Vulkan driver accepts this GPU: install or update mesa-vulkan-drivers, and see what `vulkaninfo --summary` says.",
            ),
        }
        reasons
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_gets_its_own_remedy() {
        let mesa = || Machine { vulkan_loaded: true, ..Machine::default() };
        let cases = [
            (Machine { vulkan_loaded: false, ..mesa() }, "libvulkan1"),
            (Machine { render_node: true, ..mesa() }, "mesa-vulkan-drivers"),
            (Machine { nvidia_node: true, container: true, ..mesa() }, "NVIDIA_DRIVER_CAPABILITIES=graphics"),
            (Machine { nvidia_node: true, ..mesa() }, "nvidia-vulkan-icd"),
            (Machine { container: true, ..mesa() }, "--device /dev/dri"),
            (Machine { render_node: true, forbidden_node: Some("/dev/dri/renderD128".into()), ..mesa() }, "group"),
            (Machine { driver_override: Some("VK_ICD_FILENAMES"), ..mesa() }, "unset it"),
        ];
        for (machine, remedy) in cases {
            let reasons = machine.reasons();
            assert!(reasons[0].contains(remedy), "{remedy} is not in {reasons:?}");
        }
    }
}

//! Choosing and opening devices, and explaining why there is no GPU.

use std::fs;
use std::io::ErrorKind::PermissionDenied;
use std::path::{Path, PathBuf};

use super::options::Devices;
use crate::error::{Result, bail, ensure};
use crate::gpu::{Context, DeviceInfo};

/// Opens a context on each chosen device, with a warning if that comes to the software device.
pub(crate) fn open(choice: &Devices) -> Result<Vec<Context>> {
    open_quietly(choice).inspect(|contexts| warn_of_software(choice, contexts))
}

pub(super) fn open_quietly(choice: &Devices) -> Result<Vec<Context>> {
    Context::open_chosen(|found| choose(choice, found))
}

pub(super) fn warn_of_software(choice: &Devices, contexts: &[Context]) {
    if let (Devices::Auto, [context]) = (choice, contexts)
        && context.info().software
    {
        log::warn!(
            "NO GPU WAS FOUND, so this runs on the CPU ({}), hundreds of times more slowly. {} \
             Pass --device cpu to use the CPU without this warning.",
            context.info().name,
            why_no_gpu()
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
    ensure!(!numbers.is_empty(), Gpu, "no GPU was found. {}", why_no_gpu());
    Ok(numbers)
}

/// The likely reasons that no hardware GPU shows up, each with its remedy.
pub(crate) fn why_no_gpu() -> String {
    if !cfg!(target_os = "linux") {
        return "Install the current driver from the GPU's maker.".to_owned();
    }
    Machine::inspect().reasons().join(" ")
}

/// What a Linux machine has of the things that Vulkan needs.
#[derive(Default)]
struct Machine {
    loader: bool,
    /// The file names of the installed drivers' manifests.
    manifests: Vec<String>,
    /// A variable that hides the installed drivers.
    driver_override: Option<&'static str>,
    container: bool,
    nvidia_node: bool,
    render_node: bool,
    forbidden_node: Option<PathBuf>,
}

impl Machine {
    fn inspect() -> Self {
        let nodes: Vec<PathBuf> = entries("/dev/dri").filter(|node| name(node).starts_with("renderD")).collect();
        let forbidden = |node: &&PathBuf| fs::File::open(node).is_err_and(|cause| cause.kind() == PermissionDenied);
        let manifest_folders = ["/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d", "/usr/local/share/vulkan/icd.d"];
        let exists = |path: &str| Path::new(path).exists();
        Self {
            loader: library_folders().any(|folder| folder.join("libvulkan.so.1").exists()),
            manifests: manifest_folders.into_iter().flat_map(entries).map(|path| name(&path)).collect(),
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
        let nvidia_driver = self.manifests.iter().any(|name| name.contains("nvidia"));
        if !self.loader {
            say("The Vulkan loader (libvulkan.so.1) is missing: install libvulkan1 or vulkan-loader.");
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
            (true, _, true) if !nvidia_driver => {
                say("The container has an NVIDIA GPU but not its Vulkan driver: start it with \
                 NVIDIA_DRIVER_CAPABILITIES=graphics,utility (or all).")
            }
            (true, _, false) if !nvidia_driver => {
                say("NVIDIA's Vulkan driver (nvidia_icd.json) is missing, as in headless installs: install \
                 nvidia-vulkan-icd (Debian) or libnvidia-gl-VERSION (Ubuntu).")
            }
            (true, ..) => say(
                "NVIDIA's Vulkan driver did not start. It needs libXext and libEGL (packages libxext6 and libegl1), \
                 and the same version as the kernel module.",
            ),
            (false, false, true) => {
                say("The container was given no GPU: start it with --device /dev/dri (AMD, Intel), or with --gpus all \
                 and NVIDIA_DRIVER_CAPABILITIES=graphics,utility (NVIDIA).")
            }
            (false, false, false) => {
                say("There is no /dev/dri or /dev/nvidia*: no GPU, or its kernel driver is not loaded.")
            }
            (false, true, _) if !self.manifests.is_empty() => say(
                "No installed Vulkan driver accepts this GPU: update Mesa, and see what `vulkaninfo --summary` says.",
            ),
            (false, true, _) => {}
        }
        if self.manifests.is_empty() && !self.nvidia_node {
            say("No Vulkan driver (ICD) is installed: mesa-vulkan-drivers covers AMD, Intel and the CPU.");
        }
        reasons
    }
}

fn library_folders() -> impl Iterator<Item = PathBuf> {
    let own = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let system = [multiarch.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    std::env::split_paths(&own).collect::<Vec<_>>().into_iter().chain(system)
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_gets_its_own_remedy() {
        let mesa = || Machine { loader: true, manifests: vec!["radeon_icd.json".into()], ..Machine::default() };
        let cases = [
            (Machine { loader: false, ..mesa() }, "libvulkan1"),
            (Machine { manifests: vec![], render_node: true, ..mesa() }, "mesa-vulkan-drivers"),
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

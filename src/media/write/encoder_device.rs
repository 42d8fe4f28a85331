//! Putting a hardware encoder on the GPU that makes the frames.

use std::ffi::{CString, c_char, c_int, c_uint};

use super::hardware;
use crate::media::Gpu;
use crate::media::av::{self, Codec, Device};

/// What an encoder is opened with.
#[derive(Default)]
pub struct Placed {
    pub device: Option<Device>,
    pub options: Vec<(String, String)>,
}

/// Without a GPU, and for the APIs that find their maker's card by themselves, it is FFmpeg's default device.
pub fn place(codec: Codec, gpu: Option<&Gpu>) -> av::Result<Placed> {
    let (name, layouts) = (codec.name(), codec.pixel_formats());
    let node = |gpu: &Gpu| format!("/dev/dri/by-path/pci-{}-render", gpu.pci_address);
    let device = match (hardware::parts(&name).map(|(_, api)| api), gpu) {
        (Some("nvenc"), Some(gpu)) => {
            let options = cuda_number(gpu).map(|number| ("gpu".to_owned(), number.to_string())).into_iter().collect();
            return Ok(Placed { device: None, options });
        }
        (Some("vaapi"), Some(gpu)) => Device::open_named("vaapi", Some(&node(gpu)), &[]),
        (Some("qsv"), Some(gpu)) => Device::open_named("qsv", None, &[("child_device".to_owned(), node(gpu))]),
        (Some("vulkan"), Some(gpu)) => Device::open_named("vulkan", Some(&gpu.name), &[]),
        _ => match codec.devices().first().filter(|_| layouts.iter().all(|layout| layout.is_hardware())) {
            Some(kind) => Device::open(kind),
            None => return Ok(Placed::default()),
        },
    };
    Ok(Placed { device: Some(device?), options: Vec::new() })
}

/// CUDA numbers the cards in an order of its own, and only it can tell.
fn cuda_number(gpu: &Gpu) -> Option<c_int> {
    type Start = unsafe extern "system" fn(c_uint) -> c_int;
    type Find = unsafe extern "system" fn(*mut c_int, *const c_char) -> c_int;
    let (address, mut number) = (CString::new(&*gpu.pci_address).ok()?, 0);
    // SAFETY: NVENC loads this same library, and these are its functions' signatures. It stays loaded, since it has
    // threads of its own.
    unsafe {
        let cuda = libloading::Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }).ok()?;
        let cuda = std::mem::ManuallyDrop::new(cuda);
        let (start, find) = (cuda.get::<Start>(b"cuInit").ok()?, cuda.get::<Find>(b"cuDeviceGetByPCIBusId").ok()?);
        (start(0) == 0 && find(&mut number, address.as_ptr()) == 0).then_some(number)
    }
}

//! Hardware video devices.

use std::ptr;

use super::sys::{self, AV_HWDEVICE_TYPE_NONE, AVHWDeviceType};
use super::{Dictionary, Result, c_string, call, owner, text};

owner!(
    /// A hardware video device.
    Device,
    sys::AVBufferRef,
    sys::av_buffer_unref
);

impl Device {
    /// The kinds that this FFmpeg was built with.
    pub fn kinds() -> Vec<String> {
        let none = AV_HWDEVICE_TYPE_NONE;
        // SAFETY: it takes only a number.
        let next =
            |kind: &AVHWDeviceType| Some(unsafe { sys::av_hwdevice_iterate_types(*kind) }).filter(|&kind| kind != none);
        // SAFETY: it gives null or a static string.
        let name = |kind| unsafe { text(sys::av_hwdevice_get_type_name(kind)) };
        std::iter::successors(next(&none), next).map(name).collect()
    }

    /// The default one of its kind.
    pub fn open(kind: &str) -> Result<Self> {
        Self::open_named(kind, None, &[])
    }

    pub fn open_named(kind: &str, name: Option<&str>, options: &[(String, String)]) -> Result<Self> {
        let (mut device, name, options) = (ptr::null_mut(), name.map(c_string), Dictionary::new(options));
        let name = name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
        // SAFETY: an unknown kind is refused, and the device is owned once it exists.
        call(|| unsafe {
            let kind = sys::av_hwdevice_find_type_by_name(c_string(kind).as_ptr());
            sys::av_hwdevice_ctx_create(&mut device, kind, name, options.0, 0)
        })?;
        Ok(Self::own(device))
    }
}

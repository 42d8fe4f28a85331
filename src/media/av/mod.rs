//! Owning wrappers around FFmpeg's C interface. All of the media module's `unsafe` is here.
//!
//! ffmpeg-next's own wrappers panic on names that are not UTF-8, hide read errors and leave out
//! side data, so these stand on its raw bindings. Each dereferences to its C struct, so that plain
//! fields need no accessors; pointers, and the sizes that go with them, are set only in here.

mod codec;
mod demuxer;
mod filter;
mod frame;
mod log;
mod muxer;
mod packet;
mod pixel_format;
mod relay;
mod stream;
mod subtitle;
mod whitelist;

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::{fmt, ptr};

pub(super) use codec::{Codec, Context, Device, codec_name, codec_properties};
pub(super) use demuxer::{ByteStream, Demuxer};
pub(super) use ffmpeg_next::ffi as sys;
pub(super) use filter::Graph;
pub(super) use frame::Frame;
pub(super) use log::{DamageLog, last_error, last_warnings};
pub(super) use muxer::{Muxer, MuxerKind};
pub(super) use packet::Packet;
pub(super) use pixel_format::PixelFormat;
pub(super) use relay::Editor;
pub(super) use stream::{Chapter, Parameters, Stream, Tags};
pub(super) use subtitle::Subtitle;
pub(crate) use whitelist::forbid_references;

use super::Rational;

/// Declares the owner of a C struct that FFmpeg allocates and frees.
macro_rules! owner {
    ($(#[$doc:meta])* $name:ident, $raw:ty, $free:path) => {
        $(#[$doc])*
        pub struct $name(*mut $raw);

        // SAFETY: FFmpeg's objects are tied to no thread, and are changed only through `&mut`.
        unsafe impl Send for $name {}
        unsafe impl Sync for $name {}

        impl $name {
            fn own(pointer: *mut $raw) -> Self {
                assert!(!pointer.is_null(), "out of memory");
                Self(pointer)
            }
        }

        impl std::ops::Deref for $name {
            type Target = $raw;

            fn deref(&self) -> &$raw {
                // SAFETY: not null, and ours until dropped.
                unsafe { &*self.0 }
            }
        }

        impl std::ops::DerefMut for $name {
            fn deref_mut(&mut self) -> &mut $raw {
                // SAFETY: as for `deref`.
                unsafe { &mut *self.0 }
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the function that frees this type, called once.
                unsafe { $free(&mut self.0) }
            }
        }
    };
}
use owner;

/// A failed call, with the reason that FFmpeg logged during it.
#[derive(Clone, Debug)]
pub struct Fault {
    code: c_int,
    reason: Option<String>,
}

/// A code that FFmpeg never gives.
const FORBIDDEN_REFERENCE: c_int = c_int::MIN;

pub type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(reason: impl fmt::Display) -> Self {
        Self { code: sys::AVERROR_INVALIDDATA, reason: Some(reason.to_string()) }
    }

    /// Whether the operating system refused, rather than the data being wrong.
    pub fn is_io(&self) -> bool {
        use ffmpeg_next::error::{EACCES, EMFILE, ENOENT};
        [EACCES, EMFILE, ENOENT].map(sys::AVERROR).contains(&self.code)
    }

    /// Whether the input names other files after [`forbid_references`].
    pub fn is_forbidden_reference(&self) -> bool {
        self.code == FORBIDDEN_REFERENCE
    }

    pub fn is_broken_pipe(&self) -> bool {
        self.code == sys::AVERROR(ffmpeg_next::error::EPIPE)
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.code == sys::AVERROR(ffmpeg_next::error::ENOMEM)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(reason) = &self.reason {
            return f.write_str(reason);
        }
        let mut buffer = [0; sys::AV_ERROR_MAX_STRING_SIZE];
        // SAFETY: it writes a terminated string within the buffer, even for unknown codes.
        f.write_str(&unsafe {
            sys::av_strerror(self.code, buffer.as_mut_ptr(), buffer.len());
            text(buffer.as_ptr())
        })
    }
}

/// Makes a call whose negative results are errors.
fn call(function: impl FnOnce() -> c_int) -> Result<c_int> {
    log::listen();
    match function() {
        code if code < 0 => Err(Fault { code, reason: last_error() }),
        value => Ok(value),
    }
}

/// Makes a call that fills `value`, unless it needs more input or has reached the end.
fn receive<T>(mut value: T, function: impl FnOnce(&mut T) -> c_int) -> Result<Option<T>> {
    match call(|| function(&mut value)) {
        Ok(_) => Ok(Some(value)),
        Err(fault) if [sys::AVERROR_EOF, sys::AVERROR(ffmpeg_next::error::EAGAIN)].contains(&fault.code) => Ok(None),
        Err(fault) => Err(fault),
    }
}

/// A C string ends at the first NUL anyway.
fn c_string(bytes: impl AsRef<[u8]>) -> CString {
    let bytes = bytes.as_ref().split(|&byte| byte == 0).next().unwrap_or_default();
    CString::new(bytes).unwrap_or_default()
}

/// # Safety
/// The pointer is null or a terminated string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

/// # Safety
/// The pointer is null, or points to `length` items that outlive `'a`.
unsafe fn slice<'a, T>(pointer: *const T, length: usize) -> &'a [T] {
    if pointer.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(pointer, length) } }
}

/// A copy that FFmpeg may free, with the padding that its parsers read into.
fn padded_copy(bytes: &[u8]) -> *mut u8 {
    // SAFETY: the new block is longer than what is copied into it.
    unsafe {
        let copy = sys::av_mallocz(bytes.len() + sys::AV_INPUT_BUFFER_PADDING_SIZE as usize).cast::<u8>();
        assert!(!copy.is_null(), "out of memory");
        ptr::copy_nonoverlapping(bytes.as_ptr(), copy, bytes.len());
        copy
    }
}

/// The URL of a file. With the protocol spelt out, no name is taken for another one.
pub fn file_url(path: &Path) -> Vec<u8> {
    [b"file:", path.as_os_str().as_encoded_bytes()].concat()
}

/// A timestamp, unless it is missing. Absurd ones count as missing, so that sums cannot overflow.
pub fn timestamp(value: i64) -> Option<i64> {
    (value.unsigned_abs() < 1 << 56).then_some(value)
}

/// A fraction, if it is positive.
pub fn rational(value: sys::AVRational) -> Option<Rational> {
    (value.num > 0 && value.den > 0).then(|| Rational::new(value.num.into(), value.den.into()))
}

/// The nearest fraction whose parts are at most `limit`.
pub fn reduced(value: Rational, limit: i32) -> sys::AVRational {
    let mut result = sys::AVRational { num: 0, den: 1 };
    // SAFETY: it only writes the two integers.
    unsafe { sys::av_reduce(&mut result.num, &mut result.den, value.num, value.den, limit.into()) };
    result
}

impl From<Rational> for sys::AVRational {
    fn from(value: Rational) -> Self {
        reduced(value, i32::MAX)
    }
}

/// Files can hold colour tags that the bindings' enums lack, and Rust must never read those.
///
/// # Safety
/// The pointers are to writable fields.
unsafe fn drop_unknown_colour_tags(
    primaries: *mut sys::AVColorPrimaries,
    transfer: *mut sys::AVColorTransferCharacteristic,
    space: *mut sys::AVColorSpace,
    range: *mut sys::AVColorRange,
    location: *mut sys::AVChromaLocation,
) {
    const UNSPECIFIED: u32 = 2;
    let keep = |field: *mut u32, known: fn(u32) -> bool, otherwise| unsafe {
        if !known(*field) {
            *field = otherwise;
        }
    };
    keep(primaries.cast(), |value| matches!(value, 1 | 4..=12 | 22), UNSPECIFIED);
    keep(transfer.cast(), |value| matches!(value, 1 | 4..=18), UNSPECIFIED);
    keep(space.cast(), |value| matches!(value, 0 | 1 | 4..=14), UNSPECIFIED);
    keep(range.cast(), |value| value <= 2, 0);
    keep(location.cast(), |value| value <= 6, 0);
}

/// Options for a call, which takes out those that it knows.
struct Dictionary(*mut sys::AVDictionary);

impl Dictionary {
    fn new<K: AsRef<[u8]>, V: AsRef<[u8]>>(pairs: &[(K, V)]) -> Self {
        let mut dictionary = Self(ptr::null_mut());
        for (key, value) in pairs {
            // SAFETY: both strings are copied.
            unsafe { sys::av_dict_set(&mut dictionary.0, c_string(key).as_ptr(), c_string(value).as_ptr(), 0) };
        }
        dictionary
    }

    fn into_raw(self) -> *mut sys::AVDictionary {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Dictionary {
    fn drop(&mut self) {
        // SAFETY: ours, or null.
        unsafe { sys::av_dict_free(&mut self.0) }
    }
}

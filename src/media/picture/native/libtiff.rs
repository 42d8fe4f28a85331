//! Decompressing a TIFF's strips and tiles.

use std::ffi::{c_char, c_int, c_void};
use std::io::{Cursor, Read, Seek, SeekFrom};

use super::{sys, text};
use crate::frame::Size;
use crate::media::picture::{Bytes, Failure, Result};

/// How a `va_list` is passed to a function.
#[cfg(all(target_arch = "x86_64", not(windows)))]
type Arguments = *mut sys::__va_list_tag;
#[cfg(not(all(target_arch = "x86_64", not(windows))))]
type Arguments = sys::va_list;

// Microsoft's headers have it inline, and this library has the symbol.
#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, length: usize, format: *const c_char, arguments: Arguments) -> c_int;
}

/// What libtiff's callbacks work on.
struct State {
    file: Cursor<Bytes>,
    /// The first since it was last taken.
    complaint: Option<String>,
}

/// An open file, at one of its directories.
pub struct Tiff {
    raw: *mut sys::TIFF,
    state: *mut State,
}

// SAFETY: it owns both, and libtiff keeps nothing by thread.
unsafe impl Send for Tiff {}

/// How a directory's pixels are stored, with libtiff's defaults and repairs.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: Size,
    /// The size of a tile or a strip.
    pub block: Size,
    pub tiled: bool,
    pub bits: u16,
    pub samples: u16,
    pub sample_format: u16,
    pub photometric: u16,
    pub compression: u16,
    /// Each sample has its own blocks.
    pub planar: bool,
}

impl Tiff {
    pub fn open(bytes: Bytes) -> Result<Self> {
        let state = Box::into_raw(Box::new(State { file: Cursor::new(bytes), complaint: None }));
        // SAFETY: the state outlives the file, and only its callbacks touch it during a call. The options are copied.
        let raw = unsafe {
            let options = sys::TIFFOpenOptionsAlloc();
            assert!(!options.is_null(), "out of memory");
            sys::TIFFOpenOptionsSetErrorHandlerExtR(options, Some(note_error), state.cast());
            sys::TIFFOpenOptionsSetWarningHandlerExtR(options, Some(note_warning), state.cast());
            let (name, mode) = (c"TIFF".as_ptr(), c"rm".as_ptr());
            let (read, seek, close, size) = (Some(read as _), Some(seek as _), Some(close as _), Some(size as _));
            let raw =
                sys::TIFFClientOpenExt(name, mode, state.cast(), read, read, seek, close, size, None, None, options);
            sys::TIFFOpenOptionsFree(options);
            raw
        };
        let mut tiff = Self { raw, state };
        tiff.outcome(!raw.is_null()).map(|()| tiff)
    }

    fn complaint(&mut self) -> Option<String> {
        // SAFETY: ours, and no call is under way.
        unsafe { (*self.state).complaint.take() }
    }

    /// A call that succeeds may still have complained, of a tag that does not matter.
    fn outcome(&mut self, succeeded: bool) -> Result<()> {
        let reason = self.complaint().unwrap_or_else(|| "libtiff cannot read it".into());
        let lacks = ["not configured", "not implemented", "not supported", "unsupported", "sorry", "can not handle"];
        match () {
            _ if succeeded => Ok(()),
            _ if lacks.iter().any(|words| reason.to_lowercase().contains(words)) => Err(Failure::Unsupported(reason)),
            _ => Err(Failure::Damaged(reason)),
        }
    }

    /// Codecs complain and go on, with part of a block blank.
    fn decoded(&mut self, succeeded: bool) -> Result<()> {
        // SAFETY: as for `complaint`.
        let complained = unsafe { (*self.state).complaint.is_some() };
        self.outcome(succeeded && !complained)
    }

    /// The offset of the present directory.
    pub fn offset(&self) -> u64 {
        // SAFETY: an open file.
        unsafe { sys::TIFFCurrentDirOffset(self.raw) }
    }

    /// Goes to the next directory, and says whether there was one.
    pub fn advance(&mut self) -> Result<bool> {
        // SAFETY: an open file.
        let found = unsafe { sys::TIFFReadDirectory(self.raw) } != 0;
        if found { self.outcome(true) } else { self.decoded(true) }.map(|()| found)
    }

    pub fn go_to(&mut self, offset: u64) -> Result<()> {
        // SAFETY: an open file.
        let found = offset == self.offset() || unsafe { sys::TIFFSetSubDirectory(self.raw, offset) } != 0;
        self.outcome(found)
    }

    pub fn layout(&mut self) -> Layout {
        let raw = self.raw;
        // SAFETY: each tag is one value of the type that it is read into.
        let (short, long) =
            (|tag: u32| unsafe { field::<u16>(raw, tag) }, |tag: u32| unsafe { field::<u32>(raw, tag) });
        let size = Size::new(long(sys::TIFFTAG_IMAGEWIDTH), long(sys::TIFFTAG_IMAGELENGTH));
        // SAFETY: an open file.
        let tiled = unsafe { sys::TIFFIsTiled(raw) } != 0;
        let block = if tiled {
            Size::new(long(sys::TIFFTAG_TILEWIDTH), long(sys::TIFFTAG_TILELENGTH))
        } else {
            Size::new(size.width, long(sys::TIFFTAG_ROWSPERSTRIP).min(size.height))
        };
        let layout = Layout {
            size,
            block,
            tiled,
            bits: short(sys::TIFFTAG_BITSPERSAMPLE),
            samples: short(sys::TIFFTAG_SAMPLESPERPIXEL),
            sample_format: short(sys::TIFFTAG_SAMPLEFORMAT),
            photometric: short(sys::TIFFTAG_PHOTOMETRIC),
            compression: short(sys::TIFFTAG_COMPRESSION),
            planar: u32::from(short(sys::TIFFTAG_PLANARCONFIG)) == sys::PLANARCONFIG_SEPARATE,
        };
        self.complaint();
        layout
    }

    /// Decodes the tile or strip that begins at this pixel, into samples of this machine's byte order.
    pub fn read_block(&mut self, [x, y]: [u32; 2], plane: u16, bytes: &mut [u8]) -> Result<usize> {
        let (buffer, length) = (bytes.as_mut_ptr().cast(), bytes.len() as sys::tmsize_t);
        // SAFETY: it writes at most `length` bytes, and checks the block's number.
        let read = unsafe {
            if sys::TIFFIsTiled(self.raw) != 0 {
                sys::TIFFReadEncodedTile(self.raw, sys::TIFFComputeTile(self.raw, x, y, 0, plane), buffer, length)
            } else {
                sys::TIFFReadEncodedStrip(self.raw, sys::TIFFComputeStrip(self.raw, y, plane), buffer, length)
            }
        };
        self.decoded(read >= 0).map(|()| read as usize)
    }

    /// The whole picture as it is stored, through libtiff's own conversions to 8 bits: `0xAABBGGRR`.
    pub fn read_rgba(&mut self, size: Size) -> Result<Vec<u32>> {
        let mut pixels = vec![0; size.pixels() as usize];
        // SAFETY: it fills a raster of the size given. The orientation is a short.
        let read = unsafe {
            let stored = field::<u16>(self.raw, sys::TIFFTAG_ORIENTATION).into();
            sys::TIFFReadRGBAImageOriented(self.raw, size.width, size.height, pixels.as_mut_ptr(), stored, 1)
        };
        self.decoded(read != 0).map(|()| pixels)
    }
}

impl Drop for Tiff {
    fn drop(&mut self) {
        // SAFETY: each is ours and freed once, the state last.
        unsafe {
            if !self.raw.is_null() {
                sys::TIFFClose(self.raw);
            }
            drop(Box::from_raw(self.state));
        }
    }
}

/// # Safety
/// The file is open, and the tag has one value of type `T`.
unsafe fn field<T: Default>(tiff: *mut sys::TIFF, tag: u32) -> T {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    unsafe { sys::TIFFGetFieldDefaulted(tiff, tag, &raw mut value) };
    value
}

// SAFETY: libtiff calls these with the state that it was opened with, one at a time, and with terminated strings.

unsafe extern "C" fn read(state: *mut c_void, buffer: *mut c_void, length: sys::tmsize_t) -> sys::tmsize_t {
    let Ok(length @ 1..) = usize::try_from(length) else { return 0 };
    // SAFETY: libtiff's buffer has that length, and is initialised first.
    let (state, buffer) = unsafe {
        buffer.cast::<u8>().write_bytes(0, length);
        (&mut *state.cast::<State>(), std::slice::from_raw_parts_mut(buffer.cast(), length))
    };
    state.file.read(buffer).map_or(-1, |read| read as sys::tmsize_t)
}

unsafe extern "C" fn seek(state: *mut c_void, offset: u64, whence: c_int) -> u64 {
    let position = match whence {
        0 => SeekFrom::Start(offset),
        1 => SeekFrom::Current(offset as i64),
        _ => SeekFrom::End(offset as i64),
    };
    unsafe { (*state.cast::<State>()).file.seek(position).unwrap_or(u64::MAX) }
}

unsafe extern "C" fn size(state: *mut c_void) -> u64 {
    unsafe { (*state.cast::<State>()).file.get_ref().len() as u64 }
}

extern "C" fn close(_: *mut c_void) -> c_int {
    0
}

unsafe extern "C" fn note_error(
    _: *mut sys::TIFF,
    state: *mut c_void,
    _: *const c_char,
    format: *const c_char,
    arguments: Arguments,
) -> c_int {
    let mut buffer = [0; 256];
    // SAFETY: libtiff's own arguments, and a buffer of the length given, which is terminated.
    unsafe {
        vsnprintf(buffer.as_mut_ptr(), buffer.len(), format, arguments);
        (*state.cast::<State>()).complaint.get_or_insert(text(buffer.as_ptr()));
    }
    // Handled, so that it is not printed.
    1
}

/// libjpeg reports damaged data only as a warning.
unsafe extern "C" fn note_warning(
    tiff: *mut sys::TIFF,
    state: *mut c_void,
    module: *const c_char,
    format: *const c_char,
    arguments: Arguments,
) -> c_int {
    unsafe { if text(module) == "JPEGLib" { note_error(tiff, state, module, format, arguments) } else { 1 } }
}

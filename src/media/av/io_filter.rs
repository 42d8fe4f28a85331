//! An input whose bytes are edited on their way to the demuxer.

use std::ffi::{c_int, c_void};

use super::owner;
use super::sys;

const BUFFER_BYTES: usize = 1 << 15;

/// Changes bytes in place, so that offsets keep their meaning.
pub trait ByteFilter: Send {
    /// Gives how many bytes it is done with. The rest come again, with more after them.
    fn edit(&mut self, bytes: &mut [u8], is_end: bool) -> usize;

    /// The next bytes come from this offset.
    fn seek(&mut self, offset: i64);
}

owner!(
    /// What the demuxer reads in place of the file.
    FilteredIo,
    sys::AVIOContext,
    free
);

struct State {
    file: *mut sys::AVIOContext,
    filter: Box<dyn ByteFilter>,
    bytes: Vec<u8>,
    /// How many of the bytes are edited.
    ready: usize,
}

impl FilteredIo {
    /// # Safety
    /// `file` is open, at its beginning, and outlives the result.
    pub(super) unsafe fn new(file: *mut sys::AVIOContext, filter: Box<dyn ByteFilter>) -> Self {
        let state = Box::into_raw(Box::new(State { file, filter, bytes: Vec::new(), ready: 0 }));
        // SAFETY: the buffer has the length given, and `free` releases it and the state.
        unsafe {
            let buffer = sys::av_malloc(BUFFER_BYTES).cast::<u8>();
            assert!(!buffer.is_null(), "out of memory");
            let seek = ((*file).seekable != 0).then_some(seek as unsafe extern "C" fn(_, _, _) -> _);
            Self::own(sys::avio_alloc_context(buffer, BUFFER_BYTES as c_int, 0, state.cast(), Some(read), None, seek))
        }
    }
}

unsafe fn free(context: &mut *mut sys::AVIOContext) {
    // SAFETY: the state is the box from `new`. The buffer is ours to free, though FFmpeg may have replaced it.
    unsafe {
        drop(Box::from_raw((**context).opaque.cast::<State>()));
        sys::av_free((**context).buffer.cast());
        sys::avio_context_free(context);
    }
}

unsafe extern "C" fn read(state: *mut c_void, buffer: *mut u8, size: c_int) -> c_int {
    // SAFETY: the box from `new`, which only one call uses at a time.
    let State { file, filter, bytes, ready } = unsafe { &mut *state.cast::<State>() };
    while *ready == 0 {
        let had = bytes.len();
        bytes.resize(had + BUFFER_BYTES, 0);
        // SAFETY: there is room for that many.
        let count = unsafe { sys::avio_read_partial(*file, bytes[had..].as_mut_ptr(), BUFFER_BYTES as c_int) };
        bytes.truncate(had + count.max(0) as usize);
        if bytes.is_empty() {
            return if count < 0 { count } else { sys::AV_ERROR_EOF };
        }
        let edited = filter.edit(bytes, count <= 0);
        *ready = if count <= 0 { bytes.len() } else { edited.min(bytes.len()) };
    }
    let count = (*ready).min(size as usize);
    // SAFETY: FFmpeg's buffer holds `size` bytes.
    unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), buffer, count) };
    bytes.drain(..count);
    *ready -= count;
    count as c_int
}

unsafe extern "C" fn seek(state: *mut c_void, offset: i64, whence: c_int) -> i64 {
    const FROM_START: c_int = 0;
    // SAFETY: as in `read`, and the file is open.
    unsafe {
        let state = &mut *state.cast::<State>();
        match whence {
            sys::AVSEEK_SIZE => sys::avio_size(state.file),
            FROM_START => {
                state.bytes.clear();
                state.ready = 0;
                state.filter.seek(offset);
                sys::avio_seek(state.file, offset, FROM_START)
            }
            _ => sys::AV_ERROR_EINVAL.into(),
        }
    }
}

//! FFmpeg's log. It explains failures far better than the error codes do, so what a call logs is
//! kept for the error message instead of being printed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::sys;
use super::text;

/// How a `va_list` is passed to a function.
#[cfg(all(target_arch = "x86_64", not(windows)))]
type Arguments = *mut sys::__va_list_tag;
#[cfg(not(all(target_arch = "x86_64", not(windows))))]
type Arguments = sys::va_list;

/// The first lines name the cause; later ones are its consequences.
const KEPT_LINES: usize = 8;

const CONCEALING: &str = "concealing ";

thread_local! {
    /// The level and text of what this thread's latest call logged.
    static LINES: RefCell<Vec<(c_int, String)>> = const { RefCell::new(Vec::new()) };
}

static INSTALL: Once = Once::new();

/// Leaves FFmpeg's log to this program. Call it before the first job; later it does nothing.
///
/// FFmpeg has one log for a whole process, and otherwise the first job takes it over. Without the log, errors give
/// fewer reasons, and damage that FFmpeg only remarks on goes unreported, such as a Matroska file's early end.
pub fn leave_ffmpeg_log() {
    INSTALL.call_once(|| ());
}

/// Starts afresh for the next call.
pub fn start_capture() {
    // SAFETY: `record` may be called from any thread.
    INSTALL.call_once(|| unsafe { sys::av_log_set_callback(Some(record)) });
    LINES.with_borrow_mut(Vec::clear);
}

/// The first error that this thread's latest call logged, whether or not it failed.
pub fn last_error() -> Option<String> {
    LINES.with_borrow(|lines| lines.iter().find(|(level, _)| *level <= sys::AV_LOG_ERROR).map(|(_, line)| line.clone()))
}

/// The warnings and errors that this thread's latest call logged.
pub fn last_warnings() -> Vec<String> {
    LINES.with_borrow(|lines| lines.iter().map(|(_, line)| line.clone()).collect())
}

unsafe extern "C" fn record(source: *mut c_void, level: c_int, format: *const c_char, arguments: Arguments) {
    // The high bits choose a colour.
    let level = level & 0xff;
    // Damage that ends a slice early is not an error to the decoder, which only remarks on mending it.
    // SAFETY: the format is a terminated string.
    let mends = || level == sys::AV_LOG_INFO && unsafe { text(format) }.starts_with(CONCEALING);
    if level > sys::AV_LOG_WARNING && !mends() {
        return;
    }
    let mut buffer = [0; 512];
    // SAFETY: FFmpeg's own arguments, and a buffer of the length given, which it terminates.
    let line = unsafe {
        sys::av_log_format_line2(source, level, format, arguments, buffer.as_mut_ptr(), buffer.len() as c_int, &mut 0);
        text(buffer.as_ptr())
    };
    let line = line.trim().trim_end_matches('.').replace(char::is_control, " ");
    log::debug!("FFmpeg: {line}");
    #[cfg(not(ffmpeg_6_0))]
    // SAFETY: FFmpeg's own argument.
    unsafe {
        DamageLog::note(source, &line)
    };
    // This fails only while the thread ends, when no one is left to ask.
    let _ = LINES.try_with(|lines| {
        let mut lines = lines.borrow_mut();
        if lines.len() < KEPT_LINES && !line.is_empty() {
            lines.push((level, line));
        }
    });
}

/// The packets that a decoder's threads have complained of. In FFmpeg 5 that is the only sure sign
/// of damage: a frame's flags are copied before the thread that decodes it has set them.
pub struct DamageLog(usize);

/// The numbers of damaged packets, by the key of their log.
static DAMAGED: Mutex<BTreeMap<usize, Vec<u64>>> = Mutex::new(BTreeMap::new());

impl DamageLog {
    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let key = NEXT.fetch_add(1, Ordering::Relaxed);
        DAMAGED.lock().insert(key, Vec::new());
        Self(key)
    }

    /// What the decoder's `opaque` field must hold. It is a number, and is never dereferenced.
    pub fn key(&self) -> *mut c_void {
        std::ptr::without_provenance_mut(self.0)
    }

    /// The numbers of the packets since the last call.
    pub fn take(&self) -> Vec<u64> {
        DAMAGED.lock().get_mut(&self.0).map(std::mem::take).unwrap_or_default()
    }

    /// # Safety
    /// `source` is null, or begins with a pointer to its class.
    #[cfg(not(ffmpeg_6_0))]
    unsafe fn note(source: *mut c_void, line: &str) {
        // Decoders log harmless things as errors too.
        let is_damage = [CONCEALING, "error while decoding MB", "slice CRC mismatch", "Error parsing NAL unit"]
            .iter()
            .any(|start| line.starts_with(start));
        // SAFETY: the caller's promise; an object of this class is a codec context, which its own thread is using.
        if is_damage
            && !source.is_null()
            && unsafe { *source.cast::<*const sys::AVClass>() == sys::avcodec_get_class() }
        {
            let decoder = source.cast::<sys::AVCodecContext>();
            let (key, packet) = unsafe { ((*decoder).opaque.addr(), (*decoder).reordered_opaque) };
            DAMAGED.lock().entry(key).and_modify(|packets| packets.push(packet as u64));
        }
    }
}

impl Drop for DamageLog {
    fn drop(&mut self) {
        DAMAGED.lock().remove(&self.0);
    }
}

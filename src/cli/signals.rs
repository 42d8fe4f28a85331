//! Turns SIGINT and SIGTERM into cancelling, and into the exit status.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::SIGINT;

use crate::api::Cancel;
use crate::error::error;

/// How long a job has to tidy up. A driver or an encoder can block for longer, and since nothing
/// is ever published half done, leaving without them is safe.
const GRACE: Duration = Duration::from_millis(1200);

/// The last signal received, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// A handle that the signals cancel. Until the first call they end the process as usual.
pub(super) fn cancel() -> Cancel {
    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    CANCEL.get_or_init(watch).clone()
}

/// From now on the signals are only noted.
#[cfg(unix)]
pub(super) fn listen() {
    for signal in [SIGINT, signal_hook::consts::SIGTERM] {
        if let Err(cause) = signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize) {
            log::debug!("cannot handle signal {signal}: {cause}");
        }
    }
}

/// The console's own events, since the C runtime forgets a handler after each signal.
#[cfg(windows)]
pub(super) fn listen() {
    if let Err(cause) = ctrlc::set_handler(|| RECEIVED.store(SIGINT as usize, Ordering::Relaxed)) {
        log::debug!("cannot handle Ctrl-C: {cause}");
    }
}

fn watch() -> Cancel {
    listen();
    let cancel = Cancel::new();
    let handle = cancel.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(Duration::from_millis(25));
            if let Some(status) = exit_status() {
                handle.cancel();
                thread::sleep(GRACE);
                let advice = "any finished chunks are kept, and the same command resumes from them";
                super::logger::failure(&error!(Cancelled, "interrupted; {advice}"));
                signal_hook::low_level::exit(status.into());
            }
        }
    });
    cancel
}

/// The shell's status for the signal that was received, if any.
pub(super) fn exit_status() -> Option<u8> {
    match RECEIVED.load(Ordering::Relaxed) {
        0 => None,
        signal => Some(128 + signal as u8),
    }
}

//! Making files last on file systems that differ in what they allow.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};

/// Tries of a rename after the first. The pauses double from 10 ms, so they add up to 40 or 5 seconds.
const RENAME_RETRIES: usize = if cfg!(windows) { 12 } else { 9 };

/// Waits until a file is on disk, as far as its file system can promise that.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // There `sync_all` is `F_FULLFSYNC`, which SMB refuses though it has `fsync`.
    #[cfg(target_vendor = "apple")]
    let synced = synced.or_else(|cause| if is_unsupported(&cause) { Ok(rustix::fs::fsync(file)?) } else { Err(cause) });
    synced.or_else(|cause| if is_unsupported(&cause) { Ok(()) } else { Err(cause) })
}

/// Makes a folder's new names outlast a power cut. Windows and some network file systems cannot.
pub(crate) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| sync(&folder));
}

/// Whether the file system lacks the call. Any other failure of a sync can mean that data is lost.
fn is_unsupported(cause: &io::Error) -> bool {
    #[cfg(unix)]
    let codes = {
        use rustix::io::Errno;
        [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY].map(Errno::raw_os_error)
    };
    // ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    #[cfg(not(unix))]
    let codes = [1, 50];
    cause.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Renames, and waits for a virus scanner or an indexer that holds the new file, here or on a file server.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(10)).with_max_times(RENAME_RETRIES);
    (|| fs::rename(from, to)).retry(pauses).when(is_held).call()
}

fn is_held(cause: &io::Error) -> bool {
    // ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION.
    let is_shared = cfg!(windows) && matches!(cause.raw_os_error(), Some(32 | 33));
    is_shared
        || matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy)
}

//! Locks on a work folder, which end with their process however that ends.

use std::fs::{File, TryLockError};
use std::io::ErrorKind::NotFound;
use std::path::Path;

use crate::error::Result;
use crate::events;
use crate::job::files::access::Access;
use crate::job::files::paths::cannot;

/// Takes the lock of this name until the file is closed. `None` if another process has it, or is just
/// removing the folder.
pub(super) fn lock(folder: &Path, name: &str, exclusive: bool) -> Result<Option<File>> {
    let path = folder.join(name);
    let file = match File::options().read(true).write(true).create(true).truncate(false).open(&path) {
        Err(cause) if cause.kind() == NotFound && !path.is_symlink() && !folder.is_symlink() => return Ok(None),
        file => file.map_err(|cause| cannot("write", &path, &cause))?,
    };
    // It is empty.
    let _ = Access::of([folder]).limit(&path);
    let is_ours = match if exclusive { file.try_lock() } else { file.try_lock_shared() } {
        // The last holder may have removed the file meanwhile.
        Ok(()) => has_name(&file, &path),
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(cause)) => {
            // No two processes write to the same file, so the worst that can happen is that one fails.
            events::warn!("{} cannot be locked ({cause}), so do not start this job twice at once", folder.display());
            true
        }
    };
    Ok(is_ours.then_some(file))
}

#[cfg(unix)]
fn has_name(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|file| crate::job::files::paths::identity(path) == Some((file.dev(), file.ino())))
}

#[cfg(not(unix))]
fn has_name(_file: &File, path: &Path) -> bool {
    path.exists()
}

//! Locks on a work folder, which end with their process however that ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::error::{Result, ensure};
use crate::job::destination::{cannot, identity};

/// Takes the lock of this name until the file is closed, or refuses at once.
pub(super) fn lock(folder: &Path, name: &str, exclusive: bool) -> Result<File> {
    let path = folder.join(name);
    let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
    let file = file.map_err(|cause| cannot("write", &path, &cause))?;
    let before = identity(&path);
    let busy = match if exclusive { file.try_lock() } else { file.try_lock_shared() } {
        // The last holder may have removed the file meanwhile.
        Ok(()) => before.is_none() || identity(&path) != before,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(cause)) => {
            log::warn!("{} cannot be locked ({cause}), so do not start this job twice at once", folder.display());
            false
        }
    };
    ensure!(!busy, Output, "another upframe is already working on {}; wait for it, or stop it", folder.display());
    Ok(file)
}

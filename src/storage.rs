//! Making files last on file systems that differ in what they allow.

use std::fs::File;
use std::io;

/// Waits until a file is on disk, as far as its file system can promise that.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

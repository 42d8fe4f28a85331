//! Standard output.

use std::io::{self, Write};

use crate::error::{Result, bail};

/// Writes to standard output. Unlike `print!`, it does not panic when the reader has gone.
pub(super) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => bail!(Output, "standard output: {cause}"),
        _ => Ok(()),
    }
}

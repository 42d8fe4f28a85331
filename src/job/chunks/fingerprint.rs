//! Telling whether an input is still the one that the work was done on.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::job::destination::files_named;

/// An input is fingerprinted by this many pieces, evenly spread, because reading all of a film
/// would delay every start.
const PIECES: u64 = 32;
const PIECE_BYTES: u64 = 64 << 10;

/// For telling between runs. A small file counts by its content alone. Larger ones and numbered pictures are
/// not read in full, so their times of change count too.
pub(super) fn fingerprint(input: &Path) -> Result<String> {
    digest(input, true)
}

/// An input as it was when a run began. The run opens it again by its name, for more decoders and the join.
pub(in crate::job) struct Witness {
    input: PathBuf,
    digest: String,
}

impl Witness {
    /// Times of change do not count, so that a mere `touch` cannot fail a job at its end.
    pub fn of(input: &Path) -> Result<Self> {
        Ok(Self { input: input.into(), digest: digest(input, false)? })
    }

    pub fn check(&self) -> Result<()> {
        let same = digest(&self.input, false)? == self.digest;
        ensure!(same, Input, "{} has changed during the job; put the old file back to go on", self.input.display());
        Ok(())
    }
}

fn digest(input: &Path, with_times: bool) -> Result<String> {
    let mut hash = Sha256::new();
    for (number, path) in files_named(input).iter().enumerate() {
        let mut add = || -> io::Result<()> {
            let metadata = fs::metadata(path)?;
            hash.update(metadata.len().to_le_bytes());
            if with_times && (number > 0 || metadata.len() > PIECES * PIECE_BYTES) {
                hash.update(
                    metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().to_le_bytes(),
                );
            }
            if number == 0 {
                let mut file = File::open(path)?;
                let stride = (metadata.len().saturating_sub(PIECE_BYTES) / (PIECES - 1)).max(PIECE_BYTES);
                for piece in 0..PIECES {
                    file.seek(SeekFrom::Start(piece * stride))?;
                    io::copy(&mut file.by_ref().take(PIECE_BYTES), &mut hash)?;
                }
            }
            Ok(())
        };
        add().map_err(|cause| unreadable(path, &cause))?;
    }
    Ok(format!("{:x}", hash.finalize()))
}

pub(super) fn unreadable(input: &Path, cause: &io::Error) -> Error {
    Error::unreadable(ErrorKind::Input, input.display(), cause)
}

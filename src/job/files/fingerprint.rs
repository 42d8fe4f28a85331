//! Telling whether an input is still the one that the work was done on.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};
use sha2::{Digest, Sha256};

use super::paths::files_named;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::media::InputOptions;
use crate::model::sha256_hex;
use crate::pipeline::Cancel;

/// An input of up to this size is hashed in about a second.
const SMALL_BYTES: u64 = 256 << 20;
/// [`InputGuard::poll`] rests this many times as long as it worked, which matters for many numbered pictures.
const POLL_REST: u32 = 20;
const PIECES: u64 = 32;
const PIECE_BYTES: u64 = 64 << 10;

/// An input as it was when a run began. Clones share it.
///
/// Its digest covers every byte. Its stamp covers sizes and times, and is cheap: the input is hashed again only
/// when the stamp changes, so that a mere `touch` loses no work.
#[derive(Clone)]
pub(crate) struct InputGuard(Arc<Mutex<State>>);

struct State {
    /// `None` for a pipe or a device.
    input: Option<PathBuf>,
    reading: InputOptions,
    /// Hashing a whole film would take longer than a short cut from it, so the stamp is the digest.
    by_stamp: bool,
    stamp: String,
    /// A large input is hashed only once the job is known to be possible.
    digest: Option<String>,
    /// A change counts even if it is undone, since frames may have been read meanwhile.
    failure: Option<Error>,
    next_poll: Instant,
    cancel: Cancel,
}

impl InputGuard {
    /// Call this before the input is opened. `memo` is an earlier run's [`Self::memo`], or anything else.
    pub fn new(input: &Path, reading: &InputOptions, memo: &str, cancel: &Cancel) -> Self {
        let is_stream = input == "-" || fs::metadata(input).is_ok_and(|file| !file.is_file() && !file.is_dir());
        let files = if is_stream { Vec::new() } else { files_of(input, reading) };
        let bytes: u64 = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum();
        let mut state = State {
            input: (!files.is_empty()).then(|| input.into()),
            reading: reading.clone(),
            by_stamp: bytes > SMALL_BYTES && reading.duration.is_some(),
            stamp: stamp(&files),
            digest: None,
            failure: None,
            next_poll: Instant::now(),
            cancel: cancel.clone(),
        };
        let remembered = memo.split(' ').next().filter(|digest| state.memo(digest) == memo).map(String::from);
        state.digest = remembered.or_else(|| (bytes <= SMALL_BYTES).then(|| state.hash(&files).ok()).flatten());
        Self(Arc::new(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn digest(&self) -> Result<String> {
        self.check()?;
        Ok(self.state().digest.clone().unwrap_or_default())
    }

    /// Spares a later run the hashing, for as long as the stamp stays the same.
    pub fn memo(&self) -> String {
        let state = self.state();
        state.digest.as_ref().map(|digest| state.memo(digest)).unwrap_or_default()
    }

    /// Fails if the input is not as it was, or has ever been seen not to be.
    pub fn check(&self) -> Result<()> {
        let mut state = self.state();
        if state.failure.is_none() {
            state.failure = state.compare().err();
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// A [`Self::check`] that is cheap enough for every frame. It catches a change that is later undone.
    pub fn poll(&self) -> Result<()> {
        let is_due = Instant::now() >= self.state().next_poll;
        if is_due { self.check() } else { Ok(()) }
    }
}

impl State {
    fn memo(&self, digest: &str) -> String {
        format!("{digest} {}", sha256_hex(&[format!("{digest} {} {}", self.stamp, self.by_stamp)]))
    }

    fn compare(&mut self) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        let (began, files) = (Instant::now(), files_of(input, &self.reading));
        let stamp = stamp(&files);
        self.next_poll = began + began.elapsed() * POLL_REST;
        if stamp == self.stamp && self.digest.is_some() {
            return Ok(());
        }
        if files.is_empty() {
            return Err(Error::unreadable(ErrorKind::Input, input.display(), "it has been moved or removed"));
        }
        if self.digest.is_none() && !self.by_stamp {
            log::info!("reading {} once, to notice if it changes", input.display());
        }
        let digest = self.hash(&files)?;
        let same = match &self.digest {
            Some(first) => *first == digest,
            None => self::stamp(&files) == self.stamp,
        };
        ensure!(same, Input, "{} has changed during the job; put the old file back to go on", input.display());
        (self.stamp, self.digest) = (stamp, Some(digest));
        Ok(())
    }

    fn hash(&self, files: &[PathBuf]) -> Result<String> {
        if self.by_stamp {
            return Ok(stamp(files));
        }
        let mut hash = Sha256::new();
        for path in files {
            let unreadable = |cause| unreadable(path, &cause);
            let mut file = io::BufReader::with_capacity(1 << 18, File::open(path).map_err(unreadable)?);
            let mut length = 0;
            while let bytes @ 1.. = io::copy(&mut file.by_ref().take(16 << 20), &mut hash).map_err(unreadable)? {
                self.cancel.check()?;
                length += bytes;
            }
            hash.update(length.to_le_bytes());
        }
        Ok(format!("{:x}", hash.finalize()))
    }
}

fn files_of(input: &Path, reading: &InputOptions) -> Vec<PathBuf> {
    [files_named(input), reading.later_parts(input)].concat()
}

pub(crate) fn stamp(files: &[PathBuf]) -> String {
    let mut hash = Sha256::new();
    for file in files.iter().filter_map(|file| fs::metadata(file).ok()) {
        hash.update(file.len().to_le_bytes());
        for time in [file.modified().ok(), last_touched(&file)].into_iter().flatten() {
            hash.update(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_le_bytes());
        }
    }
    format!("{:x}", hash.finalize())
}

/// When a file was last written or put in its place. Unlike its time of modification, a copy does not keep this.
pub(crate) fn last_touched(file: &fs::Metadata) -> Option<std::time::SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let since = std::time::Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        UNIX_EPOCH.checked_add(since)
    }
    #[cfg(not(unix))]
    file.created().ok().max(file.modified().ok())
}

/// A hash of a file's size and of 2 MiB spread over it. It tells files apart, but can miss an edit.
pub(crate) fn sample(file: &Path) -> Result<String> {
    sample_of(&[file.into()], false)
}

/// What format 1 of the work folder knows of its input.
pub(crate) fn format_1_fingerprint(input: &Path) -> Result<String> {
    sample_of(&files_named(input), true)
}

fn sample_of(files: &[PathBuf], with_times: bool) -> Result<String> {
    let mut hash = Sha256::new();
    for (number, path) in files.iter().enumerate() {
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

pub(crate) fn unreadable(input: &Path, cause: &io::Error) -> Error {
    Error::unreadable(ErrorKind::Input, input.display(), cause)
}

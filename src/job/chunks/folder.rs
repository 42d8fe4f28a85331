//! The work folder beside an output.
//!
//! | Name | What it is |
//! | --- | --- |
//! | `lock` | Held exclusively by a whole job or a plan, and shared by those who run chunks or join them |
//! | `join-lock` | Held exclusively by a join |
//! | `job.json` | The [`Manifest`]; renamed `joined.json` just before the output gets its name |
//! | `START_END_FRAMES.chunk` | A finished chunk |
//! | `ended-early` | The message, if the input turned out to be cut short |
//! | `SHA256.safetensors` | A planned job's models |
//! | `tmp-*` | Anything not yet complete |
//!
//! Files appear only by rename, after a sync, so a kill at any moment leaves a folder that resumes.

use std::fs::{self, File};
use std::io::{ErrorKind as IoKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::lock::lock;
use super::{Chunk, END, Manifest, Span};
use crate::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::job::destination::{Destination, cannot, rename};
use crate::media::{self, Target};
use crate::model::sha256_hex;
use crate::pipeline::Cancel;

const EXTENSION: &str = "upframe";
const LOCK: &str = "lock";
const JOIN_LOCK: &str = "join-lock";
const MANIFEST: &str = "job.json";
const JOINED: &str = "joined.json";
const ENDED_EARLY: &str = "ended-early";
const TEMPORARY: &str = "tmp-";
const WHOLE: &str = "tmp-output";

/// File systems stop at 255 bytes.
const LONGEST_NAME: usize = 240;

/// A locked work folder. Dropping it removes whatever is its holder's and not worth keeping.
pub(in crate::job) struct WorkFolder {
    pub path: PathBuf,
    role: Role,
    locks: Vec<File>,
}

/// What a folder is opened for, which decides who else may have it open.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::job) enum Role {
    /// Nobody else may.
    Owner,
    Chunks,
    /// Those who run chunks may, because one that hangs never lets go.
    Join,
}

/// What earlier runs left.
#[derive(PartialEq)]
pub(in crate::job) enum Earlier {
    /// Perhaps some chunks, of this same job.
    Unfinished,
    /// The output itself; the run was killed while it cleared up. `frames` counts the chunks that it had not
    /// yet removed.
    Finished { frames: u64 },
}

impl WorkFolder {
    pub fn beside(output: &Path) -> PathBuf {
        let mut name = output.file_name().unwrap_or_default().to_owned();
        if name.len() > LONGEST_NAME {
            name = sha256_hex(&[name.as_encoded_bytes()]).into();
        }
        name.extend([".", EXTENSION].map(AsRef::<std::ffi::OsStr>::as_ref));
        output.with_file_name(name)
    }

    pub fn is_named(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == EXTENSION)
    }

    /// Creates the folder if need be, and locks it exclusively.
    pub fn claim(destination: &Destination) -> Result<Self> {
        let path = Self::beside(&destination.path);
        match fs::create_dir(&path) {
            Err(cause) if cause.kind() != IoKind::AlreadyExists => Err(cannot("write", &destination.path, &cause)),
            _ => Self::open(&path, Role::Owner),
        }
    }

    pub fn open(path: &Path, role: Role) -> Result<Self> {
        let mut locks = vec![lock(path, LOCK, role == Role::Owner)?];
        if role == Role::Join {
            locks.push(lock(path, JOIN_LOCK, true)?);
        }
        Ok(Self { path: path.into(), role, locks })
    }

    /// Reads a folder's manifest without locking it. `None` if there is none.
    pub fn manifest(folder: &Path) -> Result<Option<Manifest>> {
        for path in [MANIFEST, JOINED].map(|name| folder.join(name)) {
            match fs::read(&path) {
                Ok(bytes) => return Manifest::parse(&bytes).map(Some).map_err(|error| error.within(path.display())),
                Err(cause) if matches!(cause.kind(), IoKind::NotFound | IoKind::NotADirectory) => {}
                Err(cause) => return Err(cannot("read", &path, &cause)),
            }
        }
        Ok(None)
    }

    /// Clears up after a join that was killed when the output had its name, and says whether there was one.
    /// Numbered pictures get their names one by one, so some may still be waiting.
    pub fn complete_join(&self, destination: &Destination) -> Result<bool> {
        if self.has(JOINED) && self.whole().is_dir() {
            destination.move_pictures(&self.whole())?;
        }
        let joined = self.has(JOINED) && !self.has(WHOLE) && !destination.existing().is_empty();
        if joined {
            self.clear();
        }
        Ok(joined)
    }

    /// Makes the folder serve this job, or one without chunks. Chunks of another job are never used,
    /// and are discarded only with leave to overwrite.
    pub fn adopt(&self, job: Option<&Manifest>, destination: &Destination) -> Result<Earlier> {
        let stored = Self::manifest(&self.path);
        let conflict = match (&stored, job) {
            (Ok(Some(stored)), Some(job)) => Some(stored.differences(job).join(" and "))
                .filter(|differences| !differences.is_empty())
                .map(|differences| format!("{differences} changed since")),
            (Ok(Some(_)), None) => Some("this run would not use chunks".to_owned()),
            (Ok(None), _) => Some("its description is missing".to_owned()),
            (Err(error), _) => Some(error.to_string()),
        };
        let frames = self.listed(&(0..END))?.iter().map(|chunk| chunk.frames).sum();
        if self.complete_join(destination)? && conflict.is_none() {
            return Ok(Earlier::Finished { frames });
        }
        destination.check_free()?;
        match conflict {
            Some(conflict) => self.discard(&conflict, destination.overwrite)?,
            None => self.reopen()?,
        }
        if let Some(job) = job.filter(|_| !self.has(MANIFEST)) {
            self.save(job)?;
        }
        Ok(Earlier::Unfinished)
    }

    fn discard(&self, conflict: &str, overwrite: bool) -> Result<()> {
        if self.has_chunks() || Self::manifest(&self.path).is_ok_and(|job| job.is_some_and(|job| job.is_planned())) {
            let situation = format!("{} holds unfinished work, but {conflict}", self.path.display());
            ensure!(overwrite, Output, "{situation}. Run the earlier command to resume it, or pass -y to start afresh");
            log::warn!("{situation}, so it is discarded");
        }
        self.clear();
        ensure!(!self.has_chunks(), Output, "cannot remove the old chunks in {}", self.path.display());
        Ok(())
    }

    /// Takes back a join that did not get as far as naming the output.
    fn reopen(&self) -> Result<()> {
        if self.has(JOINED) {
            rename(&self.path.join(JOINED), &self.path.join(MANIFEST))?;
        }
        self.remove(|name| name.starts_with(TEMPORARY));
        Ok(())
    }

    pub fn save(&self, job: &Manifest) -> Result<()> {
        self.write(MANIFEST, &job.to_bytes()?)
    }

    pub fn model_name(sha256: &str) -> String {
        format!("{sha256}.safetensors")
    }

    pub fn note_early_end(&self, error: &Error) -> Result<()> {
        self.write(ENDED_EARLY, error.to_string().as_bytes())
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (temporary, path) = (self.temporary()?, self.path.join(name));
        let written = File::create(&temporary)
            .and_then(|mut file| file.write_all(bytes).and_then(|()| crate::storage::sync(&file)));
        written.map_err(|cause| cannot("write", &path, &cause))?;
        rename(&temporary, &path)
    }

    /// A name that no other process has, on any machine. The file is made by its writer, so that it
    /// gets the usual permissions.
    pub fn temporary(&self) -> Result<TempPath> {
        let name = tempfile::Builder::new().prefix(TEMPORARY).rand_bytes(16).make_in(&self.path, |_| Ok(()));
        Ok(name.map_err(|cause| cannot("write in", &self.path, &cause))?.into_temp_path())
    }

    /// Where the complete output is made.
    pub fn whole(&self) -> PathBuf {
        self.path.join(WHOLE)
    }

    /// Checks a chunk that has been written and synced, and gives it its name.
    pub fn publish(&self, written: &Path, span: &Span, frames: u64) -> Result<()> {
        let name = self.path.display();
        let found = media::check_chunk(written)?;
        let found = found.ok_or_else(|| error!(Output, "{name}: a chunk does not read back as it was written"))?;
        ensure!(
            found == frames,
            Output,
            "{name}: the encoder kept only {found} of {frames} frames; change its options, or accept that with --chunk-frames 0"
        );
        let end = if span.end == END { "end".to_owned() } else { format!("{:012}", span.end) };
        rename(written, &self.path.join(format!("{:012}_{end}_{frames}.chunk", span.start)))
    }

    /// The chunks that reach into a span, in order and without overlaps, going by their names.
    pub fn listed(&self, within: &Span) -> Result<Vec<Chunk>> {
        let names = self.names().map_err(|cause| cannot("read", &self.path, &cause))?;
        let mut chunks: Vec<Chunk> = names.iter().filter_map(|name| self.chunk_named(name)).collect();
        chunks.sort_by_key(|chunk| (chunk.span.start, chunk.span.end));
        chunks.dedup_by(|later, earlier| later.span.start < earlier.span.end);
        chunks.retain(|chunk| chunk.span.start < within.end && within.start < chunk.span.end);
        Ok(chunks)
    }

    /// The same, each read through. Those that are cut short or damaged are removed; one that merely cannot
    /// be read is an error.
    pub fn finished(&self, within: &Span, cancel: &Cancel) -> Result<Vec<Chunk>> {
        let mut sound = Vec::new();
        for chunk in self.listed(within)? {
            cancel.check()?;
            if media::check_chunk(&chunk.path)? == Some(chunk.frames) {
                sound.push(chunk);
            } else {
                log::warn!("{} is incomplete or damaged, and has to be made again", chunk.path.display());
                match fs::remove_file(&chunk.path) {
                    Err(cause) if cause.kind() != IoKind::NotFound => {
                        return Err(cannot("remove", &chunk.path, &cause));
                    }
                    _ => {}
                }
            }
        }
        Ok(sound)
    }

    fn chunk_named(&self, name: &str) -> Option<Chunk> {
        let [start, end, frames] = name.strip_suffix(".chunk")?.split('_').collect::<Vec<_>>()[..] else { return None };
        let span = start.parse().ok()?..if end == "end" { END } else { end.parse().ok()? };
        Some(Chunk { span, frames: frames.parse().ok()?, path: self.path.join(name) })
    }

    /// Makes the output from chunks that cover the whole job, and empties the folder.
    pub fn join(&self, target: &Target, chunks: &[Chunk], destination: &Destination, stop: media::Stop) -> Result<()> {
        let seamless = chunks.windows(2).all(|pair| pair[0].span.end == pair[1].span.start);
        if !seamless || chunks.last().is_none_or(|last| last.span.end != END) {
            bail!(Output, "chunks are missing from {}", self.path.display());
        }
        self.reopen()?;
        let paths: Vec<PathBuf> = chunks.iter().map(|chunk| chunk.path.clone()).collect();
        media::join(target, &paths, &self.whole(), stop)?;
        let ended_early = match fs::read(self.path.join(ENDED_EARLY)) {
            Ok(message) => Some(error!(Input, "{}", String::from_utf8_lossy(&message))),
            Err(cause) if cause.kind() == IoKind::NotFound => None,
            Err(cause) => return Err(cannot("read", &self.path.join(ENDED_EARLY), &cause)),
        };
        if ended_early.is_none() {
            destination.check_free()?;
            rename(&self.path.join(MANIFEST), &self.path.join(JOINED))?;
        }
        let published = destination.publish(&self.whole(), ended_early);
        if !self.has(WHOLE) {
            self.clear();
        }
        published
    }

    /// Tells the user that a failed job's work is not lost.
    pub fn with_advice(&self, error: Error) -> Error {
        if !self.has_chunks() || error.kind() == ErrorKind::Usage {
            return error;
        }
        let advice =
            format!("Finished chunks are kept in {}; run the same command again to resume", self.path.display());
        Error::new(error.kind(), format!("{error}. {advice}"))
    }

    /// Removes our files but the locks, and the manifest last, since it explains the others.
    fn clear(&self) {
        let is_model = |name: &str| name.strip_suffix(".safetensors").is_some_and(|sha256| sha256.len() == 64);
        self.remove(|name| self.chunk_named(name).is_some());
        self.remove(|name| name.starts_with(TEMPORARY) || name == ENDED_EARLY || is_model(name));
        self.remove(|name| name == MANIFEST || name == JOINED);
    }

    fn remove(&self, chosen: impl Fn(&str) -> bool) {
        for path in self.names().into_iter().flatten().filter(|name| chosen(name)).map(|name| self.path.join(name)) {
            let is_pictures = path.ends_with(WHOLE) && path.is_dir();
            if let Err(cause) = if is_pictures { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
                log::warn!("{}", cannot("remove", &path, &cause));
            }
        }
    }

    fn names(&self) -> std::io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    fn has_chunks(&self) -> bool {
        self.names().into_iter().flatten().any(|name| name.ends_with(".chunk"))
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // With `joined.json`, whether the joined file is still here tells how far the join got.
        if self.role == Role::Chunks || self.has(JOINED) {
            return;
        }
        self.remove(|name| name == WHOLE || self.role == Role::Owner && name.starts_with(TEMPORARY));
        let planned = Self::manifest(&self.path).map_or(true, |job| job.is_some_and(|job| job.is_planned()));
        if !planned && !self.has_chunks() {
            self.clear();
            self.remove(|name| name == LOCK || name == JOIN_LOCK);
            // Over NFS, a removed file stays in its folder while it is open.
            self.locks.clear();
            // This fails, as it should, if anything that is not ours has been put there.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

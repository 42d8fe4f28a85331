//! The work folder beside an output.
//!
//! | Name | What it is |
//! | --- | --- |
//! | `lock` | Held exclusively by a whole job or a plan, and shared by those who run chunks or join them |
//! | `join-lock` | Held exclusively by a join |
//! | `job.json` | The [`Manifest`]; renamed `joined.json` just before the output gets its name |
//! | `joined-sample` | What the output is known by, from then on |
//! | `plan` | A planned job's [chunks](super::plan) |
//! | `input-stamp` | The input's [memo](InputGuard::memo) |
//! | `*.chunk`, `*.faults` | [Finished chunks](super::store) |
//! | `kept-*` | An output in one piece that could not be given its name |
//! | `SHA256.safetensors` | A planned job's [models](super::models) |
//! | `tmp-*` | Anything not yet complete |
//!
//! Files appear only by rename, after a sync, so a kill at any moment leaves a folder that resumes.

use std::fs::{self, File};
use std::io::{ErrorKind as IoKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::lock::lock;
use super::manifest::Manifest;
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::events;
use crate::job::files::access::Access;
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::InputGuard;
use crate::job::files::paths::{cannot, followed, rename, work_folder_of};
use crate::job::render::decoder_source::END;

const LOCK: &str = "lock";
const JOIN_LOCK: &str = "join-lock";
pub(super) const MANIFEST: &str = "job.json";
pub(super) const JOINED: &str = "joined.json";
pub(super) const JOINED_SAMPLE: &str = "joined-sample";
pub(super) const PLAN: &str = "plan";
pub(super) const FAULTS: &str = ".faults";
const INPUT_STAMP: &str = "input-stamp";
/// The message, if the input turned out to be cut short.
pub(super) const FORMAT_1_ENDED_EARLY: &str = "ended-early";
const TEMPORARY: &str = "tmp-";
/// The joined output. While it is being written, its name goes on with random letters.
pub(super) const WHOLE: &str = "tmp-output";

/// A locked work folder. Dropping it removes whatever is its holder's and not worth keeping.
pub(crate) struct WorkFolder {
    pub path: PathBuf,
    pub(super) role: Role,
    locks: Vec<File>,
}

/// What a folder is opened for, which decides who else may have it open.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// Nobody else may.
    Owner,
    Chunks,
    /// Those who run chunks may, because one that hangs never lets go.
    Join,
}

/// What earlier runs left.
#[derive(PartialEq)]
pub(crate) enum Earlier {
    /// Perhaps some chunks, of this same job.
    Unfinished,
    /// The output itself; the run was killed while it cleared up. `frames` counts the chunks that it had not
    /// yet removed.
    Finished { frames: u64 },
}

/// Why the work in a folder cannot be used.
struct Conflict {
    reason: String,
    /// What would resume the work, if anything can.
    remedy: Option<&'static str>,
    /// The work is only a trial cut of what is now asked for.
    is_trial: bool,
}

impl WorkFolder {
    /// Creates the folder if need be, and locks it exclusively.
    pub fn claim(destination: &Destination) -> Result<Self> {
        Self::try_claim(destination)?.ok_or_else(|| busy(&work_folder_of(&destination.path)))
    }

    /// The same, but `None` while another process has it.
    pub fn try_claim(destination: &Destination) -> Result<Option<Self>> {
        let path = work_folder_of(&destination.path);
        if let Err(cause) = fs::create_dir(&path)
            && cause.kind() != IoKind::AlreadyExists
        {
            return Err(cannot("write", &destination.path, &cause));
        }
        // A file system without modes is reported when the output gets its name.
        let _ = destination.access().limit(&path);
        Ok(lock(&path, LOCK, true)?.map(|lock| Self { path, role: Role::Owner, locks: vec![lock] }))
    }

    /// Opens a planned job's folder, which other processes share.
    pub fn open(path: &Path, role: Role) -> Result<Self> {
        ensure!(path.exists(), Output, "{} has been removed", path.display());
        let mut locks = vec![lock(path, LOCK, false)?.ok_or_else(|| busy(path))?];
        if role == Role::Join {
            locks.push(lock(path, JOIN_LOCK, true)?.ok_or_else(|| busy(path))?);
        }
        Ok(Self { path: path.into(), role, locks })
    }

    /// The memo of the input that an earlier run left beside this output, if any.
    pub fn memo(output: &Path) -> String {
        fs::read_to_string(work_folder_of(&followed(output)).join(INPUT_STAMP)).unwrap_or_default()
    }

    pub fn save_memo(&self, guard: &InputGuard) -> Result<()> {
        let memo = guard.memo().into_bytes();
        if self.read(INPUT_STAMP)?.as_ref() == Some(&memo) { Ok(()) } else { self.write(INPUT_STAMP, &memo) }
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

    /// Makes the folder serve this job, or one without chunks. Chunks of another job are never used, and are
    /// discarded only with leave to overwrite. `in_batch` also discards a trial, and what nothing can resume,
    /// because there -y would redo every other file too.
    pub fn adopt(&self, job: Option<&Manifest>, destination: &Destination, in_batch: bool) -> Result<Earlier> {
        let conflict = self.conflict(job)?;
        let frames = self.listed(&(0..END))?.iter().map(|chunk| chunk.frames).sum();
        if self.complete_join(destination)? && conflict.is_none() {
            return Ok(Earlier::Finished { frames });
        }
        destination.check_free()?;
        match conflict {
            Some(conflict) => {
                let is_useless = conflict.remedy.is_none() || conflict.is_trial;
                self.discard(conflict, destination.overwrite || in_batch && is_useless)?;
            }
            None => self.reopen()?,
        }
        job.map_or(Ok(()), |job| self.describe(job))?;
        Ok(Earlier::Unfinished)
    }

    fn conflict(&self, job: Option<&Manifest>) -> Result<Option<Conflict>> {
        let earlier_command = Some("Run the earlier command");
        let (stored, mut is_trial) = (Self::manifest(&self.path), false);
        if let (Ok(Some(stored)), Some(job)) = (&stored, job) {
            is_trial = stored.spec.is_cut() && !job.spec.is_cut() && !stored.is_planned();
        }
        let (reason, remedy) = match (stored, job) {
            (Ok(Some(stored)), Some(job)) => match &stored.differences(job)?[..] {
                [] => return Ok(None),
                [only @ ("the input" | "the encoder's version")] => {
                    (format!("{only} changed since"), Some("Put the earlier one back"))
                }
                all => (format!("{} changed since", all.join(" and ")), earlier_command),
            },
            (Ok(Some(_)), None) => ("this run would not use chunks".to_owned(), earlier_command),
            (Ok(None), _) => ("its description is missing".to_owned(), None),
            (Err(error), _) if error.kind() == ErrorKind::Output => return Err(error),
            (Err(error), _) => {
                let reason = error.to_string();
                let remedy = reason.contains(Manifest::NEWER).then_some("Use the release that began it");
                (reason, remedy)
            }
        };
        Ok(Some(Conflict { reason, remedy, is_trial }))
    }

    fn discard(&self, Conflict { reason, remedy, .. }: Conflict, allowed: bool) -> Result<()> {
        if self.has_chunks() || Self::manifest(&self.path).is_ok_and(|job| job.is_some_and(|job| job.is_planned())) {
            let situation = format!("{} holds unfinished work, but {reason}", self.path.display());
            let resuming = remedy.map(|remedy| format!(" {remedy} to resume it.")).unwrap_or_default();
            ensure!(allowed, Output, "{situation}.{resuming} To start afresh, delete that folder or pass -y");
            events::warn!("{situation}, so it is discarded");
        }
        self.clear();
        ensure!(!self.has_chunks(), Output, "cannot remove the old chunks in {}", self.path.display());
        Ok(())
    }

    /// Takes back a join that did not get as far as naming the output.
    pub(super) fn reopen(&self) -> Result<()> {
        if self.has(JOINED) {
            rename(&self.path.join(JOINED), &self.path.join(MANIFEST))?;
        }
        self.remove(|name| name.starts_with(TEMPORARY) || name == JOINED_SAMPLE);
        Ok(())
    }

    /// Saves the manifest of the job that the folder serves, unless the one that is there holds a plan or is as good.
    pub fn describe(&self, job: &Manifest) -> Result<()> {
        let stays = |stored: Manifest| stored.is_planned() || stored.version == job.version;
        if Self::manifest(&self.path).ok().flatten().is_some_and(stays) { Ok(()) } else { self.save(job) }
    }

    pub(super) fn save(&self, job: &Manifest) -> Result<()> {
        self.write(MANIFEST, &job.to_bytes()?)
    }

    /// `None` if there is no such file.
    pub(super) fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match fs::read(self.path.join(name)) {
            Err(cause) if cause.kind() == IoKind::NotFound => Ok(None),
            bytes => bytes.map(Some).map_err(|cause| cannot("read", &self.path.join(name), &cause)),
        }
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (temporary, path) = (self.temporary()?, self.path.join(name));
        let written = File::create(&temporary)
            .and_then(|mut file| file.write_all(bytes).and_then(|()| crate::storage::sync(&file)));
        written.map_err(|cause| cannot("write", &path, &cause))?;
        rename(&temporary, &path)
    }

    /// An empty file that no other process has, on any machine.
    pub fn temporary(&self) -> Result<TempPath> {
        self.create(TEMPORARY, false)
    }

    /// Where the complete output is made. It is removed when the folder is dropped.
    pub fn draft(&self, destination: &Destination) -> Result<PathBuf> {
        self.create(WHOLE, destination.numbered)?.keep().map_err(|cause| cannot("write in", &self.path, &cause.error))
    }

    fn create(&self, prefix: &str, is_folder: bool) -> Result<TempPath> {
        let create = |path: &Path| if is_folder { fs::create_dir(path) } else { File::create_new(path).map(drop) };
        let name = tempfile::Builder::new().prefix(prefix).rand_bytes(16).make_in(&self.path, create);
        let path = name.map_err(|cause| cannot("write in", &self.path, &cause))?.into_temp_path();
        // The folder's own mode already keeps others out.
        let _ = Access::of([&self.path]).limit(&path);
        Ok(path)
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
    pub fn clear(&self) {
        let is_model = |name: &str| name.strip_suffix(".safetensors").is_some_and(|sha256| sha256.len() == 64);
        self.remove(|name| self.chunk_named(name).is_some());
        self.remove(|name| name.starts_with(TEMPORARY) || name.ends_with(FAULTS) || is_model(name));
        self.remove(|name| [PLAN, INPUT_STAMP, JOINED_SAMPLE, FORMAT_1_ENDED_EARLY].contains(&name));
        self.remove(|name| name == MANIFEST || name == JOINED);
    }

    fn remove(&self, chosen: impl Fn(&str) -> bool) {
        for path in self.names().into_iter().flatten().filter(|name| chosen(name)).map(|name| self.path.join(name)) {
            let is_pictures =
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(WHOLE)) && path.is_dir();
            if let Err(cause) = if is_pictures { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
                events::warn!("{}", cannot("remove", &path, &cause));
            }
        }
    }

    pub(super) fn names(&self) -> std::io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    fn has_chunks(&self) -> bool {
        self.names().into_iter().flatten().any(|name| name.ends_with(".chunk"))
    }
}

fn busy(folder: &Path) -> Error {
    error!(Output, "another upframe is already working on {}; wait for it, or stop it", folder.display())
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // With `joined.json`, whether the joined file is still here tells how far the join got.
        if self.role == Role::Chunks || self.has(JOINED) {
            return;
        }
        self.remove(|name| name.starts_with(WHOLE) || self.role == Role::Owner && name.starts_with(TEMPORARY));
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

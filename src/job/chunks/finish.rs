//! From a work folder to an output that has its name.

use std::fs;
use std::path::{Path, PathBuf};

use super::chunk::{Chunk, gaps, whole_job};
use super::folder::{FORMAT_1_ENDED_EARLY, JOINED, JOINED_SAMPLE, MANIFEST, WHOLE};
use super::folder::{Role, WorkFolder};
use crate::error::{Error, Result, ensure};
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::{InputGuard, sample};
use crate::job::files::paths::rename;
use crate::job::files::provenance::Provenance;
use crate::job::render::decoder_source::Faults;
use crate::media::{self, Input, Target};
use crate::model::sha256_hex;

impl WorkFolder {
    /// Makes the output from chunks that cover the whole job, and empties the folder.
    pub fn join(
        &self,
        (input, guard): (&Input, &InputGuard),
        (target, destination): (&Target, &Destination),
        chunks: &[Chunk],
        stop: media::Stop,
    ) -> Result<Faults> {
        ensure!(gaps(&whole_job(input), chunks).is_empty(), Output, "chunks are missing from {}", self.path.display());
        self.reopen()?;
        let mut faults = self.faults(chunks)?;
        if let Some(message) = self.read(FORMAT_1_ENDED_EARLY)? {
            faults.ended_early = Some(String::from_utf8_lossy(&message).into());
        }
        let (draft, whole) = (self.draft(destination)?, self.path.join(WHOLE));
        let paths: Vec<_> = chunks.iter().map(|chunk| chunk.path.clone()).collect();
        let joined = media::join(target, &paths, &draft, &|| stop() || guard.poll().is_err());
        guard.check().and(joined)?;
        faults.warn_of_damage(&destination.input);

        if let Some(error) = faults.early_end() {
            let published = destination.publish(&draft, Some(error));
            if !draft.exists() {
                self.clear();
            }
            return published.map(|()| faults);
        }
        let is_planned = Self::manifest(&self.path)?.is_some_and(|job| job.is_planned());
        let provenance = destination.provenance.clone().or(is_planned.then_some(Provenance::Plan));
        self.write(JOINED_SAMPLE, sample_all(&destination.files_in(&draft)?)?.as_bytes())?;
        Destination { provenance, ..destination.clone() }.prepare(&draft)?;
        rename(&draft, &whole)?;
        rename(&self.path.join(MANIFEST), &self.path.join(JOINED))?;
        destination.commit(&whole)?;
        self.clear();
        Ok(faults)
    }

    /// Clears up after a join that was killed when the output had its name, and says whether there was one.
    /// Numbered pictures get their names one by one, so some may still be waiting.
    pub fn complete_join(&self, destination: &Destination) -> Result<bool> {
        let whole = self.path.join(WHOLE);
        if !self.has(JOINED) || whole.is_file() {
            return Ok(false);
        }
        let waiting = if whole.exists() { destination.files_in(&whole)? } else { Vec::new() };
        let files = [waiting, destination.existing()].concat();
        // Pictures may have been lost since. Or the joined file, and the one that it was to replace is still there.
        let is_joined = |joined: Vec<u8>| sample_all(&files).is_ok_and(|found| found.as_bytes() == joined);
        if files.is_empty() || !self.read(JOINED_SAMPLE)?.is_none_or(is_joined) {
            return Ok(false);
        }
        if whole.exists() {
            destination.commit(&whole)?;
        }
        self.clear();
        Ok(true)
    }

    /// Clears up after a run that was killed once this job's output, or its first picture, had its name. `false` if
    /// pictures have been lost since.
    pub fn complete_delivery(&self, destination: &Destination) -> Result<bool> {
        if self.has(JOINED) {
            return self.complete_join(destination);
        }
        let drafts = self.names().into_iter().flatten().filter(|name| name.starts_with(WHOLE) && destination.numbered);
        drafts.map(|name| self.path.join(name)).try_for_each(|draft| destination.commit(&draft))?;
        Ok(true)
    }

    /// Refuses an existing output that is not this folder's own, before a large input is hashed for nothing.
    pub fn check_free(&self, destination: &Destination) -> Result<()> {
        if self.has(JOINED) { Ok(()) } else { destination.check_free() }
    }

    /// Publishes an output that was made in one piece. Nothing could make it again quickly, so it is kept
    /// here if it cannot have its name.
    pub fn deliver(mut self, draft: &Path, destination: &Destination, ended_early: Option<Error>) -> Result<()> {
        let error = match destination.publish(draft, ended_early) {
            Err(error) if draft.exists() => error,
            outcome => return outcome,
        };
        let extension = destination.path.extension().filter(|_| !destination.numbered).unwrap_or_default();
        let mut names = (1..).map(|number| self.path.join(format!("kept-{number}")).with_extension(extension));
        // No later run removes a file of this name.
        let kept = names.find(|name| !name.exists()).filter(|name| fs::rename(draft, name).is_ok());
        if kept.is_none() {
            // In this role, dropping the folder removes nothing.
            self.role = Role::Chunks;
        }
        let kept = kept.as_deref().unwrap_or(draft).display();
        Err(Error::new(error.kind(), format!("{error}. The finished output is kept as {kept}")))
    }
}

/// The same for these files in any order, and under any names.
fn sample_all(files: &[PathBuf]) -> Result<String> {
    let mut samples = files.iter().map(|file| sample(file)).collect::<Result<Vec<_>>>()?;
    samples.sort();
    Ok(sha256_hex(&samples))
}

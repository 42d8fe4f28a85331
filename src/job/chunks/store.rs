//! The finished chunks in a work folder.
//!
//! A chunk is named `START_END_FRAMES.chunk`. If its part of the input had faults, the name ends in
//! `_HASH.chunk`, and `HASH.faults` describes them. A chunk without its description is made again, so no lost
//! file can hide that the input was damaged or cut short.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use super::chunk::Chunk;
use super::folder::{FAULTS, WorkFolder};
use crate::error::{Result, ensure, error};
use crate::events;
use crate::job::files::paths::{cannot, rename};
use crate::job::render::decoder_source::Faults;
use crate::job::render::decoder_source::{END, Span};
use crate::media;
use crate::model::sha256_hex;
use crate::pipeline::Cancel;

fn hash(bytes: &[u8]) -> String {
    sha256_hex(&[bytes])[..16].to_owned()
}

impl WorkFolder {
    /// Checks a chunk that has been written and synced, and gives it its name.
    pub fn publish(&self, written: &Path, span: &Span, frames: u64, faults: &Faults) -> Result<()> {
        let name = self.path.display();
        let found = media::check_chunk(written)?;
        let found = found.ok_or_else(|| error!(Output, "{name}: a chunk does not read back as it was written"))?;
        ensure!(
            found == frames,
            Output,
            "{name}: the encoder kept only {found} of {frames} frames; change its options"
        );
        let end = if span.end == END { "end".to_owned() } else { format!("{:012}", span.end) };
        let mut stem = format!("{:012}_{end}_{frames}", span.start);
        if *faults != Faults::default() {
            let bytes = serde_json::to_vec(faults).map_err(|cause| error!(Internal, "cannot note damage: {cause}"))?;
            self.write(&(hash(&bytes) + FAULTS), &bytes)?;
            stem += &format!("_{}", hash(&bytes));
        }
        let path = self.path.join(stem + ".chunk");
        // A file that cannot be renamed can often still be read, and a chunk's checksum exposes half a copy.
        rename(written, &path).or_else(|error| fs::copy(written, &path).map(drop).map_err(|_| error))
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
            if media::check_chunk(&chunk.path)? == Some(chunk.frames) && self.faults_of(&chunk)?.is_some() {
                sound.push(chunk);
            } else {
                events::warn!("{} is incomplete or damaged, and has to be made again", chunk.path.display());
                match fs::remove_file(&chunk.path) {
                    Err(cause) if cause.kind() != NotFound => return Err(cannot("remove", &chunk.path, &cause)),
                    _ => {}
                }
            }
        }
        Ok(sound)
    }

    /// What was wrong with the input under these chunks, which are in order.
    pub fn faults(&self, chunks: &[Chunk]) -> Result<Faults> {
        let mut faults = Faults::default();
        for chunk in chunks {
            let lost = || error!(Output, "{}: its note of damage is lost", chunk.path.display());
            faults.append(self.faults_of(chunk)?.ok_or_else(lost)?);
        }
        Ok(faults)
    }

    /// `None` if their description is missing or damaged.
    fn faults_of(&self, chunk: &Chunk) -> Result<Option<Faults>> {
        let Some(expected) = &chunk.faults else { return Ok(Some(Faults::default())) };
        let bytes = self.read(&format!("{expected}{FAULTS}"))?.filter(|bytes| hash(bytes) == *expected);
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(super) fn chunk_named(&self, name: &str) -> Option<Chunk> {
        let mut parts = name.strip_suffix(".chunk")?.splitn(4, '_');
        let (start, end, frames) = (parts.next()?, parts.next()?, parts.next()?);
        let span = start.parse().ok()?..if end == "end" { END } else { end.parse().ok()? };
        let faults = parts.next().map(String::from);
        Some(Chunk { span, frames: frames.parse().ok()?, faults, path: self.path.join(name) })
    }
}

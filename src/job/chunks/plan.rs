//! The chunks that `upframe plan` lays out.
//!
//! The file has a line for each: a checksum, a space and JSON. All lines are padded to one length, so that a
//! chunk's line is found without reading the others.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::chunk::Planned;
use super::folder::PLAN;
use super::folder::WorkFolder;
use super::manifest::Manifest;
use crate::error::{Error, ErrorKind, Result, error};

fn line(json: &str, number: usize, chunks: usize) -> String {
    format!("{:08x} {json}", crc32fast::hash(format!("{number} {chunks} {json}").as_bytes()))
}

impl WorkFolder {
    /// Writes the plan, and then the manifest with its size.
    pub fn save_plan(&self, manifest: &mut Manifest, plan: &[Planned]) -> Result<()> {
        let mut lines = Vec::new();
        for (number, chunk) in plan.iter().enumerate() {
            let json =
                serde_json::to_string(chunk).map_err(|cause| error!(Internal, "cannot write a plan: {cause}"))?;
            lines.push(line(&json, number, plan.len()));
        }
        let width = lines.iter().map(String::len).max().unwrap_or(0);
        let padded: String =
            lines.iter().flat_map(|line| [line.clone(), " ".repeat(width - line.len()) + "\n"]).collect();
        self.write(PLAN, padded.as_bytes())?;
        (manifest.chunks, manifest.source_frames) = (plan.len(), plan.iter().map(|chunk| chunk.source_frames).sum());
        self.save(manifest)
    }

    /// The planned chunks with these numbers, which must be below `manifest.chunks`.
    pub fn planned(&self, manifest: &Manifest, numbers: Range<usize>) -> Result<Vec<Planned>> {
        if let Some(chunks) = manifest.format_1_plan.get(numbers.clone()) {
            return Ok(chunks.to_vec());
        }
        let path = self.path.join(PLAN);
        let read = || -> io::Result<Option<Vec<Planned>>> {
            let mut file = File::open(&path)?;
            let width = file.metadata()?.len() / manifest.chunks as u64;
            file.seek(SeekFrom::Start(width * numbers.start as u64))?;
            let mut bytes = Vec::new();
            file.take(width * numbers.len() as u64).read_to_end(&mut bytes)?;
            let text = String::from_utf8_lossy(&bytes);
            let mut lines = text.lines().map(str::trim_end);
            let parse = |number| {
                let stored = lines.next()?;
                let (_, json) = stored.split_once(' ')?;
                serde_json::from_str(json).ok().filter(|_| line(json, number, manifest.chunks) == stored)
            };
            Ok(numbers.map(parse).collect())
        };
        match read() {
            Ok(Some(chunks)) => Ok(chunks),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(Error::unreadable(ErrorKind::Input, path.display(), cause))
            }
            _ => Err(error!(
                Input,
                "{} is missing or damaged; plan the job again, which keeps its chunks",
                path.display()
            )),
        }
    }
}

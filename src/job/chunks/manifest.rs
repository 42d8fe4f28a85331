//! `job.json`: what a work folder's chunks were made from, and how.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Span, encoder_name};
use crate::error::{Result, ensure, error};
use crate::frame::Format;
use crate::job::destination::{Destination, files_named};
use crate::job::spec::{Setup, Spec};
use crate::media::{Position, Target};
use crate::model::{self, Model};

/// Of the whole work folder. Every later release must go on reading every version.
const VERSION: u32 = 1;

/// An input is fingerprinted by this many pieces, evenly spread, because reading all of a film
/// would delay every start.
const PIECES: u64 = 32;
const PIECE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::job) struct Manifest {
    version: u32,
    input: Name,
    input_fingerprint: String,
    /// A name in the folder that holds the work folder.
    output: Name,
    pub overwrite: bool,
    pub spec: Spec,
    /// The SHA-256 of each model's file.
    pub upscaler: Option<String>,
    pub interpolator: Option<String>,
    /// What the encoding options came to.
    encoder: String,
    format: Format,
    /// The chunks that `upframe plan` laid out, if it did.
    pub plan: Vec<Planned>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::job) struct Planned {
    pub span: Span,
    pub source_frames: u64,
    /// Where to begin decoding.
    pub position: Position,
}

/// A path, as text unless it is no valid Unicode.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Name {
    Text(String),
    Raw(OsString),
}

impl Name {
    pub fn new(path: impl Into<OsString>) -> Self {
        path.into().into_string().map_or_else(Self::Raw, Self::Text)
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Raw(raw) => raw.as_ref(),
        }
    }
}

impl Manifest {
    pub fn new(input: &Path, destination: &Destination, setup: &Setup, target: &Target) -> Result<Self> {
        let checksum = |model: Option<&Model>| {
            model.map(|model| model::file::to_bytes(model).map(|bytes| model::sha256_hex(&[bytes]))).transpose()
        };
        Ok(Self {
            version: VERSION,
            input: Name::new(std::path::absolute(input).map_err(|cause| unreadable(input, &cause))?),
            input_fingerprint: fingerprint(input)?,
            output: Name::new(destination.path.file_name().unwrap_or_default()),
            overwrite: destination.overwrite,
            spec: setup.spec.clone(),
            upscaler: checksum(setup.networks.upscaler.as_deref())?,
            interpolator: checksum(setup.networks.interpolator.as_deref())?,
            encoder: encoder_name(target),
            format: target.format(),
            plan: Vec::new(),
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |cause| error!(Input, "is damaged: {cause}");
        let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        ensure!(version <= VERSION, Input, "has format version {version}, which needs a newer upframe");
        let manifest: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        let output = manifest.output.path();
        ensure!(output.file_name() == Some(output.as_os_str()), Input, "is damaged: its output is not a plain name");
        Ok(manifest)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(|cause| error!(Internal, "cannot describe the job: {cause}"))
    }

    pub fn input(&self) -> &Path {
        self.input.path()
    }

    pub fn output(&self, work_folder: &Path) -> PathBuf {
        work_folder.with_file_name(self.output.path())
    }

    /// What keeps the chunks of one from being used for the other.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let mut differences = self.spec.differences(&other.spec);
        if self.input_fingerprint != other.input_fingerprint {
            differences.push("the input");
        }
        if (&self.upscaler, &self.interpolator) != (&other.upscaler, &other.interpolator) {
            differences.push("the model");
        }
        if differences.is_empty() && (&self.encoder, self.format) != (&other.encoder, other.format) {
            differences.push("the encoder or its pixel format");
        }
        differences
    }

    pub fn check_input(&self) -> Result<()> {
        let same = fingerprint(self.input())? == self.input_fingerprint;
        ensure!(same, Input, "{} has changed since the job was planned; plan it again", self.input().display());
        Ok(())
    }

    /// Another machine's FFmpeg may lack the encoder, and choose a different one.
    pub fn check_target(&self, target: &Target) -> Result<()> {
        let encoder = encoder_name(target);
        ensure!(
            (&encoder, target.format()) == (&self.encoder, self.format),
            Usage,
            "the job was planned for {}, but this machine would encode differently ({}); give all machines the same FFmpeg",
            self.encoder,
            target.describe()
        );
        Ok(())
    }
}

/// A small file counts by its content alone. Larger ones and numbered pictures are not read in full,
/// so their times of change count too.
fn fingerprint(input: &Path) -> Result<String> {
    let files = files_named(input);
    let mut hash = Sha256::new();
    for (number, path) in files.iter().enumerate() {
        let mut add = || -> io::Result<()> {
            let metadata = fs::metadata(path)?;
            hash.update(metadata.len().to_le_bytes());
            if number > 0 || metadata.len() > PIECES * PIECE_BYTES {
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

fn unreadable(input: &Path, cause: &io::Error) -> crate::Error {
    error!(Input, "cannot read {}: {cause}", input.display())
}

//! `job.json`: what a work folder's chunks were made from, and how.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::{fingerprint, unreadable};
use super::{Span, encoder_name};
use crate::error::{Result, ensure, error};
use crate::frame::Format;
use crate::job::destination::Destination;
use crate::job::spec::{Setup, Spec};
use crate::media::{Position, Target};
use crate::model::{self, Model};

/// Of the whole work folder. Every later release must go on reading every version.
const VERSION: u32 = 1;

/// A field that this release does not know may change the frames, so it is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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
    /// [`Target::check`]'s. Chunks with different ones cannot be joined.
    encoder_signature: Option<String>,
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
    pub fn new(
        input: &Path,
        destination: &Destination,
        setup: &Setup,
        target: &Target,
        encoder_signature: &str,
    ) -> Result<Self> {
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
            encoder_signature: Some(encoder_signature.into()),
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
        let manifest: Self = serde_json::from_slice(bytes)
            .map_err(|cause| error!(Input, "is damaged, or needs a newer upframe: {cause}"))?;
        let output = manifest.output.path();
        ensure!(output.file_name() == Some(output.as_os_str()), Input, "is damaged: its output is not a plain name");
        Ok(manifest)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(|cause| error!(Internal, "cannot describe the job: {cause}"))
    }

    pub fn is_planned(&self) -> bool {
        !self.plan.is_empty()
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
        if differences.is_empty() && other.encoder_signature.as_ref().is_some_and(|other| !self.is_signed(other)) {
            differences.push("the encoder's version");
        }
        differences
    }

    fn is_signed(&self, signature: &str) -> bool {
        self.encoder_signature.as_ref().is_none_or(|own| own == signature)
    }

    /// Opens the encoder, which a machine that only joins need not be able to.
    pub fn check_encoder(&self, target: &Target) -> Result<()> {
        ensure!(
            self.is_signed(&target.signature()?),
            Usage,
            "this machine's {} is another version than the job was planned with; give all machines the same FFmpeg",
            self.encoder
        );
        Ok(())
    }

    pub fn check_input(&self) -> Result<()> {
        let same = fingerprint(self.input())? == self.input_fingerprint;
        ensure!(same, Input, "{} has changed since the job was planned; plan it again with -y", self.input().display());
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

//! `job.json`: what a work folder's chunks were made from, and how.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chunk::Planned;
use crate::error::{Result, ensure, error};
use crate::frame::Format;
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::{InputGuard, format_1_fingerprint, unreadable};
use crate::job::render::setup::Setup;
use crate::job::render::spec::Spec;
use crate::media::Target;
use crate::model;
use crate::pipeline::{Models, NamedModel};

/// The work folder's format. Every later release must go on reading every version.
const VERSION: u32 = 2;

/// A field that this release does not know may change the frames, so it is refused.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(super) version: u32,
    /// Covers the other fields. Format 1 has none.
    #[serde(default, skip_serializing)]
    checksum: Option<u32>,
    input: Name,
    /// The input's digest. Format 1 has a hash of samples and times.
    input_fingerprint: String,
    /// A name in the folder that holds the work folder.
    output: Name,
    pub overwrite: bool,
    pub spec: Spec,
    /// The names of the models' sources.
    #[serde(default)]
    models: PerModel,
    /// In a planned job, the SHA-256 of each model's file in the work folder.
    #[serde(default)]
    pub(super) model_files: PerModel,
    #[serde(default, rename = "upscaler", skip_serializing)]
    format_1_upscaler: Option<String>,
    #[serde(default, rename = "interpolator", skip_serializing)]
    format_1_interpolator: Option<String>,
    /// The models themselves, unless this was read from a file.
    #[serde(skip)]
    loaded: Models,
    /// What the encoding options came to.
    encoder: String,
    format: Format,
    /// [`Target::check`]'s. Chunks with different ones cannot be joined.
    encoder_signature: String,
    /// How many chunks `upframe plan` laid out, if it did, and the source frames in them.
    #[serde(default)]
    pub chunks: usize,
    #[serde(default)]
    pub source_frames: u64,
    #[serde(default, rename = "plan", skip_serializing)]
    pub(super) format_1_plan: Vec<Planned>,
    /// The input has timestamps. Format 1 may hold a frame rate beside them, which did nothing.
    #[serde(skip)]
    is_timed: bool,
}

/// One string for each of a job's models.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PerModel {
    pub stages: Vec<String>,
    pub interpolator: Option<String>,
}

impl PerModel {
    pub fn of(models: &Models, string: impl Fn(&NamedModel) -> Result<String>) -> Result<Self> {
        let stages = models.stages.iter().map(&string).collect::<Result<_>>()?;
        Ok(Self { stages, interpolator: models.interpolator.as_ref().map(&string).transpose()? })
    }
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
    /// What the error says of a manifest that is in a later format.
    pub(super) const NEWER: &str = "which needs a newer upframe";

    pub fn new(
        input: &Path,
        guard: &InputGuard,
        destination: &Destination,
        setup: &Setup,
        target: &Target,
        encoder_signature: &str,
    ) -> Result<Self> {
        Ok(Self {
            version: VERSION,
            checksum: None,
            input: Name::new(std::path::absolute(input).map_err(|cause| unreadable(input, &cause))?),
            input_fingerprint: guard.digest()?,
            output: Name::new(destination.path.file_name().unwrap_or_default()),
            overwrite: destination.overwrite,
            spec: setup.spec.clone(),
            models: PerModel::of(&setup.models, |named| Ok(named.name.clone()))?,
            model_files: PerModel::default(),
            format_1_upscaler: None,
            format_1_interpolator: None,
            loaded: setup.models.clone(),
            encoder: target.encoder_name(),
            format: target.format(),
            encoder_signature: encoder_signature.into(),
            chunks: 0,
            source_frames: 0,
            format_1_plan: Vec::new(),
            is_timed: !setup.input.is_untimed(),
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |cause| error!(Input, "is damaged: {cause}");
        let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        ensure!(version <= VERSION, Input, "has format version {version}, {}", Self::NEWER);
        let mut manifest: Self = serde_json::from_slice(bytes)
            .map_err(|cause| error!(Input, "is damaged, or needs a newer upframe: {cause}"))?;
        if version > 1 || manifest.checksum.is_some() {
            let is_whole = manifest.checksum == Some(checksum(serde_json::from_slice(bytes).map_err(damaged)?));
            ensure!(is_whole, Input, "is damaged: its checksum is wrong");
        } else {
            let stages = manifest.format_1_upscaler.take().into_iter().collect();
            manifest.model_files = PerModel { stages, interpolator: manifest.format_1_interpolator.take() };
            manifest.chunks = manifest.format_1_plan.len();
            manifest.source_frames = manifest.format_1_plan.iter().map(|chunk| chunk.source_frames).sum();
        }
        let output = manifest.output.path();
        ensure!(output.file_name() == Some(output.as_os_str()), Input, "is damaged: its output is not a plain name");
        Ok(manifest)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let write = || {
            // Through text, so that the checksum is of the numbers as they will be read.
            let mut fields: Value = serde_json::from_slice(&serde_json::to_vec(self)?)?;
            fields["checksum"] = checksum(fields.clone()).into();
            serde_json::to_vec_pretty(&fields)
        };
        write().map_err(|cause| error!(Internal, "cannot describe the job: {cause}"))
    }

    pub fn is_planned(&self) -> bool {
        self.chunks > 0
    }

    pub fn input(&self) -> &Path {
        self.input.path()
    }

    pub fn output(&self, work_folder: &Path) -> PathBuf {
        work_folder.with_file_name(self.output.path())
    }

    /// What keeps the chunks of one from being used for the other.
    pub fn differences(&self, other: &Self) -> Result<Vec<&'static str>> {
        let mut differences = self.frame_differences(
            (other.input(), &other.input_fingerprint, other.is_timed),
            &other.spec,
            &other.loaded,
        )?;
        if differences.is_empty() && (&self.encoder, self.format) != (&other.encoder, other.format) {
            differences.push("the encoder or its pixel format");
        }
        if differences.is_empty() && self.encoder_signature != other.encoder_signature {
            differences.push("the encoder's version");
        }
        Ok(differences)
    }

    /// Whether a job would make the same frames, whatever its encoder.
    pub fn has_frames_of(&self, input: &Path, guard: &InputGuard, setup: &Setup) -> Result<bool> {
        let input = (input, &*guard.digest()?, !setup.input.is_untimed());
        Ok(self.frame_differences(input, &setup.spec, &setup.models)?.is_empty())
    }

    /// The input comes with its digest, and whether it has timestamps.
    fn frame_differences(
        &self,
        input: (&Path, &str, bool),
        other: &Spec,
        models: &Models,
    ) -> Result<Vec<&'static str>> {
        let ((input, digest, is_timed), mut spec) = (input, self.spec.clone());
        spec.reading.frame_rate.take_if(|_| is_timed);
        let mut differences = spec.differences(other);
        differences.extend((!self.is_of(input, digest)?).then_some("the input"));
        differences.extend((!self.has_models(models)?).then_some("the model"));
        Ok(differences)
    }

    fn is_of(&self, input: &Path, digest: &str) -> Result<bool> {
        Ok(self.input_fingerprint == if self.version == 1 { format_1_fingerprint(input)? } else { digest.to_owned() })
    }

    /// Format 1 knows a model by the hash of its serialised form, and not by its source.
    fn has_models(&self, models: &Models) -> Result<bool> {
        if self.version > 1 {
            return Ok(self.models == PerModel::of(models, |named| Ok(named.name.clone()))?);
        }
        let hash = |named: &NamedModel| Ok(model::sha256_hex(&[model::file::to_bytes(&named.model)?]));
        Ok(self.model_files == PerModel::of(models, hash)?)
    }

    /// With the encoder that `-c auto` found when the job was planned.
    pub fn settled_spec(&self) -> Spec {
        let mut spec = self.spec.clone();
        spec.writing
            .codec
            .iter_mut()
            .filter(|name| *name == crate::media::AUTO)
            .for_each(|name| name.clone_from(&self.encoder));
        spec
    }

    /// Opens the encoder, which a machine that only joins need not be able to.
    pub fn check_encoder(&self, target: &Target) -> Result<()> {
        ensure!(
            self.encoder_signature == target.signature()?,
            Usage,
            "this machine's {} is another version than the job was planned with; give all machines the same FFmpeg",
            self.encoder
        );
        Ok(())
    }

    pub fn check_input(&self, guard: &InputGuard) -> Result<()> {
        let same = self.is_of(self.input(), &guard.digest()?)?;
        ensure!(same, Input, "{} has changed since the job was planned; plan it again with -y", self.input().display());
        Ok(())
    }

    /// Another machine's FFmpeg may lack the encoder, and choose a different one.
    pub fn check_target(&self, target: &Target) -> Result<()> {
        let encoder = target.encoder_name();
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

/// The encoder's signature is left out: it is compared with the encoder's own, so damage to it is noticed there.
fn checksum(mut fields: Value) -> u32 {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| name != "checksum" && name != "encoder_signature");
    }
    fields.sort_all_objects();
    crc32fast::hash(fields.to_string().as_bytes())
}

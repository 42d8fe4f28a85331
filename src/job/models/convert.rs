//! Converting a model: to upframe's own file, to ONNX, or to keep it under a name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::describe::{licence, summary};
use super::loader::fetching;
use crate::error::{Result, ensure};
pub(crate) use crate::import::ImportOptions;
pub use crate::import::ValueRange;
pub(crate) use crate::import::added::remove;
use crate::import::{Named, added};
use crate::job::report::{Cancel, Observer};
pub(crate) use crate::model::MAX_SCALE;
use crate::model::{Kind, Model, cache, file};
use crate::{export, gpu, import};

pub(crate) struct Conversion {
    pub source: OsString,
    pub import: ImportOptions,
    pub unclipped: bool,
    pub licence: Option<String>,
    pub overwrite: bool,
    pub offline: bool,
}

impl Conversion {
    /// Writes the file or, if the output is `-`, gives its bytes.
    pub fn write(self, output: &Path, cancel: &Cancel, observer: Observer<'_>) -> Result<Option<Vec<u8>>> {
        let source = import::find(&self.source)?;
        let to_stdout = output == Path::new("-");
        ensure!(
            to_stdout || !source.reads(output),
            Usage,
            "{} is the model being converted; choose another output",
            output.display()
        );
        let is_named =
            |wanted: &str| output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        ensure!(
            output.extension().is_none() || is_named("safetensors") || is_named("onnx"),
            Usage,
            "{}: convert writes only safetensors and ONNX, so end the name in .safetensors or .onnx",
            output.display()
        );
        if !to_stdout && output.symlink_metadata().is_ok() {
            ensure!(output.is_file(), Output, "{} is not a regular file; name the file to write", output.display());
            ensure!(self.overwrite, Output, "{} exists; add -y to replace it", output.display());
        }
        let model = self.load(&source, cancel, observer)?;
        let bytes = if is_named("onnx") { export::onnx::to_bytes(&model)? } else { file::to_checked_bytes(&model)? };
        if to_stdout {
            return Ok(Some(bytes));
        }
        // A link is written through, not replaced.
        file::write(&bytes, &output.canonicalize().unwrap_or_else(|_| output.to_owned()))?;
        log::info!("wrote {}: {}", output.display(), summary(&model));
        Ok(None)
    }

    /// Keeps the model under `name`, and gives its file.
    pub fn add(self, name: &str, cancel: &Cancel, observer: Observer<'_>) -> Result<PathBuf> {
        let source = import::find(&self.source)?;
        let path = added::place(name, import::reserved(name).is_some(), self.overwrite)?;
        let mut model = self.load(&source, cancel, observer)?;
        model.licence = licence(&model);
        cache::save(&model, &path)?;
        let option = if let Kind::Interpolate { .. } = model.kind { "--interp-model" } else { "-m" };
        log::info!("added {}; use it with {option} {name}", summary(&model));
        Ok(path)
    }

    fn load(self, source: &Named, cancel: &Cancel, observer: Observer<'_>) -> Result<Model> {
        let mut model = fetching(self.offline, cancel, observer, |fetch| source.load(None, &self.import, fetch))?;
        if model.kind == Kind::Shaders {
            gpu::check_shaders(&model.shaders)?;
        }
        let is_upscaler = matches!(model.kind, Kind::Upscale { .. });
        ensure!(is_upscaler || !self.unclipped, Usage, "--unclipped is only for upscaling networks");
        model.unclipped |= self.unclipped;
        model.licence = self.licence.or(model.licence);
        Ok(model)
    }
}

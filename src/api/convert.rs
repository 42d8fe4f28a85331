//! Converting a model.

use std::path::Path;

use crate::error::{Result, ensure};
use crate::job::models::convert::{Conversion, ImportOptions, MAX_SCALE, ValueRange};
use crate::job::report::{Cancel, catching};

/// The options of `upframe convert`. Start from `ConvertOptions::default()` and set fields.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// The values that the network takes for black and white, if it is not recognised to need others than 0 and 1.
    pub range: Option<ValueRange>,
    /// Enlarges bicubically by this before the network, as SRCNN and VDSR expect.
    pub enlarge_first: Option<u32>,
    /// Lets colours beyond black and white through an upscaler.
    pub unclipped: bool,
    /// The model's licence, to record in the file.
    pub licence: Option<String>,
    /// Replaces the output if it exists.
    pub overwrite: bool,
    /// Never downloads a model.
    pub offline: bool,
}

/// Writes a model file, folder or catalogue name as one file: upframe's own `.safetensors`, or `.onnx`.
pub fn convert(
    source: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ConvertOptions,
    cancel: &Cancel,
) -> Result<()> {
    let ConvertOptions { range, enlarge_first, unclipped, licence, overwrite, offline } = options.clone();
    let is_scale = |times| (1..=MAX_SCALE).contains(&times);
    ensure!(enlarge_first.is_none_or(is_scale), Usage, "--enlarge-first must be from 1 to {MAX_SCALE}");
    ensure!(output.as_ref() != Path::new("-"), Usage, "the output must be a file, ending in .safetensors or .onnx");
    let (source, import) = (source.as_ref().into(), ImportOptions { range, enlarge_first });
    let conversion = Conversion { source, import, unclipped, licence, overwrite, offline };
    catching("converter", || conversion.write(output.as_ref(), cancel, &|_| {}).map(drop))
}

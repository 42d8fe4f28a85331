//! Readers of foreign model formats, each ending in the one graph.

pub(crate) mod added;
mod architectures;
mod builder;
mod files;
mod ifnet;
mod mpv;
mod ncnn;
mod norms;
mod onnx;
mod resolve;
mod rife;
mod state_dict;
#[cfg(test)]
mod tests;
mod torch;
mod upscaler;

use std::path::{Path, PathBuf};

use crate::error::{Result, bail, ensure};
pub(crate) use crate::model::excerpt;
use crate::model::{Kind, MAX_FILE_BYTES, Model, catalogue, file, sha256_hex};
pub(crate) use resolve::{
    BUILT_IN, DEFAULT_INTERPOLATOR, DEFAULT_UPSCALER, FIRST_DEFAULT_UPSCALER, LANCZOS, Named, Wanted, find,
    is_built_in, keep_built_in_names, obtain, reserved, resolve,
};
use state_dict::StateDict;

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImportOptions {
    /// Overrides the range that an upscaler is recognised to need.
    pub range: Option<ValueRange>,
    /// Enlarges the frame this many times before the network, which SRCNN and its kin expect.
    pub enlarge_first: Option<u32>,
}

impl ImportOptions {
    fn ensure_unused(&self, what: &str) -> Result<()> {
        let unused = self.range.is_none() && self.enlarge_first.is_none();
        ensure!(unused, Usage, "--range and --enlarge-first are for an upscaler's original files, not for {what}");
        Ok(())
    }
}

/// The numbers that stand for black and white in a network's input and output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueRange {
    /// 0 to 1.
    Unit,
    /// 0.15 to 0.85, as Real-CUGAN's pro models were trained.
    Narrow,
    /// 0 to 255.
    Bytes,
    /// -1 to 1.
    Signed,
}

impl ValueRange {
    fn factor_and_offset(self) -> (f32, f32) {
        match self {
            Self::Unit => (1.0, 0.0),
            Self::Narrow => (0.7, 0.15),
            Self::Bytes => (255.0, 0.0),
            Self::Signed => (2.0, -1.0),
        }
    }
}

/// Reads a model file of any supported format, or a folder that holds one model. The format is
/// told from the content. The result works for frames of any size.
pub(crate) fn load(path: &Path, options: &ImportOptions) -> Result<Model> {
    let path = files::main_file(path).map_err(|cause| cause.within(path.display()))?;
    let model = read_parts(&path).and_then(|parts| from_parts(&parts, options));
    Ok(mpv::named(model.map_err(|cause| cause.within(path.display()))?, path.file_name().unwrap_or_default()))
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Ncnn,
    Onnx,
    Safetensors,
    Shader,
    Torch,
}

impl Format {
    fn of(bytes: &[u8]) -> Result<Self> {
        files::refuse_stand_in(bytes)?;
        Ok(match bytes {
            // First, because the length that opens a safetensors file can look like any other magic.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            _ if torch::is_checkpoint(bytes) => Self::Torch,
            _ if onnx::is_onnx(bytes) => Self::Onnx,
            _ if ncnn::is_param(&files::opening(bytes)) => Self::Ncnn,
            _ if mpv::is_shader(bytes) => Self::Shader,
            _ => bail!(
                Model,
                "is not a model in a supported format: ncnn .param with .bin, .pth, .pkl, .safetensors, .onnx, \
                 or an mpv shader with //!HOOK lines"
            ),
        })
    }
}

/// The files that make one model with this one, itself included, as [`from_parts`] takes them.
fn part_paths(path: &Path, bytes: &[u8]) -> Result<Vec<PathBuf>> {
    let with_weights = |param: &Path| [param.to_owned(), files::sibling(param, "bin")];
    let rife = ncnn::RIFE_NETS.map(|net| path.with_file_name(net).with_extension("param"));
    Ok(match Format::of(bytes)? {
        Format::Ncnn if rife.iter().any(|param| param == path) && rife.iter().all(|param| param.exists()) => {
            rife.iter().flat_map(|param| with_weights(param)).collect()
        }
        Format::Ncnn => with_weights(path).into(),
        Format::Onnx => {
            let beside = |name| path.with_file_name("").join(name);
            std::iter::once(path.to_owned()).chain(onnx::external_files(bytes)?.into_iter().map(beside)).collect()
        }
        Format::Safetensors | Format::Shader | Format::Torch => vec![path.to_owned()],
    })
}

fn read_parts(path: &Path) -> Result<Vec<Vec<u8>>> {
    let mut bytes = files::read(path)?;
    if path.extension().is_some_and(|extension| extension == "bin") && Format::of(&bytes).is_err() {
        bail!(Model, "ncnn weights need {} beside them", path.with_extension("param").display());
    }
    let paths = part_paths(path, &bytes)?;
    let mut parts: Vec<Vec<u8>> = Vec::new();
    let mut total = 0;
    for part in paths {
        let is_main = part == path && !bytes.is_empty();
        let read = || files::read(&part).map_err(|cause| cause.within(part.display()));
        let bytes = if is_main { std::mem::take(&mut bytes) } else { read()? };
        total += bytes.len() as u64;
        ensure!(total <= MAX_FILE_BYTES, Model, "its files come to more than {} MiB", MAX_FILE_BYTES >> 20);
        parts.push(bytes);
    }
    Ok(parts)
}

/// Whether loading `model` would read `file`.
pub(crate) fn is_part_of(file: &Path, model: &Path) -> bool {
    let parts = files::main_file(model).and_then(|main| part_paths(&main, &files::read(&main)?));
    let Ok(file) = file.canonicalize() else { return false };
    parts.unwrap_or_default().iter().any(|part| part.canonicalize().is_ok_and(|part| part == file))
}

/// Imports a model from the bytes of its files: one file, an ONNX file and its external data, or
/// each `.param` and its `.bin`. Every model passes through here, whether it was named, downloaded or built in.
pub(crate) fn from_parts(parts: &[impl AsRef<[u8]>], options: &ImportOptions) -> Result<Model> {
    let parts: Vec<&[u8]> = parts.iter().map(AsRef::as_ref).collect();
    let (main, last) = (parts[0], parts[parts.len() - 1]);
    let format = Format::of(main)?;
    if format == Format::Safetensors && file::is_converted(main)? {
        options.ensure_unused("a converted model")?;
        return file::from_bytes(main);
    }
    // ncnn graphs of Real-CUGAN pro and se are alike; only the weights tell which range is right.
    let known = catalogue::entry_with_file(last);
    let range = if known.is_some_and(|entry| entry.is_cugan_pro()) { ValueRange::Narrow } else { ValueRange::Unit };
    let mut model = match format {
        Format::Ncnn => ncnn::import(&parts, range, options)?,
        Format::Onnx => onnx::import(&parts, options)?,
        Format::Safetensors => from_state_dict(StateDict::from_safetensors(main)?, options)?,
        Format::Shader => mpv::import(main, options)?,
        Format::Torch => from_state_dict(torch::read(main)?, options)?,
    };
    if let Kind::Interpolate { .. } = model.kind {
        options.ensure_unused("an interpolator")?;
    }
    model.source_sha256 = sha256_hex(&parts);
    model.licence = known.map(|entry| entry.licence.to_owned());
    model.check()?;
    Ok(model)
}

fn from_state_dict(dict: StateDict, options: &ImportOptions) -> Result<Model> {
    if ifnet::is_rife(&dict) { ifnet::import(dict) } else { architectures::import(dict, options) }
}

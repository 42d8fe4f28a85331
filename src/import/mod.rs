//! Readers of foreign model formats, each ending in the one graph.

mod builder;
mod files;
mod ncnn;
mod rife;
mod upscaler;

use std::path::Path;

use crate::error::{Result, bail};
use crate::model::{Model, catalogue, sha256_hex};

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImportOptions {
    /// Overrides the range that an upscaler is recognised to need.
    pub range: Option<ValueRange>,
    /// Enlarges the frame this many times before the network, which SRCNN and its kin expect.
    pub enlarge_first: Option<u32>,
}

/// The numbers that stand for black and white in a network's input and output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ValueRange {
    /// 0 to 1.
    #[default]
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
    let model = files::read(&path).and_then(|bytes| {
        let model = import(&path, &bytes, options)?;
        model.check().map(|()| model)
    });
    model.map_err(|cause| cause.within(path.display()))
}

fn import(path: &Path, bytes: &[u8], options: &ImportOptions) -> Result<Model> {
    if ncnn::is_param(&files::opening(bytes)) {
        return import_ncnn(path, bytes, options);
    }
    bail!(Model, "is not a model in a supported format")
}

fn import_ncnn(path: &Path, param: &[u8], options: &ImportOptions) -> Result<Model> {
    let read = |path: &Path| files::read(path).map_err(|cause| cause.within(path.display()));
    let rife_params = ncnn::RIFE_NETS.map(|net| path.with_file_name(net).with_extension("param"));
    if rife_params.iter().any(|param| param == path) && rife_params.iter().all(|param| param.exists()) {
        let pairs = rife_params.iter().map(|param| Ok([read(param)?, read(&files::sibling(param, "bin"))?]));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let net = |index: usize| {
            let [param, weights] = &pairs[index];
            ncnn::Net::parse(&files::text(param)?, weights).map_err(|cause| cause.within(ncnn::RIFE_NETS[index]))
        };
        let model = ncnn::import_three([&net(0)?, &net(1)?, &net(2)?])?;
        return Ok(Model { source_sha256: sha256_hex(pairs.as_flattened()), ..model });
    }

    let weights = read(&files::sibling(path, "bin"))?;
    let is_pro = catalogue::is_cugan_pro(&weights);
    let range = if is_pro { ValueRange::Narrow } else { ValueRange::Unit };
    let model = ncnn::Net::parse(&files::text(param)?, &weights)?.import(range, options)?;
    Ok(Model { source_sha256: sha256_hex(&[param, &weights]), ..model })
}

/// Text from a model file, made short and harmless enough for a terminal.
fn excerpt(text: &str) -> String {
    let mut shown: String = text.chars().take(100).map(|c| if c.is_control() { '?' } else { c }).collect();
    if text.chars().nth(100).is_some() {
        shown.push('…');
    }
    shown
}

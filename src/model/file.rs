//! The converted model: a safetensors file whose one metadata key holds the graph as JSON.
//!
//! Every release opens every earlier version; `tests/data/models/converted` keeps a file of each.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use half::f16;
use half::slice::HalfFloatSliceExt;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::floats::Encoding;
use super::graph::{Graph, Tensor};
use super::hooks::{Shader, ShaderText};
use super::{Kind, MAX_WEIGHTS, Model};
use crate::error::{Result, bail, ensure, error};

pub(crate) const VERSION: u64 = 1;

/// The only metadata key: safetensors writes several in no fixed order.
const KEY: &str = "upframe";

const MAX_HEADER_BYTES: u64 = 16 << 20;

/// Ends the name of a file that is still being written.
pub(super) const PARTIAL: &str = ".upframe-partial";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    version: u64,
    kind: Purpose,
    scale: u32,
    any_time: bool,
    source_sha256: String,
    licence: Option<String>,
    graph: Graph,
    half_flow: Option<Graph>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unclipped: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    shaders: Vec<ShaderText>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Purpose {
    Upscale,
    Interpolate,
    Shader,
}

fn tensor_name(id: usize) -> String {
    format!("weight.{id}")
}

/// The tensors of all of a model's graphs, each stored once.
#[derive(Default)]
struct Pool {
    ids: HashMap<Stored, usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct Stored {
    shape: Vec<usize>,
    is_half: bool,
    bytes: Vec<u8>,
}

impl Stored {
    /// In half precision where that loses nothing.
    fn new(tensor: &Tensor) -> Self {
        let mut halves = vec![f16::ZERO; tensor.data.len()];
        halves.convert_from_f32_slice(&tensor.data);
        let exact: &[u8] = bytemuck::cast_slice(&tensor.data);
        let is_half = bytemuck::cast_slice::<f32, u8>(&halves.to_f32_vec()) == exact;
        let bytes = if is_half { bytemuck::cast_slice(&halves) } else { exact };
        Self { shape: tensor.shape.clone(), is_half, bytes: bytes.to_vec() }
    }
}

impl Pool {
    /// The graph with its weight indices pointing into the pool.
    fn add(&mut self, graph: &Graph) -> Graph {
        let mut graph = graph.pruned();
        let mut add = |tensor| {
            let next = self.ids.len();
            *self.ids.entry(Stored::new(tensor)).or_insert(next)
        };
        let ids: Vec<usize> = graph.weights.iter().map(&mut add).collect();
        graph.nodes.iter_mut().flat_map(|node| node.op.weights_mut()).for_each(|id| *id = ids[*id]);
        graph
    }
}

/// The same model always gives the same bytes.
pub(crate) fn to_bytes(model: &Model) -> Result<Vec<u8>> {
    let failed = |cause: &dyn std::fmt::Display| error!(Internal, "cannot store the model: {cause}");
    let (kind, scale, any_time) = match model.kind {
        Kind::Upscale { scale } => (Purpose::Upscale, scale, false),
        Kind::Interpolate { any_time } => (Purpose::Interpolate, 1, any_time),
        Kind::Shaders => (Purpose::Shader, 1, false),
    };
    let mut pool = Pool::default();
    let header = Header {
        version: VERSION,
        kind,
        scale,
        any_time,
        source_sha256: model.source_sha256.clone(),
        licence: model.licence.clone(),
        graph: if model.kind == Kind::Shaders { Graph::default() } else { pool.add(&model.graph) },
        half_flow: model.half_flow.as_ref().map(|graph| pool.add(graph)),
        unclipped: model.unclipped,
        shaders: model.shaders.iter().map(|shader| shader.source.clone()).collect(),
    };
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&header).map_err(|cause| failed(&cause))?)]);
    let mut views = Vec::new();
    for (stored, &id) in &pool.ids {
        let dtype = if stored.is_half { Dtype::F16 } else { Dtype::F32 };
        let view = TensorView::new(dtype, stored.shape.clone(), &stored.bytes).map_err(|cause| failed(&cause))?;
        views.push((tensor_name(id), view));
    }
    let bytes = safetensors::serialize(views, Some(metadata)).map_err(|cause| failed(&cause))?;
    // Never write what `from_bytes` would refuse.
    read_index(&bytes)?;
    Ok(bytes)
}

/// The table of contents of any safetensors file, once it is known to match the file's length.
fn read_index(bytes: &[u8]) -> Result<Metadata> {
    let length = bytes.first_chunk().map_or(0, |length| u64::from_le_bytes(*length));
    ensure!(length <= MAX_HEADER_BYTES, Model, "its header is larger than {} MiB", MAX_HEADER_BYTES >> 20);
    SafeTensors::read_metadata(bytes).map(|(_, index)| index).map_err(damaged)
}

fn damaged(cause: safetensors::SafeTensorError) -> crate::error::Error {
    error!(Model, "this safetensors file is truncated or damaged ({cause}); download or convert it again")
}

/// Every tensor of any safetensors file by name; `None` for one that is not floating-point.
pub(crate) fn read_tensors(bytes: &[u8]) -> Result<HashMap<String, Option<Tensor>>> {
    read_index(bytes)?;
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let count: usize = file.iter().map(|(_, view)| view.data().len() * 8 / view.dtype().bitsize()).sum();
    ensure!(count <= MAX_WEIGHTS, Model, "it has more than {MAX_WEIGHTS} weights");
    let decode = |view: TensorView| {
        let encoding = match view.dtype() {
            Dtype::F16 => Encoding::F16,
            Dtype::BF16 => Encoding::Bf16,
            Dtype::F32 => Encoding::F32,
            Dtype::F64 => Encoding::F64,
            _ => return None,
        };
        Some(Tensor::new(view.shape(), encoding.decode(view.data())))
    };
    Ok(file.iter().map(|(name, view)| (name.to_owned(), decode(view))).collect())
}

fn header_text(bytes: &[u8]) -> Result<Option<String>> {
    Ok(read_index(bytes)?.metadata().as_ref().and_then(|metadata| metadata.get(KEY).cloned()))
}

/// Whether this safetensors file is one of ours, rather than a bare state dict.
pub(crate) fn is_converted(bytes: &[u8]) -> Result<bool> {
    Ok(header_text(bytes)?.is_some())
}

/// Reads a converted model, trusting nothing in it.
pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Model> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Some(text) = header_text(bytes)? else { bail!(Model, "is not a converted model; run `upframe convert` on it") };
    let invalid = |cause| error!(Model, "its description of the model is not valid: {cause}");
    match serde_json::from_str::<Versioned>(&text).map_err(invalid)?.version {
        1..=VERSION => {}
        version => bail!(
            Model,
            "is in format version {version}, and this upframe reads 1 to {VERSION}; \
             use a newer upframe, or convert the original again"
        ),
    }
    let header: Header = serde_json::from_str(&text).map_err(invalid)?;

    if let Purpose::Shader = header.kind {
        let parse = |text: ShaderText| {
            let name = super::excerpt(&text.name);
            Shader::parse(text).map_err(|cause| cause.within(name))
        };
        let shaders = header.shaders.into_iter().map(parse).collect::<Result<_>>()?;
        let model =
            Model { source_sha256: header.source_sha256, licence: header.licence, ..Model::of_shaders(shaders) };
        return model.check().map(|()| model);
    }
    ensure!(header.shaders.is_empty(), Model, "it claims to be both a network and a shader");

    let mut tensors = read_tensors(bytes)?;
    let mut weights = Vec::new();
    while !tensors.is_empty() {
        let name = tensor_name(weights.len());
        weights.push(tensors.remove(&name).flatten().ok_or_else(|| error!(Model, "the tensor {name} is missing"))?);
    }
    let kind = match (header.kind, header.scale, header.any_time) {
        (Purpose::Upscale, scale, false) => Kind::Upscale { scale },
        (Purpose::Interpolate, 1, any_time) => Kind::Interpolate { any_time },
        _ => bail!(Model, "it claims both to upscale and to interpolate"),
    };
    let with_weights = |graph: Graph| Graph { weights: weights.clone(), ..graph };
    let mut model = Model::new(kind, with_weights(header.graph));
    model.half_flow = header.half_flow.map(with_weights);
    model.unclipped = header.unclipped;
    model.source_sha256 = header.source_sha256;
    model.licence = header.licence;
    model.check()?;
    std::iter::once(&mut model.graph).chain(&mut model.half_flow).for_each(|graph| *graph = graph.pruned());
    Ok(model)
}

/// Writes the file whole or not at all, so that no reader ever sees part of one.
pub(crate) fn save(model: &Model, path: &Path) -> Result<()> {
    let bytes = to_bytes(model)?;
    let write = || -> std::io::Result<()> {
        let mut builder = tempfile::Builder::new();
        // As for any new file; a temporary one would be private to its owner.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new("."));
        let mut file = builder.prefix(".").suffix(PARTIAL).tempfile_in(folder)?;
        file.write_all(&bytes)?;
        crate::storage::sync(file.as_file())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    // The errors' own texts would name the temporary file.
    write().map_err(|cause| match cause.kind() {
        std::io::ErrorKind::NotFound => error!(Output, "cannot write {}: its folder does not exist", path.display()),
        kind => error!(Output, "cannot write {}: {kind}", path.display()),
    })
}

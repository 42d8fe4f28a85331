//! A network as an ONNX file that takes frames of any size.

#![deny(clippy::wildcard_enum_match_arm)]

mod operators;
mod proto;
#[cfg(test)]
mod tests;
mod wire;

use crate::error::{Result, bail};
use crate::frame::Size;
use crate::model::graph::{Input, Op};
use crate::model::{Kind, Model, padding};
use operators::Exporter;
use proto::Side::{Fixed, Named};

/// The graph is the one that a job runs, with the same clipping around it.
pub(crate) fn to_bytes(model: &Model) -> Result<Vec<u8>> {
    checked_at(model, Size::new(256, 256))
}

fn checked_at(model: &Model, size: Size) -> Result<Vec<u8>> {
    let (mut graph, picture) = (proto::Graph::default(), [Fixed(1), Fixed(3), Named("height"), Named("width")]);
    let (network, names, clips, scale) = match model.kind {
        Kind::Upscale { scale } => (padding::corrected(&model.graph), &["input"][..], !model.unclipped, scale),
        Kind::Interpolate { .. } => (std::borrow::Cow::Borrowed(&model.graph), &["frame0", "frame1"][..], false, 1),
        Kind::Shaders => {
            bail!(Usage, "shaders are not a network, so they have no ONNX form; end the name in .safetensors")
        }
    };
    names.iter().for_each(|name| graph.input(name, &picture));
    if network.nodes.iter().any(|node| node.op == Op::Input(Input::Time)) {
        graph.input("time", &[Fixed(1)]);
    }
    let limits = if clips { vec![graph.floats(&[], &[0.0]), graph.floats(&[], &[1.0])] } else { Vec::new() };
    let clipped = |name: &'static str| {
        if clips { graph.node("Clip", &[name, &limits[0], &limits[1]], &[]) } else { name.to_owned() }
    };
    let frames: Vec<String> = names.iter().copied().map(clipped).collect();
    let result = Exporter::run(&mut graph, &network, &frames, size)?;
    let inputs: Vec<&str> = [&result].into_iter().chain(&limits).map(String::as_str).collect();
    graph.named_node("output", if clips { "Clip" } else { "Identity" }, &inputs, &[]);

    let [height, width] =
        ["height", "width"].map(|side| if scale == 1 { side.to_owned() } else { format!("{scale}*{side}") });
    let licence = model.licence.as_deref().map(|licence| ("model_license", licence));
    Ok(graph.into_model("output", &[Fixed(1), Fixed(3), Named(&height), Named(&width)], licence.as_slice()))
}

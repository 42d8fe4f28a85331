//! Wraps a bare interpolation network in RIFE's padding, and derives its half-size flow variant.

use super::builder::{Builder, PROBE};
use crate::error::{Result, error};
use crate::frame::Size;
use crate::model::graph::{Graph, Input, Op, PadMode, Sides, Value};
use crate::model::{Kind, Model, shape};

/// Both graphs take frames whose size suits their strides.
pub(super) fn wrap(network: &Graph, half_flow: Option<&Graph>) -> Result<Model> {
    let fits = |&multiple: &u32| {
        [Size::new(multiple, 3 * multiple), Size::new(5 * multiple, multiple)]
            .into_iter()
            .all(|frame| shape::infer(network, frame).is_ok_and(|shapes| shapes[network.output].size == Some(frame)))
    };
    // RIFE pads to 32 even where less would do, and the amount shows in the result.
    let multiple = [32, 64, 128, 256].into_iter().find(fits);
    let multiple = multiple.ok_or_else(|| error!(Model, "the network's output is not the size of its frames"))?;
    let any_time = network.nodes.iter().any(|node| node.op == Op::Input(Input::Time));
    let mut model = Model::new(Kind::Interpolate { any_time }, padded(network, multiple)?);
    model.half_flow = half_flow.map(|network| padded(network, 2 * multiple)).transpose()?;
    Ok(model)
}

fn padded(network: &Graph, multiple: u32) -> Result<Graph> {
    let mut builder = Builder::new(PROBE);
    let frame = builder.input(Input::Frame(0))?;
    let copies = builder.inline(network, |builder, input| {
        let plain = if input == Input::Frame(0) { frame } else { builder.input(input)? };
        let mode = if input == Input::Time { PadMode::Edge } else { PadMode::Zero };
        builder.push("pad", Op::Pad { sides: Sides::default(), multiple, mode }, &[plain])
    })?;
    let output = builder.push("crop", Op::CropLike { scale: 1 }, &[copies[network.output], frame])?;
    Ok(builder.finish(output))
}

/// A flow found on half-size frames, for the full-size ones: twice as large and twice as long.
pub(super) fn enlarge_flow(builder: &mut Builder, flow: Value) -> Result<Value> {
    let enlarged = builder.bilinear("enlarge flow", flow, 2.0)?;
    builder.affine("enlarge flow", enlarged, 2.0, 0.0)
}

/// For a network that ends by warping its frames and blending them: everything before those warps
/// runs on half-size frames, and the warps and the blend on the full-size ones.
pub(super) fn with_half_flow(network: &Graph) -> Result<Option<Graph>> {
    let blend = final_blend(network);
    if !blend[network.output] {
        return Ok(None);
    }
    let mut builder = Builder::new(PROBE);
    let mut inputs = Vec::new();
    let half = builder.inline(network, |builder, input| {
        let full = builder.input(input)?;
        inputs.push(full);
        builder.bilinear("halve", full, 0.5)
    })?;

    let mut inputs = inputs.into_iter();
    let mut full: Vec<Option<Value>> = vec![None; network.nodes.len()];
    for (index, node) in network.nodes.iter().enumerate() {
        if let Op::Input(_) = node.op {
            full[index] = inputs.next();
        } else if blend[index] {
            let mut operands = Vec::new();
            for (place, &input) in node.inputs.iter().enumerate() {
                operands.push(match full[input] {
                    Some(value) => value,
                    None if node.op == Op::Warp && place == 1 => enlarge_flow(&mut builder, half[input])?,
                    None if builder.shape(half[input]).size.is_none() => half[input],
                    None => builder.bilinear("enlarge mask", half[input], 2.0)?,
                });
            }
            full[index] = Some(builder.push(&node.name, node.op.clone(), &operands)?);
        }
    }
    Ok(full[network.output].map(|output| builder.finish(output)))
}

/// Marks the warps of whole frames that only per-pixel arithmetic follows, and that arithmetic.
fn final_blend(network: &Graph) -> Vec<bool> {
    let mut feeds_network = vec![false; network.nodes.len()];
    for (index, node) in network.nodes.iter().enumerate().rev() {
        if feeds_network[index] || !matches!(node.op, Op::Unary(_) | Op::Binary(_)) {
            node.inputs.iter().for_each(|&input| feeds_network[input] = true);
        }
    }
    let mut blend = vec![false; network.nodes.len()];
    for (index, node) in network.nodes.iter().enumerate() {
        let warps_frame = node.op == Op::Warp && matches!(network.nodes[node.inputs[0]].op, Op::Input(_));
        blend[index] = !feeds_network[index] && (warps_frame || node.inputs.iter().any(|&input| blend[input]));
    }
    blend
}

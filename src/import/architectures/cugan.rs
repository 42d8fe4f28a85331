//! Real-CUGAN: two unpadded U-nets, the first enlarging and the second refining.

use super::Layers;
use crate::error::{Result, bail};
use crate::import::ValueRange;
use crate::import::builder::Window;
use crate::model::graph::{Binary, Op, Sides, Unary, Value};

const SLOPE: f32 = 0.1;

pub(super) fn build(layers: &mut Layers) -> Result<Value> {
    if layers.dict.take_flag("pro") {
        layers.range = ValueRange::Narrow;
    }
    let frame = match layers.dict.kernel_shape("unet1.conv1.conv.0")?[1] {
        // The "fast" 2x model is the 4x network on a folded frame.
        12 => {
            let frame = layers.frame(3)?;
            layers.builder.push("unshuffle", Op::PixelUnshuffle(2), &[frame])?
        }
        channels => layers.frame(channels)?,
    };
    let enlarged = first_unet(layers, frame)?;
    let correction = second_unet(layers, enlarged)?;
    let sum = add_cropped(layers, correction, enlarged, 20)?;
    if !layers.dict.has_layer("conv_final") {
        return Ok(sum);
    }
    let folded = unpadded(layers, "conv_final", sum, 1)?;
    let folded = layers.builder.crop("conv_final", folded, Sides::all(1))?;
    layers.builder.push("shuffle", Op::PixelShuffle(2), &[folded])
}

fn first_unet(layers: &mut Layers, x: Value) -> Result<Value> {
    let outer = pair(layers, "unet1.conv1", x)?;
    let x = activated(layers, "unet1.conv1_down", outer, 2)?;
    let x = pair(layers, "unet1.conv2", x)?;
    let x = up(layers, "unet1.conv2_up", x, outer, 4)?;
    let x = activated(layers, "unet1.conv3", x, 1)?;
    match layers.dict.kernel_shape("unet1.conv_bottom")?[3] {
        4 => transposed(layers, "unet1.conv_bottom", x, 2, 3),
        5 => transposed(layers, "unet1.conv_bottom", x, 3, 2),
        side => bail!(Model, "unet1.conv_bottom has a kernel of {side}, where 4 or 5 is expected"),
    }
}

fn second_unet(layers: &mut Layers, x: Value) -> Result<Value> {
    let outer = pair(layers, "unet2.conv1", x)?;
    let x = activated(layers, "unet2.conv1_down", outer, 2)?;
    let middle = pair(layers, "unet2.conv2", x)?;
    let x = activated(layers, "unet2.conv2_down", middle, 2)?;
    let x = pair(layers, "unet2.conv3", x)?;
    let x = up(layers, "unet2.conv3_up", x, middle, 4)?;
    let x = pair(layers, "unet2.conv4", x)?;
    let x = up(layers, "unet2.conv4_up", x, outer, 16)?;
    let x = activated(layers, "unet2.conv5", x, 1)?;
    unpadded(layers, "unet2.conv_bottom", x, 1)
}

/// Two convolutions, and where it has one, a gate on each channel from the frame-wide means.
fn pair(layers: &mut Layers, name: &str, x: Value) -> Result<Value> {
    let x = activated(layers, &format!("{name}.conv.0"), x, 1)?;
    let x = activated(layers, &format!("{name}.conv.2"), x, 1)?;
    let name = format!("{name}.seblock");
    if !layers.dict.has_layer(&format!("{name}.conv1")) {
        return Ok(x);
    }
    let gate = layers.builder.push(&name, Op::GlobalMean, &[x])?;
    let gate = unpadded(layers, &format!("{name}.conv1"), gate, 1)?;
    let gate = layers.builder.leaky_relu(&name, gate, 0.0)?;
    let gate = unpadded(layers, &format!("{name}.conv2"), gate, 1)?;
    let gate = layers.builder.unary(&name, Unary::Sigmoid, gate)?;
    layers.builder.binary(&name, Binary::Mul, x, gate)
}

/// Doubles `x` and adds the value that skipped the levels below.
fn up(layers: &mut Layers, layer: &str, x: Value, skipped: Value, crop: u32) -> Result<Value> {
    let x = transposed(layers, layer, x, 2, 0)?;
    let x = layers.builder.leaky_relu(layer, x, SLOPE)?;
    add_cropped(layers, x, skipped, crop)
}

fn add_cropped(layers: &mut Layers, x: Value, larger: Value, crop: u32) -> Result<Value> {
    let cropped = layers.builder.crop("skip", larger, Sides::all(crop))?;
    layers.add("skip", x, cropped)
}

fn unpadded(layers: &mut Layers, layer: &str, x: Value, stride: u32) -> Result<Value> {
    let kernel = layers.dict.take_kernel(layer)?;
    layers.apply(layer, x, kernel, Window { stride: [stride; 2], ..Window::padded(0) })
}

fn activated(layers: &mut Layers, layer: &str, x: Value, stride: u32) -> Result<Value> {
    let x = unpadded(layers, layer, x, stride)?;
    layers.builder.leaky_relu(layer, x, SLOPE)
}

fn transposed(layers: &mut Layers, layer: &str, x: Value, stride: u32, crop: u32) -> Result<Value> {
    let kernel = layers.dict.take_kernel(layer)?.with_outputs_first(1)?;
    layers
        .builder
        .conv_transpose(layer, x, kernel, stride, Sides::all(crop), [0; 2])
        .map_err(|cause| cause.within(layer))
}

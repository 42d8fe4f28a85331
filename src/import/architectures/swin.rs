//! The Swin Transformer's block, and the head and tail that SwinIR and its descendants put around their blocks.

use super::layers::{EPSILON, Layers, MEAN};
use crate::error::{Result, bail, ensure};
use crate::model::attention::{Tokens, Windows};
use crate::model::graph::{Binary, Op, Tensor, Value};

/// spandrel enlarges a smaller frame to this side for most transformers.
pub(super) const LEAST_SIDE: u32 = 16;

/// The side of the square of relative positions in the bias table of the attention `name`.
pub(super) fn table_side(layers: &Layers, name: &str) -> Result<u32> {
    let key = format!("{name}.relative_position_bias_table");
    match *layers.dict.shape(&key)? {
        [count @ 1..=0xffff, _] if count.isqrt().pow(2) == count => Ok(count.isqrt() as u32),
        _ => bail!(Model, "{key} is not a square of positions for each head"),
    }
}

/// The side of the windows of the attention `name`.
pub(super) fn window_side(layers: &Layers, name: &str) -> Result<u32> {
    Ok(table_side(layers, name)?.div_ceil(2))
}

/// Square windows, moved by half their side if `shifted`.
pub(super) fn windows(side: u32, shifted: bool) -> Windows {
    Windows::shifted([side; 2], [if shifted { side / 2 } else { 0 }; 2])
}

/// Attention with the usual scale, and a bias from a table of `[position][head]`, whose positions go row by row.
pub(super) fn attend(
    layers: &mut Layers,
    name: &str,
    qkv: [Value; 3],
    tokens: Tokens,
    table: &Tensor,
) -> Result<Value> {
    let [columns, rows] = tokens.window().map_or([0; 2], |window| window.bias_sides()).map(|side| side as usize);
    let heads = match *table.shape {
        [count, heads] if count > 0 && heads > 0 && count == rows * columns => heads,
        _ => bail!(Model, "the position bias of {name} does not fit its window"),
    };
    let bias: Vec<f32> = (0..heads).flat_map(|head| table.data.iter().skip(head).step_by(heads).copied()).collect();
    let bias = Tensor::new([heads, rows, columns], bias);
    let scale = (heads as f32 / layers.builder.channels(qkv[0]) as f32).sqrt();
    layers.builder.attention(name, &qkv, heads as u32, scale, tokens, Some(bias)).map_err(|cause| cause.within(name))
}

/// Takes the bias table of the attention `name`, and the index into it, which follows from the window.
pub(super) fn take_table(layers: &mut Layers, name: &str) -> Result<Tensor> {
    layers.dict.take_flag(&format!("{name}.relative_position_index"));
    layers.dict.take(&format!("{name}.relative_position_bias_table"))
}

pub(super) fn qkv(layers: &mut Layers, name: &str, x: Value) -> Result<[Value; 3]> {
    let layer = format!("{name}.qkv");
    let all = layers.maybe_biased(&layer, x)?;
    layers.split(&layer, all)
}

/// The layers `qkv` and `proj` under `name`, and attention between them.
pub(super) fn window_attention(layers: &mut Layers, name: &str, x: Value, shifted: bool) -> Result<Value> {
    let windows = windows(window_side(layers, name)?, shifted);
    let (qkv, table) = (qkv(layers, name, x)?, take_table(layers, name)?);
    let x = attend(layers, name, qkv, Tokens::Windows(windows), &table)?;
    layers.linear(&format!("{name}.proj"), x)
}

/// The second half of the block `name`: `x + mlp(norm2(x))`.
pub(super) fn add_mlp(layers: &mut Layers, name: &str, x: Value) -> Result<Value> {
    let normed = layers.layer_norm(&format!("{name}.norm2"), x, EPSILON)?;
    let hidden = layers.linear(&format!("{name}.mlp.fc1"), normed)?;
    let hidden = layers.gelu(name, hidden)?;
    let branch = layers.linear(&format!("{name}.mlp.fc2"), hidden)?;
    layers.add(name, branch, x)
}

/// As [`add_mlp`], with a depthwise convolution beside the hidden layer. Its weights are under `part`.
pub(super) fn add_conv_mlp(layers: &mut Layers, name: &str, part: &str, x: Value) -> Result<Value> {
    let normed = layers.layer_norm(&format!("{name}.norm2"), x, EPSILON)?;
    let hidden = layers.linear(&format!("{name}.{part}.fc1"), normed)?;
    let hidden = layers.gelu(name, hidden)?;
    let nearby = layers.depthwise(&format!("{name}.{part}.dwconv.depthwise_conv.0"), hidden)?;
    let nearby = layers.gelu(name, nearby)?;
    let hidden = layers.add(name, nearby, hidden)?;
    let branch = layers.linear(&format!("{name}.{part}.fc2"), hidden)?;
    layers.add(name, branch, x)
}

pub(super) fn block(layers: &mut Layers, name: &str, x: Value, shifted: bool) -> Result<Value> {
    layers.dict.take_flag(&format!("{name}.attn_mask"));
    let normed = layers.layer_norm(&format!("{name}.norm1"), x, EPSILON)?;
    let attended = window_attention(layers, &format!("{name}.attn"), normed, shifted)?;
    let x = layers.add(name, attended, x)?;
    add_mlp(layers, name, x)
}

/// Builds each of `layers.0`, `layers.1` and so on: the blocks in its list `blocks`, then `end`, then its convolution
/// and its shortcut. `block` is given its name, its input, and the indices of its group and of itself.
pub(super) fn groups(
    layers: &mut Layers,
    blocks: &str,
    mut x: Value,
    mut block: impl FnMut(&mut Layers, &str, Value, [usize; 2]) -> Result<Value>,
    mut end: impl FnMut(&mut Layers, &str, Value) -> Result<Value>,
) -> Result<Value> {
    for (outer, group) in layers.numbered("layers", &format!("{blocks}.0.norm1")).iter().enumerate() {
        let mut branch = x;
        for (inner, name) in layers.numbered(&format!("{group}.{blocks}"), "norm1").iter().enumerate() {
            branch = block(layers, name, branch, [outer, inner])?;
        }
        branch = end(layers, group, branch)?;
        x = add_convolved(layers, &format!("{group}.conv"), branch, x)?;
    }
    Ok(x)
}

/// `shortcut + layer(x)`, where the layer is one convolution, three with a bottleneck, or nothing.
pub(super) fn add_convolved(layers: &mut Layers, layer: &str, mut x: Value, shortcut: Value) -> Result<Value> {
    // The last such layer tells the form of them all, so that a missing one is noticed.
    if layers.dict.has_layer("conv_after_body") {
        x = layers.conv(layer, x)?;
    } else if layers.dict.has_layer("conv_after_body.0") {
        x = leaky_conv(layers, &format!("{layer}.0"), x, 0.2)?;
        x = leaky_conv(layers, &format!("{layer}.2"), x, 0.2)?;
        x = layers.conv(&format!("{layer}.4"), x)?;
    }
    layers.add(layer, x, shortcut)
}

fn leaky_conv(layers: &mut Layers, layer: &str, x: Value, slope: f32) -> Result<Value> {
    let x = layers.conv(layer, x)?;
    layers.builder.leaky_relu(layer, x, slope)
}

/// What a state dict does not record about the frame that its network takes.
pub(super) struct Framing<'a> {
    /// The frame is reflected up to this side, and then up to each of these multiples of tokens in turn.
    pub least_side: u32,
    pub multiples: &'a [u32],
    pub pad: fn(&mut Layers, Value, u32) -> Result<Value>,
    /// What white is to the network.
    pub range: f32,
    /// Whether [`MEAN`] is taken from an RGB frame and given back at the end.
    pub centred: bool,
}

impl<'a> Framing<'a> {
    pub const fn padded_to(multiples: &'a [u32]) -> Self {
        Self { least_side: LEAST_SIDE, multiples, pad: Layers::pad_to_multiple, range: 1.0, centred: true }
    }
}

/// The first convolution, the channels of its frame, and the side of the squares of pixels that are folded into each
/// token. The faster 2x and 1x forms are the 4x network on such a frame.
pub(super) fn first_conv(layers: &Layers) -> Result<(&'static str, usize, u32)> {
    let layer = if layers.dict.has_layer("conv_first.1") { "conv_first.1" } else { "conv_first" };
    Ok(match layers.dict.kernel_shape(layer)?[1] {
        12 => (layer, 3, 2),
        48 => (layer, 3, 4),
        colours => (layer, colours, 1),
    })
}

/// The whole network around `body`, which takes the first norm's result and gives the last norm's input.
pub(super) fn network(
    layers: &mut Layers,
    framing: &Framing,
    body: impl FnOnce(&mut Layers, Value) -> Result<Value>,
) -> Result<Value> {
    ensure!(
        !layers.dict.has("absolute_pos_embed"),
        Model,
        "it has an absolute position embedding, which fits only the size that it was trained at"
    );
    let (first, colours, fold) = first_conv(layers)?;
    let multiples: Vec<u32> = framing.multiples.iter().map(|multiple| multiple * fold).collect();
    let framing = Framing { multiples: &multiples, ..*framing };
    let frame = layers.frame(colours)?;
    let mut padded = frame;
    if framing.least_side > 1 {
        padded = layers.builder.push("pad", Op::AtLeast(framing.least_side), &[padded])?;
    }
    for &multiple in framing.multiples {
        padded = (framing.pad)(layers, padded, multiple)?;
    }
    let mean: &[f32] = if framing.centred && !layers.luma { &MEAN } else { &[0.0] };
    let input = layers.builder.with_constants("mean", Binary::Sub, padded, mean)?;
    let input = layers.builder.affine("range", input, framing.range, 0.0)?;

    let folded =
        if fold == 1 { input } else { layers.builder.push("unshuffle", Op::PixelUnshuffle(fold), &[input])? };
    let features = layers.conv(first, folded)?;
    let mut x = features;
    if let Some(norm) = ["patch_embed.norm", "before_RG.1"].into_iter().find(|norm| layers.dict.has_layer(norm)) {
        x = layers.layer_norm(norm, x, EPSILON)?;
    }
    x = body(layers, x)?;
    x = layers.layer_norm("norm", x, EPSILON)?;
    x = add_convolved(layers, "conv_after_body", x, features)?;
    x = upsampler(layers, x, input)?;

    x = layers.builder.affine("range", x, 1.0 / framing.range, 0.0)?;
    x = layers.builder.with_constants("mean", Binary::Add, x, mean)?;
    layers.crop_to_frame(x, padded, frame)
}

/// Any of SwinIR's four tails. The one that does not enlarge gives a correction to `input`.
pub(super) fn upsampler(layers: &mut Layers, mut x: Value, input: Value) -> Result<Value> {
    if layers.dict.has_layer("conv_before_upsample.0") {
        x = leaky_conv(layers, "conv_before_upsample.0", x, 0.01)?;
        if layers.dict.has_layer("conv_up1") {
            for layer in ["conv_up1", "conv_up2", "conv_up3"] {
                if !layers.dict.has_layer(layer) {
                    break;
                }
                x = layers.builder.nearest(layer, x, 2)?;
                x = leaky_conv(layers, layer, x, 0.2)?;
            }
            x = leaky_conv(layers, "conv_hr", x, 0.2)?;
        } else {
            x = layers.shuffle_stages("upsample", x)?;
        }
        layers.conv("conv_last", x)
    } else if layers.dict.has_layer("upsample.0") {
        x = layers.conv("upsample.0", x)?;
        Ok(layers.shuffle_like(x, input)?.0)
    } else {
        x = layers.conv("conv_last", x)?;
        layers.add("residual", x, input)
    }
}

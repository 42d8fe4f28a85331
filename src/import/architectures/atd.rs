//! ATD: beside attention in windows, pixels attend to a dictionary of tokens, and to the pixels that chose the same
//! token. Each group of blocks starts from a learnt dictionary, and each block but its last adapts that to the frame.

use super::layers::{EPSILON, Layers};
use super::swin::{self, Framing};
use crate::error::{Result, bail, ensure};
use crate::import::builder::Builder;
use crate::model::attention::Tokens;
use crate::model::graph::{Binary, Filter, Norm, Op, Unary, Value};

/// A vector that holds `[token][channel]`.
#[derive(Clone, Copy, Default)]
struct Dictionary {
    value: Value,
    tokens: u32,
}

pub(super) fn build(layers: &mut Layers) -> Result<Value> {
    let side = swin::window_side(layers, "layers.0.residual_group.layers.0.attn_win")?;
    // No tensor tells how many sorted pixels go together. The authors' light network has fewer than their others.
    let is_direct = layers.dict.has_layer("upsample.0") && !layers.dict.has_layer("conv_last");
    let run = if is_direct && layers.dict.kernel_shape("conv_first")?[0] == 48 { 128 } else { 256 };
    layers.dict.take_flag("relative_position_index_SA");
    let (multiples, centred) = ([side], !layers.dict.take_flag("no_norm"));
    let framing = Framing { least_side: 8, pad: pad_symmetrically, centred, ..Framing::padded_to(&multiples) };
    swin::network(layers, &framing, |layers, x| {
        let mut dictionary = Dictionary::default();
        let each = |layers: &mut Layers, name: &str, x, [group, index]: [usize; 2]| {
            if index == 0 {
                dictionary = learnt(layers, &format!("layers.{group}.residual_group.td"), x)?;
            }
            let windows = Tokens::Windows(swin::windows(side, index % 2 == 1));
            block(layers, name, x, &mut dictionary, [windows, Tokens::Sorted { length: run }])
        };
        swin::groups(layers, "residual_group.layers", x, each, |_, _, x| Ok(x))
    })
}

/// Mirrors with the edge pixel repeated, which is what reflecting does to a picture of doubled pixels.
fn pad_symmetrically(layers: &mut Layers, x: Value, multiple: u32) -> Result<Value> {
    let doubled = layers.builder.nearest("pad", x, 2)?;
    let padded = layers.pad_to_multiple(doubled, 2 * multiple)?;
    layers.builder.resize("pad", padded, 0.5, Filter::Nearest, false)
}

fn learnt(layers: &mut Layers, key: &str, x: Value) -> Result<Dictionary> {
    let (tensor, channels) = (layers.dict.take(key)?, layers.builder.channels(x) as usize);
    match *tensor.shape {
        [tokens @ 1..=256, width] if width == channels => {
            Ok(Dictionary { value: layers.builder.constant(key, &tensor.data)?, tokens: tokens as u32 })
        }
        _ => bail!(Model, "{key} is not a dictionary of up to 256 tokens of {channels} channels"),
    }
}

fn block(
    layers: &mut Layers,
    name: &str,
    x: Value,
    dictionary: &mut Dictionary,
    [windows, sorted]: [Tokens; 2],
) -> Result<Value> {
    let normed = layers.layer_norm(&format!("{name}.norm1"), x, EPSILON)?;
    let all = layers.maybe_biased(&format!("{name}.wqkv"), normed)?;
    let qkv @ [q, k, v] = layers.split(name, all)?;

    let attention = format!("{name}.attn_win");
    let table = swin::take_table(layers, &attention)?;
    let branch = swin::attend(layers, &attention, qkv, windows, &table)?;
    let branch = layers.linear(&format!("{attention}.proj"), branch)?;
    let x = layers.add(name, branch, x)?;

    let attention = format!("{name}.attn_atd");
    let similarity = similarity(layers, &attention, normed, *dictionary).map_err(|cause| cause.within(&attention))?;
    let branch = look_up(layers, &attention, similarity, *dictionary).map_err(|cause| cause.within(&attention))?;
    let x = layers.add(name, branch, x)?;

    let attention = format!("{name}.attn_aca");
    let order = layers.builder.push(&attention, Op::SortByLargest, &[similarity])?;
    let scale = layers.dict.take_list(&format!("{attention}.logit_scale"), 1)?[0].exp().clamp(0.0, 100.0);
    let branch = layers.builder.attention(&attention, &[q, k, v, order], table.shape[1] as u32, scale, sorted, None)?;
    let branch = layers.maybe_biased(&format!("{attention}.proj"), branch)?;
    let x = layers.add(name, branch, x)?;

    let x = swin::add_conv_mlp(layers, name, "convffn", x)?;
    if layers.dict.has(&format!("{name}.sigma")) {
        dictionary.value = adapted(layers, name, x, similarity, *dictionary).map_err(|cause| cause.within(name))?;
    }
    Ok(x)
}

/// The weights of a linear layer as a vector, its number of outputs, and its bias, which is zero if absent.
fn matrix(layers: &mut Layers, layer: &str) -> Result<(Value, u32, Vec<f32>)> {
    let kernel = layers.dict.take_maybe_biased(layer)?;
    let (weights, outputs) = (layers.builder.constant(layer, &kernel.weight.data)?, kernel.weight.shape[0]);
    let bias = kernel.bias.map_or(vec![0.0; outputs], |bias| bias.data.to_vec());
    ensure!(bias.len() == outputs, Model, "the bias of {layer} does not match its {outputs} outputs");
    Ok((weights, outputs as u32, bias))
}

/// For each pixel, a softmax over the tokens of its cosines with them.
fn similarity(layers: &mut Layers, name: &str, x: Value, Dictionary { value, tokens }: Dictionary) -> Result<Value> {
    let queries = layers.maybe_biased(&format!("{name}.wq"), x)?;
    let (weights, outputs, bias) = matrix(layers, &format!("{name}.wk"))?;
    let scales = layers.dict.take_list(&format!("{name}.scale"), tokens as usize)?;
    let builder = &mut layers.builder;
    let queries = builder.push(name, Op::Normalize { groups: 1, norm: Norm::Unit }, &[queries])?;
    let keys = builder.push(name, Op::MatMul { heads: tokens, outputs }, &[value, weights])?;
    let keys = builder.with_constants(name, Binary::Add, keys, &bias.repeat(tokens as usize))?;
    let keys = builder.push(name, Op::Normalize { groups: tokens, norm: Norm::Unit }, &[keys])?;
    let scales: Vec<f32> = scales.iter().map(|scale| 1.0 + scale.clamp(0.0, 1.0) * (tokens as f32).ln()).collect();
    let scales = builder.constant(name, &scales)?;
    let keys = scale_rows(builder, name, keys, scales)?;
    let scores = builder.push(name, Op::MatMul { heads: 1, outputs: tokens }, &[queries, keys])?;
    builder.push(name, Op::Normalize { groups: 1, norm: Norm::Softmax }, &[scores])
}

/// The tokens' values, mixed by `similarity`. That sums to 1, so their bias can be added afterwards.
fn look_up(layers: &mut Layers, name: &str, similarity: Value, dictionary: Dictionary) -> Result<Value> {
    let (weights, channels, bias) = matrix(layers, &format!("{name}.wv"))?;
    let (builder, Dictionary { value, tokens }) = (&mut layers.builder, dictionary);
    // With the factors in this order, the product is `[channel][token]`.
    let values = builder.push(name, Op::MatMul { heads: channels, outputs: tokens }, &[weights, value])?;
    let x = builder.push(name, Op::MatMul { heads: 1, outputs: channels }, &[similarity, values])?;
    builder.with_constants(name, Binary::Add, x, &bias)
}

/// Moves each token towards a mean of `x`, weighted by a softmax over the pixels of the instance norm of `similarity`.
///
/// A softmax ignores offsets, so only the norm's factor matters. With that factor's sign applied first, the largest
/// similarity and the variance come from one pass over the frame.
fn adapted(layers: &mut Layers, name: &str, x: Value, similarity: Value, dictionary: Dictionary) -> Result<Value> {
    let mut take = |part: &str| layers.dict.take_list(&format!("{name}.{part}"), dictionary.tokens as usize);
    let [sigma, gains, _] = [take("sigma")?, take("norm3.weight")?, take("norm3.bias")?];
    let (signs, gains): (Vec<f32>, Vec<f32>) = gains.iter().map(|gain| (gain.signum(), gain.abs())).unzip();
    let builder = &mut layers.builder;
    let signed = builder.with_constants(name, Binary::Mul, similarity, &signs)?;
    let mut over_frame = |op| builder.push(name, op, &[signed]);
    let [mean, mean_square, largest] =
        [over_frame(Op::GlobalMean)?, over_frame(Op::GlobalMeanSquare)?, over_frame(Op::GlobalMax)?];
    let square = builder.binary(name, Binary::Mul, mean, mean)?;
    let variance = builder.binary(name, Binary::Sub, mean_square, square)?;
    let variance = builder.with_constants(name, Binary::Add, variance, &[EPSILON])?;
    let (deviation, gains) = (builder.unary(name, Unary::Sqrt, variance)?, builder.constant(name, &gains)?);
    let factor = builder.binary(name, Binary::Div, gains, deviation)?;
    let scores = builder.binary(name, Binary::Sub, signed, largest)?;
    let scores = builder.binary(name, Binary::Mul, scores, factor)?;
    let weights = builder.unary(name, Unary::Exp, scores)?;

    let totals = builder.push(name, Op::GlobalMean, &[weights])?;
    let sums = builder.push(name, Op::Products { heads: 1, cosine: false }, &[weights, x])?;
    let (kept, given): (Vec<f32>, Vec<f32>) =
        sigma.iter().map(|sigma| 1.0 / (1.0 + (-sigma).exp())).map(|kept| (kept, 1.0 - kept)).unzip();
    let (kept, given) = (builder.constant(name, &kept)?, builder.constant(name, &given)?);
    let shares = builder.binary(name, Binary::Div, given, totals)?;
    let (old, new) = (scale_rows(builder, name, dictionary.value, kept)?, scale_rows(builder, name, sums, shares)?);
    builder.binary(name, Binary::Add, old, new)
}

/// Multiplies each row of a matrix by its own factor.
fn scale_rows(builder: &mut Builder, name: &str, matrix: Value, factors: Value) -> Result<Value> {
    let heads = builder.channels(factors);
    builder.push(name, Op::MatMul { heads, outputs: builder.channels(matrix) / heads }, &[factors, matrix])
}

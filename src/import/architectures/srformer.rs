//! SRFormer: large windows, whose keys and values are narrow and are folded 2x2 into full-width tokens.

use super::layers::{EPSILON, Layers};
use super::swin::{self, Framing};
use crate::error::{Result, ensure};
use crate::model::attention::{Tokens, Windows};
use crate::model::graph::{Op, PadMode, Sides, Value};

pub(super) fn build(layers: &mut Layers) -> Result<Value> {
    let side = 2 * swin::window_side(layers, "layers.0.residual_group.blocks.0.attn")?;
    ensure!(side > 2, Model, "its windows have only one key");
    // A network made for pictures of one window has no masks, and shifts nothing.
    let shifts = layers.dict.keys().any(|key| key.ends_with(".attn_mask"));
    swin::network(layers, &Framing::padded_to(&[side]), |layers, x| {
        let block = |layers: &mut Layers, name: &str, x, [_, index]: [usize; 2]| {
            block(layers, name, x, swin::windows(side, shifts && index % 2 == 1))
        };
        swin::groups(layers, "residual_group.blocks", x, block, |_, _, x| Ok(x))
    })
}

fn block(layers: &mut Layers, name: &str, x: Value, windows: Windows) -> Result<Value> {
    layers.dict.take_flag(&format!("{name}.attn_mask"));
    let normed = layers.layer_norm(&format!("{name}.norm1"), x, EPSILON)?;
    let attended = attention(layers, &format!("{name}.attn"), normed, windows)?;
    let x = layers.add(name, attended, x)?;
    swin::add_conv_mlp(layers, name, "mlp", x)
}

fn attention(layers: &mut Layers, name: &str, x: Value, windows: Windows) -> Result<Value> {
    let q = layers.maybe_biased(&format!("{name}.q"), x)?;
    let mut kv = layers.maybe_biased(&format!("{name}.kv"), x)?;
    // After an odd cyclic shift, each last row and column is folded with the first, into a key of the first windows.
    if windows.shift[0] % 2 == 1 {
        let sides = Sides { left: 1, top: 1, ..Sides::default() };
        kv = layers.builder.push(name, Op::Pad { sides, multiple: 1, mode: PadMode::Wrap }, &[kv])?;
        kv = layers.builder.crop(name, kv, Sides { right: 1, bottom: 1, ..Sides::default() })?;
    }
    let [k, v] = layers.split(name, kv)?;
    let (k, v) =
        (layers.builder.offset_major_unshuffle(name, k, 2)?, layers.builder.offset_major_unshuffle(name, v, 2)?);
    let (keys, key_shift) = (windows.size.map(|side| side / 2), windows.shift.map(|shift| shift.div_ceil(2) as i32));
    let tokens = Tokens::Windows(Windows { keys, key_shift, reduction: 2, ..windows });
    layers.dict.take_flag(&format!("{name}.aligned_relative_position_index"));
    let table = swin::take_table(layers, name)?;
    let x = swin::attend(layers, name, [q, k, v], tokens, &table)?;
    layers.linear(&format!("{name}.proj"), x)
}

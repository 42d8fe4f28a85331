//! One run over the graph at one frame size, folding what is known and building the rest.

use std::collections::HashMap;

use super::array::Budget;
use super::call::{Call, Operand, from_front};
use super::fold::fold;
use super::layout::{self, spans};
use super::proto::External;
use super::view::View;
use super::{arithmetic, linear, resize};
use crate::error::{Result, bail, ensure};
use crate::import::builder::Builder;
use crate::import::excerpt;
use crate::model::graph::{Op, PadMode, Sides, Value};
use crate::model::shape::MAX_PAD;

/// A number for some of the `Pad` nodes, by their place in the file.
pub(super) type ByPad = HashMap<usize, i64>;

pub(super) struct Pass<'a> {
    pub builder: Builder,
    pub frame: Value,
    pub opset: i64,
    pub external: &'a External<'a>,
    pub budget: Budget,
    /// The multiple that a `Pad` is known to round the size up to.
    pub multiples: &'a ByPad,
    /// What each `Pad` added at the right in this pass.
    pub right_pads: &'a mut ByPad,
}

impl Pass<'_> {
    /// One operand for each of the node's outputs.
    pub fn run(&mut self, call: &Call) -> Result<Vec<Operand>> {
        let domain = call.node.domain;
        ensure!(
            matches!(domain, "" | "ai.onnx"),
            Model,
            "operators of the domain {} are not supported",
            excerpt(domain)
        );
        if let Some(operand) = layout::rearrange(call, &self.budget)? {
            return Ok(vec![operand]);
        }
        // `CastLike` takes only the type of its second input.
        let read = call.operands.iter().take(if call.node.op == "CastLike" { 1 } else { usize::MAX });
        if read.flatten().all(|operand| matches!(operand, Operand::Known(_))) {
            return Ok(vec![Operand::Known(fold(call, self.external, &self.budget)?)]);
        }
        let view = match call.node.op {
            "Slice" => return Ok(vec![self.slice(call)?]),
            "Split" => return self.split(call),
            "Gemm" | "MatMul" => linear::fully_connected(&mut self.builder, call, &self.budget)?,
            "ReduceMean" => self.picture(call, 0).and_then(|x| linear::reduce_mean(&mut self.builder, call, x))?,
            "Gather" | "GatherND" => self.gather(call)?,
            "Tile" => call.view(0)?.tiled(&call.integers(1, "repeats")?)?,
            _ => match arithmetic::lower(&mut self.builder, call)? {
                Some(view) => view,
                None => self.picture_to_picture(call).map(|value| View::new(&self.builder, value))?,
            },
        };
        Ok(vec![Operand::Computed(view)])
    }

    fn picture(&mut self, call: &Call, place: usize) -> Result<Value> {
        call.view(place)?.picture(&mut self.builder, call.name())
    }

    fn plain(&self, value: Value) -> Operand {
        Operand::Computed(View::new(&self.builder, value))
    }

    fn picture_to_picture(&mut self, call: &Call) -> Result<Value> {
        type Lower = fn(&mut Pass, &Call, Value) -> Result<Value>;
        let lower: Lower = match call.node.op {
            "Conv" => |pass, call, x| linear::conv(&mut pass.builder, call, x),
            "ConvTranspose" => |pass, call, x| linear::conv_transpose(&mut pass.builder, call, x),
            "AveragePool" => |pass, call, x| linear::average_pool(&mut pass.builder, call, x),
            "BatchNormalization" => |pass, call, x| linear::batch_normalization(&mut pass.builder, call, x),
            "Resize" | "Upsample" => |pass, call, x| resize::lower(&mut pass.builder, call, x, pass.opset),
            "GlobalAveragePool" => |pass, call, x| pass.builder.push(call.name(), Op::GlobalMean, &[x]),
            "SpaceToDepth" | "DepthToSpace" => |pass, call, x| pass.shuffle(call, x),
            "Concat" => |pass, call, x| pass.concat(call, x),
            "Expand" => |pass, call, x| pass.expand(call, x),
            "Pad" => |pass, call, x| pass.pad(call, x),
            _ => bail!(Model, "this operator is not supported"),
        };
        let x = self.picture(call, 0)?;
        lower(self, call, x)
    }

    fn shuffle(&mut self, call: &Call, x: Value) -> Result<Value> {
        let (name, factor) = (call.name(), call.count("blocksize", 0)?);
        match (call.node.op, call.choice("mode", &["DCR", "CRD"])?) {
            ("DepthToSpace", "DCR") => self.builder.offset_major_shuffle(name, x, factor),
            ("DepthToSpace", _) => self.builder.push(name, Op::PixelShuffle(factor), &[x]),
            (_, "DCR") => self.builder.offset_major_unshuffle(name, x, factor),
            _ => self.builder.push(name, Op::PixelUnshuffle(factor), &[x]),
        }
    }

    fn concat(&mut self, call: &Call, first: Value) -> Result<Value> {
        ensure!(call.axis(0, 4)? == 1, Model, "only channels can be joined");
        let mut parts = vec![first];
        for place in 1..call.operands.len() {
            parts.push(self.picture(call, place)?);
        }
        self.builder.push(call.name(), Op::Concat, &parts)
    }

    /// Spreading a vector over pixels is left to the arithmetic that uses it, and is an error
    /// anywhere else.
    fn expand(&mut self, call: &Call, x: Value) -> Result<Value> {
        let (own, wanted) = (call.shape(0)?, call.integers(1, "shape")?);
        let [1, channels, height, width] = *wanted else { bail!(Model, "it must expand to one picture") };
        let keeps = |side: i64, axis: usize| side == 1 || side == own[axis] as i64;
        let sides_fit = self.builder.shape(x).size.is_none() || (keeps(height, 2) && keeps(width, 3));
        ensure!(sides_fit && (keeps(channels, 1) || own[1] == 1), Model, "cannot expand {own:?} to {wanted:?}");
        if own[1] == 1 { self.builder.select(call.name(), x, (0..channels).map(|_| 0)) } else { Ok(x) }
    }

    /// Picks channels. `GatherND` is how one exporter writes that, with the channels moved to the front.
    fn gather(&mut self, call: &Call) -> Result<View> {
        let (view, mut shape) = (call.view(0)?, call.shape(0)?);
        let (axis, is_list) = match (call.node.op, call.known(1)?.shape.as_slice()) {
            ("Gather", indices @ ([] | [_])) => (call.axis(0, shape.len())?, !indices.is_empty()),
            ("GatherND", [_, 1]) if call.integer("batch_dims", 0) == 0 => (0, true),
            _ => bail!(Model, "only a list of channels can be gathered"),
        };
        ensure!(view.channel_axis(&self.builder) == Some(axis), Model, "only channels can be gathered");
        let channel = |index| Ok(from_front(index, shape[axis])? as u32);
        let picks = call.integers(1, "indices")?.into_iter().map(channel).collect::<Result<Vec<_>>>()?;
        let picked = self.builder.select(call.name(), view.value, picks)?;
        let view = view.with_channels(&self.builder, picked, axis);
        shape.remove(axis);
        if is_list { Ok(view) } else { view.reshaped(&shape) }
    }

    fn split(&mut self, call: &Call) -> Result<Vec<Operand>> {
        let (x, count) = (self.picture(call, 0)?, call.node.outputs.len().max(1));
        ensure!(call.axis(0, 4)? == 1, Model, "only channels can be split");
        call.require("num_outputs", count as i64)?;
        let (channels, sizes) = (self.builder.channels(x), call.integers(1, "split")?);
        let (mut start, mut parts) = (0, Vec::new());
        for index in 0..count {
            let even = channels.div_ceil(count as u32).min(channels - start);
            let size = sizes.get(index).map_or(even, |&size| u32::try_from(size).unwrap_or(u32::MAX));
            ensure!(size <= channels - start, Model, "its parts need more than the {channels} channels there are");
            parts.push(self.builder.select(call.name(), x, start..start + size).map(|value| self.plain(value))?);
            start += size;
        }
        ensure!(start == channels, Model, "its parts do not add up to its {channels} channels");
        Ok(parts)
    }

    fn slice(&mut self, call: &Call) -> Result<Operand> {
        let (mut x, mut half_cropped) = match *call.operand(0)? {
            Operand::HalfCropped { value, axis, scale } => (value, Some((axis, scale))),
            _ => (self.picture(call, 0)?, None),
        };
        let (shape, frame) = (View::new(&self.builder, x).shape(), View::new(&self.builder, self.frame).shape());
        let mut sides = Sides::default();
        for span in spans(call, &shape)? {
            let (axis, start, count) = (span.axis, span.start, span.count);
            // A graph that rounds the size up ends by cutting its result back to the frame's.
            let cuts_back =
                !self.multiples.is_empty() && span.end_is_absolute && start == 0 && count % frame[axis] == 0;
            match axis {
                0 => ensure!(count == 1, Model, "it selects no picture"),
                1 => {
                    let picks = (0..count as i64).map(|index| (start as i64 + index * span.step) as u32);
                    x = self.builder.select(call.name(), x, picks)?;
                }
                _ if span.step != 1 => bail!(Model, "steps along height or width are not supported"),
                _ if cuts_back => {
                    let scale = (count / frame[axis]) as u32;
                    match half_cropped.take() {
                        None => half_cropped = Some((axis, scale)),
                        Some(other) if other == (5 - axis, scale) => {
                            x = self.builder.push(call.name(), Op::CropLike { scale }, &[x, self.frame])?;
                        }
                        Some(_) => bail!(Model, "it crops height and width to different multiples of the frame"),
                    }
                }
                2 => (sides.top, sides.bottom) = (start as u32, (shape[2] - start - count) as u32),
                _ => (sides.left, sides.right) = (start as u32, (shape[3] - start - count) as u32),
            }
        }
        let Some((axis, scale)) = half_cropped else {
            return self.builder.crop(call.name(), x, sides).map(|value| self.plain(value));
        };
        ensure!(sides == Sides::default(), Model, "it crops one side to the frame and the other by a margin");
        Ok(Operand::HalfCropped { value: x, axis, scale })
    }

    fn pad(&mut self, call: &Call, x: Value) -> Result<Value> {
        let mode = match call.choice("mode", &["constant", "reflect", "edge"])? {
            "constant" => PadMode::Zero,
            "reflect" => PadMode::Reflect,
            _ => PadMode::Edge,
        };
        let fills_with_zero = call.numbers(2, "value")?.iter().all(|&value| value == 0.0);
        ensure!(fills_with_zero || mode != PadMode::Zero, Model, "padding with a value other than 0 is not supported");
        let (amounts, mut axes) = (call.integers(1, "pads")?, call.axes(3, "axes", 4)?);
        if axes.is_empty() {
            axes = vec![0, 1, 2, 3];
        }
        ensure!(amounts.len() == 2 * axes.len(), Model, "it needs two amounts for each axis");
        ensure!(
            amounts.iter().all(|amount| amount.unsigned_abs() <= MAX_PAD.into()),
            Model,
            "it pads by over {MAX_PAD}"
        );
        let mut pairs = [[0; 2]; 4];
        axes.iter().enumerate().for_each(|(i, &axis)| pairs[axis] = [amounts[i], amounts[i + axes.len()]]);
        let [[0, 0], [0, 0], [top, bottom], [left, right]] = pairs else {
            bail!(Model, "only height and width can be padded")
        };
        self.right_pads.insert(call.index, right);

        let (multiple, extent) =
            (self.multiples.get(&call.index).copied().unwrap_or(1), self.builder.shape(x).extent());
        let rounding = |side: u32| (-i64::from(side)).rem_euclid(multiple);
        let amounts = [left, top, right - rounding(extent.width), bottom - rounding(extent.height)];
        let sides = |sign: i64| {
            let [left, top, right, bottom] = amounts.map(|amount| (sign * amount).max(0) as u32);
            Sides { left, top, right, bottom }
        };
        let x = self.builder.crop(call.name(), x, sides(-1))?;
        match (sides(1), multiple as u32) {
            (sides, 1) if sides == Sides::default() => Ok(x),
            (sides, multiple) => self.builder.push(call.name(), Op::Pad { sides, multiple, mode }, &[x]),
        }
    }
}

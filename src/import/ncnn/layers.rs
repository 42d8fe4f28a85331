//! What each ncnn layer means, in our operators.

use super::param::Layer;
use super::weights::Weights;
use crate::error::{Result, bail, ensure};
use crate::import::builder::{Builder, Kernel, Window};
use crate::model::graph::{Binary, Filter, Op, PadMode, Sides, Tensor, Unary, Value};

/// Stands for "all that is left" in slices and crops.
const REST: f64 = -233.0;

pub(super) struct Lowering<'a, 'w> {
    pub builder: &'a mut Builder,
    pub layer: &'a Layer,
    pub weights: &'a mut Weights<'w>,
}

impl Lowering<'_, '_> {
    /// One value for each of the layer's output blobs.
    pub fn lower(&mut self, inputs: &[Value]) -> Result<Vec<Value>> {
        let layer = self.layer;
        let outputs = match (layer.kind.as_str(), inputs) {
            ("Split", &[x]) => vec![x; layer.outputs.len()],
            ("Slice", &[x]) => self.slice(x)?,
            ("MemoryData", []) => vec![self.memory_data()?],
            ("BinaryOp", &[a, b]) => vec![self.binary_op(a, Some(b))?],
            ("Scale", &[x, factors]) => {
                ensure!(layer.float(0, 0.0)? == REST as f32, Model, "its factors must be its second input");
                layer.require(1, 0, "a bias")?;
                vec![self.builder.binary(&layer.name, Binary::Mul, x, factors)?]
            }
            ("Crop", &[x, like]) => vec![self.crop_like(x, like)?],
            ("Eltwise", &[first, _, ..]) => vec![self.eltwise(first, &inputs[1..])?],
            ("Concat", [_, ..]) => {
                ensure!([0.0, -3.0].contains(&layer.float(0, 0.0)?), Model, "only channels can be joined");
                vec![self.builder.push(&layer.name, Op::Concat, inputs)?]
            }
            ("rife.Warp", [_, _]) => {
                // Left in the file by the converter; RIFE's layer has no settings.
                layer.array(0);
                vec![self.builder.push(&layer.name, Op::Warp, inputs)?]
            }
            (_, &[x]) => vec![self.one_to_one(x)?],
            _ => bail!(Model, "this type of layer is not supported with {} inputs", inputs.len()),
        };
        ensure!(outputs.len() == layer.outputs.len(), Model, "it cannot have {} outputs", layer.outputs.len());
        Ok(outputs)
    }

    fn one_to_one(&mut self, x: Value) -> Result<Value> {
        let (layer, name) = (self.layer, self.layer.name.as_str());
        let builder = &mut *self.builder;
        match layer.kind.as_str() {
            "Convolution" => self.convolution(x, 1),
            "ConvolutionDepthWise" => self.convolution(x, layer.count(7, 1)?),
            "Deconvolution" => self.deconvolution(x),
            "InnerProduct" => self.inner_product(x),
            "BinaryOp" => self.binary_op(x, None),
            "Crop" => self.crop(x),
            "Interp" => self.interp(x),
            "Padding" => self.padding(x),
            "Pooling" => {
                ensure!(
                    (layer.count(0, 0)?, layer.count(4, 0)?) == (1, 1),
                    Model,
                    "only global averages are supported"
                );
                builder.push(name, Op::GlobalMean, &[x])
            }
            "PixelShuffle" => match (layer.count(0, 1)?, layer.count(1, 0)?) {
                (factor, 0) => builder.push(name, Op::PixelShuffle(factor), &[x]),
                (factor, _) => builder.offset_major_shuffle(name, x, factor),
            },
            "Reorg" => match (layer.count(0, 1)?, layer.count(1, 0)?) {
                (factor, 0) => builder.push(name, Op::PixelUnshuffle(factor), &[x]),
                (factor, _) => builder.offset_major_unshuffle(name, x, factor),
            },
            "PReLU" => builder.with_constants(name, Binary::Prelu, x, &self.weights.plain(layer.count(0, 0)?)?),
            "ReLU" => builder.leaky_relu(name, x, layer.float(0, 0.0)?),
            "Clip" => builder.clip(name, x, layer.float(0, f32::MIN)?, layer.float(1, f32::MAX)?),
            "HardSigmoid" => builder.hard_sigmoid(name, x, layer.float(0, 0.2)?, layer.float(1, 0.5)?),
            "HardSwish" => builder.hard_swish(name, x, layer.float(0, 0.2)?, layer.float(1, 0.5)?),
            "GELU" => builder.gelu(name, x, layer.count(0, 0)? != 0),
            "Mish" => builder.mish(name, x),
            "Sigmoid" => builder.unary(name, Unary::Sigmoid, x),
            "Softplus" => builder.unary(name, Unary::Softplus, x),
            "Swish" => builder.unary(name, Unary::Swish, x),
            "TanH" => builder.unary(name, Unary::Tanh, x),
            "UnaryOp" => match layer.count(0, 0)? {
                0 => builder.unary(name, Unary::Abs, x),
                1 => builder.unary(name, Unary::Neg, x),
                4 => builder.binary(name, Binary::Mul, x, x),
                5 => builder.unary(name, Unary::Sqrt, x),
                7 => builder.unary(name, Unary::Exp, x),
                16 => builder.unary(name, Unary::Tanh, x),
                other => bail!(Model, "operation {other} is not supported"),
            },
            "Dropout" => builder.affine(name, x, layer.float(0, 1.0)?, 0.0),
            "Noop" => Ok(x),
            _ => bail!(Model, "this type of layer is not supported"),
        }
    }

    /// A horizontal setting, and the vertical one ten keys on that defaults to it.
    fn pair(&self, key: i64, default: u32) -> Result<[u32; 2]> {
        let horizontal = self.layer.count(key, default)?;
        Ok([horizontal, self.layer.count(key + 10, horizontal)?])
    }

    fn pads(&self) -> Result<Sides> {
        let [left, top] = self.pair(4, 0)?;
        Ok(Sides { left, top, right: self.layer.count(15, left)?, bottom: self.layer.count(16, top)? })
    }

    fn kernel(&mut self, [width, height]: [u32; 2], bias_key: i64, count_key: i64) -> Result<Kernel> {
        let (outputs, count) = (self.layer.count(0, 0)?, self.layer.count(count_key, 0)?);
        let per_input = outputs.saturating_mul(width).saturating_mul(height);
        ensure!(per_input > 0 && count % per_input == 0, Model, "{count} weights do not fit its kernel size");
        self.layer.require(8, 0, "int8 quantisation")?;
        let shape = [outputs, count / per_input, height, width].map(|side| side as usize);
        let weight = Tensor::new(shape, self.weights.tagged(count)?);
        let bias = (self.layer.count(bias_key, 0)? != 0).then(|| self.weights.plain(outputs)).transpose()?;
        Ok(Kernel { weight, bias: bias.map(|bias| Tensor::new([bias.len()], bias)) })
    }

    fn convolution(&mut self, x: Value, groups: u32) -> Result<Value> {
        self.layer.require(18, 0, "padding with a value other than 0")?;
        self.layer.require(19, 0, "a computed kernel")?;
        let window = Window { stride: self.pair(3, 1)?, dilation: self.pair(2, 1)?, pad: self.pads()?, groups };
        let kernel = self.kernel(self.pair(1, 0)?, 5, 6)?;
        let output = self.builder.conv(&self.layer.name, x, kernel, window)?;
        self.activation(output)
    }

    fn deconvolution(&mut self, x: Value) -> Result<Value> {
        let [stride, vertical_stride] = self.pair(3, 1)?;
        ensure!(stride == vertical_stride, Model, "strides that differ by direction are not supported");
        ensure!(self.pair(2, 1)? == [1, 1], Model, "dilation is not supported");
        self.layer.require(20, 0, "a fixed output width")?;
        self.layer.require(21, 0, "a fixed output height")?;
        self.layer.require(28, 0, "a computed kernel")?;
        let extra_right = self.layer.count(18, 0)?;
        let (pads, extra) = (self.pads()?, [extra_right, self.layer.count(19, extra_right)?]);
        let kernel = self.kernel(self.pair(1, 0)?, 5, 6)?;
        let output = self.builder.conv_transpose(&self.layer.name, x, kernel, stride, pads, extra)?;
        self.activation(output)
    }

    fn inner_product(&mut self, x: Value) -> Result<Value> {
        ensure!(self.builder.shape(x).size.is_none(), Model, "it is supported only after a global average");
        let kernel = self.kernel([1, 1], 1, 2)?;
        let output = self.builder.conv(&self.layer.name, x, kernel, Window::padded(0))?;
        self.activation(output)
    }

    fn activation(&mut self, x: Value) -> Result<Value> {
        let name = &self.layer.name;
        match (self.layer.count(9, 0)?, self.layer.array(10)) {
            (0, _) => Ok(x),
            (1, _) => self.builder.leaky_relu(name, x, 0.0),
            (2, &[slope]) => self.builder.leaky_relu(name, x, slope as f32),
            (3, &[low, high]) => self.builder.clip(name, x, low as f32, high as f32),
            (4, _) => self.builder.unary(name, Unary::Sigmoid, x),
            (5, _) => self.builder.mish(name, x),
            (6, &[slope, offset]) => self.builder.hard_swish(name, x, slope as f32, offset as f32),
            (other, values) => bail!(Model, "activation {other} with {} parameter(s) is not supported", values.len()),
        }
    }

    fn memory_data(&mut self) -> Result<Value> {
        let layer = self.layer;
        let count = match [layer.count(0, 0)?, layer.count(1, 0)?, layer.count(11, 0)?, layer.count(2, 0)?] {
            [1, 1, 0, count] | [count, 0, 0, 0] => count,
            _ => bail!(Model, "only constants with one value for each channel are supported"),
        };
        let values = if layer.count(21, 1)? == 0 { self.weights.tagged(count) } else { self.weights.plain(count) };
        self.builder.constant(&layer.name, &values?)
    }

    fn binary_op(&mut self, a: Value, b: Option<Value>) -> Result<Value> {
        let name = &self.layer.name;
        let (op, reversed) = match self.layer.count(0, 0)? {
            0 => (Binary::Add, false),
            1 => (Binary::Sub, false),
            2 => (Binary::Mul, false),
            3 => (Binary::Div, false),
            4 => (Binary::Max, false),
            5 => (Binary::Min, false),
            7 => (Binary::Sub, true),
            8 => (Binary::Div, true),
            other => bail!(Model, "operation {other} is not supported"),
        };
        let scalar = self.layer.float(2, 0.0)?;
        let b = match (b, self.layer.count(1, 0)?) {
            (Some(b), 0) => b,
            (None, 1) if reversed => self.builder.constant(name, &[scalar])?,
            (None, 1) => return self.builder.with_constants(name, op, a, &[scalar]),
            _ => bail!(Model, "it needs two inputs, or one input and a scalar"),
        };
        if reversed { self.builder.binary(name, op, b, a) } else { self.builder.binary(name, op, a, b) }
    }

    fn eltwise(&mut self, first: Value, rest: &[Value]) -> Result<Value> {
        let (name, factors) = (&self.layer.name, self.layer.array(1));
        let op = match (self.layer.count(0, 0)?, factors.len()) {
            (0, 0) => Binary::Mul,
            (1, count) if count == 0 || count == rest.len() + 1 => Binary::Add,
            (2, 0) => Binary::Max,
            (other, count) => bail!(Model, "operation {other} with {count} coefficient(s) is not supported"),
        };
        let mut factors = factors.iter().map(|&factor| factor as f32);
        let mut result = self.builder.affine(name, first, factors.next().unwrap_or(1.0), 0.0)?;
        for &input in rest {
            let term = self.builder.affine(name, input, factors.next().unwrap_or(1.0), 0.0)?;
            result = self.builder.binary(name, op, result, term)?;
        }
        Ok(result)
    }

    fn slice(&mut self, x: Value) -> Result<Vec<Value>> {
        ensure!([0.0, -3.0].contains(&self.layer.float(1, 0.0)?), Model, "only channels can be sliced");
        let (sizes, channels) = (self.layer.array(0), self.builder.channels(x));
        let (mut start, mut parts) = (0, Vec::new());
        for (index, &size) in sizes.iter().enumerate() {
            let left = channels - start;
            let size = if size == REST { left / (sizes.len() - index) as u32 } else { size as u32 };
            ensure!(size <= left, Model, "its slices need more than the {channels} channels there are");
            parts.push(self.builder.select(&self.layer.name, x, start..start + size)?);
            start += size;
        }
        Ok(parts)
    }

    /// To the size of another value, which must be smaller by the same margins in any frame.
    fn crop_like(&mut self, x: Value, like: Value) -> Result<Value> {
        let (left, top) = (self.layer.count(0, 0)?, self.layer.count(1, 0)?);
        self.layer.require(2, 0, "an offset in the channels")?;
        ensure!(self.builder.channels(x) == self.builder.channels(like), Model, "its inputs differ in channels");
        let [own, wanted] = [x, like].map(|value| self.builder.shape(value).extent());
        let far = |own: u32, wanted: u32, near: u32| own.checked_sub(wanted.saturating_add(near));
        let (Some(right), Some(bottom)) = (far(own.width, wanted.width, left), far(own.height, wanted.height, top))
        else {
            bail!(Model, "it crops to more than there is")
        };
        self.builder.crop(&self.layer.name, x, Sides { left, top, right, bottom })
    }

    fn crop(&mut self, mut x: Value) -> Result<Value> {
        let (name, starts, ends) = (&self.layer.name, self.layer.array(9), self.layer.array(10));
        let axes = match self.layer.array(11) {
            [] => &[0.0, 1.0, 2.0][..],
            axes => axes,
        };
        ensure!(
            starts.len() == axes.len() && ends.len() == axes.len(),
            Model,
            "only crops with a start and an end for each axis (settings 9 to 11) are supported"
        );
        let mut sides = Sides::default();
        for ((&axis, &start), &end) in axes.iter().zip(starts).zip(ends) {
            let start = if start == REST { 0.0 } else { start };
            // ncnn counts an end of 0 from the far side too.
            let end = if end == REST || end >= f64::from(i32::MAX) { 0.0 } else { end };
            let (near, far) = match axis as i32 {
                0 | -3 => {
                    let channels = f64::from(self.builder.channels(x));
                    let start = if start < 0.0 { start + channels } else { start };
                    let end = if end <= 0.0 { end + channels } else { end.min(channels) };
                    x = self.builder.select(name, x, start as u32..end as u32)?;
                    continue;
                }
                1 | -2 => (&mut sides.top, &mut sides.bottom),
                2 | -1 => (&mut sides.left, &mut sides.right),
                _ => bail!(Model, "there is no axis {axis}"),
            };
            ensure!(start >= 0.0 && end <= 0.0, Model, "it crops to a fixed size, so it cannot take every frame");
            (*near, *far) = (start as u32, -end as u32);
        }
        self.builder.crop(name, x, sides)
    }

    fn interp(&mut self, x: Value) -> Result<Value> {
        let layer = self.layer;
        layer.require(3, 0, "a fixed output height")?;
        layer.require(4, 0, "a fixed output width")?;
        layer.require(5, 0, "a computed output size")?;
        layer.require(6, 0, "aligning corners")?;
        let filter = match layer.count(0, 0)? {
            1 => Filter::Nearest,
            2 => Filter::Bilinear,
            3 => Filter::Bicubic { a: -0.75 },
            other => bail!(Model, "resize type {other} is not supported"),
        };
        let scale = layer.float(1, 1.0)?;
        ensure!(scale == layer.float(2, 1.0)?, Model, "scales that differ by direction are not supported");
        self.builder.resize(&layer.name, x, scale.into(), filter, filter != Filter::Nearest)
    }

    fn padding(&mut self, x: Value) -> Result<Value> {
        let layer = self.layer;
        layer.require(5, 0, "padding with a value other than 0")?;
        layer.require(6, 0, "a padding value for each channel")?;
        [7, 8].into_iter().try_for_each(|key| layer.require(key, 0, "padding the channels"))?;
        let (top, bottom, left, right) =
            (layer.count(0, 0)?, layer.count(1, 0)?, layer.count(2, 0)?, layer.count(3, 0)?);
        let mode = match layer.count(4, 0)? {
            0 => PadMode::Zero,
            1 => PadMode::Edge,
            2 => PadMode::Reflect,
            other => bail!(Model, "padding type {other} is not supported"),
        };
        self.builder.push(&layer.name, Op::Pad { sides: Sides { left, top, right, bottom }, multiple: 1, mode }, &[x])
    }
}

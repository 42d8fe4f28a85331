//! Validation and shape inference. Kernels run without bounds checks, so whatever they assume of
//! a graph is checked here.

use super::graph::{Conv, ConvTranspose, Filter, Graph, Input, Node, Op, Sides, Tensor, WeightId};
use crate::error::{Result, ensure, error};
use crate::frame::Size;

pub(crate) const MAX_NODES: usize = 20_000;
pub(crate) const MAX_CHANNELS: u32 = 4096;
/// The largest side, dilation and stride of a kernel.
pub(crate) const MAX_KERNEL: u32 = 17;
/// The largest resize or shuffle factor.
pub(crate) const MAX_FACTOR: u32 = 128;
/// The largest padding, crop or rounding multiple.
pub(crate) const MAX_PAD: u32 = 512;
/// The largest width or height of any value.
const MAX_VALUE_SIDE: i64 = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub channels: u32,
    /// `None` for a vector.
    pub size: Option<Size>,
}

impl Shape {
    /// The size in memory, where a vector is a single pixel.
    pub fn extent(self) -> Size {
        self.size.unwrap_or(Size::new(1, 1))
    }

    fn picture(self) -> Result<(i64, i64)> {
        let size = self.size.ok_or_else(|| error!(Model, "needs a picture, not a vector"))?;
        Ok((size.width.into(), size.height.into()))
    }
}

/// Checks the graph and gives each node's shape for frames of this size.
pub(crate) fn infer(graph: &Graph, frame: Size) -> Result<Vec<Shape>> {
    ensure!(graph.nodes.len() <= MAX_NODES, Model, "the graph has more than {MAX_NODES} nodes");
    ensure!(graph.output < graph.nodes.len(), Model, "the graph has no output");
    let mut shapes = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let shape = infer_node(graph, node, &shapes, frame);
        shapes.push(shape.map_err(|cause| cause.within(format_args!("node {:?}", node.name)))?);
    }
    Ok(shapes)
}

/// The shape of one node, given those of the nodes before it.
pub(crate) fn infer_node(graph: &Graph, node: &Node, earlier: &[Shape], frame: Size) -> Result<Shape> {
    let inputs: Option<Vec<Shape>> = node.inputs.iter().map(|&v| earlier.get(v).copied()).collect();
    let inputs = inputs.ok_or_else(|| error!(Model, "reads a value that is not computed before it"))?;
    let only = || exactly(&inputs).map(|[x]| x);
    let shape = match &node.op {
        Op::Input(Input::Time) => exactly::<0>(&inputs).map(|_| Shape { channels: 1, size: Some(frame) })?,
        Op::Input(Input::Frame(_)) => exactly::<0>(&inputs).map(|_| Shape { channels: 3, size: Some(frame) })?,
        Op::Constant(id) => {
            let [] = exactly(&inputs)?;
            Shape { channels: dimensions::<1>(graph, *id)?[0], size: None }
        }
        Op::Conv(conv) => convolved(graph, conv, only()?)?,
        Op::ConvTranspose(conv) => transposed(graph, conv, only()?)?,
        Op::Unary(_) => only()?,
        Op::Binary(_) => exactly(&inputs).and_then(|[a, b]| broadcast(a, b))?,
        Op::Concat => {
            let first = inputs.first().copied().map_or_else(only, Ok)?;
            ensure!(inputs.iter().all(|x| x.size == first.size), Model, "joins values of different sizes");
            let channels = inputs.iter().fold(0u32, |sum, x| sum.saturating_add(x.channels));
            Shape { channels, size: first.size }
        }
        Op::Select(picks) => {
            let x = only()?;
            ensure!(picks.iter().all(|&c| c < x.channels), Model, "picks a channel past the {} there are", x.channels);
            Shape { channels: u32::try_from(picks.len()).unwrap_or(u32::MAX), size: x.size }
        }
        Op::Crop(sides) => {
            let x = only()?;
            let ((width, height), (across, down)) = (x.picture()?, totals(*sides)?);
            picture(x.channels, width - across, height - down)?
        }
        Op::CropLike { scale } => {
            let [x, like] = exactly(&inputs)?;
            let (scale, (width, height)) = (factor(*scale)?, like.picture()?);
            let (wanted, available) = ((width * scale, height * scale), x.picture()?);
            ensure!(wanted.0 <= available.0 && wanted.1 <= available.1, Model, "crops to more than there is");
            picture(x.channels, wanted.0, wanted.1)?
        }
        Op::Pad { sides, multiple, .. } => {
            let x = only()?;
            ensure!((1..=MAX_PAD).contains(multiple), Model, "pads to a multiple outside 1 to {MAX_PAD}");
            let ((width, height), (across, down)) = (x.picture()?, totals(*sides)?);
            let round = |side: i64| (side as u64).next_multiple_of(u64::from(*multiple)) as i64;
            picture(x.channels, round(width) + across, round(height) + down)?
        }
        Op::Resize(resize) => {
            let x = only()?;
            if let Filter::Bicubic { a } = resize.filter {
                ensure!((-2.0..=0.0).contains(&a), Model, "the cubic coefficient {a} is outside -2 to 0");
            }
            let (up, down, (width, height)) = (factor(resize.up)?, factor(resize.down)?, x.picture()?);
            picture(x.channels, width * up / down, height * up / down)?
        }
        Op::PixelShuffle(f) => {
            let x = only()?;
            let (side, (width, height)) = (factor(*f)?, x.picture()?);
            ensure!(x.channels % (f * f) == 0, Model, "cannot shuffle {} channels by {f}", x.channels);
            picture(x.channels / (f * f), width * side, height * side)?
        }
        Op::PixelUnshuffle(f) => {
            let x = only()?;
            let (side, (width, height)) = (factor(*f)?, x.picture()?);
            ensure!(width % side == 0 && height % side == 0, Model, "cannot unshuffle {width}x{height} by {f}");
            picture(x.channels * f * f, width / side, height / side)?
        }
        Op::GlobalMean => only().and_then(|x| x.picture().map(|_| Shape { channels: x.channels, size: None }))?,
        Op::Warp => {
            let [image, flow] = exactly(&inputs)?;
            ensure!(image.picture()? == flow.picture()?, Model, "the picture and its flow differ in size");
            ensure!(flow.channels == 2, Model, "a flow has 2 channels, not {}", flow.channels);
            image
        }
    };
    ensure!(
        (1..=MAX_CHANNELS).contains(&shape.channels),
        Model,
        "has {} channels; 1 to {MAX_CHANNELS} are supported",
        shape.channels
    );
    Ok(shape)
}

fn exactly<const N: usize>(inputs: &[Shape]) -> Result<[Shape; N]> {
    inputs.try_into().map_err(|_| error!(Model, "has the wrong number of inputs ({})", inputs.len()))
}

fn picture(channels: u32, width: i64, height: i64) -> Result<Shape> {
    ensure!(width >= 1 && height >= 1, Model, "the frame is too small: nothing is left of it here");
    ensure!(width.max(height) <= MAX_VALUE_SIDE, Model, "grows to {width}x{height}, which is too large");
    Ok(Shape { channels, size: Some(Size::new(width as u32, height as u32)) })
}

fn factor(value: u32) -> Result<i64> {
    ensure!((1..=MAX_FACTOR).contains(&value), Model, "the factor {value} is outside 1 to {MAX_FACTOR}");
    Ok(value.into())
}

/// Left plus right, and top plus bottom.
fn totals(sides: Sides) -> Result<(i64, i64)> {
    ensure!(sides.widest() <= MAX_PAD, Model, "pads or crops by more than {MAX_PAD} pixels");
    Ok(((sides.left + sides.right).into(), (sides.top + sides.bottom).into()))
}

fn broadcast(a: Shape, b: Shape) -> Result<Shape> {
    let channels_fit = a.channels == b.channels || a.channels == 1 || b.channels == 1;
    ensure!(channels_fit, Model, "combines {} channels with {}", a.channels, b.channels);
    if let (Some(a), Some(b)) = (a.size, b.size) {
        ensure!(a == b, Model, "combines pictures of {a} and {b}");
    }
    Ok(Shape { channels: a.channels.max(b.channels), size: a.size.or(b.size) })
}

/// A weight's `N` dimensions, once its data is known to match them.
fn dimensions<const N: usize>(graph: &Graph, id: WeightId) -> Result<[u32; N]> {
    let Tensor { shape, data } = graph.weights.get(id).ok_or_else(|| error!(Model, "its weights are missing"))?;
    let sides: [usize; N] = shape
        .as_slice()
        .try_into()
        .map_err(|_| error!(Model, "its weights have shape {shape:?}, not {N} dimensions"))?;
    let in_range = sides.iter().all(|side| (1..=MAX_CHANNELS as usize).contains(side));
    let count = sides.iter().fold(1usize, |count, &side| count.saturating_mul(side));
    ensure!(in_range && count == data.len(), Model, "{} weights of shape {shape:?} are not supported", data.len());
    Ok(sides.map(|side| side as u32))
}

/// A convolution's `[out, in, height, width]`.
fn kernel(graph: &Graph, weight: WeightId, bias: Option<WeightId>) -> Result<[u32; 4]> {
    let sides @ [outputs, _, height, width] = dimensions::<4>(graph, weight)?;
    ensure!(
        width.max(height) <= MAX_KERNEL,
        Model,
        "a {width}x{height} kernel is larger than {MAX_KERNEL}x{MAX_KERNEL}"
    );
    if let Some(bias) = bias {
        ensure!(dimensions::<1>(graph, bias)? == [outputs], Model, "its bias does not match its {outputs} outputs");
    }
    Ok(sides)
}

fn convolved(graph: &Graph, conv: &Conv, x: Shape) -> Result<Shape> {
    let [outputs, per_group, kernel_height, kernel_width] = kernel(graph, conv.weight, conv.bias)?;
    let steps_fit = conv.stride.iter().chain(&conv.dilation).all(|step| (1..=MAX_KERNEL).contains(step));
    ensure!(steps_fit, Model, "a stride or dilation is outside 1 to {MAX_KERNEL}");
    let groups = conv.groups;
    let channels_fit = per_group.checked_mul(groups) == Some(x.channels) && outputs % groups == 0;
    ensure!(
        channels_fit,
        Model,
        "weights for {groups} group(s) of {per_group} channels do not fit {} channels",
        x.channels
    );
    let (across, down) = totals(conv.pad)?;
    if x.size.is_none() {
        ensure!(
            (kernel_width, kernel_height, across, down) == (1, 1, 0, 0),
            Model,
            "a vector needs an unpadded 1x1 kernel"
        );
        return Ok(Shape { channels: outputs, size: None });
    }
    let (width, height) = x.picture()?;
    let side = |padded: i64, taps: u32, axis: usize| {
        (padded - i64::from((taps - 1) * conv.dilation[axis]) - 1).div_euclid(conv.stride[axis].into()) + 1
    };
    picture(outputs, side(width + across, kernel_width, 0), side(height + down, kernel_height, 1))
}

fn transposed(graph: &Graph, conv: &ConvTranspose, x: Shape) -> Result<Shape> {
    let [outputs, inputs, kernel_height, kernel_width] = kernel(graph, conv.weight, conv.bias)?;
    ensure!((1..=8).contains(&conv.stride), Model, "the stride {} is outside 1 to 8", conv.stride);
    ensure!(inputs == x.channels, Model, "weights for {inputs} channels do not fit {} channels", x.channels);
    let ((width, height), (across, down)) = (x.picture()?, totals(conv.crop)?);
    let side = |side: i64, taps: u32| (side - 1) * i64::from(conv.stride) + i64::from(taps);
    picture(outputs, side(width, kernel_width) - across, side(height, kernel_height) - down)
}

//! Everything that happens to one tile, from source planes to target planes, as one graph.

use std::sync::Arc;

use super::alpha::{self, Premultiplied};
use super::hook::{Chain, Shaders};
use super::lanczos::Resampling;
use super::layer::Layer;
use crate::error::{Result, ensure};
use crate::frame::{Format, Size};
use crate::model::graph::{self, Binary, Filter, Graph, Input, PadMode, Resize, Unary, Value};
use crate::model::padding;
use crate::model::shape::{self, Shape};

/// Pixels around a tile that its chroma filter may read; enough for 4:1:0.
pub(crate) const HALO: u32 = 4;

/// Values with at most this many channels are pictures and flows rather than features.
pub(crate) const FEW_CHANNELS: u32 = 12;

/// The most inputs of any node, so that every kernel fits the device's bindings.
pub(crate) const MAX_FAN_IN: usize = 4;

/// A pass over frames.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub source: Format,
    pub target: Format,
    pub network: Network<'a>,
    /// The level behind a source with alpha, if the target has none.
    pub background: f32,
}

#[derive(Clone, Copy)]
pub(crate) enum Network<'a> {
    None,
    Upscaler { graph: &'a Graph, scale: u32, unclipped: bool },
    Interpolator(&'a Graph),
    Shaders(Shaders<'a>),
}

impl<'a> Pass<'a> {
    pub fn new(source: Format, target: Format, network: Network<'a>) -> Self {
        Self { source, target, network, background: alpha::background(target) }
    }

    pub fn frames(&self) -> u32 {
        if let Network::Interpolator(_) = self.network { 2 } else { 1 }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// RGB, or else alpha, of the first or second frame.
    Unpack {
        frame: u32,
        alpha: bool,
    },
    Time,
    Constant(Arc<[f32]>),
    Conv(Box<Layer>),
    Unary(Unary),
    Binary(Binary),
    Concat,
    Select(Vec<u32>),
    /// Reads the input this far to the right and down; outside it, as `outside` says.
    Shift {
        by: [i32; 2],
        outside: Option<PadMode>,
        /// What it rounds the size up to.
        multiple: u32,
    },
    Resize(Resize),
    Shuffle(u32),
    Unshuffle(u32),
    Mean,
    Warp,
    /// Spreads visible colours along x or y, to fill transparent pixels.
    Blur {
        axis: usize,
    },
    /// From the window's coordinates to those of the tile with its halo.
    Resample(Resampling),
    /// All passes of some shaders; like `Resample`, from the window to the tile.
    Hooks(Arc<Chain>),
    /// The last node: RGB or RGBA to the target's planes.
    Pack,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<Value>,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
enum Frame {
    Opaque(Value),
    Translucent(Premultiplied),
}

/// Nodes in order, all of them needed for the last.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub nodes: Vec<Node>,
}

impl Work {
    /// For windows of this size in the source, and tiles of this size in the target.
    pub fn new(pass: &Pass<'_>, window: Size, tile: Size) -> Result<Self> {
        let mut work = Self::default();
        let first = work.unpacked(pass, 0, window);
        let time = work.push("time", Op::Time, &[], Shape { channels: 1, size: Some(window) });
        let frame = match pass.network {
            Network::Interpolator(graph) => {
                let network = |work: &mut Self, [first, second]: [Value; 2]| {
                    let output = work.append(graph, window, [first, second, time])?;
                    work.ensure_rgb(output, window, 1)
                };
                match (first, work.unpacked(pass, 1, window)) {
                    (Frame::Opaque(first), Frame::Opaque(second)) => {
                        Frame::Opaque(network(&mut work, [first, second])?)
                    }
                    (Frame::Translucent(first), Frame::Translucent(second)) => {
                        Frame::Translucent(work.interpolated([first, second], time, network)?)
                    }
                    _ => unreachable!("both frames have the source's format"),
                }
            }
            _ => first,
        };
        let picture = match frame {
            Frame::Opaque(colour) => {
                let colour = work.upscaled(pass, colour, time, tile)?;
                let opaque = pass.target.alpha.then(|| work.constant(1.0));
                work.concat("alpha", &[colour].into_iter().chain(opaque).collect::<Vec<_>>())
            }
            Frame::Translucent(frame) => {
                let filled = work.filled(frame);
                let upscaled = work.upscaled(pass, filled, time, tile)?;
                let plain = match pass.network {
                    Network::None | Network::Interpolator(_) => upscaled,
                    Network::Upscaler { .. } | Network::Shaders(_) => work.resampled(pass, filled, 1, tile),
                };
                let resized = work.filtered(frame, |work, both| work.resampled(pass, both, 1, tile));
                work.straightened(resized, plain, upscaled)
            }
        };
        work.push("pack", Op::Pack, &[picture], work.nodes[picture].shape);
        Ok(work.pruned())
    }

    /// For each node, the nodes that read it, once for each time that they do.
    pub fn consumers(&self) -> Vec<Vec<Value>> {
        let mut consumers = vec![Vec::new(); self.nodes.len()];
        for (value, node) in self.nodes.iter().enumerate() {
            node.inputs.iter().for_each(|&input| consumers[input].push(value));
        }
        consumers
    }

    /// Alpha that the target cannot hold is gone from here on.
    fn unpacked(&mut self, pass: &Pass<'_>, frame: u32, window: Size) -> Frame {
        let shape = |channels| Shape { channels, size: Some(window) };
        let colour = self.push("unpack", Op::Unpack { frame, alpha: false }, &[], shape(3));
        if !pass.source.alpha {
            return Frame::Opaque(colour);
        }
        let alpha = self.push("unpack", Op::Unpack { frame, alpha: true }, &[], shape(1));
        let frame = self.premultiplied(colour, alpha);
        if pass.target.alpha {
            Frame::Translucent(frame)
        } else {
            Frame::Opaque(self.flattened(frame, pass.background))
        }
    }

    /// From RGB in the window to RGB in the tile with its halo.
    fn upscaled(&mut self, pass: &Pass<'_>, frame: Value, time: Value, tile: Size) -> Result<Value> {
        let window = self.nodes[frame].shape.extent();
        Ok(match pass.network {
            Network::None | Network::Interpolator(_) => self.resampled(pass, frame, 1, tile),
            Network::Shaders(shaders) => {
                let shape = Shape { channels: 3, size: Some(Size::new(tile.width + 2 * HALO, tile.height + 2 * HALO)) };
                self.push("shaders", Op::Hooks(Chain::new(shaders, pass.target.size)?.into()), &[frame], shape)
            }
            // Most upscalers know only 0 to 1. The other passes keep what lies outside, so that
            // an interpolated frame is as bright as its untouched neighbours.
            Network::Upscaler { graph, scale, unclipped } => {
                let clipped = |work: &mut Self, value| if unclipped { value } else { work.clamped(value) };
                let frame = clipped(self, frame);
                let output = self.append(&padding::corrected(graph), window, [frame, frame, time])?;
                let output = clipped(self, self.ensure_rgb(output, window, scale)?);
                self.resampled(pass, output, scale, tile)
            }
        })
    }

    fn ensure_rgb(&self, output: Value, window: Size, scale: u32) -> Result<Value> {
        let expected = Shape { channels: 3, size: Some(Size::new(window.width * scale, window.height * scale)) };
        ensure!(
            self.nodes[output].shape == expected,
            Model,
            "the network does not give RGB at {scale}x for a {window} frame"
        );
        Ok(output)
    }

    pub(super) fn push(&mut self, name: &str, op: Op, inputs: &[Value], shape: Shape) -> Value {
        self.nodes.push(Node { name: name.to_owned(), op, inputs: inputs.to_vec(), shape });
        self.nodes.len() - 1
    }

    pub(super) fn constant(&mut self, number: f32) -> Value {
        self.push("constant", Op::Constant([number].into()), &[], Shape { channels: 1, size: None })
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let [left, right] = [a, b].map(|value| self.nodes[value].shape);
        let shape = Shape { channels: left.channels.max(right.channels), size: left.size.or(right.size) };
        self.push("frame", Op::Binary(op), &[a, b], shape)
    }

    pub(super) fn with_constant(&mut self, op: Binary, value: Value, number: f32) -> Value {
        let constant = self.constant(number);
        self.binary(op, value, constant)
    }

    pub(super) fn picked(&mut self, value: Value, channels: &[u32]) -> Value {
        let shape = Shape { channels: channels.len() as u32, ..self.nodes[value].shape };
        self.push("frame", Op::Select(channels.to_vec()), &[value], shape)
    }

    fn clamped(&mut self, value: Value) -> Value {
        let value = self.with_constant(Binary::Max, value, 0.0);
        self.with_constant(Binary::Min, value, 1.0)
    }

    pub(super) fn concat(&mut self, name: &str, parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        if parts.len() > MAX_FAN_IN {
            let joined: Vec<Value> = parts.chunks(MAX_FAN_IN).map(|chunk| self.concat(name, chunk)).collect();
            return self.concat(name, &joined);
        }
        let channels = parts.iter().map(|&part| self.nodes[part].shape.channels).sum();
        self.push(name, Op::Concat, parts, Shape { channels, ..self.nodes[parts[0]].shape })
    }

    fn resampled(&mut self, pass: &Pass<'_>, value: Value, scale: u32, tile: Size) -> Value {
        let (from, to, shape) = (pass.source.size, pass.target.size, self.nodes[value].shape);
        let sized = |height: u32| Shape { size: Some(Size::new(tile.width + 2 * HALO, height)), ..shape };
        let across = Resampling { axis: 0, from: from.width * scale, to: to.width, scale };
        let down = Resampling { axis: 1, from: from.height * scale, to: to.height, scale };
        let value = self.push("resize across", Op::Resample(across), &[value], sized(shape.extent().height));
        self.push("resize down", Op::Resample(down), &[value], sized(tile.height + 2 * HALO))
    }

    /// Adds a model's nodes, folding into each convolution what its weights can absorb.
    fn append(&mut self, graph: &Graph, window: Size, [frame, next_frame, time]: [Value; 3]) -> Result<Value> {
        let shapes = shape::infer(graph, window)?;
        let mut readers = vec![0; graph.nodes.len()];
        graph.nodes.iter().flat_map(|node| &node.inputs).chain([&graph.output]).for_each(|&input| readers[input] += 1);
        let mut values: Vec<Value> = Vec::with_capacity(graph.nodes.len());
        for (node, &shape) in graph.nodes.iter().zip(&shapes) {
            let inputs: Vec<Value> = node.inputs.iter().map(|&input| values[input]).collect();
            let value = match &node.op {
                graph::Op::Input(Input::Frame) => frame,
                graph::Op::Input(Input::NextFrame) => next_frame,
                graph::Op::Input(Input::Time) => time,
                graph::Op::Concat => self.concat(&node.name, &inputs),
                _ => {
                    let sole_reader = node.inputs.first().is_some_and(|&input| readers[input] == 1);
                    self.append_node(graph, node, &inputs, shape, sole_reader)
                }
            };
            values.push(value);
        }
        Ok(values[graph.output])
    }

    fn append_node(
        &mut self,
        graph: &Graph,
        node: &graph::Node,
        inputs: &[Value],
        shape: Shape,
        sole_reader: bool,
    ) -> Value {
        let name = &node.name;
        let before = inputs.first().map(|&input| self.nodes[input].clone());
        if let Some(Node { name, op: Op::Conv(layer), inputs, .. }) = before.as_ref().filter(|_| sole_reader) {
            let folded = match node.op {
                graph::Op::Crop(sides) => Some(layer.clone().cropped([sides.left, sides.top])),
                graph::Op::PixelShuffle(factor) => layer.then_shuffled(factor),
                _ => None,
            };
            if let Some(layer) = folded {
                return self.push(name, Op::Conv(layer.into()), inputs, shape);
            }
        }
        // Resizing only the picked channels lets each part fuse into its own reader.
        if let (graph::Op::Select(picks), Some(Node { op: resize @ Op::Resize(_), inputs, .. })) = (&node.op, &before)
            && picks.len() <= 4
        {
            let small = Shape { channels: shape.channels, ..self.nodes[inputs[0]].shape };
            let picked = self.push(name, Op::Select(picks.clone()), inputs, small);
            return self.push(name, resize.clone(), &[picked], shape);
        }
        let same_shape = before.as_ref().is_some_and(|before| before.shape == shape);
        let op = match &node.op {
            graph::Op::Unary(Unary::Identity) => return inputs[0],
            graph::Op::Resize(resize) if resize.up == resize.down => return inputs[0],
            graph::Op::Select(picks) if same_shape && picks.iter().copied().eq(0..shape.channels) => return inputs[0],
            graph::Op::Crop(_) | graph::Op::CropLike { .. } | graph::Op::Pad { .. } if same_shape => return inputs[0],
            graph::Op::Conv(conv) => {
                if let Some(Node {
                    op: Op::Resize(Resize { up, down: 1, filter: Filter::Nearest, .. }), inputs, ..
                }) = &before
                    && let Some(layer) = Layer::upsampled(graph, conv, *up)
                {
                    return self.convolved(name, layer, inputs[0], shape);
                }
                return self.convolved(name, Layer::direct(graph, conv), inputs[0], shape);
            }
            graph::Op::ConvTranspose(conv) => {
                return self.convolved(name, Layer::transposed(graph, conv), inputs[0], shape);
            }
            graph::Op::Constant(id) => Op::Constant(graph.weights[*id].data.clone()),
            graph::Op::Unary(function) => Op::Unary(*function),
            graph::Op::Binary(function) => Op::Binary(*function),
            graph::Op::Select(picks) => Op::Select(picks.clone()),
            graph::Op::Crop(sides) => {
                Op::Shift { by: [sides.left as i32, sides.top as i32], outside: None, multiple: 1 }
            }
            graph::Op::CropLike { .. } => {
                return self.push(name, Op::Shift { by: [0, 0], outside: None, multiple: 1 }, &inputs[..1], shape);
            }
            graph::Op::Pad { sides, mode, multiple } => {
                Op::Shift { by: [-(sides.left as i32), -(sides.top as i32)], outside: Some(*mode), multiple: *multiple }
            }
            graph::Op::Resize(resize) => Op::Resize(*resize),
            graph::Op::PixelShuffle(factor) => Op::Shuffle(*factor),
            graph::Op::PixelUnshuffle(factor) => Op::Unshuffle(*factor),
            graph::Op::GlobalMean => Op::Mean,
            graph::Op::Warp => Op::Warp,
            graph::Op::Input(_) | graph::Op::Concat => unreachable!("handled by the caller"),
        };
        self.push(name, op, inputs, shape)
    }

    fn convolved(&mut self, name: &str, layer: Layer, mut input: Value, shape: Shape) -> Value {
        // A convolution reads padded blocks of its own precision. Other readers of a picture, a
        // flow or a mean want it compact and exact, so the convolution gets a copy.
        let from = self.nodes[input].shape;
        if from.channels <= FEW_CHANNELS || matches!(self.nodes[input].op, Op::Mean) {
            input = self.push(name, Op::Unary(Unary::Identity), &[input], from);
        }
        self.push(name, Op::Conv(layer.into()), &[input], shape)
    }

    fn pruned(self) -> Self {
        let mut needed = vec![false; self.nodes.len()];
        needed[self.nodes.len() - 1] = true;
        for (value, node) in self.nodes.iter().enumerate().rev() {
            if needed[value] {
                node.inputs.iter().for_each(|&input| needed[input] = true);
            }
        }
        let mut renumbered = Vec::with_capacity(needed.len());
        let mut nodes = Vec::new();
        for (mut node, needed) in self.nodes.into_iter().zip(needed) {
            renumbered.push(nodes.len());
            if needed {
                node.inputs.iter_mut().for_each(|input| *input = renumbered[*input]);
                nodes.push(node);
            }
        }
        Self { nodes }
    }
}

//! Adds a model's nodes to the lowered graph, folding into each convolution what its weights can absorb.

use super::graph::{FEW_CHANNELS, Graph, Node};
use super::layer::Layer;
use super::operator::{Op, Sampler};
use crate::error::{Result, ensure, error};
use crate::frame::Size;
use crate::model::graph::{self as model, Filter, Input, Resize, Unary, Value};
use crate::model::shape::{self, Shape};

impl Graph {
    /// Gives the network's RGB result, which must be `scale` times as large as the pictures of `size` that it reads.
    pub fn append(
        &mut self,
        network: &model::Graph,
        supplied: &[(Input, Value)],
        size: Size,
        scale: u32,
    ) -> Result<Value> {
        let shapes = shape::infer(network, size)?;
        let expected = Shape { channels: 3, size: Some(Size::new(size.width * scale, size.height * scale)) };
        ensure!(
            shapes[network.output] == expected,
            Model,
            "the network does not give RGB at {scale}x for a {size} frame"
        );

        let mut readers = vec![0; network.nodes.len()];
        network
            .nodes
            .iter()
            .flat_map(|node| &node.inputs)
            .chain([&network.output])
            .for_each(|&input| readers[input] += 1);
        let mut values: Vec<Value> = Vec::with_capacity(network.nodes.len());
        for (node, &shape) in network.nodes.iter().zip(&shapes) {
            let Some(op) = Op::of(&node.op, network) else {
                let input = supplied.iter().find(|(input, _)| node.op == model::Op::Input(*input));
                values
                    .push(input.ok_or_else(|| error!(Model, "node {:?}: this stage has no such input", node.name))?.1);
                continue;
            };
            let mut inputs: Vec<Value> = node.inputs.iter().map(|&input| values[input]).collect();
            // Only the size of the second input matters, and `shape` has it.
            if let model::Op::CropLike { .. } = node.op {
                inputs.truncate(1);
            }
            let sole_reader = node.inputs.first().is_some_and(|&input| readers[input] == 1);
            let folded = inputs.first().and_then(|&input| self.folded(network, node, input, shape, sole_reader));
            values.push(folded.unwrap_or_else(|| self.simplified(&node.name, op, &inputs, shape)));
        }
        Ok(values[network.output])
    }

    /// The node merged with the one that makes its input, if the two can be merged.
    fn folded(
        &mut self,
        network: &model::Graph,
        node: &model::Node,
        input: Value,
        shape: Shape,
        sole_reader: bool,
    ) -> Option<Value> {
        let Node { name, op, inputs, .. } = self.nodes[input].clone();
        if let Some(layer) = op.layer().filter(|_| sole_reader) {
            if let model::Op::Crop(sides) = node.op {
                let layer = layer.clone().cropped([sides.left, sides.top]);
                return Some(self.push(&name, Op::Conv(layer.into()), &inputs, shape));
            }
            let model::Op::PixelShuffle(factor) = node.op else { return None };
            return Some(self.push(&name, Op::Conv(layer.then_shuffled(factor)?.into()), &inputs, shape));
        }
        let Op::Sample(Sampler::Resize(resize)) = op else { return None };
        // Resizing only the picked channels lets each part fuse into its own reader.
        if let model::Op::Select(picks) = &node.op
            && picks.len() <= 4
        {
            let small = Shape { channels: shape.channels, ..self.nodes[inputs[0]].shape };
            let picked = self.push(&node.name, Op::Select(picks.clone()), &inputs, small);
            return Some(self.push(&node.name, op, &[picked], shape));
        }
        let (model::Op::Conv(conv), Resize { up, down: 1, filter: Filter::Nearest, .. }) = (&node.op, resize) else {
            return None;
        };
        let layer = Layer::upsampled(network, conv, up)?;
        Some(self.simplified(&node.name, Op::Conv(layer.into()), &inputs, shape))
    }

    /// Adds the node, unless it changes nothing.
    fn simplified(&mut self, name: &str, op: Op, inputs: &[Value], shape: Shape) -> Value {
        let Some(&input) = inputs.first() else { return self.push(name, op, inputs, shape) };
        let Node { shape: before, grid, .. } = self.nodes[input];
        let unchanged = matches!(op, Op::Unary(Unary::Identity) | Op::Sample(Sampler::Shift { .. }))
            || matches!(op, Op::Sample(Sampler::Resize(resize)) if resize.up == resize.down)
            || matches!(&op, Op::Select(picks) if picks.iter().copied().eq(0..shape.channels));
        if unchanged && before == shape {
            // Padding that this frame does not need must not be needed by its windows either.
            self.align(grid, op.alignment());
            return input;
        }
        if let Op::Concat = op {
            return self.concat(name, inputs);
        }
        // A convolution reads padded blocks of its own precision. Other readers of a picture, a
        // flow or a mean want it compact and exact, so the convolution gets a copy.
        if op.layer().is_some() && (before.channels <= FEW_CHANNELS || matches!(self.nodes[input].op, Op::Mean)) {
            let copy = self.push(name, Op::Unary(Unary::Identity), &[input], before);
            return self.push(name, op, &[copy], shape);
        }
        self.push(name, op, inputs, shape)
    }
}

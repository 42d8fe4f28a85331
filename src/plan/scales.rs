//! Moves the scales of squeeze-and-excitation into the convolutions that read their product.
//!
//! A kernel multiplies its weights by them as it stages those, which saves writing and reading the whole value.

use super::graph::{Graph, Node};
use super::operator::Op;
use crate::model::graph::{Binary, Unary, Value};

/// A layer with more taps takes far longer than the multiplication.
const MOST_TAPS: u32 = 4;

impl Node {
    /// Whether it is one number from 0 to 1 for each channel. Other vectors, such as a normalisation's, can overflow f16.
    pub(super) fn is_gate(&self) -> bool {
        self.shape.size.is_none() && matches!(self.op, Op::Unary(Unary::Sigmoid) | Op::Load { gate: true, .. })
    }
}

impl Graph {
    /// Each such convolution gets the unscaled picture, and the scales as a second input. Only the GPU's kernels
    /// know that form.
    pub(super) fn with_scaled_layers(mut self) -> Self {
        for value in 0..self.nodes.len() {
            let node = &self.nodes[value];
            if node.op.layer().is_some_and(|layer| layer.taps.count[0] * layer.taps.count[1] <= MOST_TAPS)
                && let Some(factors) = self.picture_and_scales(node.inputs[0])
            {
                self.nodes[value].inputs = factors.to_vec();
            }
        }
        self.finished()
    }

    /// Only a gate's, so that no weight can overflow.
    fn picture_and_scales(&self, product: Value) -> Option<[Value; 2]> {
        let node = &self.nodes[product];
        let (Op::Binary(Binary::Mul), &[a, b]) = (&node.op, node.inputs.as_slice()) else { return None };
        [[a, b], [b, a]].into_iter().find(|&[picture, scales]| {
            let [picture, scales] = [&self.nodes[picture], &self.nodes[scales]];
            let is_picture = picture.shape == node.shape && picture.shape.size.is_some();
            is_picture && scales.is_gate() && scales.shape.channels == node.shape.channels
        })
    }
}

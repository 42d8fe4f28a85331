//! The nodes that keep a network from changing tones.

use super::graph::Graph;
use crate::model::graph::Binary::{Add, Div, Min, Mul, Sub};
use crate::model::graph::{Unary, Value};

/// Tones are compared as the means of squares of this many input pixels a side. Finer detail stays the network's.
const CELL: u32 = 4;

/// Where tones vary by less than about this, the correction is an offset. Across a stronger edge it also has a slope.
const FLAT: f32 = 6.0 / 255.0;

impl Graph {
    /// A network's `output` with the low frequencies of its `input`.
    ///
    /// A blurred difference would carry one side's correction across an edge, as a halo. So the difference is fitted,
    /// around each cell, as a straight line of the output's own value: the guided filter of He, Sun and Tang.
    pub(super) fn colour_fixed(&mut self, input: Value, output: Value, scale: u32) -> Value {
        let [wanted, made] = [(input, CELL), (output, CELL * scale)].map(|(value, side)| self.pooled(value, side));
        let error = self.binary(Sub, wanted, made);
        let [square, product] = [made, error].map(|other| self.binary(Mul, made, other));
        let [made, error, square, product] = [made, error, square, product].map(|value| self.softened(value));
        let [variance, covariance] = [(square, made), (product, error)].map(|(moment, mean)| {
            let means = self.binary(Mul, made, mean);
            self.binary(Sub, moment, means)
        });
        let variance = self.with_constant(Add, variance, FLAT * FLAT);
        let slope = self.binary(Div, covariance, variance);
        let explained = self.binary(Mul, slope, made);
        let offset = self.binary(Sub, error, explained);
        let size = self.nodes[output].shape.extent();
        let [slope, offset] = [slope, offset].map(|value| {
            let value = self.softened(value);
            self.enlarged(value, CELL * scale, size)
        });
        let correction = self.multiply_add(output, slope, offset);
        self.binary(Add, output, correction)
    }

    /// A network's `output`, with the `excess` that was clipped off its input. What was above white is added as far
    /// as the output is bright, and what was below black as far as it is dark, so that edges stay the network's.
    pub(super) fn with_excess(&mut self, output: Value, excess: Value, scale: u32) -> Value {
        let excess = self.enlarged(excess, scale, self.nodes[output].shape.extent());
        let (below, size) = (self.with_constant(Min, excess, 0.0), self.unary(Unary::Abs, excess));
        let kept = self.multiply_add(size, output, below);
        self.binary(Add, output, kept)
    }
}

//! Shorthand for adding arithmetic and small filters to a lowered graph.

use super::graph::Graph;
use super::operator::{Op, Sampler};
use crate::frame::Size;
use crate::model::graph::{Binary, Filter, Resize, Unary, Value};
use crate::model::shape::Shape;

impl Graph {
    pub fn constant(&mut self, number: f32) -> Value {
        self.push("constant", Op::Constant([number].into()), &[], Shape { channels: 1, size: None })
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let [left, right] = [a, b].map(|value| self.nodes[value].shape);
        let shape = Shape { channels: left.channels.max(right.channels), size: left.size.or(right.size) };
        self.push("frame", Op::Binary(op), &[a, b], shape)
    }

    pub fn with_constant(&mut self, op: Binary, value: Value, number: f32) -> Value {
        let constant = self.constant(number);
        self.binary(op, value, constant)
    }

    pub fn picked(&mut self, value: Value, channels: &[u32]) -> Value {
        let shape = Shape { channels: channels.len() as u32, ..self.nodes[value].shape };
        self.push("frame", Op::Select(channels.to_vec()), &[value], shape)
    }

    /// Limited to the range from 0 to 1.
    pub fn clamped(&mut self, value: Value) -> Value {
        let value = self.with_constant(Binary::Max, value, 0.0);
        self.with_constant(Binary::Min, value, 1.0)
    }

    pub fn unary(&mut self, op: Unary, value: Value) -> Value {
        self.push("frame", Op::Unary(op), &[value], self.nodes[value].shape)
    }

    /// One operation after another.
    pub fn with_constants<const N: usize>(&mut self, value: Value, steps: [(Binary, f32); N]) -> Value {
        steps.into_iter().fold(value, |value, (op, number)| self.with_constant(op, value, number))
    }

    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let product = self.binary(Binary::Mul, a, b);
        self.binary(Binary::Add, product, c)
    }

    pub fn weighted_sum<const N: usize>(&mut self, terms: [(Value, f32); N]) -> Value {
        let terms = terms.map(|(value, weight)| self.with_constant(Binary::Mul, value, weight));
        terms[1..].iter().fold(terms[0], |sum, &term| self.binary(Binary::Add, sum, term))
    }

    /// One channel from three.
    pub fn dot(&mut self, colour: Value, weights: [f32; 3]) -> Value {
        let terms = [0, 1, 2].map(|channel| (self.picked(colour, &[channel]), weights[channel as usize]));
        self.weighted_sum(terms)
    }

    /// The means of squares of this side.
    pub fn pooled(&mut self, value: Value, side: u32) -> Value {
        let (shape, Size { width, height }) = (self.nodes[value].shape, self.nodes[value].shape.extent());
        let size = Some(Size::new(width.div_ceil(side), height.div_ceil(side)));
        self.push("pool", Op::Sample(Sampler::Pool { side }), &[value], Shape { size, ..shape })
    }

    /// Blurred by 1, 2, 1 each way.
    pub fn softened(&mut self, value: Value) -> Value {
        let blur = |axis| Op::Sample(Sampler::Blur { axis, radius: 1, weights: vec![0.25, 0.5, 0.25] });
        (0..2).fold(value, |value, axis| self.push("soften", blur(axis), &[value], self.nodes[value].shape))
    }

    /// Bilinearly, and cut to `size`.
    pub fn enlarged(&mut self, value: Value, up: u32, size: Size) -> Value {
        let resize = Resize { up, down: 1, filter: Filter::Bilinear, half_pixel: true };
        let shape = Shape { size: Some(size), ..self.nodes[value].shape };
        self.push("enlarge", Op::Sample(Sampler::Resize(resize)), &[value], shape)
    }
}

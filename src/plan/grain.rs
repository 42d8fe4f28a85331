//! The nodes that measure grain and make it. It is grey, and on the source's pixels.

use super::graph::Graph;
use super::operator::Op;
use crate::frame::{Channels, Format, Matrix, Size};
use crate::model::graph::Binary::{Add, Div, Max, Min, Mul, Sub};
use crate::model::graph::{Unary, Value};
use crate::model::shape::Shape;

/// Variance is taken over squares of this side, and of side 2.
const CELL: u32 = 8;

/// A cell counts as flat while the networks leave less variance than this in it.
const FLAT: f32 = 4.0 / (255.0 * 255.0);

/// More than this is no grain.
const MOST_VARIANCE: f32 = 400.0 / (255.0 * 255.0);

/// The share of its variance that each kind of noise has within squares of side 2, and within cells.
const FINE: [f32; 2] = [0.75, 0.984];
const COARSE: [f32; 2] = [0.306, 0.909];

/// The standard deviation that white noise keeps when it is softened, and when Lanczos enlarges it.
const SOFTENED: f32 = 0.375;
const ENLARGED: f32 = 0.9;

impl Graph {
    /// With a standard deviation in 8-bit levels.
    pub(super) fn grain(&mut self, levels: f32, window: Size) -> Value {
        let [fine, _] = self.noises(window);
        self.with_constant(Mul, fine, levels / 255.0 / ENLARGED)
    }

    /// Grain as strong and as coarse as that which `source` has and `result` lacks. Both are luma of one size.
    pub(super) fn lost_grain(&mut self, source: Value, result: Value) -> Value {
        let [before, after] = [source, result].map(|luma| self.variances(luma));
        // Networks change the variance at edges too, so there the flat cells nearby decide.
        let roughness = self.with_constants(after[1], [(Max, 0.0), (Div, FLAT), (Add, 1.0)]);
        let (one, roughness) = (self.constant(1.0), self.binary(Mul, roughness, roughness));
        let weight = self.binary(Div, one, roughness);
        let lost = [0, 1].map(|side| {
            let lost = self.binary(Sub, before[side], after[side]);
            self.binary(Mul, lost, weight)
        });
        let sums = self.concat("grain", &[lost[0], lost[1], weight]);
        let sums = self.softened(sums);
        let sums = self.softened(sums);
        let [small, large, weight] = [0, 1, 2].map(|channel| self.picked(sums, &[channel]));
        // With no flat cell near, it fades out.
        let weight = self.with_constant(Add, weight, 0.002);
        let [small, large] = [small, large].map(|sum| self.binary(Div, sum, weight));
        let large = self.with_constants(large, [(Max, 0.0), (Min, MOST_VARIANCE)]);

        let determinant = FINE[0] * COARSE[1] - FINE[1] * COARSE[0];
        let fine = self.weighted_sum([(small, COARSE[1] / determinant), (large, -COARSE[0] / determinant)]);
        let fine = self.binary(Min, fine, large);
        let fine = self.with_constant(Max, fine, 0.0);
        let coarse = self.weighted_sum([(large, 1.0 / COARSE[1]), (fine, -FINE[1] / COARSE[1])]);
        let window = self.nodes[source].shape.extent();
        let [white, soft] = self.noises(window);
        let [fine, coarse] = [(fine, white), (coarse, soft)].map(|(variance, noise)| {
            let variance = self.with_constant(Max, variance, 0.0);
            let deviation = self.unary(Unary::Sqrt, variance);
            let deviation = self.enlarged(deviation, CELL, window);
            self.binary(Mul, deviation, noise)
        });
        self.weighted_sum([(fine, 1.0 / ENLARGED), (coarse, 1.0)])
    }

    /// By the format's own matrix, so that noise in its chroma does not count.
    pub(super) fn luma(&mut self, colour: Value, format: Format) -> Value {
        let is_601 = matches!(format.channels, Channels::Yuv { matrix: Matrix::Bt601, .. });
        self.dot(colour, if is_601 { [0.299, 0.587, 0.114] } else { [0.2126, 0.7152, 0.0722] })
    }

    /// For each cell: the mean variance within its squares of side 2, and its whole variance.
    fn variances(&mut self, luma: Value) -> [Value; 2] {
        let small = self.pooled(luma, 2);
        let [squares, small_squares] = [(luma, CELL), (small, CELL / 2)].map(|(value, side)| {
            let square = self.binary(Mul, value, value);
            self.pooled(square, side)
        });
        let mean = self.pooled(small, CELL / 2);
        let mean_square = self.binary(Mul, mean, mean);
        [small_squares, mean_square].map(|explained| self.binary(Sub, squares, explained))
    }

    /// Fine and coarse noise, each of variance 1.
    fn noises(&mut self, window: Size) -> [Value; 2] {
        let both = self.push("grain", Op::Noise, &[], Shape { channels: 2, size: Some(window) });
        let [fine, coarse] = [0, 1].map(|channel| self.picked(both, &[channel]));
        let coarse = self.softened(coarse);
        [fine, self.with_constant(Div, coarse, SOFTENED)]
    }
}

//! The matrix product that both forms of convolution spend their time in.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::cpu::kernels::vector::{load, store};

/// The product is summed in registers, this many filters by this many vectors at a time. With the vectors and
/// one weight, that takes all 16 registers of AVX2.
const FILTERS: usize = 4;
pub(super) const VECTORS: usize = 3;

/// Smaller weights change no result, and their products would be subnormal, which is slow.
const LEAST_WEIGHT: f32 = 1e-18;

/// Weights as `[filter / FILTERS][row][filter % FILTERS]`.
pub(super) struct Matrix {
    /// A multiple of `FILTERS`.
    pub filters: usize,
    pub depth: usize,
    weights: Vec<[f32; FILTERS]>,
}

impl Matrix {
    pub fn new(filters: usize, depth: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let mut weights = vec![[0.0; FILTERS]; filters.div_ceil(FILTERS) * depth];
        for filter in 0..filters {
            for (row, weights) in weights[filter / FILTERS * depth..][..depth].iter_mut().enumerate() {
                let weight = weight(filter, row);
                weights[filter % FILTERS] = if weight.abs() < LEAST_WEIGHT { 0.0 } else { weight };
            }
        }
        Self { filters: filters.next_multiple_of(FILTERS), depth, weights }
    }

    /// The first `columns` of each filter's row in `sums`. Rows of both are `WIDTH` vectors long, and `input` must
    /// have one more than the weights do.
    pub fn multiply<const WIDTH: usize>(&self, level: Level, input: &[f32], columns: usize, sums: &mut [f32]) {
        dispatch!(level, simd => self.multiply_with::<_, WIDTH>(simd, input, columns, sums));
    }

    #[inline(always)]
    fn multiply_with<S: Simd, const WIDTH: usize>(&self, simd: S, input: &[f32], columns: usize, sums: &mut [f32]) {
        let (lanes, mut column) = (S::f32s::LEN, 0);
        while column < columns {
            let (input, sums) = (&input[column..], &mut sums[column..]);
            match (columns - column).div_ceil(lanes) {
                1 => self.panel::<S, WIDTH, 1>(simd, input, sums),
                2 => self.panel::<S, WIDTH, 2>(simd, input, sums),
                _ => self.panel::<S, WIDTH, VECTORS>(simd, input, sums),
            }
            column += VECTORS * lanes;
        }
    }

    #[inline(always)]
    fn panel<S: Simd, const WIDTH: usize, const COUNT: usize>(&self, simd: S, input: &[f32], sums: &mut [f32]) {
        let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
        let input = &input[..self.depth * WIDTH * lanes];
        for (weights, sums) in self.weights.chunks_exact(self.depth).zip(sums.chunks_mut(FILTERS * WIDTH * lanes)) {
            let mut totals = [[zero; COUNT]; FILTERS];
            for (weights, row) in weights.iter().zip(input.chunks_exact(WIDTH * lanes)) {
                let mut vectors = [zero; COUNT];
                for (index, vector) in vectors.iter_mut().enumerate() {
                    *vector = load(simd, row, index * lanes);
                }
                for (totals, &weight) in totals.iter_mut().zip(weights) {
                    let weight = S::f32s::splat(simd, weight);
                    for (total, vector) in totals.iter_mut().zip(&vectors) {
                        *total = vector.mul_add(weight, *total);
                    }
                }
            }
            for (filter, totals) in totals.iter().enumerate() {
                for (index, &total) in totals.iter().enumerate() {
                    store::<S>(total, sums, (filter * WIDTH + index) * lanes);
                }
            }
        }
    }
}

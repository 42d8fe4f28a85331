//! The matrix product that both forms of convolution spend their time in.
//!
//! It is summed in registers, six filters by two vectors at a time, or by four where there are 32 registers.
//! Four filters by three vectors would take all 16 of AVX2's, and the compiler then spills one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::prefetch::Prefetches;
use crate::cpu::kernels::vector::{lanes, load, store};

/// Vectors in a panel of the input, which stays in the first cache while all filters pass over it.
pub(super) const VECTORS: usize = 4;

/// Smaller weights change no result, and their products would be subnormal, which is slow.
const LEAST_WEIGHT: f32 = 1e-18;

/// Weights as `[group][row][filter]`, in groups of six filters and then up to two groups of four.
pub(super) struct Matrix {
    /// With the zeros that fill the last group.
    pub filters: usize,
    pub depth: usize,
    sixes: Vec<[f32; 6]>,
    fours: Vec<[f32; 4]>,
}

impl Matrix {
    pub fn new(filters: usize, depth: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let padded = filters.next_multiple_of(2).max(4);
        let in_sixes = padded - [0, 8, 4][padded % 6 / 2];
        let weight = |filter: usize, row: usize| {
            Some(filter)
                .filter(|&filter| filter < filters)
                .map(|filter| weight(filter, row))
                .filter(|weight| weight.abs() >= LEAST_WEIGHT)
                .unwrap_or(0.0)
        };
        fn grouped<const N: usize>(
            filters: std::ops::Range<usize>,
            depth: usize,
            weight: impl Fn(usize, usize) -> f32,
        ) -> Vec<[f32; N]> {
            let places = filters.step_by(N).flat_map(|first| (0..depth).map(move |row| (first, row)));
            places.map(|(first, row)| std::array::from_fn(|index| weight(first + index, row))).collect()
        }
        Self {
            filters: padded,
            depth,
            sixes: grouped(0..in_sixes, depth, weight),
            fours: grouped(in_sixes..padded, depth, weight),
        }
    }

    /// How often a product with this many columns advances its prefetches.
    pub fn panels(&self, level: Level, columns: usize) -> usize {
        (self.sixes.len() + self.fours.len()) / self.depth * columns.div_ceil(VECTORS * lanes(level))
    }

    /// The first `columns` of each filter's row in `sums`. Rows of both are `WIDTH` vectors long, and `input` must
    /// have one more than the weights do.
    pub fn multiply<const WIDTH: usize>(
        &self,
        level: Level,
        input: &[f32],
        columns: usize,
        sums: &mut [f32],
        prefetches: &mut Prefetches,
    ) {
        dispatch!(level, simd => self.multiply_with::<_, WIDTH>(simd, input, columns, sums, prefetches));
    }

    #[inline(always)]
    fn multiply_with<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        input: &[f32],
        columns: usize,
        sums: &mut [f32],
        prefetches: &mut Prefetches,
    ) {
        let lanes = S::f32s::LEN;
        for column in (0..columns).step_by(VECTORS * lanes) {
            let (input, vectors) = (&input[column..], (columns - column).div_ceil(lanes).min(VECTORS));
            let mut first = column;
            for weights in self.sixes.chunks_exact(self.depth) {
                prefetches.advance(simd.level());
                panel::<S, WIDTH, 6>(simd, weights, input, vectors, &mut sums[first..]);
                first += 6 * WIDTH * lanes;
            }
            for weights in self.fours.chunks_exact(self.depth) {
                prefetches.advance(simd.level());
                panel::<S, WIDTH, 4>(simd, weights, input, vectors, &mut sums[first..]);
                first += 4 * WIDTH * lanes;
            }
        }
    }
}

#[inline(always)]
fn panel<S: Simd, const WIDTH: usize, const FILTERS: usize>(
    simd: S,
    weights: &[[f32; FILTERS]],
    input: &[f32],
    vectors: usize,
    sums: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    if vectors == VECTORS && (lanes == 16 || cfg!(target_arch = "aarch64")) {
        return product::<S, WIDTH, FILTERS, VECTORS>(simd, weights, input, sums);
    }
    for column in (0..vectors / 2).map(|pair| 2 * pair * lanes) {
        product::<S, WIDTH, FILTERS, 2>(simd, weights, &input[column..], &mut sums[column..]);
    }
    if vectors % 2 == 1 {
        let column = (vectors - 1) * lanes;
        product::<S, WIDTH, FILTERS, 1>(simd, weights, &input[column..], &mut sums[column..]);
    }
}

#[inline(always)]
fn product<S: Simd, const WIDTH: usize, const FILTERS: usize, const COUNT: usize>(
    simd: S,
    weights: &[[f32; FILTERS]],
    input: &[f32],
    sums: &mut [f32],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let mut totals = [[zero; COUNT]; FILTERS];
    for (weights, row) in weights.iter().zip(input[..weights.len() * WIDTH * lanes].chunks_exact(WIDTH * lanes)) {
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
    let sums = &mut sums[..((FILTERS - 1) * WIDTH + COUNT) * lanes];
    for (filter, totals) in totals.iter().enumerate() {
        for (index, &total) in totals.iter().enumerate() {
            store::<S>(total, sums, (filter * WIDTH + index) * lanes);
        }
    }
}

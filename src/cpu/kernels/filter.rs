//! Separable filters, from a table of taps for each axis: shifts, padding, resizes and blurs.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};

use crate::cpu::memory::{Band, Rows};

/// For each output along an axis, the weights of some consecutive inputs.
pub(in crate::cpu) struct Taps {
    /// Weights for each output. Above 2 it is a multiple of 4, and may reach up to `SLACK` past the input.
    count: usize,
    firsts: Vec<u32>,
    weights: Vec<f32>,
    /// The longest run of outputs that are copies of consecutive inputs.
    copied: Range<usize>,
}

/// Zeros that must follow a row for [`Taps::apply`].
pub(super) const SLACK: usize = 3;

impl Taps {
    /// `taps` gives an output's inputs and their weights. An input outside the first `inputs` is the nearest inside.
    pub fn new<I: IntoIterator<Item = (i64, f32)>>(inputs: usize, outputs: usize, taps: impl Fn(usize) -> I) -> Self {
        let clamped =
            |output| taps(output).into_iter().map(|(at, weight)| (at.clamp(0, inputs as i64 - 1) as usize, weight));
        let span =
            |output| clamped(output).fold([usize::MAX, 0], |[first, last], (at, _)| [first.min(at), last.max(at)]);
        let spans: Vec<[usize; 2]> = (0..outputs).map(span).collect();
        let widest = spans.iter().map(|[first, last]| last + 1 - first).max().unwrap_or(1);
        let count = if widest > 2 { widest.next_multiple_of(4) } else { widest };
        let firsts: Vec<u32> = spans.iter().map(|span| span[0].min(inputs - widest) as u32).collect();
        let mut weights = vec![0.0; outputs * count];
        let (mut copied, mut start) = (0..0, 0);
        for (output, weights) in weights.chunks_mut(count).enumerate() {
            clamped(output).for_each(|(at, weight)| weights[at - firsts[output] as usize] += weight);
            if weights != [1.0] {
                start = output + 1;
            } else if output > start && firsts[output] != firsts[output - 1] + 1 {
                start = output;
            }
            if output + 1 - start > copied.len() {
                copied = start..output + 1;
            }
        }
        Self { count, firsts, weights, copied }
    }

    /// One output's inputs whose weights are not zero.
    #[inline(always)]
    pub fn of(&self, output: usize) -> impl Iterator<Item = (usize, f32)> {
        let weights = self.weights[output * self.count..][..self.count].iter().copied();
        (self.firsts[output] as usize..).zip(weights).filter(|&(_, weight)| weight != 0.0)
    }

    /// Filters a row, which [`SLACK`] zeros must follow unless each output has at most two inputs.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, from: &[f32], to: &mut [f32]) {
        if self.count == 1 {
            let Range { start, end } = self.copied;
            if start < end {
                to[start..end].copy_from_slice(&from[self.firsts[start] as usize..][..end - start]);
            }
            for part in [0..start, end..to.len()] {
                let taps = self.firsts[part.clone()].iter().zip(&self.weights[part.clone()]);
                for (to, (&first, weight)) in to[part].iter_mut().zip(taps) {
                    *to = from[first as usize] * weight;
                }
            }
        } else if self.count == 2 {
            for ((to, &first), [a, b]) in to.iter_mut().zip(&self.firsts).zip(self.weights.as_chunks().0) {
                let pair = &from[first as usize..][..2];
                *to = pair[0] * a + pair[1] * b;
            }
        } else {
            for ((to, &first), weights) in to.iter_mut().zip(&self.firsts).zip(self.weights.chunks_exact(self.count)) {
                let mut sum = f32x4::splat(simd, 0.0);
                for (from, weights) in from[first as usize..].as_chunks().0.iter().zip(weights.as_chunks().0) {
                    sum = f32x4::load_array_ref(simd, from).mul_add(f32x4::load_array_ref(simd, weights), sum);
                }
                *to = sum.reduce_sum();
            }
        }
    }
}

/// Adds a multiple of a row.
#[inline(always)]
pub(super) fn accumulate(sums: &mut [f32], row: &[f32], weight: f32) {
    for (sum, number) in sums.iter_mut().zip(row) {
        *sum += number * weight;
    }
}

pub(in crate::cpu) struct Filter {
    pub across: Taps,
    pub down: Taps,
}

impl Filter {
    pub fn run(&self, level: Level, input: &Rows<'_>, band: &mut Band<'_>) {
        dispatch!(level, simd => self.run_with(simd, input, band));
    }

    #[inline(always)]
    fn run_with<S: Simd>(&self, simd: S, input: &Rows<'_>, band: &mut Band<'_>) {
        let mut sums = vec![0.0; input.width + SLACK];
        for y in band.rows.clone() {
            let only = (self.down.count == 1 && self.down.weights[y] == 1.0).then(|| self.down.firsts[y] as usize);
            for channel in 0..band.channels() {
                let row = if let Some(only) = only.filter(|_| self.across.count <= 2) {
                    input.row(channel, only)
                } else {
                    sums.fill(0.0);
                    for (from, weight) in self.down.of(y) {
                        accumulate(&mut sums, input.row(channel, from), weight);
                    }
                    &sums
                };
                self.across.apply(simd, row, band.row(channel, y));
            }
        }
    }
}

/// The weights of Keys' cubic for four taps, at `t` past the second.
pub(super) fn cubic(a: f32, t: f32) -> [f32; 4] {
    let inner = |near: f32| ((a + 2.0) * near - (a + 3.0)) * near * near + 1.0;
    let outer = |far: f32| a * (((far - 5.0) * far + 8.0) * far - 4.0);
    [outer(t + 1.0), inner(t), inner(1.0 - t), outer(2.0 - t)]
}

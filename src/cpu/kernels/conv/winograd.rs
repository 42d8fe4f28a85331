//! Winograd's F(4x4, 3x3): 36 products for each 16 outputs, in place of 144.
//!
//! A block of tiles is transformed, multiplied and transformed back while it is in the cache. Each lane of a
//! vector holds a tile. The interpolation points are 0, ±A, ±B and infinity.

use std::f32::consts::{FRAC_1_SQRT_2 as A, SQRT_2 as B};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::grid::{Output, Run, blocks, columns, gather};
use super::matrix::{self, Matrix};
use super::prefetch::Prefetches;
use crate::cpu::kernels::vector::{lanes, load, store};
use crate::cpu::memory::{LINE, Rows};

/// The side of a tile's outputs, and of its inputs.
pub(super) const TILE: usize = 4;
const SIDE: usize = 6;
const PLACES: usize = SIDE * SIDE;

/// Vectors of tiles in a block.
pub(super) const VECTORS: usize = matrix::VECTORS;

/// Room for one row of a block's outputs.
const ROW: usize = VECTORS * TILE * LINE;

/// `dense` is `[filter][input][tap y][tap x]`, with at most three taps each way.
pub(super) fn weights(dense: &[f32], filters: usize, [across, down]: [usize; 2]) -> Vec<Matrix> {
    let at = |point: f32, other: f32| {
        let divisor = 2.0 * point * point * (point * point - other * other);
        [1.0, point, point * point].map(|power| power / divisor)
    };
    let rows = [[1.0, 0.0, 0.0], at(A, B), at(-A, B), at(B, A), at(-B, A), [0.0, 0.0, 1.0]];
    let (taps, inputs) = (across * down, dense.len() / filters / (across * down));
    let matrix = |place: usize| {
        let factors: Vec<f32> =
            (0..taps).map(|tap| rows[place / SIDE][tap / across] * rows[place % SIDE][tap % across]).collect();
        Matrix::new(filters, inputs, |filter, input| {
            dense[(filter * inputs + input) * taps..].iter().zip(&factors).map(|(weight, factor)| weight * factor).sum()
        })
    };
    (0..PLACES).map(matrix).collect()
}

/// The numbers from one place's matrix to the next: an odd number of lines, so that they share no cache sets.
fn slot_length(level: Level, weights: &[Matrix]) -> usize {
    ((weights[0].depth.max(weights[0].filters) + 1) * VECTORS * lanes(level)).next_multiple_of(LINE) | LINE
}

pub(super) fn scratch_length(level: Level, weights: &[Matrix]) -> usize {
    (PLACES + 1) * slot_length(level, weights)
}

pub(super) fn run(
    level: Level,
    weights: &[Matrix],
    input: &Rows<'_>,
    output: &mut Output<'_, '_>,
    scratch: &mut [f32],
) {
    let (slot, mut prefetches) = (slot_length(level, weights), Prefetches::default());
    let rows = output.rows.start / TILE..output.rows.end.div_ceil(TILE);
    let blocks = blocks(output.width.div_ceil(TILE), rows, VECTORS * lanes(level));
    let mut outputs = vec![[[0.0; ROW]; TILE]; output.geometry.shuffle];
    for (index, block) in blocks.iter().enumerate() {
        dispatch!(level, simd => read(simd, input, output.geometry.offset, block, &mut scratch[slot..], slot));
        output.prefetch(&mut prefetches, input, [block, blocks.get(index + 1).map_or(&[], Vec::as_slice)], TILE);
        prefetches.spread(PLACES * weights[0].panels(level, columns(block)));
        // Each product takes the slot before its input's, which halves what the cache must hold.
        for (place, weights) in weights.iter().enumerate() {
            let (sums, transformed) = scratch[place * slot..].split_at_mut(slot);
            weights.multiply::<VECTORS>(level, transformed, columns(block), sums, &mut prefetches);
        }
        dispatch!(level, simd => write(simd, output, block, scratch, slot, &mut outputs));
    }
}

#[inline(always)]
fn transformed<S: Simd>(d: [S::f32s; SIDE]) -> [S::f32s; SIDE] {
    let (even_a, odd_a) = (d[2].mul_add(-2.0, d[4]), d[1].mul_add(-2.0, d[3]));
    let (even_b, odd_b) = (d[2].mul_add(-0.5, d[4]), d[1].mul_add(-0.5, d[3]));
    [
        d[2].mul_add(-2.5, d[0] + d[4]),
        odd_a.mul_add(A, even_a),
        odd_a.mul_add(-A, even_a),
        odd_b.mul_add(B, even_b),
        odd_b.mul_add(-B, even_b),
        d[3].mul_add(-2.5, d[1] + d[5]),
    ]
}

#[inline(always)]
fn transformed_back<S: Simd>(m: [S::f32s; SIDE]) -> [S::f32s; TILE] {
    let (even_a, odd_a, even_b, odd_b) = (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
    [
        m[0] + even_a + even_b,
        odd_a.mul_add(A, odd_b * B),
        even_a.mul_add(0.5, even_b + even_b),
        odd_a.mul_add(0.5 * A, odd_b.mul_add(2.0 * B, m[5])),
    ]
}

/// The six columns of the tiles that lie along `row`, which is `TILE` vectors and two numbers long.
#[inline(always)]
fn tile_columns<S: Simd>(simd: S, row: &[f32]) -> [S::f32s; SIDE] {
    let lanes = S::f32s::LEN;
    let (even_left, odd_left) = load(simd, row, 0).deinterleave(load(simd, row, lanes));
    let (even_right, odd_right) = load(simd, row, 2 * lanes).deinterleave(load(simd, row, 3 * lanes));
    let ((first, third), (second, fourth)) = (even_left.deinterleave(even_right), odd_left.deinterleave(odd_right));
    let (fifth, sixth) = (first.slide::<1>(row[TILE * lanes]), second.slide::<1>(row[TILE * lanes + 1]));
    [first, second, third, fourth, fifth, sixth]
}

/// A run's last vector spills into the next columns or the next row. Those are written later, or never read.
#[inline(always)]
fn read<S: Simd>(simd: S, input: &Rows<'_>, offset: [isize; 2], block: &[Run], slots: &mut [f32], slot: usize) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let span = TILE * lanes + 2;
    let mut rows = [[zero; SIDE]; SIDE];
    let mut padded = [[0.0; TILE * LINE + 2]; SIDE];
    for channel in 0..input.channels() {
        let (numbers, pitch) = input.channel(channel);
        for run in block {
            let top = offset[1] + (run.y * TILE) as isize;
            for tile in (0..run.length).step_by(lanes) {
                let left = offset[0] + ((run.x + tile) * TILE) as isize;
                let is_inside =
                    left >= 0 && top >= 0 && left as usize + span <= input.width && top as usize + SIDE <= input.height;
                let (numbers, pitch) = if is_inside {
                    (&numbers[top as usize * pitch + left as usize..], pitch)
                } else {
                    for (y, padded) in (top..).zip(&mut padded) {
                        let row = if (y as usize) < input.height { input.row(channel, y as usize) } else { &[] };
                        gather(row, left, 1, &mut padded[..span]);
                    }
                    (padded.as_flattened(), TILE * LINE + 2)
                };
                for (y, row) in rows.iter_mut().enumerate() {
                    *row = transformed::<S>(tile_columns(simd, &numbers[y * pitch..][..span]));
                }
                let slots = &mut slots[channel * VECTORS * lanes + run.column + tile..];
                #[expect(clippy::needless_range_loop, reason = "it indexes the columns of all six rows")]
                for x in 0..SIDE {
                    let column =
                        transformed::<S>([rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]]);
                    for (y, &vector) in column.iter().enumerate() {
                        store::<S>(vector, slots, (y * SIDE + x) * slot);
                    }
                }
            }
        }
    }
}

/// `outputs` has room for each filter of a group.
#[inline(always)]
fn write<S: Simd>(
    simd: S,
    output: &mut Output<'_, '_>,
    block: &[Run],
    slots: &[f32],
    slot: usize,
    outputs: &mut [[[f32; ROW]; TILE]],
) {
    let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (tiles, mut columns, mut filter) = (columns(block), [[zero; TILE]; SIDE], 0);
    for group in output.groups() {
        for rows in outputs.iter_mut() {
            for tile in (0..tiles).step_by(lanes) {
                let slots = &slots[filter * VECTORS * lanes + tile..];
                for (x, column) in columns.iter_mut().enumerate() {
                    let mut sums = [zero; SIDE];
                    for (y, sum) in sums.iter_mut().enumerate() {
                        *sum = load(simd, slots, (y * SIDE + x) * slot);
                    }
                    *column = transformed_back::<S>(sums);
                }
                for (y, row) in rows.iter_mut().enumerate() {
                    let sums =
                        [columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]];
                    store_tiles::<S>(transformed_back::<S>(sums), &mut row[tile * TILE..][..TILE * lanes]);
                }
            }
            filter += 1;
        }
        for run in block {
            for y in 0..TILE {
                let sums = &outputs.as_flattened().as_flattened()[y * ROW + run.column * TILE..];
                output.write(group, [run.x * TILE, run.y * TILE + y], run.length * TILE, sums, TILE * ROW);
            }
        }
    }
}

/// Puts the four columns of some tiles side by side.
#[inline(always)]
fn store_tiles<S: Simd>([first, second, third, fourth]: [S::f32s; TILE], row: &mut [f32]) {
    let ((even_left, even_right), (odd_left, odd_right)) = (first.interleave(third), second.interleave(fourth));
    let (left, right) = (even_left.interleave(odd_left), even_right.interleave(odd_right));
    for (index, &vector) in [left.0, left.1, right.0, right.1].iter().enumerate() {
        store::<S>(vector, row, index * S::f32s::LEN);
    }
}

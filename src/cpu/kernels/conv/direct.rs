//! Any convolution, as a product with a matrix that has a row for each input and tap.

use fearless_simd::{Level, dispatch};

use super::grid::{Geometry, Output, Run, blocks, columns, gather};
use super::matrix::{self, Matrix};
use super::prefetch::Prefetches;
use crate::cpu::kernels::vector::lanes;
use crate::cpu::memory::Rows;

/// Vectors of points in a block.
pub(super) const VECTORS: usize = 3 * matrix::VECTORS;

pub(super) fn scratch_length(level: Level, weights: &Matrix) -> usize {
    (weights.depth + 1 + weights.filters) * VECTORS * lanes(level)
}

pub(super) fn run(level: Level, weights: &Matrix, input: &Rows<'_>, output: &mut Output<'_, '_>, scratch: &mut [f32]) {
    let (size, mut prefetches) = (VECTORS * lanes(level), Prefetches::default());
    let (patches, sums) = scratch.split_at_mut((weights.depth + 1) * size);
    let blocks = blocks(output.width, output.rows.clone(), size);
    for (index, block) in blocks.iter().enumerate() {
        dispatch!(level, _simd => read(output.geometry, input, block, patches, size));
        output.prefetch(&mut prefetches, input, [block, blocks.get(index + 1).map_or(&[], Vec::as_slice)], 1);
        prefetches.spread(weights.panels(level, columns(block)));
        weights.multiply::<VECTORS>(level, patches, columns(block), sums, &mut prefetches);
        dispatch!(level, _simd => write(output, block, sums, size));
    }
}

#[inline(always)]
fn read(geometry: Geometry, input: &Rows<'_>, block: &[Run], patches: &mut [f32], size: usize) {
    let Geometry { count, stride, dilation, offset, .. } = geometry;
    let place =
        |axis: usize, point: usize, tap: usize| offset[axis] + (point * stride[axis] + tap * dilation[axis]) as isize;
    for (channel, patches) in patches.chunks_exact_mut(count[0] * count[1] * size).take(input.channels()).enumerate() {
        for (tap_y, patches) in patches.chunks_exact_mut(count[0] * size).enumerate() {
            for run in block {
                let y = place(1, run.y, tap_y) as usize;
                let row = if y < input.height { input.row(channel, y) } else { &[] };
                for (tap_x, patches) in patches.chunks_exact_mut(size).enumerate() {
                    gather(row, place(0, run.x, tap_x), stride[0], &mut patches[run.column..][..run.length]);
                }
            }
        }
    }
}

#[inline(always)]
fn write(output: &mut Output<'_, '_>, block: &[Run], sums: &[f32], size: usize) {
    for (group, sums) in output.groups().zip(sums.chunks_exact(output.geometry.shuffle * size)) {
        for run in block {
            output.write(group, [run.x, run.y], run.length, &sums[run.column..], size);
        }
    }
}

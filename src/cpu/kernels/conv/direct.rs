//! Any convolution, as a product with a matrix that has a row for each input and tap.

use fearless_simd::{Level, dispatch};

use super::grid::{Destination, Geometry, Output, Run, blocks, columns, gather};
use super::matrix::{self, Matrix};
use crate::cpu::kernels::vector::lanes;
use crate::cpu::memory::Rows;

/// Vectors of points in a block.
pub(super) const VECTORS: usize = 4 * matrix::VECTORS;

pub(super) fn scratch_length(level: Level, weights: &Matrix) -> usize {
    (weights.depth + 1 + weights.filters) * VECTORS * lanes(level)
}

pub(super) fn run(level: Level, weights: &Matrix, input: &Rows<'_>, output: &mut Output<'_, '_>, scratch: &mut [f32]) {
    let (size, destinations) = (VECTORS * lanes(level), output.destinations());
    let (patches, sums) = scratch.split_at_mut((weights.depth + 1) * size);
    for block in blocks(output.width, output.rows.clone(), size) {
        dispatch!(level, _simd => read(output.geometry, input, &block, patches, size));
        weights.multiply::<VECTORS>(level, patches, columns(&block), sums);
        dispatch!(level, _simd => write(output, &destinations, &block, sums, size));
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
fn write(output: &mut Output<'_, '_>, destinations: &[Destination], block: &[Run], sums: &[f32], size: usize) {
    for (&destination, sums) in destinations.iter().zip(sums.chunks_exact(size)) {
        for run in block {
            output.write(destination, [run.x, run.y], &sums[run.column..][..run.length]);
        }
    }
}

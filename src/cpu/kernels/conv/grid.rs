//! A layer's grid: where its points read, how they are cut into blocks, and where their results go.

use std::ops::Range;

use super::prefetch::Prefetches;
use crate::cpu::memory::{Band, Rows};
use crate::plan::layer::Layer;

/// A [`Layer`]'s numbers, along x and y.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub count: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub offset: [isize; 2],
    pub skip: [usize; 2],
    pub shuffle: usize,
}

impl Geometry {
    pub fn of(layer: &Layer) -> Self {
        let [count, stride, dilation, skip] =
            [layer.taps.count, layer.taps.stride, layer.taps.dilation, layer.skip].map(|pair| pair.map(|n| n as usize));
        let (offset, shuffle) = (layer.offset.map(|n| n as isize), layer.shuffle() as usize);
        Self { count, stride, dilation, offset, skip, shuffle }
    }
}

/// Neighbours in one row of points, or of tiles, and the column of the block that the first has.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub x: usize,
    pub y: usize,
    pub length: usize,
    pub column: usize,
}

/// Cuts rows of `width` into blocks of up to `size`. A block goes on in the next row, so narrow rows fill it too.
pub(super) fn blocks(width: usize, rows: Range<usize>, size: usize) -> Vec<Vec<Run>> {
    let end = rows.end * width;
    let block = |start: usize| {
        let end = end.min(start + size);
        let run = |y: usize| {
            let first = start.max(y * width);
            Run { x: first - y * width, y, length: end.min((y + 1) * width) - first, column: first - start }
        };
        (start / width..end.div_ceil(width)).map(run).collect()
    };
    (rows.start * width..end).step_by(size).map(block).collect()
}

pub(super) fn columns(block: &[Run]) -> usize {
    block.last().map_or(0, |run| run.column + run.length)
}

/// Fills `to` from every `stride`th number of a row, starting at `start`. Outside the row are zeros.
#[inline(always)]
pub(super) fn gather(row: &[f32], start: isize, stride: usize, to: &mut [f32]) {
    let before = ((-start).max(0) as usize).div_ceil(stride).min(to.len());
    let from = row.get((start + (before * stride) as isize) as usize..).unwrap_or_default();
    let (zeros, to) = to.split_at_mut(before);
    let (to, after) = to.split_at_mut(from.len().div_ceil(stride).min(to.len()));
    // Even an empty fill is a call.
    for outside in [zeros, after].into_iter().filter(|outside| !outside.is_empty()) {
        outside.fill(0.0);
    }
    if stride == 1 {
        to.copy_from_slice(&from[..to.len()]);
    } else if let Some((last, to)) = to.split_last_mut() {
        *last = from[to.len() * stride];
        // A constant stride is vectorised.
        if stride == 2 {
            to.iter_mut().zip(from.as_chunks::<2>().0).for_each(|(to, from)| *to = from[0]);
        } else {
            to.iter_mut().zip(from.chunks_exact(stride)).for_each(|(to, from)| *to = from[0]);
        }
    }
}

/// A band as points of the grid.
pub(super) struct Output<'a, 'b> {
    pub geometry: Geometry,
    /// The points across, and the rows of them.
    pub width: usize,
    pub rows: Range<usize>,
    biases: &'a [f32],
    band: &'a mut Band<'b>,
    /// A shuffled piece of a row, before it is cropped.
    shuffled: Vec<f32>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(geometry: Geometry, biases: &'a [f32], band: &'a mut Band<'b>) -> Self {
        let Geometry { skip, shuffle, .. } = geometry;
        let rows = (band.rows.start + skip[1]) / shuffle..(band.rows.end + skip[1]).div_ceil(shuffle);
        Self { geometry, width: (band.width() + skip[0]).div_ceil(shuffle), rows, biases, band, shuffled: Vec::new() }
    }

    /// For each group of filters that share an output row, its channel and its phase down.
    pub fn groups(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let shuffle = self.geometry.shuffle;
        (0..self.band.channels()).flat_map(move |channel| (0..shuffle).map(move |phase| [channel, phase]))
    }

    /// Writes a group's sums for `length` points from `[x, y]` on, as far as they lie in the band. Each filter's
    /// sums start `pitch` after the one's before.
    #[inline(always)]
    pub fn write(
        &mut self,
        [channel, phase]: [usize; 2],
        [x, y]: [usize; 2],
        length: usize,
        sums: &[f32],
        pitch: usize,
    ) {
        let Geometry { skip, shuffle, .. } = self.geometry;
        let y = (y * shuffle + phase).wrapping_sub(skip[1]);
        if !self.band.rows.contains(&y) {
            return;
        }
        let (row, biases) = (self.band.row(channel, y), &self.biases[(channel * shuffle + phase) * shuffle..]);
        if shuffle == 1 {
            for (to, sum) in row[x..].iter_mut().zip(&sums[..length]) {
                *to = sum + biases[0];
            }
            return;
        }
        self.shuffled.resize(length * shuffle, 0.0);
        match shuffle {
            2 => interleave::<2>(&mut self.shuffled, sums, pitch, biases),
            4 => interleave::<4>(&mut self.shuffled, sums, pitch, biases),
            _ => {
                for (phase, bias) in biases[..shuffle].iter().enumerate() {
                    for (to, sum) in self.shuffled.chunks_exact_mut(shuffle).zip(&sums[phase * pitch..]) {
                        to[phase] = sum + bias;
                    }
                }
            }
        }
        let (from, to) =
            (&self.shuffled[skip[0].saturating_sub(x * shuffle)..], &mut row[(x * shuffle).saturating_sub(skip[0])..]);
        let length = from.len().min(to.len());
        to[..length].copy_from_slice(&from[..length]);
    }

    /// Adds what a block will write, and what the `next` will read. A run counts squares of `side` points.
    pub fn prefetch(&mut self, prefetches: &mut Prefetches, input: &Rows<'_>, [block, next]: [&[Run]; 2], side: usize) {
        let Geometry { count, stride, dilation, offset, skip, shuffle } = self.geometry;
        for run in next {
            let [columns, rows] = [(0, run.x, run.length, input.width), (1, run.y, 1, input.height)].map(
                |(axis, start, length, limit)| {
                    let first = offset[axis] + (start * side * stride[axis]) as isize;
                    let end =
                        first + ((length * side - 1) * stride[axis] + (count[axis] - 1) * dilation[axis] + 1) as isize;
                    first.clamp(0, limit as isize) as usize..end.clamp(0, limit as isize) as usize
                },
            );
            for channel in 0..input.channels() {
                rows.clone().for_each(|y| prefetches.add(&input.row(channel, y)[columns.clone()]));
            }
        }
        for run in block {
            let place = |axis: usize, square: usize| (square * side * shuffle).saturating_sub(skip[axis]);
            let columns = place(0, run.x)..place(0, run.x + run.length).min(self.band.width());
            for channel in 0..self.band.channels() {
                for y in place(1, run.y)..place(1, run.y + 1).min(self.band.rows.end) {
                    prefetches.add(&self.band.row(channel, y)[columns.clone()]);
                }
            }
        }
    }
}

/// With a constant factor, this is vectorised.
#[inline(always)]
fn interleave<const N: usize>(to: &mut [f32], sums: &[f32], pitch: usize, biases: &[f32]) {
    let to = to.as_chunks_mut::<N>().0;
    let (mut rows, mut added) = ([sums; N], [0.0; N]);
    for phase in 0..N {
        (rows[phase], added[phase]) = (&sums[phase * pitch..][..to.len()], biases[phase]);
    }
    for (point, to) in to.iter_mut().enumerate() {
        for phase in 0..N {
            to[phase] = rows[phase][point] + added[phase];
        }
    }
}

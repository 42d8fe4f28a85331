//! A layer's grid: where its points read, how they are cut into blocks, and where their results go.

use std::ops::Range;

use crate::cpu::memory::Band;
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
pub(super) fn blocks(width: usize, rows: Range<usize>, size: usize) -> impl Iterator<Item = Vec<Run>> {
    let end = rows.end * width;
    (rows.start * width..end).step_by(size).map(move |start| {
        let end = end.min(start + size);
        let run = |y: usize| {
            let first = start.max(y * width);
            Run { x: first - y * width, y, length: end.min((y + 1) * width) - first, column: first - start }
        };
        (start / width..end.div_ceil(width)).map(run).collect()
    })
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
    zeros.fill(0.0);
    after.fill(0.0);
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
}

/// A filter's place in the output.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    channel: usize,
    phase: [usize; 2],
    bias: f32,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(geometry: Geometry, biases: &'a [f32], band: &'a mut Band<'b>) -> Self {
        let Geometry { skip, shuffle, .. } = geometry;
        let rows = (band.rows.start + skip[1]) / shuffle..(band.rows.end + skip[1]).div_ceil(shuffle);
        Self { geometry, width: (band.width() + skip[0]).div_ceil(shuffle), rows, biases, band }
    }

    /// One for each filter.
    pub fn destinations(&self) -> Vec<Destination> {
        let (channels, shuffle) = (self.band.channels(), self.geometry.shuffle);
        let destination = |(filter, &bias): (usize, &f32)| {
            let phase = filter / channels;
            Destination { channel: filter % channels, phase: [phase % shuffle, phase / shuffle], bias }
        };
        self.biases.iter().enumerate().map(destination).collect()
    }

    /// Writes a filter's sums for the points from `[x, y]` on, as far as they lie in the band.
    #[inline(always)]
    pub fn write(&mut self, Destination { channel, phase, bias }: Destination, [x, y]: [usize; 2], sums: &[f32]) {
        let Geometry { skip, shuffle, .. } = self.geometry;
        let y = (y * shuffle + phase[1]).wrapping_sub(skip[1]);
        if !self.band.rows.contains(&y) {
            return;
        }
        let row = self.band.row(channel, y);
        if shuffle == 1 {
            for (to, sum) in row[x..].iter_mut().zip(sums) {
                *to = sum + bias;
            }
            return;
        }
        let skipped = usize::from(x * shuffle + phase[0] < skip[0]);
        let row = row.get_mut((x + skipped) * shuffle + phase[0] - skip[0]..).unwrap_or_default();
        for (to, sum) in row.iter_mut().step_by(shuffle).zip(&sums[skipped..]) {
            *to = sum + bias;
        }
    }
}

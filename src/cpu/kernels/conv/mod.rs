//! Convolution. Both forms copy a block of the grid into a small matrix, and multiply that by the weights.

mod direct;
mod grid;
mod matrix;
mod prefetch;
mod winograd;

use std::cell::RefCell;

use fearless_simd::Level;

use super::vector::lanes;
use crate::cpu::memory::{Band, LINE, Rows};
use crate::plan::layer::Layer;
use grid::{Geometry, Output};
use matrix::Matrix;

/// With fewer inputs, Winograd's transforms cost more than they save.
const LEAST_WINOGRAD_INPUTS: u32 = 5;

/// A band has at least this many blocks, so that its last one, which is seldom full, wastes little.
const LEAST_BLOCKS: usize = 4;

thread_local! {
    static SCRATCH: RefCell<Vec<f32>> = RefCell::default();
}

pub(in crate::cpu) struct Convolution {
    geometry: Geometry,
    weights: Weights,
    biases: Vec<f32>,
}

enum Weights {
    Direct(Matrix),
    /// One for each place in a transformed tile.
    Winograd(Vec<Matrix>),
}

impl Convolution {
    pub fn new(layer: &Layer, channels: usize) -> Self {
        let (taps, geometry) = (layer.taps, Geometry::of(layer));
        let (dense, biases) = (layer.dense_weights(channels as u32), layer.biases(channels as u32));
        // The filters that share an output row come together.
        let (phases, depth) = (geometry.shuffle.pow(2), dense.len() / biases.len());
        let order = (0..biases.len()).map(|filter| filter % phases * channels + filter / phases);
        let dense: Vec<f32> = order.clone().flat_map(|filter| &dense[filter * depth..][..depth]).copied().collect();
        let biases: Vec<f32> = order.map(|filter| biases[filter]).collect();
        let suits_winograd = taps.stride == [1, 1]
            && taps.dilation == [1, 1]
            && taps.count.iter().all(|count| (2..=3).contains(count))
            && layer.inputs >= LEAST_WINOGRAD_INPUTS;
        let weights = if suits_winograd {
            Weights::Winograd(winograd::weights(&dense, biases.len(), geometry.count))
        } else {
            Weights::Direct(Matrix::new(biases.len(), depth, |filter, row| dense[filter * depth + row]))
        };
        Self { geometry, weights, biases }
    }

    /// Each band starts on a row of the grid, and of Winograd's tiles.
    pub fn bands<'a>(&self, level: Level, output: Band<'a>) -> Vec<Band<'a>> {
        let (side, vectors) = match self.weights {
            Weights::Direct(_) => (1, direct::VECTORS),
            Weights::Winograd(_) => (winograd::TILE, winograd::VECTORS),
        };
        let Geometry { shuffle, skip, .. } = self.geometry;
        let across = (output.width() + skip[0]).div_ceil(shuffle * side);
        output.divided((LEAST_BLOCKS * vectors * lanes(level)).div_ceil(across) * side * shuffle, skip[1])
    }

    pub fn run(&self, level: Level, input: &Rows<'_>, band: &mut Band<'_>) {
        let mut output = Output::new(self.geometry, &self.biases, band);
        SCRATCH.with_borrow_mut(|scratch| match &self.weights {
            Weights::Direct(weights) => {
                let scratch = aligned(scratch, direct::scratch_length(level, weights));
                direct::run(level, weights, input, &mut output, scratch);
            }
            Weights::Winograd(weights) => {
                let scratch = aligned(scratch, winograd::scratch_length(level, weights));
                winograd::run(level, weights, input, &mut output, scratch);
            }
        });
    }
}

/// `length` numbers that start on a cache line.
fn aligned(scratch: &mut Vec<f32>, length: usize) -> &mut [f32] {
    if scratch.len() < length + LINE {
        scratch.resize(length + LINE, 0.0);
    }
    let start = scratch.as_ptr().align_offset(LINE * size_of::<f32>());
    &mut scratch[start..][..length]
}

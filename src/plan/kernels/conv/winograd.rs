//! The shapes and weights of `shaders/conv/winograd.wgsl`. Its memory is counted as the direct kernel's.

use super::direct;
use super::shape::{Architecture, Registers, Tiles};
use crate::plan::layer::Taps;

pub(super) const TILES: Tiles = Tiles {
    hardware: &[(4, 1, [32, 4]), (4, 1, [16, 8]), (2, 2, [32, 4]), (2, 1, [32, 4])],
    software: &[(4, 1, [8, 2]), (2, 2, [16, 1]), (2, 1, [8, 2])],
    points_per_row: 64,
};

/// The kernel's passes over the input, and the transformed weights that each uses.
pub(super) const SWEEPS: u32 = 2;
pub(super) const WEIGHTS_PER_SWEEP: u32 = 8;

/// On AMD's cards, two squares take all 256 registers and halve the waves in flight, on the older ones to a single one.
pub(super) fn registers(architecture: Architecture) -> Registers {
    let usual = direct::registers(architecture);
    if architecture == Architecture::Amd { Registers { sums: 8, ..usual } } else { usual }
}

/// With few inputs, transforming the sums would cost more than the products save.
pub(super) fn suits(taps: Taps, inputs: u32) -> bool {
    taps == Taps { count: [3, 3], stride: [1, 1], dilation: [1, 1] } && inputs >= 16
}

/// One filter's nine weights for one input, in rows, as the kernel's sweeps use them.
pub(super) fn transformed(taps: &[f32]) -> [f32; 16] {
    let along = |[a, b, c]: [f32; 3]| [a, (a + b + c) / 2.0, (a - b + c) / 2.0, c];
    let rows = [0, 3, 6].map(|start| along([taps[start], taps[start + 1], taps[start + 2]]));
    std::array::from_fn(|index| {
        let [first, second, third, fourth] = along(rows.map(|row| row[index % 4]));
        [second, third, first, -fourth][index / 4]
    })
}

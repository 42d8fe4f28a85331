//! The shapes and memory of `shaders/conv/direct.wgsl`.

use super::shape::{Architecture, Registers, Tiles};

pub(super) const TILES: Tiles = Tiles {
    hardware: &[(8, 1, [32, 4]), (8, 2, [32, 4]), (4, 2, [32, 4]), (4, 4, [32, 4]), (4, 1, [32, 4]), (2, 1, [32, 4])],
    software: &[(4, 1, [8, 2]), (2, 2, [16, 1]), (2, 1, [8, 2])],
    points_per_row: 32,
};

/// A thread has 255 registers on NVIDIA's and AMD's cards, and at most half as many elsewhere.
pub(super) fn registers(architecture: Architecture) -> Registers {
    let (sums, input_rows) = match architecture {
        Architecture::Nvidia | Architecture::Amd | Architecture::Rdna4 | Architecture::Software => (16, 20),
        Architecture::Intel | Architecture::Other => (8, 10),
    };
    Registers { sums, input_rows, products: u32::MAX }
}

/// A block of filters has 16 bytes of weights for each input channel.
pub(super) fn stage_bytes(lanes: u32, matrices: u32) -> u32 {
    matrices * lanes * 16
}

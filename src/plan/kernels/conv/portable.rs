//! The shapes and memory of `shaders/conv/portable.wgsl`.

use super::shape::Tiles;
use crate::plan::layer::Taps;

pub(super) const TILES: Tiles = Tiles {
    hardware: &[(8, 1, [32, 4]), (8, 2, [32, 4]), (4, 2, [32, 4]), (4, 4, [32, 4]), (4, 1, [32, 4]), (2, 1, [32, 4])],
    software: &[(4, 1, [8, 2]), (2, 2, [16, 1]), (2, 1, [8, 2])],
    max_sums: 16,
    points_per_row: 32,
};

/// Whether a layer gains from Winograd's F(2, 3) down the rows: four products for two outputs in place of six.
pub(super) fn suits_winograd(Taps { count, stride, dilation }: Taps, inputs: u32) -> bool {
    (count[1], stride[1], dilation[1]) == (3, 1, 1) && inputs >= 16
}

/// A block of filters has 16 bytes of weights for each input channel.
pub(super) fn stage_bytes(lanes: u32, matrices: u32) -> u32 {
    matrices * lanes * 16
}

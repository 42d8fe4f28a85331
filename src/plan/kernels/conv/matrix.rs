//! The shapes and memory of `shaders/conv/matrix.wgsl`.
//!
//! Measured on an H200, the kernel is limited by its loads. So it loads pixels straight from their buffer, and has no
//! Winograd form: staging the input in workgroup memory gains nothing, and nor does saving products.

use super::shape::{Shape, Tiles};

/// Shapes that differ a little differ by up to 1.7 times in speed, so many are tried.
pub(super) const TILES: Tiles = Tiles {
    hardware: &[
        (8, 4, [4, 1]),
        (8, 4, [2, 2]),
        (8, 3, [2, 2]),
        (8, 2, [2, 2]),
        (4, 4, [2, 2]),
        (4, 3, [2, 2]),
        (4, 2, [2, 2]),
        (8, 1, [2, 2]),
        (16, 1, [2, 2]),
        (2, 4, [2, 2]),
        (2, 2, [2, 2]),
        (4, 1, [2, 2]),
        (2, 1, [2, 2]),
        (1, 1, [1, 4]),
    ],
    software: &[(2, 2, [2, 1]), (1, 1, [1, 3]), (3, 3, [1, 1])],
    max_sums: 32,
    points_per_row: 16,
};

/// The products of one stage, which the kernel unrolls. Unrolling the loop over stages too is no faster on an H200.
pub(super) fn max_products(software: bool) -> u32 {
    if software { 40 } else { 300 }
}

/// A stage's weights form one wide matrix, whose rows are padded by 16 bytes so that they start in different banks.
/// There is one copy: double-buffering or prefetching it is no faster on an H200.
pub(super) fn stage_bytes(side: u32, matrices: u32) -> u32 {
    side * (matrices * side * 2 + 16)
}

/// Finished sums pass through workgroup memory, one block at a time.
pub(super) fn sums_bytes(side: u32, shape: &Shape) -> u32 {
    shape.units[0] * shape.units[1] * shape.rows.min(8) * side * side * 2
}

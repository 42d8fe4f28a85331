//! How a convolution kernel divides its work.

use serde::{Deserialize, Serialize};

/// No shape changes the order of any sum, so all give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// Grid rows and blocks of filters of one unit: a subgroup with matrices, otherwise a thread.
    pub rows: u32,
    pub blocks: u32,
    /// Units in a workgroup, across and down.
    pub units: [u32; 2],
    /// Input blocks, and steps of each, whose weights are in workgroup memory at once.
    pub stage: [u32; 2],
}

/// What a device allows a workgroup.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkgroupLimits {
    pub shared_bytes: u32,
    pub threads: u32,
    pub architecture: Architecture,
}

/// Devices whose registers hold about the same tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    Nvidia,
    /// Up to RDNA 3, whose matrix operands are repeated in both halves of a wave.
    Amd,
    Rdna4,
    Intel,
    /// Apple's, and any that is not known.
    Other,
    /// A CPU, where large unrolled kernels take minutes to compile.
    Software,
}

/// More than this spills out of a unit's registers.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    /// Rows times blocks of filters.
    pub sums: u32,
    /// The rows of one input block that a column of taps reads.
    pub input_rows: u32,
    /// Rows times weights of one stage, if the kernel unrolls them. Compilers load ahead for all of them.
    pub products: u32,
}

/// The register tiles that one kernel can use.
pub(super) struct Tiles {
    /// Each is a [`Shape`]'s rows, blocks and units. The largest come first.
    pub hardware: &'static [(u32, u32, [u32; 2])],
    pub software: &'static [(u32, u32, [u32; 2])],
    /// The grid points that one subgroup covers in a row.
    pub points_per_row: u32,
}

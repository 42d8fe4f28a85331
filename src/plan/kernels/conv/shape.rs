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
    /// Input blocks and tap columns whose weights are in workgroup memory at once.
    pub stage: [u32; 2],
}

/// What a device allows a workgroup.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WorkgroupLimits {
    pub shared_bytes: u32,
    pub threads: u32,
    /// A CPU, where large unrolled kernels take minutes to compile.
    pub software: bool,
}

/// The register tiles that one kernel can use.
pub(super) struct Tiles {
    /// Each is a [`Shape`]'s rows, blocks and units. The largest come first.
    pub hardware: &'static [(u32, u32, [u32; 2])],
    pub software: &'static [(u32, u32, [u32; 2])],
    /// More sums than this spill out of a unit's registers.
    pub max_sums: u32,
    /// The grid points that one subgroup covers in a row.
    pub points_per_row: u32,
}

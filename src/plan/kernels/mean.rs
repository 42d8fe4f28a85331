//! A frame-wide mean, in two steps: partial sums of one tile, and their total with the earlier tiles'.

use serde::Serialize;

use super::family::{Family, Io, Launch};
use crate::frame::Size;
use crate::plan::ownership::Ownership;

/// Rows of partial sums for each mean.
pub(crate) const CHUNKS: u32 = 256;

/// For each four channels, up to a whole block of 16: the partial sums, and the total so far.
pub(in crate::plan) fn sums_bytes(channels: u32) -> u64 {
    u64::from(channels.next_multiple_of(16) / 4 * (CHUNKS + 1)) * 16
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct MeanSumStep {
    #[serde(skip)]
    pub ownership: Ownership,
}

impl MeanSumStep {
    pub(super) fn launch(&self, io: &Io) -> Launch {
        let blocks = io.input.map_or(1, |input| input.blocks);
        Launch::new([blocks, CHUNKS, 1], io.traffic(), self.ownership.parameters([0, 0]))
    }
}

impl Family for MeanSumStep {
    fn template(&self) -> &'static str {
        "reduce/mean_sum.wgsl"
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        format!("sum {} {}", io.channels, io.size)
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct MeanFinishStep {
    /// The size that the averaged value has in the whole frame.
    #[serde(skip)]
    pub whole: Size,
}

impl MeanFinishStep {
    pub(super) fn launch(&self, io: &Io) -> Launch {
        Launch::new(
            [io.channels.div_ceil(4), 1, 1],
            0.0,
            vec![[self.whole.width as i32, self.whole.height as i32, 0, 0]],
        )
    }
}

impl Family for MeanFinishStep {
    fn template(&self) -> &'static str {
        "reduce/mean_finish.wgsl"
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        format!("mean {}", io.channels)
    }
}

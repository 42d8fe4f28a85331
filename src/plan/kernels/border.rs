//! Zeroes the border of a value whose buffer last held something else.

use serde::Serialize;

use super::family::{Family, Io, Launch};
use crate::plan::layout::Layout;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ClearBorderStep {
    #[serde(skip)]
    border: u32,
    /// The 8-byte words in a pixel.
    #[serde(skip)]
    words: u64,
}

impl ClearBorderStep {
    pub fn new(layout: Layout) -> Self {
        Self { border: layout.border, words: layout.pixel_bytes() / 8 }
    }

    pub(super) fn launch(&self, io: &Io) -> Launch {
        Launch::new(
            [io.output.blocks, 8, 1],
            0.0,
            vec![[self.border as i32, self.words as i32, io.output.blocks as i32, 0]],
        )
    }
}

impl Family for ClearBorderStep {
    fn template(&self) -> &'static str {
        "conv/clear_border.wgsl"
    }

    fn describe(&self, _: &Io, _: &str) -> String {
        "clear border".into()
    }
}

//! Copies the part of a value that the tile owns to a cut point.

use serde::Serialize;

use super::family::{Family, Io, Launch};
use crate::frame::Size;
use crate::plan::ownership::Ownership;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SaveStep {
    #[serde(skip)]
    pub ownership: Ownership,
    /// The cut point's size.
    #[serde(skip)]
    pub whole: Size,
}

impl SaveStep {
    pub(super) fn launch(&self, io: &Io) -> Launch {
        let parameters = self.ownership.parameters([self.whole.width as i32, self.whole.height as i32]);
        Launch { parameters, ..Launch::covering(io, io.output.blocks, Size::new(32, 4)) }
    }
}

impl Family for SaveStep {
    fn template(&self) -> &'static str {
        "reduce/save.wgsl"
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        format!("save {} {}", io.channels, io.size)
    }
}

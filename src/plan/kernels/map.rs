//! Stores fused arithmetic that no convolution starts.

use serde::Serialize;

use super::family::{Family, Fused, Io, Launch};
use crate::frame::Size;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct MapStep {
    #[serde(flatten)]
    pub fused: Fused,
    /// Whether a thread computes four channels, rather than all of a pixel.
    pub by_group: bool,
}

impl MapStep {
    pub(super) fn launch(&self, io: &Io) -> Launch {
        Launch::covering(io, if self.by_group { io.output.blocks } else { 1 }, Size::new(32, 4))
    }
}

impl Family for MapStep {
    fn template(&self) -> &'static str {
        "frame/map.wgsl"
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        format!("map {} {}", io.channels, io.size)
    }

    fn fused(&self) -> Option<&Fused> {
        Some(&self.fused)
    }
}

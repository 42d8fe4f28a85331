//! Turns the finished tile into the target's planes.

use serde::Serialize;

use super::family::{Family, Fused, Io, Launch};
use crate::frame::Size;
use crate::plan::planes::Coding;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PackStep {
    #[serde(flatten)]
    pub fused: Fused,
    pub target: Coding,
    pub dither: bool,
}

impl PackStep {
    pub(super) fn launch(io: &Io) -> Launch {
        Launch::covering(io, 1, Size::new(64, 8))
    }
}

impl Family for PackStep {
    fn template(&self) -> &'static str {
        "frame/pack.wgsl"
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        format!("pack {}", io.size)
    }

    fn fused(&self) -> Option<&Fused> {
        Some(&self.fused)
    }
}

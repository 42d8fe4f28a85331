//! Shaders in a plan. Their passes are one node of the work, from the unpacked window to the tile
//! at its final size. Inside it values are textures, so that the hardware filters and clamps them.

mod chain;
mod colour;
mod steps;

pub(crate) use chain::{Chain, Code, Shaders, Task};
pub(crate) use steps::{HookStep, Slot, Textures};

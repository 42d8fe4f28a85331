//! mpv shaders in a plan. Their passes are one node of the graph. Inside it values are textures, so that the
//! hardware filters and clamps them.

mod chain;
mod colour;
#[cfg(test)]
mod tests;

pub(crate) use chain::{Chain, Code, Shaders, Task};
pub(super) use chain::{ChainPass, Read};

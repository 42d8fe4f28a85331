//! Runs the same stages on the processor, in f32, with the widest vectors that it has.
//!
//! A frame's steps run one after another, and all threads share the bands of rows of each. Bands never change
//! the arithmetic, so frames do not depend on the number of threads.

#![deny(clippy::wildcard_enum_match_arm)]

mod engine;
mod fit;
mod kernels;
mod memory;
mod processor;
mod program;
mod run;
#[cfg(test)]
mod tests;

pub(crate) use engine::{Engine, Limits, render_once};
pub(crate) use memory::Arena;
pub(crate) use processor::Processor;

//! Running programs: a worker's buffers and commands, transfers of frames, and timing.

mod bench;
mod noise;
mod recorder;
mod renderer;
mod route;
mod runner;
mod transfer;
pub(super) mod tune;

pub(super) use bench::{Bench, median};
pub(super) use noise::noise;
#[cfg(test)]
pub(super) use recorder::Recorder;
pub(crate) use renderer::{Picture, Renderer};
pub(super) use route::Route;
pub(crate) use transfer::{Canvas, Source};
pub(super) use transfer::{FramePool, Uploads};

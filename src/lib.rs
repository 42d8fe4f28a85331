//! Upscales and interpolates video with neural networks on any vendor's GPU.

mod cli;
mod error;
mod frame;
mod gpu;
mod import;
mod job;
mod media;
mod model;
mod pipeline;
mod plan;

pub use cli::command_line;
pub use error::{Error, ErrorKind, Result};
pub use gpu::{Kernels, Precision};

//! A whole job: options, files, chunks and resuming.

pub(crate) mod frames;
pub(crate) mod models;
pub(crate) mod options;
pub(crate) mod report;
mod retiming;
pub(crate) mod runtime;
mod size;

#[cfg(feature = "ffmpeg")]
mod batch;
#[cfg(feature = "ffmpeg")]
pub(crate) mod bench;
#[cfg(feature = "ffmpeg")]
mod chunks;
#[cfg(feature = "ffmpeg")]
pub(crate) mod compare;
#[cfg(feature = "ffmpeg")]
pub(crate) mod distributed;
#[cfg(feature = "ffmpeg")]
pub(crate) mod encoder_options;
#[cfg(feature = "ffmpeg")]
pub(crate) mod files;
#[cfg(feature = "ffmpeg")]
pub(crate) mod hosted;
#[cfg(feature = "ffmpeg")]
pub(crate) mod inputs;
#[cfg(feature = "ffmpeg")]
mod render;
#[cfg(feature = "ffmpeg")]
pub(crate) mod session;

//! Upscales and interpolates video with neural networks on any vendor's GPU.
//!
//! A [`Job`] goes from a file to a file, with progress, cancelling and resuming:
//!
//! ```no_run
//! use upframe::{Cancel, FrameRate, Job, Options};
//!
//! let mut options = Options::default();
//! options.model = Some("animevideov3".into());
//! options.fps = Some(FrameRate::Times(2));
//! let job = Job::new("in.mkv", "out.mkv", options);
//! let summary = job.run(&Cancel::new(), |progress| eprintln!("{} frames", progress.frames))?;
//! println!("{} frames in {:?}", summary.frames, summary.elapsed);
//! # Ok::<(), upframe::Error>(())
//! ```
//!
//! A [`FrameJob`] does the same to frames in memory: in order through a [`Processor`], or in any order through a
//! [`Filter`]. Any number of them can run at once, and share devices and their memory through a [`Runtime`].
//!
//! Without the default feature `ffmpeg`, the library has all but [`Job`], and links to no C library.

#![warn(missing_docs)]
#![cfg_attr(not(feature = "ffmpeg"), allow(dead_code, unused_imports, reason = "much serves only file jobs"))]

mod api;
#[cfg(feature = "ffmpeg")]
mod cli;
mod cpu;
mod error;
mod events;
mod export;
mod flags;
mod frame;
mod gpu;
mod import;
mod job;
#[cfg_attr(not(feature = "ffmpeg"), path = "media/without_ffmpeg.rs")]
mod media;
mod model;
mod pipeline;
mod plan;
#[cfg(feature = "ffmpeg")]
mod serve;
mod storage;

pub use api::*;
/// For the `upframe` program alone; not part of the library.
#[doc(hidden)]
#[cfg(feature = "ffmpeg")]
pub use cli::command_line;

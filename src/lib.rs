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
//! A [`Processor`] does the same to frames in memory. Any number of either can run at once, and share
//! devices and their memory through a [`Runtime`].

#![warn(missing_docs)]

mod api;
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
mod media;
mod model;
mod pipeline;
mod plan;
mod serve;
mod storage;

pub use api::*;
/// For the `upframe` program alone; not part of the library.
#[doc(hidden)]
pub use cli::command_line;

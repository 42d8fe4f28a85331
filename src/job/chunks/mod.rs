//! The one chunk mechanism, behind resuming, encoding in parallel and render farms.
//!
//! A chunk holds the output of the source frames in a span of time. A job is done when finished
//! chunks cover all of time, however it came to be divided, so a run may cut where it likes and the
//! next run only has to fill the gaps.

mod chunk;
mod defaults;
mod encoders;
mod finish;
mod folder;
mod lock;
mod manifest;
mod models;
mod plan;
mod segment;
mod store;

pub(super) use defaults::as_begun;

pub(super) use chunk::{Chunk, Planned, gaps, whole_job};
pub(super) use encoders::{Cutting, fill};
pub(super) use folder::{Earlier, Role, WorkFolder};
pub(super) use manifest::Manifest;
#[cfg(feature = "cluster")]
pub(super) use manifest::Name;
pub(super) use segment::{Cut, Segment, position};

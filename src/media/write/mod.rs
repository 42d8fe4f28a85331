//! From frames to a file.
//!
//! A `target` holds the decisions: the `container`, the `encoding` and the other `tracks`. A
//! `writer` runs the `encoder` into a `chunk` or an `output`, which takes the rest from its `feed`.

mod animation;
mod audio;
mod captions;
mod chunk;
mod container;
mod encoder;
mod encoding;
mod feed;
mod files;
mod grid;
mod lanes;
mod output;
mod overlaps;
mod overrides;
mod pictures;
mod rehearsal;
mod settings;
mod subtitles;
mod tags;
mod target;
mod tracks;
mod verify;
mod writer;

pub(crate) use chunk::check_chunk;
pub(crate) use container::Layout;
pub(crate) use target::{Target, Timing};
pub(crate) use writer::{Writer, join, write_picture};

/// The time base of all packets on their way to the muxer.
const NANOSECOND: super::Rational = super::Rational::new(1, SECOND);
const SECOND: i64 = 1_000_000_000;
const MILLISECOND: i64 = SECOND / 1000;

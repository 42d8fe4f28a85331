//! From a file to frames. Each stage pulls from the one before:
//!
//! `source` describes the container, `packets` picks out the video, `video_decoder` decodes and times it,
//! `fields` makes it progressive, and `decoder` turns it upright, crops, filters and cuts it. What is to be done about
//! fields and bars, a `survey` decides first. For picture files, a `picture_set`
//! and its `picture_reader` take the place of the packets and their decoder.

mod a53;
mod bars;
mod captions;
mod clock;
mod damage;
mod decoder;
mod discontinuity;
mod fields;
mod filter;
mod headers;
mod index;
mod input;
mod open;
mod orient;
mod output_traits;
mod packets;
mod picture_reader;
mod picture_set;
mod pids;
mod pipe_queue;
mod position;
mod prescan;
mod probe;
mod samples;
mod sequence;
mod source;
mod streams;
mod survey;
#[cfg(test)]
mod tests;
mod timed_frame;
mod tracks;
mod truncation;
mod video_decoder;
mod window;

pub(super) use captions::Captions;
pub(crate) use decoder::Decoder;
pub(super) use discontinuity::DiscontinuityFixer;
pub(crate) use index::Index;
pub(crate) use input::{Input, Video};
pub(crate) use output_traits::OutputTraits;
pub(super) use pipe_queue::PipeQueue;
pub(crate) use position::Position;
pub(super) use source::Source;
pub(crate) use tracks::Track;

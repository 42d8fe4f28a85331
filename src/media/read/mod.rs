//! From a file to frames. Each stage pulls from the one before:
//!
//! `source` opens it, `packets` picks out the video, `pictures` decodes and times it, `fields`
//! deinterlaces it, and `decoder` cuts it and turns it upright. For picture files, an `album` and its
//! `stills` stand in for the packets and their decoder.

mod album;
mod bars;
mod captions;
mod clock;
mod damage;
mod decoder;
mod ending;
mod fields;
mod headers;
mod index;
mod input;
mod orient;
mod outlet;
mod packets;
mod pictures;
mod pids;
mod probe;
mod sequence;
mod source;
mod splice;
mod stills;
mod survey;
mod tap;
#[cfg(test)]
mod tests;

pub(super) use captions::Captions;
pub(crate) use decoder::{Damage, Decoder, Frame};
pub(crate) use index::{Index, Position};
pub(crate) use input::{Input, Video};
pub(crate) use outlet::Outlet;
pub(super) use source::Source;
pub(super) use splice::Splicer;
pub(super) use tap::Tap;

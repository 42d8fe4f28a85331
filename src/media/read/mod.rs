//! From a file to frames. Each stage pulls from the one before:
//!
//! `source` opens it, `packets` picks out the video, `pictures` decodes and times it, `fields`
//! deinterlaces it, and `decoder` cuts it and turns it upright.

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
mod packets;
mod pictures;
mod pids;
mod sequence;
mod source;
mod splice;
mod survey;
mod tap;
#[cfg(test)]
mod tests;

pub(super) use captions::Captions;
pub(crate) use decoder::{Damage, Decoder, Frame, Report};
pub(crate) use index::{Index, Position};
pub(crate) use input::{Input, Video};
pub(super) use source::Source;
pub(super) use splice::Splicer;
pub(super) use tap::Tap;

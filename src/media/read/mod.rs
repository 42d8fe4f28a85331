//! From a file to frames. Each stage pulls from the one before:
//!
//! `source` opens it, `packets` picks out the video, `pictures` decodes and times it, `fields`
//! deinterlaces it, and `decoder` cuts it and turns it upright.

mod clock;
mod decoder;
mod ending;
mod fields;
mod headers;
mod index;
mod input;
mod late;
mod orient;
mod packets;
mod pictures;
mod sequence;
mod source;
mod splice;
mod tap;
#[cfg(test)]
mod tests;

pub(crate) use decoder::{Damage, Decoder, Frame, Report};
pub(crate) use index::{Index, Position};
pub(crate) use input::{Input, Video};
pub(super) use source::Source;
pub(super) use splice::Splicer;
pub(super) use tap::Tap;

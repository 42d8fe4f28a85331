//! The streams of an output besides its video.

use crate::media::av::{Codec, Stream, Tags};
use crate::media::{OutputOptions, Preset};

/// Tags that describe a stream's bytes, and are wrong once those change.
pub const STATISTICS: [&str; 8] = [
    "encoder",
    "DURATION",
    "BPS",
    "NUMBER_OF_FRAMES",
    "NUMBER_OF_BYTES",
    "_STATISTICS_TAGS",
    "_STATISTICS_WRITING_APP",
    "_STATISTICS_WRITING_DATE_UTC",
];

/// Cameras have many names for the place, the time and their maker, so only what is known to be harmless is kept.
const PUBLIC: [&str; 4] = ["title", "language", "filename", "mimetype"];

pub fn strip_private(tags: &mut Tags, options: &OutputOptions) {
    let is_public = |key: &[u8]| PUBLIC.iter().any(|name| key.eq_ignore_ascii_case(name.as_bytes()));
    tags.0.retain(|(key, _)| options.preset != Some(Preset::Web) || is_public(key));
}

/// A stream of the output, other than the video that is made.
#[derive(Clone)]
pub struct Track {
    /// The input's stream.
    pub index: usize,
    pub stream: Stream,
    /// The encoder, if it is converted.
    pub convert: Option<Codec>,
}

//! The streams of an output besides its video.

use crate::media::av::{Codec, Stream};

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

/// A stream of the output, other than the video that is made.
#[derive(Clone)]
pub struct Track {
    /// The input's stream.
    pub index: usize,
    pub stream: Stream,
    /// The encoder, if it is converted.
    pub convert: Option<Codec>,
}

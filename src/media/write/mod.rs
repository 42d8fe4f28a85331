//! From frames to a file.
//!
//! A `target` holds the decisions that `plan` makes and `probe` tries: the `container`, the `encoding` and the other
//! tracks. A `writer` runs the `encoder` into a `chunk` or an `output`, which gets those tracks from an `interleaver`.

mod animation;
mod audio;
mod burn;
mod captions;
mod chunk;
mod colour_tags;
mod constant_rate;
mod container;
mod cue_overlaps;
mod encoder;
mod encoder_choice;
mod encoder_device;
mod encoder_trial;
mod encoding;
mod files;
mod hardware;
mod interleaver;
mod output;
mod overrides;
mod pictures;
mod pixel_formats;
mod placement;
mod plan;
mod probe;
mod purpose;
mod selection;
mod settings;
mod subtitles;
mod tags;
mod target;
mod track;
mod track_plan;
mod track_reader;
mod verify;
mod writer;

pub(crate) use chunk::check_chunk;
pub(crate) use container::Layout;
pub(crate) use encoder_trial::{AUTO, try_encoders};
pub(crate) use plan::{is_subsampled, may_use_gpu};
pub(crate) use target::{Target, Timing};
pub(crate) use writer::{Writer, join, write_picture};

use crate::frame::Rational;

/// The time base of all packets on their way to the muxer.
const NANOSECOND: Rational = Rational { num: 1, den: SECOND };
const SECOND: i64 = 1_000_000_000;
const MILLISECOND: i64 = SECOND / 1000;

fn slowed(time: i64, slow: Option<Rational>) -> i64 {
    slow.map_or(time, |slow| slow.rescale(time, Rational::new(1, 1)))
}

//! What the user can choose about reading and writing media.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::frame::Rational;

/// What to do about interlaced input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Deinterlace {
    /// Deinterlaces frames that are marked as interlaced.
    #[default]
    Auto,
    /// Deinterlaces every frame.
    On,
    /// Leaves the frames as they are.
    Off,
    /// Undoes 3:2 pulldown, which leaves four frames of every five.
    Ivtc,
}

/// How to read the input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct InputOptions {
    pub deinterlace: Deinterlace,
    /// One of FFmpeg's hardware device types, or `auto`.
    pub hwaccel: Option<String>,
    pub start: Option<Duration>,
    pub duration: Option<Duration>,
    /// The frame rate of input that has none: numbered pictures and raw streams.
    pub frame_rate: Option<Rational>,
}

/// How to write the output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OutputOptions {
    pub codec: Option<String>,
    pub crf: Option<f32>,
    pub pix_fmt: Option<String>,
    pub encoder_options: Vec<(String, String)>,
    pub no_audio: bool,
    pub no_subtitles: bool,
}

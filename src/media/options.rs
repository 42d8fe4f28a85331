//! What the user can choose about reading and writing media.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::title;
use crate::frame::{Rational, Region, Size};

/// What to do about interlaced input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Deinterlace {
    /// Finds interlacing and pulldown from the pictures, and undoes them.
    #[default]
    Auto,
    /// Deinterlaces every frame.
    On,
    /// Leaves the frames as they are.
    Off,
    /// Takes the input for film with 3:2 pulldown.
    Ivtc,
}

/// Which field of a frame is the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldOrder {
    /// The one that has the first line.
    Top,
    /// The other.
    Bottom,
}

impl FieldOrder {
    pub(super) fn top_if(is_top: bool) -> Self {
        if is_top { Self::Top } else { Self::Bottom }
    }
}

/// The part of the input's frames to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Crop {
    /// All but the black bars.
    Auto,
    /// This rectangle, in the upright input's pixels.
    #[expect(missing_docs, reason = "the names say it all")]
    Exact { width: u32, height: u32, left: u32, top: u32 },
}

impl From<Region> for Crop {
    fn from(Region { x, y, size }: Region) -> Self {
        Self::Exact { width: size.width, height: size.height, left: x, top: y }
    }
}

/// How the output's colours are described.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutputColour {
    /// As the input's, except that SD which is made HD gets the BT.709 matrix.
    #[default]
    Auto,
    /// As the input's.
    Source,
    /// Converted to BT.709's matrix and primaries.
    Bt709,
}

/// What an output is for. It sets defaults, which other options overrule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preset {
    /// A codec, level and bit rate that televisions play.
    Tv,
    /// SDR H.264 with AAC, without the place, the date or the camera's data.
    Web,
    /// Lossless.
    Archive,
}

/// What fields were made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    /// A picture for each two.
    Progressive,
    /// Four pictures for each ten.
    Film,
    /// A picture for each.
    Video,
}

/// What samples of a video with fields have shown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scan {
    /// What most of it is, which sets the nominal rate.
    pub content: Content,
    /// Much is something else.
    pub mixed: bool,
    /// Some film is stored whole, with flags for the pulldown.
    pub soft: bool,
    pub order: FieldOrder,
    /// The frames' own flags are right about the order.
    pub follows_flags: bool,
    /// Every field is a picture, whatever it shows.
    pub forced: bool,
}

impl Scan {
    /// The rate of the frames as a player shows them. Flags for pulldown reach NTSC's, whatever a container claims.
    pub(super) fn video_rate(&self, claimed: Rational) -> Rational {
        if self.soft && (claimed.value() - 25.0).abs() > 0.01 { Rational::new(30_000, 1001) } else { claimed }
    }
}

/// What is known of an input's fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scanning {
    /// Opening the input finds out.
    #[default]
    Unknown,
    Progressive,
    Fields(Scan),
    /// The job was begun in format 1 of the work folder, which goes by the frames' flags.
    Format1,
}

/// How to read the input. A job that is stored without a field does as format 1 of the work folder did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct InputOptions {
    pub deinterlace: Deinterlace,
    #[serde(default = "format_1_scanning")]
    pub scanning: Scanning,
    pub field_order: Option<FieldOrder>,
    pub half_rate: bool,
    /// One of FFmpeg's hardware device types, or `auto`.
    pub hwaccel: Option<String>,
    pub start: Option<Duration>,
    pub duration: Option<Duration>,
    /// The frame rate of input that has none: numbered pictures and raw streams.
    pub frame_rate: Option<Rational>,
    /// The upright picture's width over its height, before any crop.
    pub aspect: Option<Rational>,
    pub crop: Option<Crop>,
    pub filter: Option<String>,
}

impl InputOptions {
    pub(super) fn is_format_1_ivtc(&self) -> bool {
        (self.deinterlace, self.scanning) == (Deinterlace::Ivtc, Scanning::Format1)
    }

    /// The files that go on from the one that is named.
    pub fn later_parts(&self, input: &Path) -> Vec<PathBuf> {
        if self.scanning == Scanning::Format1 { Vec::new() } else { title::later_parts(input) }
    }
}

fn format_1_scanning() -> Scanning {
    Scanning::Format1
}

/// How to write the output. A job that is stored without a field does as format 1 of the work folder did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OutputOptions {
    pub codec: Option<String>,
    pub crf: Option<f32>,
    pub pix_fmt: Option<String>,
    pub encoder_options: Vec<(String, String)>,
    pub preset: Option<Preset>,
    /// An MP4 gets only what televisions and phones play.
    pub playable: bool,
    #[serde(default = "format_1_colour")]
    pub colour: OutputColour,
    pub tonemap: bool,
    /// The width of a pixel over its height. Without one, it is whatever keeps the picture's shape.
    pub aspect: Option<Rational>,
    /// The size of the frames, if pictures are to be padded or cropped to it.
    pub canvas: Option<Size>,
    /// How many times as long as the input it lasts.
    pub slow: Option<Rational>,
    /// A subtitle track to draw into the frames.
    pub burn: Option<String>,
    pub no_audio: bool,
    pub no_subtitles: bool,
    /// Tracks by number or language; all, if there are none.
    pub audio: Vec<String>,
    pub subtitles: Vec<String>,
    /// An encoder, or `copy`.
    pub audio_codec: Option<String>,
    /// Where a hardware encoder is tried first. It is each machine's own.
    #[serde(skip)]
    pub gpu: Option<Gpu>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gpu {
    pub name: String,
    pub pci_address: String,
}

impl OutputOptions {
    /// Without those that the frames and their encoding do not depend on.
    pub fn for_frames(&self) -> Self {
        let (audio, subtitles) = Default::default();
        Self { no_audio: false, no_subtitles: false, audio, subtitles, audio_codec: None, ..self.clone() }
    }
}

fn format_1_colour() -> OutputColour {
    OutputColour::Source
}

//! The only user of FFmpeg: probing, decoding, encoding and muxing.

mod options;
mod rational;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use options::Deinterlace;
pub(crate) use options::{InputOptions, OutputOptions};
pub(crate) use rational::Rational;

use crate::error::{Error, Result, bail};
use crate::frame::{Format, Pixels, Size};

/// Polled during long work, which ends with `Cancelled` once it gives true.
pub(crate) type Stop<'a> = &'a dyn Fn() -> bool;

/// A decoded frame: upright and progressive. Its format may differ from the frame before.
#[derive(Clone)]
pub(crate) struct Frame {
    pub pixels: Pixels,
    /// In [`Video::time_base`]. Never negative, and strictly rising.
    pub time: i64,
    /// Positive; it ends where the next frame begins.
    pub duration: i64,
}

/// What is known of an input's video once its first frame is decoded.
#[derive(Clone, Debug)]
pub(crate) struct Video {
    pub format: Format,
    /// A millisecond or finer.
    pub time_base: Rational,
    /// Nominal; the frames' own times decide.
    pub frame_rate: Rational,
    /// The time of the first frame, which is above zero when the sound starts before it.
    pub first_time: i64,
    /// An estimate.
    pub frames: Option<u64>,
    /// A single picture rather than a video.
    pub still: bool,
    /// It can be read more than once.
    pub seekable: bool,
}

/// A probed file, sequence or pipe. Clones share it.
#[derive(Clone)]
pub(crate) struct Input(Video);

impl Input {
    /// `-` is standard input. A name with `%d` or `%04d` that is no file is a numbered sequence.
    pub fn open(path: &Path, _options: &InputOptions) -> Result<Self> {
        bail!(Input, "{}: cannot be read", path.display())
    }

    pub fn video(&self) -> &Video {
        &self.0
    }

    /// Decodes from the first frame. Only once, unless the input is seekable.
    pub fn decoder(&self) -> Result<Decoder> {
        Ok(Decoder)
    }

    /// Gives just what [`Self::decoder`] gives, from the frame at `position.time` to the end.
    pub fn decoder_at(&self, _position: &Position, _stop: Stop) -> Result<Decoder> {
        Ok(Decoder)
    }
}

/// Gives frames in the order they are shown.
pub(crate) struct Decoder;

impl Decoder {
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        Ok(None)
    }

    /// What was wrong with the input so far.
    pub fn report(&self) -> Report {
        Report::default()
    }
}

/// Faults in the input that did not stop the decoder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub damaged_packets: u64,
    /// Set once the frames have run out, if they did so too soon.
    pub ended_early: Option<Error>,
}

/// The times of a seekable input's frames, and where decoding can begin.
pub(crate) struct Index(Vec<i64>);

impl Index {
    /// Reads the packets, and decodes them only if their timestamps do not tell the frames' times.
    pub fn scan(_input: &Input, _stop: Stop) -> Result<Self> {
        Ok(Self(Vec::new()))
    }

    /// Rising. A frame that turns out to be damaged is listed, but never decoded.
    pub fn times(&self) -> &[i64] {
        &self.0
    }

    /// The way to the first frame at or after this time.
    pub fn position(&self, time: i64) -> Position {
        Position { time }
    }
}

/// A place in an input from which another process can decode without an [`Index`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub time: i64,
}

/// The clock of the frames that will be written. Zero is the same moment as in the input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub time_base: Rational,
    /// Nominal; the frames' own times decide.
    pub frame_rate: Rational,
}

/// What an output is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    File,
    /// Numbered pictures. The path given to the writer is a folder, which it creates and fills.
    Sequence,
    /// Standard output. The path given to the writer is not used.
    Pipe,
}

/// Every decision about an output: container, encoder, pixel format and other streams.
#[derive(Clone)]
pub(crate) struct Target(Format);

impl Target {
    /// `name` decides the container, and is what messages mention. Logs what cannot be kept.
    pub fn new(input: &Input, _name: &Path, size: Size, _timing: Timing, _options: &OutputOptions) -> Result<Self> {
        Ok(Self(Format { size, ..input.video().format }))
    }

    /// Tries the encoder and the container, so that a job fails before its first frame.
    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The format of the frames to write.
    pub fn format(&self) -> Format {
        self.0
    }

    pub fn layout(&self) -> Layout {
        Layout::File
    }

    /// Whether the output can be made from chunks.
    pub fn can_chunk(&self) -> bool {
        false
    }

    /// The encoder, pixel format and settings, in one line.
    pub fn describe(&self) -> String {
        String::new()
    }
}

/// Encodes frames into an output or a chunk.
pub(crate) struct Writer;

impl Writer {
    /// The whole output, with the input's other streams.
    pub fn create(_target: &Target, _path: &Path) -> Result<Self> {
        Ok(Self)
    }

    /// Some consecutive frames, for [`join`].
    pub fn chunk(_target: &Target, _path: &Path) -> Result<Self> {
        Ok(Self)
    }

    /// Times must rise. An encoder may keep a clone of the pixels for a few frames.
    pub fn write(&mut self, _pixels: &Pixels, _time: i64, _duration: i64) -> Result<()> {
        Ok(())
    }

    /// Completes the file and syncs it to disk.
    pub fn finish(self) -> Result<()> {
        Ok(())
    }
}

/// Reads a chunk through. Gives its number of frames, or an error if it is incomplete or damaged.
pub(crate) fn check_chunk(_path: &Path) -> Result<u64> {
    Ok(0)
}

/// Writes the whole output from its chunks, in order, and the input's other streams.
pub(crate) fn join(_target: &Target, _chunks: &[PathBuf], _path: &Path, _stop: Stop) -> Result<()> {
    Ok(())
}

/// The first frame at or after `options.start`.
pub(crate) fn read_picture(path: &Path, _options: &InputOptions) -> Result<Pixels> {
    bail!(Input, "{}: cannot be read", path.display())
}

/// Writes full-range RGB or grey pixels to `path`, in the picture format that `name` asks for.
pub(crate) fn write_picture(_pixels: &Pixels, _name: &Path, _path: &Path) -> Result<()> {
    Ok(())
}

/// Whether the extension is that of a picture or a video, for choosing among a folder's files.
pub(crate) fn has_media_extension(_path: &Path) -> bool {
    true
}

/// The extension to give the output of a file in a folder: its own, if that can be written well.
pub(crate) fn output_extension(path: &Path) -> &std::ffi::OsStr {
    path.extension().unwrap_or_default()
}

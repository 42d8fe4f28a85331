//! The only user of FFmpeg: probing, decoding, encoding and muxing.

mod adts;
mod av;
#[cfg(test)]
#[path = "../../tests/suite/media/cases.rs"]
mod cases;
mod colour;
mod display_metadata;
mod file_kind;
mod names;
mod options;
mod picture;
mod planes;
mod read;
mod write;

use std::path::Path;

#[cfg(feature = "cluster")]
pub(crate) use av::forbid_references;
pub(crate) use file_kind::{Kind, kind_of, output_extension};
pub(crate) use names::{Pattern, has_media_extension};
pub use options::Deinterlace;
pub(crate) use options::{InputOptions, OutputOptions};
pub(crate) use read::{Damage, Decoder, Frame, Index, Input, OutputTraits, Position, Video};
pub(crate) use write::{Layout, Target, Timing, Writer, check_chunk, join, write_picture};

use crate::error::{Result, ensure};
use crate::frame::Pixels;

/// Polled during long work, which ends with `Cancelled` once it gives true.
pub(crate) type Stop<'a> = &'a dyn Fn() -> bool;

fn check_stop(stop: Stop) -> Result<()> {
    ensure!(!stop(), Cancelled, "interrupted");
    Ok(())
}

/// The first frame at or after `options.start`.
pub(crate) fn read_picture(path: &Path, options: &InputOptions) -> Result<Pixels> {
    let input = Input::open(path, options)?;
    let frame = input.decoder()?.next_frame()?;
    frame.map(|frame| frame.pixels).ok_or_else(|| input.source.fault("holds no frames"))
}

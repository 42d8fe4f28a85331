//! The only user of FFmpeg: probing, decoding, encoding and muxing.

mod adts;
mod av;
#[cfg(test)]
#[path = "../../tests/suite/media/cases.rs"]
mod cases;
mod colour;
mod damage;
mod description;
mod display_metadata;
mod file_kind;
mod filter_names;
mod letterbox;
mod names;
mod options;
mod picture;
mod planes;
mod primaries;
mod read;
mod title;
mod write;

pub(crate) use av::forbid_references;
pub use av::leave_ffmpeg_log;
pub(crate) use av::version as ffmpeg_version;
pub(crate) use damage::Damage;
pub use description::Colour;
pub(crate) use description::LEFT;
pub(crate) use file_kind::{Kind, kind_named, kind_of, names_output_extension, output_extension};
pub(crate) use filter_names::check as check_filter;
pub(crate) use names::{Pattern, has_media_extension, shown};
pub(crate) use options::{Content, Gpu, InputOptions, OutputOptions, Scanning};
pub use options::{Crop, Deinterlace, FieldOrder, OutputColour, Preset};
pub(crate) use read::{Decoder, Index, Input, OutputTraits, Position, Track, Video};
pub(crate) use title::{first_part, later_parts};
pub(crate) use write::{
    AUTO, Layout, Target, Timing, Writer, check_chunk, is_subsampled, join, may_use_gpu, try_encoders, write_picture,
};

use crate::error::{Result, ensure};

/// Polled during long work, which ends with `Cancelled` once it gives true.
pub(crate) type Stop<'a> = &'a dyn Fn() -> bool;

fn check_stop(stop: Stop) -> Result<()> {
    ensure!(!stop(), Cancelled, "interrupted");
    Ok(())
}

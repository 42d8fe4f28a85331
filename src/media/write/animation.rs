//! What the muxers of GIF, APNG and WebP must be told, because they do not take it from the packets.

use std::fs;
use std::path::Path;

use super::SECOND;
use super::container::Container;
use super::target::Target;
use crate::error::Result;
use crate::media::av::{Muxer, MuxerBuilder};
use crate::media::picture;

/// Before the header is written. 0 is for ever.
pub fn set_plays(muxer: &mut MuxerBuilder, container: &Container, plays: u32) {
    let plays = plays.min(u16::MAX.into());
    match &*container.format {
        // A GIF counts its repeats, and has none without the count.
        "gif" => muxer.set("loop", if plays == 1 { -1 } else { i64::from(plays.saturating_sub(1)) }),
        "apng" => muxer.set("plays", plays),
        "webp" => muxer.set("loop", plays),
        _ => {}
    }
}

/// Before the trailer is written. The other frames last until the next.
pub fn set_last_duration(muxer: &mut Muxer, container: &Container, nanoseconds: i64) {
    let ticks = |a_second: i64| ((nanoseconds + SECOND / a_second / 2) / (SECOND / a_second)).clamp(1, u16::MAX.into());
    match &*container.format {
        "gif" => muxer.set_final_delay(ticks(100)),
        "apng" => muxer.set_final_delay(format!("{}/1000", ticks(1000))),
        _ => {}
    }
}

/// Once an APNG or a WebP is complete.
pub fn add_metadata(target: &Target, path: &Path) -> Result<()> {
    let (container, format) = (&target.container, target.format());
    let encoded = fs::read(path).map_err(|cause| container.write_fault(cause))?;
    let bytes = picture::with_metadata(encoded.into(), format.size, &target.metadata(0, format)?);
    let bytes = bytes.map_err(|failure| container.write_fault(failure.cause()))?;
    fs::write(path, bytes).map_err(|cause| container.write_fault(cause))
}

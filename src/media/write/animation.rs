//! What the muxers of GIF, APNG and WebP must be told, because they do not take it from the packets.

use super::SECOND;
use super::container::Container;
use crate::media::av::Muxer;

/// Before the header is written. 0 is for ever.
pub fn set_plays(muxer: &mut Muxer, container: &Container, plays: u32) {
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
        "gif" => muxer.set("final_delay", ticks(100)),
        "apng" => muxer.set("final_delay", format!("{}/1000", ticks(1000))),
        _ => {}
    }
}

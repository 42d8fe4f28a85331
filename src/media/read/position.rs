//! Beginning in the middle of an input, with the very frames and times that decoding it all gives.
//!
//! Containers and keyframe flags cannot be trusted for that. So a position names an anchor, a frame
//! a little earlier, and a seek counts only once it has given the anchor's time and pixels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::packets::Entry;
use super::source::Source;
use super::video_decoder::{DecodedFrame, VideoDecoder};
use crate::error::Result;
use crate::media::{Stop, check_stop, planes};

/// How many packets after its own a frame must have come out by.
pub const MOST_REORDERING: u64 = 64;

/// What only decoding a frame tells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Decoded {
    pub(super) checksum: u32,
    /// As it was after this frame.
    pub(super) clock: Clock,
}

/// A place in an input from which another process can decode without an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub time: i64,
    pub(super) anchor: Option<Anchor>,
    /// Keyframes before the anchor, the nearest first.
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub(super) packet: u64,
    /// The source's.
    pub(super) time: i64,
    pub(super) decoded: Option<Decoded>,
}

impl Position {
    /// The source's time of the anchor.
    pub(super) fn anchor_time(&self) -> i64 {
        self.anchor.map_or(i64::MIN, |anchor| anchor.time)
    }

    /// A decoder whose next picture is the anchor or, if no seek can be trusted, the very first.
    pub(super) fn reach(&self, source: &Arc<Source>, stop: Stop) -> Result<VideoDecoder> {
        let Some(anchor) = self.anchor else { return VideoDecoder::open(source) };
        // If the anchor was never decoded before, two keyframes must lead to the same pixels.
        let mut expected = anchor.decoded.map(|decoded| decoded.checksum);
        for entry in &self.entries {
            let mut pictures = VideoDecoder::open_at(source, entry, stop)?;
            let Some(picture) = anchor.find(&mut pictures, stop)? else { continue };
            let checksum = Some(checksum(source, &picture)?);
            if checksum == expected {
                pictures.held.push_back(picture);
                return Ok(pictures);
            }
            if anchor.decoded.is_none() {
                expected = checksum;
            }
        }
        log::debug!("{}: decoding from the beginning to reach packet {}", source.name(), anchor.packet);
        VideoDecoder::open(source)
    }
}

impl Anchor {
    /// Decodes up to this frame, if it comes with the right time.
    fn find(&self, pictures: &mut VideoDecoder, stop: Stop) -> Result<Option<DecodedFrame>> {
        while let Some(picture) = pictures.next()? {
            check_stop(stop)?;
            match (picture.frame.packet_number(), self.decoded) {
                (packet, _) if packet > self.packet + MOST_REORDERING => break,
                (packet, _) if packet != self.packet => {}
                (_, None) => return Ok((picture.time == self.time).then_some(picture)),
                // Times that were made up depend on all the frames before, so the clock is set.
                (_, Some(Decoded { clock, .. })) if clock.stamps == pictures.clock.stamps => {
                    pictures.clock = clock;
                    return Ok(Some(DecodedFrame { time: self.time, ..picture }));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

pub(super) fn checksum(source: &Source, picture: &DecodedFrame) -> Result<u32> {
    planes::checksum(&picture.frame).map_err(|fault| source.fault(format_args!("cannot be decoded: {fault}")))
}

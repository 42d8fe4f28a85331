//! Putting closed captions back into the video's packets.
//!
//! This is done while muxing and not by the encoder, so it works for every encoder of these codecs, and for chunks
//! however they were made.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::target::Target;
use super::{NANOSECOND, slowed};
use crate::error::Result;
use crate::events;
use crate::frame::Rational;
use crate::media::av::sys::{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO, AVCodecID};
use crate::media::av::{self, Fault, Packet};
use crate::media::read::{Captions, Source};
use crate::media::{Stop, check_stop};

const START_CODE: [u8; 3] = [0, 0, 1];
/// One message counts its three-byte entries in five bits.
const MOST_BYTES: usize = 31 * 3;

/// Gives each frame the captions of the time during which it is shown.
pub struct Embedder {
    source: Arc<Source>,
    codec: AVCodecID,
    captions: Captions,
    /// The input's time that is zero in the output, in nanoseconds like all times here.
    origin: i64,
    slow: Option<Rational>,
    /// By time.
    waiting: BTreeMap<i64, Packet>,
    read_until: i64,
    has_warned: bool,
}

pub fn can_embed(codec: AVCodecID) -> bool {
    [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO].contains(&codec)
}

impl Embedder {
    /// `None` if there are no captions to put in the video. A pipe's may yet begin.
    pub fn open(target: &Target) -> Result<Option<Self>> {
        let (source, codec) = (&target.input.source, target.encoding.codec.id());
        if target.tracks.iter().any(|track| track.index == Captions::INDEX) {
            return Ok(None);
        }
        let is_due = if target.has_captions() { can_embed(codec) } else { !source.is_seekable() };
        if !is_due || target.options.no_subtitles || !target.options.subtitles.is_empty() {
            source.caption_queue.iter().for_each(|pipe_queue| pipe_queue.close());
            return Ok(None);
        }
        Ok(Some(Self {
            source: source.clone(),
            codec,
            captions: Captions::open(source)?,
            origin: source.time_base.rescale(target.input.origin(), NANOSECOND),
            slow: target.options.slow,
            waiting: BTreeMap::new(),
            read_until: i64::MIN,
            has_warned: false,
        }))
    }

    /// Takes the packets in the order of decoding.
    pub fn embed(&mut self, packet: Packet, stop: Stop) -> Result<Packet> {
        let end = packet.pts + packet.duration;
        while self.read_until < end
            && let Some(captions) = self.captions.next(&self.source)?
        {
            check_stop(stop)?;
            self.read_until = slowed(self.source.time_base.rescale(captions.pts, NANOSECOND) - self.origin, self.slow);
            if self.read_until >= 0 && captions.bytes() != Captions::PADDING {
                self.waiting.insert(self.read_until, captions);
            }
        }
        // What lies before the decoding time belongs to no frame that is still to come.
        let mut entries = Vec::new();
        self.waiting.retain(|time, captions| {
            let is_due = *time < packet.dts || (packet.pts..end).contains(time);
            entries.extend(captions.bytes().iter().filter(|_| is_due));
            !is_due
        });
        if entries.is_empty() {
            return Ok(packet);
        }
        if !can_embed(self.codec) {
            if !std::mem::replace(&mut self.has_warned, true) {
                let name = self.source.name();
                events::warn!(
                    "{name}: closed captions begin on the way, and are left out; save the input to a file to keep them"
                );
            }
            return Ok(packet);
        }
        insert(&packet, self.codec, &entries)
            .map_err(|fault| self.source.fault(format_args!("its closed captions cannot be kept: {fault}")))
    }
}

/// Adds ATSC A/53 caption data before the first slice.
fn insert(packet: &Packet, codec: AVCodecID, entries: &[u8]) -> av::Result<Packet> {
    let bytes = packet.bytes();
    let is_slice = |kind: u8| match codec {
        AV_CODEC_ID_H264 => (1..=5).contains(&(kind & 31)),
        AV_CODEC_ID_HEVC => kind >> 1 < 32,
        _ => (1..=0xaf).contains(&kind),
    };
    let slice = bytes.windows(5).position(|start| start[..3] == START_CODE && is_slice(start[3]));
    let slice = slice.ok_or_else(|| Fault::new("the encoder's packets have no start codes"))?;
    let mut edited = bytes[..slice].to_vec();
    for entries in entries.chunks(MOST_BYTES) {
        let data = [b"GA94\x03", &[0x40 | (entries.len() / 3) as u8, 0xff][..], entries, &[0xff]].concat();
        // A registered ITU-T T.35 message from the United States' ATSC, and the stop bit.
        let message = || escaped(&[&[4, data.len() as u8 + 3, 0xb5, 0, 0x31][..], &data, &[0x80]].concat());
        edited.extend(START_CODE);
        edited.extend(match codec {
            AV_CODEC_ID_H264 => [&[6][..], &message()].concat(),
            // In the slice's own temporal layer.
            AV_CODEC_ID_HEVC => [&[39 << 1, bytes[slice + 4]][..], &message()].concat(),
            _ => [&[0xb2][..], &data].concat(),
        });
    }
    edited.extend(&bytes[slice..]);
    packet.with_bytes(&edited)
}

/// Breaks up what would look like a start code.
fn escaped(bytes: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in bytes {
        escaped.extend((byte <= 3 && escaped.ends_with(&[0, 0])).then_some(3));
        escaped.push(byte);
    }
    escaped
}

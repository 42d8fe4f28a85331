//! Converting subtitles that the container cannot hold: text to text, and bitmaps to bitmaps.

use super::cue_overlaps::CueOverlaps;
use super::placement::Placement;
use super::{MILLISECOND, NANOSECOND, SECOND, slowed};
use crate::frame::{Rational, Size};
use crate::media::av::sys::{self, AV_CODEC_ID_DVB_SUBTITLE, AV_CODEC_ID_EIA_608, AV_CODEC_ID_MOV_TEXT, AVCodecID};
use crate::media::av::{self, Codec, Packet, Parameters, Stream, Subtitle, SubtitleCodecs};

/// How long a last cue stays if nothing says when it ends.
const LAST_CUE: i64 = 5 * SECOND;

/// Decodes and encodes one stream. Times, in and out, are in nanoseconds.
pub struct SubtitleConverter {
    codecs: SubtitleCodecs,
    input_codec: AVCodecID,
    placement: Option<Placement>,
    /// For the length that is written inside a cue. Its packet's times stay the input's.
    slow: Option<Rational>,
    /// Where the output ends. It begins at zero.
    pub end: Option<i64>,
    /// A cue that stays until the next, and when it appeared.
    showing: Option<(Subtitle, i64)>,
    overlaps: Option<CueOverlaps>,
    /// Where the last packet ended. Closed captions have one for each frame.
    reached: i64,
    pub damaged_packets: u64,
}

impl SubtitleConverter {
    pub fn new(
        stream: &Stream,
        codec: Codec,
        placement: Option<Placement>,
        slow: Option<Rational>,
    ) -> av::Result<Self> {
        let own = Size::new(stream.parameters.width as u32, stream.parameters.height as u32);
        let placement = placement.filter(|_| av::codec_properties(stream.codec()) & sys::AV_CODEC_PROP_BITMAP_SUB != 0);
        // Closed captions then give the screen each time that it changes, instead of each cue once it is over.
        let codecs = SubtitleCodecs::open(
            stream,
            NANOSECOND,
            &[("real_time", "1"), ("data_field", "first")],
            codec,
            placement.map(|placement| placement.canvas(own)),
        )?;
        let overlaps = (codec.id() == AV_CODEC_ID_MOV_TEXT).then(CueOverlaps::default);
        Ok(Self {
            codecs,
            input_codec: stream.codec(),
            placement,
            slow,
            end: None,
            showing: None,
            overlaps,
            reached: 0,
            damaged_packets: 0,
        })
    }

    pub fn parameters(&self) -> Parameters {
        self.codecs.parameters()
    }

    /// `None` ends the stream.
    pub fn convert(&mut self, packet: Option<Packet>) -> av::Result<Vec<Packet>> {
        let end = packet.is_none().then_some(None);
        let cues = self.transcode(packet)?;
        let Some(overlaps) = &mut self.overlaps else { return Ok(cues) };
        let parts = cues.into_iter().map(Some).chain(end).map(|cue| overlaps.push(cue));
        Ok(parts.collect::<av::Result<Vec<_>>>()?.concat())
    }

    fn transcode(&mut self, packet: Option<Packet>) -> av::Result<Vec<Packet>> {
        let mut packets = Vec::new();
        let Some(mut packet) = packet else {
            if let Some((cue, since)) = self.showing.take() {
                let is_caption = self.input_codec == AV_CODEC_ID_EIA_608 && self.reached > since;
                packets.push(self.encode(cue, since, if is_caption { self.reached - since } else { LAST_CUE })?);
            }
            return Ok(packets);
        };
        self.reached = packet.pts + packet.duration;
        let decoded = self.codecs.decode(&mut packet).inspect_err(|_| self.damaged_packets += 1);
        let Ok(Some(mut cue)) = decoded else { return Ok(packets) };
        if let Some(placement) = self.placement {
            cue.move_bitmaps(|region| placement.moved(region, self.codecs.canvas()));
        }
        let time = packet.pts + i64::from(cue.delay()) * MILLISECOND;
        if let Some((cue, since)) = self.showing.take().filter(|(_, since)| *since < time) {
            packets.push(self.encode(cue, since, time - since)?);
        }
        // A broadcast's cue gives only a time-out, and is normally cleared long before.
        let stays = self.input_codec == AV_CODEC_ID_DVB_SUBTITLE;
        match cue.length().filter(|_| !stays) {
            _ if cue.is_blank() => {}
            Some(length) => packets.push(self.encode(cue, time, i64::from(length) * MILLISECOND)?),
            None => self.showing = Some((cue, time)),
        }
        Ok(packets)
    }

    fn encode(&mut self, cue: Subtitle, time: i64, length: i64) -> av::Result<Packet> {
        let shown = ((time + length).min(self.end.unwrap_or(i64::MAX)) - time.max(0)).max(0);
        let mut packet =
            self.codecs.encode(cue, (slowed(shown, self.slow) / MILLISECOND).try_into().unwrap_or(u32::MAX))?;
        (packet.pts, packet.dts, packet.duration, packet.flags) = (time, time, length, sys::AV_PKT_FLAG_KEY);
        Ok(packet)
    }
}

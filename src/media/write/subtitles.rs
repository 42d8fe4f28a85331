//! Converting subtitles that the container cannot hold: text to text, and bitmaps to bitmaps.

use super::overlaps::Overlaps;
use super::{MILLISECOND, NANOSECOND, SECOND};
use crate::media::av::{self, Codec, Context, Fault, Packet, Parameters, Stream, Subtitle, sys};

/// How long a last cue stays if nothing says when it ends.
const LAST_CUE: i64 = 5 * SECOND;

/// Decodes and encodes one stream. Times, in and out, are in nanoseconds.
pub struct SubtitleConverter {
    decoder: Context,
    encoder: Context,
    /// A cue that stays until the next, and when it appeared.
    showing: Option<(Subtitle, i64)>,
    overlaps: Option<Overlaps>,
    /// Where the last packet ended. Closed captions have one for each frame.
    reached: i64,
    pub damaged_packets: u64,
}

impl SubtitleConverter {
    pub fn new(stream: &Stream, codec: Codec) -> av::Result<Self> {
        let decoder = Codec::decoder(stream.codec()).ok_or_else(|| Fault::new("this FFmpeg cannot decode it"))?;
        let mut decoder = Context::decoding(decoder, stream)?;
        decoder.pkt_timebase = NANOSECOND.into();
        // Otherwise a cue that is not UTF-8 is dropped.
        decoder.sub_charenc_mode = sys::FF_SUB_CHARENC_MODE_IGNORE;
        // Closed captions then give the screen each time that it changes, instead of each cue once it is over.
        let live = [("real_time", "1"), ("data_field", "first")].map(|(key, value)| (key.into(), value.into()));
        decoder.open(&live)?;
        let mut encoder = Context::new(codec);
        encoder.time_base = sys::AVRational { num: 1, den: 1000 };
        (encoder.width, encoder.height) = (decoder.width, decoder.height);
        encoder.copy_styles(&decoder);
        encoder.open(&[])?;
        let overlaps = (codec.id() == sys::AVCodecID::AV_CODEC_ID_MOV_TEXT).then(Overlaps::default);
        Ok(Self { decoder, encoder, showing: None, overlaps, reached: 0, damaged_packets: 0 })
    }

    pub fn parameters(&self) -> Parameters {
        self.encoder.parameters()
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
                let is_caption = self.decoder.codec_id == sys::AVCodecID::AV_CODEC_ID_EIA_608 && self.reached > since;
                packets.push(self.encode(cue, since, if is_caption { self.reached - since } else { LAST_CUE })?);
            }
            return Ok(packets);
        };
        self.reached = packet.pts + packet.duration;
        let decoded = Subtitle::decode(&mut self.decoder, &mut packet).inspect_err(|_| self.damaged_packets += 1);
        let Ok(Some(cue)) = decoded else { return Ok(packets) };
        let time = packet.pts + i64::from(cue.delay()) * MILLISECOND;
        if let Some((cue, since)) = self.showing.take().filter(|(_, since)| *since < time) {
            packets.push(self.encode(cue, since, time - since)?);
        }
        // A broadcast's cue gives only a time-out, and is normally cleared long before.
        let stays = self.decoder.codec_id == sys::AVCodecID::AV_CODEC_ID_DVB_SUBTITLE;
        match cue.length().filter(|_| !stays) {
            _ if cue.is_blank() => {}
            Some(length) => packets.push(self.encode(cue, time, i64::from(length) * MILLISECOND)?),
            None => self.showing = Some((cue, time)),
        }
        Ok(packets)
    }

    fn encode(&mut self, mut cue: Subtitle, time: i64, length: i64) -> av::Result<Packet> {
        let mut packet = cue.encode(&mut self.encoder, (length / MILLISECOND).try_into().unwrap_or(u32::MAX))?;
        (packet.pts, packet.dts, packet.duration, packet.flags) = (time, time, length, sys::AV_PKT_FLAG_KEY);
        Ok(packet)
    }
}

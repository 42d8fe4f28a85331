//! Streams that begin too late for probing to find, in files whose header does not describe them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Source, Splicer};
use crate::error::Result;
use crate::media::av::{Codec, Context, Packet, Parameters, Stream};
use crate::media::{Stop, check_stop};

/// How many seconds past the end of a cut are searched, since streams are interleaved loosely.
const MARGIN: f64 = 10.0;

impl Source {
    /// Whether [`Self::late_streams`] will have more to say of this stream.
    pub fn awaits(&self, stream: &Stream) -> bool {
        stream.is_unheard() && self.can_be_searched() && !self.foreign.contains(&stream.index)
    }

    fn can_be_searched(&self) -> bool {
        self.is_seekable() && ["mpeg", "mpegts"].contains(&&*self.format)
    }

    /// The awaited streams and those not known before, in order. A DVD's file lists no streams, so it is read to
    /// the end of the part wanted; a broadcast is read until each awaited stream has been heard.
    pub fn late_streams(&self, wants_sound: bool, stop: Stop) -> Result<Vec<Stream>> {
        let awaited: BTreeSet<_> = self.streams.iter().filter(|stream| self.awaits(stream)).map(|s| s.index).collect();
        let lists_streams = self.format != "mpeg";
        if !self.can_be_searched() || lists_streams && (awaited.is_empty() || !wants_sound) {
            return Ok(Vec::new());
        }
        let is_late = |index: usize| awaited.contains(&index) || !lists_streams && index >= self.streams.len();
        let (mut demuxer, mut splicer) = (self.reopen()?, Splicer::new(self));
        let end = self.window.end.map_or(f64::MAX, |end| self.time_base.seconds(end) + MARGIN);
        // `None` for a stream that is no sound.
        let mut heard = BTreeMap::<usize, Option<Parameters>>::new();
        while !(lists_streams && heard.len() == awaited.len())
            && let Some(mut packet) = self.read(&mut demuxer)?.0
        {
            check_stop(stop)?;
            if packet.stream() == self.video().index {
                splicer.mend(&mut packet, &self.streams);
                if packet.time().is_some_and(|time| self.video().time_base.seconds(time) > end) {
                    break;
                }
            }
            if is_late(packet.stream()) && !heard.contains_key(&packet.stream()) {
                let stream = demuxer.streams().swap_remove(packet.stream());
                let found = if stream.is_audio() { listen(&stream, packet).map(Some) } else { Some(None) };
                heard.extend(found.map(|found| (stream.index, found)));
            }
        }
        let late = demuxer.streams().into_iter().filter(|stream| is_late(stream.index));
        let described = |stream: Stream| match heard.remove(&stream.index).flatten() {
            Some(parameters) => Stream { parameters, ..stream },
            None => stream,
        };
        Ok(late.map(described).collect())
    }
}

/// What decoding one packet tells of its sound.
fn listen(stream: &Stream, mut packet: Packet) -> Option<Parameters> {
    let mut decoder = Context::decoding(Codec::decoder(stream.codec())?, stream).ok()?;
    decoder.open(&[]).and_then(|_| decoder.send_packet(&mut packet, 0)).ok()?;
    let frame = decoder.receive_frame().ok()??;
    let mut parameters = decoder.parameters();
    (parameters.sample_rate, parameters.frame_size) = (frame.sample_rate, frame.nb_samples);
    Some(parameters)
}

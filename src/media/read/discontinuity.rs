//! Closing the jumps in the clocks of broadcasts, discs and files that were put end to end.

use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::frame::Rational;
use crate::media::adts;
use crate::media::av::sys::AV_CODEC_ID_AAC;
use crate::media::av::{self, Packet, Stream};

/// A step forward of more microseconds than this is a jump; less is a gap, and is kept.
const LONGEST_GAP: i64 = 10_000_000;
/// A step back of more microseconds than this is a jump.
const LONGEST_OVERLAP: i64 = 100_000;
/// No stream begins more microseconds than this behind all the others.
const LONGEST_LAG: i64 = 5_000_000;

/// Moves the packets after a jump to follow those before it.
///
/// All streams are moved by the same amount, which keeps them in sync, but each when it gets to
/// the jump. Two splicers agree as long as they see the same audio and video packets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DiscontinuityFixer {
    /// By stream; empty if the container's clock never jumps.
    clocks: Vec<Option<StreamClock>>,
}

/// In microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct StreamClock {
    offset: i64,
    last: i64,
    end: i64,
}

impl DiscontinuityFixer {
    pub fn new(source: &Source) -> Self {
        Self { clocks: vec![None; if source.may_jump() { source.streams.len() } else { 0 }] }
    }

    pub fn fix(&mut self, packet: &mut Packet, source: &Source) {
        let Some(stream) = source.streams.get(packet.stream()).filter(|_| source.may_jump()) else { return };
        self.clocks.resize(source.streams.len().max(self.clocks.len()), None);
        self.retime_aac(packet, stream);
        let Some(time) = av::timestamp(packet.dts).or(packet.time()) else { return };
        let micros = |ticks| stream.time_base.rescale(ticks, Rational::MICROSECOND);
        let offset = if stream.is_video() || stream.is_audio() {
            self.advance(stream.index, micros(time), micros(packet.length()), source.probed_streams)
        } else {
            self.nearest_offset(micros(time))
        };
        let offset = Rational::MICROSECOND.rescale(offset, stream.time_base);
        packet.map_times(|time| time + offset);
    }

    /// Most frames of sound have no timestamp, and FFmpeg times AAC's at the rate that it met first.
    fn retime_aac(&self, packet: &mut Packet, stream: &Stream) {
        let header = adts::Header::of(packet.bytes()).filter(|_| stream.codec() == AV_CODEC_ID_AAC);
        let Some(duration) = header.map(|header| header.duration(stream.time_base)) else { return };
        if duration.abs_diff(packet.length()) > 1 {
            packet.duration = duration;
            if let Some(clock) = self.clocks[stream.index].filter(|_| packet.pos < 0) {
                let time = Rational::MICROSECOND.rescale(clock.end - clock.offset, stream.time_base);
                (packet.pts, packet.dts) = (time, time);
            }
        }
    }

    /// Gives the offset for the next packet of a stream that has no pauses. The first `probed` streams go by each
    /// other alone, since the video's reader knows no others.
    fn advance(&mut self, stream: usize, time: i64, length: i64, probed: usize) -> i64 {
        let offset = match self.clocks[stream] {
            None => {
                let offset = self.nearest_offset(time);
                let reached = self.clocks.iter().flatten().map(|clock| clock.end).max();
                // A stream that is added at a jump may be the first to cross it.
                let is_behind = |clock: &StreamClock| time + offset < clock.last - LONGEST_LAG;
                reached.filter(|_| self.clocks.iter().flatten().all(is_behind)).map_or(offset, |end| end - time)
            }
            Some(own) => {
                let follows =
                    |offset: &i64| (own.last - LONGEST_OVERLAP..own.end + LONGEST_GAP).contains(&(time + offset));
                let clocks = self.clocks.iter().take(if stream < probed { probed } else { usize::MAX }).flatten();
                let known = std::iter::once(own.offset).chain(clocks.clone().map(|clock| clock.offset)).find(follows);
                // After a pause in this stream alone, it is still level with the others.
                let level =
                    |clock: &StreamClock| clock.end > own.end && (time + own.offset - clock.end).abs() < LONGEST_GAP;
                let resumed = (time + own.offset > own.end && clocks.clone().any(level)).then_some(own.offset);
                known.or(resumed).unwrap_or_else(|| clocks.map(|clock| clock.end).max().unwrap_or(own.end) - time)
            }
        };
        self.clocks[stream] = Some(StreamClock { offset, last: time + offset, end: time + offset + length.max(1000) });
        offset
    }

    /// The offset of the stream that a packet at this time seems to belong with.
    fn nearest_offset(&self, time: i64) -> i64 {
        let distance = |clock: &&StreamClock| (time + clock.offset - clock.end).abs();
        self.clocks.iter().flatten().min_by_key(distance).map_or(0, |clock| clock.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes streams and times in milliseconds, and gives the corrected times. Packets last 40.
    fn mended(packets: &[(usize, i64)]) -> Vec<i64> {
        let mut fixer = DiscontinuityFixer { clocks: vec![None; 2] };
        packets.iter().map(|&(stream, time)| time + fixer.advance(stream, time * 1000, 40_000, 2) / 1000).collect()
    }

    #[test]
    fn streams_that_cross_a_jump_at_different_moments_move_alike() {
        let packets = [(0, 9000), (1, 8900), (0, 9040), (0, 1000), (1, 8940), (1, 990), (0, 1040)];
        assert_eq!(mended(&packets), [9000, 8900, 9040, 9080, 8940, 9070, 9120]);
    }

    #[test]
    fn a_stream_that_is_added_at_a_jump_comes_after_it() {
        assert_eq!(mended(&[(0, 9000), (1, 1000), (0, 1000), (1, 1040)]), [9000, 9040, 9040, 9080]);
    }

    #[test]
    fn one_wild_timestamp_moves_nothing_else() {
        assert_eq!(mended(&[(0, 0), (1, 0), (0, 999_000), (0, 80), (1, 40)]), [0, 0, 40, 80, 40]);
    }

    #[test]
    fn a_long_pause_in_one_stream_is_no_jump() {
        let packets = [(0, 0), (1, 0), (0, 8000), (0, 16_000), (1, 15_500)];
        assert_eq!(mended(&packets), [0, 0, 8000, 16_000, 15_500]);
    }
}

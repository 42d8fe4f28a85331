//! Telling a file that is complete from one that was cut off. FFmpeg ends both alike.

use std::collections::BTreeMap;

use super::headers;
use super::source::Source;
use crate::events;
use crate::media::av::{Demuxer, Packet, Stream};

/// What the packets so far say about the file's end.
#[derive(Default)]
pub struct TruncationCheck {
    /// The latest moment that any stream has reached, in seconds.
    reached: f64,
    /// The offset at which the last packet ended.
    offset: i64,
    /// The last offset at which one is known to have begun.
    began: i64,
    last_was_short: bool,
    seen: BTreeMap<usize, Seen>,
}

/// The offsets and times of a stream's first and latest packets.
struct Seen {
    offsets: [i64; 2],
    times: [i64; 2],
}

impl TruncationCheck {
    pub fn note(&mut self, packet: &Packet, source: &Source) {
        if let (Some(stream), Some(time)) = (source.streams.get(packet.stream()), packet.time()) {
            self.reached = self.reached.max(stream.time_base.seconds(time + packet.length()));
        }
        self.offset = packet.pos.saturating_add(packet.bytes().len() as i64);
        self.began = self.began.max(packet.pos);
        self.last_was_short = packet.is_corrupt();
        if let Some(time) = packet.time().filter(|_| packet.pos >= 0) {
            let seen = self.seen.entry(packet.stream()).or_insert(Seen { offsets: [packet.pos; 2], times: [time; 2] });
            (seen.offsets[1], seen.times[1]) = (packet.pos, time);
        }
    }

    /// The stream in which a broadcast's video goes on, in another codec or programme.
    fn successor(&self, demuxer: &Demuxer, source: &Source) -> Option<usize> {
        let (streams, video_end) = (demuxer.streams(), self.seen.get(&source.video().index)?.offsets[1]);
        let follows = |stream: &&Stream| {
            self.seen.get(&stream.index).is_some_and(|Seen { offsets, times }| {
                offsets[0] > video_end && stream.time_base.seconds(times[1] - times[0]) >= 1.0
            })
        };
        streams.iter().filter(|stream| stream.is_video()).find(follows).map(|stream| stream.index)
    }

    /// A pipe cannot be prescanned, and the output's header is written by the time that such a stream comes.
    fn warn_of_added_streams(&self, demuxer: &Demuxer, source: &Source) {
        let added = demuxer.streams().into_iter().skip(source.streams.len());
        for stream in added.filter(|stream| self.seen.contains_key(&stream.index)) {
            if stream.is_audio() || stream.is_subtitle() {
                let (name, index) = (source.name(), stream.index);
                events::warn!(
                    "{name}: stream {index} is added on the way, and is left out; save the input to a file to keep it"
                );
            }
        }
    }

    /// Once the packets have run out: how that was too soon, if it was.
    /// `complaint` is what the demuxer said at the end.
    pub fn shortfall(&self, demuxer: &Demuxer, source: &Source, complaint: Option<String>) -> Option<String> {
        if let Some(stream) = (source.format == "mpegts").then(|| self.successor(demuxer, source)).flatten() {
            return Some(format!("its video goes on as stream {stream}, which must be split off and upscaled apart"));
        }
        if !source.is_seekable() {
            self.warn_of_added_streams(demuxer, source);
        }
        let reached = self.reached;
        if let Some(declared) = declared_end(demuxer, source) {
            // Headers are often a little off, and more so in long files.
            let slack = (declared * 0.1).min(1.0).max(declared * 0.001).max(2.5 / source.frame_rate.value());
            if reached + slack < declared {
                return Some(format!("it stops at {reached:.2} s of the {declared:.2} s that its header gives"));
            }
        }
        let length = source.path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len() as i64);
        let cut_off = match &*source.format {
            "mov" => length.is_some_and(|length| demuxer.indexed_bytes() > length),
            "gif" if length.is_some() => headers::gif_stops_in_a_block(&source.path, self.offset).unwrap_or(false),
            "asf" if length.is_some() => headers::asf_stops_in_its_data(&source.path).unwrap_or(false),
            "ogg" if length.is_some() => headers::ogg_stops_in_a_page(&source.path).unwrap_or(false),
            "yuv4mpegpipe" => demuxer.offset() > self.offset,
            "mpegts" => {
                // A recording may begin in the middle of a transport packet.
                let is_whole = |bytes: i64| [188, 192, 204].iter().any(|size| bytes % size == 0);
                self.last_was_short || length.is_some_and(|length| !is_whole(length) && !is_whole(length - self.began))
            }
            _ => self.last_was_short,
        };
        match complaint {
            Some(complaint) => Some(format!("the rest cannot be read ({complaint})")),
            None => cut_off.then(|| "it stops in the middle of a packet".into()),
        }
    }
}

/// In seconds.
fn declared_end(demuxer: &Demuxer, source: &Source) -> Option<f64> {
    let video = source.video();
    match &*source.format {
        // The count includes empty frames, which hold the last picture and which FFmpeg passes over.
        "avi" if source.is_seekable() && headers::riff_is_whole(&source.path).unwrap_or(false) => None,
        // FFmpeg scales the duration of an AVI down to fit what is left of it. Pipes give no count.
        "avi" => video.frames.filter(|&frames| frames < 1 << 30).map(|frames| video.time_base.seconds(frames as i64)),
        // FFmpeg's muxer says an hour when it cannot know.
        "rm" if source.duration == Some(3_600_000_000) => None,
        "matroska" | "flv" | "mxf" | "rm" if demuxer.duration_is_declared() => Some(source.duration? as f64 / 1e6),
        _ => None,
    }
}

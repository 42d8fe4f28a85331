//! Telling a file that is complete from one that was cut off. FFmpeg ends both alike.

use super::{Source, headers};
use crate::media::av::{Demuxer, Packet};

/// What the packets so far say about the file's end.
#[derive(Default)]
pub struct Ending {
    /// The latest moment that any stream has reached, in seconds.
    reached: f64,
    /// The offset at which the last packet ended.
    offset: i64,
    /// The last offset at which one is known to have begun.
    began: i64,
    last_was_short: bool,
}

impl Ending {
    pub fn note(&mut self, packet: &Packet, source: &Source) {
        if let (Some(stream), Some(time)) = (source.streams.get(packet.stream()), packet.time()) {
            self.reached = self.reached.max(stream.time_base.seconds(time + packet.length()));
        }
        self.offset = packet.pos.saturating_add(packet.size.into());
        self.began = self.began.max(packet.pos);
        self.last_was_short = packet.is_corrupt();
    }

    /// Once the packets have run out: how that was too soon, if it was.
    /// `complaint` is what the demuxer said at the end.
    pub fn shortfall(&self, demuxer: &Demuxer, source: &Source, complaint: Option<String>) -> Option<String> {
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
            "asf" if length.is_some() => headers::asf_length(&source.path).is_ok_and(|declared| declared > length),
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
        "matroska" | "flv" | "mxf" | "rm" if demuxer.duration_is_declared() => Some(source.duration? as f64 / 1e6),
        _ => None,
    }
}

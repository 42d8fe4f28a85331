//! Telling a file that is complete from one that was cut off. FFmpeg ends both alike.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Source;
use crate::media::av::{Demuxer, Packet};

/// What the packets so far say about the file's end.
#[derive(Default)]
pub struct Ending {
    /// The latest moment that any stream has reached, in seconds.
    reached: f64,
    /// The offset at which the last packet ended.
    offset: i64,
    last_was_short: bool,
}

impl Ending {
    pub fn note(&mut self, packet: &Packet, source: &Source) {
        if let (Some(stream), Some(time)) = (source.streams.get(packet.stream()), packet.time()) {
            self.reached = self.reached.max(stream.time_base.seconds(time + packet.length()));
        }
        self.offset = packet.pos.saturating_add(packet.size.into());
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
            "gif" if length.is_some() => gif_stops_in_a_block(&source.path, self.offset).unwrap_or(false),
            "yuv4mpegpipe" => demuxer.offset() > self.offset,
            "mpegts" => {
                self.last_was_short
                    || length.is_some_and(|length| [188, 192, 204].iter().all(|size| length % size != 0))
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
        // FFmpeg scales the duration of an AVI down to fit what is left of it. Pipes give no count.
        "avi" => video.frames.filter(|&frames| frames < 1 << 30).map(|frames| video.time_base.seconds(frames as i64)),
        "matroska" | "flv" | "mxf" if demuxer.duration_is_declared() => Some(source.duration? as f64 / 1e6),
        _ => None,
    }
}

/// Whether a block begins after the last whole frame, and the file has no trailer.
fn gif_stops_in_a_block(path: &Path, frames_end: i64) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut byte_at = |place| {
        let mut byte = [0];
        file.seek(place).and_then(|_| file.read_exact(&mut byte)).map(|()| byte[0])
    };
    Ok(b"!,".contains(&byte_at(SeekFrom::Start(frames_end as u64))?) && byte_at(SeekFrom::End(-1))? != b';')
}

//! Reading the other streams' packets, each at its own pace, in bounded memory.
//!
//! They start out sharing one demuxer. When too much of some streams has piled up while looking
//! for another's next packet, the ones that are behind move to a demuxer of their own. So an
//! ordinary file is read once more, and a badly interleaved one as often as it takes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::media::av::{Demuxer, Packet};
use crate::media::read::{DiscontinuityFixer, PipeQueue, Source};
use crate::media::{Stop, check_stop};

/// How many bytes may pile up in one cursor.
const BUDGET: usize = 8 << 20;
/// How many seconds before and after a cut are read, for the sake of long cues and loose interleaving.
const CUT_MARGIN: f64 = 30.0;

/// What a stream has next.
pub enum Next {
    Packet(Packet),
    /// The pipe has not brought it yet.
    Later,
    End,
}

/// The packets of some of an input's streams.
pub struct TrackReader {
    source: Arc<Source>,
    cursors: Vec<Cursor>,
    /// The time of the video stream at which each cursor starts.
    seek: Option<i64>,
}

/// One reading position in the input, and the streams that are read from it.
struct Cursor {
    /// Without one, the packets come from the source's pipe queue.
    demuxer: Option<Demuxer>,
    splicer: DiscontinuityFixer,
    /// By stream.
    queues: BTreeMap<usize, Queue>,
    ended: bool,
}

#[derive(Default)]
struct Queue {
    packets: VecDeque<Packet>,
    bytes: usize,
    /// How many this cursor has read, and how many of its first another cursor had already.
    read: u64,
    skip: u64,
}

impl TrackReader {
    pub fn open(source: &Arc<Source>, streams: &[usize], stop: Stop) -> Result<Self> {
        let start = source.window.start.filter(|_| source.seeks_by_time());
        let early = start.map(|start| start - source.time_base.ticks(CUT_MARGIN)).filter(|&time| time > source.zero);
        let seek = early.map(|time| source.time_base.rescale(time, source.video().time_base));
        let mut cursors = Self::open_at(source, streams, seek)?;
        // Sound that is stored far ahead of its video would be sought past.
        for stream in
            streams.iter().map(|&index| &source.streams[index]).filter(|stream| seek.is_some() && stream.is_audio())
        {
            let cursor = cursors.fill(stream.index, stop)?;
            let first = cursors.cursors[cursor].queues[&stream.index].packets.front().and_then(Packet::time);
            if first.is_none_or(|time| Some(stream.time_base.rescale(time, source.time_base)) > start) {
                return Self::open_at(source, streams, None);
            }
        }
        Ok(cursors)
    }

    fn open_at(source: &Arc<Source>, streams: &[usize], seek: Option<i64>) -> Result<Self> {
        let mut cursors = Self { source: source.clone(), cursors: Vec::new(), seek };
        if !streams.is_empty() {
            cursors.add_cursor(streams.iter().map(|&stream| (stream, Queue::default())).collect())?;
        }
        Ok(cursors)
    }

    fn add_cursor(&mut self, queues: BTreeMap<usize, Queue>) -> Result<()> {
        let source = &self.source;
        let mut demuxer = source.is_seekable().then(|| source.reopen()).transpose()?;
        if let Some(demuxer) = &mut demuxer {
            // If this fails, reading simply starts at the beginning.
            let _ = self.seek.map(|time| demuxer.seek(source.video().index, time));
            // Closing jumps in the clock needs every stream, and the video shows when a cut is long past.
            let needs_video = source.window.end.is_some();
            demuxer.keep_only(|stream| {
                queues.contains_key(&stream) || source.may_jump() || needs_video && stream == source.video().index
            });
        }
        self.cursors.push(Cursor { demuxer, splicer: DiscontinuityFixer::new(source), queues, ended: false });
        Ok(())
    }

    pub fn next(&mut self, stream: usize, stop: Stop) -> Result<Next> {
        let cursor = self.fill(stream, stop)?;
        let cursor = &mut self.cursors[cursor];
        let packet = cursor.queues.get_mut(&stream).and_then(|queue| {
            let packet = queue.packets.pop_front()?;
            queue.bytes -= packet.footprint();
            Some(packet)
        });
        Ok(packet.map_or(if cursor.ended { Next::End } else { Next::Later }, Next::Packet))
    }

    /// No more of this stream is wanted.
    pub fn close(&mut self, stream: usize) {
        self.cursors.iter_mut().for_each(|cursor| drop(cursor.queues.remove(&stream)));
    }

    /// Reads until the stream has a packet, if one is to be had. Gives its cursor.
    fn fill(&mut self, stream: usize, stop: Stop) -> Result<usize> {
        loop {
            check_stop(stop)?;
            let index =
                self.cursors.iter().position(|cursor| cursor.queues.contains_key(&stream)).expect("an open stream");
            let cursor = &mut self.cursors[index];
            if cursor.ended || !cursor.queues[&stream].packets.is_empty() {
                return Ok(index);
            }
            let piled_up = cursor.queues.values().map(|queue| queue.bytes).sum::<usize>();
            if cursor.demuxer.is_none() && piled_up > PipeQueue::LIMIT {
                return Err(too_far_apart(&self.source));
            }
            if cursor.demuxer.is_some() && piled_up > BUDGET {
                let (behind, ahead): (BTreeMap<_, _>, _) =
                    std::mem::take(&mut cursor.queues).into_iter().partition(|(_, queue)| queue.packets.is_empty());
                cursor.queues = ahead;
                let anew = |(stream, queue): (usize, Queue)| {
                    (stream, Queue { skip: queue.read.max(queue.skip), ..Queue::default() })
                };
                self.add_cursor(behind.into_iter().map(anew).collect())?;
            } else if !cursor.advance(&self.source)? {
                return Ok(index);
            }
        }
    }
}

impl Cursor {
    /// Says whether there was a packet.
    fn advance(&mut self, source: &Source) -> Result<bool> {
        let Some(packet) = self.read(source)? else { return Ok(false) };
        if let Some(queue) = self.queues.get_mut(&packet.stream()) {
            queue.read += 1;
            if queue.read > queue.skip {
                queue.bytes += packet.footprint();
                queue.packets.push_back(packet);
            }
        } else if let (Some(end), Some(time)) = (source.window.end, packet.time())
            && packet.stream() == source.video().index
        {
            let long_past = source.video().time_base.seconds(time) > source.time_base.seconds(end) + CUT_MARGIN;
            // Sound ends by its own times, however far behind it is stored.
            self.ended = long_past && !self.queues.keys().any(|&stream| source.streams[stream].is_audio());
        }
        Ok(true)
    }

    fn read(&mut self, source: &Source) -> Result<Option<Packet>> {
        let Some(demuxer) = &mut self.demuxer else {
            return source
                .pipe_queue
                .as_ref()
                .map_or(Ok(None), |pipe_queue| pipe_queue.pop().map_err(|_| too_far_apart(source)));
        };
        // The video's reader meets the same damage, and reports it.
        let (packet, _) = source.read(demuxer)?;
        self.ended = packet.is_none();
        Ok(packet.map(|mut packet| {
            self.splicer.fix(&mut packet, source);
            packet
        }))
    }
}

fn too_far_apart(source: &Source) -> Error {
    source.fault("its streams are too far apart to be read from a pipe; save it to a file first")
}

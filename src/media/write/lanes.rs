//! Reading the other streams' packets, each at its own pace, in bounded memory.
//!
//! They start out sharing one demuxer. When too much of some streams has piled up while looking
//! for another's next packet, the ones that are behind move to a demuxer of their own. So an
//! ordinary file is read once more, and a badly interleaved one as often as it takes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::media::av::{Demuxer, Packet};
use crate::media::read::{Source, Splicer, Tap};
use crate::media::{Stop, check_stop};

/// How many bytes may pile up in one lane.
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
pub struct Lanes {
    source: Arc<Source>,
    lanes: Vec<Lane>,
    /// The time of the video stream at which each lane starts.
    seek: Option<i64>,
}

struct Lane {
    /// Without one, the packets come from the source's tap.
    demuxer: Option<Demuxer>,
    splicer: Splicer,
    /// By stream.
    queues: BTreeMap<usize, Queue>,
    ended: bool,
}

#[derive(Default)]
struct Queue {
    packets: VecDeque<Packet>,
    bytes: usize,
    /// How many this lane has read, and how many of its first another lane had already.
    read: u64,
    skip: u64,
}

impl Lanes {
    pub fn open(source: &Arc<Source>, streams: &[usize], stop: Stop) -> Result<Self> {
        let start = source.window.start.filter(|_| source.seeks_by_time());
        let early = start.map(|start| start - source.time_base.ticks(CUT_MARGIN)).filter(|&time| time > source.zero);
        let seek = early.map(|time| source.time_base.rescale(time, source.video().time_base));
        let mut lanes = Self::open_at(source, streams, seek)?;
        // Sound that is stored far ahead of its video would be sought past.
        for stream in
            streams.iter().map(|&index| &source.streams[index]).filter(|stream| seek.is_some() && stream.is_audio())
        {
            let lane = lanes.fill(stream.index, stop)?;
            let first = lanes.lanes[lane].queues[&stream.index].packets.front().and_then(Packet::time);
            if first.is_none_or(|time| Some(stream.time_base.rescale(time, source.time_base)) > start) {
                return Self::open_at(source, streams, None);
            }
        }
        Ok(lanes)
    }

    fn open_at(source: &Arc<Source>, streams: &[usize], seek: Option<i64>) -> Result<Self> {
        let mut lanes = Self { source: source.clone(), lanes: Vec::new(), seek };
        if !streams.is_empty() {
            lanes.add_lane(streams.iter().map(|&stream| (stream, Queue::default())).collect())?;
        }
        Ok(lanes)
    }

    fn add_lane(&mut self, queues: BTreeMap<usize, Queue>) -> Result<()> {
        let source = &self.source;
        let mut demuxer = source.is_seekable().then(|| source.reopen()).transpose()?;
        if let Some(demuxer) = &mut demuxer {
            // If this fails, reading simply starts at the beginning.
            let _ = self.seek.map(|time| demuxer.seek(source.video().index, time));
            // The splicer needs every stream, and the video shows when a cut is long past.
            let needs_video = source.window.end.is_some();
            demuxer.keep_only(|stream| {
                queues.contains_key(&stream) || source.may_jump() || needs_video && stream == source.video().index
            });
        }
        self.lanes.push(Lane { demuxer, splicer: Splicer::new(source), queues, ended: false });
        Ok(())
    }

    pub fn next(&mut self, stream: usize, stop: Stop) -> Result<Next> {
        let lane = self.fill(stream, stop)?;
        let lane = &mut self.lanes[lane];
        let packet = lane.queues.get_mut(&stream).and_then(|queue| {
            let packet = queue.packets.pop_front()?;
            queue.bytes -= packet.footprint();
            Some(packet)
        });
        Ok(packet.map_or(if lane.ended { Next::End } else { Next::Later }, Next::Packet))
    }

    /// No more of this stream is wanted.
    pub fn close(&mut self, stream: usize) {
        self.lanes.iter_mut().for_each(|lane| drop(lane.queues.remove(&stream)));
    }

    /// Reads until the stream has a packet, if one is to be had. Gives its lane.
    fn fill(&mut self, stream: usize, stop: Stop) -> Result<usize> {
        loop {
            check_stop(stop)?;
            let index = self.lanes.iter().position(|lane| lane.queues.contains_key(&stream)).expect("an open stream");
            let lane = &mut self.lanes[index];
            if lane.ended || !lane.queues[&stream].packets.is_empty() {
                return Ok(index);
            }
            let piled_up = lane.queues.values().map(|queue| queue.bytes).sum::<usize>();
            if lane.demuxer.is_none() && piled_up > Tap::LIMIT {
                return Err(too_far_apart(&self.source));
            }
            if lane.demuxer.is_some() && piled_up > BUDGET {
                let (behind, ahead): (BTreeMap<_, _>, _) =
                    std::mem::take(&mut lane.queues).into_iter().partition(|(_, queue)| queue.packets.is_empty());
                lane.queues = ahead;
                let anew = |(stream, queue): (usize, Queue)| {
                    (stream, Queue { skip: queue.read.max(queue.skip), ..Queue::default() })
                };
                self.add_lane(behind.into_iter().map(anew).collect())?;
            } else if !lane.advance(&self.source)? {
                return Ok(index);
            }
        }
    }
}

impl Lane {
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
            return source.tap.as_ref().map_or(Ok(None), |tap| tap.pop().map_err(|_| too_far_apart(source)));
        };
        // The video's reader meets the same damage, and reports it.
        let (packet, _) = source.read(demuxer)?;
        self.ended = packet.is_none();
        Ok(packet.map(|mut packet| {
            self.splicer.mend(&mut packet, source);
            packet
        }))
    }
}

fn too_far_apart(source: &Source) -> Error {
    source.fault("its streams are too far apart to be read from a pipe; save it to a file first")
}

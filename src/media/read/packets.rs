//! The packets of the video stream, numbered so that a place among them can be found again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::discontinuity::DiscontinuityFixer;
use super::source::Source;
use super::truncation::TruncationCheck;
use crate::error::Result;
use crate::media::av::{self, Demuxer, Packet};
use crate::media::{Stop, check_stop};

/// How far before a packet a seek by bytes aims, so that the parser is in step when it gets there.
const RUN_UP_BYTES: i64 = 1 << 18;
/// How many packets after a seek the one that was sought must come within.
const SEARCH_PACKETS: u32 = 5000;

/// How much of the other streams before a cut is kept, for their decoders to settle.
const RUN_UP_SECONDS: f64 = 1.0;

/// A keyframe's packet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub number: u64,
    mark: Mark,
    /// The last offset known at or before it; not every packet has one.
    offset: i64,
    /// As it was before this packet.
    splicer: DiscontinuityFixer,
}

/// What tells a packet from all others, as the demuxer gives it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    offset: i64,
    time: Option<i64>,
    checksum: u32,
}

impl Mark {
    fn of(packet: &Packet) -> Self {
        Self { offset: packet.pos, time: packet.time(), checksum: crc32fast::hash(packet.bytes()) }
    }
}

/// Reads the video stream from the source's lead-in.
pub struct Packets {
    source: Arc<Source>,
    demuxer: Demuxer,
    splicer: DiscontinuityFixer,
    ending: TruncationCheck,
    /// A packet that was read while seeking, not yet corrected.
    held: Option<Packet>,
    /// Packets are dropped until a keyframe at or after this time.
    skip_until: Option<i64>,
    offset: i64,
    /// The number of the next packet.
    pub number: u64,
    /// If this is set, keyframes that are not too close together are added to it.
    pub entries: Option<Vec<Entry>>,
    /// The demuxer has had to skip bytes since this was last cleared.
    pub skipped: bool,
    /// How the file ended too soon, if it has.
    pub shortfall: Option<String>,
}

impl Packets {
    pub fn new(source: &Arc<Source>, mut demuxer: Demuxer) -> Self {
        let video = source.video().index;
        let skip_until = source.lead_in.filter(|&time| !(source.seeks_by_time() && demuxer.seek(video, time).is_ok()));
        Self {
            source: source.clone(),
            demuxer,
            splicer: DiscontinuityFixer::new(source),
            ending: TruncationCheck::default(),
            held: None,
            skip_until,
            offset: 0,
            number: 0,
            entries: None,
            skipped: false,
            shortfall: None,
        }
    }

    pub fn open(source: &Arc<Source>) -> Result<Self> {
        Ok(Self::new(source, source.reopen()?))
    }

    /// Begins at an entry: by seeking if that finds the very packet, and otherwise by counting.
    pub fn open_at(source: &Arc<Source>, entry: &Entry, stop: Stop) -> Result<Self> {
        let mut packets = Self::open(source)?;
        if let Some(packet) = packets.seek(entry) {
            (packets.held, packets.skip_until, packets.number) = (Some(packet), None, entry.number);
            packets.splicer = entry.splicer.clone();
            return Ok(packets);
        }
        log::debug!("{}: no seek finds packet {}, so it is counted out", source.name(), entry.number);
        let mut packets = Self::open(source)?;
        while packets.number < entry.number && packets.next()?.is_some() {
            check_stop(stop)?;
        }
        Ok(packets)
    }

    /// Goes on from the first keyframe after a seek. The packets' numbers mean nothing from then on.
    pub fn jump(&mut self, seek: impl FnOnce(&mut Demuxer) -> av::Result<()>) {
        // If it fails, reading goes on where it was.
        let _ = seek(&mut self.demuxer);
        (self.held, self.skip_until) = (None, Some(i64::MIN));
    }

    /// How many have been read, and how many there are.
    pub fn bytes(&self) -> [i64; 2] {
        [self.demuxer.offset(), self.demuxer.size()]
    }

    fn seek(&mut self, entry: &Entry) -> Option<Packet> {
        let video = self.source.video().index;
        match entry.mark.time {
            Some(time) if self.source.seeks_by_time() => self.demuxer.seek(video, time).ok()?,
            _ => self.demuxer.seek_to_byte((entry.offset - RUN_UP_BYTES).max(0)).ok()?,
        }
        // With neither an offset nor a time, one packet of a still scene may be just like another.
        entry.mark.time.or((entry.mark.offset >= 0).then_some(0))?;
        let packets = std::iter::from_fn(|| self.demuxer.read().ok().flatten());
        let packets = packets.filter(|packet| packet.stream() == video).take(SEARCH_PACKETS as usize);
        packets.take_while(|packet| packet.pos <= entry.offset).find(|packet| Mark::of(packet) == entry.mark)
    }

    pub fn next(&mut self) -> Result<Option<Packet>> {
        while let Some(mut packet) = self.read()? {
            let is_video = packet.stream() == self.source.video().index;
            self.offset = if is_video && packet.pos >= 0 { packet.pos } else { self.offset };
            let entry = (is_video && self.wants_entry(&packet)).then(|| Entry {
                number: self.number,
                mark: Mark::of(&packet),
                offset: self.offset,
                splicer: self.splicer.clone(),
            });
            self.splicer.fix(&mut packet, &self.source);
            self.ending.note(&packet, &self.source);
            if !is_video {
                self.source
                    .pipe_queue
                    .iter()
                    .filter(|_| !self.is_long_before_start(&packet))
                    .for_each(|pipe_queue| pipe_queue.push(packet.clone()));
            } else if self
                .skip_until
                .is_none_or(|until| packet.is_key() && packet.time().is_none_or(|time| time >= until))
            {
                self.skip_until = None;
                self.number += 1;
                self.entries.iter_mut().zip(entry).for_each(|(entries, entry)| entries.push(entry));
                return Ok(Some(packet));
            }
        }
        Ok(None)
    }

    /// A pipe's sound would otherwise pile up on the way to `--start`.
    fn is_long_before_start(&self, packet: &Packet) -> bool {
        let source = &self.source;
        let stream = source.streams.get(packet.stream()).filter(|stream| !stream.is_subtitle());
        let time = stream.zip(packet.time()).map(|(stream, time)| stream.time_base.seconds(time + packet.length()));
        time.zip(source.window.start)
            .is_some_and(|(time, start)| time + RUN_UP_SECONDS < source.time_base.seconds(start))
    }

    fn wants_entry(&self, packet: &Packet) -> bool {
        let far_enough = |entries: &Vec<Entry>| entries.last().is_none_or(|last| self.number >= last.number + 3);
        packet.is_key() && self.entries.as_ref().is_some_and(far_enough)
    }

    /// The next packet of any stream.
    fn read(&mut self) -> Result<Option<Packet>> {
        if let Some(packet) = self.held.take() {
            return Ok(Some(packet));
        }
        let (packet, complaint) = self.source.read(&mut self.demuxer)?;
        match packet {
            Some(_) => self.skipped |= complaint.is_some(),
            None => self.shortfall = self.ending.shortfall(&self.demuxer, &self.source, complaint),
        }
        Ok(packet)
    }
}

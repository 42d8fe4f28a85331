//! Placing damage in time.
//!
//! A decoder's complaints come out of order, and some name no packet. So they wait until the frames show where they
//! belong: a frame that was made from a damaged packet, or a gap between two frames.

use std::collections::BTreeMap;

/// How many packets after its own a frame must have come out by.
const MOST_REORDERING: u64 = 16;
/// Frames that depend on a lost one go missing with no complaint, for up to so many frames after it.
const AFTERMATH: i64 = 16;

/// Earlier than any frame, so that damage before the first one of a seek lies outside what is wanted.
const UNKNOWN: i64 = i64::MIN / 2;

/// A damaged range, in the source's ticks.
#[derive(Clone, Copy)]
pub struct DamagedRange {
    pub start: i64,
    pub end: i64,
    pub packets: u64,
    pub lost_frames: u64,
}

/// Takes complaints and frames, and gives damaged ranges.
#[derive(Default)]
pub struct DamageLocator {
    /// The nominal length of a frame.
    frame: i64,
    /// Where the last frame ended.
    reached: i64,
    /// Damaged packets whose frames have not come, by number, with the time reached when they were noted.
    suspects: BTreeMap<u64, i64>,
    /// Failures that name no packet, the time reached at the first, and how many frames have come since.
    failures: u64,
    failed_at: i64,
    waited: u64,
    last_end: Option<i64>,
    /// The number of the latest packet that was complained of.
    pub latest: Option<u64>,
    pub found: Vec<DamagedRange>,
}

impl DamageLocator {
    /// `start` is the time of the first frame, unless decoding begins in the middle.
    pub fn new(frame: i64, start: Option<i64>) -> Self {
        Self { frame, reached: start.unwrap_or(UNKNOWN), ..Self::default() }
    }

    pub fn note_packet(&mut self, number: u64) {
        self.suspects.entry(number).or_insert(self.reached);
        self.latest = self.latest.max(Some(number));
    }

    /// The decoder refused this packet or, if it has threads, one shortly before.
    pub fn note_failure(&mut self, number: u64) {
        if self.failures == 0 {
            (self.failed_at, self.waited) = (self.reached, 0);
        }
        self.failures += 1;
        self.latest = self.latest.max(Some(number));
    }

    /// `reordering` is how many frames the decoder holds back.
    pub fn note_frame(&mut self, packet: u64, time: i64, duration: i64, reordering: u64) {
        let is_spoilt = self.suspects.remove(&packet).is_some();
        let gap = if self.reached == UNKNOWN { 0 } else { time - self.reached };
        let missing = ((gap + self.frame / 2) / self.frame).max(0) as u64;
        self.waited += 1;
        if missing > 0 {
            let packets = (self.take_suspects(packet).len() as u64).max(std::mem::take(&mut self.failures));
            if packets > 0 || is_spoilt || self.last_end.is_some_and(|end| self.reached - end < AFTERMATH * self.frame)
            {
                self.add(self.reached, time, packets, missing);
            }
        } else {
            // Where frames have no timestamps, a lost one leaves no gap.
            if self.failures > 0 && self.waited > reordering {
                self.place_failures(packet);
            }
            for at in self.take_suspects(packet.saturating_sub(MOST_REORDERING)).into_values() {
                self.add(at, at + self.frame, 1, 0);
            }
        }
        if is_spoilt {
            self.add(time, time + duration, 1, 0);
        }
        self.reached = time + duration;
    }

    /// There are no more frames.
    pub fn finish(&mut self) {
        let lost = (std::mem::take(&mut self.suspects).len() as u64).max(std::mem::take(&mut self.failures));
        if lost > 0 {
            self.add(self.reached, self.reached + lost as i64 * self.frame, lost, lost);
        }
    }

    /// How many damaged packets have not been taken.
    pub fn packets(&self) -> u64 {
        self.found.iter().map(|stretch| stretch.packets).sum::<u64>() + self.failures.max(self.suspects.len() as u64)
    }

    fn place_failures(&mut self, packet: u64) {
        let lost = std::mem::take(&mut self.failures);
        let packets = lost.max(self.take_suspects(packet).len() as u64);
        self.add(self.failed_at, self.failed_at + lost as i64 * self.frame, packets, lost);
    }

    fn take_suspects(&mut self, before: u64) -> BTreeMap<u64, i64> {
        let later = self.suspects.split_off(&before);
        std::mem::replace(&mut self.suspects, later)
    }

    fn add(&mut self, start: i64, end: i64, packets: u64, lost_frames: u64) {
        // A gap that only follows damage is no reason to suspect the next.
        self.last_end = self.last_end.max((packets > 0).then_some(end));
        self.found.push(DamagedRange { start, end, packets, lost_frames });
    }
}

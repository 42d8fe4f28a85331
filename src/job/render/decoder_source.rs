//! A decoder as the start of a stream, and what it finds wrong with the input.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::reader::Reader;
use crate::error::{Error, Result, error};
use crate::events;
use crate::frame::Frame;
use crate::job::files::fingerprint::InputGuard;
use crate::media::Damage;
use crate::pipeline::stream::{Admission, FrameSource};

/// A part of the input, in its time base.
pub(crate) type Span = Range<i64>;

/// The end of the last chunk, whatever the input's length turns out to be.
pub(crate) const END: i64 = i64::MAX;

/// A warning gives the times of this many damaged places.
const PLACES_SHOWN: usize = 10;

/// What was wrong with the input, or with one chunk's part of it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Faults {
    pub damage: Vec<Damage>,
    /// The error's message.
    pub ended_early: Option<String>,
}

impl Faults {
    /// Adds those of a later part of the input. Damaged places that touch become one.
    pub fn append(&mut self, later: Self) {
        for next in later.damage {
            match self.damage.last_mut().filter(|last| next.start <= last.end + 1e-3) {
                Some(last) => {
                    (last.start, last.end) = (last.start.min(next.start), last.end.max(next.end));
                    last.packets += next.packets;
                    last.lost_frames += next.lost_frames;
                }
                None => self.damage.push(next),
            }
        }
        self.ended_early = self.ended_early.take().or(later.ended_early);
    }

    pub fn early_end(&self) -> Option<Error> {
        self.ended_early.as_ref().map(|message| error!(Input, "{message}"))
    }

    pub fn warn_of_damage(&self, input: &Path) {
        if self.damage.is_empty() {
            return;
        }
        let count = |thing: &str, number: fn(&Damage) -> u64| match self.damage.iter().map(number).sum() {
            1u64 => format!("1 {thing} is"),
            total => format!("{total} {thing}s are"),
        };
        let (packets, frames) = (count("packet", |place| place.packets), count("frame", |place| place.lost_frames));
        let times = |place: &Damage| format!("{:.2} to {:.2} s", place.start, place.end);
        let mut places: Vec<_> = self.damage.iter().take(PLACES_SHOWN).map(times).collect();
        if self.damage.len() > PLACES_SHOWN {
            places.push(format!("and {} more", self.damage.len() - PLACES_SHOWN));
        }
        events::warn!("{}: {packets} damaged and {frames} lost, at {}", input.display(), places.join(", "));
    }
}

/// The faults that one decoder has met, each with the time of the frame that it came with. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct FaultLog(Arc<Mutex<Vec<(i64, Faults)>>>);

impl FaultLog {
    fn entries(&self) -> MutexGuard<'_, Vec<(i64, Faults)>> {
        self.0.lock()
    }

    /// Takes those of a span that has been read. A decoder also reads a little of the chunks on either side.
    pub fn take(&self, span: &Span) -> Faults {
        let mut faults = Faults::default();
        let mut entries = self.entries();
        entries.extract_if(.., |(time, _)| span.contains(time)).for_each(|(_, later)| faults.append(later));
        faults
    }
}

/// Gives every frame of a decoder, and logs its faults. It fails when the input changes.
pub(crate) struct DecoderSource {
    pub reader: Reader,
    pub guard: InputGuard,
    pub log: FaultLog,
}

impl FrameSource for DecoderSource {
    fn read(&mut self) -> Result<Option<Frame>> {
        let frame = self.reader.read();
        let frame = self.guard.poll().and(frame)?;
        // The frames before the wanted part come from a decoder of their own.
        if frame.as_ref().is_some_and(|frame| self.reader.admit(frame.time) == Admission::Skip) {
            return Ok(frame);
        }
        let ended_early = self.reader.decoder.ended_early().map(|error| error.to_string());
        let faults = Faults { damage: self.reader.decoder.take_damage(), ended_early };
        if faults != Faults::default() {
            let time = frame.as_ref().map(|frame| frame.time).filter(|&time| self.reader.is_wanted(time));
            self.log.entries().push((time.unwrap_or(END - 1), faults));
        }
        Ok(frame)
    }

    fn admit(&mut self, time: i64) -> Admission {
        self.reader.admit(time)
    }
}

//! Reading a trimmed input with the frames around it, which a multi-frame network sees as a whole run would.

use std::ops::Range;

use crate::error::Result;
use crate::frame::Frame;
use crate::media::{Decoder, Input};
use crate::pipeline::Timing;
use crate::pipeline::stream::{Admission, FrameSource};

/// A decoder's frames, between those before `--start` and those after `--duration`. The latter two are not admitted.
pub(crate) struct Reader {
    pub decoder: Decoder,
    before: Option<Decoder>,
    reads_on: bool,
    /// The times of the wanted part, as far as it has been read.
    wanted: Range<i64>,
    /// Once that part is over, the time for the next frame.
    after: Option<i64>,
}

impl Reader {
    /// `decoder` gives the frames from the time `from` on.
    pub fn new(input: &Input, timing: &Timing, decoder: Decoder, from: i64) -> Result<Self> {
        let first = input.video().first_time;
        let lead = timing.neighbour_seconds().filter(|_| from <= first);
        let before = lead.map(|seconds| input.decoder_before(seconds)).transpose()?.flatten();
        Ok(Self { decoder, before, reads_on: timing.neighbours.after > 0, wanted: first..first, after: None })
    }

    pub fn from_first(input: &Input, timing: &Timing) -> Result<Self> {
        Self::new(input, timing, input.decoder()?, input.video().first_time)
    }

    /// Whether the frame at this time, which has been read, is in the wanted part.
    pub fn is_wanted(&self, time: i64) -> bool {
        self.wanted.contains(&time)
    }
}

impl FrameSource for Reader {
    fn read(&mut self) -> Result<Option<Frame>> {
        if let Some(before) = &mut self.before {
            match before.next_frame()? {
                Some(frame) if frame.time + frame.duration <= self.wanted.start => return Ok(Some(frame)),
                _ => self.before = None,
            }
        }
        if self.after.is_none()
            && let Some(frame) = self.decoder.next_frame()?
        {
            self.wanted.end = frame.time + frame.duration.max(1);
            return Ok(Some(frame));
        }
        if !self.reads_on {
            return Ok(None);
        }
        // The last wanted frame may have been cut short, and must stay so.
        let time = self.after.unwrap_or(self.wanted.end);
        let frame = self.decoder.next_past_window()?.map(|frame| Frame { time, ..frame });
        self.after = Some(time + frame.as_ref().map_or(0, |frame| frame.duration.max(1)));
        Ok(frame)
    }

    fn admit(&mut self, time: i64) -> Admission {
        match time {
            _ if self.is_wanted(time) => Admission::Take,
            _ if time < self.wanted.start => Admission::Skip,
            _ => Admission::End,
        }
    }
}

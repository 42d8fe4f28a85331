//! MP4 shows one text cue at a time, and would queue those that overlap. So they are cut at each other's ends,
//! and the texts that are showing are joined.

use super::MILLISECOND;
use crate::media::av::{self, Packet, sys};

/// A sign that is animated has a cue for each frame and letter. The earliest are dropped past this.
const MOST_AT_ONCE: usize = 32;

/// Takes and gives `mov_text` packets, with times in nanoseconds.
#[derive(Default)]
pub struct Overlaps {
    /// Those that have begun and not ended by `done`.
    showing: Vec<Packet>,
    /// Up to when packets have been given.
    done: Option<i64>,
}

impl Overlaps {
    /// `None` ends the stream.
    pub fn push(&mut self, cue: Option<Packet>) -> av::Result<Vec<Packet>> {
        let until = cue.as_ref().map_or(i64::MAX, |cue| cue.pts);
        let mut packets = Vec::new();
        let mut time = self.done.unwrap_or(until);
        loop {
            self.showing.retain(|cue| cue.pts + cue.duration > time);
            let Some(end) = self.showing.iter().map(|cue| until.min(cue.pts + cue.duration)).min() else { break };
            if end <= time {
                break;
            }
            if end - time >= MILLISECOND {
                let mut packet = self.joined()?;
                (packet.pts, packet.dts, packet.duration, packet.flags) =
                    (time, time, end - time, sys::AV_PKT_FLAG_KEY);
                packets.push(packet);
            }
            time = end;
        }
        self.done = Some(time.max(until));
        self.showing.extend(cue);
        self.showing.drain(..self.showing.len().saturating_sub(MOST_AT_ONCE));
        Ok(packets)
    }

    /// A sample is its text's length, the text, and styles by position, which only a lone cue keeps.
    fn joined(&self) -> av::Result<Packet> {
        if let [lone] = &self.showing[..] {
            return Ok(lone.clone());
        }
        let mut all = Vec::new();
        for (length, rest) in self.showing.iter().filter_map(|cue| cue.bytes().split_first_chunk()) {
            let text = rest.get(..u16::from_be_bytes(*length).into()).unwrap_or_default();
            if !text.is_empty() && all.len() + text.len() < u16::MAX.into() {
                all.extend((!all.is_empty()).then_some(b'\n'));
                all.extend(text);
            }
        }
        Packet::new(&[&(all.len() as u16).to_be_bytes()[..], &all].concat())
    }
}

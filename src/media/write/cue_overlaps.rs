//! MP4 shows one text cue at a time, and would queue those that overlap. So they are cut at each other's ends,
//! and the texts that are showing are joined.

use super::MILLISECOND;
use crate::media::av::sys;
use crate::media::av::{self, Packet};

/// A sign that is animated has a cue for each frame and letter. The earliest are dropped past this.
const MOST_AT_ONCE: usize = 32;

/// Takes and gives `mov_text` packets, with times in nanoseconds.
#[derive(Default)]
pub struct CueOverlaps {
    /// Those that have begun and not ended by `done`.
    showing: Vec<Packet>,
    /// Up to when packets have been given.
    done: Option<i64>,
}

impl CueOverlaps {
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

    /// Only a lone cue keeps its styles. Layers of one line, which draw its outline, count as one.
    fn joined(&self) -> av::Result<Packet> {
        let mut texts = Vec::new();
        for text in self.showing.iter().map(text).filter(|text| !text.is_empty()) {
            let length = texts.iter().map(|text: &&[u8]| text.len() + 1).sum::<usize>() + text.len();
            texts.extend((!texts.contains(&text) && length <= u16::MAX.into()).then_some(text));
        }
        if let Some(lone) = self.showing.iter().rfind(|cue| texts == [text(cue)]) {
            return Ok(lone.clone());
        }
        let all = texts.join(&b'\n');
        Packet::new(&[&(all.len() as u16).to_be_bytes()[..], &all].concat())
    }
}

/// A sample is its text's length, the text, and styles by position.
fn text(cue: &Packet) -> &[u8] {
    let text =
        cue.bytes().split_first_chunk().and_then(|(length, rest)| rest.get(..u16::from_be_bytes(*length).into()));
    text.unwrap_or_default()
}

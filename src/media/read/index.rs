//! Beginning in the middle of an input, with the very frames and times that decoding it all gives.
//!
//! Containers and keyframe flags cannot be trusted for that. So a position names an anchor, a frame
//! a little earlier, and a seek counts only once it has given the anchor's time and pixels.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::fields::{self, CYCLE, Span};
use super::packets::{Entry, Packets};
use super::pictures::{Picture, Pictures};
use super::{Input, Source, decoder};
use crate::error::Result;
use crate::media::{Deinterlace, Stop, av, check_stop, planes};

/// How many frames are decoded to see whether the packets' times are the frames'.
const SAMPLE: usize = 48;
/// How many packets after its own a frame must have come out by.
const MOST_REORDERING: u64 = 64;

/// The times of a seekable input's frames, and where decoding can begin.
pub(crate) struct Index {
    /// The frames as they are stored, in the order they are shown.
    stored: Vec<Stored>,
    entries: Vec<Entry>,
    /// The frames as they are given.
    times: Vec<i64>,
    origin: i64,
    ivtc: bool,
}

struct Stored {
    span: Span,
    packet: u64,
    decoded: Option<Box<Decoded>>,
}

/// What only decoding a frame tells.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Decoded {
    checksum: u32,
    /// As it was after this frame.
    clock: Clock,
}

/// A place in an input from which another process can decode without an [`Index`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub time: i64,
    anchor: Option<Anchor>,
    /// Keyframes before the anchor, the nearest first.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Anchor {
    packet: u64,
    /// The source's.
    time: i64,
    decoded: Option<Decoded>,
}

impl Index {
    /// Reads the packets, and decodes them only if their timestamps do not tell the frames' times.
    pub fn scan(input: &Input, stop: Stop) -> Result<Self> {
        let source = &input.source;
        // Undoing pulldown counts frames in fives, so one that never decodes must not be listed.
        let ivtc = source.options.deinterlace == Deinterlace::Ivtc;
        let from_packets = if ivtc || source.album().is_some() { None } else { scan_packets(source, stop)? };
        let (stored, entries) = match from_packets {
            _ if source.album().is_some() => (list_pictures(source), Vec::new()),
            Some((stored, entries)) if agrees_with_decoder(source, &stored)? => (stored, entries),
            _ => scan_frames(source, stop)?,
        };
        let mut spans: Vec<Span> = stored.iter().map(|frame| frame.span).collect();
        if ivtc {
            spans = spans.chunks(CYCLE).flat_map(fields::film_spans).collect();
        }
        let times = spans.iter().enumerate().filter_map(|(index, span)| {
            let duration = spans.get(index + 1).map_or(span.duration, |next| next.time - span.time);
            source.window.cut(span.time, duration).map(|(time, _)| time - input.origin())
        });
        let times = times.filter(|&time| time >= input.video().first_time).collect();
        Ok(Self { stored, entries, times, origin: input.origin(), ivtc })
    }

    /// Rising. A frame that turns out to be damaged is listed, but never decoded.
    pub fn times(&self) -> &[i64] {
        &self.times
    }

    /// The way to the first frame at or after this time.
    pub fn position(&self, time: i64) -> Position {
        let showing = self.stored.partition_point(|frame| frame.span.time <= time + self.origin).saturating_sub(1);
        let anchor = if self.ivtc {
            (showing / CYCLE).checked_sub(1).map(|cycle| cycle * CYCLE)
        } else {
            showing.checked_sub(fields::CONTEXT)
        };
        let Some(stored) = anchor.map(|index| &self.stored[index]) else {
            return Position { time, anchor: None, entries: Vec::new() };
        };
        let before = self.entries.partition_point(|entry| entry.number <= stored.packet);
        let entries = [1, 2, 3, 5, 9, 33].into_iter().filter_map(|back| self.entries.get(before.checked_sub(back)?));
        let anchor =
            Anchor { packet: stored.packet, time: stored.span.time, decoded: stored.decoded.as_deref().copied() };
        Position { time, anchor: Some(anchor), entries: entries.filter(|entry| entry.number > 0).cloned().collect() }
    }
}

impl Position {
    /// The source's time of the anchor.
    pub(super) fn anchor_time(&self) -> i64 {
        self.anchor.map_or(i64::MIN, |anchor| anchor.time)
    }

    /// A decoder whose next picture is the anchor or, if no seek can be trusted, the very first.
    pub(super) fn reach(&self, source: &Arc<Source>, stop: Stop) -> Result<Pictures> {
        let Some(anchor) = self.anchor else { return Pictures::open(source) };
        // If the anchor was never decoded before, two keyframes must lead to the same pixels.
        let mut expected = anchor.decoded.map(|decoded| decoded.checksum);
        for entry in &self.entries {
            let mut pictures = Pictures::open_at(source, entry, stop)?;
            let Some(picture) = anchor.find(&mut pictures, stop)? else { continue };
            let checksum = Some(checksum(source, &picture)?);
            if checksum == expected {
                pictures.held = Some(picture);
                return Ok(pictures);
            }
            if anchor.decoded.is_none() {
                expected = checksum;
            }
        }
        log::debug!("{}: decoding from the beginning to reach packet {}", source.name(), anchor.packet);
        Pictures::open(source)
    }
}

impl Anchor {
    /// Decodes up to this frame, if it comes with the right time.
    fn find(&self, pictures: &mut Pictures, stop: Stop) -> Result<Option<Picture>> {
        while let Some(picture) = pictures.next()? {
            check_stop(stop)?;
            match (picture.frame.packet_number(), self.decoded) {
                (packet, _) if packet > self.packet + MOST_REORDERING => break,
                (packet, _) if packet != self.packet => {}
                (_, None) => return Ok((picture.time == self.time).then_some(picture)),
                // Times that were made up depend on all the frames before, so the clock is set.
                (_, Some(Decoded { clock, .. })) if clock.stamps == pictures.clock.stamps => {
                    pictures.clock = clock;
                    return Ok(Some(Picture { time: self.time, ..picture }));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

fn list_pictures(source: &Source) -> Vec<Stored> {
    let spans = source.album().into_iter().flat_map(|album| (0..album.count()).map(|index| album.span(index, source)));
    (0..).zip(spans).map(|(packet, span)| Stored { span, packet, decoded: None }).collect()
}

/// `None` unless each packet has a presentation time, and those can be put in order.
fn scan_packets(source: &Arc<Source>, stop: Stop) -> Result<Option<(Vec<Stored>, Vec<Entry>)>> {
    let mut packets = Packets::open(source)?;
    packets.entries = Some(Vec::new());
    let ticks = |time| source.video().time_base.rescale(time, source.time_base);
    let (mut stored, mut latest, mut past_window) = (Vec::new(), i64::MIN / 2, 0);
    while let Some(packet) = packets.next()?.filter(|_| past_window < MOST_REORDERING) {
        check_stop(stop)?;
        let Some(time) = av::timestamp(packet.pts).map(ticks) else { return Ok(None) };
        if time < latest - source.time_base.den.max(source.window.frame * 16) {
            return Ok(None);
        }
        latest = latest.max(time);
        past_window += u64::from(source.window.is_past(time));
        if !packet.is_hidden() && packet.size > 0 {
            let span = Span { time, duration: ticks(packet.length()).max(1), repeats_field: false };
            stored.push(Stored { span, packet: packets.number - 1, decoded: None });
        }
    }
    stored.sort_by_key(|frame| frame.span.time);
    let distinct = stored.is_sorted_by(|first, second| first.span.time < second.span.time);
    Ok(distinct.then(|| (stored, packets.entries.unwrap_or_default())))
}

/// It does not where a packet holds one field, or two frames, or is labelled in decoding order.
fn agrees_with_decoder(source: &Arc<Source>, stored: &[Stored]) -> Result<bool> {
    let mut pictures = Pictures::open(source)?;
    let mut decoded = Vec::new();
    while let Some(picture) = pictures.next()?.filter(|_| decoded.len() < SAMPLE.min(stored.len())) {
        decoded.push((picture.frame.packet_number(), picture.time));
    }
    // A recording may begin with frames that refer to ones before its start.
    let listed = stored.iter().map(|frame| (frame.packet, frame.span.time));
    Ok(listed.skip_while(|frame| Some(frame) != decoded.first()).take(SAMPLE).eq(decoded.iter().copied()))
}

fn scan_frames(source: &Arc<Source>, stop: Stop) -> Result<(Vec<Stored>, Vec<Entry>)> {
    log::debug!("{}: decoding it all to learn its frames' times", source.name());
    let mut pictures = Pictures::open(source)?;
    pictures.packets.entries = Some(Vec::new());
    let (mut stored, mut past_window) = (Vec::new(), 0);
    while let Some(picture) = pictures.next()?.filter(|_| past_window < 2 * CYCLE) {
        check_stop(stop)?;
        past_window += usize::from(source.window.is_past(picture.time));
        let decoded = Some(Box::new(Decoded { checksum: checksum(source, &picture)?, clock: pictures.clock }));
        stored.push(Stored { span: decoder::span(&picture), packet: picture.frame.packet_number(), decoded });
    }
    Ok((stored, pictures.packets.entries.unwrap_or_default()))
}

fn checksum(source: &Source, picture: &Picture) -> Result<u32> {
    planes::checksum(&picture.frame).map_err(|fault| source.fault(format_args!("cannot be decoded: {fault}")))
}

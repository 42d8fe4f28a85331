//! Listing an input's frames, so that decoding can begin at any of them.

use std::sync::Arc;

use super::fields::format_1::{self, CYCLE};
use super::fields::{self, Timeline};
use super::input::Input;
use super::packets::{Entry, Packets};
use super::position::{Anchor, Decoded, MOST_REORDERING, Position, checksum};
use super::source::Source;
use super::timed_frame::Span;
use super::video_decoder::VideoDecoder;
use crate::error::Result;
use crate::media::{Scanning, Stop, av, check_stop, filter_names};

/// How many frames are decoded to see whether the packets' times are the frames'.
const SAMPLE: usize = 48;

/// The times of a seekable input's frames, and where decoding can begin.
pub(crate) struct Index {
    /// The frames as they are stored, in the order they are shown.
    stored: Vec<IndexedFrame>,
    entries: Vec<Entry>,
    /// The frames as they are given.
    times: Vec<i64>,
    origin: i64,
    ivtc: bool,
    scanning: Scanning,
    /// Otherwise the times are about right, but some frames may lie between them.
    pub is_exact: bool,
}

struct IndexedFrame {
    span: Span,
    packet: u64,
    decoded: Option<Box<Decoded>>,
}

impl Index {
    /// Reads the packets, and decodes them only if their timestamps do not tell the frames' times.
    pub fn scan(input: &Input, stop: Stop) -> Result<Self> {
        let source = &input.source;
        // That counts frames in fives, so one that never decodes must not be listed.
        let (ivtc, scanning) = (source.options.is_format_1_ivtc(), input.transform.scanning);
        let from_packets = if ivtc || source.picture_set().is_some() { None } else { scan_packets(source, stop)? };
        let (stored, entries) = match from_packets {
            _ if source.picture_set().is_some() => (list_pictures(source), Vec::new()),
            Some((stored, entries)) if agrees_with_decoder(source, &stored)? => (stored, entries),
            _ => scan_frames(source, stop)?,
        };
        let mut spans: Vec<Span> = stored.iter().map(|frame| frame.span).collect();
        if ivtc {
            spans = spans.chunks(CYCLE).flat_map(format_1::film_spans).collect();
        }
        let mut is_exact = source.options.filter.as_deref().is_none_or(filter_names::is_memoryless);
        if let (Scanning::Fields(scan), Some(&last)) = (scanning, spans.last()) {
            let timeline = Timeline::new(source, scan);
            let times = timeline.expected(&spans.iter().map(|span| span.time).collect::<Vec<_>>());
            spans = times.into_iter().map(|time| Span { time, ..last }).collect();
            is_exact &= timeline.is_constant();
        }
        let times = spans.iter().enumerate().filter_map(|(index, span)| {
            let duration = spans.get(index + 1).map_or(span.duration, |next| next.time - span.time);
            source.window.cut(span.time, duration).map(|(time, _)| time - input.origin())
        });
        let times = times.filter(|&time| time >= input.video().first_time).collect();
        Ok(Self { stored, entries, times, origin: input.origin(), ivtc, scanning, is_exact })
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
            showing.checked_sub(if let Scanning::Fields(_) = self.scanning {
                fields::CONTEXT
            } else {
                format_1::CONTEXT
            })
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

fn list_pictures(source: &Source) -> Vec<IndexedFrame> {
    let spans = source
        .picture_set()
        .into_iter()
        .flat_map(|picture_set| (0..picture_set.count()).map(|index| picture_set.span(index, source.timeline())));
    (0..).zip(spans).map(|(packet, span)| IndexedFrame { span, packet, decoded: None }).collect()
}

/// `None` unless each packet has a presentation time, and those can be put in order.
fn scan_packets(source: &Arc<Source>, stop: Stop) -> Result<Option<(Vec<IndexedFrame>, Vec<Entry>)>> {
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
        if !packet.is_hidden() && !packet.bytes().is_empty() {
            let span = Span { time, duration: ticks(packet.length()).max(1), repeats_field: false };
            stored.push(IndexedFrame { span, packet: packets.number - 1, decoded: None });
        }
    }
    stored.sort_by_key(|frame| frame.span.time);
    let distinct = stored.is_sorted_by(|first, second| first.span.time < second.span.time);
    Ok(distinct.then(|| (stored, packets.entries.unwrap_or_default())))
}

/// It does not where a packet holds one field, or two frames, or is labelled in decoding order.
fn agrees_with_decoder(source: &Arc<Source>, stored: &[IndexedFrame]) -> Result<bool> {
    let mut pictures = VideoDecoder::open(source)?;
    let mut decoded = Vec::new();
    while let Some(picture) = pictures.next()?.filter(|_| decoded.len() < SAMPLE.min(stored.len())) {
        decoded.push((picture.frame.packet_number(), picture.time));
    }
    // A recording may begin with frames that refer to ones before its start.
    let listed = stored.iter().map(|frame| (frame.packet, frame.span.time));
    Ok(listed.skip_while(|frame| Some(frame) != decoded.first()).take(SAMPLE).eq(decoded.iter().copied()))
}

fn scan_frames(source: &Arc<Source>, stop: Stop) -> Result<(Vec<IndexedFrame>, Vec<Entry>)> {
    log::debug!("{}: decoding it all to learn its frames' times", source.name());
    let mut pictures = VideoDecoder::open(source)?;
    pictures.packets.entries = Some(Vec::new());
    let (mut stored, mut past_window) = (Vec::new(), 0);
    while let Some(picture) = pictures.next()?.filter(|_| past_window < 2 * CYCLE) {
        check_stop(stop)?;
        past_window += usize::from(source.window.is_past(picture.time));
        let decoded = Some(Box::new(Decoded { checksum: checksum(source, &picture)?, clock: pictures.clock }));
        stored.push(IndexedFrame { span: picture.span(), packet: picture.frame.packet_number(), decoded });
    }
    Ok((stored, pictures.packets.entries.unwrap_or_default()))
}

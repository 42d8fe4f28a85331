//! From frames of fields to the pictures that were filmed.
//!
//! What becomes of a frame depends only on the [`CONTEXT`] frames on either side, so decoding can begin anywhere.

use std::collections::VecDeque;
use std::ops::Range;

use super::cadence::{self, Place};
use super::evidence::{Evidence, Thumbnail, has_room};
use super::timeline::Timeline;
use super::weave::{Interpolator, woven};
use crate::frame::Pixels;
use crate::media::av;
use crate::media::options::{Content, FieldOrder};
use crate::media::read::timed_frame::{Span, TimedFrame};

/// A frame's cadence is judged from this many frames each way, which hold several changes of a drawing on threes.
const REACH: usize = 12;
/// The last picture's time counts too.
pub const CONTEXT: usize = REACH + 6;

/// A field with less weight than this shows no motion.
const STILL: f32 = 0.2;

/// More fields than this between two pictures are a pause in the input.
const LONGEST_GUESS: f64 = 10.5;

/// Takes frames as they are stored and gives progressive ones.
pub struct Restorer {
    timeline: Timeline,
    frames: VecDeque<Stored>,
    /// How many of those are done, and how many came before the first.
    done: usize,
    dropped: u64,
    interpolator: Interpolator,
    /// The fields of the frame with this number, each made whole.
    interpolated: Option<(u64, [Pixels; 2])>,
    last: Option<Shown>,
    /// Something has moved since the last picture's first field.
    has_moved: bool,
    /// Something moves after the last field.
    will_move: bool,
    ready: VecDeque<TimedFrame>,
}

struct Stored {
    frame: TimedFrame,
    top_first: bool,
    /// Both in the order of time.
    thumbnails: Option<[Thumbnail; 2]>,
    evidence: [Evidence; 2],
}

/// The last picture given.
struct Shown {
    frame: TimedFrame,
    content: Content,
    /// The time of its first field.
    began: i64,
}

impl Restorer {
    pub fn new(timeline: Timeline) -> Self {
        Self {
            timeline,
            frames: VecDeque::new(),
            done: 0,
            dropped: 0,
            interpolator: Interpolator::default(),
            interpolated: None,
            last: None,
            has_moved: false,
            will_move: false,
            ready: VecDeque::new(),
        }
    }

    /// `None` ends the frames.
    pub fn push(&mut self, frame: Option<TimedFrame>) -> av::Result<()> {
        let waiting = if frame.is_some() { REACH } else { 0 };
        frame.into_iter().for_each(|frame| self.store(frame));
        while self.done + waiting < self.frames.len() {
            self.restore(self.done)?;
            self.done += 1;
            if self.done > REACH {
                self.frames.pop_front();
                (self.done, self.dropped) = (self.done - 1, self.dropped + 1);
            }
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Option<TimedFrame> {
        self.ready.pop_front()
    }

    fn store(&mut self, frame: TimedFrame) {
        let scan = self.timeline.scan;
        let flagged = frame.top_field_first.filter(|_| scan.follows_flags);
        let top_first =
            flagged.unwrap_or(self.frames.back().map_or(scan.order == FieldOrder::Top, |last| last.top_first));
        let thumbnails = (!scan.forced && has_room(frame.pixels.format)).then(|| {
            let [top, bottom] = Thumbnail::of_fields(&frame.pixels);
            if top_first { [top, bottom] } else { [bottom, top] }
        });
        self.frames.push_back(Stored { frame, top_first, thumbnails, evidence: Default::default() });
        let new = self.frames.len() - 1;
        if new > 0
            && self.is_continued(new - 1)
            && let Some([first, second, third, fourth]) = self.thumbnails(2 * new - 2)
        {
            let evidence = [Evidence::of([first, second, third]), Evidence::of([second, third, fourth])];
            (self.frames[new - 1].evidence[1], self.frames[new].evidence[0]) = evidence.into();
        }
    }

    /// Of four fields in a row.
    fn thumbnails(&self, first: usize) -> Option<[&Thumbnail; 4]> {
        let of = |field: usize| Some(&self.frames.get(field / 2)?.thumbnails.as_ref()?[field % 2]);
        Some([of(first)?, of(first + 1)?, of(first + 2)?, of(first + 3)?])
    }

    /// Whether the next frame's fields follow on from this one's.
    fn is_continued(&self, index: usize) -> bool {
        let kind = |stored: &Stored| (stored.frame.pixels.format, stored.top_first);
        self.frames.get(index + 1).is_some_and(|next| kind(next) == kind(&self.frames[index]))
    }

    /// Whether it is a whole film frame, which flags have the player show for two fields or three.
    fn is_soft(&self, index: usize) -> bool {
        let repeats = |index: usize| self.frames.get(index).map(|stored| stored.frame.span.repeats_field);
        let beside = [index.checked_sub(1).and_then(repeats), repeats(index + 1)];
        let is_whole = self.frames[index].frame.top_field_first.is_none() || !beside.contains(&Some(false));
        !self.timeline.scan.forced && (repeats(index) == Some(true) || beside.contains(&Some(true)) && is_whole)
    }

    /// The frames around one whose fields may be woven with its own.
    fn stretch(&self, index: usize) -> Range<usize> {
        let is_linked = |&first: &usize| self.is_continued(first) && !self.is_soft(first) && !self.is_soft(first + 1);
        let start = (0..index).rev().take_while(is_linked).last().unwrap_or(index);
        start..(index..).take_while(is_linked).last().map_or(index, |last| last + 1) + 1
    }

    /// Gives the pictures that begin in a frame.
    fn restore(&mut self, index: usize) -> av::Result<()> {
        let (timeline, frame) = (self.timeline, self.frames[index].frame.clone());
        let next = self.frames.get(index + 1).map(|next| next.frame.span.time);
        let times = [frame.span.time, timeline.second_field(frame.span.time, next)];
        if self.is_soft(index) || !has_room(frame.pixels.format) {
            let follows_three = index > 0 && self.frames[index - 1].frame.span.repeats_field;
            let content = if self.is_soft(index) { Content::Film } else { Content::Progressive };
            self.has_moved = true;
            self.show(index, frame.pixels, times[0], content, follows_three && !frame.span.repeats_field);
            return Ok(());
        }
        let stretch = self.stretch(index);
        let evidence: Vec<_> = self.frames.range(stretch.clone()).flat_map(|stored| stored.evidence).collect();
        let places = if timeline.scan.forced {
            vec![Place::Video; evidence.len()]
        } else {
            cadence::places(
                &evidence,
                |content| content == timeline.scan.content,
                timeline.phase(self.frames[stretch.start].frame.span.time),
            )
        };
        for (half, time) in times.into_iter().enumerate() {
            let (field, offset) = (2 * (index - stretch.start) + half, 2 * stretch.start);
            let picture = self.picture(&places, field, offset);
            // A change between two fields shows in the evidence of both, unless one is beside a larger change.
            let (moves, own) = (cadence::weight(&evidence, field) > STILL, evidence[field]);
            self.has_moved |= self.will_move || moves && own.before >= own.after;
            self.will_move = moves && own.after > own.before;
            let is_video = timeline.is_constant() || places[field] == Place::Video;
            let is_wanted =
                if is_video { half == 0 || !timeline.half_rate && times[0] < time } else { picture.start == field };
            if !is_wanted {
                continue;
            }
            let pair = Self::pair(picture, offset).filter(|&first| !self.is_combed(first));
            let pixels = pair.map(|first| self.woven(first)).map_or_else(|| self.interpolated(index, half), Ok)?;
            let content = if is_video { Content::Video } else { places[field].content() };
            self.show(index, pixels, time, content, places[field] == Place::Film(3));
        }
        Ok(())
    }

    /// The fields that show the same picture as one. `offset` is the place of the first among all that are stored.
    fn picture(&self, places: &[Place], field: usize, offset: usize) -> Range<usize> {
        let is_joined = |&first: &usize| {
            let Some(&[own, next]) = places.get(first..first + 2) else { return false };
            // A cut can leave two lone fields side by side, which look like a pair to the cadence.
            let near = &places[first.saturating_sub(1)..places.len().min(first + 3)];
            let is_at_break = near.windows(2).any(|pair| pair[0].next() != pair[1]);
            own.joins(next) && !(is_at_break && self.is_combed(offset + first))
        };
        let start = (0..field).rev().take_while(is_joined).last().unwrap_or(field);
        start..(field..).take_while(is_joined).last().map_or(field, |last| last + 1) + 1
    }

    /// The first of two fields to weave. Two that were encoded together match best.
    fn pair(picture: Range<usize>, offset: usize) -> Option<usize> {
        (picture.len() > 1).then(|| offset + picture.start + if picture.len() > 2 { picture.start % 2 } else { 0 })
    }

    fn is_combed(&self, first: usize) -> bool {
        let is_inside = first > 0 && self.is_continued((first - 1) / 2) && self.is_continued(first / 2);
        let fields = is_inside.then(|| self.thumbnails(first - 1)).flatten();
        fields.is_some_and(|fields| self.frames[first / 2].evidence[first % 2].is_combed(fields))
    }

    fn woven(&self, first: usize) -> Pixels {
        let stored = &self.frames[first / 2];
        if first.is_multiple_of(2) {
            return stored.frame.pixels.clone();
        }
        let (own, next) = (&stored.frame.pixels, &self.frames[first / 2 + 1].frame.pixels);
        if stored.top_first { woven(next, own) } else { woven(own, next) }
    }

    fn interpolated(&mut self, index: usize, half: usize) -> av::Result<Pixels> {
        let number = self.dropped + index as u64;
        let fields = match self.interpolated.take() {
            Some((known, fields)) if known == number => fields,
            _ => {
                let before = index.checked_sub(1).filter(|&before| self.is_continued(before));
                let after = self.is_continued(index).then_some(index + 1);
                let pixels = |index: usize| &self.frames[index].frame.pixels;
                let three = (before.map(pixels), pixels(index), after.map(pixels));
                self.interpolator.fields(number, three, self.frames[index].top_first)?
            }
        };
        Ok(self.interpolated.insert((number, fields)).1[half].clone())
    }

    /// `began` is the time of the picture's first field. One that follows a picture of three fields `is_late`.
    fn show(&mut self, index: usize, pixels: Pixels, began: i64, content: Content, is_late: bool) {
        let (timeline, stored) = (self.timeline, &self.frames[index].frame);
        let fields = |count: f64| (count * timeline.field).round() as i64;
        let is_surplus = timeline.film_only && content != Content::Film;
        let content = if is_surplus { Content::Film } else { content };
        let mut time = began - if is_late && content == Content::Film { fields(0.5) } else { 0 };
        let is_film = content == Content::Film && timeline.scan.content == Content::Film;
        if is_film && self.last.as_ref().is_none_or(|last| last.content == Content::Film) {
            let slot = timeline.slot(time);
            time = timeline.slot_time(slot);
            // Where nothing moves the cadence is a guess, and the grid alone decides the number of frames.
            match &self.last {
                Some(last) if time <= last.frame.span.time && (is_surplus || !self.has_moved) => return,
                Some(last) if time <= last.frame.span.time => time = last.frame.span.time + fields(1.25),
                Some(Shown { frame, began: before, .. })
                    if began - before < fields(LONGEST_GUESS) && (!self.has_moved || began - before > fields(3.5)) =>
                {
                    for slot in timeline.slot(frame.span.time) + 1..slot {
                        let span = Span { time: timeline.slot_time(slot), ..frame.span };
                        self.ready.push_back(TimedFrame { span, ..frame.clone() });
                    }
                }
                _ => {}
            }
        }
        if let Some(last) = self.last.as_ref().filter(|last| time <= last.frame.span.time) {
            time = last.frame.span.time + fields(0.25).max(1);
        }
        let duration = match content {
            Content::Film => fields(2.5),
            Content::Video if !timeline.half_rate => fields(1.0),
            Content::Video | Content::Progressive => stored.span.duration,
        };
        let span = Span { time, duration: duration.max(1), repeats_field: false };
        let frame = TimedFrame { pixels, span, top_field_first: None, aspect: stored.aspect };
        self.ready.push_back(frame.clone());
        (self.last, self.has_moved) = (Some(Shown { frame, content, began }), false);
    }
}

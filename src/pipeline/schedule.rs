//! Deciding what each output frame shows: a source frame, a repeat, or a moment between two frames.

use std::ops::Range;
use std::sync::Arc;

use super::clock::Clock;
use super::cuts::{DEFAULT_THRESHOLD, Thumbnail};
use super::neighbours::{Emit, NeighbourQueue, OutputFrame, Step};
use super::repeats::{MEMORY, Repeats};
use super::window::{SourceFrame, Window};
use crate::error::Result;
use crate::frame::{Frame, Pixels};
use crate::plan::route::Neighbours;

/// A picture held for up to this many frames, or up to a quarter of a second, is a step of an
/// animation. One held for longer is meant to stand still.
const LONGEST_HOLD: usize = 4;
/// Bounds the frames that wait for a hold to end, whatever the timestamps say.
const MOST_WAITING: usize = 32;

/// How source frames become output frames.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub clock: Clock,
    pub motion: Option<Motion>,
    /// Frames that differ only by noise are repeats, and motion is spread over short holds.
    pub dedup: bool,
    /// In output frames, since the stages come after any interpolation.
    pub neighbours: Neighbours,
    pub scene_threshold: f32,
}

impl Timing {
    /// One output frame for each source frame.
    pub fn plain(clock: Clock, neighbours: Neighbours) -> Self {
        Self { clock, motion: None, dedup: false, neighbours, scene_threshold: DEFAULT_THRESHOLD }
    }

    /// The seconds of earlier source frames that decide which frames are repeats. A run that begins late
    /// must read them first.
    pub fn lookbehind_seconds(&self) -> Option<i64> {
        self.dedup.then_some(MEMORY)
    }

    /// The seconds that hold a frame's earlier neighbours, with some to spare for an uneven rate and for lost frames.
    pub fn neighbour_seconds(&self) -> Option<f64> {
        let before = self.neighbours.before;
        (before > 0).then(|| before as f64 / self.clock.frame_rate.value() + 1.0)
    }

    /// The nearest time between two frames that the interpolator can make.
    pub(super) fn reachable(&self, time: f64) -> f32 {
        let steps = self.motion.and_then(|motion| motion.steps).map(f64::from);
        steps.map_or(time, |steps| (time * steps).round() / steps) as f32
    }

    /// The threshold, if cuts are looked for.
    pub(super) fn cut_threshold(&self) -> Option<f32> {
        let mixes_frames = self.motion.is_some() || self.neighbours.frames() > 1;
        (mixes_frames && self.scene_threshold < 100.0).then_some(self.scene_threshold)
    }
}

/// How to interpolate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Motion {
    /// For a network that only finds middles: times are rounded to this many steps, a power of two.
    pub steps: Option<u32>,
}

pub(crate) struct Scheduler {
    timing: Timing,
    /// The time of the job's first frame.
    origin: Option<i64>,
    repeats: Repeats,
    held: Option<HeldFrame>,
    /// The times of the source frames that show the held frame and have no output frames yet.
    waiting: Vec<Range<i64>>,
    queue: NeighbourQueue,
}

/// The last frame that was no repeat.
struct HeldFrame {
    source: Arc<SourceFrame>,
    thumbnail: Option<Thumbnail>,
    /// It has been held for too long to spread motion over.
    still: bool,
}

/// What comes after the waiting frames.
enum Next<'a> {
    Same,
    Cut,
    Nothing,
    Moved(&'a Arc<SourceFrame>),
}

impl Scheduler {
    /// A run that begins after the job's first frame must be told that frame's time.
    pub fn new(timing: Timing, origin: Option<i64>) -> Self {
        let (repeats, queue) = (Repeats::new(timing.dedup), NeighbourQueue::new(timing.neighbours));
        Self { timing, origin, repeats, held: None, waiting: Vec::new(), queue }
    }

    /// Takes the next source frame. Where later frames are needed, its own output frames come with one of those.
    pub fn push(&mut self, frame: Frame, emit: Emit<'_>) -> Result<()> {
        let Frame { pixels, time, duration } = frame;
        let since_origin = time.saturating_sub(*self.origin.get_or_insert(time));
        let repeat = self.repeats.is_repeat(&pixels, self.timing.clock.seconds(since_origin));
        if let Some(last) = self.waiting.last_mut() {
            last.end = time.max(last.start.saturating_add(1));
        }
        if !repeat {
            self.change(pixels, emit)?;
        } else if !self.hold_may_go_on() {
            self.release(Next::Same, emit)?;
            if let Some(held) = &mut self.held {
                held.still = true;
            }
        }
        self.waiting.push(time..time.saturating_add(duration.max(1)));
        if self.timing.motion.is_none() { self.release(Next::Nothing, emit) } else { Ok(()) }
    }

    /// Holds the last frame to its end.
    pub fn finish(&mut self, emit: Emit<'_>) -> Result<()> {
        self.release(Next::Nothing, emit)?;
        self.queue.end_scene(emit)
    }

    fn hold_may_go_on(&self) -> bool {
        let (Some(held), Some(first), Some(last)) = (&self.held, self.waiting.first(), self.waiting.last()) else {
            return false;
        };
        let brief = self.timing.clock.seconds(last.end.saturating_sub(first.start).saturating_mul(4)) == 0;
        self.timing.dedup && !held.still && self.waiting.len() < if brief { MOST_WAITING } else { LONGEST_HOLD }
    }

    fn change(&mut self, pixels: Pixels, emit: Emit<'_>) -> Result<()> {
        let threshold = self.timing.cut_threshold();
        let thumbnail = threshold.map(|_| Thumbnail::of(&pixels));
        let new = HeldFrame { thumbnail, source: SourceFrame::new(pixels), still: false };
        if let Some(old) = &self.held {
            let cut = old.source.pixels.format != new.source.pixels.format
                || matches!((&old.thumbnail, &new.thumbnail, threshold), (Some(a), Some(b), Some(t)) if a.is_cut(b, t));
            self.release(if cut { Next::Cut } else { Next::Moved(&new.source) }, emit)?;
            if cut {
                self.queue.end_scene(emit)?;
            }
        }
        self.held = Some(new);
        Ok(())
    }

    /// Emits the output frames of the waiting frames, with the motion to the next one spread over them all.
    fn release(&mut self, next: Next<'_>, emit: Emit<'_>) -> Result<()> {
        let (Some(held), Some(origin), Some(last)) = (&self.held, self.origin, self.waiting.last()) else {
            return Ok(());
        };
        let whole = self.waiting[0].start..last.end;
        // At a variable rate, one frame can be a long hold. It then moves only at its end, as repeats would. Under
        // a second it is more likely a run of dropped frames.
        let (clock, last_length) = (self.timing.clock, last.end.saturating_sub(last.start));
        let is_held =
            last_length as f64 > (LONGEST_HOLD as f64 + 0.5) * clock.source_frame && clock.seconds(last_length) > 0;
        let length = whole.end.abs_diff(whole.start) as f64;
        let moving = if is_held { clock.source_frame } else { length };
        let mut frames = vec![held.source.clone()];
        if let Next::Moved(second) = next {
            frames.push(second.clone());
        }
        for span in self.waiting.drain(..) {
            let is_last = span.end == whole.end;
            self.queue.push(Step::Source { time: span.start, cut: is_last && matches!(next, Next::Cut) }, emit)?;
            for beat in self.timing.clock.beats(origin, span.clone(), is_last && matches!(next, Next::Nothing)) {
                let time = (span.start.abs_diff(whole.start) as f64 + beat.offset - (length - moving)) / moving;
                let window = Window::at(&frames, self.timing.reachable(time));
                let frame = OutputFrame { window, repeat: false, time: beat.time, duration: beat.duration };
                self.queue.push(Step::Output(frame), emit)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Rational;
    use crate::frame::{Channels, Format, Size};
    use crate::pipeline::clock::FrameRate;
    use crate::plan::route::Moment;

    /// A lower-case letter is a dark scene with a bar at the letter's place; a capital, a bright one.
    fn picture(name: u8) -> Pixels {
        let bar = usize::from(name.to_ascii_lowercase() - b'a') * 2;
        let shade = |at: usize| match (name.is_ascii_uppercase(), (bar..bar + 8).contains(&(at % 64))) {
            _ if at == 0 => name,
            (_, true) => 128,
            (true, _) => 255 - (at / 32) as u8,
            (false, _) => (at / 32) as u8,
        };
        let format = Format { channels: Channels::Grey, ..Format::rgb(Size::new(64, 40), 8) };
        Pixels::from_planes(format, vec![(0..64 * 40).map(shade).collect()])
    }

    /// The output frames for one source frame a letter: `a` is a frame, `=` a repeat, `50` halfway to the next.
    /// A `-` makes the frame before it last longer.
    fn outputs(frames: &str, rate: Option<FrameRate>, dedup: bool, steps: Option<u32>) -> String {
        let motion = rate.map(|_| Motion { steps });
        scheduled(frames, Timing { motion, dedup, ..Timing::plain(clock(rate), Neighbours::default()) })
    }

    /// The same, with each frame's neighbours.
    fn windows(frames: &str, rate: Option<FrameRate>, before: usize, after: usize) -> String {
        let motion = rate.map(|_| Motion { steps: None });
        scheduled(frames, Timing { motion, ..Timing::plain(clock(rate), Neighbours { before, after }) })
    }

    fn clock(rate: Option<FrameRate>) -> Clock {
        Clock::new(Rational { num: 1, den: 12 }, Rational { num: 12, den: 1 }, rate).unwrap()
    }

    fn scheduled(frames: &str, timing: Timing) -> String {
        let mut scheduler = Scheduler::new(timing, None);
        let mut words = Vec::new();
        let mut note = |step| {
            if let Step::Output(OutputFrame { window, repeat, .. }) = step {
                let word = |(moment, picture): (&Moment, &Pixels)| match moment {
                    Moment::At(_) => char::from(picture.plane(0).bytes[0]).to_string(),
                    Moment::Between(_, time) => format!("{:.0}", time * 100.0),
                };
                let moments = window.moments().iter().zip(window.pictures());
                words.push(if repeat { "=".to_owned() } else { moments.map(word).collect() });
            }
            Ok(())
        };
        for (time, name) in (0..).zip(frames.bytes()).filter(|(_, name)| *name != b'-') {
            scheduler.push(Frame { pixels: picture(name), time, duration: 1 }, &mut note).unwrap();
        }
        scheduler.finish(&mut note).unwrap();
        words.join(" ")
    }

    const TWICE: Option<FrameRate> = Some(FrameRate::Times(2));

    #[test]
    fn repeats_are_reused() {
        assert_eq!(outputs("aaabca", None, false, None), "a = = b c a");
    }

    #[test]
    fn the_last_frame_is_held_and_so_is_the_last_of_a_scene() {
        assert_eq!(outputs("a", TWICE, false, None), "a =");
        assert_eq!(outputs("abCD", TWICE, false, None), "a 50 b = C 50 D =");
    }

    #[test]
    fn the_nearest_frame_of_the_scene_stands_in_for_a_missing_neighbour() {
        assert_eq!(windows("a", None, 3, 3), "aaaaaaa");
        assert_eq!(windows("abcd", None, 2, 1), "aaab aabc abcd bcdd");
        assert_eq!(windows("abcDe", None, 1, 1), "aab abc bcc DDD eee");
        assert_eq!(windows("abCDE", None, 0, 2), "abb bbb CDE DEE EEE");
        assert_eq!(windows("abCDE", None, 2, 0), "aaa aab CCC CCD CDE");
    }

    #[test]
    fn a_frame_is_a_repeat_only_if_its_neighbours_are() {
        assert_eq!(windows("abbbbc", None, 1, 1), "aab abb bbb = bbc bcc");
    }

    #[test]
    fn interpolated_frames_are_neighbours_too() {
        assert_eq!(windows("abC", TWICE, 1, 1), "aa50 a50b 50bb bbb CCC =");
    }

    #[test]
    fn dedup_spreads_motion_over_short_holds_only() {
        assert_eq!(outputs("aaab", TWICE, false, None), "a = = = = 50 b =");
        assert_eq!(outputs("aaab", TWICE, true, None), "a 17 33 50 67 83 b =");
        assert_eq!(outputs("aaaB", TWICE, true, None), "a = = = = = B =");
        assert_eq!(outputs("aaaaaab", TWICE, true, None), "a = = = = = = = = = = 50 b =");
    }

    #[test]
    fn one_long_frame_stands_still_as_its_repeats_would() {
        let rate = Some(FrameRate::PerSecond(24, 1));
        assert_eq!(outputs("a-----------b", rate, false, None), outputs("aaaaaaaaaaaab", rate, false, None));
        assert_eq!(outputs("a----b", rate, false, None), "a 10 20 30 40 50 60 70 80 90 b =");
    }

    #[test]
    fn any_rate_takes_its_moments_from_the_timestamps() {
        assert_eq!(outputs("abcd", Some(FrameRate::PerSecond(30, 1)), false, None), "a 40 80 20 60 c 40 80 d =");
        assert_eq!(outputs("abcdef", Some(FrameRate::PerSecond(8, 1)), false, None), "a 50 d 50");
    }

    #[test]
    fn a_network_that_finds_middles_gets_times_that_it_can_reach() {
        assert_eq!(outputs("aaab", TWICE, true, Some(4)), "a 25 = 50 75 = b =");
    }
}

//! Fitting frames to an output that holds one frame rate instead of times.

use std::ops::Range;

use super::target::{Target, Timing};
use crate::events;
use crate::frame::Pixels;
use crate::media::Index;

/// Repeats and drops frames, so that each is shown within half a frame of its time.
pub struct ConstantRate {
    timing: Timing,
    /// The time of the first frame.
    first: Option<i64>,
    /// The first slot that has no frame.
    next: i64,
    /// The last frame, if it got no slot.
    dropped: Option<Pixels>,
    /// Given when the first frame is repeated or dropped.
    warning: Option<String>,
}

impl ConstantRate {
    pub fn new(target: &Target) -> Option<Self> {
        let (container, timing) = (&target.container, target.timing);
        let warning = format!(
            "{}: {} has one frame rate ({}) but the video's varies, so frames are repeated or dropped to keep its times",
            container.name(),
            container.kind(),
            timing.frame_rate
        );
        container.has_fixed_rate().then_some(Self {
            timing,
            first: None,
            next: 0,
            dropped: None,
            warning: Some(warning),
        })
    }

    /// The time and duration of each slot that a frame fills.
    pub fn place(&mut self, pixels: &Pixels, time: i64, duration: i64) -> impl Iterator<Item = (i64, i64)> + use<> {
        let first = *self.first.get_or_insert(time);
        let end = self.timing.time_base.rescale(time + duration - first, self.timing.frame_rate.inverse()).max(1);
        let count = end - self.next;
        self.dropped = (count < 1).then(|| pixels.clone());
        if let Some(warning) = self.warning.take_if(|_| count != 1) {
            events::warn!("{warning}");
        }
        self.fill(self.next..end)
    }

    /// A last frame gets a slot, however short it is.
    pub fn finish(mut self) -> Option<(Pixels, i64, i64)> {
        let (time, duration) = self.fill(self.next..self.next + 1).next()?;
        Some((self.dropped?, time, duration))
    }

    fn fill(&mut self, slots: Range<i64>) -> impl Iterator<Item = (i64, i64)> + use<> {
        self.next = self.next.max(slots.end);
        let (Timing { time_base, frame_rate }, first) = (self.timing, self.first.unwrap_or(0));
        let time = move |slot| first + frame_rate.inverse().rescale(slot, time_base);
        slots.map(move |slot| (time(slot), time(slot + 1) - time(slot)))
    }
}

/// Whether the input's frames fit the output's rate as they are. AVI can leave a slot empty.
pub fn fits(target: &Target) -> bool {
    let video = target.input.video();
    // An input that cannot be read says so when its frames are made.
    let Ok(index) = Index::scan(&target.input, &|| false) else { return true };
    let slot = |time: i64| video.time_base.rescale(time - video.first_time, video.frame_rate.inverse());
    let longest = if target.container.format == "avi" { i64::MAX } else { 1 };
    index.is_exact && index.times().windows(2).all(|pair| (1..=longest).contains(&(slot(pair[1]) - slot(pair[0]))))
}

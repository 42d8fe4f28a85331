//! Giving every frame a time, whatever its timestamps say.

use serde::{Deserialize, Serialize};

/// For how many frames after presentation times have gone backwards they are passed over.
const DISTRUST: u8 = 32;

/// What a decoded frame says of its time, in the clock's ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamps {
    pub presentation: Option<i64>,
    /// The decoding time of the packet that made the decoder output this frame.
    pub decoding: Option<i64>,
    pub duration: i64,
}

/// Makes times that strictly rise, and are the frames' own wherever those do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Ticks in a second.
    second: i64,
    /// The previous frame's timestamps.
    pub stamps: Stamps,
    /// The time that the previous frame was given.
    pub time: Option<i64>,
    /// The time of a first frame that has none.
    start: i64,
    /// What jumps backwards have added up to.
    offset: i64,
    distrust: u8,
}

impl Clock {
    pub fn new(second: i64, start: i64) -> Self {
        Self { second, stamps: Stamps::default(), time: None, start, offset: 0, distrust: 0 }
    }

    pub fn tick(&mut self, stamps: Stamps) -> i64 {
        // Files remuxed from AVI or raw streams label their packets in decoding order.
        let fell = |now: Option<i64>, before: Option<i64>| now.zip(before).is_some_and(|(now, before)| now < before);
        let mislabelled =
            fell(stamps.presentation, self.stamps.presentation) && !fell(stamps.decoding, self.stamps.decoding);
        self.distrust = if mislabelled { DISTRUST } else { self.distrust.saturating_sub(1) };
        let own = if self.distrust > 0 { stamps.decoding } else { stamps.presentation.or(stamps.decoding) };

        let expected = self.time.map_or(self.start, |time| time + self.stamps.duration);
        let time = match (own.map(|own| own + self.offset), self.time) {
            (None, _) => expected,
            (Some(own), Some(last)) if own < last - self.second => {
                self.offset += expected - own;
                expected
            }
            // A millisecond, because Matroska tells no closer times apart.
            (Some(own), Some(last)) if own <= last => last + (self.second / 1000).max(1),
            (Some(own), _) => own,
        };
        (self.stamps, self.time) = (stamps, Some(time));
        time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From presentation and decoding times in milliseconds, of which negative ones are missing.
    fn times(frames: &[(i64, i64)]) -> Vec<i64> {
        let mut clock = Clock::new(1000, 0);
        let known = |time: i64| (time >= 0).then_some(time);
        let stamps = |&(shown, decoded)| Stamps { presentation: known(shown), decoding: known(decoded), duration: 40 };
        frames.iter().map(|frame| clock.tick(stamps(frame))).collect()
    }

    #[test]
    fn missing_times_follow_the_frame_before() {
        assert_eq!(times(&[(-1, -1), (-1, -1), (-1, 100), (-1, -1)]), [0, 40, 100, 140]);
    }

    #[test]
    fn a_repeated_time_moves_by_a_millisecond_and_the_next_does_not() {
        assert_eq!(times(&[(0, 0), (40, 40), (40, 40), (120, 120)]), [0, 40, 41, 120]);
    }

    #[test]
    fn a_jump_backwards_carries_on_at_the_same_pace() {
        assert_eq!(times(&[(5000, 5000), (0, 0), (50, 50)]), [5000, 5040, 5090]);
    }

    #[test]
    fn labels_in_decoding_order_give_way_to_decoding_times() {
        assert_eq!(
            times(&[(0, 40), (80, 80), (40, 120), (160, 160), (120, 200), (200, -1)]),
            [0, 80, 120, 160, 200, 240]
        );
    }
}

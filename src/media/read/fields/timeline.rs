//! When the pictures that are made of fields are shown.

use crate::frame::Rational;
use crate::media::options::{Content, Deinterlace, Scan};
use crate::media::read::source::Source;

/// Times are the source's.
#[derive(Clone, Copy)]
pub struct Timeline {
    pub scan: Scan,
    pub half_rate: bool,
    /// Whatever is not film is brought to its rate too.
    pub film_only: bool,
    /// Of the frames as a player shows them.
    video_rate: Rational,
    /// The length of a field.
    pub field: f64,
    /// Film frames lie on a grid from here, so that a break in the cadence leaves their rate constant.
    start: i64,
}

impl Timeline {
    pub fn new(source: &Source, scan: Scan) -> Self {
        let (video, video_rate) = (source.video(), scan.video_rate(source.frame_rate));
        Self {
            scan,
            half_rate: source.options.half_rate || source.is_pictures(),
            film_only: source.options.deinterlace == Deinterlace::Ivtc,
            video_rate,
            field: 0.5 / video_rate.value() / source.time_base.value(),
            start: video.start.map_or(source.zero, |start| video.time_base.rescale(start, source.time_base)),
        }
    }

    /// That of the usual content.
    pub fn frame_rate(&self) -> Rational {
        let Rational { num, den } = self.video_rate;
        match self.scan.content {
            Content::Film => Rational::new(num * 4, den * 5),
            Content::Video if !self.half_rate => Rational::new(num * 2, den),
            Content::Video | Content::Progressive => self.video_rate,
        }
    }

    /// Whether each frame gives the same number of frames, whatever it shows.
    pub fn is_constant(&self) -> bool {
        self.scan.content == Content::Video && !self.scan.mixed
    }

    /// The time of the second field of a frame.
    pub fn second_field(&self, time: i64, next: Option<i64>) -> i64 {
        time + (self.field.round() as i64).min(next.map_or(i64::MAX, |next| (next - time) / 2))
    }

    /// A field's place among five, in film that lies on the grid.
    pub fn phase(&self, time: i64) -> usize {
        (((time - self.start) as f64 / self.field).round() as i64).rem_euclid(5) as usize
    }

    /// The number of the film frame that is nearest to a time.
    pub fn slot(&self, time: i64) -> i64 {
        ((time - self.start) as f64 / (2.5 * self.field)).round() as i64
    }

    pub fn slot_time(&self, slot: i64) -> i64 {
        self.start + (slot as f64 * 2.5 * self.field).round() as i64
    }

    /// The times that stored frames would give if all were of the usual content.
    pub fn expected(&self, stored: &[i64]) -> Vec<i64> {
        match self.scan.content {
            Content::Film => {
                let slots = |(index, &time): (usize, &i64)| {
                    let next = stored.get(index + 1).copied().unwrap_or(time + (2.0 * self.field) as i64);
                    // A long pause has no frames.
                    let end = self.slot(next.min(time + (3.5 * self.field) as i64));
                    self.slot(time)..end.max(self.slot(time) + i64::from(index == 0))
                };
                stored.iter().enumerate().flat_map(slots).map(|slot| self.slot_time(slot)).collect()
            }
            Content::Video if !self.half_rate => {
                let fields =
                    |(index, &time): (usize, &i64)| [time, self.second_field(time, stored.get(index + 1).copied())];
                let mut times: Vec<_> = stored.iter().enumerate().flat_map(fields).collect();
                times.dedup();
                times
            }
            Content::Video | Content::Progressive => stored.to_vec(),
        }
    }
}

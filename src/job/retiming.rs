//! The options that decide when output frames are shown, and which source frames they mix.

use super::models::loader::halving_steps;
use super::options::Options;
use crate::error::{Result, ensure};
use crate::frame::Rational;
use crate::pipeline::{Clock, DEFAULT_SCENE_THRESHOLD, FrameRate, Models, Motion, Timing};

#[derive(Clone, Copy)]
pub(crate) struct Retiming {
    pub fps: Option<FrameRate>,
    pub slow: Option<Rational>,
    pub dedup: bool,
    pub scene_threshold: f32,
}

impl Retiming {
    pub fn new(options: &Options, models: &Models) -> Result<Self> {
        let scene_threshold = options.scene_threshold.unwrap_or(DEFAULT_SCENE_THRESHOLD);
        ensure!((0.0..=100.0).contains(&scene_threshold), Usage, "the scene threshold must be from 0 to 100");
        ensure!(
            options.scene_threshold.is_none() || options.interpolates() || models.neighbours().frames() > 1,
            Usage,
            "--scene-threshold needs --fps, --slow or a model that reads several frames"
        );
        Ok(Self { fps: options.fps, slow: options.writing().slow, dedup: options.dedup, scene_threshold })
    }

    pub fn interpolates(self) -> bool {
        self.fps.is_some() || self.slow.is_some()
    }

    pub fn slow(self) -> Rational {
        self.slow.unwrap_or(Rational::new(1, 1))
    }

    /// A slowed input is one whose ticks last longer. It is interpolated back to its own rate, or to that asked for.
    pub fn clock(self, time_base: Rational, frame_rate: Rational) -> Result<Clock> {
        let Some(slow) = self.slow else { return Clock::new(time_base, frame_rate, self.fps) };
        let part = |number: i64| number.try_into().unwrap_or(0);
        let fps = match self.fps.unwrap_or(FrameRate::Times(1)) {
            FrameRate::Times(times) if slow.den == 1 => FrameRate::Times(part(slow.num * i64::from(times))),
            FrameRate::Times(times) => {
                FrameRate::PerSecond(part(frame_rate.num * i64::from(times)), part(frame_rate.den))
            }
            rate @ FrameRate::PerSecond(..) => rate,
        };
        Clock::new(time_base.times(slow), frame_rate.times(slow.inverse()), Some(fps))
    }

    pub fn timing(self, time_base: Rational, frame_rate: Rational, models: &Models) -> Result<Timing> {
        let clock = self.clock(time_base, frame_rate)?;
        let motion = match models.interpolator.as_ref().filter(|_| self.interpolates()) {
            Some(named) => {
                let steps = halving_steps(&named.model, frame_rate.times(self.slow().inverse()), clock.frame_rate)?;
                Some(Motion { steps })
            }
            None => None,
        };
        let Self { dedup, scene_threshold, .. } = self;
        Ok(Timing { clock, motion, dedup, neighbours: models.neighbours(), scene_threshold })
    }
}

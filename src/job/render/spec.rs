//! The options that decide what the output's frames are, resolved for one input.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::frame::{Rational, Size};
use crate::gpu::Precision;
use crate::job::models::loader::halving_steps;
use crate::job::options::{Options, OutputSize};
use crate::media::{self, Input, InputOptions, OutputOptions, OutputTraits, Target, Video};
use crate::pipeline::{Clock, DEFAULT_SCENE_THRESHOLD, FrameRate, Models, Motion, Timing};

/// Work done under one spec is never mixed with work done under another. It is stored in job
/// folders, so a new field needs a serde default, and must not be written while it has that value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    pub size: Size,
    /// For pages and numbered pictures, whose sizes may differ. `size` is the first one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page_size: Option<OutputSize>,
    pub fps: Option<FrameRate>,
    pub scene_threshold: f32,
    pub half_flow: bool,
    pub dedup: bool,
    pub precision: Precision,
    pub reading: InputOptions,
    pub writing: OutputOptions,
}

impl Spec {
    pub fn new(options: &Options, size: Size) -> Result<Self> {
        let Options { fps, half_flow, dedup, .. } = *options;
        let scene_threshold = options.scene_threshold.unwrap_or(DEFAULT_SCENE_THRESHOLD);
        ensure!((0.0..=100.0).contains(&scene_threshold), Usage, "the scene threshold must be from 0 to 100");
        ensure!(options.crf.is_none_or(f32::is_finite), Usage, "--crf must be a number");
        let (precision, reading, writing) = (options.gpu.precision, options.reading()?, options.writing());
        Ok(Self { size, page_size: None, fps, scene_threshold, half_flow, dedup, precision, reading, writing })
    }

    /// The options in which the two differ. Chunks do not depend on where their frames were decoded, nor on
    /// the other streams.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let reading = |spec: &Self| InputOptions { hwaccel: None, ..spec.reading.clone() };
        let writing = |spec: &Self| OutputOptions { no_audio: false, no_subtitles: false, ..spec.writing.clone() };
        let checks = [
            (
                self.size != other.size || self.page_size.zip(other.page_size).is_some_and(|(a, b)| a != b),
                "the output's size",
            ),
            (self.fps != other.fps, "--fps"),
            (self.scene_threshold != other.scene_threshold, "--scene-threshold"),
            (self.half_flow != other.half_flow, "--half-flow"),
            (self.dedup != other.dedup, "--dedup"),
            (self.precision != other.precision, "--precision"),
            (reading(self) != reading(other), "the input options"),
            (writing(self) != writing(other), "the encoding options"),
        ];
        checks.into_iter().filter_map(|(differs, name)| differs.then_some(name)).collect()
    }

    /// Whether only a part of the input is taken.
    pub fn is_cut(&self) -> bool {
        self.reading.start.is_some() || self.reading.duration.is_some()
    }

    pub fn timing(&self, time_base: Rational, frame_rate: Rational, models: &Models) -> Result<Timing> {
        let clock = Clock::new(time_base, frame_rate, self.fps)?;
        let motion = match models.interpolator.as_ref().filter(|_| self.fps.is_some()) {
            Some(named) => {
                let steps = halving_steps(&named.model, frame_rate, clock.frame_rate)?;
                Some(Motion { scene_threshold: self.scene_threshold, steps })
            }
            None => None,
        };
        Ok(Timing { clock, motion, dedup: self.dedup })
    }

    /// Opens the input of a stored job.
    pub fn open(&self, input: &Path, output: &Path) -> Result<Input> {
        Input::open_for(
            input,
            &self.reading,
            OutputTraits::of(output, self.writing.pix_fmt.as_deref(), self.fps.is_some()),
        )
    }

    pub fn target(&self, input: &Input, name: &Path) -> Result<Target> {
        let Video { time_base, frame_rate, .. } = *input.video();
        let Clock { time_base, frame_rate, .. } = Clock::new(time_base, frame_rate, self.fps)?;
        let Self { size, page_size, .. } = *self;
        let sizing = Arc::new(move |page| page_size.map_or(Ok(size), |wanted| wanted.of(page)));
        Target::new(input, name, sizing, media::Timing { time_base, frame_rate }, &self.writing)
    }
}

//! The options that decide what the output's frames are, resolved for one input.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::frame::{Rational, Size};
use crate::gpu::Precision;
use crate::import::FIRST_DEFAULT_UPSCALER;
use crate::job::options::{Fit, Options, OutputSize};
use crate::job::retiming::Retiming;
use crate::job::size::SizeRules;
use crate::media::{self, Gpu, Input, InputOptions, OutputOptions, OutputTraits, Target, Video};
use crate::pipeline::{Clock, Finish, FrameRate, Models};

/// Work done under one spec is never mixed with work done under another. It is stored in job
/// folders, so a new field needs a serde default, which does what was done without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    pub size: Size,
    /// For pages and numbered pictures, whose sizes may differ. `size` is the first one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page_size: Option<OutputSize>,
    #[serde(default)]
    pub fit: Option<Fit>,
    /// The width of the input's pixels over their height, if the sizes of pages allow for it.
    #[serde(default)]
    pub page_aspect: Option<Rational>,
    pub fps: Option<FrameRate>,
    pub scene_threshold: f32,
    pub half_flow: bool,
    pub dedup: bool,
    pub precision: Precision,
    #[serde(default)]
    pub finish: Finish,
    /// What the job uses if it names no model.
    #[serde(default = "first_default_upscaler")]
    pub default_upscaler: String,
    pub reading: InputOptions,
    pub writing: OutputOptions,
}

fn first_default_upscaler() -> String {
    FIRST_DEFAULT_UPSCALER.into()
}

impl Spec {
    pub fn new(options: &Options, size: Size, models: &Models) -> Result<Self> {
        let Options { fit, half_flow, .. } = *options;
        let Retiming { fps, dedup, scene_threshold, .. } = Retiming::new(options, models)?;
        ensure!(options.crf.is_none_or(f32::is_finite), Usage, "--crf must be a number");
        let (precision, reading, writing) = (options.gpu.precision, options.reading()?, options.writing());
        let (page_size, page_aspect, finish) = (None, None, models.finish.clone());
        Ok(Self {
            size,
            page_size,
            fit,
            page_aspect,
            fps,
            scene_threshold,
            half_flow,
            dedup,
            precision,
            finish,
            default_upscaler: options.default_upscaler().into(),
            reading,
            writing,
        })
    }

    /// The options in which the two differ. Chunks do not depend on where their frames were decoded, nor on
    /// the other streams.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let reading = |spec: &Self| InputOptions { hwaccel: None, ..spec.reading.clone() };
        let checks = [
            (
                (self.size, self.fit) != (other.size, other.fit)
                    || self.page_size.zip(other.page_size).is_some_and(|(a, b)| a != b),
                "the output's size",
            ),
            (self.fps != other.fps, "--fps"),
            (self.scene_threshold != other.scene_threshold, "--scene-threshold"),
            (self.half_flow != other.half_flow, "--half-flow"),
            (self.dedup != other.dedup, "--dedup"),
            (self.precision != other.precision, "--precision"),
            (reading(self) != reading(other), "the input options"),
            (self.finish != other.finish, "the options for tones, strength or grain"),
            (self.writing.for_frames() != other.writing.for_frames(), "the encoding options"),
        ];
        checks.into_iter().filter_map(|(differs, name)| differs.then_some(name)).collect()
    }

    /// Whether only a part of the input is taken.
    pub fn is_cut(&self) -> bool {
        self.reading.start.is_some() || self.reading.duration.is_some()
    }

    pub fn retiming(&self) -> Retiming {
        let Self { fps, dedup, scene_threshold, .. } = *self;
        Retiming { fps, slow: self.writing.slow, dedup, scene_threshold }
    }

    /// Opens the input of a stored job.
    pub fn open(&self, input: &Path, output: &Path) -> Result<Input> {
        Input::open_for(input, &self.reading, OutputTraits::of(output, &self.writing, self.retiming().interpolates()))
    }

    /// `gpu` may wait for the devices, so it is called only for a hardware encoder.
    pub fn target(&self, input: &Input, name: &Path, gpu: impl FnOnce() -> Option<Gpu>) -> Result<Target> {
        let Video { time_base, frame_rate, .. } = *input.video();
        let Clock { time_base, frame_rate, .. } = self.retiming().clock(time_base, frame_rate)?;
        let Self { size, page_size, fit, page_aspect, .. } = *self;
        let rules = SizeRules { aspect: page_aspect.unwrap_or(SizeRules::PLAIN.aspect), fit, even: false };
        let sizing = Arc::new(move |page| page_size.map_or(Ok(size), |wanted| rules.picture(wanted, page)));
        let writing =
            OutputOptions { gpu: media::may_use_gpu(&self.writing).then(gpu).flatten(), ..self.writing.clone() };
        Target::new(input, name, sizing, media::Timing { time_base, frame_rate }, &writing)
    }
}

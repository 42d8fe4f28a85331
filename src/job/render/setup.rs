//! Opening an input, and loading the models for it.

use std::path::Path;

use super::spec::Spec;
use crate::error::{Result, bail};
use crate::job::models::loader::{Frames, Loader};
use crate::job::options::{Options, OutputSize};
use crate::job::report::Observer;
use crate::job::size::SizeRules;
use crate::media::{self, Input, OutputTraits, Target, Video};
use crate::pipeline::{Cancel, Models, Targets, Timing};

/// An open input, with all that is to be done to its frames.
pub(crate) struct Setup {
    pub input: Input,
    pub spec: Spec,
    pub models: Models,
    pub timing: Timing,
}

impl Setup {
    pub fn new(input: Input, spec: Spec, models: Models) -> Result<Self> {
        let timing = spec.retiming().timing(input.video().time_base, input.video().frame_rate, &models)?;
        Ok(Self { input, spec, models, timing })
    }

    /// About how many output frames come of so many source frames.
    pub fn output_frames(&self, source_frames: u64) -> u64 {
        let factor = self.timing.clock.frame_rate.value() / self.input.video().frame_rate.value()
            * self.spec.retiming().slow().value();
        (source_frames as f64 * factor).round() as u64
    }

    pub fn total_frames(&self) -> Option<u64> {
        self.input.video().frames.map(|frames| self.output_frames(frames))
    }
}

pub(crate) fn set_up(
    path: &Path,
    output: Option<&Path>,
    options: &Options,
    loader: &mut Loader,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<Setup> {
    let (reading, writing) = (options.reading()?, options.writing());
    let traits = OutputTraits::of(output.unwrap_or(Path::new("-")), &writing, options.interpolates());
    let input = Input::open_for(path, &reading, traits)?;
    if options.input_fps.is_some() && !input.is_untimed() {
        bail!(
            Usage,
            "{}: has its own timestamps, and --input-fps is only for numbered pictures and raw streams",
            path.display()
        );
    }
    if let Some(option) = options.video_option().filter(|_| input.video().still) {
        // An animation that is cut to its first frame looks like a single picture.
        let is_cut = options.start.is_some() || options.duration.is_some();
        if !is_cut || Input::open(path, &Default::default())?.video().still {
            bail!(Usage, "{option} is for videos, but {} is a single picture", path.display());
        }
    }
    let mut frames = frames_of(&input, options);
    frames.rules.even =
        !options.format_1_defaults && output.is_some_and(|name| media::is_subsampled(&input, name, &writing));
    let (mut models, size) = loader.load(options, frames, cancel, observer)?;
    models.finish.light = input.light();
    let mut spec = Spec::new(options, size, &models)?;
    spec.reading = input.settled(&reading);
    spec.writing.aspect = frames.rules.pixel_aspect(options.size, frames.size).filter(|_| !options.format_1_defaults);
    if input.has_pages() && !input.video().still {
        let own_scale = OutputSize::Scale(f64::from(size.width) / f64::from(input.video().format.size.width));
        (spec.page_size, spec.page_aspect) = (Some(options.size.unwrap_or(own_scale)), Some(frames.rules.aspect));
    }
    spec.fps.take_if(|_| input.video().still);
    Setup::new(input, spec, models)
}

pub(crate) fn frames_of(input: &Input, options: &Options) -> Frames {
    let Video { format, aspect, is_hdr, .. } = *input.video();
    let aspect = if options.format_1_defaults { SizeRules::PLAIN.aspect } else { aspect };
    Frames { size: format.size, rules: SizeRules { aspect, fit: options.fit, even: false }, is_hdr }
}

pub(crate) fn targets(target: &Target) -> Targets {
    let target = target.clone();
    std::sync::Arc::new(move |source| target.format_for(source))
}

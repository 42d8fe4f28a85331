//! Loading the models for a caller's frames, and settling what the output is.

use std::sync::Arc;
use std::time::Duration;

use super::format::{FrameFormat, Layout};
use super::planes::Intake;
use crate::error::{Result, ensure, error};
use crate::events::Warnings;
use crate::frame::{Format, Rational, Size};
use crate::job::models::loader::{Frames, Loader};
use crate::job::options::{Options, OutputColour};
use crate::job::report::Observer;
use crate::job::retiming::Retiming;
use crate::job::runtime::Runtime;
use crate::job::size::SizeRules;
use crate::pipeline::{Cancel, Request, Timing, always};

/// The most seconds between two frames that are interpolated. All the frames between them are scheduled at once.
pub(super) const LONGEST_GAP: f64 = 3600.0;

/// What a caller says of its frames, and wants of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clip {
    pub input: FrameFormat,
    pub output: Layout,
    pub fps: (u32, u32),
    /// Seconds in a tick of the timestamps. Without one, a tick is a frame.
    pub time_base: Option<(u32, u32)>,
}

/// All that is to be done to a clip's frames, on open devices.
pub(crate) struct Setup {
    pub output: FrameFormat,
    pub(super) intake: Intake,
    pub(super) target: Format,
    pub(super) source_base: Rational,
    pub(super) source_rate: Rational,
    pub(super) timing: Timing,
    pub(super) request: Request,
    /// Calls come on any thread, and each warns where the one that set this up did.
    pub(super) warnings: Warnings,
    /// Kept open for others to share.
    _runtime: Arc<Runtime>,
}

impl Setup {
    pub fn new(
        runtime: &Arc<Runtime>,
        clip: Clip,
        options: &Options,
        cancel: &Cancel,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let Clip { mut input, output: layout, fps, time_base } = clip;
        options.check()?;
        let source = input.checked()?;
        let subsampled = FrameFormat { layout, ..input }.checked()?.plane_shift(1)[0] > 0;
        let source_rate = fraction(fps, "frame rate")?;
        let source_base = time_base.map_or(Ok(source_rate.inverse()), |base| fraction(base, "time base"))?;
        let is_too_slow = options.interpolates() && source_rate.inverse().value() > LONGEST_GAP;
        ensure!(!is_too_slow, Usage, "frames that are over an hour apart cannot be interpolated");

        let writing = options.writing();
        let light =
            input.colour.light(source.channels, input.height, writing.tonemap, writing.colour == OutputColour::Bt709);
        let light = light.map_err(|error| error.within("the input"))?;
        let rules = SizeRules { aspect: fraction(input.pixel_aspect, "pixel aspect")?, fit: None, even: subsampled };
        let frames = Frames { size: source.size, rules, is_hdr: input.colour.is_hdr() };
        let (mut models, size) = Loader::default().load(options, frames, cancel, observer)?;
        if light.is_some() {
            (models.finish.light, input.colour) = (light, input.colour.made_bt709());
        }
        let mut output = input.converted(size, layout, input.colour.wanted_matrix(source, size, &writing));
        let aspect = rules.pixel_aspect(options.size, source.size);
        output.pixel_aspect = parts(aspect.unwrap_or_else(|| stretched(rules.aspect, source.size, size)));

        let (target, timing) = (output.checked()?, Retiming::new(options, &models)?);
        let timing = timing.timing(source_base, source_rate, &models)?;
        let request = Request::new(runtime.pool()?, models, always(target), cancel);
        let (intake, warnings) = (Intake::new(source), Warnings::current());
        Ok(Self {
            output,
            intake,
            target,
            source_base,
            source_rate,
            timing,
            request,
            warnings,
            _runtime: runtime.clone(),
        })
    }

    /// From a time of the output.
    pub(super) fn duration(&self, time: i64) -> Result<Duration> {
        let seconds = self.timing.clock.time_base.seconds(time);
        Duration::try_from_secs_f64(seconds).map_err(|_| error!(Usage, "the output's times have grown too large"))
    }
}

fn fraction((num, den): (u32, u32), name: &str) -> Result<Rational> {
    let parts = 1..=i32::MAX as u32;
    ensure!(parts.contains(&num) && parts.contains(&den), Usage, "{num}/{den} is no {name}");
    Ok(Rational::new(num.into(), den.into()))
}

/// Rounded, if the parts are too large.
pub(super) fn parts(Rational { num, den }: Rational) -> (u32, u32) {
    let excess = (num.max(den).ilog2() + 1).saturating_sub(u32::BITS);
    ((num >> excess).max(1) as u32, (den >> excess).max(1) as u32)
}

/// The pixel aspect that keeps the picture's shape at another size.
fn stretched(aspect: Rational, from: Size, to: Size) -> Rational {
    aspect.times(Rational::new((from.width * to.height).into(), (from.height * to.width).into()))
}

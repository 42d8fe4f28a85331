//! From options to the networks, the output's size and the timing of its frames.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::sync::Arc;

use super::options::{Options, OutputSize};
use super::report::{Event, Observer};
use crate::error::{Result, bail, ensure};
use crate::frame::Size;
use crate::import::{self, Wanted};
use crate::media::Rational;
use crate::model::{Download, Fetch, Kind, Model};
use crate::pipeline::{Cancel, Networks};

/// The most halvings that the engine does for a network that only finds middles.
const MOST_STEPS: u32 = 64;
/// Times that fall between steps, as with a variable rate, are rounded to at least this many.
const LEAST_STEPS: u32 = 8;

/// Loads each model once, however many files use it.
#[derive(Default)]
pub(crate) struct Loader {
    /// By the whole scale that was asked for, since a name can stand for a model at each scale.
    upscalers: HashMap<Option<u32>, Option<Arc<Model>>>,
    interpolator: Option<Arc<Model>>,
}

impl Loader {
    /// The networks for frames of this size, and the size that they are to be given.
    pub fn load(
        &mut self,
        options: &Options,
        source: Size,
        cancel: &Cancel,
        observer: Observer<'_>,
    ) -> Result<(Networks, Size)> {
        let progress = |download: &Download<'_>| observer(Event::Download(download));
        let fetch = Fetch { offline: options.offline, progress: &progress, stop: &|| cancel.is_cancelled() };
        let resolve = |name: Option<&OsStr>, default: &str, wanted| {
            import::resolve(name.unwrap_or(default.as_ref()), wanted, &fetch).map(|model| model.map(Arc::new))
        };

        let mut networks = Networks { half_flow: options.half_flow, ..Networks::default() };
        let mut size = source;
        if options.model.is_some() || options.size.is_some() || options.fps.is_none() {
            let wanted = options.size.map(|size| size.of(source)).transpose()?;
            let key =
                wanted.map(|size| whole_scale(size.width, source.width).max(whole_scale(size.height, source.height)));
            let scale = key.map(f64::from);
            if let Entry::Vacant(slot) = self.upscalers.entry(key) {
                let name = options.model.as_ref().map(|name| name.as_os_str());
                slot.insert(resolve(name, import::DEFAULT_UPSCALER, Wanted::Upscaler { scale })?);
            }
            networks.upscaler = self.upscalers[&key].clone();
            let own_scale = match networks.upscaler.as_ref().map(|model| model.kind) {
                Some(Kind::Upscale { scale }) => scale,
                _ => 2,
            };
            size = wanted.map_or_else(|| OutputSize::Scale(own_scale.into()).of(source), Ok)?;
        }
        if options.fps.is_some() {
            if self.interpolator.is_none() {
                let name = options.interp_model.as_ref().map(|name| name.as_os_str());
                self.interpolator = resolve(name, import::DEFAULT_INTERPOLATOR, Wanted::Interpolator)?;
            }
            let Some(model) = &self.interpolator else { bail!(Usage, "--interp-model must be a network") };
            ensure!(
                !options.half_flow || model.half_flow.is_some(),
                Usage,
                "this interpolating model cannot compute its flow at half size; leave out --half-flow"
            );
            networks.interpolator = Some(model.clone());
        }
        Ok((networks, size))
    }
}

/// The scale that reaches a side, but for the pixel that rounding to an even number can add.
fn whole_scale(wanted: u32, source: u32) -> u32 {
    (wanted - 1).div_ceil(source).max(wanted / source).max(1)
}

/// For a network that only finds middles, the steps to divide the time between two frames into.
pub(super) fn halving_steps(model: &Model, from: Rational, to: Rational) -> Result<Option<u32>> {
    if model.kind != (Kind::Interpolate { any_time: false }) {
        return Ok(None);
    }
    // 48 from 24000/1001 drifts through every phase, so only rounding in the nominal rate is let pass.
    let factor = to.value() / from.value();
    let mut powers = (0..=MOST_STEPS.ilog2()).map(|halvings| 1u32 << halvings);
    let Some(steps) = powers.find(|&steps| (factor / f64::from(steps) - 1.0).abs() < 2e-4) else {
        bail!(
            Usage,
            "this interpolating model only finds the middle between two frames, so it reaches 2x, 4x ... \
             {MOST_STEPS}x the input's {:.3} fps, but not {:.3} ({factor:.3}x). Use --fps 2x or 4x, or a model \
             that reaches any rate, such as --interp-model {}",
            from.value(),
            to.value(),
            import::DEFAULT_INTERPOLATOR
        )
    };
    Ok(Some(steps.max(LEAST_STEPS)))
}

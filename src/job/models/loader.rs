//! From options to the models, the output's size and the timing of its frames.

use std::collections::hash_map::{Entry, HashMap};

use super::chain::{self, Chain};
use crate::error::{Result, bail, ensure};
use crate::frame::{Rational, Size};
use crate::import::{self, Wanted};
use crate::job::options::{Grain, Options, OutputSize, Precision};
use crate::job::report::{Event, Observer};
use crate::job::size::SizeRules;
use crate::model::{Download, Fetch, Kind, Model};
use crate::pipeline::{Cancel, Models, NamedModel};

/// The most halvings that the engine does for a network that only finds middles.
const MOST_STEPS: u32 = 64;
/// Times that fall between steps, as with a variable rate, are rounded to at least this many.
const LEAST_STEPS: u32 = 8;

/// Loads each model once, however many files use it.
#[derive(Default)]
pub(crate) struct Loader {
    /// By the whole scale that was asked for, since a name can stand for a model at each scale, and by the default
    /// that an unfinished file began with.
    chains: HashMap<(Option<u32>, Option<String>), Chain>,
    interpolator: Option<NamedModel>,
}

/// What the frames are like that models are wanted for.
#[derive(Clone, Copy)]
pub(crate) struct Frames {
    pub size: Size,
    pub rules: SizeRules,
    pub is_hdr: bool,
}

impl Loader {
    /// The models for these frames, and the size that the frames are to be given.
    pub fn load(
        &mut self,
        options: &Options,
        Frames { size: source, rules, is_hdr }: Frames,
        cancel: &Cancel,
        observer: Observer<'_>,
    ) -> Result<(Models, Size)> {
        let offline = options.offline;
        let single_precision = options.gpu.precision == Precision::F32;
        let mut models = Models { half_flow: options.half_flow, single_precision, ..Models::default() };
        let (mut size, words) = (source, options.chain());
        if !words.is_empty() || options.size.is_some() || !options.interpolates() {
            let wanted = options.size.map(|size| rules.picture(size, source)).transpose()?;
            let key =
                wanted.map(|size| whole_scale(size.width, source.width).max(whole_scale(size.height, source.height)));
            let load = |fetch: &Fetch| match words[..] {
                [] => Chain::built_in(options.default_upscaler(), key.map(f64::from), fetch),
                _ => Chain::load(&words, key.map(f64::from), fetch),
            };
            let chain = match self.chains.entry((key, options.earlier_default.clone())) {
                Entry::Occupied(loaded) => loaded.into_mut(),
                Entry::Vacant(slot) => slot.insert(fetching(offline, cancel, observer, load)?),
            };
            models.stages.clone_from(&chain.stages);
            size = wanted.map_or_else(|| rules.picture(OutputSize::Scale(chain.scale), source), Ok)?;
            let by_default =
                |stage: &NamedModel| !options.format_1_defaults && (is_hdr || chain.colour_fixed.contains(&stage.name));
            let is_fixed =
                |stage: &NamedModel| is_network(stage) && options.colour_fix.unwrap_or_else(|| by_default(stage));
            models.finish.colour_fix =
                (0..chain.stages.len()).filter(|&index| is_fixed(&chain.stages[index])).collect();
        }
        finish(&mut models, options)?;
        if options.interpolates() {
            if self.interpolator.is_none() {
                let name = options.interp_model.as_deref().unwrap_or(import::DEFAULT_INTERPOLATOR.as_ref());
                let load = |fetch: &Fetch| chain::load(name.as_os_str(), Wanted::Interpolator, fetch);
                self.interpolator = fetching(offline, cancel, observer, load)?;
            }
            let Some(named) = &self.interpolator else { bail!(Usage, "--interp-model must be a network") };
            ensure!(
                !options.half_flow || named.model.half_flow.is_some(),
                Usage,
                "this interpolating model cannot compute its flow at half size; leave out --half-flow"
            );
            models.interpolator = Some(named.clone());
        }
        Ok((models, size))
    }
}

fn is_network(stage: &NamedModel) -> bool {
    stage.model.kind != Kind::Shaders
}

/// Adds what the options ask for after the stages, and fails if that cannot act on these.
fn finish(Models { stages, finish, .. }: &mut Models, options: &Options) -> Result<()> {
    let has_network = stages.iter().any(is_network);
    ensure!(has_network || options.colour_fix != Some(true), Usage, "--colour-fix is for networks, and none is used");
    ensure!(!stages.is_empty() || options.strength.is_none(), Usage, "--strength is for models, and none is used");
    ensure!(
        options.grain != Some(Grain::Keep) || stages.last().is_some_and(is_network),
        Usage,
        "--grain keep puts back what a network removes, so the last model must be one; or give an amount"
    );
    finish.keeps_excess = has_network && !options.clip && !options.format_1_defaults;
    finish.strength = options.strength.filter(|&strength| strength < 1.0);
    finish.grain = options.grain.filter(|&grain| grain != Grain::Amount(0.0));
    Ok(())
}

/// Runs `work` with its downloads reported as events.
pub(super) fn fetching<T>(offline: bool, cancel: &Cancel, observer: Observer<'_>, work: impl FnOnce(&Fetch) -> T) -> T {
    let progress = |download: &Download<'_>| observer(Event::Download(download));
    work(&Fetch { offline, progress: &progress, stop: &|| cancel.is_cancelled() })
}

/// The scale that reaches a side, but for the pixel that rounding to an even number can add.
fn whole_scale(wanted: u32, source: u32) -> u32 {
    (wanted - 1).div_ceil(source).max(wanted / source).max(1)
}

/// For a network that only finds middles, the steps to divide the time between two frames into.
pub(crate) fn halving_steps(model: &Model, from: Rational, to: Rational) -> Result<Option<u32>> {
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

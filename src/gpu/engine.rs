//! From a recipe to renderers: which passes it takes, in which form, and in how much memory.

use std::sync::Arc;

use super::context::Context;
use super::program::{Program, Shapes};
use super::renderer::{Picture, RELAYS, Renderer};
use super::transfer::{Canvas, Spare, Uploads};
use super::{Recipe, Settings, check, kernel, program, seams, tune};
use crate::error::{ErrorKind, Result, bail};
use crate::frame::{Channels, Format};
use crate::model::Kind;
use crate::plan::conv::Form;
use crate::plan::hook::{Chain, Shaders};
use crate::plan::planes::PlaneLayout;
use crate::plan::step::{Kernel, Step};
use crate::plan::{Budget, Network, Pass, Plan};

/// Memory is shared out as if for this many workers, whatever their number, because tiles of
/// another size could give slightly different frames. Two keep a device busy.
const PLANNED_WORKERS: usize = 2;

/// With less arithmetic than this, a frame takes as long to copy as to compute, and more workers
/// pay: up to this many, in this much memory.
const LIGHT_FLOP: f64 = 1e12;
const LIGHT_WORKERS: u64 = 4;
const LIGHT_BYTES: u64 = 1700 << 20;

/// One worker's memory unless the user says otherwise; less where the GPU's memory is the host's.
const DISCRETE_BYTES: u64 = 5 << 30;
const UNIFIED_BYTES: u64 = 1 << 30;

/// The passes that frames go through, each from planes to planes.
#[derive(Clone)]
pub(super) enum Passes<T> {
    /// Source to target in one pass. Without `still`, source frames come out as they are.
    Direct { still: Option<T>, between: Option<T> },
    /// By way of RGB frames on the device: to interpolate and then upscale, or to interpolate again.
    Chained { convert: T, between: T, finish: T, any_time: bool, unchanged: bool },
}

impl<T> Passes<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        let passes = match self {
            Self::Direct { still, between } => [still.as_ref(), between.as_ref(), None],
            Self::Chained { convert, between, finish, .. } => [Some(convert), Some(between), Some(finish)],
        };
        passes.into_iter().flatten()
    }

    /// Of the RGB frames that one worker keeps between its passes.
    fn relay_bytes(&self, source_of: impl Fn(&T) -> Format) -> u64 {
        let Self::Chained { finish, .. } = self else { return 0 };
        RELAYS as u64 * PlaneLayout { format: source_of(finish) }.bytes()
    }

    pub fn try_map<U>(&self, mut map: impl FnMut(&T) -> Result<U>) -> Result<Passes<U>> {
        Ok(match self {
            Self::Direct { still, between } => Passes::Direct {
                still: still.as_ref().map(&mut map).transpose()?,
                between: between.as_ref().map(&mut map).transpose()?,
            },
            &Self::Chained { ref convert, ref between, ref finish, any_time, unchanged } => Passes::Chained {
                convert: map(convert)?,
                between: map(between)?,
                finish: map(finish)?,
                any_time,
                unchanged,
            },
        })
    }
}

impl<'a> Passes<Pass<'a>> {
    pub fn of(recipe: &'a Recipe) -> Result<Self> {
        let Recipe { source, target, .. } = *recipe;
        let upscaler = match recipe.stages.first().map(Arc::as_ref) {
            None => Network::None,
            Some(model) => match model.kind {
                Kind::Upscale { scale } => Network::Upscaler { graph: &model.graph, scale, unclipped: model.unclipped },
                Kind::Shaders => Network::Shaders(Shaders { files: &model.shaders, native: source }),
                Kind::Interpolate { .. } => bail!(Usage, "an interpolator cannot upscale"),
            },
        };
        let unchanged = recipe.stages.is_empty() && source == target;
        let still = (!unchanged).then_some(Pass::new(source, target, upscaler));
        let Some(model) = recipe.interpolator.as_deref() else { return Ok(Self::Direct { still, between: None }) };
        let Kind::Interpolate { any_time } = model.kind else { bail!(Usage, "an upscaler cannot interpolate") };
        let network = Network::Interpolator(match (recipe.half_flow, &model.half_flow) {
            (false, _) => &model.graph,
            (true, Some(graph)) => graph,
            (true, None) => bail!(Usage, "this interpolator cannot compute its flow at half size"),
        });
        if any_time && recipe.stages.is_empty() {
            return Ok(Self::Direct { still, between: Some(Pass::new(source, target, network)) });
        }
        // Limited range leaves room for an interpolator's overshoot, but the colours of YUV need far more.
        let channels = if let Channels::Yuv { .. } = source.channels { Channels::WideRgb } else { Channels::Rgb };
        let relay = Format { channels, depth: 16, full_range: false, alpha: source.alpha && target.alpha, ..source };
        let finish = Pass::new(relay, target, upscaler);
        Ok(Self::Chained {
            convert: Pass { source, target: relay, network: Network::None, background: finish.background },
            between: Pass::new(relay, relay, network),
            finish,
            any_time,
            unchanged,
        })
    }
}

/// A recipe, planned and compiled for some devices.
pub(crate) struct Engine {
    /// Of the first device. All have the same tiles.
    pub(super) programs: Passes<Arc<Program>>,
    target: Format,
    spare: Spare,
    description: String,
    device_bytes: u64,
}

impl Engine {
    /// Also gives one renderer for each worker thread.
    pub fn new(contexts: &[Context], recipe: &Recipe, settings: &Settings) -> Result<(Self, Vec<Renderer>)> {
        let networks = !recipe.stages.is_empty() || recipe.interpolator.is_some();
        let devices = kernel::in_parallel(contexts, |context| check::choose_form(context, settings, networks))?;
        let (engine, renderers) = Self::with_forms(&devices, recipe, settings)?;
        if let Some(model) = recipe.stages.first().filter(|model| model.kind == Kind::Shaders) {
            let (from, to) = (recipe.source.size, recipe.target.size);
            let has_shaders = |plan: &Plan| plan.steps.iter().any(|step| matches!(step.kernel, Kernel::Hook(_)));
            if Chain::new(Shaders { files: &model.shaders, native: recipe.source }, to)?.is_idle() {
                log::warn!("no pass of the shader applies from {from} to {to}; this is a plain resize");
            } else if engine.programs.iter().any(|program| program.plan.tiling.len() > 1 && has_shaders(&program.plan))
            {
                seams::ensure_none(&devices[0], recipe)?;
            }
        }
        Ok((engine, renderers))
    }

    pub(super) fn with_forms(
        devices: &[(Context, Form)],
        recipe: &Recipe,
        settings: &Settings,
    ) -> Result<(Self, Vec<Renderer>)> {
        let passes = Passes::of(recipe)?;
        let mut budget = budget(devices, &passes, recipe, settings);
        loop {
            let plans = plan(devices, &passes, recipe, budget)?;
            match Self::start(devices, &plans, recipe, settings) {
                Err(cause)
                    if cause.kind() == ErrorKind::OutOfMemory
                        && devices.iter().all(|(context, _)| context.healthy().is_ok()) =>
                {
                    budget.total = worker_bytes(&plans[0]) / 2;
                    log::warn!("{cause}; trying smaller tiles");
                    devices.iter().try_for_each(|(context, _)| context.poll(wgpu::PollType::Poll).map(drop))?;
                }
                outcome => return outcome,
            }
        }
    }

    fn start(
        devices: &[(Context, Form)],
        plans: &[Passes<Arc<Plan>>],
        recipe: &Recipe,
        settings: &Settings,
    ) -> Result<(Self, Vec<Renderer>)> {
        let devices: Vec<_> = devices.iter().zip(plans).collect();
        let mut crews = kernel::in_parallel(&devices, |((context, _), plans)| {
            // Compiling is slow and uses one core a kernel, so all passes' kernels start together.
            let tuned = tune::known(context, plans.iter());
            let variants: Vec<_> =
                plans.iter().map(|plan| program::variants(context, plan, &tuned)).collect::<Result<_>>()?;
            kernel::compile(context, &variants.into_iter().flatten().collect::<Vec<_>>(), true)?;
            let programs = plans.try_map(|plan| {
                let shapes: Shapes = tune::shapes(context, plan, settings.expected_frames)?;
                Program::new(context, plan, &shapes)
            })?;
            Ok((hire(context, &programs, plans, recipe, settings)?, programs))
        })?;
        let workers = crews.iter().map(|(renderers, _)| renderers.len() as u64).max().unwrap_or(0);
        let device_bytes = shared_bytes(recipe) + workers * plans.iter().map(worker_bytes).max().unwrap_or(0);
        let renderers: Vec<Renderer> = crews.iter_mut().flat_map(|(renderers, _)| renderers.drain(..)).collect();
        let programs = crews.swap_remove(0).1;
        let mut forms: Vec<String> = devices.iter().map(|((_, form), _)| form.to_string()).collect();
        forms.dedup();
        let tiles = match plans[0].iter().map(|plan| &plan.tiling).max_by_key(|tiling| tiling.len()) {
            Some(tiling) if tiling.len() > 1 => format!("{} tiles of {}", tiling.len(), tiling.window),
            _ => "whole frames".to_owned(),
        };
        let description = format!("{}, {tiles}, {} worker(s)", forms.join(" and "), renderers.len());
        plans[0].iter().for_each(|plan| log::debug!("plan: {plan}"));
        Ok((Self { programs, target: recipe.target, spare: Spare::default(), description, device_bytes }, renderers))
    }

    /// The number of items that this picture splits into; any renderer may take any of them.
    pub fn items(&self, picture: &Picture) -> usize {
        match (&self.programs, picture) {
            (Passes::Direct { still: Some(program), .. }, Picture::Frame(_))
            | (Passes::Direct { between: Some(program), .. }, Picture::Between { .. }) => program.plan.items(),
            _ => 1,
        }
    }

    pub fn canvas(&self) -> Canvas {
        Canvas::new(self.target, &self.spare)
    }

    /// The most memory that it and its renderers hold on any one device.
    pub fn device_bytes(&self) -> u64 {
        self.device_bytes
    }

    /// One line on the kernels and tiles in use.
    pub fn describe(&self) -> String {
        self.description.clone()
    }
}

/// One device's renderers: as many as asked for, or as fit.
fn hire(
    context: &Context,
    programs: &Passes<Arc<Program>>,
    plans: &Passes<Arc<Plan>>,
    recipe: &Recipe,
    settings: &Settings,
) -> Result<Vec<Renderer>> {
    let each = worker_bytes(plans);
    let flop: f64 = plans.iter().flat_map(|plan| &plan.steps).map(Step::flop).sum();
    let usual = usual_workers(context.discrete(), flop, each);
    let usual = usual.min(settings.expected_frames.unwrap_or(u64::MAX).try_into().unwrap_or(usize::MAX));
    let wanted = settings.workers.unwrap_or(usual).max(1);
    let affordable = settings.vram.map_or(u64::MAX, |vram| vram.saturating_sub(shared_bytes(recipe)) / each.max(1));
    let uploads = Uploads::new(context, recipe.source, wanted.min(PLANNED_WORKERS))?;
    let mut renderers = Vec::new();
    while renderers.len() < wanted && (renderers.len() as u64) < affordable.max(1) {
        match Renderer::new(context, programs, &uploads) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory && renderers.len() >= PLANNED_WORKERS => break,
            renderer => renderers.push(renderer?),
        }
    }
    if settings.workers.is_some_and(|asked| renderers.len() < asked) {
        log::warn!("the GPU's memory has room for only {} of the {wanted} workers", renderers.len());
    }
    Ok(renderers)
}

/// `bytes` is one worker's memory, which is none when frames pass through unchanged.
pub(super) fn usual_workers(discrete: bool, flop: f64, bytes: u64) -> usize {
    let light = discrete && flop < LIGHT_FLOP;
    PLANNED_WORKERS.max(if light { (LIGHT_BYTES / bytes.max(1)).min(LIGHT_WORKERS) as usize } else { 0 })
}

fn worker_bytes(plans: &Passes<Arc<Plan>>) -> u64 {
    plans.relay_bytes(|plan| plan.source) + plans.iter().map(|plan| plan.bytes()).sum::<u64>()
}

/// Weights, and the source frames in use.
fn shared_bytes(recipe: &Recipe) -> u64 {
    let models = recipe.stages.iter().chain(&recipe.interpolator);
    let weights: usize = models.flat_map(|model| &model.graph.weights).map(|tensor| tensor.data.len()).sum();
    4 * weights as u64 + 4 * PlaneLayout { format: recipe.source }.bytes()
}

/// What one worker may use on every one of the devices.
fn budget(devices: &[(Context, Form)], passes: &Passes<Pass<'_>>, recipe: &Recipe, settings: &Settings) -> Budget {
    let least = |limit: fn(&Context) -> u64| devices.iter().map(|(context, _)| limit(context)).min().unwrap_or(0);
    let usual = least(|context| if context.discrete() { DISCRETE_BYTES } else { UNIFIED_BYTES });
    let relays = passes.relay_bytes(|pass| pass.source);
    Budget {
        // A convolution also binds its constants, output, input and weights.
        operands: least(|context| context.device.limits().max_storage_buffers_per_shader_stage.into()).clamp(8, 13)
            as usize
            - 4,
        buffer: least(|context| context.info().max_binding).min(i32::MAX as u64),
        total: settings
            .vram
            .map_or(usual + relays, |vram| vram.saturating_sub(shared_bytes(recipe)) / PLANNED_WORKERS as u64),
        tile: settings.tile,
    }
}

/// Each device's plans, all with the same tiles.
fn plan(
    devices: &[(Context, Form)],
    passes: &Passes<Pass<'_>>,
    recipe: &Recipe,
    budget: Budget,
) -> Result<Vec<Passes<Arc<Plan>>>> {
    let relays = passes.relay_bytes(|pass| pass.source);
    // Networks take nearly all the memory.
    let weight = |pass: &Pass<'_>| if matches!(pass.network, Network::None) { 1 } else { 8 };
    let all: u64 = passes.iter().map(weight).sum();
    let forms: Vec<Form> = devices.iter().map(|&(_, form)| form).collect();
    let plans = passes.try_map(|pass| {
        let total = budget.total.saturating_sub(relays) / all * weight(pass);
        let plans =
            Plan::fitting(pass, &forms, Budget { total, ..budget }, [recipe.source.depth, recipe.target.depth])?;
        Ok(plans.into_iter().map(Arc::new).collect::<Vec<_>>())
    })?;
    (0..devices.len()).map(|device| plans.try_map(|plans| Ok(plans[device].clone()))).collect()
}

//! A plan made ready for one device, and one worker's buffers for it.

use std::collections::HashMap;
use std::sync::Arc;

use super::buffer::{Purpose, View};
use super::context::Context;
use super::hook::{self, TextureSet};
use super::kernel::{self, Pipeline, slot};
use super::recorder::{Launch, Recorder};
use super::shader::Variant;
use crate::error::{Result, ensure, error};
use crate::frame::Format;
use crate::plan::conv::{Class, Form, Shape};
use crate::plan::planes::PlaneLayout;
use crate::plan::step::{Dispatch, Kernel, Step};
use crate::plan::{Plan, TARGET_BUFFER};

/// Of one layer's weights. Only a grouped layer of absurd size, spelt out in full, comes near it.
const MAX_LAYER_BYTES: u64 = 128 << 20;

pub(super) type Shapes = HashMap<Class, Shape>;

/// Pipelines, weights and constants: all that workers on one device share.
pub(super) struct Program {
    pub plan: Arc<Plan>,
    pub context: Context,
    kernels: Vec<Prepared>,
}

struct Prepared {
    pipeline: Pipeline,
    constants: View,
    weights: Option<View>,
    /// Each with its arguments.
    dispatches: Vec<(Dispatch, View)>,
}

/// The arithmetic in one submission: a few milliseconds of the fastest cards, so that one a hundred
/// times slower stays inside the two seconds that desktops allow. A CPU gets less, to stop promptly.
pub(super) fn submission_limit(context: &Context, form: Form) -> f64 {
    match form {
        _ if context.info().software => 2e9,
        Form::Matrix { .. } => 1.5e12,
        Form::Half | Form::Single => 0.2e12,
    }
}

/// A step's shape: the tuned one, or else the best guess.
fn shape_of(context: &Context, step: &Step, tuned: &Shapes) -> Result<Option<Shape>> {
    let Some(class) = step.class() else { return Ok(None) };
    let shape = tuned.get(&class).copied().or_else(|| class.candidates(context.room()).first().copied());
    let shape = shape.ok_or_else(|| {
        error!(Gpu, "{} has too little workgroup memory for node {:?}", context.info().name, step.name)
    })?;
    ensure!(
        class.weight_bytes(&shape) <= MAX_LAYER_BYTES,
        Model,
        "node {:?} has more than {} MiB of weights",
        step.name,
        MAX_LAYER_BYTES >> 20
    );
    Ok(Some(shape))
}

pub(super) fn variants<'a>(context: &Context, plan: &'a Plan, tuned: &Shapes) -> Result<Vec<Variant<'a>>> {
    plan.steps.iter().map(|step| Ok(Variant::new(step, plan.form, shape_of(context, step, tuned)?))).collect()
}

impl Program {
    pub fn new(context: &Context, plan: &Arc<Plan>, tuned: &Shapes) -> Result<Arc<Self>> {
        let pipelines = kernel::compile(context, &variants(context, plan, tuned)?, true)?;
        let steps: Vec<_> = plan.steps.iter().zip(pipelines).collect();
        let kernels = kernel::in_parallel(&steps, |(step, pipeline)| {
            let shape = shape_of(context, step, tuned)?;
            let weights = shape.and_then(|shape| step.weights(&shape));
            let constants =
                if step.expression.constants.is_empty() { &[[0.0; 4]][..] } else { &step.expression.constants };
            let with_args = |dispatch: Dispatch| {
                View::filled(context, Purpose::Uniform, bytemuck::cast_slice(&dispatch.args))
                    .map(|args| (dispatch, args))
            };
            let dispatches = step.dispatches(shape.as_ref(), submission_limit(context, plan.form));
            Ok(Prepared {
                pipeline: pipeline.clone(),
                constants: View::filled(context, Purpose::Storage, bytemuck::cast_slice(constants))?,
                weights: weights.map(|weights| View::filled(context, Purpose::Storage, &weights)).transpose()?,
                dispatches: dispatches.into_iter().map(with_args).collect::<Result<_>>()?,
            })
        })?;
        Ok(Arc::new(Self { plan: plan.clone(), context: context.clone(), kernels }))
    }
}

/// A program bound to one worker's buffers.
pub(super) struct Runner {
    program: Arc<Program>,
    buffers: Vec<View>,
    textures: TextureSet,
    tile: View,
    /// What `tile` holds.
    written: Vec<i32>,
    /// For each dispatch of each step.
    bindings: Vec<Vec<wgpu::BindGroup>>,
}

impl Runner {
    pub fn new(program: &Arc<Program>) -> Result<Self> {
        let context = &program.context;
        let purpose = |index: usize| {
            if index == TARGET_BUFFER && context.unified() { Purpose::Readback } else { Purpose::Storage }
        };
        let buffers = program
            .plan
            .buffers
            .iter()
            .enumerate()
            .map(|(index, &bytes)| View::allocate(context, purpose(index), bytes));
        let buffers = buffers.collect::<Result<_>>()?;
        let tile = View::allocate(context, Purpose::Uniform, 4 * tile_words(&program.plan, 0, 0.0).len() as u64)?;
        let textures = TextureSet::new(context, &program.plan.textures)?;
        let mut runner =
            Self { program: program.clone(), buffers, textures, tile, written: Vec::new(), bindings: Vec::new() };
        runner.rebind(program)?;
        Ok(runner)
    }

    /// Switches to another program of the same plan.
    pub fn rebind(&mut self, program: &Arc<Program>) -> Result<()> {
        let context = &program.context;
        let bind = |step: &Step, kernel: &Prepared, args: &View| {
            let mut views = vec![(slot::ARGS, args.clone()), (slot::TILE, self.tile.clone())];
            let mut entries = Vec::new();
            if let Kernel::Hook(pass) = &step.kernel {
                views.extend(hook::buffer(pass, step, &self.buffers)?);
                entries = self.textures.bindings(pass);
            } else {
                views.push((slot::CONSTANTS, kernel.constants.clone()));
                views.extend(kernel.weights.clone().map(|weights| (slot::WEIGHTS, weights)));
                for (slot, binding) in kernel::bindings(step) {
                    views
                        .push((slot, self.buffers[binding.span.buffer].part(binding.span.offset, binding.span.bytes)?));
                }
            }
            for (slot, view) in &views {
                entries.push(view.binding(context, *slot)?);
            }
            let descriptor =
                wgpu::BindGroupDescriptor { label: None, layout: &kernel.pipeline.layout, entries: &entries };
            context.scoped(|device| device.create_bind_group(&descriptor))
        };
        let steps = program.plan.steps.iter().zip(&program.kernels);
        let bindings =
            steps.map(|(step, kernel)| kernel.dispatches.iter().map(|(_, args)| bind(step, kernel, args)).collect());
        self.bindings = bindings.collect::<Result<_>>()?;
        self.program = program.clone();
        Ok(())
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.program.plan
    }

    /// Holds the last tile that was run, as `plan().tile` describes.
    pub fn result(&self) -> &View {
        &self.buffers[TARGET_BUFFER]
    }

    /// Makes a tile the current one, and copies its rows of the whole `frames`.
    pub fn load(
        &mut self,
        recorder: &mut Recorder,
        frames: &[&View],
        tile: usize,
        time: f32,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let plan = &self.program.plan;
        let words = tile_words(plan, tile, time);
        if words != self.written {
            // The write comes before the next submission, so work on the last tile must go first.
            recorder.submit(stop)?;
            self.tile.write(recorder.context(), bytemuck::cast_slice(&words))?;
            self.written = words;
        }
        let (whole, start) = (PlaneLayout { format: plan.source }, plan.band_start(tile));
        for (frame, band) in frames.iter().zip(&self.buffers[TARGET_BUFFER + 1..]) {
            for plane in 0..plan.source.planes() {
                let skipped = (start >> plan.source.plane_shift(plane)[1]) as usize * whole.stride(plane);
                let bytes = plan.band.plane_bytes(plane).min(whole.plane_bytes(plane) - skipped) as u64;
                let from = frame.part((whole.offset(plane) + skipped) as u64, bytes)?;
                recorder.copy(&from, &band.part(plan.band.offset(plane) as u64, bytes)?)?;
            }
        }
        Ok(())
    }

    /// Runs these steps on the current tile.
    pub fn run(
        &self,
        recorder: &mut Recorder,
        steps: impl Iterator<Item = usize>,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let launches = steps.flat_map(|step| {
            let Prepared { pipeline, dispatches, .. } = &self.program.kernels[step];
            dispatches.iter().zip(&self.bindings[step]).map(|((dispatch, _), bindings)| Launch {
                pipeline: &pipeline.pipeline,
                bindings,
                workgroups: dispatch.workgroups,
                cost: dispatch.cost,
            })
        });
        recorder.dispatch(launches, stop)
    }
}

/// `Tile` in `shaders/bindings.wgsl`.
fn tile_words(plan: &Plan, index: usize, time: f32) -> Vec<i32> {
    let cuts = plan.tiling.get(index);
    let owned = |end: usize| cuts.map(|cut| cut.owned[end].map_or(-1, |place| (place - cut.window) as i32));
    let mut words = Vec::new();
    words.extend(cuts.map(|cut| cut.window as i32));
    words.extend(cuts.map(|cut| cut.target[0] as i32));
    words.extend([owned(0), owned(1)].as_flattened());
    words.extend([plan.band_start(index) as i32, index as i32, time.to_bits() as i32, 0]);
    let mut planes = |layout: &PlaneLayout, format: &Format| {
        for plane in 0..4 {
            let size = format.plane_size(plane);
            words.extend([
                layout.offset(plane) as i32,
                layout.stride(plane) as i32,
                size.width as i32,
                size.height as i32,
            ]);
        }
    };
    planes(&plan.band, &plan.source);
    planes(&plan.tile, &plan.tile.format);
    words
}

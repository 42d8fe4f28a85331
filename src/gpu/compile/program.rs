//! A plan made ready for one device.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::pipelines::compile;
use super::variant::Variant;
use crate::error::{Result, ensure, error};
use crate::gpu::device::{Context, Pipeline, Purpose, View};
use crate::plan::form::Form;
use crate::plan::kernels::conv::{Class, Shape};
use crate::plan::kernels::family::Dispatch;
use crate::plan::kernels::step::Step;
use crate::plan::{Plan, waves};

/// The most bytes in one layer's weights. Only a grouped layer of absurd size, spelt out in full, comes near it.
const MAX_LAYER_BYTES: u64 = 128 << 20;

pub(in crate::gpu) type Shapes = HashMap<Class, Shape>;

/// Pipelines, weights and constants: all that workers on one device share.
pub(in crate::gpu) struct Program {
    pub plan: Arc<Plan>,
    pub context: Context,
    /// For each step of each phase.
    pub kernels: Vec<Vec<Prepared>>,
    /// For each phase, in order.
    pub dispatches: Vec<Vec<Scheduled>>,
    /// The bytes of cache that its chains of layers are ordered for, if any is.
    pub cache: Option<u64>,
}

pub(in crate::gpu) struct Scheduled {
    /// Its place in the phase.
    pub step: usize,
    pub dispatch: Dispatch,
    pub args: View,
}

pub(in crate::gpu) struct Prepared {
    pub pipeline: Pipeline,
    pub constants: View,
    pub weights: Option<View>,
}

/// A submission should last a twentieth of the two seconds after which Windows resets a card.
const SUBMISSION_SECONDS: f64 = 0.1;

/// The arithmetic in one submission. Fast cards gain nothing beyond a few milliseconds, and a CPU gets less, to stop
/// promptly.
pub(in crate::gpu) fn submission_limit(context: &Context, form: Form) -> f64 {
    let most = match form {
        _ if context.info().software => 2e9,
        Form::Matrix(_) => 1.5e12,
        Form::Half | Form::Single => 0.2e12,
    };
    (context.speed(form) * SUBMISSION_SECONDS).clamp(1e8, most)
}

/// A step's shape: the tuned one, or else the best guess.
pub(in crate::gpu) fn shape_of(context: &Context, step: &Step, tuned: &Shapes) -> Result<Option<Shape>> {
    let Some(class) = step.class() else { return Ok(None) };
    let shape = tuned.get(&class).copied().or_else(|| class.candidates(context.workgroup_limits()).first().copied());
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

pub(in crate::gpu) fn variants<'a>(context: &Context, plan: &'a Plan, tuned: &Shapes) -> Result<Vec<Variant<'a>>> {
    plan.steps().map(|step| Ok(Variant::new(step, plan.form, shape_of(context, step, tuned)?))).collect()
}

impl Program {
    pub fn new(context: &Context, plan: &Arc<Plan>, tuned: &Shapes) -> Result<Arc<Self>> {
        Self::for_cache(context, plan, tuned, None)
    }

    pub fn for_cache(context: &Context, plan: &Arc<Plan>, tuned: &Shapes, cache: Option<u64>) -> Result<Arc<Self>> {
        let pipelines = compile(context, &variants(context, plan, tuned)?, true)?;
        let shapes: Vec<_> = plan.steps().map(|step| shape_of(context, step, tuned)).collect::<Result<_>>()?;
        // A layer that several phases compute has one copy of its weights.
        let layers = plan.steps().zip(&shapes).filter_map(|(step, shape)| step.conv().zip(shape.as_ref()));
        let layers: HashMap<_, _> = layers.map(|(conv, shape)| (conv.weights_key(shape), (conv, shape))).collect();
        let weights: HashMap<_, View> = layers
            .into_par_iter()
            .map(|(key, (conv, shape))| Ok((key, View::filled(context, Purpose::Storage, &conv.weights(shape))?)))
            .collect::<Result<_>>()?;

        let mut prepared = plan.steps().zip(&shapes).zip(pipelines).map(|((step, shape), pipeline)| {
            let constants = step.family().fused().map(|fused| fused.expression.constants.as_slice());
            let constants = constants.filter(|constants| !constants.is_empty()).unwrap_or(&[[0.0; 4]]);
            Ok(Prepared {
                pipeline,
                constants: View::filled(context, Purpose::Storage, bytemuck::cast_slice(constants))?,
                weights: step.conv().zip(shape.as_ref()).map(|(conv, shape)| weights[&conv.weights_key(shape)].clone()),
            })
        });
        let phases = plan.phases.iter().map(|phase| prepared.by_ref().take(phase.steps.len()).collect());
        let kernels = phases.collect::<Result<_>>()?;

        let (mut dispatches, mut shapes, mut in_waves) = (Vec::new(), shapes.as_slice(), false);
        for phase in &plan.phases {
            let own;
            (own, shapes) = shapes.split_at(phase.steps.len());
            let mut scheduled = Vec::new();
            for (step, rows) in waves::order(&phase.steps, own, cache) {
                in_waves |= rows.is_some();
                let limit = submission_limit(context, plan.form);
                for dispatch in phase.steps[step].dispatches(own[step].as_ref(), rows, limit)? {
                    let args = View::filled(context, Purpose::Uniform, bytemuck::cast_slice(&dispatch.args))?;
                    scheduled.push(Scheduled { step, dispatch, args });
                }
            }
            dispatches.push(scheduled);
        }
        let cache = cache.filter(|_| in_waves);
        Ok(Arc::new(Self { plan: plan.clone(), context: context.clone(), kernels, dispatches, cache }))
    }
}

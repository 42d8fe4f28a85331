//! How fast a device is in each form.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::miniature::Job;
use super::record::remembered;
use crate::error::Result;
use crate::frame::{Format, Size};
use crate::gpu::budget;
use crate::gpu::device::Context;
use crate::gpu::run::noise;
use crate::gpu::settings::Settings;
use crate::model::graph::{Binary, Conv, Graph, Input, Op, Sides, Tensor};
use crate::model::{Kind, Model};
use crate::plan::Recipe;
use crate::plan::form::Form;

/// Enough to fill the largest cards, and half a second of the slowest.
const SIZE: Size = Size::new(384, 384);
const SOFTWARE_SIZE: Size = Size::new(48, 48);
const INNER_LAYERS: usize = 4;

/// For one frame of a job's own networks.
const GAIN_SECONDS: f64 = 0.01;

/// An idle card needs about this long to raise its clocks.
const SAMPLING_TIME: Duration = Duration::from_millis(150);

/// In FLOP/s, measured once for each device and driver. From then on it sizes the context's submissions.
pub(super) fn known(context: &Context, form: Form) -> Result<f64> {
    let speed = remembered(context, ("speed", form), || measure(&job(context, form, &plain_network(context))?))?;
    context.speeds.lock().insert(form, speed);
    Ok(speed)
}

/// The job is one of [`plain_network`].
pub(super) fn measure(job: &Job<'_>) -> Result<f64> {
    let weights: usize = job.recipe.stages[0].graph.weights.iter().map(|tensor| tensor.data.len()).sum();
    Ok(2.0 * weights as f64 * job.recipe.source.size.pixels() as f64 / best_time(job, SIZE)?.as_secs_f64())
}

/// How many times as fast as its rival a job is. Its shapes are for its own frames and batches, and would leave a fast
/// card half empty on a small frame, so it gets one as large as the time allows.
pub(super) fn gain(job: &Job<'_>, rival: &Job<'_>) -> Result<f64> {
    let pixels = GAIN_SECONDS * job.context.speed(rival.form) / job.flop_per_pixel.max(1.0);
    let side = (pixels.sqrt() as u32).max(SIZE.width);
    let size = Size::new(side, side);
    Ok(best_time(rival, size)?.div_duration_f64(best_time(job, size)?))
}

fn best_time(job: &Job<'_>, most: Size) -> Result<Duration> {
    log::debug!("timing kernels with {}", job.form);
    let mut miniature = job.miniature(&job.shrunk(most), 0)?;
    // The first run also clears the new buffers.
    let (mut best, began) = (miniature.render()?.1, Instant::now());
    while began.elapsed() < SAMPLING_TIME {
        best = best.min(miniature.render()?.1);
    }
    Ok(best)
}

pub(super) fn job<'a>(context: &'a Context, form: Form, recipe: &'a Recipe) -> Result<Job<'a>> {
    let (devices, passes) = ([(context.clone(), form)], recipe.passes()?);
    let budget = budget::budget(std::slice::from_ref(context), &passes, recipe, &Settings::default());
    Job::new(context, form, recipe, &budget::plan(&devices, &passes, budget)?[0], budget)
}

/// A stack of 3x3 layers with a residual, scaled so that the result stays within 0 to 1.
pub(super) fn plain_network(context: &Context) -> Recipe {
    let (width, size) = if context.info().software { (16, SOFTWARE_SIZE) } else { (64, SIZE) };
    let mut graph = Graph::default();
    let frame = graph.push("frame", Op::Input(Input::Frame(0)), &[]);
    let mut value = graph.with_constant("centre", Binary::Sub, frame, &[0.5]);
    for (inputs, outputs) in [&[(3, width)][..], &[(width, width); INNER_LAYERS], &[(width, 3)]].concat() {
        let gain = (3.0 / (9 * inputs) as f32).sqrt();
        let weights: Vec<f32> =
            noise(graph.nodes.len() as u32).take(outputs * inputs * 9).map(|value| value * gain).collect();
        let weight = graph.add_weight(Tensor::new([outputs, inputs, 3, 3], weights));
        let conv = Conv { weight, bias: None, stride: [1, 1], dilation: [1, 1], pad: Sides::all(1), groups: 1 };
        value = graph.push("test layer", Op::Conv(conv), &[value]);
        value = graph.with_constant("activation", Binary::Prelu, value, &[0.5]);
    }
    graph.push("residual", Op::Binary(Binary::Add), &[value, frame]);
    let format = Format::rgb(size, 8);
    Recipe::new(format, format, vec![Arc::new(Model::new(Kind::Upscale { scale: 1 }, graph))])
}

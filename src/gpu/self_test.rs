//! Chooses a device's kernels, and tries the fast ones before a job relies on them: most devices
//! that this runs on are ones that it was never tested on.

use std::sync::Arc;

use super::device::Context;
use super::engine::Engine;
use super::run::{Picture, Source, noise};
use super::settings::{Kernels, Precision, Settings};
use crate::error::{Result, bail, ensure};
use crate::events;
use crate::frame::{Format, Pixels, Size};
use crate::model::graph::{Binary, Conv, Graph, Input, Op, Sides, Tensor};
use crate::model::{Kind, Model};
use crate::plan::Recipe;
use crate::plan::form::Form;

/// Several units each way, the last ones partly empty.
const SIZE: Size = Size::new(37, 21);

/// In 8-bit levels. Rounding in f16 stays within one; a misplaced tap or lane gives dozens.
const TOLERANCE: u8 = 3;

/// The fastest form that the settings allow and that works. A driver can lose the device over a
/// kernel that it cannot compile, so the context may be a new one.
pub(super) fn choose_form(context: &Context, settings: &Settings, networks: bool) -> Result<(Context, Form)> {
    let info = context.info();
    let half = settings.precision == Precision::F16 && info.f16;
    if settings.kernels == Kernels::Matrix {
        ensure!(
            settings.precision == Precision::F16,
            Usage,
            "matrix kernels compute in f16; leave out --precision f32 or --kernels matrix"
        );
        let Some(form) = context.matrix_form() else {
            bail!(Gpu, "{} has no matrix units that upframe can use; leave out --kernels matrix", info.name)
        };
        verify(context, form).map_err(|cause| cause.within("the matrix kernels do not work on this device"))?;
        return Ok((context.clone(), form));
    }
    // A CPU emulates matrices more slowly than it does plain arithmetic.
    let matrix = context.matrix_form().filter(|_| half && settings.kernels == Kernels::Auto && !info.software);
    let forms = matrix.into_iter().chain(half.then_some(Form::Half)).filter(|_| networks);
    first_that_works(context, forms, verify)
}

pub(super) fn first_that_works(
    context: &Context,
    forms: impl Iterator<Item = Form>,
    verify: impl Fn(&Context, Form) -> Result<()>,
) -> Result<(Context, Form)> {
    context.healthy()?;
    let mut working = context.clone();
    for form in forms {
        let known = context.checked.lock().get(&form).cloned();
        let verdict = known.unwrap_or_else(|| {
            let verdict = verify(&working, form);
            if let Err(cause) = &verdict {
                events::warn!(
                    "kernels with {form} do not work on {}, so slower ones are used: {cause}",
                    context.info().name
                );
            }
            context.checked.lock().insert(form, verdict.clone());
            verdict
        });
        if verdict.is_ok() {
            return Ok((working, form));
        }
        if working.healthy().is_err() {
            working = working.reopen()?;
        }
    }
    Ok((working, Form::Single))
}

/// Compares a small network's output in this form with that of the f32 kernels.
pub(super) fn verify(context: &Context, form: Form) -> Result<()> {
    let format = Format::rgb(SIZE, 8);
    let plane =
        |seed: u32| noise(seed).take(SIZE.pixels() as usize).map(|value| (127.5 + 127.0 * value) as u8).collect();
    let pixels = Pixels::from_planes(format, (0..3).map(plane).collect());
    let model = Model::new(Kind::Upscale { scale: 1 }, network(if context.info().software { 16 } else { 64 }));
    let recipe = Recipe::new(format, format, vec![Arc::new(model)]);
    let in_form = |form: Form| render(&(context.clone(), form), &recipe, None, &pixels);
    let (fast, exact) = rayon::join(|| in_form(form), events::inherit(|| in_form(Form::Single)));
    let worst = largest_difference(&fast?, &exact?);
    ensure!(worst <= TOLERANCE, Gpu, "a test picture is wrong by up to {worst} of 255");
    Ok(())
}

/// One frame, on an engine of its own.
pub(super) fn render(device: &(Context, Form), recipe: &Recipe, tile: Option<u32>, pixels: &Pixels) -> Result<Pixels> {
    let settings = Settings { workers: Some(1), tile, ..Settings::default() };
    let (engine, mut renderers) = Engine::with_forms(std::slice::from_ref(device), recipe, &settings)?;
    let (canvas, picture) = (engine.canvas(), Picture::still(Source::new(pixels.clone())));
    for item in 0..engine.items(&picture) {
        renderers[0].render(&picture, item, &canvas, &|| false)?;
    }
    canvas.finish()
}

/// Between two frames of 8-bit RGB.
pub(super) fn largest_difference(a: &Pixels, b: &Pixels) -> u8 {
    let rows = (0..3).flat_map(|plane| a.rows(plane).zip(b.rows(plane)));
    rows.flat_map(|(a, b)| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b))).max().unwrap_or(0)
}

/// Three layers with a residual, scaled so that the result spans most of 0 to 1.
fn network(width: usize) -> Graph {
    let mut graph = Graph::default();
    let frame = graph.push("frame", Op::Input(Input::Frame(0)), &[]);
    let mut value = graph.with_constant("centre", Binary::Sub, frame, &[0.5]);
    for (inputs, outputs) in [(3, width), (width, width), (width, 3)] {
        let gain = (3.0 / (9 * inputs) as f32).sqrt();
        let weights: Vec<f32> =
            noise(graph.nodes.len() as u32).take(outputs * inputs * 9).map(|value| value * gain).collect();
        let weight = graph.add_weight(Tensor::new([outputs, inputs, 3, 3], weights));
        let conv = Conv { weight, bias: None, stride: [1, 1], dilation: [1, 1], pad: Sides::all(1), groups: 1 };
        value = graph.push("test layer", Op::Conv(conv), &[value]);
        value = graph.with_constant("activation", Binary::Prelu, value, &[0.5]);
    }
    graph.push("residual", Op::Binary(Binary::Add), &[value, frame]);
    graph
}

//! The paths that hardware GPUs take, forced on whichever device is here.

use std::collections::HashSet;

use super::graphs::{Builder, attentive, compact, plain};
use super::operators::cross_fade;
use super::*;
use crate::model::graph::{Op, PadMode, Sides};

#[test]
fn staged_copies_give_the_same_frames_as_unified_memory() {
    let (staged, form, source) =
        (Context::simulated(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS), forms()[0], video(70, 38));
    assert!(!staged.unified());
    let recipe = Recipe {
        stages: vec![Arc::new(compact(1, 8, source.size))],
        interpolator: Some(Arc::new(cross_fade(true))),
        ..conversion(Format { alpha: false, ..source }, Format { alpha: false, ..video(140, 76) })
    };
    let with_means = upscaling(&attentive(1, Size::new(111, 75)), Size::new(111, 75));
    let tiled = Recipe { interpolator: None, ..recipe.clone() };
    for (recipe, tile) in [(recipe, None), (tiled, Some(16)), (with_means, Some(32))] {
        let settings = Settings { tile, ..Settings::default() };
        let (engine, mut renderers) = Engine::with_forms(&[(staged.clone(), form)], &recipe, &settings).unwrap();
        // Later frames reuse the buffers of earlier ones.
        for seed in 0..3 {
            let [first, second] = [seed, seed + 1].map(|seed| Source::new(noise(recipe.source, seed)));
            let picture = if recipe.interpolator.is_some() {
                Picture::between(first, second, 0.5)
            } else {
                Picture::still(first)
            };
            let expected = render(&recipe, form, tile, &picture);
            assert_eq!(largest_difference(&render_on(&engine, &mut renderers, &picture), &expected), 0);
        }
    }
}

/// One block of inputs and one column of taps keep the unrolled kernels small enough for a software compiler.
#[test]
fn every_default_shape_of_hardware_gives_the_same_bits() {
    let size = Size::new(35, 19);
    let winograd = forms().into_iter().filter(|form| form.matrices().is_none()).map(|form| (form, [3, 3]));
    for (form, taps) in forms().into_iter().map(|form| (form, [1, 3])).chain(winograd) {
        let matrix = form.matrices().is_some();
        let mut net = Builder::new(1, size);
        // The number of blocks is a multiple of every shape's. Winograd needs 16 inputs.
        let (inputs, outputs) =
            (if taps == [3, 3] { 16 } else { form.lanes() }, form.lanes() * if matrix { 12 } else { 4 });
        let features = net.features(inputs);
        let wide = net.conv_like(features, outputs, taps, plain(0));
        let wide = net.op(Op::Pad { sides: Sides::all(1), multiple: 1, mode: PadMode::Zero }, &[wide]);
        let recipe = upscaling(&net.finish(wide), size);
        let tested = plan(&recipe, form, ROOMY).steps().filter_map(|step| step.class()).nth(1).unwrap();

        // The default depends on the frame's size, and on the layer's depth and width.
        let mut defaults = HashSet::new();
        for (magnitude, inputs, blocks) in
            (3..12).flat_map(|m| [3, 64].into_iter().flat_map(move |i| [1, 2, 3, 4, 8].map(|b| (m, i, b))))
        {
            let inputs = if taps == [3, 3] { 64 } else { inputs };
            let Shape { rows, blocks, units, .. } = Class { magnitude, inputs, blocks, ..tested }.candidates(GPU)[0];
            defaults.insert((rows, blocks, units));
        }
        let shapes: Vec<Shape> =
            defaults.into_iter().map(|(rows, blocks, units)| Shape { rows, blocks, units, stage: [1, 1] }).collect();
        assert!(shapes.len() >= if taps == [3, 3] { 2 } else { 3 }, "{form}: {shapes:?}");
        let input = noise(recipe.source, 1);
        let expected = render_shaped(&recipe, form, 0, &input);
        shapes.par_iter().for_each(|&shape| {
            let choose =
                |class: Class| if class == tested { shape } else { class.candidates(CONTEXT.workgroup_limits())[0] };
            assert_eq!(
                largest_difference(&render_with(&recipe, form, choose, &input), &expected),
                0,
                "{form}, {shape:?}"
            );
        });
    }
}

#[test]
fn the_built_in_model_matches_the_reference_in_every_form() {
    let model = crate::model::file::from_bytes(include_bytes!("../../../models/lite.safetensors")).unwrap();
    // A slope with an edge and some grain, which is what it was trained on.
    let mut rng = Rng::with_seed(1);
    let sample = |plane, x, y| 6000 * plane as u32 + 1500 * y + if x > y + 2 { 30000 } else { 8000 } + rng.u32(..4000);
    let input = frame(Format::rgb(Size::new(11, 6), 16), sample);
    forms().into_iter().for_each(|form| assert_matches_reference_on(&model, &input, form, 0));
}

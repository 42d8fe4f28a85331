use super::graphs::{attentive, compact, random_graph};
use super::operators::cross_fade;
use super::*;
use crate::gpu::budget::{self, shared_bytes, worker_bytes};
use crate::plan::finish::{Finish, Grain};

/// Every prefix of the pictures is one batch, so frames are left over in the buffers from longer and shorter ones.
fn assert_batches_equal_single_frames(context: &Context, recipe: &Recipe, form: Form, pictures: &[Picture]) {
    let passes = recipe.passes().unwrap();
    let renderer = |batch: u32| {
        let program = |pass: &_| {
            let plan = Plan::fitting(pass, &[form], ROOMY)?[0].batched(pass, ROOMY, batch)?;
            Program::new(context, &Arc::new(plan), &Shapes::new())
        };
        let uploads = Uploads::new(context, recipe.source, 0).unwrap();
        Renderer::new(context, &passes.try_map(program).unwrap(), &uploads).unwrap()
    };
    let render = |renderer: &mut Renderer, pictures: &[Picture]| -> Vec<_> {
        let canvases: Vec<_> = pictures.iter().map(|_| Canvas::new(recipe.target, &FramePool::default())).collect();
        renderer.render(&pictures.iter().zip(&canvases).collect::<Vec<_>>(), 0, &|| false).unwrap();
        canvases.iter().map(|canvas| all_samples(&canvas.finish().unwrap())).collect()
    };
    let (mut single, mut batched) = (renderer(1), renderer(pictures.len() as u32));
    let expected: Vec<_> = pictures.chunks(1).flat_map(|picture| render(&mut single, picture)).collect();
    assert!(expected.windows(2).all(|pair| pair[0] != pair[1]), "the pictures must differ");
    for first in [1, 0, pictures.len() - 1] {
        assert!(render(&mut batched, &pictures[first..]) == expected[first..], "{form}, from picture {first}");
    }
}

#[test]
fn networks_give_the_same_bits_in_a_batch() {
    for_seeds(2, 12, |seed| {
        let size = Size::new(23, 17);
        let (model, size) = if seed == 0 { (attentive(2, size), size) } else { random_graph(seed) };
        let recipe = upscaling(&model, size);
        let pictures = [0, 1, 2].map(|seed| still(&noise(recipe.source, seed)));
        forms().into_iter().for_each(|form| assert_batches_equal_single_frames(&CONTEXT, &recipe, form, &pictures));
    });
}

#[test]
fn each_frame_of_a_batch_has_its_own_sources_time_and_grain() {
    let (staged, source) = (Context::simulated(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS), video(22, 10));
    let frames = [0, 1, 2].map(|seed| Source::new(noise(source, seed)));
    let between = |first: usize, time| Picture::between(frames[first].clone(), frames[first + 1].clone(), time);
    let mixed =
        [between(0, 0.25), between(0, 0.5), Picture::still(frames[1].clone()), between(1, 0.125), between(1, 0.9)];
    let target = Format { depth: 8, ..source };
    let fading = Recipe { interpolator: Some(Arc::new(cross_fade(true))), ..conversion(source, target) };
    let grainy = Recipe {
        finish: Finish { grain: Some(Grain::Amount(8.0)), ..Finish::default() },
        ..conversion(source, target)
    };
    let seeded: Vec<_> = (0..8).map(|seed| Picture { seed, ..Picture::still(frames[0].clone()) }).collect();
    for context in [&*CONTEXT, &staged] {
        assert_batches_equal_single_frames(context, &fading, forms()[0], &mixed);
        assert_batches_equal_single_frames(context, &grainy, forms()[0], &seeded);
    }
}

#[test]
fn only_small_frames_on_a_fast_device_with_room_are_batched() {
    let (context, model) = (Context::open(0).unwrap(), compact(16, 64, Size::new(8, 8)));
    let batch = |speed: f64, side: u32, settings: Settings| {
        context.speeds.lock().insert(Form::Half, speed);
        let recipe = upscaling(&model, Size::new(side, side));
        let (passes, devices) = (recipe.passes().unwrap(), [(context.clone(), Form::Half)]);
        let budget = budget::budget(std::slice::from_ref(&context), &passes, &recipe, &settings);
        let plans = crate::gpu::batch::plans(&devices, &passes, budget, &settings).unwrap().remove(0);
        let batch = plans.iter().next().unwrap().batch;
        let workers = budget::workers(&context, &plans, batch, &settings) as u64;
        let bytes = workers * worker_bytes(&plans) + shared_bytes(&recipe, true);
        assert!(batch == 1 || settings.vram.is_none_or(|vram| bytes <= vram), "{bytes} bytes");
        batch
    };
    let plain = Settings::default;
    assert_eq!([batch(2e14, 128, plain()), batch(1e12, 128, plain()), batch(2e13, 512, plain())], [8, 1, 1]);
    assert_eq!(batch(2e14, 128, Settings { expected_frames: Some(1), ..plain() }), 1);
    assert_eq!(batch(2e14, 128, Settings { tile: Some(64), ..plain() }), 1);
    let limited = [16, 128].map(|mebibytes| batch(2e14, 128, Settings { vram: Some(mebibytes << 20), ..plain() }));
    assert!(limited[0] == 1 && (2..8).contains(&limited[1]), "{limited:?}");
}

use super::graphs::{compact, pooled};
use super::*;
use crate::error::ErrorKind;
use crate::gpu::compile::submission_limit;

#[test]
fn tiles_give_the_whole_frames_pixels_at_any_target_size() {
    let source = video(115, 103);
    // Far brighter at the right, so that no tile's own mean is the frame's.
    let mut rng = Rng::with_seed(4);
    let picture = still(&frame(source, |_, x, _| 100 + 6 * x + rng.u32(..150)));
    let form = forms()[0];
    let rounding = if form.half() { 2 } else { 1 };
    for model in [None, Some(compact(3, 8, source.size)), Some(pooled(source.size))] {
        for target in [video(230, 206), video(167, 65)] {
            let recipe = Recipe { stages: model.iter().cloned().map(Arc::new).collect(), ..conversion(source, target) };
            assert!(plan(&recipe, form, Budget { tile: Some(20), ..ROOMY }).last_phase().tiling.window.width < 102);
            let error =
                largest_difference(&render(&recipe, form, Some(20), &picture), &render(&recipe, form, None, &picture));
            assert!(
                error <= rounding,
                "{} nodes, to {}: {error}",
                model.as_ref().map_or(0, |model| model.graph.nodes.len()),
                target.size
            );
        }
    }
}

#[test]
fn an_8k_frame_is_planned_within_128_mib_bindings_and_short_submissions() {
    let size = Size::new(7680, 4320);
    let recipe = upscaling(&compact(17, 64, size), size);
    for form in [Form::Single, Form::Half] {
        let plan = plan(&recipe, form, ROOMY);
        assert!(plan.buffers.iter().all(|&bytes| bytes <= 128 << 20));
        let tiling = &plan.last_phase().tiling;
        let repeated = tiling.len() as f64 * tiling.window.pixels() as f64 / size.pixels() as f64;
        assert!(repeated < 1.25, "margins add {repeated}");
        let limit = submission_limit(&CONTEXT, form).min(1e10);
        for step in plan.steps() {
            let shape = step.class().map(|class| class.candidates(CONTEXT.workgroup_limits())[0]);
            assert!(
                step.dispatches(shape.as_ref(), None, limit)
                    .unwrap()
                    .iter()
                    .all(|dispatch| dispatch.cost <= 1.2 * limit),
                "{}",
                step.describe()
            );
        }
    }
}

#[test]
fn a_memory_limit_is_kept_or_refused() {
    let size = Size::new(1920, 1080);
    let recipe = upscaling(&compact(17, 64, size), size);
    let limited = plan(&recipe, Form::Half, Budget { total: 100 << 20, ..ROOMY });
    assert!((50 << 20..=100 << 20).contains(&limited.bytes()), "{limited}");
    let settings = Settings { vram: Some(1 << 20), ..Settings::default() };
    let refusal = Engine::with_forms(&[(CONTEXT.clone(), Form::Single)], &recipe, &settings).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
}

#[test]
fn running_out_of_memory_leads_to_smaller_tiles_and_the_same_frame() {
    let size = Size::new(200, 150);
    let recipe = upscaling(&compact(2, 32, size), size);
    let picture = still(&noise(recipe.source, 1));
    let cramped = Context::open(0).unwrap();
    cramped.refuse_buffers_over(1 << 20);
    let (engine, mut renderers) =
        Engine::with_forms(&[(cramped, Form::Single)], &recipe, &Settings::default()).unwrap();
    assert!(engine.items(&picture) > 1, "{}", engine.describe());
    assert!(
        largest_difference(
            &render_on(&engine, &mut renderers, &picture),
            &render(&recipe, Form::Single, None, &picture)
        ) <= 1
    );
}

use std::collections::{BTreeMap, HashMap};

use super::graphs::{Builder, compact};
use super::*;
use crate::gpu::run::tune_waves;
use crate::plan::waves;

/// A dense block, whose values share buffers, and then a layer that reaches further.
fn deep(size: Size) -> Model {
    let mut net = Builder::new(3, size);
    let x = net.features(16);
    let x = net.dense_block(x, 16);
    let x = [3, 3, 5, 5].into_iter().fold(x, |x, side| net.conv(x, 16, side));
    net.finish(x)
}

#[test]
fn waves_give_the_same_bits() {
    let size = Size::new(9, if CONTEXT.info().software { 75 } else { 301 });
    for (form, model) in forms().into_iter().flat_map(|form| [(form, deep(size)), (form, compact(5, 16, size))]) {
        let recipe = upscaling(&model, size);
        let (plan, input) = (Arc::new(plan(&recipe, form, ROOMY)), noise(recipe.source, 1));
        let render = |program| {
            let (programs, uploads) =
                (Route::Direct { still: Some(program), between: None }, Uploads::new(&CONTEXT, recipe.source, 0));
            let canvas = Canvas::new(recipe.target, &FramePool::default());
            let mut renderer = Renderer::new(&CONTEXT, &programs, &uploads.unwrap()).unwrap();
            renderer.render(&[(&still(&input), &canvas)], 0, &|| false).unwrap();
            canvas.finish().unwrap()
        };
        let expected = render(Program::new(&CONTEXT, &plan, &Shapes::new()).unwrap());
        let caches = (14..19).map(|power| 1 << power);
        let programs = caches.map(|cache| Program::for_cache(&CONTEXT, &plan, &Shapes::new(), Some(cache)).unwrap());
        let in_waves: Vec<_> = programs.filter(|program| program.cache.is_some()).collect();
        let cache = in_waves.first().and_then(|program| program.cache).expect("some cache has waves");
        in_waves
            .into_iter()
            .for_each(|program| assert_eq!(largest_difference(&render(program), &expected), 0, "{form}"));
        assert!(
            tune_waves::search(&CONTEXT, &plan, &Shapes::new(), &[cache]).unwrap().is_none_or(|found| found == cache)
        );
    }
}

/// The bytes that pass between memory and a cache that drops the row of a block that was used longest ago.
fn memory_traffic(plan: &Plan, cache: u64, in_waves: bool) -> u64 {
    let steps = &plan.last_phase().steps;
    let shapes: Vec<_> = steps.iter().map(|step| step.class().map(|class| class.candidates(GPU)[0])).collect();
    // Each row's last use, and by those its bytes and whether it has been written.
    let (mut used, mut held) = (HashMap::new(), BTreeMap::<u64, (_, u64, bool)>::new());
    let (mut clock, mut filled, mut traffic) = (0, 0, 0);
    for (place, only) in waves::order(steps, &shapes, in_waves.then_some(cache)) {
        let (step, io) = (&steps[place], &steps[place].io);
        let Some((conv, reach)) = step.conv().and_then(|conv| Some((conv, conv.reach(io)?))) else {
            traffic += step.bytes().unwrap();
            continue;
        };
        let unit = conv.class.footprint(&shapes[place].unwrap()).height;
        let band = only.clone().unwrap_or(0..io.size.height);
        let mut tops: Vec<u32> = band.clone().step_by(unit as usize).collect();
        if conv.upwards && only.is_none() {
            tops.reverse();
        }
        let accesses = [(io.input.unwrap(), false), (io.output, true)];
        for (top, (binding, writes)) in tops.into_iter().flat_map(|top| accesses.map(|access| (top, access))) {
            let margin = if writes { 0 } else { reach };
            let rows = top.saturating_sub(margin)..((top + unit).min(band.end) + margin).min(io.size.height);
            let bytes = binding.bytes / u64::from(io.size.height * binding.blocks);
            for row in rows.flat_map(|y| (0..binding.blocks).map(move |block| (binding.span.buffer, block, y))) {
                clock += 1;
                let known = used.insert(row, clock).and_then(|time| held.remove(&time));
                filled += if known.is_none() { bytes } else { 0 };
                traffic += if known.is_none() && !writes { bytes } else { 0 };
                held.insert(clock, (row, bytes, writes || known.is_some_and(|(.., written)| written)));
                while filled > cache {
                    let (_, (_, bytes, written)) = held.pop_first().unwrap();
                    filled -= bytes;
                    traffic += if written { bytes } else { 0 };
                }
            }
        }
    }
    traffic
}

#[test]
fn waves_keep_most_of_a_deep_networks_bytes_in_the_cache() {
    let size = Size::new(1920, 1080);
    let recipe = upscaling(&compact(17, 64, Size::new(8, 8)), size);
    for form in [Form::Matrix(square(16, [32, 32])), Form::Half] {
        let plan = plan(&recipe, form, Budget { buffer: u64::MAX, ..ROOMY });
        let [whole, in_waves] = [false, true].map(|in_waves| memory_traffic(&plan, 32 << 20, in_waves));
        println!("{form}: {} MB whole, {} MB in waves", whole / 1_000_000, in_waves / 1_000_000);
        assert!(in_waves < whole / 2, "{form}: {in_waves} bytes against {whole}");
    }
}

//! The CPU's kernels against the reference evaluator, against the GPU's, and against themselves.

use std::sync::Arc;

use fastrand::Rng;
use fearless_simd::Level;
use rayon::prelude::*;

use super::{Engine, Limits, Processor};
use crate::error::ErrorKind;
use crate::frame::{Channels, Format, Matrix, Pixels, Siting, Size};
use crate::gpu;
use crate::model::{Model, reference};
use crate::plan::Recipe;
use crate::plan::route::Moment;
use crate::plan::tests::graphs::{Builder, attentive, compact, cugan, pooled, random_convolution, random_graph};
use crate::plan::tests::*;

/// One thread for each instruction set that this machine has.
fn processors() -> Vec<Processor> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_avx512().map(fearless_simd::Simd::level),
        best.as_avx2().map(fearless_simd::Simd::level),
        Some(Level::baseline()),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().map(|level| Processor { level, ..Processor::new(Some(1)).unwrap() }).collect()
}

/// Whatever a step does not write is not a number, so any read of it shows.
fn render_on(processor: &Processor, recipe: &Recipe, limits: Limits, pixels: &Pixels) -> Pixels {
    let engine = Engine::new(processor, recipe, limits).unwrap();
    let mut arena = engine.arena().unwrap();
    arena.numbers().fill(f32::NAN);
    engine.render(&mut arena, std::slice::from_ref(pixels), &[Moment::At(0)], 0, &|| false).unwrap()
}

fn render(recipe: &Recipe, tile: Option<u32>, pixels: &Pixels) -> Pixels {
    render_on(&Processor::new(None).unwrap(), recipe, Limits { tile, bytes: None }, pixels)
}

fn assert_matches_reference(model: &Model, size: Size, seed: u64) {
    let input = noise(Format::rgb(size, 16), seed);
    let expected = reference::run(&model.graph, &tensor(&input), None, 0.0);
    for processor in processors() {
        let actual = tensor(&render_on(&processor, &upscaling(model, size), Limits::default(), &input));
        assert_eq!(actual.shape, expected.shape);
        let errors = actual.data.iter().zip(expected.data.iter()).map(|(a, b)| (a - b.clamp(0.0, 1.0)).abs());
        let worst = errors.fold(0.0, f32::max);
        assert!(worst <= 5e-5, "seed {seed}, {}, {size}: wrong by {worst}", processor.instructions());
    }
}

#[test]
fn convolutions_match_the_reference() {
    (0..160).into_par_iter().for_each(|seed| {
        let (model, size) = random_convolution(seed);
        assert_matches_reference(&model, size, seed);
    });
}

#[test]
fn random_graphs_match_the_reference() {
    (0..80).into_par_iter().for_each(|seed| {
        let (model, size) = random_graph(seed);
        assert_matches_reference(&model, size, seed);
    });
}

#[test]
fn blocks_and_bands_leave_no_seam() {
    for size in [Size::new(421, 19), Size::new(67, 83), Size::new(3, 900)] {
        let mut net = Builder::new(5, size);
        let x = net.conv(net.frame, 6, 3);
        let x = net.conv(x, 7, 3);
        let x = net.transposed(x, 3, 4, 2, crate::model::graph::Sides::all(1));
        assert_matches_reference(&net.finish(x), size, 1);
    }
}

#[test]
fn frames_do_not_depend_on_the_threads() {
    let size = Size::new(150, 131);
    let (recipe, pixels) = (upscaling(&pooled(size), size), noise(Format::rgb(size, 16), 1));
    for tile in [None, Some(64)] {
        let [one, three, many] = [1, 3, 16].map(|threads| {
            render_on(&Processor::new(Some(threads)).unwrap(), &recipe, Limits { tile, bytes: None }, &pixels)
        });
        assert_eq!([largest_difference(&one, &three), largest_difference(&one, &many)], [0, 0]);
    }
}

#[test]
fn tiles_give_the_whole_frames_pixels_at_any_target_size() {
    let source = video(115, 103);
    // Far brighter at the right, so that no tile's own mean is the frame's.
    let mut rng = Rng::with_seed(4);
    let pixels = frame(source, |_, x, _| 100 + 6 * x + rng.u32(..150));
    let models = [compact(3, 8, source.size), pooled(source.size), attentive(3, source.size)].map(Arc::new);
    for stages in [&models[..0], &models[..1], &models[1..2], &models[2..], &models[..2]] {
        for target in [video(230, 206), video(167, 65)] {
            let recipe = Recipe { stages: stages.to_vec(), ..conversion(source, target) };
            let error = largest_difference(&render(&recipe, Some(20), &pixels), &render(&recipe, None, &pixels));
            assert!(error <= 1, "{} stages, to {}: {error}", stages.len(), target.size);
        }
    }
}

#[test]
fn memory_is_bounded_by_default_and_a_limit_is_kept_or_refused() {
    let (size, processor) = (Size::new(1920, 1080), Processor::new(Some(16)).unwrap());
    let bytes = |model: &Model, bytes| {
        Engine::new(&processor, &upscaling(model, size), Limits { tile: None, bytes }).map(|engine| engine.bytes())
    };
    let (plain, with_means) = (compact(17, 64, size), cugan());
    assert!(bytes(&plain, None).unwrap() <= 400 << 20);
    assert!(bytes(&with_means, None).unwrap() <= 2 << 30);
    for model in [&plain, &with_means] {
        assert!((50 << 20..=200 << 20).contains(&bytes(model, Some(200 << 20)).unwrap()));
        assert_eq!(bytes(model, Some(1 << 20)).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}

#[test]
fn a_frame_stops_when_it_is_cancelled() {
    let recipe = conversion(video(16, 16), video(32, 32));
    let engine = Engine::new(&processors()[0], &recipe, Limits::default()).unwrap();
    let outcome =
        engine.render(&mut engine.arena().unwrap(), &[noise(recipe.source, 1)], &[Moment::At(0)], 0, &|| true);
    assert_eq!(outcome.err().unwrap().kind(), ErrorKind::Cancelled);
}

/// The GPU's tests hold its conversions to published values.
#[test]
fn every_kind_of_format_is_read_and_written_as_on_the_gpu() {
    use Siting::{Centre, First, Last, Spread};
    let yuv = |matrix, subsampling, siting| Channels::Yuv { matrix, subsampling, siting };
    let format = |channels, depth, full_range, alpha| Format {
        channels,
        full_range,
        alpha,
        ..Format::rgb(Size::new(37, 29), depth)
    };
    let formats = [
        format(yuv(Matrix::Bt601, [1, 1], [Spread; 2]), 8, true, false),
        format(yuv(Matrix::Bt709, [1, 1], [First, Centre]), 10, false, true),
        format(yuv(Matrix::Bt2020, [2, 2], [Last, First]), 8, false, true),
        format(yuv(Matrix::YCgCo, [1, 0], [Centre, Last]), 12, true, false),
        format(Channels::Grey, 16, true, true),
        format(Channels::Rgb, 8, true, true),
        format(yuv(Matrix::Fcc, [0, 0], [Centre; 2]), 9, false, false),
        format(Channels::Grey, 8, false, false),
    ];
    let contexts = gpu::Context::open_chosen(|_| Ok(vec![0])).unwrap();
    formats.par_windows(2).for_each(|pair| {
        let recipe = conversion(pair[0], Format { size: Size::new(51, 43), ..pair[1] });
        let pixels = noise(recipe.source, 1);
        let settings = gpu::Settings { precision: gpu::Precision::F32, ..gpu::Settings::default() };
        let (engine, mut renderers) = gpu::Engine::new(&contexts, &recipe, &settings, super::render_once).unwrap();
        let canvas = engine.canvas();
        renderers[0]
            .render(&[(&gpu::Picture::still(gpu::Source::new(pixels.clone())), &canvas)], 0, &|| false)
            .unwrap();
        let expected = canvas.finish().unwrap();
        for (processor, tile) in processors().iter().zip([None, Some(16), None]) {
            let made = render_on(processor, &recipe, Limits { tile, bytes: None }, &pixels);
            let differing = all_samples(&made).iter().zip(all_samples(&expected)).filter(|(a, b)| **a != *b).count();
            assert!(largest_difference(&made, &expected) <= 1 && differing < 50, "{pair:?}: {differing}");
        }
    });
}

#[test]
fn attention_norms_and_their_kin_match_the_reference() {
    for (seed, (_, model)) in (0..).zip(attention::networks()) {
        assert_matches_reference(&model, attention::SIZE, seed);
    }
}

#[test]
fn tiles_keep_to_the_windows_and_to_the_whole_frames_statistics() {
    for (name, model) in attention::networks() {
        let is_frame_wide = attention::FRAME_WIDE.contains(&name);
        // Those need more than a tile with the widest margins, and no padding, which would hide what wraps around.
        let recipe = upscaling(&model, if is_frame_wide { Size::new(252, 42) } else { Size::new(171, 43) });
        let [whole, tiled] = [None, Some(32)].map(|tile| render(&recipe, tile, &noise(recipe.source, 1)));
        // Of 65,535 levels.
        assert_eq!(largest_difference(&whole, &tiled) > 2, is_frame_wide, "{name}");
    }
}

//! Kernels for devices that are not here must at least be valid, in every backend's language.

use std::collections::HashSet;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::graphs::pooled;
use super::graphs::{compact, cugan, random_convolution, random_graph};
use super::*;
use crate::frame::{Channels, Float, Matrix, Siting};
use crate::gpu::compile::{Variant, parse};
use crate::plan::tests::attention::{SIZE, networks};

/// HLSL has no cooperative matrices.
fn translate(source: &str, matrices: Option<Matrices>) {
    let module = parse(source, matrices).unwrap_or_else(|cause| panic!("{cause}"));
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let info = info.unwrap_or_else(|cause| panic!("{}", cause.emit_to_string(source)));
    let options = spv::Options { lang_version: (1, 6), ..Default::default() };
    assert!(!spv::write_vec(&module, &info, &options, None).unwrap().is_empty());
    let options = msl::Options { lang_version: (3, 1), ..Default::default() };
    if matrices.is_none_or(|matrices| matrices.scalar_pointers) {
        assert!(msl::write_string(&module, &info, &options, &Default::default()).unwrap().0.contains("kernel void"));
    }
    if matrices.is_none() {
        let (mut text, options) =
            (String::new(), hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() });
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None).unwrap();
        assert!(text.contains("numthreads"));
    }
}

#[test]
fn every_kernel_variant_translates_to_spirv_msl_and_hlsl() {
    let size = Size::new(64, 48);
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::First, Siting::Last] };
    let video = Format { channels, full_range: false, alpha: true, ..Format::rgb(size, 10) };
    let mut recipes = vec![(conversion(video, Format { size: Size::new(99, 20), depth: 8, ..video }), 1)];
    let floats = |float| Format { float: Some(float), packed: true, ..Format::rgb(size, 16) };
    let pairs = [[Float::F16, Float::F32], [Float::F32, Float::F16]].map(|pair| pair.map(floats));
    recipes.extend(pairs.map(|[source, target]| (conversion(source, target), 1)));
    recipes.extend([(upscaling(&compact(2, 96, size), size), usize::MAX)]);
    let models = (0..8).map(random_convolution).chain((0..2).map(random_graph));
    recipes.extend(models.map(|(model, size)| (upscaling(&model, size), 1)));

    recipes.push((upscaling(&cugan(), size), 1));

    recipes.extend(networks().iter().map(|(_, model)| (upscaling(model, SIZE), 0)));

    let tiled = Size::new(100, 100);
    recipes.push((upscaling(&pooled(tiled), tiled), 1));

    let moving = Model::new(Kind::Interpolate { any_time: true }, random_convolution(0).0.graph);
    let format = Format::rgb(random_convolution(0).1, 8);
    recipes.push((Recipe { interpolator: Some(Arc::new(moving)), ..conversion(format, format) }, usize::MAX));

    let (nvidia, apple) = (square(16, [32, 32]), Matrices { scalar_pointers: true, ..square(8, [32, 64]) });
    let arc = Matrices { k: 16, f32_sums: true, ..square(8, [8, 32]) };
    let matrices = [nvidia, arc, apple].map(Form::Matrix);
    let (mut seen, mut kinds) = (HashSet::new(), HashSet::new());
    for form in [Form::Single, Form::Half].into_iter().chain(matrices) {
        for (recipe, shapes_to_try) in &recipes {
            let budget = Budget { tile: (recipe.source.size == tiled).then_some(32), ..ROOMY };
            for step in plan(recipe, form, budget).steps() {
                let shapes =
                    step.class().map_or(vec![None], |class| class.candidates(GPU).into_iter().map(Some).collect());
                kinds.insert(std::mem::discriminant(&step.kernel));
                for shape in shapes.into_iter().take(step.class().map_or(1, |_| *shapes_to_try)) {
                    let source = Variant::new(step, form, shape).source().unwrap();
                    if seen.insert(source.clone()) {
                        translate(&source, step.matrices());
                    }
                }
            }
        }
    }
    assert!(kinds.len() >= 11, "some kind of kernel was not reached");
}

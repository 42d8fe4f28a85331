use super::graphs::{Builder, compact, plain, random_convolution, random_graph};
use super::*;
use crate::frame::{Channels, Matrix, Siting};
use crate::model::graph::{Binary, Conv, Filter, Graph, Input, Op, Sides, Unary};
use crate::plan::kernels::step::{Kernel, Step};

#[test]
fn convolutions_match_the_reference() {
    for_seeds(16, 96, |seed| {
        let (model, size) = random_convolution(seed);
        forms().into_iter().for_each(|form| assert_matches_reference(&model, size, form, seed));
    });
}

#[test]
fn random_graphs_match_the_reference() {
    for_seeds(2, 24, |seed| {
        let (model, size) = random_graph(seed);
        forms().into_iter().for_each(|form| assert_matches_reference(&model, size, form, seed));
    });
}

#[test]
fn dense_blocks_are_joined_in_place_and_reuse_their_buffers() {
    let size = Size::new(19, 11);
    let blocks = |count: usize| {
        let mut net = Builder::new(5, size);
        let x = net.features(16);
        let y = (0..count).fold(x, |x, _| net.dense_block(x, 16));
        net.finish(y)
    };
    for form in forms() {
        let [short, long] = [3, 9].map(|count| plan(&upscaling(&blocks(count), size), form, ROOMY));
        assert_eq!(long.steps().filter_map(|step| step.conv()).count(), 9 * 5 + 2);
        let others = |plan: &Plan| plan.steps().filter(|step| matches!(step.kernel, Kernel::Map(_))).count();
        assert_eq!(others(&long), others(&short), "activations, residuals and joins need no kernels\n{long}");
        assert_eq!(long.bytes(), short.bytes());
        assert_matches_reference(&blocks(2), size, form, 0);
    }
}

#[test]
fn a_shuffle_to_rgb_computes_no_fourth_colour_on_matrices() {
    let size = Size::new(19, 7);
    for (form, factor) in forms().into_iter().flat_map(|form| [(form, 4), (form, 8)]) {
        let mut net = Builder::new(4, size);
        let x = net.features(16);
        let detail = net.conv(x, 3 * factor * factor, 3);
        let detail = net.op(Op::PixelShuffle(factor), &[detail]);
        let (detail, base) = (net.scaled(detail, 0.2), net.resize(net.frame, [factor, 1], Filter::Nearest));
        net.op(Op::Binary(Binary::Add), &[detail, base]);
        let model = Model::new(Kind::Upscale { scale: factor }, net.graph);
        let last = plan(&upscaling(&model, size), form, ROOMY).steps().filter_map(|step| step.class()).last().unwrap();
        assert_eq!(last.blocks * form.lanes(), factor * factor * if form.matrices().is_some() { 3 } else { 4 });
        for_seeds(1, 4, |shape| assert_matches_reference(&model, size, form, shape));
    }
}

#[test]
fn a_small_layer_applies_the_scales_of_an_excitation_to_its_weights() {
    let size = Size::new(20, 10);
    for_seeds(2, 8, |seed| {
        let mut net = Builder::new(seed, size);
        let x = net.features([40, 64][seed as usize % 2]);
        let x = net.excite(x);
        let small = net.conv_like(x, 32, [2, 2], Conv { stride: [2, 2], ..plain(0) });
        let small = net.excite(small);
        let large = net.transposed(small, net.shape(x).channels, 2, 2, Sides::default());
        let sum = net.op(Op::Binary(Binary::Add), &[x, large]);
        let model = net.finish(sum);
        for form in forms() {
            let plan = plan(&upscaling(&model, size), form, ROOMY);
            let is_product =
                |step: &&Step| matches!(step.kernel, Kernel::Map(_)) && step.io.channels > 3 && step.io.size.width > 1;
            assert_eq!(plan.steps().filter(is_product).count(), 0, "{plan}");
            assert_matches_reference(&model, size, form, seed);
        }
    });
}

#[test]
fn a_vector_too_large_for_f16_is_applied_in_f32() {
    let size = Size::new(12, 6);
    let mut net = Builder::new(5, size);
    let x = net.features(16);
    let mean = net.op(Op::GlobalMean, &[x]);
    let mean = net.op(Op::Unary(Unary::Sigmoid), &[mean]);
    let huge = net.scaled(mean, 1e6);
    let y = net.conv(x, 16, 3);
    let tiny = net.scaled(y, 1e-6);
    let product = net.op(Op::Binary(Binary::Mul), &[tiny, huge]);
    let model = net.finish(product);
    forms().into_iter().for_each(|form| assert_matches_reference(&model, size, form, 0));
}

#[test]
fn every_shape_gives_the_same_bits() {
    let size = Size::new(35, 37);
    let recipe = upscaling(&compact(2, if CONTEXT.info().software { 16 } else { 192 }, size), size);
    let input = noise(recipe.source, 1);
    for form in forms() {
        let first = render_shaped(&recipe, form, 0, &input);
        for_seeds(2, 15, |choice| {
            let other = render_shaped(&recipe, form, choice as usize + 1, &input);
            assert_eq!(largest_difference(&first, &other), 0, "{form}, shape {choice}");
        });
    }
}

#[test]
fn the_matrix_kernel_works_whatever_size_the_subgroups_turn_out_to_have() {
    for form in forms() {
        let Form::Matrix(own @ Matrices { subgroup: [_, real], .. }) = form else { continue };
        let size = Size::new(21, 9);
        for subgroup in [[real / 2, real], [real * 2, real * 2], [real, real * 4], [8, 64]] {
            assert_matches_reference(&compact(2, 16, size), size, Form::Matrix(Matrices { subgroup, ..own }), 0);
        }
    }
}

/// Shows the first frame moved left by `300.3 * time` pixels, plus nothing of the second.
fn panning() -> Model {
    let mut graph = Graph::default();
    let [frame, time] = [Input::Frame(0), Input::Time].map(|input| graph.push("input", Op::Input(input), &[]));
    let flow = graph.with_constant("flow", Binary::Mul, time, &[600.6, 0.0]);
    // Read at many places, so that it is stored.
    let flow = graph.push("smooth", Op::Warp, &[flow, flow]);
    graph.push("warp", Op::Warp, &[frame, flow]);
    Model::new(Kind::Interpolate { any_time: true }, graph)
}

#[test]
fn flows_and_positions_stay_exact_across_a_4k_frame() {
    let format = Format::rgb(Size::new(4096, 2), 8);
    let stripes = Source::new(frame(format, |_, x, _| x % 2 * 250));
    let recipe = Recipe { interpolator: Some(Arc::new(panning())), ..conversion(format, format) };
    for form in forms() {
        let picture = Picture::between(stripes.clone(), stripes.clone(), 0.5);
        let row = samples(&render(&recipe, form, None, &picture), 0);
        assert!(row[..3790].chunks(2).all(|pair| pair == [75, 175]), "{form}: {:?}", &row[3780..3790]);
    }
}

pub(super) fn cross_fade(any_time: bool) -> Model {
    let mut graph = Graph::default();
    let [first, second] = [Input::Frame(0), Input::Frame(1)].map(|input| graph.push("input", Op::Input(input), &[]));
    let time = if any_time { graph.push("time", Op::Input(Input::Time), &[]) } else { graph.constant("half", &[0.5]) };
    let change = graph.push("change", Op::Binary(Binary::Sub), &[second, first]);
    let change = graph.push("part", Op::Binary(Binary::Mul), &[change, time]);
    graph.push("fade", Op::Binary(Binary::Add), &[first, change]);
    Model::new(Kind::Interpolate { any_time }, graph)
}

#[test]
fn interpolation_reaches_its_time_directly_by_halves_and_before_upscaling() {
    let format = Format::rgb(Size::new(50, 37), 8);
    let shifted = |offset: u32| frame(format, move |plane, x, y| x + y + 9 * plane as u32 + offset);
    let picture = Picture::between(Source::new(shifted(0)), Source::new(shifted(80)), 0.375);
    let form = forms()[0];
    let plain = conversion(format, format);
    let upscaled = Recipe { source: format, ..upscaling(&compact(1, 8, format.size), format.size) };
    for (recipe, tolerance) in [(plain, 0), (upscaled, 128)] {
        let expected = render(&recipe, form, None, &still(&shifted(30)));
        for (any_time, tile) in [(true, None), (false, None), (false, Some(16))] {
            let recipe = Recipe { interpolator: Some(Arc::new(cross_fade(any_time))), ..recipe.clone() };
            let error = largest_difference(&render(&recipe, form, tile, &picture), &expected);
            assert!(error <= tolerance, "any time: {any_time}, tile: {tile:?}: wrong by {error}");
        }
    }
}

#[test]
fn colours_that_no_rgb_holds_survive_chained_passes() {
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::Centre; 2] };
    let format = Format { channels, full_range: false, ..Format::rgb(Size::new(16, 8), 8) };
    let flat = |luma: u32| frame(format, move |plane, _, _| [luma, 20, 235][plane]);
    let picture = Picture::between(Source::new(flat(170)), Source::new(flat(250)), 0.25);
    let recipe = Recipe { interpolator: Some(Arc::new(cross_fade(false))), ..conversion(format, format) };
    assert_eq!(largest_difference(&render(&recipe, forms()[0], None, &picture), &flat(190)), 0);
}

//! RIFE's wrapping, on networks so small that the right frame is known exactly.

use super::{ImportOptions, Kind, Model, Tensor, from_parts, reference};

/// How far the picture moves to the right from one frame to the next.
const MOTION: f32 = 4.0;
const SIZE: (usize, usize) = (40, 9);

/// A ramp, on which bilinear sampling is exact.
fn moved(distance: f32) -> Tensor {
    let (width, height) = SIZE;
    let sample = |i: usize| ((i % width) as f32 - distance + (i / width) as f32) / 100.0;
    Tensor::new([3, height, width], (0..3 * width * height).map(sample).collect::<Vec<_>>())
}

fn param(layers: &[&str]) -> Vec<u8> {
    format!("7767517\n{} 99\n{}\n", layers.len(), layers.join("\n")).into_bytes()
}

/// A kernel's tag, then its weights and bias.
fn bin(values: &[f32]) -> Vec<u8> {
    bytemuck::cast_slice(&[&[0.0], values].concat()).to_vec()
}

/// Layers that measure the motion from the two frames' difference, in the pixels that they see.
/// On the ramp that is `(first - second) / slope`, so it halves when the frames do.
const MEASURE: [&str; 4] = [
    "BinaryOp difference 2 1 first second difference 0=1",
    "Padding margin 1 1 first wider 3=1 4=1",
    "Convolution slope 1 1 wider slope 0=1 1=2 11=1 5=1 6=6",
    "BinaryOp motion 2 1 difference slope motion 0=3",
];
/// The bias keeps the padding, where there is no slope, from dividing by zero.
const SLOPE: [f32; 7] = [-1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1e-9];

pub(super) fn one_network() -> [Vec<u8>; 2] {
    let inputs = ["Input a 0 1 first", "Input b 0 1 second", "Input t 0 1 time"];
    let rest = [
        "Convolution flow 1 1 motion flow 0=2 1=1 6=6",
        "BinaryOp remaining 1 1 time remaining 0=7 1=1 2=1",
        "BinaryOp ahead 2 1 flow time ahead 0=2",
        "UnaryOp back 1 1 ahead back 0=1",
        "BinaryOp onward 2 1 flow remaining onward 0=2",
        "rife.Warp from_first 2 1 first back from_first",
        "rife.Warp from_second 2 1 second onward from_second",
        // Not weighted by time, so that a wrong flow cannot cancel out.
        "Eltwise out 2 1 from_first from_second out 0=1 -23301=2,0.1,0.9",
    ];
    [param(&[&inputs[..], &MEASURE, &rest].concat()), [bin(&SLOPE), bin(&[1.0, 0.0, 0.0, 0.0, 0.0, 0.0])].concat()]
}

/// The context is the warped frame itself, and the fusion a blend of the two contexts.
fn three_networks(two_channel_flow: bool) -> Vec<Vec<u8>> {
    let mut kernel = vec![0.0; if two_channel_flow { 6 } else { 12 }];
    kernel[0] = -0.5;
    kernel.get_mut(6).into_iter().for_each(|weight| *weight = 0.5);
    let flow = format!("Convolution flow 1 1 motion flow 0={} 1=1 6={}", kernel.len() / 3, kernel.len());
    let flownet = param(&[&["Input a 0 1 first", "Input b 0 1 second"][..], &MEASURE, &[&flow]].concat());
    let negate = if two_channel_flow { "UnaryOp n 1 1 given flow 0=1" } else { "Noop n 1 1 given flow" };
    let contextnet = param(&["Input a 0 1 frame", "Input b 0 1 given", negate, "rife.Warp w 2 1 frame flow f1"]);
    let inputs = ["img0", "img1", "flow", "3", "7"].map(|blob| format!("Input {blob} 0 1 {blob}"));
    let blend = "Eltwise out 2 1 3 7 output 0=1 -23301=2,0.1,0.9";
    let fusionnet = param(&inputs.iter().map(String::as_str).chain([blend]).collect::<Vec<_>>());
    vec![flownet, [bin(&SLOPE), bin(&kernel)].concat(), contextnet, Vec::new(), fusionnet, Vec::new()]
}

/// With the flow at full size and at half size, away from the edges.
pub(super) fn assert_follows_the_motion(model: &Model, time: f32) {
    for graph in [&model.graph, model.half_flow.as_ref().unwrap()] {
        let (between, expected) =
            (reference::run(graph, &moved(0.0), Some(&moved(MOTION)), time), moved(MOTION * time));
        assert_eq!(between.shape, expected.shape);
        let is_inside = |i: &usize| (6..SIZE.0 - 6).contains(&(i % SIZE.0)) && i / SIZE.0 % SIZE.1 < SIZE.1 - 3;
        for i in (0..expected.data.len()).filter(is_inside) {
            assert!((between.data[i] - expected.data[i]).abs() < 1e-4, "{} at {i}", between.data[i]);
        }
    }
}

#[test]
fn one_network_finds_any_time() {
    let model = from_parts(&one_network(), &ImportOptions::default()).unwrap();
    assert_eq!(model.kind, Kind::Interpolate { any_time: true });
    assert_follows_the_motion(&model, 0.25);
    assert_follows_the_motion(&model, 0.6);
}

#[test]
fn numbered_inputs_may_be_declared_in_any_order() {
    let [param, weights] = one_network();
    let param =
        String::from_utf8(param).unwrap().replace("a 0 1 first\nInput b 0 1 second", "b 0 1 second\nInput a 0 1 first");
    let param = param.replace(" first", " in0").replace(" second", " in1").replace(" time", " in2");
    assert_follows_the_motion(&from_parts(&[param.into_bytes(), weights], &ImportOptions::default()).unwrap(), 0.25);
}

#[test]
fn three_networks_become_one_graph() {
    for two_channel_flow in [false, true] {
        let model = from_parts(&three_networks(two_channel_flow), &ImportOptions::default()).unwrap();
        assert_eq!(model.kind, Kind::Interpolate { any_time: false });
        assert_follows_the_motion(&model, 0.5);
    }
}

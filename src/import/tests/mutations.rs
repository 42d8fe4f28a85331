//! Seeded damage to valid files of each format. The result may be an error or a model, but never a
//! panic, and a model must run: the reference checks every index that a kernel would not.

use super::{ImportOptions, Model, file, fixture, frame, from_parts, reference, rife};
use crate::error::ErrorKind;
use crate::frame::Size;
use crate::import::read_parts;
use crate::model::shape;

const ROUNDS: u64 = 400;

const NUMBERS: [&str; 12] = ["0", "1", "2", "3", "-1", "17", "-233", "4096", "65536", "4294967295", "1e30", "nan"];

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    let end = (at + random.usize(1..=12)).min(bytes.len());
    match random.u8(..10) {
        0 => bytes.truncate(at + 1),
        1 => _ = bytes.drain(at.max(1)..end),
        2 => _ = bytes.splice(at..at, bytes[at..end].to_vec()),
        3 => bytes[at..end].fill(0xFF),
        4 => bytes[at] = random.u8(..),
        5 => bytes[at] ^= 1 << random.u8(..8),
        6 => bytes[at] = random.u8(..6),
        // Numbers in text, and small binary ones, where a change is likeliest to leave the file readable.
        kind => match (at..bytes.len()).find(|&i| bytes[i].is_ascii_digit() || (1..8).contains(&bytes[i])) {
            Some(i) if bytes[i] < 8 => bytes[i] = random.u8(..8),
            Some(i) if kind == 7 => _ = bytes.splice(i..=i, NUMBERS[random.usize(..NUMBERS.len())].bytes()),
            Some(i) => bytes[i] = random.digit(10) as u8,
            None => {}
        },
    }
}

fn run_if_small(model: &Model) {
    let shapes = shape::infer(&model.graph, Size::new(3, 2)).expect("a model takes frames of any size");
    if shapes.iter().map(|shape| u64::from(shape.channels) * shape.extent().pixels()).sum::<u64>() < 20_000 {
        reference::run(&model.graph, &frame(3, 2), Some(&frame(3, 2)), 0.5);
    }
    file::from_bytes(&file::to_bytes(model).unwrap()).expect("what imports also converts");
}

fn survives(name: &str, parts: &[Vec<u8>]) {
    let mut refused = 0;
    for seed in 0..ROUNDS {
        let (mut random, mut parts) = (fastrand::Rng::with_seed(seed), parts.to_vec());
        for _ in 0..random.usize(1..=2) {
            let part = if random.u8(..4) == 0 { parts.len() - 1 } else { 0 };
            mutate(&mut parts[part], &mut random);
        }
        let attempt = || from_parts(&parts, &ImportOptions::default()).map(|model| run_if_small(&model));
        if let Err(error) = std::panic::catch_unwind(attempt).unwrap_or_else(|_| panic!("{name}, seed {seed}")) {
            assert_eq!(error.kind(), ErrorKind::Model, "{name}, seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!(0 < refused && refused < ROUNDS, "{name}: {refused} of {ROUNDS} refused, so one outcome is untested");
}

fn fixtures_survive(names: &[&str]) {
    names.iter().for_each(|name| survives(name, &read_parts(&fixture(name)).unwrap()));
}

#[test]
fn ncnn() {
    fixtures_survive(&["ncnn/layers.param"]);
    survives("RIFE", &rife::one_network());
}

#[test]
fn pytorch() {
    fixtures_survive(&["torch/compact-legacy.pth", "torch/compact-views.pth", "torch/compact-deflated.pth"]);
}

#[test]
fn safetensors() {
    fixtures_survive(&["torch/compact-f16.safetensors", "converted/v1-layers.safetensors"]);
}

#[test]
fn onnx() {
    fixtures_survive(&["onnx/pointwise.onnx", "onnx/channels-last.onnx", "onnx/self-padding-opset11.onnx"]);
    fixtures_survive(&["onnx/attention-dynamo.onnx"]);
}

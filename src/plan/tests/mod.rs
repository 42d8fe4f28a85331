//! Frames, networks and recipes for the tests of both executors.

pub(crate) mod attention;
pub(crate) mod graphs;

use std::sync::Arc;

use fastrand::Rng;

use super::Recipe;
use crate::frame::{Channels, Format, Matrix, Pixels, Siting, Size};
use crate::model::graph::Tensor;
use crate::model::{Kind, Model};

pub(crate) fn video(width: u32, height: u32) -> Format {
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::First; 2] };
    Format { channels, full_range: false, alpha: true, ..Format::rgb(Size::new(width, height), 10) }
}

pub(crate) fn frame(format: Format, mut sample: impl FnMut(usize, u32, u32) -> u32) -> Pixels {
    let plane = |plane: usize| {
        let Size { width, height } = format.plane_size(plane);
        let samples = (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).map(|(x, y)| sample(plane, x, y));
        samples.flat_map(|sample| sample.to_le_bytes().into_iter().take(format.sample_bytes())).collect()
    };
    Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
}

pub(crate) fn noise(format: Format, seed: u64) -> Pixels {
    let mut rng = Rng::with_seed(seed);
    frame(format, |_, _, _| rng.u32(..1 << format.depth))
}

pub(crate) fn samples(pixels: &Pixels, plane: usize) -> Vec<u32> {
    let samples = pixels.rows(plane).flat_map(|row| row.chunks(pixels.format.sample_bytes()));
    samples.map(|bytes| bytes.iter().rev().fold(0, |sample, &byte| sample << 8 | u32::from(byte))).collect()
}

pub(crate) fn all_samples(pixels: &Pixels) -> Vec<u32> {
    (0..pixels.format.planes()).flat_map(|plane| samples(pixels, plane)).collect()
}

pub(crate) fn largest_difference(a: &Pixels, b: &Pixels) -> u32 {
    all_samples(a).into_iter().zip(all_samples(b)).map(|(a, b)| a.abs_diff(b)).max().unwrap()
}

pub(crate) fn tensor(pixels: &Pixels) -> Tensor {
    let (Size { width, height }, peak) = (pixels.format.size, ((1u32 << pixels.format.depth) - 1) as f32);
    let values: Vec<f32> = all_samples(pixels).into_iter().map(|sample| sample as f32 / peak).collect();
    Tensor::new([3, height as usize, width as usize], values)
}

pub(crate) fn conversion(source: Format, target: Format) -> Recipe {
    Recipe::new(source, target, Vec::new())
}

/// From 16-bit RGB to 16-bit RGB at the model's own scale.
pub(crate) fn upscaling(model: &Model, size: Size) -> Recipe {
    let Kind::Upscale { scale } = model.kind else { panic!("not an upscaler") };
    let target = Format::rgb(Size::new(size.width * scale, size.height * scale), 16);
    Recipe { stages: vec![Arc::new(model.clone())], ..conversion(Format::rgb(size, 16), target) }
}

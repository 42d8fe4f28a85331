//! Packed frames, floats and strides, on the CPU's kernels and on the GPU's.

use half::f16;
use upframe::{Channels, FrameFormat, Layout, Plane, PlaneMut, Sample};

use super::clip::{frame_bytes, job, render, yuv420};
use crate::common::Scratch;

const DEVICES: [&str; 2] = ["cpu", "software"];
const DEEP: Sample = Sample::Bits(16);

/// Odd, so that rows end inside a word.
fn format(layout: Layout) -> FrameFormat {
    let mut format = FrameFormat::new(37, 21, layout);
    format.colour.full_range = Some(true);
    format
}

/// In tiles, the last of which is narrower.
fn resized(device: &str, model: &str, layout: Layout, frame: &[u8]) -> Vec<u8> {
    let options = serde_json::json!({ "model": model, "scale": 2, "device": device, "tile": 24, "precision": "f32" });
    render(&job(format(layout), &options.to_string()).filter(1).unwrap(), format(layout), frame, 0)
}

fn interleaved(planar: &[u8], channels: usize, bytes: usize) -> Vec<u8> {
    let plane = planar.len() / channels;
    let pixel = |at: usize| (0..channels).flat_map(move |channel| &planar[channel * plane + at..][..bytes]);
    (0..plane).step_by(bytes).flat_map(pixel).copied().collect()
}

/// Middling 16-bit levels, so that no result is clipped.
fn levels(layout: Layout) -> Vec<u16> {
    let (mut random, mut deep) = (fastrand::Rng::with_seed(1), layout);
    deep.sample = DEEP;
    (0..frame_bytes(format(deep)) / 2).map(|_| random.u16(24000..40000)).collect()
}

fn encoded(values: impl Iterator<Item = f32>, sample: Sample) -> Vec<u8> {
    let bytes = |value: f32| match sample {
        Sample::F32 => value.to_le_bytes().to_vec(),
        Sample::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
        Sample::Bits(8) => vec![(value * 255.0).round() as u8],
        _ => ((value * 65535.0).round() as u16).to_le_bytes().to_vec(),
    };
    values.flat_map(bytes).collect()
}

fn decoded(bytes: &[u8], sample: Sample) -> Vec<f32> {
    match sample {
        Sample::F32 => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        Sample::F16 => bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&bytes| f32::from(u16::from_le_bytes(bytes)) / 65535.0).collect(),
    }
}

#[test]
fn packed_frames_give_the_samples_of_planar_ones() {
    let rgb = |sample| Layout::planar(Channels::Rgb, sample);
    let grey = Layout::planar(Channels::Grey, Sample::F32).with_alpha();
    for (planar, bytes) in [(rgb(Sample::Bits(8)), 1), (rgb(DEEP), 2), (rgb(Sample::F16).with_alpha(), 2), (grey, 4)] {
        let frame = encoded(levels(planar).into_iter().map(|level| f32::from(level) / 65535.0), planar.sample);
        let (mut packed, channels) = (planar, format(planar).planes());
        packed.packed = true;
        for device in DEVICES {
            let expected = interleaved(&resized(device, "lanczos", planar, &frame), channels, bytes);
            let made = resized(device, "lanczos", packed, &interleaved(&frame, channels, bytes));
            assert!(made == expected, "{packed:?} on {device}");
        }
    }
}

#[test]
fn floats_give_the_values_of_deep_integers() {
    let scratch = Scratch::new();
    let shader = "//!HOOK CHROMA\n//!BIND HOOKED\nvec4 hook() { return HOOKED_tex(HOOKED_pos).yxzw; }\n";
    std::fs::write(scratch.path("swap.glsl"), shader).unwrap();
    let shader = scratch.path("swap.glsl").into_os_string().into_string().unwrap();
    // The chroma of floats is centred on zero.
    let centred = |values: Vec<f32>, luma: usize| {
        values.into_iter().enumerate().map(move |(at, value)| if at < luma { value } else { value - 32768.0 / 65535.0 })
    };
    let values = Vec::from_iter(levels(yuv420(DEEP)).into_iter().map(|level| f32::from(level) / 65535.0));
    for (device, model) in [("cpu", "lanczos"), ("software", "lanczos"), ("software", &shader)] {
        let deep = resized(device, model, yuv420(DEEP), &encoded(values.iter().copied(), DEEP));
        // Half a 16-bit level, and a few roundings to f16's 11 bits.
        for (sample, limit) in [(Sample::F32, 1e-5), (Sample::F16, 1e-3)] {
            let made = resized(device, model, yuv420(sample), &encoded(centred(values.clone(), 37 * 21), sample));
            let errors = decoded(&made, sample).into_iter().zip(centred(decoded(&deep, DEEP), 74 * 42));
            let error = errors.map(|(made, expected)| (made - expected).abs()).max_by(f32::total_cmp).unwrap();
            assert!(error < limit, "{sample:?} through {model} on {device}: {error}");
        }
    }
}

#[test]
fn floats_keep_what_lies_beyond_black_and_white_and_lose_what_is_no_number() {
    let layout = Layout::packed(Channels::Rgb, Sample::F32);
    let frame = encoded([1.5, -0.25, f32::NAN].into_iter().cycle().take(37 * 21 * 3), Sample::F32);
    for device in DEVICES {
        let made = decoded(&resized(device, "lanczos", layout, &frame), Sample::F32);
        let mut errors = made.iter().zip([1.5, -0.25, 0.0].iter().cycle()).map(|(made, expected)| made - expected);
        assert!(errors.all(|error| error.abs() < 1e-4), "{device}: {:?}", &made[..3]);
    }
}

#[test]
fn padding_between_rows_is_neither_read_nor_written() {
    let format = FrameFormat::new(2, 2, Layout::planar(Channels::Grey, Sample::Bits(8)));
    let filter = job(format, r#"{"model": "lanczos", "size": "3x2"}"#).filter(1).unwrap();
    let mut output = [1; 8];
    let source = [Plane { bytes: &[50, 50, 255, 90, 90], stride: 3 }];
    filter.render(0, &[&source], &mut [PlaneMut { bytes: &mut output, stride: 5 }]).unwrap();
    assert_eq!(output, [50, 50, 50, 1, 1, 90, 90, 90]);
}

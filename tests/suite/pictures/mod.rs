//! Picture files of every kind, against the scene that `tests/data/pictures/generate.py` drew in them.

mod animations;
mod metadata;
mod pages;
mod refusals;
mod stills;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::{Run, Scratch};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/pictures").join(name)
}

/// Doubles the size with a plain resampler. `input` is a name in the scratch folder, or else a sample.
fn double(scratch: &Scratch, input: &str, arguments: &str) -> Command {
    let mut command = scratch.upframe(&format!("-m lanczos -s 2 --device cpu --progress none -y {arguments}"));
    command.arg(if sample(input).exists() && !scratch.path(input).exists() { sample(input) } else { input.into() });
    command
}

/// RGBA from 0 to 1, at a place from 0 to 1.
fn scene(u: f64, v: f64) -> [f64; 4] {
    [0.2 + 0.6 * u, 0.2 + 0.6 * v, 0.8 - 0.6 * u * v, 1.0 - 0.8 * u]
}

fn opaque_scene(u: f64, v: f64) -> [f64; 4] {
    let [red, green, blue, _] = scene(u, v);
    [red, green, blue, 1.0]
}

/// A PNG, as the `png` crate reads it.
struct Picture {
    info: png::Info<'static>,
    /// RGBA from 0 to 1.
    pixels: Vec<[f64; 4]>,
}

impl Picture {
    fn read(path: impl AsRef<Path>) -> Self {
        let mut decoder = png::Decoder::new(BufReader::new(File::open(path).unwrap()));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        let samples: Vec<f64> = match frame.bit_depth {
            png::BitDepth::Sixteen => {
                bytes.as_chunks().0.iter().map(|&pair| f64::from(u16::from_be_bytes(pair)) / 65535.0).collect()
            }
            _ => bytes.iter().map(|&byte| f64::from(byte) / 255.0).collect(),
        };
        let rgba = |pixel: &[f64]| match *pixel {
            [grey] => [grey, grey, grey, 1.0],
            [grey, alpha] => [grey, grey, grey, alpha],
            [red, green, blue] => [red, green, blue, 1.0],
            _ => pixel.try_into().unwrap(),
        };
        Self { info: reader.info().clone(), pixels: samples.chunks(frame.color_type.samples()).map(rgba).collect() }
    }

    /// Any picture, as FFmpeg's own decoders read it.
    fn through_ffmpeg(scratch: &Scratch, name: &str) -> Self {
        scratch
            .ffmpeg(&format!("-i {name} -frames:v 1 -pix_fmt rgba -sws_flags +full_chroma_int+accurate_rnd read.png"))
            .succeeds();
        Self::read(scratch.path("read.png"))
    }

    fn size(&self) -> (u32, u32) {
        self.info.size()
    }

    fn at(&self, x: u32, y: u32) -> [f64; 4] {
        self.pixels[(y * self.info.width + x) as usize]
    }

    /// The mean error in 8-bit levels, over black or over white, whichever is worse.
    fn error(&self, expected: impl Fn(f64, f64) -> [f64; 4]) -> f64 {
        let (width, height) = self.size();
        let over = |background: f64| {
            let shown = |pixel: [f64; 4], channel: usize| pixel[channel] * pixel[3] + background * (1.0 - pixel[3]);
            let error = |(x, y): (u32, u32)| {
                let right = expected((f64::from(x) + 0.5) / f64::from(width), (f64::from(y) + 0.5) / f64::from(height));
                (0..3).map(|channel| (shown(self.at(x, y), channel) - shown(right, channel)).abs()).sum::<f64>()
            };
            let places = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
            places.map(error).sum::<f64>() / f64::from(3 * width * height) * 255.0
        };
        over(0.0).max(over(1.0))
    }

    #[track_caller]
    fn shows(&self, expected: impl Fn(f64, f64) -> [f64; 4], name: &str) {
        let error = self.error(expected);
        assert!(error <= 3.0, "{name} is off by {error:.1} levels");
    }
}

/// Each file's tags as ExifTool reads them, by group and name, such as `IFD0:Make`.
fn tags(scratch: &Scratch, files: &str) -> Vec<Value> {
    let json = scratch.command("exiftool", &format!("-json -n -a -G1 {files}")).succeeds().text();
    serde_json::from_str(&json).unwrap()
}

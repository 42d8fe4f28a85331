//! Real models on the device, against the pictures that other runtimes made.
//!
//! `UPFRAME_TEST_ROWS` is `all`, or a comma-separated list of texts to look for in the manifest's
//! rows, such as `realcugan/,rife-v4.6`. Either runs its rows on every kernel path, or on those in
//! `UPFRAME_TEST_PATHS` (`f32,portable,matrix,cpu,onnx`). Unset, the CPU runs every row, and the others a share that
//! suits a software device. `onnx` is our export of the model, in onnxruntime.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{fixture, pictures, synthetic};
use crate::common::{Run, Scratch, psnr, skip, test_data};

/// Names a Python that has onnxruntime.
const PYTHON: &str = "UPFRAME_TEST_ONNXRUNTIME";

#[derive(Clone, Copy, PartialEq)]
enum Kernels {
    F32,
    Portable,
    Matrix,
    Cpu,
    Onnx,
}

impl Kernels {
    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::Portable => "portable",
            Self::Matrix => "matrix",
            Self::Cpu => "cpu",
            Self::Onnx => "onnx",
        }
    }

    fn options(self) -> String {
        match self {
            Self::F32 => "--device 0 --precision f32".to_owned(),
            Self::Cpu => "--device cpu".to_owned(),
            _ => format!("--device 0 --kernels {}", self.name()),
        }
    }

    fn is_exact(self) -> bool {
        matches!(self, Self::F32 | Self::Cpu | Self::Onnx)
    }

    /// One picture from one input, or from two at a time between them.
    fn run(self, model: &Path, inputs: &[PathBuf], time: Option<f64>) -> (u32, Vec<u8>) {
        match time {
            _ if self == Self::Onnx => onnxruntime(model, inputs, time.unwrap_or(0.0)),
            Some(time) => interpolate(model, inputs, time, &self.options()),
            None => upscale(model, &inputs[0], &self.options()),
        }
    }

    /// Those asked for, or else all that the first device has.
    fn to_test() -> Vec<Self> {
        let devices = Scratch::new().upframe("devices --json").succeeds().text();
        let first: serde_json::Value = serde_json::from_str(devices.lines().next().unwrap()).unwrap();
        let is_wanted = |kernels: &Self| match std::env::var("UPFRAME_TEST_PATHS") {
            Ok(paths) => paths.split(',').any(|path| path == kernels.name()),
            Err(_) if *kernels == Self::Onnx => {
                std::env::var(PYTHON).inspect_err(|_| skip(&format!("{PYTHON} is not set"))).is_ok()
            }
            Err(_) => *kernels != Self::Matrix || !first["matrix"].is_null(),
        };
        [Self::F32, Self::Portable, Self::Matrix, Self::Cpu, Self::Onnx].into_iter().filter(is_wanted).collect()
    }
}

/// Whether a line is among the rows asked for; `None` if none are asked for.
fn is_asked_for(line: &str) -> Option<bool> {
    let rows = std::env::var("UPFRAME_TEST_ROWS").ok()?;
    Some(rows == "all" || rows.split(',').any(|text| line.contains(text)))
}

/// The outcomes of a test's comparisons.
#[derive(Default)]
struct Results {
    count: usize,
    faults: Vec<String>,
}

impl Results {
    /// Prints past the harness's capture, so that the figures of a passing run can be seen.
    fn report(&mut self, passed: bool, line: String) {
        writeln!(std::io::stderr().lock(), "{} {line}", if passed { "pass" } else { "FAIL" }).unwrap();
        self.count += 1;
        self.faults.extend((!passed).then_some(line));
    }

    /// `by_default` is how many comparisons there must have been, unless rows or paths were asked for.
    fn finish(self, by_default: usize) {
        assert!(self.faults.is_empty(), "{:#?}", self.faults);
        if ["UPFRAME_TEST_ROWS", "UPFRAME_TEST_PATHS"].iter().all(|name| std::env::var_os(name).is_none()) {
            assert_eq!(self.count, by_default, "the number of comparisons");
        } else if self.count == 0 {
            skip("UPFRAME_TEST_ROWS and UPFRAME_TEST_PATHS match none of its rows");
        }
    }
}

fn largest_difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

fn upscale(model: &Path, input: &Path, options: &str) -> (u32, Vec<u8>) {
    let scratch = Scratch::new();
    scratch.upframe(&format!("-o out.png {options} -m")).args([model, input]).succeeds();
    pictures::read(&scratch.path("out.png"))
}

/// The frame at 1/2 or 1/4 of the way between two.
fn interpolate(model: &Path, inputs: &[PathBuf], time: f64, options: &str) -> (u32, Vec<u8>) {
    let scratch = Scratch::new();
    for (number, input) in inputs.iter().enumerate() {
        fs::copy(input, scratch.path(format!("in{number}.png"))).unwrap();
    }
    fs::create_dir(scratch.path("out")).unwrap();
    let arguments = format!("in%d.png -o out/%d.png --fps {}x --scene-threshold off {options}", 1.0 / time);
    scratch.upframe(&arguments).arg("--interp-model").arg(model).succeeds();
    pictures::read(&scratch.path("out").join(&super::names_in(&scratch.path("out"))[1]))
}

fn onnxruntime(model: &Path, inputs: &[PathBuf], time: f64) -> (u32, Vec<u8>) {
    let scratch = Scratch::new();
    scratch.upframe("convert -o m.onnx").arg(model).succeeds();
    let frames: Vec<_> = inputs.iter().map(|input| pictures::read(input)).collect();
    let (width, pixels) = (frames[0].0, frames[0].1.len() / 3);
    let planes = frames.iter().flat_map(|(_, rgb)| (0..3).flat_map(|channel| rgb[channel..].iter().step_by(3)));
    let numbers: Vec<f32> = planes.map(|&level| f32::from(level) / 255.0).collect();
    fs::write(scratch.path("in"), bytemuck::cast_slice(&numbers)).unwrap();
    let mut command = scratch.command(std::env::var_os(PYTHON).unwrap(), "");
    command.arg(fixture("run_onnx.py")).args(["m.onnx", "in", &width.to_string(), &time.to_string()]);
    let made: Vec<f32> = bytemuck::pod_collect_to_vec(&command.succeeds().stdout);
    let level = |index: usize| (made[index % 3 * made.len() / 3 + index / 3] * 255.0).round() as u8;
    (width * (made.len() / 3 / pixels).isqrt() as u32, (0..made.len()).map(level).collect())
}

struct Row<'a> {
    model: &'a str,
    inputs: Vec<PathBuf>,
    parameters: &'a str,
    output: PathBuf,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str, folder: &Path) -> Self {
        let [model, inputs, parameters, output, _] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let inputs = inputs.split(',').map(|input| folder.join(input)).collect();
        Self { model, inputs, parameters, output: folder.join(output) }
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.split(';').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The model's path, once whatever the row needs has been made in `scratch`.
    fn prepare(&self, models: &Path, scratch: &Scratch) -> PathBuf {
        let (original, made) = (models.join(self.model), scratch.path(self.model.replace(['/', '.'], "-")));
        if let Some(checksum) = self.parameter("bin_sha256") {
            if !made.exists() {
                synthetic::copy_with_hashed_weights(&original.join("flownet.param"), &made.join("flownet.param"));
                assert_eq!(format!("{:x}", Sha256::digest(fs::read(made.join("flownet.bin")).unwrap())), checksum);
            }
            made
        } else if self.model.contains("models-pro") && self.parameter("range") == Some("0-1") {
            scratch.upframe("convert -y --range 0-1 -o").args([&made, &original]).succeeds();
            made
        } else {
            original
        }
    }

    /// An odd-sized picture for each kind of graph in f32, and for one of each family on the fast
    /// paths. A software device spends seconds compiling each graph's kernels.
    fn is_in_default_share(&self, kernels: Kernels) -> bool {
        let on_every_path = ["v3-x2", "pro-up3x-no-denoise-narrow", "v4.6-synthetic"];
        let in_f32 =
            ["v3-x3", "plus-anime", "nose", "se-up2x-no", "se-up4x", "spanx2", "kendata", "v3.1", "v4/", "v4.26"];
        let output = self.output.to_string_lossy();
        let is_among = |names: &[&str]| names.iter().any(|name| output.contains(name));
        // Of all the rows, this one suffers most from an inexact activation.
        let is_delicate = output.contains("spanx2_ch48/cartoon");
        kernels == Kernels::Cpu
            || is_delicate
            || output.contains("67x45")
                && self.parameter("t").is_none_or(|time| (time == "0.5") == self.model.ends_with("v3.1"))
                && (is_among(&on_every_path) || kernels.is_exact() && is_among(&in_f32))
    }
}

/// By default, `in_f32` rows run in f32, of which `on_every_path` also run on the fast paths.
fn check_rows(family: &str, [in_f32, on_every_path]: [usize; 2], levels_in_f32: u8) {
    let (Some(models), Some(folder)) = (test_data("models"), test_data("reference")) else { return };
    let manifest = fs::read_to_string(folder.join("manifest.tsv")).unwrap();
    let lines: Vec<_> = manifest.lines().filter(|line| line.starts_with(family)).collect();
    assert!(!lines.is_empty(), "the manifest has no {family} rows");
    let (scratch, paths, mut results) = (Scratch::new(), Kernels::to_test(), Results::default());
    for line in &lines {
        let row = Row::parse(line, &folder);
        for &kernels in paths.iter().filter(|&&path| is_asked_for(line).unwrap_or(row.is_in_default_share(path))) {
            let model = row.prepare(&models, &scratch);
            let actual = kernels.run(&model, &row.inputs, row.parameter("t").map(|time| time.parse().unwrap()));
            let expected = pictures::read(&row.output);
            assert_eq!(actual.0, expected.0, "the width of {line}");
            let (ratio, largest) = (psnr(&actual.1, &expected.1), largest_difference(&actual.1, &expected.1));
            let passed = match kernels {
                Kernels::F32 => largest <= levels_in_f32,
                Kernels::Cpu | Kernels::Onnx => largest <= 1,
                Kernels::Portable | Kernels::Matrix => ratio >= 50.0,
            };
            let (name, picture) = (kernels.name(), row.output.strip_prefix(folder.join("outputs")).unwrap().display());
            results.report(passed, format!("{name:<8} {ratio:5.1} dB, off by {largest}: {picture} ({})", row.model));
        }
    }
    let count = |&kernels: &Kernels| match kernels {
        Kernels::Cpu => lines.len(),
        Kernels::F32 | Kernels::Onnx => in_f32,
        Kernels::Portable | Kernels::Matrix => on_every_path,
    };
    results.finish(paths.iter().map(count).sum());
}

#[test]
fn real_esrgan_rows() {
    check_rows("realesrgan/", [3, 1], 1);
}

#[test]
fn real_cugan_rows() {
    check_rows("realcugan/", [4, 1], 1);
}

#[test]
fn other_rows() {
    check_rows("other/", [3, 1], 1);
}

#[test]
fn rife_rows() {
    check_rows("rife/", [4, 1], 2);
}

/// Three pictures of different tone side by side, or stacked. It is long enough that no tile sees
/// all of it even with the widest margin, and thin enough to be quick.
fn write_strip(inputs: &Path, path: &Path, upright: bool) {
    let parts = ["astronaut-96x72", "cartoon-64x48", "cat-67x45"]
        .map(|name| pictures::read(&inputs.join(format!("{name}.png"))));
    let row = |y: usize| {
        parts.iter().flat_map(move |(width, samples)| samples.chunks(3).skip(y * *width as usize).take(*width as usize))
    };
    let rows: Vec<Vec<&[u8]>> = (20..36).map(|y| row(y).collect()).collect();
    let (length, thickness) = (rows[0].len(), rows.len());
    let (width, height) = if upright { (thickness, length) } else { (length, thickness) };
    let pixel = |i: usize| if upright { rows[i % width][i / width] } else { rows[i / width][i % width] };
    pictures::write(
        path,
        width as u32,
        height as u32,
        &(0..width * height).flat_map(pixel).copied().collect::<Vec<_>>(),
    );
}

#[test]
fn tiles_match_the_whole_frame() {
    let (Some(models), Some(inputs)) = (test_data("models"), test_data("reference/inputs")) else { return };
    let (scratch, paths, mut results) = (Scratch::new(), Kernels::to_test(), Results::default());
    let cases = [
        ("realesrgan/realesr-animevideov3-x3.param", true),
        ("realesrgan/realesrgan-plus-anime-x4.param", true),
        ("realcugan/models-se/up2x-no-denoise.param", true),
        ("realesrgan/realesrgan-plus-x4.param", false),
        ("realcugan/models-pro/up3x-no-denoise.param", false),
        ("realcugan/models-se/up4x-conservative.param", false),
        ("other/spanx2_ch48.param", false),
        ("onnx/attention-opset20.onnx", true),
        ("onnx/self-padding-opset17.onnx", true),
        ("onnx/resizes.onnx", false),
        ("onnx/upscaler-opset13.onnx", false),
        ("ncnn/layers.param", false),
    ];
    for (index, (name, is_in_default_share)) in cases.into_iter().enumerate() {
        write_strip(&inputs, &scratch.path("in.png"), index % 2 == 1);
        let by_default = |kernels| kernels == Kernels::Cpu || is_in_default_share && kernels == paths[0];
        let is_run =
            |&&kernels: &&Kernels| kernels != Kernels::Onnx && is_asked_for(name).unwrap_or(by_default(kernels));
        for kernels in paths.iter().filter(is_run) {
            let model =
                if name.starts_with("onnx/") || name.starts_with("ncnn/") { fixture(name) } else { models.join(name) };
            let mut tiled = scratch.upframe(&format!("in.png -o out.png -y --tile 128 {} -m", kernels.options()));
            tiled.arg(&model).env("UPFRAME_LOG", "debug").succeeds().says("2 tiles of");
            let (_, whole) = upscale(&model, &scratch.path("in.png"), &kernels.options());
            let ratio = psnr(&pictures::read(&scratch.path("out.png")).1, &whole);
            results.report(ratio >= 55.0, format!("{:<8} {ratio:5.1} dB tiled: {name}", kernels.name()));
        }
    }
    results.finish(5 + 12);
}

#[test]
fn rife_is_closer_to_the_true_frame_than_a_cross_fade() {
    let (Some(models), Some(folder)) = (test_data("models"), test_data("reference/inputs")) else { return };
    let [first, second, middle] = ["0", "1", "true-t0.5"].map(|name| folder.join(format!("bunny-128x96-{name}.png")));
    let [a, b, truth] = [&first, &second, &middle].map(|path| pictures::read(path).1);
    let fade = psnr(&a.iter().zip(b).map(|(a, b)| a.midpoint(b)).collect::<Vec<_>>(), &truth);
    let (inputs, mut results) = ([first, second], Results::default());
    for model in ["rife/rife-v4", "rife/rife-v3.1"]
        .into_iter()
        .filter(|model| is_asked_for(model).unwrap_or(model.ends_with("v4")))
    {
        for options in ["", "--half-flow"] {
            let ratio = psnr(&interpolate(&models.join(model), &inputs, 0.5, options).1, &truth);
            results.report(ratio > fade, format!("{ratio:.1} dB against a cross-fade's {fade:.1}: {model} {options}"));
        }
    }
    results.finish(2);
}

/// Each family of upscalers on generated weights, so with no test data, and the operators that the real models lack:
/// groups, dilation, luma, unshuffles and the rest.
#[test]
fn tiny_models_match_their_own_runtimes() {
    let file = fs::read(fixture("expected.safetensors")).unwrap();
    let (expectations, scratch) = (safetensors::SafeTensors::deserialize(&file).unwrap(), Scratch::new());
    let (paths, mut results) = (Kernels::to_test(), Results::default());
    for (name, scale) in [
        ("ncnn/layers.param", 2),
        ("onnx/attention-opset20.onnx", 3),
        ("onnx/channels-last.onnx", 2),
        ("onnx/espcn.onnx", 3),
        ("onnx/pointwise.onnx", 1),
        ("onnx/resizes.onnx", 2),
        ("onnx/self-padding-opset17.onnx", 1),
        ("onnx/srcnn.onnx", 1),
        ("onnx/upscaler-opset13.onnx", 2),
        ("torch/cugan-2x-fast.safetensors", 2),
        ("torch/realesrgan-1x.safetensors", 1),
        ("torch/compact-ema.pth", 2),
        ("torch/span.safetensors", 2),
    ] {
        let tensor = expectations.tensor(name).unwrap();
        let (height, width) = (tensor.shape()[1], tensor.shape()[2]);
        let level = |i: usize| {
            let bytes = tensor.data().as_chunks().0[i % 3 * height * width + i / 3];
            (half::f16::from_le_bytes(bytes).to_f32() * 255.0).round() as u8
        };
        let expected: Vec<u8> = (0..3 * height * width).map(level).collect();

        let (width, height) = (width / scale, height / scale);
        let sample = |(c, x, y): (usize, usize, usize)| (37 * x + 101 * y + 53 * c + 7 * x * y) as u8;
        let frame: Vec<u8> = (0..3 * height * width).map(|i| sample((i % 3, i / 3 % width, i / 3 / width))).collect();
        pictures::write(&scratch.path("in.png"), width as u32, height as u32, &frame);
        for &kernels in paths.iter().filter(|&&kernels| is_asked_for(name).unwrap_or(kernels.is_exact())) {
            let (_, actual) = kernels.run(&fixture(name), &[scratch.path("in.png")], None);
            let (ratio, largest) = (psnr(&actual, &expected), largest_difference(&actual, &expected));
            let passed = if kernels.is_exact() { largest <= 1 } else { ratio >= 48.0 };
            results.report(passed, format!("{:<8} {ratio:5.1} dB, off by {largest}: {name}", kernels.name()));
        }
    }
    results.finish(13 * paths.iter().filter(|kernels| kernels.is_exact()).count());
}

/// A RIFE network whose weights say that everything moves four pixels to the right, so it needs no test data.
#[test]
fn a_tiny_rife_puts_a_moving_picture_where_its_flow_says() {
    const LAYERS: [&str; 12] = [
        "Input a 0 1 in0",
        "Input b 0 1 in1",
        "Input t 0 1 in2",
        "Concat both 2 1 in0 in1 both",
        "Convolution flow 1 1 both flow 0=2 1=1 5=1 6=12",
        "BinaryOp remaining 1 1 in2 remaining 0=7 1=1 2=1",
        "BinaryOp ahead 2 1 flow in2 ahead 0=2",
        "UnaryOp back 1 1 ahead back 0=1",
        "BinaryOp onward 2 1 flow remaining onward 0=2",
        "rife.Warp first 2 1 in0 back first",
        "rife.Warp second 2 1 in1 onward second",
        "Eltwise out 2 1 first second out0 0=1 -23301=2,0.3,0.7",
    ];
    let scratch = Scratch::new();
    fs::write(scratch.path("flownet.param"), format!("7767517\n{} 99\n{}\n", LAYERS.len(), LAYERS.join("\n"))).unwrap();
    // The kernel's tag, its twelve weights, and the bias that is the flow.
    let weights = [&[0.0f32; 13][..], &[4.0, 0.0]].concat();
    fs::write(scratch.path("flownet.bin"), bytemuck::cast_slice(&weights)).unwrap();

    let moved = |by: usize| -> Vec<u8> {
        (0..32 * 8 * 3).map(|i| ((i / 3 % 32 + 4 - by) * 53 + i / 96 * 17 + i % 3 * 80) as u8).collect()
    };
    let inputs = [0, 4].map(|by| {
        let path = scratch.path(format!("{by}.png"));
        pictures::write(&path, 32, 8, &moved(by));
        path
    });
    let inside = |samples: &[u8]| -> Vec<u8> { samples.chunks(96).flat_map(|row| &row[12..84]).copied().collect() };
    for kernels in Kernels::to_test() {
        let (_, actual) = kernels.run(&scratch.path("flownet.param"), &inputs, Some(0.25));
        assert!(largest_difference(&inside(&actual), &inside(&moved(1))) <= 1, "{}", kernels.name());
    }
}

//! Colour under transparent pixels never shows. These tests need no `ffmpeg` program.

use std::f64::consts::PI;
use std::fs::{self, File};
use std::io::BufReader;

use png::{BitDepth, ColorType};

use crate::common::{Run, Scratch};

/// In 8-bit levels, whatever the file's depth.
type Rgba = [f64; 4];

const RED: [f64; 3] = [220.0, 40.0, 40.0];
const GREEN: [f64; 3] = [0.0, 255.0, 0.0];

/// Doubles with a pass that sharpens hard, so that it rings at any false edge.
const SHADER: &str = "//!HOOK MAIN\n//!BIND HOOKED\n//!WIDTH HOOKED.w 2 *\n//!HEIGHT HOOKED.h 2 *\n\
                      vec4 hook() { return 3.0 * HOOKED_texOff(0) - HOOKED_texOff(2) - HOOKED_texOff(-2); }\n";

/// An interpolator that knows that everything moves 8 pixels to the right.
const INTERPOLATOR: &str = "7767517\n11 99\nInput a 0 1 first\nInput b 0 1 second\nInput t 0 1 time\n\
    BinaryOp both 2 1 first second both 0=0\nConvolution flow 1 1 both flow 0=2 1=1 5=1 6=6\n\
    BinaryOp ahead 2 1 flow time ahead 0=2\nUnaryOp back 1 1 ahead back 0=1\n\
    BinaryOp onward 2 1 flow ahead onward 0=1\n\
    rife.Warp from_first 2 1 first back from_first\nrife.Warp from_second 2 1 second onward from_second\n\
    Eltwise out 2 1 from_first from_second out 0=1 -23301=2,0.5,0.5\n";

#[derive(PartialEq)]
struct Picture {
    width: usize,
    pixels: Vec<Rgba>,
}

impl Picture {
    fn new(width: usize, height: usize, pixel: impl Fn(f64, f64) -> Rgba) -> Self {
        Self { width, pixels: (0..width * height).map(|at| pixel((at % width) as f64, (at / width) as f64)).collect() }
    }

    fn height(&self) -> usize {
        self.pixels.len() / self.width
    }

    fn write(&self, scratch: &Scratch, name: &str, colour: ColorType, depth: BitDepth) {
        let file = File::create(scratch.path(name)).unwrap();
        let mut encoder = png::Encoder::new(file, self.width as u32, self.height() as u32);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        let channels: &[usize] = if colour == ColorType::Rgba { &[0, 1, 2, 3] } else { &[0, 3] };
        let levels = self.pixels.iter().flat_map(|pixel| channels.iter().map(|&channel| pixel[channel].round() as u8));
        let bytes: Vec<u8> = levels.flat_map(|level| vec![level; depth as usize / 8]).collect();
        encoder.write_header().unwrap().write_image_data(&bytes).unwrap();
    }

    fn save(&self, scratch: &Scratch, name: &str) {
        self.write(scratch, name, ColorType::Rgba, BitDepth::Eight);
    }

    fn read(scratch: &Scratch, name: &str) -> Self {
        let mut reader =
            png::Decoder::new(BufReader::new(File::open(scratch.path(name)).unwrap())).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut bytes).unwrap();
        let level = |bytes: &[u8]| f64::from(u16::from_be_bytes([bytes[0], bytes[bytes.len() - 1]])) / 257.0;
        let levels: Vec<f64> = bytes.chunks(info.bit_depth as usize / 8).map(level).collect();
        let pixels = levels.chunks(info.color_type.samples()).map(|samples| match *samples {
            [grey] => [grey, grey, grey, 255.0],
            [grey, alpha] => [grey, grey, grey, alpha],
            [red, green, blue] => [red, green, blue, 255.0],
            _ => samples.try_into().unwrap(),
        });
        Self { width: info.width as usize, pixels: pixels.collect() }
    }

    fn over(&self, background: f64) -> Self {
        let shown = |&[red, green, blue, alpha]: &Rgba| {
            let [red, green, blue] = [red, green, blue].map(|level| background + (level - background) * alpha / 255.0);
            [red, green, blue, 255.0]
        };
        Self { width: self.width, pixels: self.pixels.iter().map(shown).collect() }
    }

    /// Resizes the rows with Lanczos, and makes them the columns.
    fn resized_and_turned(&self, width: usize) -> Self {
        let ratio = self.width as f64 / width as f64;
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
        Self::new(self.height(), width, |row, column| {
            let centre = (column + 0.5) * ratio - 0.5;
            let distances =
                (centre as i32 - 16..centre as i32 + 16).map(|x| (x, (f64::from(x) - centre) / ratio.max(1.0)));
            let taps = distances.filter(|(_, distance)| distance.abs() < 3.0).map(|(x, distance)| {
                let x = x.clamp(0, self.width as i32 - 1) as usize;
                (sinc(distance) * sinc(distance / 3.0), self.pixels[row as usize * self.width + x])
            });
            let taps: Vec<_> = taps.collect();
            let total: f64 = taps.iter().map(|(weight, _)| weight).sum();
            [0, 1, 2, 3].map(|channel| taps.iter().map(|(weight, pixel)| weight * pixel[channel]).sum::<f64>() / total)
        })
    }

    /// The mean distance from `source`, as a viewer shows both over this background.
    fn error(&self, source: &Self, background: f64) -> f64 {
        let expected = source.over(background).resized_and_turned(self.width).resized_and_turned(self.height());
        let pairs = self.over(background).pixels.into_iter().zip(expected.pixels);
        let distances =
            pairs.flat_map(|(a, b)| [0, 1, 2].map(|channel| (a[channel] - b[channel].clamp(0.0, 255.0)).abs()));
        distances.sum::<f64>() / (3 * self.pixels.len()) as f64
    }

    #[track_caller]
    fn assert_shows(&self, source: &Self, case: &str) {
        let errors = [0.0, 255.0].map(|background| self.error(source, background));
        println!("{case}: off by {errors:.2?} over black and white");
        assert!(errors.iter().all(|&error| error <= 3.0), "{case}: off by {errors:.1?} over black and white");
    }

    /// Asserts that all pixels with an alpha of 64 or more have this colour.
    #[track_caller]
    fn assert_has_no_halo(&self, colour: [f64; 3], case: &str) {
        let visible = self.pixels.iter().filter(|pixel| pixel[3] >= 64.0);
        let distances = visible.flat_map(|pixel| [0, 1, 2].map(|channel| (pixel[channel] - colour[channel]).abs()));
        let halo = distances.reduce(f64::max).expect("something is visible");
        println!("{case}: a halo of {halo:.1}");
        assert!(halo <= 12.0, "{case}: a halo of {halo:.1} levels");
    }
}

/// A red disc with a hard edge, this far from the left.
fn disc(centre: f64, [red, green, blue]: [f64; 3], alpha: f64) -> Picture {
    let inside = move |x: f64, y: f64| (x - centre).hypot(y - 15.0) < 10.0;
    Picture::new(64, 32, |x, y| if inside(x, y) { [RED[0], RED[1], RED[2], 255.0] } else { [red, green, blue, alpha] })
}

/// Opaque stripes beside a faint shadow, a veil that fades out, and holes that hide something.
fn scene(hidden: impl Fn(f64, f64) -> f64) -> Picture {
    Picture::new(120, 32, |x, y| match (x / 12.0 + y / 20.0) as u32 % 4 {
        0 => [230.0, 128.0 + (100.0 * (y / 3.0).sin()).round(), 2.0 * x, 255.0],
        1 => [0.0, 0.0, 0.0, 20.0],
        2 => [40.0, 200.0, 250.0, 8.0 * y + 1.0],
        _ => [hidden(x, y), hidden(y, x), 255.0 - hidden(x, y), 0.0],
    })
}

fn with_models() -> Scratch {
    let scratch = Scratch::new();
    fs::write(scratch.path("s.glsl"), SHADER).unwrap();
    fs::write(scratch.path("i.param"), INTERPOLATOR).unwrap();
    // The kernel's tag, its six weights, and the flow as its bias.
    let weights = [0f32, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 8.0, 0.0];
    fs::write(scratch.path("i.bin"), weights.map(f32::to_le_bytes).concat()).unwrap();
    scratch
}

fn upscaled(scratch: &Scratch, input: &str, options: &str) -> Picture {
    scratch.upframe(&format!("{input} -o out.png -y {options}")).succeeds();
    Picture::read(scratch, "out.png")
}

#[test]
fn a_hidden_or_barely_visible_colour_leaves_no_halo() {
    let scratch = with_models();
    for (alpha, options) in [
        (0.0, "-m lanczos -s 2"),
        (0.0, "-m lanczos -s 0.5"),
        (0.0, "-m lite -s 2"),
        (0.0, "-m lite -s 1"),
        (0.0, "-m s.glsl -s 2"),
        (1.0, "-m lite -s 2"),
    ] {
        let source = disc(20.0, GREEN, alpha);
        source.save(&scratch, "in.png");
        let output = upscaled(&scratch, "in.png", options);
        output.assert_has_no_halo(RED, options);
        output.assert_shows(&source, options);
    }
}

#[test]
fn hidden_colour_changes_nothing_and_nor_do_tiles() {
    let scratch = with_models();
    let source = scene(|_, _| 0.0);
    source.save(&scratch, "a.png");
    scene(|x, y| (37.0 * x + 11.0 * x * y) % 256.0).save(&scratch, "b.png");
    for options in ["-m lanczos -s 2", "-m lite -s 2"] {
        let [a, b] = ["a.png", "b.png"].map(|input| upscaled(&scratch, input, options));
        assert!(a == b, "{options}");
        a.assert_shows(&source, options);
        let tiled = upscaled(&scratch, "b.png", &format!("{options} --tile 60"));
        let pairs = a.pixels.as_flattened().iter().zip(tiled.pixels.as_flattened());
        assert!(pairs.map(|(whole, tiled)| (whole - tiled).abs()).all(|distance| distance <= 1.0), "{options}");
    }
}

#[test]
fn grey_and_deep_pictures_have_no_halo() {
    let scratch = Scratch::new();
    for (layout, depth, colour) in [
        (ColorType::GrayscaleAlpha, BitDepth::Eight, [RED[0]; 3]),
        (ColorType::GrayscaleAlpha, BitDepth::Sixteen, [RED[0]; 3]),
        (ColorType::Rgba, BitDepth::Sixteen, RED),
    ] {
        disc(20.0, GREEN, 0.0).write(&scratch, "in.png", layout, depth);
        upscaled(&scratch, "in.png", "-m lanczos -s 2").assert_has_no_halo(colour, &format!("{layout:?} {depth:?}"));
    }
}

#[test]
fn subsampled_video_has_no_halo() {
    let scratch = Scratch::new();
    disc(20.0, GREEN, 0.0).save(&scratch, "in.png");
    for scale in [1, 2] {
        scratch.upframe(&format!("in.png -o out.mkv -y -m lanczos -s {scale} -c ffv1 --pix-fmt yuva420p")).succeeds();
        upscaled(&scratch, "out.mkv", "-m lanczos -s 2").assert_has_no_halo(RED, &format!("yuva420p at {scale}x"));
    }
}

#[test]
fn without_alpha_a_picture_is_over_white_and_a_video_over_black() {
    let (scratch, source) = (Scratch::new(), disc(20.0, GREEN, 0.0));
    source.save(&scratch, "in.png");
    for options in ["-m lanczos -s 1", "-m lanczos -s 2", "-m lite -s 2"] {
        upscaled(&scratch, "in.png", &format!("{options} --pix-fmt rgb24")).assert_shows(&source.over(255.0), options);
    }
    for (output, background) in [("flat.jpg", 255.0), ("flat.mkv -c ffv1 --pix-fmt yuv444p", 0.0)] {
        scratch.upframe(&format!("in.png -m lanczos -s 2 -o {output}")).succeeds();
        upscaled(&scratch, &output[..8], "-m lanczos -s 1").assert_shows(&source.over(background), output);
    }
}

#[test]
fn alpha_moves_with_the_colour_between_frames() {
    let (scratch, middle) = (with_models(), disc(20.0, GREEN, 0.0));
    disc(16.0, GREEN, 0.0).save(&scratch, "0.png");
    disc(24.0, [0.0, 0.0, 255.0], 0.0).save(&scratch, "1.png");
    // In one pass, and chained with an upscaler.
    for (index, options) in ["", "-m lanczos -s 2", "-m lanczos -s 2 --pix-fmt rgb24"].into_iter().enumerate() {
        scratch
            .upframe(&format!(
                "%d.png -o {index}/%d.png --fps 2x --interp-model i.param --scene-threshold off {options}"
            ))
            .succeeds();
        let between = Picture::read(&scratch, &format!("{index}/1.png"));
        if options.contains("rgb24") {
            between.assert_shows(&middle.over(255.0), options);
        } else {
            between.assert_has_no_halo(RED, options);
            assert!(between.error(&middle, 255.0) < 1.5, "{options}: the disc has a ghost");
        }
    }
}

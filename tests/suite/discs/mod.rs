//! From discs, tapes and phones to files that look right, on sources whose truth is known.

mod fields;
mod outputs;
mod recipes;
mod resuming;
mod shape;
mod tones;
mod tracks;

use crate::common::{Outcome, Run, Scratch};

const WIDTH: usize = 192;
const HEIGHT: usize = 128;
const MPEG2: &str = "-c:v mpeg2video -q:v 3 -g 12 -bf 2";
const FLAGGED: &str = "-c:v mpeg2video -q:v 3 -g 12 -bf 2 -flags +ilme+ildct";

/// Writes grey frames of 192x128 from a function of the frame's number, x and y.
fn draw(scratch: &Scratch, name: &str, rate: &str, frames: usize, level: impl Fn(usize, usize, usize) -> f64) {
    let mut bytes = format!("YUV4MPEG2 W{WIDTH} H{HEIGHT} F{rate} Ip A1:1 C420mpeg2\n").into_bytes();
    for number in 0..frames {
        bytes.extend(b"FRAME\n");
        bytes.extend((0..WIDTH * HEIGHT).map(|at| level(number, at % WIDTH, at / WIDTH).round() as u8));
        bytes.extend([128; WIDTH * HEIGHT / 2]);
    }
    std::fs::write(scratch.path(name), bytes).unwrap();
}

/// A disc that crosses a panning background, under eight blocks that spell the picture's number. That is in
/// Gray's code, since a block that blinks at every field cannot be told from stripes.
fn scene(number: usize, x: usize, y: usize) -> f64 {
    if y < 16 {
        return if (number ^ number >> 1) >> (x / 24) & 1 == 1 { 200.0 } else { 40.0 };
    }
    let (time, x, y) = (number as f64, x as f64, y as f64);
    let inside = (20.0 - (x - (time * 3.0) % 192.0).hypot(y - 70.0)).clamp(0.0, 1.0);
    inside * 220.0 + (1.0 - inside) * (100.0 + 40.0 * ((x + 1.5 * time) / 9.0).sin() * (y / 13.0).cos())
}

/// The number of each frame of a `scene`. It fails on a frame whose lines disagree, which is combed.
fn numbers(scratch: &Scratch, file: &str) -> Vec<usize> {
    let number = |(index, frame): (usize, &[u8])| {
        let [one, other]: [usize; 2] =
            [6, 7].map(|y| (0..8).map(|bit| usize::from(frame[y * WIDTH + 24 * bit + 12] > 120) << bit).sum());
        assert_eq!(one, other, "frame {index} of {file} is combed");
        (0..8).fold(0, |number, shift| number ^ one >> shift)
    };
    scratch.decode(file, "gray").chunks(WIDTH * HEIGHT).enumerate().map(number).collect()
}

/// To `out.mkv`, at the same size and without loss.
fn plainly(scratch: &Scratch, arguments: &str) -> Outcome {
    scratch.upframe(&format!("{arguments} -o out.mkv -y -m lanczos -s 1 -c ffv1 --device cpu")).succeeds()
}

fn video(scratch: &Scratch, file: &str, entries: &str) -> String {
    scratch.probe(file, "v:0", &format!("stream={entries}")).remove(0)
}

/// Normal noise of deviation 1.
fn noise(number: usize, x: usize, y: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(((number * HEIGHT + y) * WIDTH + x) as u64);
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

fn mean(samples: &[u8]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample)).sum::<f64>() / samples.len() as f64
}

//! Awkward files of every kind, through the program.

mod broadcasts;
mod captions;
pub mod cases;
mod check;
mod cuts;
mod encoders;
mod facts;
mod faults;
mod pictures;
mod shapes;
mod sound;
mod streams;
mod valid;

use std::process::Command;

use cases::case;
use facts::Facts;

use crate::common::{Outcome, Run, Scratch};

/// Doubles the size with a plain resampler. `input` is a file in the scratch folder, or else a case.
fn upscale(scratch: &Scratch, input: &str, arguments: &str) -> Command {
    let mut command = scratch.upframe(&format!("-m lanczos -s 2 --progress none {arguments}"));
    command.arg(if scratch.path(input).exists() { input.into() } else { case(input) });
    command
}

/// Upscales a case to `output`, and asserts that only these kinds of thing are lost on the way.
#[track_caller]
fn loses_only(kinds: &[&str], input: &str, output: &str, arguments: &str) -> (Outcome, Facts) {
    let scratch = Scratch::new();
    let outcome = upscale(&scratch, input, &format!("-o {output} {arguments}")).succeeds();
    let after = Facts::of(&scratch.path(output));
    let faults = check::faults(&Facts::of(&case(input)), &after);
    let mut lost: Vec<_> = faults.iter().filter_map(|fault| fault.split(':').next()).collect();
    lost.dedup();
    assert_eq!(lost, kinds, "{input} to {output} {arguments}: {faults:#?}");
    (outcome, after)
}

#[track_caller]
fn loses_nothing(input: &str, output: &str, arguments: &str) -> (Outcome, Facts) {
    loses_only(&[], input, output, arguments)
}

/// ffmpeg's input options for a moving 64x48 picture.
fn moving(seconds: f64, rate: u32) -> String {
    format!("-f lavfi -i testsrc2=s=64x48:r={rate}:d={seconds}")
}

/// The number of samples that a file's sound track of this number decodes to.
fn samples(scratch: &Scratch, file: &str, track: usize) -> usize {
    scratch.ffmpeg(&format!("-i {file} -map 0:a:{track} -ac 1 -f u8 -")).succeeds().stdout.len()
}

/// Copies a case into the scratch folder, changed on the way.
fn damage(scratch: &Scratch, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(case(name)).unwrap();
    change(&mut bytes);
    std::fs::write(scratch.path(name), bytes).unwrap();
}

//! Kills a job at random, spoils one of its files or its input, and resumes it.
//!
//! `UPFRAME_DRILL_ROUNDS` sets the number of rounds. Each round's seed is its number.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use fastrand::Rng;

use super::{Fault, KILL, edited};
use crate::common::{Outcome, Run, Scratch};

const JOB: &str = "in.mkv -o out.mkv -m lanczos -c ffv1 --chunk-frames 3 --progress json";
const OLDER: &[u8] = b"an older output";

#[test]
fn every_round_ends_in_the_right_frames_or_a_refusal() {
    let rounds = std::env::var("UPFRAME_DRILL_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 9, "-c:v rawvideo -c:a flac");
    let inputs = [scratch.read("in.mkv"), edited(&scratch.read("in.mkv"), 8)].map(|input| {
        scratch.write("in.mkv", &input);
        (input, scratch.right_frames())
    });
    assert_ne!(inputs[0].1, inputs[1].1);
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in 0..rounds {
        *counts.entry(round(seed, &inputs)).or_default() += 1;
    }
    assert_eq!(counts.values().sum::<u32>(), rounds as u32);
    if rounds > 6 {
        writeln!(std::io::stderr(), "{counts:#?}").unwrap();
    }
}

/// Gives what was done, and how it ended. `inputs` are two videos, each with its right frames.
fn round(seed: u64, inputs: &[(Vec<u8>, String); 2]) -> String {
    let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new());
    scratch.write("in.mkv", &inputs[0].0);
    let (is_planned, replaces) = (random.u8(..4) == 0, random.u8(..4) == 0);
    let job = if replaces { format!("{JOB} -y") } else { JOB.to_owned() };
    if replaces {
        scratch.write("out.mkv", OLDER);
    }
    if is_planned {
        scratch.upframe(&format!("plan {job}")).succeeds();
    }
    // These calls on the work folder reach from just after its first file to just after the output's rename.
    let call = random.u32(if is_planned { 8..70 } else { 22..78 });
    let killed = scratch.upframe(&job).fault("any", "out.mkv.upframe", KILL, call..call + 1).outcome();
    assert_eq!(killed.status, None, "seed {seed}: {}", killed.stderr);
    let is_named = || fs::read(scratch.path("out.mkv")).is_ok_and(|bytes| bytes != OLDER);
    let was_named = is_named();

    let harm = random.choice(["delete", "cut", "flip", "change the input"]).unwrap();
    let is_changed = harm == "change the input";
    if is_changed {
        scratch.write("in.mkv", &inputs[1].0);
    } else {
        let files = scratch.work("").into_iter().filter(|file| harm == "delete" || !scratch.read(file).is_empty());
        let Some(file) = random.choice(files.collect::<Vec<_>>()) else { return "no file to spoil yet".into() };
        let mut bytes = scratch.read(&file);
        let at = random.usize(..bytes.len().max(1));
        match harm {
            "delete" => fs::remove_file(&file).unwrap(),
            "cut" => scratch.write(&file, &bytes[..at]),
            _ => {
                bytes[at] ^= 1 << random.u8(..8);
                scratch.write(&file, bytes);
            }
        }
    }

    let run = |arguments: &str| scratch.upframe(arguments).outcome();
    let mut outcome: Outcome = run(if is_planned { "run-chunk out.mkv 0 1 2 --progress json" } else { &job });
    if is_planned && outcome.status == Some(0) {
        outcome = run("join out.mkv --progress json");
    }
    let is_refused = outcome.status != Some(0);
    if is_refused {
        let error = outcome.events("error").pop().unwrap_or_else(|| panic!("seed {seed}: {}", outcome.stderr));
        assert!(
            error["kind"] != "internal" && error["message"].as_str().unwrap().contains(".mkv"),
            "seed {seed}: {error}"
        );
        assert_eq!(is_named(), was_named, "seed {seed}");
        scratch.upframe(&format!("{JOB} -y")).succeeds();
    }
    // A plan that was joined before the change has nothing left to do.
    let was_done = is_planned && was_named && !is_refused;
    assert_eq!(scratch.fingerprint("out.mkv"), inputs[usize::from(is_changed && !was_done)].1, "seed {seed}");
    format!("{harm}: {}", if is_refused { "refused" } else { "right frames" })
}

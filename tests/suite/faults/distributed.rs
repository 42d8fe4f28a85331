//! `plan`, `run-chunk` and `join`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use super::{Fault, JOB, edited};
use crate::common::{Run, Scratch, binary};

#[test]
fn run_chunk_publishes_nothing_from_an_overwritten_input() {
    let scratch = Scratch::with_frames(60);
    let input = scratch.read("in.mkv");
    scratch.upframe("plan in.mkv -o out.mkv -m lanczos -c ffv1").succeeds();
    let overwrite = || scratch.write("in.mkv", edited(&input, 9));
    scratch.upframe("run-chunk out.mkv 0").meanwhile("open", "/tmp-", overwrite).has_status(1).says("has changed");
    scratch.write("in.mkv", &input);
    scratch.upframe("join out.mkv").exits(1).says("chunks are missing");
}

#[test]
fn an_older_output_is_not_taken_for_that_of_a_lost_plan() {
    let scratch = Scratch::with_frames(4);
    scratch.write("other.mkv", "any file");
    scratch.upframe("join other.mkv").exits(1).says("not known to be");
    for command in [&format!("plan {JOB}"), "run-chunk out.mkv 0", "join out.mkv", "join out.mkv"] {
        scratch.upframe(command).succeeds();
    }
    scratch.upframe(&format!("plan {JOB} -s 3 -y")).succeeds();
    fs::remove_file(scratch.path("out.mkv.upframe/job.json")).unwrap();
    scratch.upframe("join out.mkv").exits(1).says("not known to be");
    fs::remove_dir_all(scratch.path("out.mkv.upframe")).unwrap();
    scratch.upframe("run-chunk out.mkv.upframe 0").exits(1).says("not known to be");
}

#[test]
fn the_hint_of_join_can_be_pasted_and_the_printed_job_can_be_used_whatever_the_name() {
    let scratch = Scratch::with_frames(1);
    for name in [&b"my film.mkv"[..], b"-'a\" $b;*\\.mkv", b"caf\xe9 `x`\n.mkv"].map(OsStr::from_bytes) {
        let output = [OsStr::new("--output"), name].join(OsStr::new("="));
        let plan: Value =
            serde_json::from_slice(&scratch.upframe("plan in.mkv -m lanczos").arg(output).succeeds().stdout).unwrap();
        let refusal = scratch.upframe("join --").arg(name).exits(1);
        let script = format!("upframe() {{ \"$0\" \"$@\"; }}; {}", refusal.stderr.split('`').nth(1).unwrap());
        scratch.command("sh", "-c").arg(script).arg(binary()).env("XDG_CACHE_HOME", scratch.path("cache")).succeeds();
        scratch.upframe("join").arg(plan["job"].as_str().unwrap()).succeeds();
        assert!(scratch.path(name).is_file());
    }
}

#[test]
fn a_chunk_reads_only_its_own_line_of_the_plan() {
    let scratch = Scratch::with_frames(100);
    scratch.upframe("plan in.mkv -o out.mkv -m lanczos --chunk-frames 1").succeeds();
    assert!(scratch.read("out.mkv.upframe/job.json").len() < 2000);
    let mut plan = scratch.read("out.mkv.upframe/plan");
    let width = plan.len() / 100;
    plan[..50 * width].fill(b'x');
    plan[51 * width..].fill(b'x');
    scratch.write("out.mkv.upframe/plan", plan);
    scratch.upframe("run-chunk out.mkv 50").succeeds();
    scratch.upframe("run-chunk out.mkv 51").exits(1).says("plan the job again");
}

#[test]
fn a_changed_digit_in_the_manifest_is_noticed() {
    let scratch = Scratch::with_frames(4);
    scratch.upframe(&format!("plan {JOB} --crf 20").replace("ffv1", "libx264")).succeeds();
    let manifest = String::from_utf8(scratch.read("out.mkv.upframe/job.json")).unwrap();
    scratch.write("out.mkv.upframe/job.json", manifest.replace(r#""dedup": false"#, r#""dedup": true"#));
    scratch.upframe("run-chunk out.mkv 0").exits(1).says("is damaged");
}

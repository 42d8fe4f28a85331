//! Chunks give the frames of a whole run, and outlast kills, damage and changes of mind.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::common::{Run, Scratch};

const JOB: &str = "in.mkv -o out.mkv -m lanczos -c ffv1 --progress json";
const OPEN_GOPS: &str = "-c:v libx264 -bf 3 -x264-params open-gop=1:keyint=8:min-keyint=4:b-adapt=0 -c:a flac";

/// The fingerprint of an undisturbed run in one piece.
fn whole_run(scratch: &Scratch, options: &str) -> String {
    scratch.upframe(&format!("{JOB} {options} --chunk-frames 0")).succeeds();
    take_output(scratch)
}

fn take_output(scratch: &Scratch) -> String {
    let fingerprint = scratch.fingerprint("out.mkv");
    fs::remove_file(scratch.path("out.mkv")).unwrap();
    fingerprint
}

fn chunk_files(scratch: &Scratch) -> BTreeSet<PathBuf> {
    let files = fs::read_dir(scratch.path("out.mkv.upframe")).into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "chunk")).collect()
}

/// A job of 20 frames in five chunks, of which 0, 1 and 3 are done.
fn unfinished_job() -> Scratch {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 20, OPEN_GOPS);
    scratch.upframe(&format!("plan {JOB} --chunk-frames 4")).succeeds();
    scratch.upframe("run-chunk out.mkv 3 0 1").succeeds();
    scratch
}

/// A running job, killed when dropped.
struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStderr>>,
}

impl Running {
    fn start(scratch: &Scratch, arguments: &str) -> Self {
        let mut child = scratch.upframe(arguments).stderr(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    fn events(&mut self) -> impl Iterator<Item = Value> {
        self.lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
    }

    #[cfg(unix)]
    fn wait_for(&mut self, kind: &str) -> Option<Value> {
        self.events().find(|event| event["event"] == kind)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn every_way_of_chunking_gives_the_frames_of_a_whole_run() {
    let uneven = "-vf settb=1/1000,setpts='N*40+mod(N*N,7)*5+gte(N,9)*300' -fps_mode passthrough -enc_time_base 1:1000";
    let cases = [
        (OPEN_GOPS.to_owned(), "--start 0.1"),
        (format!("{uneven} {OPEN_GOPS}"), "--fps 60 --interp-model fade.safetensors"),
        (OPEN_GOPS.to_owned(), "--fps 4 --interp-model fade.safetensors"),
        ("-vf setfield=tff -flags +ilme+ildct -c:v mpeg2video -bf 2 -g 6".to_owned(), "--deinterlace on"),
        (format!("-vf fps=25/3,fps=25 -crf 20 {OPEN_GOPS}"), "--fps 2x --dedup --interp-model fade.safetensors"),
    ];
    for (encoding, options) in cases {
        let scratch = Scratch::new();
        scratch.fading_models();
        scratch.clip("in.mkv", 21, &encoding);
        let expected = whole_run(&scratch, options);

        scratch.upframe(&format!("{JOB} {options} --chunk-frames 4 --encoders 3")).succeeds();
        assert_eq!(take_output(&scratch), expected, "{options}");

        let plan = scratch.upframe(&format!("plan {JOB} {options} --chunk-frames 4")).succeeds();
        let chunks = serde_json::from_slice::<Value>(&plan.stdout).unwrap()["chunks"].as_u64().unwrap();
        scratch.upframe("run-chunk out.mkv.upframe/").args((0..chunks).rev().map(|n| n.to_string())).succeeds();
        scratch.upframe("join out.mkv.upframe").succeeds();
        assert_eq!(take_output(&scratch), expected, "{options}");
    }
}

#[test]
fn thirty_kills_lose_nothing_and_redo_no_finished_chunk() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 36, OPEN_GOPS);
    let expected = whole_run(&scratch, "");
    let job = format!("{JOB} --chunk-frames 3");
    let mut random = fastrand::Rng::with_seed(7);
    let (mut kills, mut in_join) = (0, 0);
    while kills < 30 {
        // Chunks begin on the input's milliseconds, which their names give first.
        let start_of = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap()[..12].parse::<i64>().unwrap();
        let finished: BTreeSet<i64> = chunk_files(&scratch).iter().map(start_of).collect();
        let (awaited, longest_delay) = random.choice([("", 150), ("start", 60), ("chunk", 30), ("join", 8)]).unwrap();

        let mut running = Running::start(&scratch, &job);
        let mut events = Vec::new();
        while !awaited.is_empty() && events.last().is_none_or(|event: &Value| event["event"] != awaited) {
            let Some(event) = running.events().next() else { break };
            events.push(event);
        }
        std::thread::sleep(Duration::from_micros(random.u64(..longest_delay * 1000)));
        running.child.kill().unwrap();
        events.extend(running.events());
        let killed = !running.child.wait().unwrap().success();
        kills += u32::from(killed);
        in_join += u32::from(killed && events.iter().any(|event| event["event"] == "join"));

        for event in &events {
            assert_ne!(event["event"], "error", "{event}");
            let start = event["start_seconds"].as_f64().map(|seconds| (seconds * 1000.0).round() as i64);
            assert!(start.is_none_or(|start| !finished.contains(&start)), "made again: {event}");
        }
        if scratch.path("out.mkv").exists() {
            if scratch.path("out.mkv.upframe/joined.json").exists() {
                scratch.upframe(&job).succeeds();
            }
            assert_eq!(take_output(&scratch), expected);
        }
    }
    assert!(in_join > 0);
    scratch.upframe(&job).succeeds();
    assert_eq!(take_output(&scratch), expected);
    assert_eq!(scratch.names(), ["in.mkv"]);
}

#[test]
fn a_kill_on_either_side_of_the_last_rename_is_resumed() {
    for renamed in [false, true] {
        let scratch = unfinished_job();
        let work = |name: &str| scratch.path("out.mkv.upframe").join(name);
        fs::rename(work("job.json"), work("joined.json")).unwrap();
        fs::write(if renamed { scratch.path("out.mkv") } else { work("tmp-output") }, "joined").unwrap();
        scratch.upframe(JOB).succeeds();
        assert_eq!(fs::read(scratch.path("out.mkv")).unwrap() == b"joined", renamed);
        assert_eq!(scratch.names(), ["in.mkv", "out.mkv"]);
    }
}

#[test]
fn a_kill_while_numbered_pictures_get_their_names_is_resumed() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 2, "-an");
    let job = "in.mkv -o %d.png -m lanczos";
    scratch.upframe(&format!("plan {job}")).succeeds();
    let work = |name: &str| scratch.path("%d.png.upframe").join(name);
    fs::rename(work("job.json"), work("joined.json")).unwrap();
    fs::create_dir(work("tmp-output")).unwrap();
    fs::write(scratch.path("1.png"), "").and_then(|()| fs::write(work("tmp-output/2.png"), "")).unwrap();
    scratch.upframe(job).succeeds();
    assert_eq!(scratch.names(), ["1.png", "2.png", "in.mkv"]);
}

#[test]
fn chunks_that_are_cut_short_or_damaged_are_made_again() {
    let scratch = unfinished_job();
    let damages: [fn(&mut Vec<u8>, usize); 2] = [|bytes, at| bytes.truncate(at), |bytes, at| bytes[at] ^= 1];
    for (path, damage) in chunk_files(&scratch).iter().zip(damages) {
        let mut bytes = fs::read(path).unwrap();
        let middle = bytes.len() / 2;
        damage(&mut bytes, middle);
        fs::write(path, bytes).unwrap();
    }
    let outcome = scratch.upframe(JOB).succeeds().says("incomplete or damaged");
    assert_eq!(outcome.events("done")[0]["resumed_frames"], 4);
    assert_eq!(take_output(&scratch), whole_run(&scratch, ""));
}

#[test]
fn work_is_never_mixed_with_that_of_another_input_model_or_options() {
    let scratch = unfinished_job();
    let before = chunk_files(&scratch);
    scratch.upframe(&format!("{JOB} -s 3")).exits(1).says("size changed");
    scratch.upframe(&format!("{JOB} --pix-fmt yuv444p")).exits(1).says("encoding options changed");
    scratch.upframe(&JOB.replace("lanczos", "lite")).exits(1).says("model changed");
    scratch.upframe(&format!("{JOB} --chunk-frames 0")).exits(1).says("unfinished work");
    scratch.clip("in.mkv", 20, &format!("-vf negate {OPEN_GOPS}"));
    scratch.upframe(JOB).exits(1).says("input changed");
    scratch.upframe("run-chunk out.mkv 2").exits(1).says("has changed");
    assert_eq!(chunk_files(&scratch), before);

    scratch.upframe(&format!("{JOB} -y")).succeeds().says("discarded");
    assert_eq!(take_output(&scratch), whole_run(&scratch, ""));
}

#[test]
fn the_distributed_steps_can_be_repeated_and_join_says_what_is_missing() {
    let scratch = unfinished_job();
    let modified =
        || chunk_files(&scratch).iter().map(|path| path.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>();
    let before = modified();
    scratch.upframe(&format!("plan {JOB} --chunk-frames 4")).succeeds();
    scratch.upframe("run-chunk out.mkv 0").succeeds();
    assert_eq!(modified(), before);
    scratch.upframe("run-chunk out.mkv 5").exits(2).says("has 5");
    scratch.upframe("join out.mkv").exits(1).says("run-chunk out.mkv.upframe 2 4");
    scratch.upframe("join other.mkv").exits(2).says("not a planned job");

    let at_once = [2, 2, 4].map(|number| {
        scratch.upframe(&format!("run-chunk out.mkv {number} --progress none --device 0")).spawn().unwrap()
    });
    assert!(at_once.map(|mut child| child.wait().unwrap().success()) == [true; 3]);
    for command in ["join out.mkv", "join out.mkv.upframe", "run-chunk out.mkv 1"] {
        scratch.upframe(command).succeeds();
    }
    assert_eq!(scratch.names(), ["in.mkv", "out.mkv"]);
    assert_eq!(take_output(&scratch), whole_run(&scratch, ""));
}

#[cfg(unix)]
#[test]
fn signals_keep_finished_chunks_and_a_second_process_is_refused() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 3000, "-c:v mpeg4 -an");
    let job = format!("{JOB} --chunk-frames 2");
    let mut kept = 0;
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let mut running = Running::start(&scratch, &job);
        assert_eq!(running.wait_for("start").unwrap()["resumed_frames"], 2 * kept);
        running.wait_for("chunk").unwrap();
        scratch.upframe(&job).exits(1).says("another upframe");
        scratch.command("sh", "-c").arg(format!("kill -{signal} {}", running.child.id())).succeeds();
        assert!(running.wait_for("error").unwrap()["message"].as_str().unwrap().contains("interrupted"));
        assert_eq!(running.child.wait().unwrap().code(), Some(status));
        assert!(chunk_files(&scratch).len() > kept && !scratch.path("out.mkv").exists());
        kept = chunk_files(&scratch).len();
    }
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_up_is_resumable() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 40, OPEN_GOPS);
    let expected = whole_run(&scratch, "");
    let job = format!("{JOB} --chunk-frames 4");
    // A limit on the size of files stands in for the disk: first too small for a chunk, then for the output.
    for (blocks, chunks) in [(8, 0), (160, 10)] {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {job}");
        let mut limited = scratch.command("sh", "-c");
        limited.arg(script).arg(crate::common::binary()).env("XDG_CACHE_HOME", scratch.path("cache"));
        limited.exits(1).says("out.mkv").says("too large");
        assert_eq!((chunk_files(&scratch).len(), scratch.path("out.mkv").exists()), (chunks, false));
    }
    assert_eq!(scratch.upframe(&job).succeeds().events("done")[0]["resumed_frames"], 40);
    assert_eq!(take_output(&scratch), expected);
}

/// The job of the stored work folders: a plan of two chunks, of which the first is done.
const STORED_JOB: &str = "in.mkv -o out.mkv -m lite -c ffv1 --progress json";

/// A copy of the folder that a release with this format left, and its manifest.
fn stored_folder(version: impl std::fmt::Display) -> (Scratch, String) {
    let scratch = Scratch::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let stored = root.join(format!("tests/data/jobs/v{version}"));
    for folder in ["", "out.mkv.upframe"] {
        fs::create_dir_all(scratch.path(folder)).unwrap();
        for file in fs::read_dir(stored.join(folder)).unwrap().map(Result::unwrap).filter(|file| file.path().is_file())
        {
            fs::copy(file.path(), scratch.path(folder).join(file.file_name())).unwrap();
        }
    }
    let manifest = fs::read_to_string(scratch.path("out.mkv.upframe/job.json")).unwrap();
    (scratch, manifest)
}

fn assert_is_like_a_fresh_run(scratch: &Scratch, job: &str) {
    let resumed = scratch.decode("out.mkv", "yuv420p");
    scratch.upframe(&format!("{job} -y")).succeeds();
    assert!(crate::common::psnr(&resumed, &scratch.decode("out.mkv", "yuv420p")) > 48.0);
}

#[test]
fn a_work_folder_of_each_format_version_resumes_and_a_newer_one_is_left_alone() {
    for version in 1..=2 {
        let (scratch, text) = stored_folder(version);
        let manifest = scratch.path("out.mkv.upframe/job.json");
        fs::write(&manifest, text.replace(&format!(r#""version": {version}"#), r#""version": 99"#)).unwrap();
        scratch.upframe(STORED_JOB).exits(1).says("newer upframe");

        fs::write(&manifest, text).unwrap();
        scratch.upframe(JOB).exits(1).says("the model changed");
        assert_eq!(scratch.upframe(STORED_JOB).succeeds().events("done")[0]["resumed_frames"], 2);
        assert_is_like_a_fresh_run(&scratch, STORED_JOB);
    }
}

#[test]
fn a_job_that_began_when_lite_was_the_default_finishes_with_it() {
    let job = STORED_JOB.replace(" -m lite", "");
    for version in 1..=2 {
        let (scratch, _) = stored_folder(version);
        scratch.upframe(&format!("{job} -m crisp")).exits(1).says("the model changed");
        assert_eq!(scratch.upframe(&job).succeeds().events("done")[0]["resumed_frames"], 2);
        assert_is_like_a_fresh_run(&scratch, STORED_JOB);

        // Planning it again keeps the default too.
        let (scratch, _) = stored_folder(version);
        scratch.upframe("plan in.mkv -o out.mkv -c ffv1").succeeds();
        assert_eq!(scratch.upframe(&job).succeeds().events("done")[0]["resumed_frames"], 2);

        scratch.upframe("plan in.mkv -o new.mkv -c ffv1 -m lite").succeeds();
        scratch.upframe("run-chunk new.mkv 0").succeeds();
        scratch.upframe("in.mkv -o new.mkv -c ffv1").exits(1).says("the model changed");
    }
}

#[test]
fn a_folder_of_format_1_resumes_without_a_plan() {
    let (scratch, text) = stored_folder(1);
    let mut manifest: Value = serde_json::from_str(&text).unwrap();
    manifest["plan"] = Value::Array(Vec::new());
    fs::write(scratch.path("out.mkv.upframe/job.json"), manifest.to_string()).unwrap();
    assert_eq!(scratch.upframe(STORED_JOB).succeeds().events("done")[0]["resumed_frames"], 2);
    assert_is_like_a_fresh_run(&scratch, STORED_JOB);
}

#[test]
fn an_interlaced_job_of_format_1_finishes_under_the_defaults_that_it_began_with() {
    let (scratch, _) = stored_folder("1-interlaced");
    let done = scratch.upframe(STORED_JOB).succeeds().events("done").remove(0);
    assert_eq!((&done["resumed_frames"], &done["frames"]), (&3.into(), &6.into()));
    // That release made whole.mkv in one run.
    let [resumed, whole] = ["out.mkv", "whole.mkv"].map(|name| scratch.decode(name, "yuv420p"));
    assert!(crate::common::psnr(&resumed, &whole) > 48.0);
    assert_eq!(scratch.upframe(&format!("{STORED_JOB} -y")).succeeds().events("done")[0]["frames"], 12);
}

#[test]
fn a_plan_of_format_1_is_finished_by_run_chunk_and_join() {
    let (scratch, text) = stored_folder(1);
    let mut manifest: Value = serde_json::from_str(&text).unwrap();
    manifest["input"] = scratch.path("in.mkv").to_str().into();
    // Format 1 stored the built-in model's file unchanged.
    let copy = format!("out.mkv.upframe/{}.safetensors", manifest["upscaler"].as_str().unwrap());
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/lite.safetensors"), scratch.path(copy)).unwrap();
    fs::write(scratch.path("out.mkv.upframe/job.json"), manifest.to_string()).unwrap();
    scratch.upframe("join out.mkv").exits(1).says("out.mkv.upframe 1");
    scratch.upframe("run-chunk out.mkv 1 0").succeeds();
    scratch.upframe("join out.mkv").succeeds();
    assert_is_like_a_fresh_run(&scratch, STORED_JOB);
}

#[test]
fn a_setting_from_a_newer_release_or_another_encoder_version_stops_the_work_before_it_begins() {
    let scratch = unfinished_job();
    let (path, before) = (scratch.path("out.mkv.upframe/job.json"), chunk_files(&scratch));
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(r#""dedup""#, r#""denoise": 5, "dedup""#)).unwrap();
    scratch.upframe("run-chunk out.mkv 2").exits(1).says("newer upframe");
    fs::write(&path, text.replace(r#""encoder_signature": ""#, r#""encoder_signature": "0"#)).unwrap();
    scratch.upframe("run-chunk out.mkv 2").exits(2).says("another version");
    scratch.upframe(JOB).exits(1).says("the encoder's version changed");
    assert_eq!(chunk_files(&scratch), before);
}

/// If the same model got another name, no earlier release's job would resume.
#[test]
fn a_job_names_its_models_by_their_sources() {
    use sha2::{Digest, Sha256};
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 2, "-an");
    fs::write(scratch.path("s.glsl"), "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return HOOKED_texOff(0); }\n")
        .unwrap();
    scratch.upframe("convert lite -o converted.safetensors").succeeds();
    scratch.upframe("plan in.mkv -o out.mkv -m s.glsl -m converted.safetensors -m lite -s 16").succeeds();
    let job: Value = serde_json::from_slice(&fs::read(scratch.path("out.mkv.upframe/job.json")).unwrap()).unwrap();
    let hash = |name: &str| format!("{:x}", Sha256::digest(fs::read(scratch.path(name)).unwrap()));
    let lite = "fe8faa177b09290d65b8310abd6d110d4c6f65c6ed6433e71fa6ce9726798b0d scale=4";
    assert_eq!(job["models"]["stages"], serde_json::json!([hash("s.glsl"), hash("converted.safetensors"), lite]));
}

#[test]
fn a_chunk_that_merely_cannot_be_read_is_kept() {
    let scratch = unfinished_job();
    let path = chunk_files(&scratch).pop_first().unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[8] = 2;
    let end = bytes.len() - 4;
    let checksum = crc32fast::hash(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&path, bytes).unwrap();
    scratch.upframe(JOB).exits(1).says("a later release");
    // Any failure of the system's own stands for a file server that is down.
    fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
    let outcome = scratch.upframe("join out.mkv").exits(1).says("cannot be used");
    assert!(!outcome.stderr.contains("damaged") && chunk_files(&scratch).len() == 3);
}

#[test]
fn a_worker_that_hangs_does_not_hold_up_the_join_and_an_early_join_spares_its_work() {
    let scratch = unfinished_job();
    let hung = fs::File::open(scratch.path("out.mkv.upframe/lock")).unwrap();
    hung.lock_shared().unwrap();
    fs::write(scratch.path("out.mkv.upframe/tmp-chunk"), "").unwrap();
    scratch.upframe("join out.mkv").exits(1).says("chunks are missing");
    assert!(scratch.path("out.mkv.upframe/tmp-chunk").exists());
    scratch.upframe("run-chunk out.mkv 2 4").succeeds();

    let joiner = fs::File::open(scratch.path("out.mkv.upframe/join-lock")).unwrap();
    joiner.lock().unwrap();
    scratch.upframe("join out.mkv").exits(1).says("another upframe");
    joiner.unlock().unwrap();
    fs::write(scratch.path("out.mkv"), "in the way").unwrap();
    scratch.upframe("join out.mkv").exits(1).says("pass -y");
    scratch.upframe("join out.mkv -y").succeeds();
    assert_eq!(scratch.names(), ["in.mkv", "out.mkv"]);
}

#[cfg(unix)]
#[test]
fn a_plan_is_found_through_a_link_and_outlasts_a_trial() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 4, "-an");
    fs::write(scratch.path("real.mkv"), "old").unwrap();
    std::os::unix::fs::symlink("real.mkv", scratch.path("link.mkv")).unwrap();
    for command in ["plan in.mkv -o link.mkv -m lanczos -y", "run-chunk link.mkv 0", "join link.mkv"] {
        scratch.upframe(command).succeeds();
    }
    assert_eq!(scratch.times("real.mkv").len(), 4);

    scratch.upframe(&format!("plan {JOB}")).succeeds();
    scratch.upframe(&format!("{JOB} --duration 0.04")).exits(1).says("unfinished work");
}

#[test]
fn other_streams_and_chunk_sizes_may_change_between_runs() {
    let scratch = unfinished_job();
    scratch.upframe(&format!("plan {JOB} --chunk-frames 2 --no-audio")).succeeds();
    let done = scratch.upframe("run-chunk out.mkv 0 1 2 3 --progress json").succeeds().events("done");
    assert_eq!(done.iter().map(|event| event["frames"].as_u64().unwrap()).sum::<u64>(), 8);
    assert_eq!(scratch.upframe(&format!("{JOB} --no-audio")).succeeds().events("done")[0]["resumed_frames"], 12);
    assert_eq!(scratch.probe("out.mkv", "a", "stream=index"), [""; 0]);
}

#[cfg(unix)]
#[test]
fn an_input_that_is_replaced_during_the_job_is_not_joined_in() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 400, "-c:v mpeg4 -c:a flac");
    scratch.clip("other.mkv", 400, "-c:v mpeg4 -af volume=0.5 -c:a flac");
    let mut running = Running::start(&scratch, &format!("{JOB} --encoders 1"));
    running.wait_for("start").unwrap();
    fs::rename(scratch.path("other.mkv"), scratch.path("in.mkv")).unwrap();
    assert!(running.wait_for("error").unwrap()["message"].as_str().unwrap().contains("changed during the job"));
    assert!(!scratch.path("out.mkv").exists());
}

//! Folders that are run again, run at once, or hold several kinds of file.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use super::{EACCES, EIO, FOLDER, Fault, KILL};
use crate::common::{Run, Scratch};

/// With the same 12 frames under each of these names in `in`.
fn folder_of(names: &[&str]) -> Scratch {
    let scratch = Scratch::with_frames(12);
    names.iter().for_each(|name| scratch.write(format!("in/{name}"), scratch.read("in.mkv")));
    scratch
}

/// Makes an output like one of the first release, which marked none.
fn unmark(scratch: &Scratch, name: &str) {
    let (bytes, modified) = (scratch.read(name), scratch.path(name).metadata().unwrap().modified().unwrap());
    fs::remove_file(scratch.path(name)).unwrap();
    scratch.write(name, bytes);
    fs::File::open(scratch.path(name)).unwrap().set_modified(modified).unwrap();
}

#[test]
fn an_added_file_does_not_take_over_the_output_of_another() {
    let scratch = folder_of(&["a.avi"]);
    scratch.upframe(FOLDER).succeeds();
    scratch.clip("in/a.mkv", 3, "-an");
    scratch.upframe(FOLDER).succeeds();
    assert_eq!(scratch.list("out"), ["a.mkv", "a.mkv.mkv"]);
    assert_eq!(["out/a.mkv", "out/a.mkv.mkv"].map(|name| scratch.times(name).len()), [12, 3]);
    assert!(scratch.upframe(&format!("{FOLDER} --progress json")).succeeds().events("done").is_empty());

    unmark(&scratch, "out/a.mkv");
    fs::remove_file(scratch.path("out/a.mkv.mkv")).unwrap();
    scratch.upframe(FOLDER).exits(1).says("may have been made from in/a.avi or from in/a.mkv");
    assert_eq!(scratch.list("out"), ["a.mkv"]);
}

#[test]
fn the_output_of_a_replaced_input_is_not_taken_for_its_own() {
    let scratch = folder_of(&["a.mkv"]);
    scratch.upframe(FOLDER).succeeds();
    scratch.clip("in/a.mkv", 12, "-vf negate -an");
    scratch.upframe(FOLDER).exits(1).says("out/a.mkv was made from another file");
}

#[test]
fn a_trial_is_not_taken_for_the_finished_file() {
    for cut in ["--duration 0.2", "--start 0.2"] {
        let scratch = folder_of(&["a.mkv"]);
        scratch.upframe(&format!("{FOLDER} {cut}")).succeeds();
        scratch.upframe(&format!("{FOLDER} {cut}")).succeeds().says("is kept");
        scratch.upframe(FOLDER).exits(1).says("out/a.mkv holds only a part");
        unmark(&scratch, "out/a.mkv");
        scratch.upframe(FOLDER).exits(1).says("out/a.mkv holds only a part");
    }
}

#[test]
fn a_whole_output_is_finished_with_or_without_its_mark() {
    let scratch = folder_of(&[]);
    fs::create_dir(scratch.path("in")).unwrap();
    // Its header gives the length of the sound.
    scratch.clip("in/a.mkv", 4, "-af apad=pad_dur=2");
    scratch.upframe(&format!("{FOLDER} --no-audio --duration 60")).succeeds();
    scratch.upframe(FOLDER).succeeds().says("is kept");
    unmark(&scratch, "out/a.mkv");
    scratch.upframe(FOLDER).succeeds().says("is kept");
}

#[test]
fn a_rerun_finishes_after_a_kill_in_a_trial_or_in_the_clearing_up() {
    let scratch = folder_of(&["a.mkv"]);
    let trial = format!("{FOLDER} --duration 0.3 --chunk-frames 2");
    assert_eq!(scratch.upframe(&trial).fault("rename", ".chunk", KILL, 1..2).outcome().status, None);
    assert_eq!(scratch.upframe(FOLDER).fault("unlink", "/lock", KILL, 0..1).outcome().status, None);
    scratch.upframe(FOLDER).succeeds();
    assert_eq!((scratch.list("out"), scratch.times("out/a.mkv").len()), (vec!["a.mkv".to_owned()], 12));
}

#[test]
fn two_runs_share_a_folder_and_both_succeed() {
    for job in [FOLDER.to_owned(), format!("{FOLDER} -y")] {
        let (scratch, job) = (folder_of(&["a.mkv", "b.mkv"]), job + " --progress json");
        let mut second = None;
        let first = scratch.upframe(&job).meanwhile("rename", ".chunk", || {
            let mut child = scratch.upframe(&job).stderr(Stdio::piped()).spawn().unwrap();
            let mut log = BufReader::new(child.stderr.take().unwrap());
            assert!(log.by_ref().lines().any(|line| line.unwrap().contains("waiting for another upframe")));
            second = Some((child, log));
        });
        let ((mut child, mut log), mut rest) = (second.unwrap(), String::new());
        log.read_to_string(&mut rest).unwrap();
        assert!(child.wait().unwrap().success() && !rest.contains(r#""done""#), "{rest}");
        assert_eq!(first.has_status(0).events("done").len(), 1);
        assert_eq!(scratch.list("out"), ["a.mkv", "b.mkv"]);
    }
}

#[test]
fn a_join_that_fails_behind_the_next_file_is_reported_for_its_own_and_loses_nothing() {
    let (scratch, job) = (folder_of(&["a.mkv", "b.mkv", "c.mkv"]), format!("{FOLDER} --progress json"));
    let outcome = scratch.upframe(&job).fault("rename", "a.mkv.upframe/tmp-output", EIO, 0..9).exits(1);
    let names = |event, field| outcome.events(event).iter().map(|event| event[field].clone()).collect::<Vec<_>>();
    assert_eq!(names("failed", "input"), ["in/a.mkv"]);
    assert_eq!(names("done", "output"), ["out/b.mkv", "out/c.mkv"]);
    assert_eq!(scratch.upframe(&job).succeeds().events("done")[0]["resumed_frames"], 12);
    let right = scratch.right_frames();
    assert!(["out/a.mkv", "out/b.mkv", "out/c.mkv"].iter().all(|output| scratch.fingerprint(output) == right));
}

#[test]
fn an_unreadable_subfolder_is_reported_and_the_rest_go_on() {
    let scratch = folder_of(&["closed/a.mkv", "lost+found/.none", "z.mkv"]);
    scratch.upframe(FOLDER).fault("opendir", "in/closed", EACCES, 0..9).exits(1).says("in/closed: cannot be read");
    assert_eq!(scratch.list("out"), ["z.mkv"]);
    scratch.upframe(FOLDER).fault("opendir", "lost+found", EACCES, 0..9).succeeds().says("lost+found: cannot be read");
}

#[test]
fn a_partial_never_takes_the_name_of_another_output() {
    let scratch = folder_of(&["a.partial.mkv"]);
    let input = scratch.read("in.mkv");
    scratch.write("in/a.mkv", &input[..input.len() / 2]);
    scratch.upframe(FOLDER).exits(1).says("1 of the 2 files");
    scratch.write("in/a.partial-2.mkv", &input);
    scratch.upframe(FOLDER).exits(1).says("1 of the 3 files");
    assert_eq!(["out/a.partial.mkv", "out/a.partial-2.mkv.mkv"].map(|name| scratch.times(name).len()), [12, 12]);
}

#[test]
fn an_empty_folder_is_done_and_a_file_that_is_left_out_is_named() {
    let scratch = Scratch::new();
    scratch.write("in/notes.txt", "notes");
    let outcome = scratch.upframe(&format!("{FOLDER} --progress none")).succeeds();
    outcome.says("holds no videos or pictures").says("notes.txt is left out");
}

#[test]
fn each_kind_of_file_gets_the_options_that_are_for_it() {
    let scratch = folder_of(&["clip.mov"]);
    scratch.fading_models();
    scratch
        .ffmpeg("-i in.mkv -frames:v 1 in/photo.jpg -frames:v 6 in/loop.gif -frames:v 6 -f apng in/moving.png")
        .succeeds();
    let options = "--fps 2x --interp-model fade.safetensors --start 0.08 --duration 0.08 -c libx264 --chunk-frames 1";
    scratch.upframe(&format!("in -o out {options}")).succeeds();
    let frames = ["clip.mov", "loop.gif", "moving.png", "photo.jpg"]
        .map(|name| scratch.probe(format!("out/{name}"), "v", "frame=width"));
    assert_eq!(frames, [vec!["64"; 4], vec!["64"; 4], vec!["64"; 4], vec!["64"]]);

    fs::remove_file(scratch.path("in/moving.png")).unwrap();
    scratch.upframe("in -o videos -m lanczos --extension mp4").succeeds();
    assert_eq!(scratch.list("videos"), ["clip.mp4", "loop.mp4", "photo.jpg"]);
    scratch.upframe("in -o pictures -m lanczos --extension png").succeeds();
    assert_eq!(scratch.list("pictures"), ["clip.mov", "loop.gif", "photo.png"]);
}

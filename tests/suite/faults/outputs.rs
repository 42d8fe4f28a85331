//! Outputs whose names or file systems get in the way.

use std::fs;
use std::os::unix::fs::symlink;

use super::{EACCES, EINVAL, EIO, Fault, JOB, KILL, PIECE};
use crate::common::{Run, Scratch, binary, skip};

#[test]
fn a_link_to_nothing_is_followed() {
    let scratch = Scratch::with_frames(2);
    fs::create_dir(scratch.path("big")).unwrap();
    symlink("big/out.mkv", scratch.path("out.mkv")).unwrap();
    scratch.upframe(JOB).succeeds();
    assert!(scratch.path("out.mkv").is_symlink());
    assert_eq!(scratch.list("big"), ["out.mkv"]);

    symlink("loop.mkv", scratch.path("loop.mkv")).unwrap();
    scratch.upframe("in.mkv -o loop.mkv -m lanczos").exits(1).says("symbolic links");
}

#[test]
fn a_finished_output_that_cannot_have_its_name_is_kept() {
    let scratch = Scratch::with_frames(4);
    let outcome = scratch.upframe(PIECE).meanwhile("open", "tmp-output", || scratch.write("out.mkv", "in the way"));
    outcome.has_status(1).says("kept as out.mkv.upframe/kept-1.mkv");
    assert_eq!(scratch.read("out.mkv"), b"in the way");
    scratch.upframe(&format!("{PIECE} -y")).succeeds();
    assert_eq!(scratch.fingerprint("out.mkv.upframe/kept-1.mkv"), scratch.fingerprint("out.mkv"));

    let outcome = scratch.upframe(&format!("{PIECE} -y")).fault("rename", "", EIO, 0..999).exits(1);
    let (_, kept) = outcome.stderr.trim_end().split_once("kept as ").unwrap();
    assert_eq!(scratch.fingerprint(kept), scratch.fingerprint("out.mkv"));
}

#[test]
fn a_rename_that_a_scanner_holds_up_is_tried_again() {
    let scratch = Scratch::with_frames(8);
    scratch.upframe(JOB).fault("rename", ".chunk", EACCES, 0..3).succeeds();
    scratch.upframe(&format!("{PIECE} -y")).fault("rename", "out.mkv", EACCES, 0..3).succeeds();
    scratch.upframe(&format!("{JOB} -y")).fault("rename", ".chunk", EIO, 0..9).succeeds();
}

#[test]
fn a_file_system_may_lack_fsync_but_not_fail_it() {
    let scratch = Scratch::with_frames(8);
    scratch.upframe(JOB).fault("fsync", "", EIO, 0..999).exits(1).says("Input/output error");
    scratch.upframe(JOB).fault("fsync", "", EINVAL, 0..999).succeeds();
    assert_eq!(scratch.times("out.mkv").len(), 8);
}

#[test]
fn the_file_that_was_to_be_replaced_is_not_taken_for_a_lost_output() {
    let scratch = Scratch::with_frames(4);
    scratch.write("out.mkv", "older");
    let job = format!("{JOB} -y");
    scratch.upframe(&job).fault("rename", "joined.json", KILL, 0..1).outcome();
    fs::rename(scratch.path("out.mkv.upframe/job.json"), scratch.path("out.mkv.upframe/joined.json")).unwrap();
    fs::remove_file(scratch.path("out.mkv.upframe/tmp-output")).unwrap();
    scratch.upframe(&job).succeeds();
    assert_eq!(scratch.times("out.mkv").len(), 4);
}

#[test]
fn a_name_that_is_too_long_is_refused_at_once_and_a_partial_one_is_shortened() {
    let scratch = Scratch::with_frames(12);
    let job = |name: String| scratch.upframe(&format!("in.mkv -o {name} -m lanczos --progress json"));
    for name in ["a".repeat(296) + ".mkv", "a".repeat(250) + "%06d.png"] {
        assert!(job(name).exits(1).says("too long").events("start").is_empty());
    }
    let input = scratch.read("in.mkv");
    scratch.write("in.mkv", &input[..input.len() / 2]);
    job("é".repeat(125) + ".mkv").exits(1).says("The frames up to there");
    assert_eq!(scratch.names(), ["in.mkv".to_owned(), "é".repeat(121) + ".partial.mkv"]);
}

#[test]
fn older_numbered_pictures_never_join_the_new_ones() {
    let scratch = Scratch::with_frames(2);
    for name in ["out/00.png", "out/02.png", "out/07.png", "out/7.png", "out/notes.txt"] {
        scratch.write(name, "older");
    }
    let job = "in.mkv -o out/%02d.png -m lanczos";
    scratch.upframe(job).exits(1).says("pass -y");
    assert_eq!(scratch.list("out").len(), 5);
    let job = format!("{job} -y");
    assert_eq!(scratch.upframe(&job).fault("rename", "out/02.png", KILL, 0..1).outcome().status, None);
    assert_eq!(scratch.list("out"), ["%02d.png.upframe", "01.png", "7.png", "notes.txt"]);
    scratch.upframe(&job).succeeds();
    assert_eq!(scratch.list("out"), ["01.png", "02.png", "7.png", "notes.txt"]);
}

#[test]
fn a_picture_that_is_lost_before_it_has_its_name_is_made_again() {
    let (scratch, job) = (Scratch::with_frames(2), "in.mkv -o out/%d.png -m lanczos");
    scratch.upframe(job).fault("rename", "out/1.png", KILL, 0..1).outcome();
    fs::remove_file(scratch.path("out/%d.png.upframe/tmp-output/2.png")).unwrap();
    scratch.upframe(job).succeeds();
    assert_eq!(scratch.list("out"), ["1.png", "2.png"]);
}

#[test]
fn a_full_cache_does_not_crash_the_driver() {
    let scratch = Scratch::with_frames(2);
    let fill = "mkdir -p cache && mount -t tmpfs -o size=64k none cache && { cat /dev/zero > cache/full; true; }";
    let in_namespace = |script: &str| {
        let mut command = scratch.command("unshare", "-rm sh -c");
        command.arg(script).arg(binary()).env("XDG_CACHE_HOME", scratch.path("cache")).output()
    };
    if !in_namespace(fill).is_ok_and(|output| output.status.success()) {
        return skip("a small file system cannot be mounted without user namespaces");
    }
    let output = in_namespace(&format!("{fill} && \"$0\" {JOB} --device cpu")).unwrap();
    assert!(output.status.success(), "{output:?}");
}

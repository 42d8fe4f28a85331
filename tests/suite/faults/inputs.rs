//! Inputs that change or are damaged, and work folders that lose files.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use super::{Fault, JOB, KILL, PIECE, edited};
use crate::common::{Run, Scratch};

#[test]
fn nothing_that_is_made_from_an_overwritten_or_cut_input_is_kept() {
    let scratch = Scratch::with_frames(60);
    let (input, right) = (scratch.read("in.mkv"), scratch.right_frames());
    for other in [edited(&input, 9), input[..input.len() * 3 / 4].to_vec()] {
        let outcome = scratch.upframe(JOB).meanwhile("rename", ".chunk", || scratch.write("in.mkv", &other));
        outcome.has_status(1).says("changed during the job");
        scratch.write("in.mkv", &input);
        assert!(scratch.upframe(JOB).succeeds().stderr.contains("from an earlier run"));
        assert_eq!(scratch.fingerprint("out.mkv"), right);
        fs::remove_file(scratch.path("out.mkv")).unwrap();

        let outcome = scratch.upframe(PIECE).meanwhile("open", "tmp-output", || scratch.write("in.mkv", &other));
        outcome.has_status(1).says("changed during the job");
        assert_eq!(scratch.names(), ["in.mkv", "right.mkv"]);
        scratch.write("in.mkv", &input);
    }
}

#[test]
fn a_change_anywhere_in_a_large_input_is_noticed_though_its_time_is_kept() {
    let scratch = Scratch::with_frames(12);
    let file = File::options().write(true).open(scratch.path("in.mkv")).unwrap();
    // FFmpeg stops at the end of the video.
    file.set_len(8 << 20).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    scratch.kill_after(1);
    file.write_all_at(b"x", 4_000_000).and_then(|()| file.set_modified(modified)).unwrap();
    scratch.upframe(JOB).exits(1).says("input changed");

    file.write_all_at(&[0], 4_000_000).and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH)).unwrap();
    scratch.upframe(JOB).outcome().says("resuming after 4 frames");
}

#[test]
fn a_change_in_any_numbered_picture_is_noticed() {
    let scratch = Scratch::with_frames(12);
    scratch.ffmpeg("-i in.mkv %02d.bmp").succeeds();
    let change = || scratch.write("11.bmp", edited(&scratch.read("11.bmp"), 5));
    let outcome = scratch.upframe(&JOB.replace("in.mkv", "%02d.bmp")).meanwhile("rename", ".chunk", change);
    outcome.has_status(1).says("changed during the job");
}

#[test]
fn a_touch_loses_no_work() {
    let scratch = Scratch::with_frames(12);
    let touch = || File::open(scratch.path("in.mkv")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    scratch.upframe(JOB).meanwhile("rename", ".chunk", touch).has_status(0);
    scratch.upframe(&format!("{PIECE} -y")).meanwhile("open", "tmp-output", touch).has_status(0);
}

#[test]
fn a_lost_first_chunk_stops_the_join_and_is_made_again() {
    let scratch = Scratch::with_frames(12);
    let lose = || fs::remove_file(&scratch.work(".chunk")[0]).unwrap();
    scratch.upframe(JOB).meanwhile("rename", "000000000160_0", lose).has_status(1).says("chunks are missing");
    scratch.upframe(JOB).succeeds();
    assert_eq!(scratch.fingerprint("out.mkv"), scratch.right_frames());
}

#[test]
fn damage_is_kept_with_the_chunks_and_reported_at_the_end() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 40, "-c:v ffv1 -level 3 -slicecrc 1 -g 1 -an");
    scratch.write("in.mkv", edited(&scratch.read("in.mkv"), 1));
    let job = format!("{JOB} --progress json");
    let whole = scratch.upframe(&job).succeeds().says("1 packet is damaged").events("done").remove(0);
    assert_eq!(whole["damage"][0]["packets"], 1);
    for loses_the_note in [false, true] {
        fs::remove_file(scratch.path("out.mkv")).unwrap();
        scratch.kill_after(8);
        if loses_the_note {
            fs::remove_file(&scratch.work(".faults")[0]).unwrap();
        }
        let resumed = scratch.upframe(&job).succeeds().says("1 packet is damaged");
        assert_eq!(resumed.events("done")[0]["damage"], whole["damage"]);
    }
    scratch.upframe(&format!("plan {JOB} -y")).succeeds();
    scratch.upframe("run-chunk out.mkv 9 8 7 6 5 4 3 2 1 0").succeeds();
    let joined = scratch.upframe("join out.mkv --progress json").succeeds().says("1 packet is damaged");
    assert_eq!(joined.events("done")[0]["damage"], whole["damage"]);
}

#[test]
fn no_lost_file_hides_that_the_input_ended_early() {
    let scratch = Scratch::with_frames(12);
    let input = scratch.read("in.mkv");
    scratch.write("in.mkv", &input[..input.len() / 2]);
    scratch.upframe(JOB).fault("open", "tmp-output", KILL, 0..1).outcome();
    let notes = [scratch.work(".faults"), scratch.work("ended-early")].concat();
    assert!(!notes.is_empty());
    notes.iter().for_each(|note| fs::remove_file(note).unwrap());
    scratch.upframe(JOB).exits(1).says("out.partial.mkv");
}

#[test]
fn a_damaged_version_is_not_taken_for_a_later_one() {
    let scratch = Scratch::with_frames(12);
    scratch.kill_after(2);
    File::options().write(true).open(&scratch.work(".chunk")[0]).unwrap().write_all_at(&[0x40], 9).unwrap();
    scratch.upframe(JOB).succeeds().says("has to be made again");
    assert_eq!(scratch.fingerprint("out.mkv"), scratch.right_frames());
}

#[test]
fn a_damaged_manifest_gets_only_advice_that_works() {
    let scratch = Scratch::with_frames(8);
    scratch.kill_after(1);
    scratch.write("out.mkv.upframe/job.json", "");
    let refusal = scratch.upframe(JOB).exits(1).says("is damaged").says("pass -y");
    assert!(!refusal.stderr.contains("resume"), "{}", refusal.stderr);
    scratch.upframe(&format!("{JOB} -y")).succeeds();
}

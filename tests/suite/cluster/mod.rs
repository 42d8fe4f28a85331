//! `upframe submit` and `upframe worker`, against a real Temporal server.

mod connecting;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod serving;
mod site;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::common::{Outcome, Run};
use site::{Site, wait_until};

const OPTIONS: &str = "-m lanczos -c ffv1";
const SUBMIT: &str = "submit in.mkv -o out.mkv -m lanczos -c ffv1 --chunk-frames 4";
const OPEN_GOPS: &str = "-c:v libx264 -bf 3 -x264-params open-gop=1:keyint=10 -c:a flac";

/// Makes `in.mkv`, and gives the fingerprint of its output on one machine in one piece.
fn prepare(site: &Site, frames: u32) -> String {
    site.scratch.clip("in.mkv", frames, OPEN_GOPS);
    site.scratch.upframe(&format!("in.mkv -o whole.mkv {OPTIONS} --chunk-frames 0")).succeeds();
    site.scratch.fingerprint("whole.mkv")
}

fn id_of(submitted: &Outcome) -> String {
    serde_json::from_slice::<Value>(&submitted.stdout).unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn three_workers_finish_a_job_though_one_is_killed_and_the_server_restarts() {
    let Some(mut site) = Site::new("") else { return };
    let expected = prepare(&site, 240);
    let [doomed, survivors @ ..] = [(); 3].map(|()| site.worker("."));
    let mut follower = site.background(&format!("{SUBMIT} --worker-timeout 4 --follow"));

    wait_until("chunks appear", || site.chunks().len() >= 6);
    doomed.freeze_in_a_chunk();
    drop(doomed);
    site.kill_server();
    let made = site.chunks().len();
    assert!((6..58).contains(&made), "the job is not under way: {made} of 60 chunks");
    site.start_server();

    follower.exits(0);
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
    assert!(follower.log().contains("out.mkv: 240 frames"));
    assert!(!site.scratch.path("out.mkv.upframe").exists());
    let logs = survivors.each_ref().map(|worker| worker.log());
    assert!(logs.iter().all(|log| log.contains(" frames in ")), "a worker did nothing");
    assert!(logs.iter().any(|log| log.contains("attempt 2")), "no chunk was handed on");
}

#[test]
fn a_file_that_cannot_be_decoded_fails_once_with_its_reason() {
    let Some(site) = Site::new("") else { return };
    let worker = site.worker(".");
    fs::write(site.scratch.path("in.mkv"), "not a video").unwrap();
    site.upframe(SUBMIT).exits(1).says("in.mkv");
    site.upframe("submit --follow out.mkv").exits(2).says("has no job");

    // With its header intact, this one gets as far as the workers.
    site.scratch.clip("whole.mkv", 40, "-c:v ffv1 -an");
    let whole = fs::read(site.scratch.path("whole.mkv")).unwrap();
    fs::write(site.scratch.path("in.mkv"), &whole[..whole.len() / 2]).unwrap();
    let failed = site.upframe(&format!("{SUBMIT} --follow")).exits(1).says("in.mkv").says("out.partial.mkv");
    assert_eq!(site.status(&id_of(&failed)), "FAILED");
    assert_eq!(worker.log().matches(" failed: ").count(), 1);
    assert!(!worker.log().contains("attempt 2") && !site.scratch.path("out.mkv").exists());

    // And this one turns to noise while it waits for them.
    fs::write(site.scratch.path("in.mkv"), &whole).unwrap();
    site.upframe(&format!("{SUBMIT} --parallel 1 -t later")).succeeds();
    fs::write(site.scratch.path("in.mkv"), vec![7; whole.len()]).unwrap();
    let worker = site.worker(". -t later");
    site.upframe("submit --follow out.mkv").exits(1).says("chunk 0 failed on ").says("in.mkv");
    assert_eq!(worker.log().matches(", attempt ").count(), 1);
}

#[test]
fn a_read_that_the_storage_refuses_is_tried_again() {
    let Some(site) = Site::new("") else { return };
    let path = |name: &str| site.scratch.path(name);
    let expected = prepare(&site, 4);
    site.upframe(&format!("{SUBMIT} --workers 1")).exits(2).says("give the others to");
    site.upframe(SUBMIT).succeeds();
    // Permissions would not stop root, but nobody can read a folder as a file.
    fs::rename(path("in.mkv"), path("aside.mkv")).unwrap();
    fs::create_dir(path("in.mkv")).unwrap();
    let mut worker = site.worker(".");
    worker.wait_for("in.mkv: cannot be read");
    worker.signal("STOP");
    fs::remove_dir(path("in.mkv")).unwrap();
    fs::rename(path("aside.mkv"), path("in.mkv")).unwrap();
    worker.signal("CONT");
    site.upframe("submit --follow out.mkv").succeeds();
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
}

#[test]
fn the_submitter_hears_of_damage_that_the_workers_got_past() {
    let Some(site) = Site::new("") else { return };
    let _worker = site.worker(".");
    site.scratch.clip("in.mp4", 40, "-c:v libx264 -g 10 -an -movflags faststart");
    let mut bytes = fs::read(site.scratch.path("in.mp4")).unwrap();
    let length = bytes.len();
    bytes[length * 3 / 4..].fill(0xff);
    fs::write(site.scratch.path("in.mp4"), bytes).unwrap();
    site.upframe(&format!("submit in.mp4 -o out.mkv {OPTIONS} --follow")).succeeds().says("damaged packets");
}

#[test]
fn a_cancelled_job_resumes() {
    let Some(site) = Site::new("") else { return };
    let expected = prepare(&site, 120);
    let id = id_of(&site.upframe(&format!("{SUBMIT} --parallel 1")).succeeds());
    site.upframe(&format!("{SUBMIT} -s 3 -y")).exits(1).says("already making out.mkv");
    let mut follower = site.background(&format!("submit --follow {id}"));

    let _worker = site.worker(".");
    wait_until("chunks appear", || site.chunks().len() >= 2);
    site.upframe("submit --cancel out.mkv.upframe").succeeds().says("is cancelled");
    follower.exits(1);
    assert!(follower.log().contains("the job was cancelled"));
    assert_eq!(site.status(&id), "CANCELED");
    assert!(!site.scratch.path("out.mkv").exists());

    let kept = site.chunks().len();
    let resumed = site.upframe(&format!("{SUBMIT} --follow --progress json")).succeeds();
    let done = &resumed.events("done")[0];
    assert_eq!((&done["frames"], &done["resumed_frames"]), (&120.into(), &(4 * kept).into()));
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
}

#[test]
fn heartbeats_are_seconds_apart_and_still_bring_a_cancellation() {
    let Some(site) = Site::new("") else { return };
    site.scratch.clip("in.mkv", 1000, "-c:v ffv1 -an");
    let mut worker = site.worker(".");
    let id = id_of(&site.upframe("submit in.mkv -o out.mkv -m lanczos -s 32 -c ffv1").succeeds());
    // The seconds within the minute, by the server's clock.
    let mut seconds: Vec<f64> = Vec::new();
    wait_until("there are two heartbeats", || {
        let job = site.describe(&id);
        let time = job["pendingActivities"][0]["lastHeartbeatTime"].as_str().and_then(|time| time.rsplit_once(':'));
        seconds.extend(time.map(|(_, seconds)| seconds.trim_end_matches('Z').parse::<f64>().unwrap()));
        seconds.dedup();
        seconds.len() == 2
    });
    assert!((seconds[1] - seconds[0]).rem_euclid(60.0) > 2.5, "{seconds:?}");
    site.upframe("submit --cancel out.mkv").succeeds();
    worker.wait_for("was stopped");
}

#[test]
fn a_stopped_worker_hands_its_chunk_back_and_a_job_without_workers_can_be_cancelled() {
    let Some(site) = Site::new("") else { return };
    site.scratch.clip("in.mkv", 500, "-c:v ffv1 -an");
    let mut worker = site.worker(".");
    // One slow chunk, and a timeout so long that only the worker itself can give it up.
    let mut follower =
        site.background("submit in.mkv -o out.mkv -m lanczos -s 16 -c ffv1 --worker-timeout 3600 --follow");
    worker.wait_for("(64x48) -> ");
    worker.signal("TERM");
    worker.exits(143);
    follower.wait_for("chunk 0 is being tried again");

    follower.signal("INT");
    follower.exits(130);
    assert!(follower.log().contains("The job goes on"));
    site.upframe("submit --cancel out.mkv").succeeds().says("is cancelled");
    site.upframe("submit --follow out.mkv").exits(1).says("the job was cancelled");
}

#[test]
fn a_long_job_continues_in_new_runs_and_remakes_a_chunk_damaged_on_the_way() {
    // A history this short cannot hold the job: the server would terminate it.
    let limits = ["suggestContinueAsNew=40", "warn=90", "error=100"];
    let limits = limits.map(|limit| format!("--dynamic-config-value limit.historyCount.{limit}"));
    let Some(site) = Site::new(&limits.join(" ")) else { return };
    let expected = prepare(&site, 96);
    let worker = site.worker(".");
    let mut follower = site.background(&format!("{SUBMIT} --parallel 3 --follow"));
    wait_until("chunks appear", || site.chunks().len() >= 4);
    let damaged = fs::File::options().write(true).open(&site.chunks()[0]).unwrap();
    damaged.set_len(100).unwrap();

    follower.exits(0);
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
    assert!(worker.log().contains("has to be made again"));
    assert!(follower.log().contains("out.mkv: 96 frames"));
}

#[test]
fn workers_stay_inside_their_root_and_take_names_as_they_are() {
    let Some(site) = Site::new("") else { return };
    let path = |name: &str| site.scratch.path(name);
    let expected = prepare(&site, 6);
    for folder in ["root", "root-2"] {
        fs::create_dir(path(folder)).unwrap();
    }
    fs::copy(path("in.mkv"), path("root/in.mkv")).unwrap();
    symlink(path("in.mkv"), path("root/link.mkv")).unwrap();
    symlink(path("root-2"), path("root/door")).unwrap();
    // A link among the work folder's own files, made while the job waits for a worker.
    site.upframe(&format!("submit root/in.mkv -o root/lock.mkv {OPTIONS}")).succeeds();
    fs::remove_file(path("root/lock.mkv.upframe/lock")).unwrap();
    symlink(path("made-by-worker"), path("root/lock.mkv.upframe/lock")).unwrap();

    let worker = site.worker("root");
    site.upframe("submit --follow root/lock.mkv").exits(1).says("outside this worker's root");
    assert!(!path("made-by-worker").exists());
    let escapes = [
        "in.mkv -o root/a.mkv",
        "root/../in.mkv -o root/b.mkv",
        "root/link.mkv -o root/c.mkv",
        "root/in.mkv -o root-2/d.mkv",
        "root/in.mkv -o root/door/e.mkv",
    ];
    for files in escapes {
        site.upframe(&format!("submit {files} {OPTIONS} --follow")).exits(1).says("outside this worker's root");
    }
    assert!(!worker.log().contains(" frames in ") && !worker.log().contains("attempt 2"));
    site.upframe("submit root/in.mkv -o root/f.mkv -e x264-params=dump-yuv=../dump").exits(2).says("name a file");
    fs::write(path("root/list.txt"), "ffconcat version 1.0\nfile link.mkv\n").unwrap();
    site.upframe("submit root/list.txt -o root/g.mkv").exits(1).says("list of other files");

    let (input, output) = ("root/-a 'b\" $(c) %d 映画.mkv", b"root/\xff {x}\\;`y`\n.mkv");
    let output = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(output);
    fs::rename(path("root/in.mkv"), path(input)).unwrap();
    site.upframe(&format!("submit {OPTIONS} --follow")).arg(input).arg("-o").arg(output).succeeds();
    fs::rename(site.scratch.path(output), path("out.mkv")).unwrap();
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
}

#[test]
fn a_chain_of_models_reaches_the_workers() {
    let Some(site) = Site::new("") else { return };
    site.scratch.ffmpeg("-f lavfi -i testsrc2=96x64,scale=16:12 -frames:v 2 -c:v ffv1 in.mkv").succeeds();
    let job = "in.mkv -m lite -m lite -c ffv1";
    site.scratch.upframe(&format!("{job} -o whole.mkv")).succeeds();
    let _worker = site.worker(".");
    site.upframe(&format!("submit {job} -o out.mkv --chunk-frames 1 --follow")).succeeds();
    assert_eq!(site.scratch.probe("out.mkv", "v", "stream=width,height"), ["64,48"]);
    assert_eq!(site.scratch.fingerprint("out.mkv"), site.scratch.fingerprint("whole.mkv"));
}

#[test]
fn what_is_found_in_a_disc_and_its_finishing_options_reach_the_workers() {
    let Some(site) = Site::new("") else { return };
    let source = "testsrc2=192x128:r=50:d=0.5,pad=192:160:0:16,tinterlace=interleave_bottom";
    site.scratch.ffmpeg(&format!("-f lavfi -i {source} -c:v mpeg2video -q:v 2 in.vob")).succeeds();
    let job = "in.vob -m lite -c ffv1 --crop auto --aspect 4:3 --size 120x120 --fit pad --strength 0.8 --grain 2 \
        --colour bt709 --colour-fix";
    site.scratch.upframe(&format!("{job} --filter scale=48:32,hqdn3d -o whole.mkv")).succeeds();
    let _worker = site.worker(".");
    site.upframe(&format!("submit {job} --filter scale=48:32,hqdn3d -o out.mkv --chunk-frames 5 --follow")).succeeds();
    assert_eq!(site.scratch.probe("out.mkv", "v", "stream=width,height,r_frame_rate"), ["120,120,50/1"]);
    assert_eq!(site.scratch.fingerprint("out.mkv"), site.scratch.fingerprint("whole.mkv"));

    let outcome = site.upframe(&format!("submit {job} --filter lut3d=look.cube -o other.mkv --follow")).outcome();
    assert_ne!(outcome.status, Some(0));
    outcome.says("may open no other files");
}

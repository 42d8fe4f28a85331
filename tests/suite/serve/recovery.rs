//! Kills, crashes, and the database from one start to the next.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rusqlite::Connection;
use serde_json::json;

use super::client::{Server, chunked, plain, signal, status};
use crate::common::process::{Process, wait_until};
use crate::common::{Run, Scratch, skip};
use crate::faults::{EIO, Fault, KILL, STOP};

const DATABASE: &str = "root/.upframe-serve/queue.db";

fn striking(scratch: &Scratch, call: &str, path: &str, action: i32, skipped: u32) -> Server {
    Server::of(Process::start(scratch, scratch.serve("").fault(call, path, action, skipped..skipped + 1)))
}

fn right_frames(scratch: &Scratch) -> String {
    scratch.upframe("root/in.mkv -o right.mkv -m lanczos -c ffv1 --device cpu --chunk-frames 0").succeeds();
    scratch.fingerprint("right.mkv")
}

/// Kills the server, and then the child that a fault holds.
fn power_cut(server: Server) {
    let child = server.held_child();
    drop(server);
    signal(child, "KILL");
}

#[test]
fn children_die_with_a_killed_server_and_the_next_goes_on_from_the_chunks() {
    let scratch = Scratch::with_root();
    let server = striking(&scratch, "rename", ".chunk", STOP, 2);
    let ids = [server.submit(&chunked("out.mkv")), server.submit(&plain("in.png", "out.png"))];
    server.get("/v1/probe?path=in.png").is(200);
    let (held, children) = (server.held_child(), server.children());
    assert_eq!(children.len(), 2);
    drop(server);

    let mut next = Process::start(&scratch, &mut scratch.serve(""));
    next.wait_for("waiting for the last server's jobs");
    signal(held, "CONT");
    wait_until("the children are gone", || children.iter().all(|&id| status(id).is_none_or(|(state, _)| state == 'Z')));
    let server = Server::of(next);
    assert_eq!(ids.map(|id| server.ends(id, "done")["attempts"].clone()), [2, 1]);
    assert!(server.events("/v1/jobs/1/events").next().unwrap()["resumed_frames"].as_u64() >= Some(8));
    assert_eq!(scratch.fingerprint("root/out.mkv"), right_frames(&scratch));
}

#[test]
fn a_job_that_was_published_just_before_a_kill_ends_once() {
    let scratch = Scratch::with_root();
    let replacing =
        json!({ "input": "in.png", "output": "again.png", "options": { "model": "lanczos", "overwrite": true } });
    let cases = [
        (plain("in.png", "a.png"), "/lock", 1),
        (replacing, "/lock", 1),
        (chunked("a.mkv"), "/joined.json", 12),
        (chunked("b.mkv"), "/lock", 12),
    ];
    for (job, last_file, frames) in cases {
        let output = scratch.path("root").join(job["output"].as_str().unwrap());
        let server = striking(&scratch, "unlink", &format!(".upframe{last_file}"), STOP, 0);
        let id = server.submit(&job);
        power_cut(server);
        let published = fs::metadata(&output).unwrap();
        let job = Server::start(&scratch, "").ends(id, "done");
        assert_eq!([&job["attempts"], &job["frames"]], [2, frames]);
        let now = fs::metadata(&output).unwrap();
        assert_eq!((now.ino(), now.modified().unwrap()), (published.ino(), published.modified().unwrap()));
    }
    assert_eq!(scratch.list("root"), [".upframe-serve", "a.mkv", "a.png", "again.png", "b.mkv", "in.mkv", "in.png"]);
}

#[test]
fn numbered_pictures_that_were_half_published_are_completed() {
    let scratch = Scratch::with_root();
    for (folder, chunk_frames) in [("whole", 0), ("chunks", 4)] {
        let server = striking(&scratch, "rename", &format!("{folder}/05.png"), STOP, 0);
        let options = json!({ "model": "lanczos", "chunk_frames": chunk_frames });
        let id =
            server.submit(&json!({ "input": "in.mkv", "output": format!("{folder}/%02d.png"), "options": options }));
        power_cut(server);
        assert_eq!(Server::start(&scratch, "").ends(id, "done")["frames"], 12);
        assert_eq!(
            scratch.list(&format!("root/{folder}")),
            Vec::from_iter((1..=12).map(|number| format!("{number:02}.png")))
        );
    }
}

#[test]
fn a_file_that_came_while_the_server_was_down_is_not_taken_for_the_output() {
    let scratch = Scratch::with_root();
    let server = striking(&scratch, "unlink", ".upframe/lock", STOP, 0);
    let id = server.submit(&plain("in.png", "out.png"));
    power_cut(server);
    // In place, so that the mark stays.
    scratch.write("root/out.png", "someone else's");
    assert_eq!(Server::start(&scratch, "").ends(id, "failed")["error"]["kind"], "output");
    assert_eq!(scratch.read("root/out.png"), b"someone else's");
}

#[test]
fn a_job_that_always_crashes_fails_and_one_that_gets_further_each_time_ends() {
    let scratch = Scratch::with_root();
    let server = striking(&scratch, "open", "in.png", KILL, 0);
    let (doomed, next) = (server.submit(&plain("in.png", "out.png")), server.submit(&chunked("next.mkv")));
    let job = server.ends(doomed, "failed");
    assert!(job["error"]["message"].as_str().unwrap().contains("SIGKILL") && job["attempts"] == 3, "{job}");
    server.ends(next, "done");
    assert_eq!(server.metric("upframe_crashes_total"), 3.0);
    drop(server);

    let server = striking(&scratch, "rename", ".chunk", KILL, 3);
    let mut job = chunked("out.mkv");
    job["options"]["chunk_frames"] = 1.into();
    job["options"]["encoders"] = 1.into();
    assert_eq!(server.finishes(&job)["attempts"], 4);
    assert_eq!(scratch.fingerprint("root/out.mkv"), right_frames(&scratch));
}

#[test]
fn a_folder_with_overwrite_keeps_its_own_outputs_and_has_only_so_many_tries() {
    let scratch = Scratch::with_root();
    for name in ["a.png", "b.png"] {
        scratch.write(format!("root/season/{name}"), scratch.read("root/in.png"));
        scratch.write(format!("root/out/{name}"), "older");
    }
    let job = json!({ "input": "season", "output": "out", "options": { "model": "lanczos", "overwrite": true } });
    let made_at = || fs::metadata(scratch.path("root/out/a.png")).unwrap().modified().unwrap();
    let server = striking(&scratch, "rename", "out/b.png", EIO, 0);
    let id = server.submit(&job);
    server.ends(id, "failed");
    let first = made_at();
    server.act(id, "retry").is(200);
    server.ends(id, "done");
    assert_eq!(made_at(), first);
    assert_eq!(["a", "b"].map(|name| scratch.probe(format!("root/out/{name}.png"), "v", "stream=width")), [["128"]; 2]);
    server.finishes(&job);
    assert_ne!(made_at(), first);
    drop(server);

    let server = striking(&scratch, "rename", "out/b.png", KILL, 0);
    assert_eq!(server.ends(server.submit(&job), "failed")["attempts"], 3);
}

#[test]
fn jobs_wait_while_the_device_is_gone() {
    let scratch = Scratch::with_root();
    let mut drivers = fs::read_dir("/usr/share/vulkan/icd.d").into_iter().flatten().flatten();
    let Some(lavapipe) = drivers.find(|file| file.file_name().as_encoded_bytes().starts_with(b"lvp_icd")) else {
        return skip("Mesa's software Vulkan driver is not installed");
    };
    let driver = scratch.path("driver.json");
    fs::copy(lavapipe.path(), &driver).unwrap();
    let mut command = scratch.upframe("serve --root root --listen 127.0.0.1:0 --device software");
    let mut server =
        Server::of(Process::start(&scratch, command.env("VK_DRIVER_FILES", &driver).env("VK_ICD_FILENAMES", &driver)));
    fs::remove_file(&driver).unwrap();
    signal(server.children()[0], "KILL");
    let id = server.submit(&plain("in.png", "out.png"));
    server.process.wait_for("Trying again");
    assert_eq!(server.job(id)["state"], "queued");
    fs::copy(lavapipe.path(), &driver).unwrap();
    server.ends(id, "done");
}

#[test]
fn sigterm_stops_cleanly_and_keeps_the_job() {
    let scratch = Scratch::with_root();
    let mut server = striking(&scratch, "rename", ".chunk", STOP, 1);
    let id = server.submit(&chunked("out.mkv"));
    let (child, events) = (server.held_child(), server.events("/v1/events"));
    server.process.signal("TERM");
    events.for_each(drop);
    server.process.exits(0);
    assert_eq!(status(child), None);
    assert_eq!(Server::start(&scratch, "").ends(id, "done")["warnings"], json!([]));
}

#[test]
fn a_database_has_one_server_and_a_version() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    scratch.serve("").exits(1).says("another `upframe serve` is using");
    drop(server);
    Connection::open(scratch.path(DATABASE)).unwrap().pragma_update(None, "user_version", 2).unwrap();
    scratch.serve("").exits(1).says("queue.db: a later release of upframe wrote it");
    scratch.write("other/queue.db", "not a database, but long enough to have a header");
    scratch.serve("--state other").exits(1).says("other/queue.db");
    scratch.upframe("serve --root root --listen 127.0.0.1:0 --state fresh --device 99").exits(1).says("no device 99");
}

#[test]
fn chunks_go_with_a_job_that_is_forgotten_for_its_age() {
    let scratch = Scratch::with_root();
    let server = striking(&scratch, "rename", ".chunk", STOP, 1);
    let id = server.submit(&chunked("out.mkv"));
    server.held_child();
    server.cancel(id).is(200);
    drop(server);
    assert!(scratch.path("root/out.mkv.upframe").exists());
    let aging = "UPDATE jobs SET record = json_set(record, '$.job.ended_at', 1.0)";
    Connection::open(scratch.path(DATABASE)).unwrap().execute(aging, []).unwrap();
    let server = Server::start(&scratch, "");
    wait_until("the job is forgotten", || server.get(&format!("/v1/jobs/{id}")).status == 404);
    assert!(!scratch.path("root/out.mkv.upframe").exists());
}

#[test]
fn a_database_of_format_1_goes_on() {
    let scratch = Scratch::with_root();
    fs::create_dir(scratch.path("root/.upframe-serve")).unwrap();
    Connection::open(scratch.path(DATABASE)).unwrap().execute_batch(include_str!("../../data/serve/v1.sql")).unwrap();
    let server = Server::start(&scratch, "");
    assert_eq!([server.ends(1, "done")["attempts"].clone(), server.ends(2, "done")["priority"].clone()], [2, 7]);
    assert_eq!(scratch.probe("root/queued.png", "v", "stream=width"), ["192"]);
    assert_eq!(server.job(3)["state"], "paused");
    // It had been running at each of 20 kills.
    assert!(server.ends(4, "failed")["error"]["message"].as_str().unwrap().contains("killed 20 times"));
    // It ended more than 30 days ago.
    wait_until("the old job is forgotten", || server.get("/v1/jobs/5").status == 404);
    assert_eq!(server.submit(&plain("in.png", "new.png")), 6);
}

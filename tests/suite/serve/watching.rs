//! Watched folders.

use serde_json::Value;

use super::client::{Server, chunked, signal};
use crate::common::process::{Process, wait_until};
use crate::common::{Run, Scratch};
use crate::faults::{Fault, STOP};

fn jobs(server: &Server) -> Vec<Value> {
    server.get("/v1/jobs").json(200)["jobs"].as_array().unwrap().clone()
}

/// Waits until this is the newest job's input and the job is done, and gives its output.
fn taken(server: &Server, input: &str) -> String {
    wait_until("the file is taken", || jobs(server).first().is_some_and(|job| job["input"] == input));
    server.ends(jobs(server)[0]["id"].as_u64().unwrap(), "done")["output"].as_str().unwrap().to_owned()
}

#[test]
fn a_file_is_taken_once_with_the_preset() {
    let scratch = Scratch::with_root();
    scratch.write("preset.toml", "model = 'lanczos'\nscale = 3\nno-audio = true");
    let (picture, options) = (scratch.read("root/in.png"), "--watch inbox=inbox/done --preset preset.toml --settle 0");
    for name in ["sub/a.png", ".b.png", "b.png.part", "notes.txt", ".hidden/b.png", "b.mkv.upframe/1.png"] {
        scratch.write(format!("root/inbox/{name}"), &picture);
    }
    scratch.write("secret.png", &picture);
    scratch.link("root/inbox/link.png", "secret.png");
    let server = Server::start(&scratch, options);
    assert_eq!(taken(&server, "inbox/sub/a.png"), "inbox/done/sub/a.png");
    assert_eq!(scratch.probe("root/inbox/done/sub/a.png", "v", "stream=width"), ["192"]);
    server.act(1, "remove").is(204);
    drop(server);

    // The same bytes again, and a file that sorts after it to show that it has been passed.
    scratch.write("root/inbox/sub/a.png", &picture);
    scratch.write("root/inbox/z.png", &picture);
    let server = Server::start(&scratch, options);
    taken(&server, "inbox/z.png");
    assert_eq!(jobs(&server).len(), 1);
    std::fs::rename(scratch.path("root/inbox/done/z.png"), scratch.path("root/inbox/sub/a.png")).unwrap();
    assert_eq!(taken(&server, "inbox/sub/a.png"), "inbox/done/sub/a-2.png");
    assert_eq!(jobs(&server).len(), 2);
}

#[test]
fn a_file_is_left_alone_while_it_grows() {
    let scratch = Scratch::with_root();
    scratch.write("preset.toml", "model = 'lanczos'");
    let (video, picture) = (scratch.read("root/in.mkv"), scratch.read("root/in.png"));
    let server = Server::start(&scratch, "--watch inbox=done --preset preset.toml --settle 1.5");
    scratch.write("root/inbox/a.mkv", &video[..100]);
    scratch.write("root/inbox/b.png", picture);
    // Both arrive together, and the first goes on growing until the second has been taken.
    let mut lengths = 101..video.len();
    wait_until("the picture is taken", || {
        scratch.write("root/inbox/a.mkv", &video[..lengths.next().unwrap()]);
        !jobs(&server).is_empty()
    });
    scratch.write("root/inbox/a.mkv", &video);
    assert_eq!(taken(&server, "inbox/a.mkv"), "done/a.mkv");
    assert_eq!(Vec::from_iter(jobs(&server).iter().map(|job| job["frames"].clone())), [12, 1]);
}

#[test]
fn a_file_that_changes_before_its_job_starts_gets_no_second_job() {
    let scratch = Scratch::with_root();
    scratch.write("preset.toml", "model = 'lanczos'");
    let mut command = scratch.serve("--watch inbox=done --preset preset.toml --settle 0");
    let server = Server::of(Process::start(&scratch, command.fault("rename", "busy.mkv", STOP, 0..1)));
    server.submit(&chunked("busy.mkv"));
    let (child, video) = (server.held_child(), scratch.read("root/in.mkv"));
    let arrive = |name: &str, bytes: &[u8]| {
        scratch.write("arriving", bytes);
        std::fs::rename(scratch.path("arriving"), scratch.path("root/inbox").join(name)).unwrap();
    };
    let is_newest = |input: &str| jobs(&server)[0]["input"] == input;
    arrive("a.mkv", &video[..100]);
    wait_until("the part is taken", || is_newest("inbox/a.mkv"));
    arrive("a.mkv", &video);
    // It sorts after the video, which shows that that has been passed.
    arrive("z.png", &scratch.read("root/in.png"));
    wait_until("the picture is taken", || jobs(&server).iter().any(|job| job["input"] == "inbox/z.png"));
    signal(child, "CONT");
    assert_eq!(server.ends(2, "done")["frames"], 12);
    assert_eq!(jobs(&server).len(), 3);
}

#[test]
fn a_presets_extension_is_for_its_own_kind_and_overwrite_is_refused() {
    let scratch = Scratch::with_root();
    let options = "--watch inbox=done --preset preset.toml --settle 0";
    scratch.write("preset.toml", "overwrite = true");
    scratch.serve(options).exits(2).says("overwrite is not for watched folders");
    scratch.write("preset.toml", "model = 'lanczos'\nextension = 'mp4'\nno-audio = true");
    scratch.write("root/inbox/a.mkv", scratch.read("root/in.mkv"));
    scratch.write("root/inbox/b.png", scratch.read("root/in.png"));
    let server = Server::start(&scratch, options);
    assert_eq!(taken(&server, "inbox/b.png"), "done/b.png");
    assert_eq!(server.ends(1, "done")["output"], "done/a.mp4");
}

//! `upframe serve --cluster`.

use std::fs;

use super::site::{Process, Site, wait_until};
use crate::common::Run;
use crate::serve::client::{Server, chunked, plain};

fn serve(site: &Site) -> Server {
    Server::of(site.background("serve --root . --listen 127.0.0.1:0 --device cpu --cluster --jobs 2"))
}

/// Waits until a job has been handed over so many times, and gives its workflow's ID.
fn handed_over(process: &Process, job: u64, times: usize) -> String {
    let words = format!("job {job}: handed to the cluster as ");
    wait_until("the job is handed over", || process.log().matches(&words).count() == times);
    process.log().split(&words).nth(1).unwrap().split('"').next().unwrap().to_owned()
}

#[test]
fn a_server_hands_videos_to_the_cluster_and_finds_them_again_after_a_kill() {
    let Some(site) = Site::new("") else { return };
    let expected = super::prepare(&site, 12);
    site.scratch.ffmpeg("-i in.mkv -frames:v 1 in.png").succeeds();
    let server = serve(&site);
    // There is no worker yet.
    let id = server.submit(&chunked("out.mkv"));
    let workflow = handed_over(&server.process, id, 1);
    server.finishes(&plain("in.png", "out.png"));
    drop(server);

    let worker = site.worker(".");
    wait_until("the cluster finishes alone", || site.status(&workflow) == "COMPLETED");
    let published = fs::metadata(site.scratch.path("out.mkv")).unwrap().modified().unwrap();
    let mut server = serve(&site);
    assert_eq!(server.ends(id, "done")["frames"], 12);
    assert_eq!(fs::metadata(site.scratch.path("out.mkv")).unwrap().modified().unwrap(), published);
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);

    // A new job for the same output is not taken for the old one.
    worker.signal("STOP");
    let mut again = chunked("out.mkv");
    again["options"]["overwrite"] = true.into();
    again["options"]["scale"] = 3.into();
    let id = server.submit(&again);
    handed_over(&server.process, id, 1);
    worker.signal("CONT");
    server.ends(id, "done");
    assert_eq!(site.scratch.probe("out.mkv", "v", "stream=width"), ["192"]);
    server.process.signal("TERM");
    server.process.exits(0);
}

#[test]
fn pausing_stops_a_job_on_the_cluster() {
    let Some(site) = Site::new("") else { return };
    site.scratch.clip("in.mkv", 12, "-c:v ffv1 -an");
    let server = serve(&site);
    let id = server.submit(&chunked("out.mkv"));
    let workflow = handed_over(&server.process, id, 1);
    assert_eq!(server.act(id, "pause").json(200)["state"], "paused");
    assert_eq!(site.status(&workflow), "TERMINATED");
    let _worker = site.worker(".");
    server.act(id, "resume").is(200);
    assert_eq!(server.ends(id, "done")["frames"], 12);
}

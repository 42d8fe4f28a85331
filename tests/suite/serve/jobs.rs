//! Submitting, following and steering jobs.

use serde_json::{Value, json};

use super::client::{Server, chunked, plain, signal};
use crate::common::process::{Process, wait_until};
use crate::common::{Run, Scratch, binary};
use crate::faults::{Fault, STOP};

/// Each of its children stands still before it saves its second chunk.
fn holding(scratch: &Scratch, options: &str) -> Server {
    Server::of(Process::start(scratch, scratch.serve(options).fault("rename", ".chunk", STOP, 1..2)))
}

#[test]
fn a_job_gives_what_its_command_does_and_tells_of_its_progress() {
    let scratch = Scratch::with_root();
    let server = holding(&scratch, "");
    let mut all = server.events("/v1/events");
    let id = server.submit(&chunked("new folder/it's.mkv"));
    let (child, events) = (server.held_child(), server.events(&format!("/v1/jobs/{id}/events")));
    signal(child, "CONT");
    let events: Vec<_> = events.collect();
    let names: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert!(
        names.contains(&"chunk") && names.contains(&"progress") && names.ends_with(&["join", "done", "state"]),
        "{names:?}"
    );
    assert_eq!(events[0]["job"]["state"], "running");
    let job = server.job(id);
    assert_eq!(events.last().unwrap()["job"], job);
    assert_eq!(
        [&job["state"], &job["frames"], &job["total_frames"], &job["error"]],
        [&json!("done"), &json!(12), &json!(12), &Value::Null]
    );
    for state in ["queued", "running", "done"] {
        assert!(all.any(|event| event["job"]["state"] == state));
    }
    let late: Vec<_> = server.events(&format!("/v1/jobs/{id}/events")).collect();
    assert_eq!(late, events[events.len() - 2..]);

    std::fs::rename(scratch.path("root/new folder/it's.mkv"), scratch.path("served.mkv")).unwrap();
    let command = job["command"].as_str().unwrap().replacen("upframe", "\"$0\"", 1);
    scratch
        .command("sh", "-c")
        .arg(format!("cd root && {command} --device cpu && mv new*/*.mkv ../own.mkv"))
        .arg(binary())
        .succeeds();
    assert_eq!(scratch.fingerprint("served.mkv"), scratch.fingerprint("own.mkv"));
    assert_eq!([server.metric("upframe_frames_total"), server.metric("upframe_jobs{state=\"done\"}")], [12.0, 1.0]);
    assert!(server.process.log().lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["time"].is_number()));
}

#[test]
fn a_bad_file_fails_its_job_alone_and_one_warm_child_does_the_rest() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let children = server.children();
    scratch.write("root/bad.mkv", "not a video");
    assert!(server.fails(&plain("bad.mkv", "out.mkv"), "input").contains("bad.mkv"));
    assert_eq!(server.events("/v1/jobs/1/events").next().unwrap()["kind"], "input");
    assert!(server.fails(&json!({ "input": "in.png", "options": { "model": "nosuch" } }), "model").contains("nosuch"));
    scratch.write("root/bad.mkv", scratch.read("root/in.mkv"));
    assert_eq!(server.act(1, "retry").json(200)["error"], Value::Null);
    assert_eq!(server.ends(1, "done")["attempts"], 2);

    for name in ["in.upscaled.png", "in.upscaled-2.png"] {
        assert_eq!(server.finishes(&json!({ "input": "in.png", "options": { "model": "lanczos" } }))["output"], name);
    }
    assert_eq!(server.finishes(&plain("in.mkv", "frames/%03d.png"))["frames"], 12);
    assert_eq!(server.finishes(&plain("frames", "larger"))["frames"], 12);
    assert_eq!(scratch.probe("root/larger/012.png", "v", "stream=width"), ["256"]);
    assert_eq!(server.children(), children);
}

#[test]
fn a_model_file_is_read_again_for_each_job() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    for (gain, output) in [(1.0, "same.png"), (0.0, "black.png")] {
        let nodes = [
            (json!({ "input": "frame" }), vec![]),
            (json!({ "constant": 0 }), vec![]),
            (json!({ "binary": "mul" }), vec![0, 1]),
        ];
        scratch.filter_model("root/gain.safetensors", &nodes, &[(vec![1], vec![gain])]);
        server.finishes(&json!({ "input": "in.png", "output": output, "options": { "model": "gain.safetensors" } }));
    }
    assert_eq!(scratch.decode("root/same.png", "rgb24"), scratch.decode("root/in.png", "rgb24"));
    assert!(scratch.decode("root/black.png", "rgb24").iter().all(|&sample| sample == 0));
}

#[test]
fn jobs_go_by_priority_and_a_paused_one_resumes_from_its_chunks() {
    let scratch = Scratch::with_root();
    let server = holding(&scratch, "");
    let first = server.submit(&chunked("out.mkv"));
    server.held_child();
    let with_priority = |name: &str, priority: i32| {
        let mut job = plain("in.png", name);
        job["priority"] = priority.into();
        server.submit(&job)
    };
    let [low, raised, high, dropped] = [("a.png", 0), ("b.png", -5), ("c.png", 3), ("d.png", 50)]
        .map(|(name, priority)| with_priority(name, priority));
    server.send_json("PATCH", &format!("/v1/jobs/{raised}"), &json!({ "priority": 9 })).is(200);
    assert_eq!(server.job(high)["state"], "queued");
    assert_eq!(server.cancel(dropped).json(200)["state"], "cancelled");
    server.act(first, "remove").refuses(409, "conflict");

    let starts = server.events("/v1/events").filter(|event| event["job"]["state"] == "done");
    assert_eq!(server.act(first, "pause").json(200)["state"], "paused");
    assert_eq!(Vec::from_iter(starts.take(3).map(|event| event["job"]["id"].as_u64().unwrap())), [raised, high, low]);
    assert!(!scratch.path("root/d.png").exists());
    server.cancel(low).refuses(409, "conflict");
    server.act(low, "retry").refuses(409, "conflict");

    drop(server);
    let server = Server::start(&scratch, "");
    assert_eq!(server.job(first)["state"], "paused");
    server.act(first, "resume").is(200);
    server.ends(first, "done");
    assert_eq!(server.events(&format!("/v1/jobs/{first}/events")).next().unwrap()["resumed_frames"], 4);

    let page = server.get("/v1/jobs?limit=2&state=done").json(200);
    assert_eq!([&page["jobs"][0]["id"], &page["next"], &page["counts"]["done"]], [high, raised, 4]);
    let page = server.get(&format!("/v1/jobs?limit=2&before={raised}")).json(200);
    assert_eq!([&page["jobs"][1]["id"], &page["next"]], [&json!(first), &Value::Null]);
}

#[test]
fn so_many_jobs_run_at_once_and_removing_a_cancelled_one_deletes_its_chunks() {
    let scratch = Scratch::with_root();
    let server = holding(&scratch, "--jobs 2");
    let ids = ["a.mkv", "b.mkv", "c.mkv"].map(|name| server.submit(&chunked(name)));
    for id in &ids[..2] {
        wait_until("it has a chunk", || server.job(*id)["phase"] == "rendering");
    }
    wait_until("a chunk is saved", || scratch.list("root/a.mkv.upframe").iter().any(|name| name.ends_with(".chunk")));
    assert_eq!(server.cancel(ids[2]).json(200)["attempts"], 0);
    for id in &ids[..2] {
        assert_eq!(server.cancel(*id).json(200)["state"], "cancelled");
        server.act(*id, "remove").is(204);
    }
    server.get(&format!("/v1/jobs/{}", ids[0])).refuses(404, "not_found");
    assert_eq!(scratch.list("root"), [".upframe-serve", "in.mkv", "in.png"]);
}

#[test]
fn chunks_go_with_the_last_job_that_could_use_them() {
    let scratch = Scratch::with_root();
    let server = holding(&scratch, "");
    let [a, b] = ["a.mkv", "b.mkv"].map(|name| {
        let id = server.submit(&chunked(name));
        server.held_child();
        server.cancel(id).is(200);
        id
    });
    server.submit(&chunked("busy.mkv"));
    server.held_child();
    let [ended, waiting] = ["a.mkv", "b.mkv"].map(|name| server.submit(&chunked(name)));
    let left = || ["a", "b"].map(|name| scratch.path(format!("root/{name}.mkv.upframe")).exists());
    server.cancel(ended).is(200);
    assert_eq!(left(), [true, true]);
    server.act(a, "remove").is(204);
    server.act(b, "remove").is(204);
    assert_eq!(left(), [false, true]);
    server.cancel(waiting).is(200);
    server.act(waiting, "remove").is(204);
    assert_eq!(left(), [false, false]);
}

#[test]
fn an_output_gets_the_number_after_those_that_are_taken() {
    let scratch = Scratch::with_root();
    scratch.write("root/in.upscaled.png", "taken");
    (2..=100).for_each(|number| scratch.write(format!("root/in.upscaled-{number}.png"), "taken"));
    let job = Server::start(&scratch, "").finishes(&json!({ "input": "in.png", "options": { "model": "lanczos" } }));
    assert_eq!(job["output"], "in.upscaled-101.png");
}

#[test]
fn an_output_has_one_job_and_is_replaced_only_on_request() {
    let scratch = Scratch::with_root();
    let server = holding(&scratch, "--queue-limit 2");
    scratch.write("root/mine.png", "mine");
    server.post(&plain("in.png", "mine.png")).refuses(409, "exists");
    server.submit(&chunked("out.mkv"));
    let child = server.held_child();
    scratch.link("root/alias", "root");
    for same in ["out.mkv", "./out.mkv", "alias/out.mkv"] {
        assert!(server.post(&chunked(same)).refuses(409, "conflict").contains("job 1"));
    }
    let late = server.submit(&plain("in.png", "late.png"));
    assert_eq!(server.post(&plain("in.png", "third.png")).is(429).header("retry-after"), "5");
    scratch.write("root/late.png", "came meanwhile");
    signal(child, "CONT");
    assert_eq!(
        server.ends(late, "failed")["error"]["message"],
        "late.png already exists; set the option overwrite to replace it"
    );
    assert_eq!(scratch.read("root/late.png"), b"came meanwhile");

    let replacing =
        |output| json!({ "input": "in.png", "output": output, "options": { "model": "lanczos", "overwrite": true } });
    server.finishes(&replacing("mine.png"));
    assert_eq!(scratch.probe("root/mine.png", "v", "stream=width"), ["128"]);
    server.post(&replacing("in.png")).refuses(422, "usage");
}

#[test]
fn requests_with_one_idempotency_key_are_one_job() {
    let scratch = Scratch::with_root();
    let post = |server: &Server, job: Value| {
        server.send(
            "POST",
            "/v1/jobs",
            &[("content-type", "application/json"), ("idempotency-key", "k1")],
            job.to_string().as_bytes(),
        )
    };
    let server = Server::start(&scratch, "");
    let mut statuses = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| post(&server, plain("in.png", "out.png")).status))
            .map(|thread| thread.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    server.ends(1, "done");
    drop(server);
    std::fs::remove_file(scratch.path("root/in.png")).unwrap();
    let server = Server::start(&scratch, "");
    assert_eq!(post(&server, plain("in.png", "out.png")).json(200)["id"], 1);
    post(&server, plain("in.png", "other.png")).refuses(409, "conflict");
}

#[test]
fn mistakes_are_refused_at_once_in_json() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let options = |options: Value| server.post(&json!({ "input": "in.mkv", "options": options }));
    for (wrong, reason) in [
        (json!({ "scael": 2 }), "scael is not an option"),
        (json!({ "scale": "big" }), "expected a number above 0"),
        (json!({ "scale": [2] }), "scale cannot be [2]"),
        (json!({ "dedup": "yes" }), "dedup cannot be"),
        (json!({ "scale": 2, "size": "4k" }), "cannot be used with"),
        (json!({ "fit": "pad" }), "--fit needs a --size"),
        (json!({ "deinterlace": "maybe" }), "auto, on, off, ivtc"),
    ] {
        let message = options(wrong).refuses(422, "usage");
        assert!(message.contains(reason), "{message}");
    }
    server.post(&plain("missing.mkv", "out.mkv")).refuses(404, "not_found");
    server.post(&plain("in.mkv", "out.html")).refuses(422, "usage");
    server.post(&json!({ "input": "in.mkv", "ouptut": "a.mkv" })).refuses(400, "bad_request");
    server.post(&json!({ "input": "x".repeat(70_000) })).refuses(413, "too_large");
    server.send("POST", "/v1/jobs", &[("content-type", "text/plain")], b"{}").refuses(415, "bad_request");
    server.get("/v1/jobs/x").refuses(400, "bad_request");
    server.get("/v2").refuses(404, "not_found");
    assert_eq!(server.get("/v1/jobs").json(200)["jobs"], json!([]));
}

#[test]
fn the_server_says_what_jobs_can_choose_from() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let models = server.get("/v1/models").json(200);
    let defaults = models["models"].as_array().unwrap().iter().filter(|model| model["default"] == true);
    assert_eq!(Vec::from_iter(defaults.map(|model| model["kind"].as_str().unwrap())), ["upscale", "interpolate"]);
    assert_eq!(server.get("/v1/devices").json(200)["in_use"], json!(["the CPU"]));
    assert_eq!(server.get("/v1/presets").json(200)["presets"][2]["extension"], "mkv");
    let options = &server.get("/openapi.json").json(200)["components"]["schemas"]["Options"]["properties"];
    assert_eq!(
        [&options["fit"]["enum"], &options["no_audio"]["type"], &options["vram"]],
        [&json!(["pad", "crop"]), &json!("boolean"), &Value::Null]
    );
}

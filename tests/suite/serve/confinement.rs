//! Each way out of the root.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::client::{Server, chunked, escaped, plain, signal};
use crate::common::process::Process;
use crate::common::{Run, Scratch};
use crate::faults::{Fault, STOP};

/// With `outside/secret.png` and `outside/secret.mkv` beside the root.
fn site() -> (Scratch, Server) {
    let scratch = Scratch::with_root();
    scratch.write("outside/secret.png", scratch.read("root/in.png"));
    scratch.write("outside/secret.mkv", scratch.read("root/in.mkv"));
    let server = Server::start(&scratch, "");
    (scratch, server)
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    assert_eq!(scratch.list("outside"), ["secret.mkv", "secret.png"]);
    assert_eq!(scratch.read("outside/secret.png"), scratch.read("root/in.png"));
}

fn with_options(options: Value) -> Value {
    json!({ "input": "in.mkv", "output": "out.mkv", "options": options })
}

#[test]
fn no_route_takes_a_path_that_leaves_the_root_or_is_private() {
    let (scratch, server) = site();
    for (link, target) in [
        ("root/file.png", "outside/secret.png"),
        ("root/folder", "outside"),
        ("root/dangling.png", "outside/new.png"),
        ("root/state", "root/.upframe-serve"),
        ("root/loop.png", "root/loop.png"),
    ] {
        scratch.link(link, target);
    }
    let absolute = scratch.path("outside/secret.png").into_os_string().into_string().unwrap();
    let ways = [
        "../outside/secret.png",
        "new/../../outside/secret.png",
        &absolute,
        &format!("file://{absolute}"),
        &format!("{}/in.png", server.url),
        "-",
        "./-",
        "file.png",
        "folder/secret.png",
        "folder/new/new.png",
        "dangling.png",
        "loop.png",
        ".upframe-serve/queue.db",
        "state/queue.db",
        "out.mkv.upframe/job.json",
    ];
    for way in ways {
        let replacing = json!({ "input": "in.png", "output": way, "options": { "overwrite": true } });
        for job in [plain(way, "out.png"), replacing] {
            server.post(&job).refuses(403, "forbidden");
            server.send_json("POST", "/v1/estimate", &job).refuses(403, "forbidden");
        }
        for route in ["files", "files/content", "probe", "frame", "preview"] {
            server.get(&format!("/v1/{route}?path={}", escaped(way))).refuses(403, "forbidden");
        }
        server
            .send("PUT", &format!("/v1/files/content?overwrite=true&path={}", escaped(way)), &[], b"x")
            .refuses(403, "forbidden");
    }
    let listed = server.get("/v1/files").json(200);
    assert_eq!(
        Vec::from_iter(listed["entries"].as_array().unwrap().iter().map(|entry| &entry["name"])),
        ["in.mkv", "in.png"]
    );
    server.get("/../Cargo.toml").refuses(404, "not_found");
    assert_untouched(&scratch);

    scratch.link("root/inner.png", "root/in.png");
    server.finishes(&plain("inner.png", "out.png"));
}

#[test]
fn links_among_a_jobs_other_files_are_refused() {
    let (scratch, server) = site();
    for (link, target) in [
        ("root/season/deep/a.png", "outside/secret.png"),
        ("root/frames/2.png", "outside/secret.png"),
        ("root/results/sub", "outside"),
        ("root/a.mkv.upframe", "outside"),
        ("root/b.mkv.upframe/lock", "outside/new"),
        ("root/batch/sub/a.png.upframe", "outside"),
        ("root/VTS_01_2.VOB", "outside/secret.mkv"),
    ] {
        scratch.link(link, target);
    }
    for copy in ["frames/1.png", "sound/sub/a.png", "VTS_01_1.VOB"] {
        scratch.write(format!("root/{copy}"), scratch.read("root/in.png"));
    }
    for (input, output) in [
        ("season", "out"),
        ("frames/%d.png", "out.mkv"),
        ("in.mkv", "frames/%d.png"),
        ("sound", "results"),
        ("sound", "batch"),
        ("in.mkv", "a.mkv"),
        ("in.mkv", "b.mkv"),
        ("VTS_01_1.VOB", "out.mkv"),
    ] {
        server.post(&plain(input, output)).refuses(403, "forbidden");
    }
    scratch.command("mkfifo", "root/pipe.mkv").succeeds();
    server.post(&plain("pipe.mkv", "out.mkv")).refuses(422, "input");
    server.post(&plain("in.mkv", "pipe.mkv")).refuses(422, "output");
    server.get("/v1/files/content?path=pipe.mkv").refuses(404, "not_found");
    assert_untouched(&scratch);
}

#[test]
fn a_link_that_appears_while_a_job_is_queued_is_refused() {
    let scratch = Scratch::with_root();
    fs::create_dir(scratch.path("outside")).unwrap();
    let server = Server::of(Process::start(&scratch, scratch.serve("").fault("rename", ".chunk", STOP, 0..1)));
    server.submit(&chunked("first.mkv"));
    let (child, id) = (server.held_child(), server.submit(&plain("in.png", "later/out.png")));
    scratch.link("root/later", "outside");
    signal(child, "CONT");
    assert_eq!(server.ends(id, "failed")["error"]["kind"], "forbidden");
    assert!(scratch.list("outside").is_empty());
}

#[test]
fn playlists_are_not_followed() {
    let (scratch, server) = site();
    scratch.link("root/link.mkv", "outside/secret.mkv");
    let secret = scratch.path("outside/secret.mkv");
    scratch.write("root/concat.mkv", "ffconcat version 1.0\nfile link.mkv\n");
    scratch.write(
        "root/list.m3u8",
        format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n", secret.display()),
    );
    for list in ["concat.mkv", "list.m3u8"] {
        assert!(server.fails(&plain(list, "out.mkv"), "input").contains("list of other files"));
        server.get(&format!("/v1/frame?path={list}")).refuses(422, "input");
    }
    assert!(!scratch.path("root/out.mkv").exists());
}

#[test]
fn options_that_could_name_a_file_are_refused() {
    let (scratch, server) = site();
    scratch.write("root/own.toml", "crf = 20");
    for options in [
        json!({ "model": "../outside/m.pth" }),
        json!({ "model": ["lanczos", scratch.path("outside/m.pth")] }),
        json!({ "model": "a.glsl:../outside/b.glsl" }),
        json!({ "model": ".upframe-serve/queue.db" }),
        json!({ "fps": 50, "interp_model": "../outside" }),
        json!({ "preset": "../outside/p.toml" }),
        json!({ "preset": ["tv", "own.toml"] }),
        json!({ "filter": "movie=../outside/secret.mkv" }),
        json!({ "filter": "null;movie=secret.mkv" }),
        json!({ "filter": "hflip,drawtext=textfile=in.png" }),
        json!({ "encoder_option": "x265-params=csv=../outside/new" }),
        json!({ "encoder_option": ["preset=fast", "x264-params=crf=20:dump-yuv=in.png"] }),
        json!({ "encoder_option": { "stats": "in.png", "flags": "+pass1" } }),
        json!({ "device": "all" }),
    ] {
        server.post(&with_options(options.clone())).refuses(403, "forbidden");
        server
            .get(&format!("/v1/preview?path=in.mkv&options={}", escaped(options.to_string())))
            .refuses(403, "forbidden");
    }
    server.post(&with_options(json!({ "output": "../outside/a.mkv" }))).refuses(422, "usage");
    let smuggled =
        server.fails(&with_options(json!({ "model": "lanczos", "codec": "ffv1 -o ../outside/a.mkv" })), "usage");
    assert!(smuggled.contains("ffv1 -o"), "{smuggled}");
    let harmless = json!({ "preset": "ultrafast", "x264-params": "keyint=5:bframes=0" });
    server.finishes(&with_options(json!({ "model": "lanczos", "filter": "hflip", "encoder_option": harmless })));
    assert_untouched(&scratch);
}

#[test]
fn a_models_other_files_stay_inside_too() {
    let (scratch, server) = site();
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/models");
    for (original, copy) in [
        ("ncnn/layers.param", "root/ncnn/m.param"),
        ("ncnn/layers.bin", "models/m.bin"),
        ("onnx/self-padding-dynamo.onnx", "root/onnx/disguised.pth"),
        ("onnx/self-padding-dynamo.onnx.data", "models/m.data"),
    ] {
        scratch.write(copy, fs::read(data.join(original)).unwrap());
    }
    let links = [("root/ncnn/m.bin", "models/m.bin"), ("root/onnx/self-padding-dynamo.onnx.data", "models/m.data")];
    links.iter().for_each(|(link, target)| scratch.link(link, target));
    scratch.link("root/bare.pth", "models/m.data");

    let job = |model: &str| json!({ "input": "in.png", "options": { "model": model, "crop": "16x16+0+0" } });
    for model in ["ncnn/m.param", "ncnn/m", "ncnn", "onnx/disguised.pth", "onnx", "bare"] {
        server.fails(&job(model), "forbidden");
    }
    for (link, target) in &links {
        fs::rename(scratch.path(target), scratch.path(link)).unwrap();
    }
    scratch.link("root/onnx/unrelated", "outside");
    for model in ["ncnn/m.param", "onnx/disguised.pth"] {
        server.finishes(&job(model));
    }
}

#[test]
fn no_file_in_the_root_stands_in_for_a_built_in_name() {
    let (scratch, server) = site();
    scratch.link("root/lanczos", "outside/secret.png");
    for name in ["crisp", "crisp.pth", "lite"] {
        scratch.write(format!("root/{name}"), "not a model");
    }
    server.get("/v1/frame?path=in.png").is(200);
    for model in ["lanczos", "crisp", "lite"] {
        server.finishes(&json!({ "input": "in.png", "options": { "model": model, "crop": "16x16+0+0" } }));
    }
    server.fails(&json!({ "input": "in.png", "options": { "model": "./lite" } }), "model");
}

#[test]
fn subtitles_are_burnt_from_the_file_that_was_checked() {
    let scratch = Scratch::with_root();
    for (text, video) in [("own", "root/sub.mkv"), ("SECRET", "secret.mkv")] {
        scratch.write("text.srt", format!("1\n00:00:00,000 --> 00:00:09,000\n{text}\n"));
        scratch.ffmpeg(&format!("-i root/in.mkv -i text.srt -map 0:v -map 1 -c copy {video}")).succeeds();
    }
    scratch.link("root/link.mkv", "secret.mkv");
    let preview = |server: &Server, options: Value| {
        server.get(&format!("/v1/preview?path=sub.mkv&options={}", escaped(options.to_string()))).is(200).bytes
    };
    let burning = || json!({ "model": "lanczos", "scale": 4, "burn": "1" });
    let server = Server::start(&scratch, "");
    let own = preview(&server, burning());
    assert!(own != preview(&server, json!({ "model": "lanczos", "scale": 4 })));
    drop(server);

    // The first to open the descriptor is the check, and the second the filter.
    let server = Server::of(Process::start(&scratch, scratch.serve("").fault("open", "/dev/fd/", STOP, 1..2)));
    std::thread::scope(|scope| {
        let raced = scope.spawn(|| preview(&server, burning()));
        let child = server.held_child();
        let playlist = b"ffconcat version 1.0\nfile link.mkv\n";
        let upload = server.send("PUT", "/v1/files/content?overwrite=true&path=sub.mkv", &[], playlist);
        signal(child, "CONT");
        assert!(upload.status < 300, "{}", upload.text());
        assert!(raced.join().unwrap() == own);
    });
}

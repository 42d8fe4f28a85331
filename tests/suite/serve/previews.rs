//! What is found in a file, single frames, and estimates.

use serde_json::{Value, json};

use super::client::{Server, chunked, escaped};
use crate::common::process::Process;
use crate::common::{Run, Scratch};
use crate::faults::{Fault, STOP};

/// The picture's size and its RGB.
fn picture(scratch: &Scratch, server: &Server, route: &str, options: Value) -> ([u32; 2], Vec<u8>) {
    let answer = server.get(&format!("/v1/{route}&options={}", escaped(options.to_string()))).is(200);
    assert_eq!(answer.header("content-type"), "image/png");
    scratch.write("got.png", &answer.bytes);
    let side = |at: usize| u32::from_be_bytes(answer.bytes[at..at + 4].try_into().unwrap());
    ([side(16), side(20)], scratch.decode("got.png", "rgb24"))
}

#[test]
fn a_preview_is_the_jobs_own_frame_even_while_a_job_runs() {
    let scratch = Scratch::with_root();
    let server = Server::of(Process::start(&scratch, scratch.serve("").fault("rename", ".chunk", STOP, 0..1)));
    let running = server.submit(&chunked("out.mkv"));
    server.held_child();
    scratch
        .upframe("root/in.mkv -o right/%d.png -m lanczos --size 120x120 --fit pad --filter hflip --device cpu")
        .succeeds();
    let options = json!({ "model": "lanczos", "size": "120x120", "fit": "pad", "filter": "hflip", "codec": "libx264", "fps": 50, "start": 0.2 });
    for (at, number) in [(0.0, 1), (0.2, 6), (99.0, 12)] {
        let (size, rgb) = picture(&scratch, &server, &format!("preview?path=in.mkv&at={at}"), options.clone());
        assert!(size == [120, 120] && rgb == scratch.decode(format!("right/{number}.png"), "rgb24"), "at {at}");
    }
    let (size, rgb) = picture(&scratch, &server, "frame?path=in.png&at=3", json!({ "scale": 4, "strength": 0.5 }));
    assert!(size == [64, 48] && rgb == scratch.decode("root/in.png", "rgb24"));
    assert_eq!(picture(&scratch, &server, "frame?path=in.mkv&width=16", json!({ "crop": "32x32+0+0" })).0, [16, 16]);
    let huge =
        server.get(&format!("/v1/preview?path=in.png&options={}", escaped(r#"{"model":"lanczos","scale":400}"#)));
    assert!(huge.refuses(422, "usage").contains("too large for a preview"));
    assert_eq!(server.cancel(running).json(200)["state"], "cancelled");
    assert!(scratch.list("root/.upframe-serve/scratch").is_empty());
}

#[test]
fn a_probe_tells_what_the_file_holds_now() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let facts = |path: &str, keys: &str| {
        let found = server.get(&format!("/v1/probe?path={path}")).json(200);
        Value::from_iter(keys.split(' ').map(|key| found[key].clone()))
    };
    assert_eq!(facts("in.png", "kind width seconds fps audio"), json!(["picture", 64, null, null, []]));
    assert_eq!(
        facts("in.mkv", "kind frames fps scan hdr codec"),
        json!(["video", 12, 25.0, "progressive", false, "ffv1"])
    );

    let video = "-f lavfi -i testsrc2=s=160x120:r=50:d=1,scroll=h=0.02,interlace,setsar=2";
    let rest = "-f lavfi -i sine=d=1 -c:v ffv1 -c:a flac -metadata:s:a language=jpn";
    scratch.ffmpeg(&format!("{video} {rest} root/in.mkv")).succeeds();
    let track = json!({ "number": 1, "codec": "flac", "language": "jpn", "title": null, "channels": 1 });
    assert_eq!(
        facts("in.mkv", "scan field_order fps display_width audio"),
        json!(["interlaced", "top", 50.0, 320, [track]])
    );
    scratch.upframe("root/in.mkv -o fields/%d.png -m lanczos -s 1 --duration 0.6 --device cpu").succeeds();
    assert!(
        picture(&scratch, &server, "frame?path=in.mkv&at=0.5", json!({})).1 == scratch.decode("fields/26.png", "rgb24")
    );

    let tags = "-pix_fmt yuv420p10le -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
    scratch.clip("root/hdr.mkv", 2, &format!("-c:v ffv1 -an {tags}"));
    assert_eq!(facts("hdr.mkv", "hdr bit_depth"), json!([true, 10]));
    scratch.upframe("root/hdr.mkv -o mapped/%d.png -m lanczos -s 1 --tonemap --pix-fmt rgb24 --device cpu").succeeds();
    assert!(picture(&scratch, &server, "frame?path=hdr.mkv", json!({})).1 == scratch.decode("mapped/1.png", "rgb24"));
}

#[test]
fn an_estimate_checks_a_job_and_makes_nothing() {
    let scratch = Scratch::with_root();
    scratch.fading_models();
    std::fs::rename(scratch.path("fade.safetensors"), scratch.path("root/fade.safetensors")).unwrap();
    scratch.write("root/in.upscaled.mp4", "earlier");
    let server = Server::start(&scratch, "");
    let ask = |question: Value| server.send_json("POST", "/v1/estimate", &question);
    let options =
        json!({ "model": "lanczos", "size": "x96", "preset": "tv", "fps": "2x", "interp_model": "fade.safetensors" });
    let found = ask(json!({ "input": "in.mkv", "options": options, "measure": true })).json(200);
    let facts = Value::from_iter(["output", "width", "frames", "fps", "encoder"].map(|key| found[key].clone()));
    assert_eq!(facts, json!(["in.upscaled-2.mp4", 128, 24, 50.0, "libx264"]));
    assert!(found["seconds"].as_f64() > Some(0.0));
    assert!(found["command"].as_str().unwrap().starts_with("upframe in.mkv -o in.upscaled-2.mp4 --fps=2x"));

    let found =
        ask(json!({ "input": "in.mkv", "output": "in.upscaled.mp4", "options": { "model": "lanczos" } })).json(200);
    assert_eq!([&found["output_exists"], &found["seconds"]], [&json!(true), &Value::Null]);
    assert!(
        ask(json!({ "input": "in.png", "options": { "fps": 60 } })).refuses(422, "usage").contains("single picture")
    );
    assert_eq!(scratch.list("root"), [".upframe-serve", "fade.safetensors", "in.mkv", "in.png", "in.upscaled.mp4"]);
}

//! What reaches standard error, and options that cannot act.

use super::JOB;
use crate::common::{Run, Scratch};

#[test]
fn a_name_cannot_forge_or_reverse_a_line() {
    let (scratch, name) = (Scratch::with_frames(1), "error: a\nerror: b\u{202e}\u{2028}.mkv");
    scratch.write(name, scratch.read("in.mkv"));
    for progress in ["bar", "json"] {
        let log = scratch.upframe(&format!("-o out/ -y -m lanczos --progress {progress}")).arg(name).succeeds().stderr;
        assert!(!log.lines().any(|line| line.starts_with("error")) && !log.contains(['\u{202e}', '\u{2028}']), "{log}");
    }
}

#[test]
fn every_line_is_json_and_an_error_has_its_kind_and_the_encoders_reason() {
    let scratch = Scratch::with_frames(2);
    let job = |options: &str| scratch.upframe(&format!("in.mkv -o out.mkv -m lanczos --progress json {options}"));
    for (options, reason) in [
        ("-c libx264 -e preset=nosuch", "invalid preset"),
        ("-c libx265 -e profile=nosuch", "unknown profile"),
        ("-c libsvtav1 -e svtav1-params=tile-rows=99", "Svt[error]"),
    ] {
        let outcome = job(options).outcome();
        let error = outcome.events("error").remove(0);
        assert!(error["message"].as_str().unwrap().contains(reason) && error["kind"].is_string(), "{error}");
        assert!(outcome.stderr.lines().last().unwrap().contains(r#""event":"error""#));
    }
    assert!(job("-c libx265 -e x265-params=log-level=info").succeeds().events("warning").len() > 3);
    assert_eq!(job("").exits(1).events("error")[0]["kind"], "output");
    assert_eq!(job("--fps fast").exits(2).events("error")[0]["kind"], "usage");
    scratch.write("in/a.mkv", "not a video");
    assert_eq!(scratch.upframe("in -o out -m lanczos --progress json").exits(1).events("failed")[0]["kind"], "input");
}

#[test]
fn an_option_that_cannot_act_is_wrong_usage() {
    let scratch = Scratch::with_frames(2);
    scratch.fading_models();
    scratch.write("photos/.keep", "");
    scratch.write("clips/a.mkv", scratch.read("in.mkv"));
    scratch.ffmpeg("-i in.mkv -frames:v 1 photos/a.png").succeeds();
    for (arguments, named) in [
        ("photos/a.png -o out.png --fps 60 --interp-model fade.safetensors", "--fps"),
        ("photos/a.png -o out.png -m lanczos --duration 1", "--duration"),
        ("photos/a.png -o out.png -m lanczos --dedup", "--dedup"),
        ("photos -o out --fps 60 --interp-model fade.safetensors", "--fps"),
        ("photos -o out -m lanczos --extension mp4", "--extension"),
        ("clips -o out -m lanczos -e nosuch=1", "nosuch"),
        ("in.mkv -o out.gif -m lanczos --chunk-frames 4", "--chunk-frames"),
        ("in.mkv -o - -m lanczos --encoders 2", "--encoders"),
        ("in.mkv -o out.mkv -m lanczos --encoders 2 --chunk-frames 0", "--encoders"),
        (&format!("plan {JOB} --device cpu"), "run-chunk"),
        ("run-chunk out.mkv 0 --precision f16", "--precision"),
        ("compare photos/a.png --at 0", "--at"),
        ("bench photos/a.png --fps 2x --interp-model fade.safetensors", "--fps"),
        ("video2x -i in.mkv -o out.mkv -p realesrgan --realesrgan-model lite -s 2 -m 2", "-m"),
        ("video2x -i in.mkv -o out.mkv -p realesrgan --realesrgan-model lite -s 2 -n 1", "-n"),
        ("video2x -i in.mkv -o out.mkv -p realesrgan --realesrgan-model lite -s 2 -w 99", "-w"),
        ("video2x -i in.mkv -o out.mkv -p rife --rife-model fade.safetensors -m 2 -s 2", "the size"),
        #[cfg(feature = "cluster")]
        ("submit --cancel out.mkv -s 2 --config-file none", "-o"),
        #[cfg(feature = "cluster")]
        ("worker --root none --precision f32", "--precision"),
    ] {
        scratch.upframe(arguments).exits(2).says(named);
    }
}

//! Several models in one job.

use std::fs;

use serde_json::Value;

use crate::common::{Run, Scratch, psnr};

const LOSSLESS: &str = "-c ffv1 --pix-fmt gbrp16le --device cpu -y";
const BLUR: &str = "//!HOOK MAIN\n//!BIND HOOKED\n\
    vec4 hook() { return 0.6 * HOOKED_texOff(0) + 0.4 * HOOKED_texOff(vec2(1.0, 1.0)); }\n";

/// A small RGB clip that stays clear of black and white, and `blur.glsl`.
fn with_clip(frames: u32) -> Scratch {
    let scratch = Scratch::new();
    let levels = "format=gbrp,lutrgb=64+val/2:64+val/2:64+val/2";
    scratch
        .ffmpeg(&format!(
            "-f lavfi -i testsrc2=96x64,scroll=h=0.02,scale=24:16,{levels} -frames:v {frames} -c:v ffv1 in.mkv"
        ))
        .succeeds();
    fs::write(scratch.path("blur.glsl"), BLUR).unwrap();
    scratch
}

fn frames(scratch: &Scratch, job: &str, output: &str) -> Vec<u8> {
    scratch.upframe(&format!("{job} -o {output} {LOSSLESS}")).succeeds();
    scratch.decode(output, "rgb24")
}

#[test]
fn two_models_equal_two_lossless_runs_tiled_or_not() {
    let scratch = with_clip(1);
    for (first, second) in [("lite", "lite"), ("blur.glsl", "lite"), ("lite", "blur.glsl")] {
        frames(&scratch, &format!("in.mkv -m {first}"), "between.mkv");
        let expected = frames(&scratch, &format!("between.mkv -m {second}"), "apart.mkv");
        for tiles in ["", "--tile 12"] {
            let quality =
                psnr(&frames(&scratch, &format!("in.mkv -m {first} -m {second} {tiles}"), "out.mkv"), &expected);
            assert!(quality >= 50.0, "{first} and {second} {tiles}: {quality} dB");
        }
    }
}

#[test]
fn a_chain_with_interpolation_is_planned_and_resumed() {
    let scratch = with_clip(3);
    scratch.fading_models();
    let job = |models: &str| format!("in.mkv {models} --fps 2x --interp-model fade.safetensors -c ffv1");
    let (job, swapped) = (job("-m blur.glsl -m lite"), job("-m lite -m blur.glsl"));
    scratch.upframe(&format!("{job} -o whole.mkv --chunk-frames 0")).succeeds();
    assert_eq!(scratch.probe("whole.mkv", "v", "stream=width,height"), ["96,64"]);

    scratch.upframe(&format!("plan {job} -o out.mkv --chunk-frames 2")).succeeds();
    scratch.upframe("run-chunk out.mkv 0").succeeds();
    scratch.upframe(&format!("{swapped} -o out.mkv")).exits(1).says("the model changed");
    let done = scratch.upframe(&format!("{job} -o out.mkv --progress json")).succeeds().events("done");
    assert_eq!((&done[0]["resumed_frames"], &done[0]["frames"]), (&4.into(), &6.into()));
    assert_eq!(scratch.fingerprint("out.mkv"), scratch.fingerprint("whole.mkv"));
}

#[test]
fn bench_and_compare_take_chains() {
    let scratch = with_clip(1);
    let json = |arguments: &str| -> Vec<Value> {
        let text = scratch.upframe(&format!("{arguments} --json --device cpu")).succeeds().text();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    assert_eq!(json("bench in.mkv -m blur.glsl -m lite --no-tune")[0]["target"]["width"], 96);
    let rivals = json("compare in.mkv -m blur.glsl --chain blur.glsl,lite");
    let names: Vec<_> = rivals.iter().map(|line| &line["model"]).collect();
    assert_eq!(names, ["lanczos", "blur.glsl", "blur.glsl,lite"]);
}

#[test]
fn what_cannot_be_a_stage_is_refused() {
    let scratch = with_clip(1);
    scratch.fading_models();
    for (arguments, advice) in [
        ("in.mkv -o out.mkv -m lanczos -m lite", "must be the last"),
        ("in.mkv -o out.mkv -m lite -m fade.safetensors", "--interp-model"),
        ("compare in.mkv --chain lite,", "joined by commas"),
    ] {
        scratch.upframe(arguments).exits(2).says(advice);
    }
}

//! Every option gives the same frames in chunks, in any order, as in one piece.

use super::*;

/// Plans a job, makes every other chunk from the last on, and has the job itself finish it.
fn assert_resumes(scratch: &Scratch, job: &str, chunk_frames: usize) {
    let job = format!("{job} -c ffv1");
    scratch.upframe(&format!("{job} -o whole.mkv -y --chunk-frames 0")).succeeds();
    let plan = scratch.upframe(&format!("plan {job} -o out.mkv --chunk-frames {chunk_frames}")).succeeds().text();
    let chunks = serde_json::from_str::<serde_json::Value>(&plan).unwrap()["chunks"].as_u64().unwrap();
    let numbers: Vec<_> = (0..chunks).rev().step_by(2).map(|number| number.to_string()).collect();
    assert!(chunks > 2, "{job}");
    scratch.upframe(&format!("run-chunk out.mkv {}", numbers.join(" "))).succeeds();
    scratch.upframe(&format!("{job} -o out.mkv")).succeeds().says("from an earlier run");
    assert_eq!(scratch.fingerprint("out.mkv"), scratch.fingerprint("whole.mkv"), "{job}");
    std::fs::remove_file(scratch.path("out.mkv")).unwrap();
}

#[test]
fn fields() {
    let scratch = Scratch::new();
    super::fields::mix(&scratch);
    for (options, frames) in
        [("", 7), ("--half-rate --start 1.1 --duration 3", 1), ("--deinterlace on --crop 100x60+3+5", 31)]
    {
        assert_resumes(&scratch, &format!("mixed.vob -m lanczos -s 1 {options}"), frames);
    }
}

#[test]
fn pictures_and_filters() {
    let scratch = Scratch::new();
    tones::dimming_model(&scratch);
    draw(&scratch, "true.y4m", "25:1", 12, |number, x, y| scene(number / 2, x, y) + 4.0 * noise(number / 2, x, y));
    scratch
        .ffmpeg("-i true.y4m -vf pad=200:140:4:6 -c:v ffv1 -color_primaries bt2020 -color_trc smpte2084 in.mkv")
        .succeeds();
    for options in [
        "-m dim.param --grain keep --strength 0.8 --tonemap --crop auto --size 100x100 --fit pad",
        "-m lanczos -s 1 --grain 3 --filter hqdn3d=20,fps=30 --aspect 4:3",
        "-m lanczos -s 1 --filter hflip",
    ] {
        assert_resumes(&scratch, &format!("in.mkv {options}"), 3);
    }
}

#[test]
fn slow_motion_with_burnt_subtitles() {
    let scratch = tracks::with_tracks();
    scratch.fading_models();
    assert_resumes(
        &scratch,
        "in.mkv --slow 2.5 --interp-model fade.safetensors --burn 1 --no-subtitles --audio 1 --grain 2",
        9,
    );
}

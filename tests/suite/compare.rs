//! `upframe compare`

use serde_json::Value;

use crate::common::{Run, Scratch};

fn with_clip() -> Scratch {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i testsrc2=96x64:4:3 -c:v ffv1 in.mkv").succeeds();
    scratch
}

#[test]
fn each_panel_is_that_models_crop_of_the_chosen_frame() {
    let scratch = with_clip();
    let arguments = "compare in.mkv -m lite -m lanczos --at 2 --crop 20x12+51+33 --json --device cpu";
    let text = scratch.upframe(arguments).succeeds().says("96x64 to 192x128").text();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().map(|line| &line["model"]).collect::<Vec<_>>(), ["lanczos", "lite"]);
    assert_eq!(scratch.names(), ["compare.png", "in.mkv"]);

    for (line, left) in lines.iter().zip([8, 340]) {
        let frames = line["fps"].as_f64().unwrap() * line["seconds"].as_f64().unwrap();
        assert_eq!(frames.round(), 12.0);
        let model = line["model"].as_str().unwrap();
        let job = format!("in.mkv -o {model}.mkv -m {model} --start 2 --duration 0.2 -c ffv1 --pix-fmt bgr0");
        scratch.upframe(&job).args(["--device", "cpu"]).succeeds();
        let crop = |file: &str, left, top| {
            let arguments = format!("-i {file} -vf crop=40:24:{left}:{top} -f rawvideo -pix_fmt rgb24 -");
            scratch.ffmpeg(&arguments).succeeds().stdout
        };
        let (shown, made) = (crop("compare.png", left, 56), crop(&format!("{model}.mkv"), 102, 66));
        assert_eq!(shown.len(), made.len());
        assert!(shown.iter().zip(&made).all(|(a, b)| a.abs_diff(*b) <= 1), "{model}");
    }
    let label = scratch.ffmpeg("-i compare.png -vf crop=60:20:8:8 -f rawvideo -pix_fmt gray -").succeeds().stdout;
    assert!(label.iter().any(|&level| level > 200), "there is no label");
}

#[test]
fn a_picture_is_compared_at_any_scale_and_has_no_length() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i testsrc=37x23 -frames:v 1 -pix_fmt rgba in.png").succeeds();
    let text = scratch.upframe("compare in.png -s 1.5 -o out.jpg --device cpu").succeeds().text();
    assert!(text.starts_with("lanczos  ") && text.contains("\ncrisp  ") && !text.contains("in all"), "{text}");
    assert_eq!(scratch.probe("out.jpg", "v", "stream=codec_name"), ["mjpeg"]);
}

#[test]
fn mistakes_are_refused_before_any_model_runs() {
    let scratch = with_clip();
    std::fs::write(scratch.path("kept.png"), "kept").unwrap();
    for (arguments, status, advice) in [
        ("-m lite -m litte", 1, "Did you mean lite?"),
        ("--crop 50x50+50+0", 2, "96x64"),
        ("--at 99", 1, "--at 99 s is after its last frame"),
        ("-o kept.png", 1, "-y"),
        ("-o in.mkv -y", 2, "is the input"),
        ("-o -", 2, "compare.png"),
        ("--duration 1 -o cmp.xyz", 2, "cmp.xyz"),
        ("--duration 1 -o cmp-%03d.png", 2, "compare.mp4"),
    ] {
        let outcome = scratch.upframe(&format!("compare in.mkv --device cpu {arguments}")).exits(status);
        assert_eq!(outcome.says(advice).text(), "");
    }
    assert_eq!(scratch.names(), ["in.mkv", "kept.png"]);
    assert_eq!(std::fs::read(scratch.path("kept.png")).unwrap(), b"kept");
}

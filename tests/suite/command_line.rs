//! Help, wrong usage and the list of devices.

use crate::common::{Run, Scratch};

#[test]
fn help_is_grouped_and_has_examples() {
    let help = Scratch::new().upframe("--help").succeeds().text();
    for part in ["Upscaling:", "Interpolation:", "Encoding:", "GPU:", "Examples:", "devices"] {
        assert!(help.contains(part), "{part} is not in:\n{help}");
    }
    assert!(!help.contains('\x1b'));
}

#[test]
fn wrong_usage_has_status_2_and_shows_a_right_value() {
    let scratch = Scratch::new();
    for (arguments, advice) in [
        ("in.mkv out.mkv", "the output after -o"),
        ("a.mkv b.mkv -o out.mkv", "several inputs need a folder"),
        ("in.mkv -o out.mkv --fps fast", "60000/1001"),
        ("in.mkv -o out.mkv --size 2160", "x2160"),
        ("in.mkv -o out.mkv -s 2 --size x2160", "cannot be used with"),
        ("in.mkv -o out.mkv --scene-threshold 5", "--fps"),
        ("in.mkv -o out.mkv --vram lots", "512M"),
    ] {
        scratch.upframe(arguments).exits(2).says(advice);
    }
}

#[test]
#[cfg(not(feature = "cluster"))]
fn the_cluster_commands_say_how_to_get_them() {
    for command in ["submit in.mkv -o out.mkv --follow", "worker --root ."] {
        Scratch::new().upframe(command).exits(2).says("--features cluster");
    }
}

#[test]
fn the_doctor_tries_each_form_and_encoder() {
    let scratch = Scratch::new();
    let report: serde_json::Value = serde_json::from_str(&scratch.upframe("doctor --json").succeeds().text()).unwrap();
    let forms = report["devices"][0]["forms"].as_array().unwrap();
    assert_eq!(forms.last().unwrap()["form"], "portable f32");
    assert!(forms.iter().all(|form| form["psnr"].as_f64() > Some(50.0) && form["gflops"].as_f64() > Some(0.0)));
    for encoder in report["encoders"].as_array().unwrap() {
        assert_ne!(encoder["bits"].is_null(), encoder["error"].is_null(), "{encoder}");
        assert!(encoder["name"] != "libx264" || encoder["bits"] == 10, "{encoder}");
    }
    let text = scratch.upframe("doctor").succeeds().text();
    assert!(
        ["FFmpeg", "portable f32", "GFLOP/s", "works, at 10 bits"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

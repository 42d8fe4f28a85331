//! What a host program gets besides frames: lists, conversion, events, shared engines and FFmpeg's log.

use std::sync::{Arc, Mutex};

use upframe::{
    Cancel, ConvertOptions, Devices, ErrorKind, Event, FrameFormat, GpuOptions, Job, Layout, ModelKind, Options,
    Runtime,
};

use super::clip::{job, render};
use super::{in_own_process, resizing};
use crate::common::{Run, Scratch};

#[test]
fn the_lists_are_the_command_lines() {
    let listed = |command: &str| -> Vec<String> {
        let text = Scratch::new().upframe(command).succeeds().text();
        let name = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["name"].as_str().unwrap().to_owned();
        text.lines().map(name).collect()
    };
    assert_eq!(Vec::from_iter(upframe::devices().into_iter().map(|device| device.name)), listed("devices --json"));
    let models = upframe::models().unwrap();
    assert_eq!(Vec::from_iter(models.iter().map(|model| model.name.clone())), listed("models list --json"));
    let named = |name: &str| models.iter().find(|model| model.name == name).unwrap();
    assert!(named("lanczos").on_disk && named("rife-v4.6").kind == Some(ModelKind::Interpolate));
}

#[test]
fn conversion_writes_the_command_lines_file() {
    let (scratch, source) = (Scratch::new(), std::path::absolute("tests/data/models/onnx/srcnn.onnx").unwrap());
    scratch.upframe("convert -o theirs.safetensors --enlarge-first 2").arg(&source).succeeds();
    let mut options = ConvertOptions::default();
    options.enlarge_first = Some(2);
    let convert = || upframe::convert(&source, scratch.path("ours.safetensors"), &options, &Cancel::new());
    convert().unwrap();
    let [ours, theirs] =
        ["ours.safetensors", "theirs.safetensors"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    assert!(ours == theirs);
    assert_eq!(convert().unwrap_err().kind(), ErrorKind::Output);
}

#[test]
fn options_come_from_flags_and_preset_files() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("own.toml"), "crf = 20\nscale = 3").unwrap();
    let object = serde_json::json!({ "preset": scratch.path("own.toml"), "scale": 2, "color-fix": true, "fps": null });
    let mut expected = Options::default();
    (expected.crf, expected.size, expected.colour_fix) =
        (Some(20.0), Some(upframe::OutputSize::Scale(2.0)), Some(true));
    assert_eq!(Options::from_json(&object.to_string()).unwrap(), expected);
    assert!(Options::names().contains(&"colour_fix".to_owned()));
}

#[test]
fn a_job_tells_its_own_events() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 4, "-an -c:v ffv1 -g 1");
    let (events, mut options) = (Arc::new(Mutex::new(Vec::new())), resizing(2.0));
    options.chunk_frames = Some(2);
    let kept = events.clone();
    let job = Job::new(scratch.path("in.mkv"), scratch.path("out.mkv"), options).on_event(move |event| {
        kept.lock().unwrap().push(match event {
            Event::Started { from, to, .. } => format!("{from:?} to {to:?}"),
            Event::Chunk { frames, .. } => format!("chunk of {frames}"),
            Event::Finished { summary, .. } => format!("{} frames", summary.frames),
            other => format!("{other:?}"),
        });
    });
    job.run(&Cancel::new(), |_| {}).unwrap();
    assert_eq!(*events.lock().unwrap(), ["(64, 48) to (128, 96)", "chunk of 2", "chunk of 2", "Joining", "4 frames"]);
}

#[test]
fn filters_share_a_runtime_and_its_engines_for_as_long_as_they_live() {
    let mut gpu = GpuOptions::default();
    (gpu.devices, gpu.tile) = (Devices::Cpu, Some(777));
    let format = FrameFormat::new(16, 16, Layout::RGB8);
    let open = |options| {
        let filter = job(format, options).with_runtime(&Runtime::shared(&gpu)).filter(1).unwrap();
        assert_eq!(render(&filter, format, &[9; 16 * 16 * 3], 0)[0], 9);
        (filter, Runtime::shared(&gpu).peak_memory())
    };
    let (first, alone) = open(r#"{"model": "lanczos", "scale": 4}"#);
    let (same, shared) = open(r#"{"model": "lanczos", "scale": 4}"#);
    let (other, both) = open(r#"{"model": "lanczos", "scale": 2}"#);
    assert!(alone > 0 && shared == alone && both > alone, "{alone}, {shared}, {both}");
    drop((first, same, other));
    assert_eq!(Runtime::shared(&gpu).peak_memory(), 0);
}

#[test]
fn a_filters_warnings_go_to_its_handler_from_any_thread() {
    let scratch = Scratch::new();
    let nodes = [
        (serde_json::json!({ "input": "frame" }), vec![]),
        (
            serde_json::json!({ "conv": {
            "weight": 0, "bias": null, "stride": [1, 1], "dilation": [1, 1], "groups": 1,
            "pad": { "left": 0, "top": 0, "right": 0, "bottom": 0 },
        } }),
            vec![0],
        ),
    ];
    scratch.filter_model("loud.safetensors", &nodes, &[(vec![3, 3, 1, 1], vec![60000.0; 9])]);
    let options = serde_json::json!({ "model": scratch.path("loud.safetensors"), "device": "software" });
    let (format, (sender, warnings)) = (FrameFormat::new(4, 4, Layout::RGB8), std::sync::mpsc::channel());
    let job = job(format, &options.to_string()).on_warning(move |text| sender.send(text.to_owned()).unwrap());
    let filter = job.filter(1).unwrap();
    let made = std::thread::spawn(move || render(&filter, format, &[200; 48], 0)).join().unwrap();
    assert_eq!(made, [255; 48]);
    let overflows = warnings.try_iter().filter(|text| text.contains("going on in f32")).count();
    assert_eq!(overflows, usize::from(upframe::devices().iter().any(|device| device.software && device.f16)));
}

/// FFmpeg's own log is standard error.
fn logs_a_missing_index(prepare: fn()) -> Option<bool> {
    let write = |scratch: &Scratch| std::fs::write(scratch.path("in.mp4"), b"\0\0\0\x10ftypisom\0\0\0\0").unwrap();
    let Some((_, outcome)) = in_own_process(write) else {
        prepare();
        let error = Job::new("in.mp4", "out.mkv", resizing(2.0)).run(&Cancel::new(), |_| {}).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        return None;
    };
    Some(outcome.stderr.contains("moov atom not found"))
}

#[test]
fn ffmpegs_log_is_taken_over() {
    assert_ne!(logs_a_missing_index(|| ()), Some(true));
}

#[test]
fn ffmpegs_log_is_left_to_a_host_that_owns_it() {
    assert_ne!(logs_a_missing_index(upframe::leave_ffmpeg_log), Some(false));
}

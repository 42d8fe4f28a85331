//! Whole jobs: sizes, the safety of files, folders, pipes and messages.

use std::fs;
use std::process::Stdio;

use crate::common::{Run, Scratch};

fn with_clip() -> Scratch {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 12, "-c:v ffv1 -c:a flac");
    scratch
}

#[test]
fn the_summary_names_the_stage_that_set_the_pace_and_nothing_else_is_left() {
    let scratch = with_clip();
    let outcome = scratch.upframe("in.mkv -o out.mkv -m lanczos").succeeds().says("12 frames").says("set the pace");
    assert!(outcome.stdout.is_empty() && !outcome.stderr.contains(['\x1b', '\r']), "{}", outcome.stderr);
    assert_eq!(scratch.probe("out.mkv", "v", "stream=width,height"), ["128,96"]);
    assert_eq!(scratch.times("out.mkv"), scratch.times("in.mkv"));
    assert_eq!(scratch.names(), ["in.mkv", "out.mkv"]);
}

#[test]
fn scale_and_size_set_the_size() {
    let scratch = with_clip();
    for (option, size) in
        [("-s 1.5", "96,72"), ("-s 0.5", "32,24"), ("--size x100", "134,100"), ("--size 80x80", "80,80")]
    {
        scratch.upframe(&format!("in.mkv -o out.mkv -y -m lanczos {option}")).succeeds();
        assert_eq!(scratch.probe("out.mkv", "v", "stream=width,height"), [size]);
    }
    scratch.upframe("in.mkv -o huge.mkv -m lanczos -s 1000").exits(2).says("64000x48000");
}

#[test]
fn workers_and_devices_do_not_change_the_frames() {
    let scratch = with_clip();
    let frames = |option: &str| {
        scratch.upframe(&format!("in.mkv -o out.mkv -y -c ffv1 --duration 0.2 --device {option}")).succeeds();
        scratch.fingerprint("out.mkv")
    };
    assert_eq!(frames("cpu --workers 1"), frames("cpu --workers 8"));
    let expected = frames("0 --workers 1");
    assert_eq!([frames("0 --workers 8"), frames("0,0")], [expected.as_str(); 2]);
}

#[test]
fn the_cpu_and_the_gpus_kernels_agree_on_a_tiled_interpolated_clip_with_alpha() {
    let scratch = Scratch::new();
    scratch.fading_models();
    let alpha = "format=yuva420p,geq=p(X\\,Y):a=5*(X+N)";
    scratch.clip("in.mkv", 3, &format!("-vf {alpha} -c:v ffv1 -an"));
    let [cpu, gpu] = ["cpu", "0 --precision f32"].map(|device| {
        let options = "-m lite --size 100x70 --tile 40 --fps 2x --interp-model fade.safetensors -c ffv1";
        scratch.upframe(&format!("in.mkv -o out.mkv -y {options} --device {device}")).succeeds();
        scratch.decode("out.mkv", "yuva420p")
    });
    assert_eq!((cpu.len(), gpu.len()), (6 * 100 * 70 * 5 / 2, cpu.len()));
    assert!(cpu.iter().zip(gpu).all(|(cpu, gpu)| cpu.abs_diff(gpu) <= 1));
}

#[test]
fn the_cpu_comes_with_a_warning_unless_it_is_asked_for() {
    let scratch = with_clip();
    let devices = scratch.upframe("devices --json").succeeds().text();
    let job = |option: &str| scratch.upframe(&format!("in.mkv -o out.mkv -y -m lanczos --progress none {option}"));
    job("--device 99").exits(1).says("no device 99");
    if devices.contains(r#""software":false"#) {
        assert_eq!(job("").succeeds().stderr, "");
    } else {
        job("").succeeds().says("NO GPU WAS FOUND");
        job("--device all").exits(1).says("no GPU was found");
    }
    for device in ["--device cpu", "--device software"] {
        assert_eq!(job(device).succeeds().stderr, "");
    }
    job("--device cpu --kernels matrix").exits(2).says("needs a GPU");
}

#[cfg(target_os = "linux")]
#[test]
fn only_shaders_need_a_vulkan_driver() {
    let (scratch, hidden) = (with_clip(), [("VK_ICD_FILENAMES", "none.json"), ("VK_DRIVER_FILES", "none.json")]);
    let job = |options: &str| scratch.upframe(&format!("in.mkv -o out.mkv -y {options}")).envs(hidden).outcome();
    assert_eq!(job("").says("NO GPU WAS FOUND").status, Some(0));
    std::fs::write(scratch.path("s.glsl"), "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return HOOKED_texOff(0); }")
        .unwrap();
    for options in ["-m s.glsl -s 1", "--device software"] {
        assert_eq!(job(options).says("lavapipe").status, Some(1));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn devices_says_why_there_is_none() {
    let hidden = [("VK_ICD_FILENAMES", "none.json"), ("VK_DRIVER_FILES", "none.json")];
    Scratch::new().upframe("devices").envs(hidden).exits(1).says("VK_DRIVER_FILES is set");
}

#[test]
fn an_output_is_replaced_only_on_request_and_only_by_a_whole_one() {
    let scratch = with_clip();
    fs::write(scratch.path("out.mkv"), "precious").unwrap();
    for options in ["", "--chunk-frames 0", "-y -c no_such_encoder", "-y --device 99"] {
        assert_ne!(scratch.upframe(&format!("in.mkv -o out.mkv -m lanczos {options}")).outcome().status, Some(0));
        assert_eq!(fs::read(scratch.path("out.mkv")).unwrap(), b"precious", "{options}");
        assert_eq!(scratch.names(), ["in.mkv", "out.mkv"], "{options}");
    }
    scratch.upframe("in.mkv -o out.mkv -m lanczos -y").succeeds();
    assert_eq!(scratch.times("out.mkv").len(), 12);
    scratch.upframe("in.mkv -o missing/out.mkv -m lanczos").exits(1).says("missing does not exist");
}

#[cfg(unix)]
#[test]
fn the_input_is_never_replaced_under_any_name() {
    let scratch = with_clip();
    scratch.ffmpeg("-i in.mkv -frames:v 3 f%02d.png").succeeds();
    fs::hard_link(scratch.path("in.mkv"), scratch.path("hard.mkv")).unwrap();
    std::os::unix::fs::symlink("in.mkv", scratch.path("soft.mkv")).unwrap();
    let contents = || scratch.names().iter().map(|name| fs::read(scratch.path(name)).unwrap()).collect::<Vec<_>>();
    let before = contents();
    for job in ["in.mkv -o ./in.mkv", "in.mkv -o hard.mkv", "in.mkv -o soft.mkv", "f%02d.png -o f%02d.png", ". -o ."] {
        scratch.upframe(&format!("{job} -y -m lanczos")).exits(2).says("input");
    }
    assert!(contents() == before);
}

#[test]
fn numbered_pictures_are_not_replaced_unasked() {
    let scratch = with_clip();
    scratch.upframe("in.mkv -o frames/%03d.png -m lanczos").succeeds();
    assert_eq!(fs::read_dir(scratch.path("frames")).unwrap().count(), 12);
    scratch.upframe("in.mkv -o frames/%03d.png -m lanczos").exits(1).says("already exists");
}

#[test]
fn an_input_that_ends_early_fails_and_its_frames_are_kept_under_another_name() {
    let scratch = with_clip();
    let bytes = fs::read(scratch.path("in.mkv")).unwrap();
    fs::write(scratch.path("in.mkv"), &bytes[..bytes.len() * 6 / 10]).unwrap();
    for (options, kept) in [("--chunk-frames 0", "out.partial.mkv"), ("--chunk-frames 2", "out.partial-2.mkv")] {
        scratch.upframe(&format!("in.mkv -o out.mkv -m lanczos {options}")).exits(1).says(kept);
        assert_eq!(scratch.times(kept), scratch.times("in.mkv"));
    }
    assert_eq!(scratch.names(), ["in.mkv", "out.partial-2.mkv", "out.partial.mkv"]);
}

#[test]
fn a_folder_goes_on_past_a_bad_file_and_resumes() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("in/extras")).unwrap();
    scratch.clip("in/b.MP4", 4, "");
    scratch.ffmpeg("-i in/b.MP4 -frames:v 1 -s 30x20 in/extras/c.png").succeeds();
    fs::write(scratch.path("in/a.mkv"), "not a video").unwrap();
    fs::write(scratch.path("in/notes.txt"), "notes").unwrap();

    let outcome = scratch.upframe("in -o in/large -m lanczos --progress json").exits(1).says("1 of the 3 files");
    assert_eq!((outcome.events("failed").len(), outcome.events("done").len()), (1, 2));
    assert_eq!(outcome.events("failed")[0]["input"], "in/a.mkv");
    assert_eq!(scratch.probe("in/large/b.MP4", "v", "stream=width"), ["128"]);
    assert_eq!(scratch.probe("in/large/extras/c.png", "v", "stream=width"), ["60"]);

    scratch.clip("in/a.mkv", 4, "");
    let outcome = scratch.upframe("in -o in/large -m lanczos --progress json").succeeds();
    assert_eq!(outcome.events("done").iter().map(|done| &done["output"]).collect::<Vec<_>>(), ["in/large/a.mkv"]);

    scratch.upframe("in/b.MP4 -o single/ --extension mkv -m lanczos").succeeds();
    assert_eq!(scratch.times("single/b.mkv").len(), 4);
}

#[test]
fn a_folder_of_pictures_gives_each_its_own_result() {
    let scratch = with_clip();
    fs::create_dir(scratch.path("in")).unwrap();
    scratch.ffmpeg("-i in.mkv in/%02d.png").succeeds();
    let outcome = scratch.upframe("in -o out -m lanczos --progress json").succeeds();
    assert_eq!((outcome.events("done").len(), fs::read_dir(scratch.path("out")).unwrap().count()), (12, 12));
    scratch.upframe("in/%02d.png -o whole.mkv -m lanczos -c ffv1").succeeds();
    assert!(scratch.decode("out/%02d.png", "rgb24") == scratch.decode("whole.mkv", "rgb24"));
}

#[test]
fn pipes_carry_the_same_frames_and_a_closed_one_is_an_error() {
    let scratch = Scratch::new();
    scratch.clip("in.y4m", 30, "-pix_fmt yuv420p");
    let stdin = || fs::File::open(scratch.path("in.y4m")).unwrap();
    fs::write(scratch.path("piped.y4m"), scratch.upframe("- -o - -m lanczos").stdin(stdin()).succeeds().stdout)
        .unwrap();
    scratch.upframe("in.y4m -o file.mkv -m lanczos -c ffv1").succeeds();
    assert!(scratch.decode("piped.y4m", "yuv420p") == scratch.decode("file.mkv", "yuv420p"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    scratch.upframe("- -o - -m lanczos").stdin(stdin()).stdout(Stdio::from(writer)).exits(1).says("pipe");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_device_is_an_error_and_is_not_replaced() {
    let scratch = with_clip();
    std::os::unix::fs::symlink("/dev/full", scratch.path("out.mkv")).unwrap();
    scratch.upframe("in.mkv -o out.mkv -y -m lanczos").exits(1).says("out.mkv").says("space");
    assert!(scratch.path("out.mkv").is_symlink());
}

#[test]
fn json_progress_has_the_documented_events() {
    let scratch = with_clip();
    let outcome = scratch.upframe("in.mkv -o out.mkv -m lanczos --chunk-frames 5 --progress json").succeeds();
    let start = &outcome.events("start")[0];
    assert_eq!([&start["width"], &start["height"], &start["total_frames"], &start["resumed_frames"]], [128, 96, 12, 0]);
    let mut chunks: Vec<_> =
        outcome.events("chunk").iter().map(|c| format!("{} {}", c["start_seconds"], c["frames"])).collect();
    chunks.sort();
    assert_eq!(chunks, ["0.0 5", "0.2 5", "0.4 2"]);
    assert_eq!((outcome.events("join").len(), &outcome.events("done")[0]["frames"]), (1, &12.into()));
    assert_eq!(outcome.events("progress").last().unwrap()["frames"], 12);

    let failure = scratch.upframe("in.mkv -o out.mkv -m lanczos --progress json").exits(1);
    assert!(failure.events("error")[0]["message"].as_str().unwrap().contains("-y"));
}

#[test]
fn a_real_clip_keeps_all_its_frames_and_its_sound() {
    let Some(film) = crate::common::test_data("media/bunny-720p.mp4") else { return };
    let scratch = Scratch::new();
    scratch.upframe("-o out.mkv -m lanczos --size 160x90 --device cpu").arg(&film).succeeds();
    assert_eq!(scratch.probe("out.mkv", "v", "frame=width").len(), 132);
    let sound = |file: &std::path::Path| scratch.probe(file, "a", "packet=size");
    assert_eq!(sound(&scratch.path("out.mkv")), sound(&film));
}

#[test]
fn a_folder_goes_on_past_a_blocked_subfolder_and_makes_a_cut_file_only_once() {
    let scratch = with_clip();
    let clip = fs::read(scratch.path("in.mkv")).unwrap();
    ["from/blocked", "to"].iter().for_each(|folder| fs::create_dir_all(scratch.path(folder)).unwrap());
    let cut = &clip[..clip.len() / 2];
    for (name, bytes) in
        [("from/blocked/a.mkv", &*clip), ("to/blocked", b""), ("from/cut.mkv", cut), ("from/z.mkv", &clip)]
    {
        fs::write(scratch.path(name), bytes).unwrap();
    }
    scratch.upframe("from -o to -m lanczos").exits(1).says("2 of the 3 files");
    scratch.upframe("from -o to -m lanczos").exits(1).says("ended early in an earlier run");
    assert!(scratch.path("to/z.mkv").exists() && !scratch.path("to/cut.partial-2.mkv").exists());
}

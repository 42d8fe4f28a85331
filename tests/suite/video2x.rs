//! Video2X's command lines, run to the end. The translation of each option is tested beside its code.

use crate::common::{Run, Scratch, skip, test_data};

/// With `input.mkv`: three frames of this size, with sound.
fn with_clip(size: &str) -> Scratch {
    let scratch = Scratch::new();
    let sources = format!("-f lavfi -i testsrc2={size}:10:0.3 -f lavfi -i sine=d=0.3");
    scratch.ffmpeg(&format!("{sources} -c:v libx264 -c:a aac input.mkv")).succeeds();
    scratch
}

#[test]
fn a_shader_gives_the_size_asked_for() {
    let Some(shader) = std::env::var_os("UPFRAME_TEST_ANIME4K") else {
        return skip("UPFRAME_TEST_ANIME4K does not name Anime4K_ModeA.glsl; tools/test fetches it");
    };
    let scratch = with_clip("32x18");
    std::fs::create_dir_all(scratch.path("models/libplacebo")).unwrap();
    std::fs::copy(shader, scratch.path("models/libplacebo/anime4k-v4-a.glsl")).unwrap();
    let line = "video2x -i input.mkv -o output.mp4 -w 96 -h 54 -p libplacebo --libplacebo-shader anime4k-v4-a";
    scratch.upframe(line).env("UPFRAME_MODEL_DIR", "models").succeeds();
    assert_eq!(scratch.probe("output.mp4", "v", "stream=width,height,nb_frames"), ["96,54,3"]);
}

#[test]
fn realesrgan_runs_with_encoder_options() {
    let Some(models) = test_data("models") else { return };
    let scratch = with_clip("8x8");
    let line = "video2x -i input.mkv -o output.mkv -s 4 -p realesrgan --realesrgan-model realesrgan-plus \
                -c libx264rgb -e crf=17 -e preset=veryslow -e tune=film";
    scratch.upframe(line).env("UPFRAME_MODEL_DIR", models).succeeds();
    assert_eq!(scratch.probe("output.mkv", "v", "stream=width,height,pix_fmt"), ["32,32,gbrp"]);
    assert_eq!(scratch.probe("output.mkv", "a", "stream=codec_name"), ["aac"]);
    assert_x264_settings(&scratch, &["crf=17.0", "subme=10", "deblock=1:-1:-1"]);
}

#[test]
fn rife_multiplies_the_frames() {
    let Some(models) = test_data("models") else { return };
    let scratch = with_clip("32x32");
    let line = "video2x -i input.mkv -o output.mp4 -m 4 -p rife --rife-model rife-v4";
    scratch.upframe(line).env("UPFRAME_MODEL_DIR", models).succeeds();
    assert_eq!(scratch.probe("output.mp4", "v", "stream=width,r_frame_rate,nb_frames"), ["32,40/1,12"]);
}

/// x264 records its settings in the stream.
#[track_caller]
fn assert_x264_settings(scratch: &Scratch, settings: &[&str]) {
    let file = String::from_utf8_lossy(&std::fs::read(scratch.path("output.mkv")).unwrap()).into_owned();
    for setting in settings {
        assert!(file.contains(&format!(" {setting} ")), "x264 did not get {setting}");
    }
}

#[test]
fn rate_control_reaches_the_encoder_and_quiet_means_quiet() {
    let scratch = with_clip("32x32");
    let line = "video2x -i input.mkv -o output.mkv -p realesrgan --realesrgan-model lite -s 2 --bit-rate 300000 \
                --rc-max-rate 400000 --rc-buffer-size 500000 --qmin 5 --qmax 40 --gop-size 30 --keyint-min 3 \
                --max-b-frames 0 --refs 2 --thread-count 1 --no-copy-audio-streams --no-progress --log-level none";
    assert_eq!(scratch.upframe(line).succeeds().stderr, "");
    let rates = ["bitrate=300", "vbv_maxrate=400", "vbv_bufsize=500", "qpmin=5", "qpmax=40"];
    assert_x264_settings(&scratch, &rates);
    assert_x264_settings(&scratch, &["keyint=30", "keyint_min=3", "bframes=0", "ref=2", "threads=1"]);
    assert_eq!(scratch.probe("output.mkv", "a", "stream=index"), [""; 0]);
    scratch.upframe(line).exits(1).says("-y");
}

#[test]
fn a_benchmark_writes_nothing() {
    let scratch = with_clip("32x32");
    let line = "video2x -i input.mkv -o output.mkv -b -p realesrgan --realesrgan-model lite -s 2 -c libx264 --delay 5";
    let text = scratch.upframe(line).succeeds().says("--delay is ignored").text();
    assert!(text.contains("fps"), "{text}");
    assert_eq!(scratch.names(), ["input.mkv"]);
}

#[cfg(unix)]
#[test]
fn the_program_answers_to_the_name_video2x() {
    let scratch = Scratch::new();
    let link = scratch.path("video2x");
    std::os::unix::fs::symlink(crate::common::binary(), &link).unwrap();
    assert_eq!(scratch.command(&link, "-l").succeeds().text(), scratch.upframe("devices").succeeds().text());
    assert!(scratch.command(&link, "--help").succeeds().text().contains("--rife-model"));
    scratch.command(&link, "-i a -o b -p realcugan").exits(2).says("-s 2");
    scratch.command(&link, "-i a -o b -p rife").exits(2).says("-m 2");
}

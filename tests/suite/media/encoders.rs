//! Choosing encoders and their settings.

use super::{Facts, case, loses_nothing, loses_only, moving, upscale};
use crate::common::{Run, Scratch};

fn coding(facts: &Facts) -> String {
    ["codec_name", "pix_fmt"].map(|key| facts.video()[key].as_str().unwrap()).join(" ")
}

#[test]
fn defaults_hold_the_depth_and_alpha_where_the_container_can() {
    assert_eq!(coding(&loses_nothing("alpha.mov", "out.mov", "").1), "prores yuva444p12le");
    let (_, after) = loses_nothing("hdr10.mkv", "out.mp4", "");
    // Televisions play no more than 10 bits.
    assert_eq!(coding(&loses_only(&["depth"], "twelve_bit.mkv", "out.mp4", "").1), "hevc yuv420p10le");
    assert_eq!((&*coding(&after), &after.video()["codec_tag_string"]), ("hevc yuv420p10le", &"hvc1".into()));
    loses_only(&["alpha"], "alpha.mov", "out.mp4", "").0.says("alpha channel is dropped");
}

#[test]
fn a_lossless_codec_keeps_rgb_and_hdr() {
    assert_eq!(coding(&loses_nothing("rgb.mkv", "out.mkv", "-c ffv1").1), "ffv1 bgr0");
    assert_eq!(coding(&loses_nothing("hdr10.mkv", "out.mkv", "-c ffv1").1), "ffv1 yuv420p10le");
}

#[test]
fn other_encoders_keep_uneven_times_across_chunks() {
    loses_nothing("vfr.mkv", "out.mp4", "-c mpeg4 -e bf=2 --chunk-frames 5");
    loses_nothing("hdr10.mkv", "out.mkv", "-c libsvtav1 --chunk-frames 7");
}

#[test]
fn any_codec_in_any_container_is_refused_or_plays() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i color=s=64x48:d=0.2,geq=lum=40+32*N:cb=128:cr=128 -c:v ffv1 in.mkv").succeeds();
    // Which of the doubtful pairs work depends on FFmpeg's version.
    let sure = ["prores_ks avi", "prores mxf", "vc2 mkv", "qtrle mov", "libsvtav1 mp4", "mpeg2video ts"];
    for pair in sure.into_iter().chain(["libx265 avi", "mpeg4 flv", "prores_ks mxf", "utvideo mov"]) {
        let (codec, extension) = pair.split_once(' ').unwrap();
        let name = format!("{codec}.{extension}");
        let outcome = scratch.upframe(&format!("in.mkv -m lanczos -s 4 -c {codec} -o {name}")).outcome();
        if outcome.status == Some(2) && !sure.contains(&pair) {
            outcome.says("cannot hold this");
            assert!(!scratch.path(&name).exists(), "{pair}");
            continue;
        }
        assert_eq!(outcome.status, Some(0), "{pair}: {}", outcome.stderr);
        let frames = scratch.decode(&name, "yuv420p");
        let levels: Vec<u8> = frames.chunks(256 * 192 * 3 / 2).map(|frame| frame[0]).collect();
        let is_near = |(number, level): (u8, &u8)| level.abs_diff(40 + 32 * number) <= 2;
        assert!(levels.len() == 5 && (0..).zip(&levels).all(is_near), "{pair}: {levels:?}");
    }
}

#[test]
fn depth_drops_when_asked_or_with_a_warning() {
    let (outcome, after) = loses_only(&["depth"], "ten_bit.mov", "out.mkv", "--pix-fmt yuv420p");
    assert_eq!((&*coding(&after), outcome.stderr.contains("dithered")), ("h264 yuv420p", false));
    loses_only(&["depth"], "ten_bit.mov", "out.mkv", "-c mpeg2video").0.says("10 bits are dithered to 8");
}

#[test]
fn quality_and_options_reach_the_encoder() {
    let scratch = Scratch::new();
    upscale(&scratch, "plain.mp4", "-o out.h264 --crf 31.5 -e g=7 -e x264-params=ref=2:me=umh").succeeds();
    let stream = String::from_utf8_lossy(&std::fs::read(scratch.path("out.h264")).unwrap()).into_owned();
    assert!([" crf=31.5 ", " keyint=7 ", " ref=2 ", " me=umh "].iter().all(|setting| stream.contains(setting)));
}

#[test]
fn a_colour_option_that_is_true_already_is_taken() {
    loses_nothing("plain.mp4", "out.mkv", "-e colorspace=bt709 -e color_range=tv");
}

#[test]
fn an_encoder_that_drops_frames_fails() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -vf noise=alls=100:allf=t -c:v ffv1 in.mkv", moving(1.0, 25))).succeeds();
    let starved = "-c libvpx-vp9 -e b=2k -e minrate=2k -e maxrate=2k -e drop-threshold=90 -e lag-in-frames=0";
    upscale(&scratch, "in.mkv", &format!("-o out.webm --chunk-frames 0 {starved}")).exits(2).says("of 25 frames");
    assert_eq!(scratch.names(), ["in.mkv"]);
}

#[test]
fn a_device_that_cannot_decode_the_codec_is_refused() {
    upscale(&Scratch::new(), "gray.mkv", "-o out.mkv --hwaccel cuda").exits(2).says("--hwaccel cuda");
}

#[test]
fn odd_sizes_stay_exact_unless_the_pixel_format_forbids_it() {
    let scratch = Scratch::new();
    for (arguments, warning, expected) in
        [("", "fewer players", "99,75,yuv444p"), ("--pix-fmt yuv420p", "is made 100x76", "100,76,yuv420p")]
    {
        let mut command = scratch.upframe(&format!("-m lanczos --size 99x75 -y -o out.mp4 {arguments}"));
        command.arg(case("one_frame.mp4")).succeeds().says(warning);
        assert_eq!(scratch.probe("out.mp4", "v", "stream=width,height,pix_fmt"), [expected]);
    }
}

#[test]
fn what_cannot_work_fails_before_the_first_frame() {
    let scratch = Scratch::new();
    for (arguments, status, message) in [
        ("-o a.mkv -c libx246", 2, "did you mean libx264?"),
        ("-o a.mkv -c aac", 2, "no such video encoder"),
        ("-o a.mkv -e speed=3", 2, "-e speed: libx264 has no such option"),
        ("-o a.mkv -e x264-params=speed=3", 2, "refuses a setting"),
        ("-o a.mkv -c ffv1 --crf 20", 2, "ffv1 has no such setting"),
        ("-o a.mkv -c libsvtav1 -e nosuch=1", 2, "-e nosuch: libsvtav1 has no such option"),
        ("-o a.mkv -c libsvtav1 -e svtav1-params=nosuch=1", 2, "nosuch"),
        ("-o a.mkv -c libsvtav1 -e svtav1-params=tile-rows=99", 2, "-e svtav1-params=tile-rows=99"),
        ("-o a.mkv -e preset=nosuch", 2, "-e preset=nosuch"),
        ("-o a.mkv -c libsvtav1 -e svtav1-params=pass=2", 2, "in one pass"),
        ("-o a.mkv -e x264-params=crf=99", 2, "from 0 to 51"),
        ("-o a.mkv -e qp=99", 2, "from 0 to 69"),
        ("-o a.mkv -e ar=8000", 2, "no such option"),
        ("-o a.mkv -e maxrate=1M", 2, "no bufsize"),
        ("-o a.mkv -c ffv1 -e b=1M", 2, "ffv1 is lossless"),
        ("-o a.mkv -e colorspace=smpte170m", 2, "without converting"),
        ("-o a.mkv -e color_range=pc", 2, "without converting"),
        ("-o a.mkv -e aspect=2", 2, "without converting"),
        ("-o a.mkv -c libx265 -e x265-params=colormatrix=bt2020nc", 2, "without converting"),
        ("-o a.mkv --crf 60", 2, "from 0 to 51"),
        ("-o a.mkv -e crf=60", 2, "from 0 to 51"),
        ("-o a.webm --crf 20.5", 2, "whole number"),
        ("-o a.mkv --crf 20 -e qp=30", 2, "both set the quality"),
        ("-o a.mkv --input-fps 30", 2, "has its own timestamps"),
        ("-o a.mkv --pix-fmt yuv421p", 2, "no such pixel format"),
        ("-o a.mkv --pix-fmt rgb24", 2, "libx264 does not take it"),
        ("-o a.webm -c libx264", 2, ".webm cannot hold this h264"),
        ("-o a.mkv -c qtrle", 2, "does not read back); try .mov"),
        ("-o a.avi -c qtrle", 2, ".avi cannot hold this qtrle"),
        ("-o a.h264 -c libvpx-vp9", 2, ".h264 cannot hold this vp9"),
        ("-o a.txt", 2, "names no video or picture format"),
        ("-o a.png", 2, "%06d.png"),
        ("-o a.mkv --hwaccel abacus", 2, "no such method"),
        ("-o a.mkv --size 20000x16 -c mpeg2video", 1, "mpeg2video cannot encode 20000x16"),
    ] {
        let mut command = scratch.upframe(&format!("-m lanczos {arguments}"));
        command.arg(case("plain.mp4")).exits(status).says(message);
        assert_eq!(scratch.names(), [""; 0], "{arguments}");
    }
}

#[test]
fn auto_takes_an_encoder_that_works_and_loses_nothing() {
    assert_eq!(coding(&loses_nothing("plain.mp4", "out.mp4", "-c auto --crf 18").1), "h264 yuv420p");
    assert_eq!(coding(&loses_nothing("alpha.mov", "out.mov", "-c auto").1), "prores yuva444p12le");
    let scratch = Scratch::new();
    let mut plan = scratch.upframe("plan -o out.mkv -m lanczos -s 2 -c auto");
    plan.arg(case("plain.mp4")).succeeds();
    scratch.upframe("run-chunk out.mkv 0").succeeds();
    scratch.upframe("join out.mkv").succeeds();
    assert_eq!(coding(&Facts::of(&scratch.path("out.mkv"))), "h264 yuv420p");
}

#[test]
#[cfg(target_os = "linux")]
fn hardware_is_refused_what_it_would_spoil() {
    let scratch = Scratch::new();
    upscale(&scratch, "alpha.mov", "-o out.mkv -c h264_nvenc --pix-fmt bgra").exits(2).says("does not take it");
    upscale(&scratch, "plain.mp4", "-o out.mkv -c vp9_vaapi --crf 100").exits(2).says("from 1 to 51");
}

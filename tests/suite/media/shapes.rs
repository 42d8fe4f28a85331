//! What says how frames are shown: their aspect, rate, range and stereo packing.

use std::fs;

use super::{Facts, case, moving, upscale};
use crate::common::{Run, Scratch};

#[test]
fn a_changing_aspect_gets_bars() {
    let scratch = Scratch::new();
    // The share of each frame that is not black, and the output's display aspect.
    for (aspects, options, filled, shown) in [
        (["4:3", "16:9"], "--chunk-frames 2", &[100, 100, 100, 75, 75, 75][..], "4:3"),
        (["16:9", "4:3"], "--chunk-frames 0", &[100, 100, 100, 75, 75, 75], "16:9"),
        (["4:3", "16:9"], "--start 0.12", &[100, 100, 100], "16:9"),
    ] {
        let part = |(offset, aspect): (f64, &str)| {
            let options = format!("-aspect {aspect} -output_ts_offset {offset} -c:v libx264 -bf 0 -f mpegts -");
            scratch.ffmpeg(&format!("-f lavfi -i color=white:s=96x48:d=0.12 {options}")).succeeds().stdout
        };
        fs::write(scratch.path("in.ts"), [part((1.0, aspects[0])), part((1.12, aspects[1]))].concat()).unwrap();
        upscale(&scratch, "in.ts", &format!("-o out.mkv -y {options}")).succeeds();
        let share = |frame: &[u8]| frame.iter().filter(|&&level| level > 128).count() * 100 / frame.len();
        assert_eq!(scratch.decode("out.mkv", "gray").chunks(192 * 96).map(share).collect::<Vec<_>>(), filled);
        assert_eq!(scratch.probe("out.mkv", "v", "stream=display_aspect_ratio"), [shown]);
    }
}

#[test]
fn a_variable_rate_keeps_its_times_where_the_output_has_one_rate() {
    let scratch = Scratch::new();
    // Frames at 0, 0.1, 0.2, 0.21, 0.22, 0.3, 0.8 and 0.9 s.
    let times = "settb=1/1000,setpts=N*100-gt(N\\,2)*90-gt(N\\,3)*90-gt(N\\,4)*20+gt(N\\,5)*400";
    let source = format!("-f lavfi -i color=s=64x48:r=10:d=0.8,geq=lum=30+20*N:cb=128:cr=128 -vf {times}");
    scratch.ffmpeg(&format!("{source} -fps_mode passthrough -enc_time_base 1:1000 -c:v ffv1 in.mkv")).succeeds();
    for output in ["out.y4m", "out.avi", "out.h264"] {
        upscale(&scratch, "in.mkv", &format!("-o {output}")).succeeds();
        let frames = scratch.decode(output, "yuv420p");
        let numbers: Vec<_> = frames.chunks(128 * 96 * 3 / 2).map(|frame| (frame[0] - 20) / 20).collect();
        assert_eq!(numbers, [0, 1, 4, 5, 5, 5, 5, 5, 6, 7], "{output}");
    }
}

#[test]
fn stereo_packing_in_the_frames_is_kept() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -pix_fmt yuv420p -x264-params frame-packing=3 in.mp4", moving(0.24, 25))).succeeds();
    for (output, options) in
        [("a.mp4", "--chunk-frames 2"), ("b.ts", ""), ("c.mkv", "-c ffv1"), ("d.mp4", "-c libx265")]
    {
        upscale(&scratch, "in.mp4", &format!("-o {output} {options}")).succeeds();
        let after = Facts::of(&scratch.path(output));
        let mark = after.side_data("Stereo 3D").expect(output);
        assert!(mark["type"].is_null() || mark["type"] == "side by side", "{output}: {mark}");
    }
}

#[test]
fn dolby_vision_without_a_usable_base_layer_is_refused() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-i").arg(case("hdr10.mkv")).args(["-c", "copy", "plain.mp4"]).succeeds();
    let plain = fs::read(scratch.path("plain.mp4")).unwrap();
    // The bit rate's box makes way for Dolby's.
    let at = plain.windows(4).rposition(|name| name == b"btrt").unwrap();
    for (profile, compatible, status, message) in
        [(5, 0, 1, "Dolby Vision profile 5"), (8, 1, 0, "Dolby Vision metadata")]
    {
        let mut bytes = plain.clone();
        bytes[at..at + 9].copy_from_slice(&[b'd', b'v', b'c', b'C', 1, 0, profile << 1, 0x0d, compatible << 4]);
        fs::write(scratch.path("in.mp4"), bytes).unwrap();
        upscale(&scratch, "in.mp4", "-o out.mkv -c ffv1").exits(status).says(message);
    }
}

#[test]
fn full_range_that_only_the_container_has_is_kept() {
    let scratch = Scratch::new();
    for codec in ["libx265", "libvpx-vp9"] {
        scratch.ffmpeg(&format!("{} -pix_fmt yuv420p -c:v {codec} bare.mkv", moving(0.2, 10))).succeeds();
        scratch.ffmpeg("-i bare.mkv -c copy -color_range pc in.mkv").succeeds();
        upscale(&scratch, "in.mkv", "-o out.mkv -y").succeeds();
        assert_eq!(scratch.probe("out.mkv", "v", "stream=color_range"), ["pc"], "{codec}");
    }
}

#[test]
fn video_without_pulldown_is_not_decimated() {
    let scratch = Scratch::new();
    upscale(&scratch, "film.mkv", "-o out.mkv --deinterlace ivtc").exits(2).says("has no 3:2 pulldown");
    scratch.ffmpeg("-f lavfi -i color=s=64x48:r=30:d=0.7,geq=lum=40+N:cb=128:cr=128 -c:v ffv1 fade.mkv").succeeds();
    upscale(&scratch, "fade.mkv", "-o out.mkv --deinterlace ivtc").exits(2).says("has no 3:2 pulldown");
}

#[test]
fn alpha_in_matroska_and_webm_is_kept_without_a_false_alarm() {
    let scratch = Scratch::new();
    let convert = "-c:v ffv1 -pix_fmt yuva444p10le -metadata:s:v alpha_mode=1 in.mkv";
    scratch.ffmpeg("-i").arg(case("alpha.mov")).args(convert.split(' ')).succeeds();
    let outcome = upscale(&scratch, "in.mkv", "-o out.webm").succeeds();
    assert!(!outcome.stderr.contains("alpha is lost"), "{}", outcome.stderr);
    assert!(Facts::of(&scratch.path("out.webm")).regions[0][0][3] < 64.0);
}

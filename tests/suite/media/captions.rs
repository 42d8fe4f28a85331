//! Closed captions inside the video.

use std::fs;

use super::{moving, upscale};
use crate::common::{Run, Scratch};

/// Writes `in.ts`, with B-frames: 2.4 s that show "HELLO THERE!" from 1.6 s to 2 s, and have no captions before 1 s.
fn captioned(scratch: &Scratch, codec: &str) {
    let plain = format!("{} -pix_fmt yuv420p -bf 0 -threads 1 -f h264 -", moving(2.4, 25));
    let plain = scratch.ffmpeg(&plain).succeeds().stdout;
    let pair = |frame: usize| match frame {
        30 => [0x14, 0x20],
        31 => [0x14, 0x70],
        32..38 => b"HELLO THERE!".as_chunks().0[frame - 32],
        40 => [0x14, 0x2f],
        50 => [0x14, 0x2c],
        _ => [0, 0],
    };
    let (mut stream, mut frames) = (Vec::new(), 0..);
    for (at, &byte) in plain.iter().enumerate() {
        if matches!(plain[at..], [0, 0, 1, kind, ..] if [1, 5].contains(&(kind & 31)))
            && let Some(frame) = frames.next().filter(|&frame| frame >= 25)
        {
            let pair = pair(frame).map(|byte: u8| byte | u8::from(byte.count_ones().is_multiple_of(2)) << 7);
            stream.extend([&b"\0\0\x01\x06\x04\x0e\xb5\0\x31GA94\x03\x41\xff\xfc"[..], &pair, b"\xff\x80"].concat());
        }
        stream.push(byte);
    }
    fs::write(scratch.path("in.h264"), stream).unwrap();
    scratch.ffmpeg(&format!("-i in.h264 -c:v {codec} -bf 2 in.ts")).succeeds();
}

/// Asserts that a player shows the caption from this time for 0.4 s. `input` is ffmpeg's options.
#[track_caller]
fn shows_the_caption(scratch: &Scratch, input: &str, start: f64) {
    let cues = scratch.ffmpeg(&format!("{input} -map 0:s -c:s text -f srt -")).succeeds().text();
    let lines: Vec<_> = cues.lines().filter(|line| !line.is_empty()).collect();
    assert!(lines.len() == 3 && lines[2] == "HELLO THERE!", "{input}: {cues}");
    let times: Vec<f64> = lines[1].split(" --> ").map(|time| time[6..].replace(',', ".").parse().unwrap()).collect();
    assert!((times[0] - start).abs() < 0.045 && (times[1] - start - 0.4).abs() < 0.045, "{input}: {cues}");
}

#[test]
fn captions_that_begin_late_stay_in_the_video() {
    let scratch = Scratch::new();
    scratch.fading_models();
    for (codec, output, options, start) in [
        ("libx264", "a.mp4", "--chunk-frames 7", 1.6),
        ("libx264", "b.mkv", "-c libx265 --chunk-frames 0 --start 1", 0.6),
        ("libx264", "c.mkv", "--fps 60 --interp-model fade.safetensors", 1.6),
        ("mpeg2video", "d.mkv", "-c mpeg2video --deinterlace on", 1.6),
    ] {
        captioned(&scratch, codec);
        upscale(&scratch, "in.ts", &format!("-o {output} {options}")).succeeds();
        shows_the_caption(&scratch, &format!("-f lavfi -i movie={output}[out0+subcc]"), start);
    }
}

#[test]
fn captions_become_a_track_beside_other_codecs() {
    let scratch = Scratch::new();
    captioned(&scratch, "libx264");
    for (output, options) in [("a.mkv", "-c ffv1 --chunk-frames 7"), ("b.webm", ""), ("c.mov", "-c prores_ks")] {
        upscale(&scratch, "in.ts", &format!("-o {output} {options}")).succeeds();
        shows_the_caption(&scratch, &format!("-i {output}"), 1.6);
    }
    upscale(&scratch, "in.ts", "-o none.mkv -c ffv1 --no-subtitles").succeeds();
    assert_eq!(scratch.probe("none.mkv", "s", "stream=index"), [""; 0]);
}

#[test]
fn a_pipes_captions_are_kept() {
    let scratch = Scratch::new();
    captioned(&scratch, "libx264");
    let piped = |options: &str| {
        let mut command = scratch.upframe(&format!("- -m lanczos -s 2 {options}"));
        command.stdin(fs::File::open(scratch.path("in.ts")).unwrap()).succeeds()
    };
    piped("-o a.mkv");
    shows_the_caption(&scratch, "-f lavfi -i movie=a.mkv[out0+subcc]", 1.6);
    piped("-o b.mkv -c ffv1").says("save the input to a file");
}

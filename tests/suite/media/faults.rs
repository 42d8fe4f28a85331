//! Inputs that are broken or unsuitable.

use std::fs;

use super::{case, damage, moving, upscale};
use crate::common::{Run, Scratch};

#[test]
fn unsuitable_files_are_refused_by_name_and_cause() {
    let scratch = Scratch::new();
    for (name, cause) in [
        ("bad_no_index.mp4", "is damaged or incomplete"),
        ("bad_empty.mp4", "the file is empty"),
        ("bad_audio_only.m4a", "has no video stream"),
        ("bad_text.mp4", "is not a media file"),
    ] {
        let outcome = upscale(&scratch, name, "-o out.mkv").exits(1).says(&format!("{name}: {cause}"));
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
        assert_eq!(scratch.names(), [""; 0]);
    }
}

#[test]
fn broken_pictures_are_refused() {
    let scratch = Scratch::new();
    for name in ["photo.jpg", "deep_alpha.png"] {
        damage(&scratch, name, |bytes| bytes.truncate(bytes.len() * 2 / 3));
        upscale(&scratch, name, "-o out.png").exits(1).says("damaged or incomplete");
    }
    fs::write(scratch.path("note.png"), "This is a note.").unwrap();
    upscale(&scratch, "note.png", "-o out.png").exits(1).says("is not a media file");
}

#[test]
fn the_frames_before_a_cut_are_kept_under_a_name_that_says_so() {
    let scratch = Scratch::new();
    upscale(&scratch, "bad_truncated.mkv", "-o out.mkv").exits(1).says("bad_truncated.mkv: the file ended early");
    assert_eq!(scratch.names(), ["out.partial.mkv"]);
    assert_eq!(scratch.probe("out.partial.mkv", "v", "frame=width").len(), 7);
}

#[test]
fn no_container_that_is_cut_off_is_a_silent_success() {
    let scratch = Scratch::new();
    scratch
        .ffmpeg("-i")
        .arg(case("open_gop.mp4"))
        .args("-c copy -movflags faststart index_first.mp4".split(' '))
        .succeeds();
    let mut bytes = fs::read(scratch.path("index_first.mp4")).unwrap();
    bytes.truncate(bytes.len() * 9 / 10);
    fs::write(scratch.path("index_first.mp4"), bytes).unwrap();
    let names = [
        "odd_size.webm",
        "long_no_pts.avi",
        "clock_wrap.ts",
        "interlaced.vob",
        "late_start.flv",
        "plain.y4m",
        "palette.gif",
        "raw.h264",
    ];
    names.iter().for_each(|name| damage(&scratch, name, |bytes| bytes.truncate(bytes.len() * 4 / 5)));
    for name in names.into_iter().chain(["index_first.mp4"]) {
        upscale(&scratch, name, &format!("-o {name}.mkv")).exits(1).says(&format!("{name}: the file ended early"));
    }
}

#[test]
fn a_damaged_packet_is_counted_and_the_rest_goes_on() {
    let scratch = Scratch::new();
    let position: usize = scratch.probe(case("alpha.mov"), "v", "packet=pos")[2].parse().unwrap();
    damage(&scratch, "alpha.mov", |bytes| bytes[position..][..64].fill(0));
    upscale(&scratch, "alpha.mov", "-o out.mkv").succeeds().says("1 packet is damaged");
    assert_eq!(scratch.probe("out.mkv", "v", "packet=pts"), ["0", "40", "120", "160", "200"]);
}

#[test]
fn damage_that_the_decoder_conceals_is_counted_too() {
    let scratch = Scratch::new();
    let keyframes = scratch.probe(case("clock_wrap.ts"), "v", "packet=pos,flags").into_iter();
    let positions: Vec<usize> = keyframes.filter_map(|packet| packet.split_once(",K")?.0.parse().ok()).collect();
    // Past the header of the keyframe's second transport packet.
    damage(&scratch, "clock_wrap.ts", |bytes| {
        positions[1..3].iter().for_each(|at| bytes[at + 200..][..150].fill(0xff))
    });
    upscale(&scratch, "clock_wrap.ts", "-o out.mkv").succeeds().says("2 packets are damaged");
    assert_eq!(scratch.probe("out.mkv", "v", "packet=pts").len(), 40);
}

#[test]
fn frames_past_the_limit_are_refused() {
    let scratch = Scratch::new();
    fs::write(scratch.path("wide.y4m"), "YUV4MPEG2 W40000 H16 F25:1 C420\nFRAME\n").unwrap();
    fs::write(scratch.path("vast.y4m"), "YUV4MPEG2 W900000 H900000 F25:1 C420\nFRAME\n").unwrap();
    damage(&scratch, "grey.png", |bytes| {
        bytes[16..24].copy_from_slice(&[0, 1, 0, 0, 0, 1, 0, 0]);
        let checksum = crc32fast::hash(&bytes[12..29]);
        bytes[29..33].copy_from_slice(&checksum.to_be_bytes());
    });
    for name in ["wide.y4m", "vast.y4m", "grey.png"] {
        upscale(&scratch, name, "-o out.mkv").exits(1).says(&format!("{name}: its frames are too large"));
    }
}

#[test]
fn older_containers_are_whole_until_they_are_cut() {
    let scratch = Scratch::new();
    for name in ["in.wmv", "in.rm", "in.ogv"] {
        scratch.ffmpeg(&format!("{} -f lavfi -i sine=r=48000:d=2 {name}", moving(2.0, 10))).succeeds();
        upscale(&scratch, name, "-o whole.mkv -y").succeeds();
        let bytes = fs::read(scratch.path(name)).unwrap();
        fs::write(scratch.path(name), &bytes[..bytes.len() * 7 / 10]).unwrap();
        upscale(&scratch, name, "-o cut.mkv").exits(1).says("the file ended early");
    }
    for format in ["asf", "rm", "ogg"] {
        let streamed = scratch.ffmpeg(&format!("{} -f {format} -", moving(0.5, 10))).succeeds().stdout;
        fs::write(scratch.path("streamed"), streamed).unwrap();
        upscale(&scratch, "streamed", "-o whole.mkv -y").succeeds();
    }
}

#[test]
fn an_avi_that_counts_empty_frames_at_its_end_is_complete() {
    let scratch = Scratch::new();
    let mut bytes = fs::read({
        scratch.ffmpeg(&format!("{} in.avi", moving(0.4, 25))).succeeds();
        scratch.path("in.avi")
    })
    .unwrap();
    let frame_count = bytes.windows(4).position(|name| name == b"strh").unwrap() + 40;
    assert_eq!(std::mem::replace(&mut bytes[frame_count], 35), 10);
    fs::write(scratch.path("in.avi"), bytes).unwrap();
    upscale(&scratch, "in.avi", "-o out.mkv").succeeds();
}

#[test]
fn encoder_options_cannot_change_the_frames_shape() {
    for option in ["pixel_format=yuv444p", "video_size=1920x1080"] {
        upscale(&Scratch::new(), "plain.mp4", &format!("-o out.mkv -c ffv1 -e {option}")).exits(2).says("--pix-fmt");
    }
}

//! Recordings whose streams come and go.

use std::fs;

use super::{moving, samples, upscale};
use crate::common::{Run, Scratch};

const H264: &str = "-c:v libx264 -pix_fmt yuv420p";

#[test]
fn sound_that_begins_long_after_the_video_is_kept_in_its_place() {
    let scratch = Scratch::new();
    let sources = format!("{} -itsoffset 12 -f lavfi -i sine=r=48000:d=2", moving(14.0, 1));
    for (name, codecs) in [("aac.ts", "-c:a aac"), ("mp2.ts", "-c:a mp2"), ("ac3.vob", "-c:v mpeg2video -c:a ac3")] {
        scratch.ffmpeg(&format!("{sources} {codecs} {name}")).succeeds();
        upscale(&scratch, name, "-o out.mkv -y").succeeds();
        let times = scratch.probe("out.mkv", "a", "packet=pts_time");
        let [first, last] = [&times[0], &times[times.len() - 1]].map(|time| time.parse::<f64>().unwrap());
        assert!((first - 12.0).abs() < 0.04 && (last - 14.0).abs() < 0.04, "{name}: {first} to {last}");
        assert!(times.windows(2).all(|pair| pair[0] != pair[1]), "{name}");
        assert!((96_000..99_000).contains(&samples(&scratch, "out.mkv", 0)), "{name}");
    }
}

#[test]
fn streams_that_appear_on_the_way_are_neither_mixed_in_nor_lost_in_silence() {
    let scratch = Scratch::new();
    let part = |options: &str| {
        let sources = format!("{} -f lavfi -i sine=r=48000:d=12", moving(12.0, 2));
        scratch.ffmpeg(&format!("{sources} {H264} -bf 0 -c:a mp2 {options} -f mpegts -")).succeeds().stdout
    };
    let continued = |options: &str| {
        let parts = [part(""), part(&format!("-tables_version 1 -output_ts_offset 12 {options}"))];
        fs::write(scratch.path("in.ts"), parts.concat()).unwrap();
        upscale(&scratch, "in.ts", "-o out.mkv")
    };
    continued("-mpegts_start_pid 0x200").exits(1).says("its video goes on as stream 2");
    continued("-map 0 -map 1 -map 1 -streamid 1:300 -streamid 2:257").succeeds();
    assert_eq!(samples(&scratch, "out.mkv", 0), 24 * 48_000);
}

#[test]
fn a_cut_is_not_searched_to_the_files_end_for_late_sound() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -itsoffset 28 -f lavfi -i sine=d=1 in.ts", moving(30.0, 1))).succeeds();
    upscale(&scratch, "in.ts", "-o out.mkv --duration 1").succeeds().says("no sound was found");
}

#[test]
fn another_programmes_clock_does_not_move_the_video() {
    let scratch = Scratch::new();
    let sources = format!("-itsoffset 5000 {} -f lavfi -i sine=d=0.4", moving(0.4, 25));
    let layout = "-map 0 -map 1 -program st=0 -program st=1 -copyts -fps_mode passthrough";
    scratch.ffmpeg(&format!("{sources} {layout} {H264} in.ts")).succeeds();
    upscale(&scratch, "in.ts", "-o out.mkv").succeeds().says("another programme");
    let times = scratch.times("out.mkv");
    assert_eq!((times[0], times.len()), (0.0, 10));
}

#[test]
fn a_recording_that_begins_inside_a_packet_is_complete() {
    let scratch = Scratch::new();
    let recording = scratch.ffmpeg(&format!("{} {H264} -f mpegts -", moving(0.4, 25))).succeeds().stdout;
    fs::write(scratch.path("in.ts"), [&[0; 100], &recording[..]].concat()).unwrap();
    upscale(&scratch, "in.ts", "-o out.mkv").succeeds();
}

//! Recordings whose streams come and go.

use std::fs;

use super::sound::pitches;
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

/// Writes `in.ts`: twelve seconds, and twelve more that have these ffmpeg options. Input 1 is 400 Hz, and 2 is 800.
fn continued(scratch: &Scratch, first: &str, second: &str) {
    let part = |options: &str| {
        let sound = "-f lavfi -i sine=f=400:r=48000:d=12 -f lavfi -i sine=f=800:r=48000:d=12";
        let options = format!("{H264} -g 4 -c:a mp2 -map 0 {options} -f mpegts -");
        scratch.ffmpeg(&format!("{} {sound} {options}", moving(12.0, 2))).succeeds().stdout
    };
    let parts = [format!("-output_ts_offset 10 {first}"), format!("-tables_version 1 -output_ts_offset 22 {second}")];
    fs::write(scratch.path("in.ts"), parts.map(|options| part(&options)).concat()).unwrap();
}

#[test]
fn a_broadcast_is_followed_to_other_pids() {
    let scratch = Scratch::new();
    let many = "-map 1 ".repeat(20) + "-metadata:s:a language=eng";
    for (both, second) in [
        ("", "-mpegts_start_pid 0x200"),
        ("", "-streamid 0:257 -streamid 1:256"),
        ("", "-mpegts_start_pid 0x300 -mpegts_pmt_start_pid 0x400 -mpegts_service_id 7"),
        // A table that takes two packets.
        (&*many, "-mpegts_start_pid 0x200"),
    ] {
        continued(&scratch, &format!("-map 1 {both}"), &format!("-map 2 {both} {second}"));
        let outcome = upscale(&scratch, "in.ts", "-o out.mkv -y -c ffv1 --chunk-frames 10 --device cpu").succeeds();
        assert!(!outcome.stderr.contains("warning"), "{second}: {}", outcome.stderr);
        let times = scratch.times("out.mkv");
        assert!(times.len() == 48 && (times[47] - times[0] - 23.5).abs() < 0.002, "{second}: {times:?}");
        assert_eq!(pitches(&scratch, "out.mkv", 0), [[400; 24], [800; 24]].concat(), "{second}");
    }
    continued(&scratch, "-map 1", "-map 2 -mpegts_start_pid 0x200");
    let mut piped = scratch.upframe("- -m lanczos -o piped.mkv --start 11 --duration 2");
    piped.stdin(fs::File::open(scratch.path("in.ts")).unwrap()).succeeds();
    assert_eq!((scratch.times("piped.mkv").len(), pitches(&scratch, "piped.mkv", 0)), (4, vec![400, 400, 800, 800]));
}

#[test]
fn sound_that_a_broadcast_adds_is_a_track_of_its_own() {
    let scratch = Scratch::new();
    for codec in ["mp2", "aac"] {
        continued(&scratch, "-map 1", &format!("-map 2 -map 1 -c:a:0 {codec} -streamid 1:300 -streamid 2:257"));
        // The end of the file is probed too, so the added track must be over well before it.
        let sources = format!("{} -f lavfi -i sine=r=48000:d=12", moving(12.0, 2));
        let last = format!("{sources} {H264} -c:a mp2 -tables_version 2 -output_ts_offset 34 -f mpegts -");
        let parts = [fs::read(scratch.path("in.ts")).unwrap(), scratch.ffmpeg(&last).succeeds().stdout];
        fs::write(scratch.path("in.ts"), parts.concat()).unwrap();
        upscale(&scratch, "in.ts", "-o out.mkv -y").succeeds();
        assert_eq!(pitches(&scratch, "out.mkv", 1), [800; 24], "{codec}");
        let start: f64 = scratch.probe("out.mkv", "a:1", "packet=pts_time")[0].parse().unwrap();
        assert!((start - 12.0).abs() < 0.04, "{codec}: {start}");
        assert_eq!(samples(&scratch, "out.mkv", 0), 36 * 48_000);
    }
}

#[test]
fn video_that_goes_on_in_another_codec_is_no_silent_loss() {
    let scratch = Scratch::new();
    continued(&scratch, "", "-c:v mpeg2video");
    upscale(&scratch, "in.ts", "-o out.mkv").exits(1).says("its video goes on as stream 1");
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

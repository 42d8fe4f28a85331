//! Streams that the output's container cannot simply copy, and inputs that are hard to read.

use std::fs;

use super::facts::{number, tag};
use super::{Facts, case, check, loses_nothing, loses_only, upscale};
use crate::common::{Run, Scratch};

#[test]
fn webm_gets_converted_sound_and_subtitles_in_sync() {
    let (outcome, _) = loses_nothing("mov_text.mp4", "out.webm", "");
    outcome.says("converted to opus").says("converted to webvtt");
    // Opus has no 44.1 kHz.
    loses_nothing("late_start.flv", "out.webm", "").0.says("converted to vorbis");
}

#[test]
fn what_mp4_cannot_hold_is_named() {
    // ffprobe does not read the titles of MP4's tracks as such.
    let (outcome, after) = loses_only(&["title", "attachment"], "tracks.mkv", "out.mp4", "");
    outcome.says("left out: attachment stream 5 (Sample.ttf)");
    assert_eq!(tag(after.streams("audio")[0], "handler_name"), Some("Commentary"));
}

#[test]
fn cover_art_becomes_an_attachment_in_matroska() {
    let (_, after) = loses_nothing("cover_art.mp4", "out.mkv", "");
    assert_eq!(tag(after.streams("cover")[0], "filename"), Some("cover.jpg"));
}

#[test]
fn sound_and_subtitles_can_be_left_out() {
    let scratch = Scratch::new();
    upscale(&scratch, "tracks.mkv", "-o out.mkv --no-audio --no-subtitles").succeeds();
    assert_eq!(scratch.probe("out.mkv", "m:DURATION", "stream=codec_type"), ["video"]);
}

/// A Blu-ray subtitle for a 64x48 picture: a white bar at (8, 32) from 0.08 s to 0.28 s.
fn blu_ray_subtitle() -> Vec<u8> {
    let segment = |time: u32, kind: u8, data: &[u8]| {
        [&b"PG"[..], &time.to_be_bytes(), &[0; 4], &[kind, 0, data.len() as u8], data].concat()
    };
    let rows = [0, 0x80 | 32, 1, 0, 0].repeat(8);
    let shown = [
        segment(7200, 0x16, &[0, 64, 0, 48, 0x10, 0, 0, 0x80, 0, 0, 1, 0, 0, 0, 0, 0, 8, 0, 32]),
        segment(7200, 0x17, &[1, 0, 0, 8, 0, 32, 0, 32, 0, 8]),
        segment(7200, 0x14, &[0, 0, 1, 235, 128, 128, 255]),
        segment(7200, 0x15, &[&[0, 0, 0, 0xc0, 0, 0, rows.len() as u8 + 4, 0, 32, 0, 8][..], &rows].concat()),
        segment(7200, 0x80, &[]),
    ];
    let cleared = [segment(25200, 0x16, &[0, 64, 0, 48, 0x10, 0, 1, 0, 0, 0, 0]), segment(25200, 0x80, &[])];
    [shown.concat(), cleared.concat()].concat()
}

#[test]
fn bitmap_subtitles_keep_their_canvas_and_times() {
    let scratch = Scratch::new();
    fs::write(scratch.path("bar.sup"), blu_ray_subtitle()).unwrap();
    scratch
        .ffmpeg("-copyts -i")
        .arg(case("bt601.mp4"))
        .args("-i bar.sup -map 0 -map 1 -c copy blu_ray.mkv".split(' '))
        .succeeds();
    scratch.ffmpeg("-copyts -i blu_ray.mkv -map 0 -c:v mpeg2video -c:s dvdsub dvd.vob").succeeds();
    for (input, output, codec) in [
        ("blu_ray.mkv", "a.mkv", "hdmv_pgs_subtitle"),
        ("blu_ray.mkv", "b.mp4", "dvd_subtitle"),
        ("dvd.vob", "c.mkv", "dvd_subtitle"),
    ] {
        upscale(&scratch, input, &format!("-o {output}")).succeeds();
        let after = Facts::of(&scratch.path(output));
        let stream = after.streams("subtitle")[0];
        assert_eq!(stream["codec_name"], codec);
        assert_eq!([&stream["width"], &stream["height"]], [64, 48], "{output}");
        assert!((after.cues(0)[0] - after.times()[0] - 0.08).abs() <= 0.001, "{output}: {:?}", after.cues(0));
    }
    // A DVD's cues last whole steps of 1024/90 ms.
    assert_eq!(scratch.probe("b.mp4", "s", "subtitle=end_display_time"), ["193"]);
    let refusal = upscale(&scratch, "blu_ray.mkv", "-o d.webm").exits(1);
    refusal.says("cannot hold subtitle stream 1 (hdmv_pgs_subtitle)").says("--no-subtitles");
}

#[test]
fn a_dvds_subtitles_are_found_however_late_they_begin() {
    let scratch = Scratch::new();
    fs::write(scratch.path("bar.sup"), blu_ray_subtitle()).unwrap();
    let sources = "-f lavfi -i testsrc2=s=64x48:r=25:d=40 -itsoffset 15 -i bar.sup";
    scratch.ffmpeg(&format!("{sources} -map 0 -map 1 -c:v mpeg2video -g 1 -q:v 1 -c:s dvdsub late.vob")).succeeds();
    assert_eq!(scratch.probe("late.vob", "s", "stream=codec_name"), [""; 0]);
    upscale(&scratch, "late.vob", "-o out.mkv --start 14.8 --duration 0.4").succeeds();
    assert_eq!(scratch.probe("out.mkv", "s", "packet=pts")[0], "200");
}

#[test]
fn recordings_put_end_to_end_play_on_in_sync() {
    let scratch = Scratch::new();
    let recording = fs::read(case("start_offset.ts")).unwrap();
    fs::write(scratch.path("twice.ts"), recording.repeat(2)).unwrap();
    upscale(&scratch, "twice.ts", "-o out.mkv").succeeds();
    let after = Facts::of(&scratch.path("out.mkv"));
    let sound: Vec<f64> =
        scratch.probe("out.mkv", "a", "packet=pts_time").iter().map(|time| time.parse().unwrap()).collect();
    let frames = after.times();
    assert_eq!(frames.len(), 24);
    assert!(frames.windows(2).all(|pair| (0.039..0.2).contains(&(pair[1] - pair[0]))), "{frames:?}");
    let [first, second] = [frames[0] - sound[0], frames[12] - sound[sound.len() / 2]];
    assert!((first - second).abs() <= 0.0011, "{first} then {second}");
}

/// The first track is 12 MB, so the wait for the second's packets outgrows what is kept in memory.
#[test]
fn tracks_that_are_stored_one_after_another_come_out_whole_and_interleaved() {
    let scratch = Scratch::new();
    let sources = "-f lavfi -i testsrc2=s=32x16:r=1:d=16 -f lavfi -i anoisesrc=r=192000:d=16 -f lavfi -i sine=d=16";
    let layout = "-map 0 -map 1 -map 2 -c:v ffv1 -c:a pcm_s32le -chunk_size 50000000 -chunk_duration 60000000";
    scratch.ffmpeg(&format!("{sources} {layout} -max_interleave_delta 0 apart.mkv")).succeeds();
    let lateness = |name: &str| {
        let packets = scratch
            .command("ffprobe", &format!("-v error -show_entries packet=pts -of csv=p=0 {name}"))
            .succeeds()
            .text();
        let times: Vec<i64> = packets.split_whitespace().map(|time| time.parse().unwrap()).collect();
        times.windows(2).map(|pair| pair[0] - pair[1]).max().unwrap()
    };
    assert!(lateness("apart.mkv") > 15_000);
    upscale(&scratch, "apart.mkv", "-o out.mkv -c ffv1").succeeds();
    assert!(lateness("out.mkv") < 100);
    let sound = |name: &str| scratch.ffmpeg(&format!("-i {name} -map 0:a -c copy -f streamhash -")).succeeds().text();
    assert_eq!(sound("out.mkv"), sound("apart.mkv"));
}

#[test]
fn a_container_on_standard_input_keeps_its_other_streams() {
    let scratch = Scratch::new();
    scratch.upframe("- -m lanczos -s 2 -o out.mkv").stdin(fs::File::open(case("tracks.mkv")).unwrap()).succeeds();
    let faults = check::faults(&Facts::of(&case("tracks.mkv")), &Facts::of(&scratch.path("out.mkv")));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn y4m_has_the_matrix_that_its_size_implies_and_says_what_it_lacks() {
    loses_nothing("untagged_sd.mp4", "out.y4m", "");
    let scratch = Scratch::new();
    upscale(&scratch, "vfr.mkv", "-o out.y4m").succeeds().says("left out: audio stream 1").says("one frame rate");
}

#[test]
fn a_raw_stream_takes_the_rate_it_is_given() {
    let scratch = Scratch::new();
    upscale(&scratch, "raw.h264", "-o out.mp4 --input-fps 30000/1001").succeeds();
    let after = Facts::of(&scratch.path("out.mp4"));
    assert!((after.times()[39] - 39.0 * 1.001 / 30.0).abs() < 1e-5);
    assert_eq!(number(&after.video()["nb_frames"]), Some(40.0));
}

#[test]
fn a_playlist_opens_files_but_no_network_address() {
    let scratch = Scratch::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("http://{}/part.ts", listener.local_addr().unwrap());
    let playlist = |part: &str| format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.48,\n{part}\n#EXT-X-ENDLIST\n");
    fs::copy(case("start_offset.ts"), scratch.path("part.ts")).unwrap();
    fs::write(scratch.path("local.m3u8"), playlist("part.ts")).unwrap();
    fs::write(scratch.path("remote.m3u8"), playlist(&address)).unwrap();
    upscale(&scratch, "local.m3u8", "-o local.mkv").succeeds();
    upscale(&scratch, "remote.m3u8", "-o remote.mkv").exits(1).says("remote.m3u8");
    scratch.upframe("-m lanczos -o direct.mkv").arg(&address).exits(1).says("no such file");
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

//! Streams that the output's container cannot simply copy, and inputs that are hard to read.

use std::fs;
use std::process::Stdio;

use super::facts::{number, tag};
use super::{Facts, case, check, loses_nothing, loses_only, moving, samples, upscale};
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
fn a_cameras_tags_are_kept_beside_a_title() {
    let scratch = Scratch::new();
    let camera =
        "-metadata title=Trip -metadata com.apple.quicktime.make=Acme -metadata creation_time=2020-01-02T03:04:05Z";
    scratch.clip("camera.mov", 2, &format!("{camera} -movflags use_metadata_tags"));
    scratch.clip("film.mkv", 2, "-c:a aac -metadata title=Film -metadata IMDB=tt1");
    for output in ["out.mov", "out.mp4", "out.m4v"] {
        let tag = |name| scratch.probe(output, "v", &format!("format_tags={name}")).concat();
        let outcome = upscale(&scratch, "camera.mov", &format!("-o {output}")).succeeds();
        assert!(!outcome.stderr.contains("left out"), "{}", outcome.stderr);
        assert_eq!([tag("com.apple.quicktime.make"), tag("title")], ["Acme", "Trip"]);
        assert!(tag("creation_time").starts_with("2020-01-02T03:04:05"));

        upscale(&scratch, "film.mkv", &format!("-o {output} -y")).succeeds();
        assert_eq!([tag("IMDB"), tag("title")], ["tt1", "Film"]);
    }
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

#[test]
fn cues_that_overlap_keep_their_times_in_mp4() {
    let scratch = Scratch::new();
    let srt = |cues: &[(u32, u32, &str)]| -> String {
        let cue = |(number, (from, to, text))| format!("{number}\n00:00:00,{from} --> 00:00:00,{to}\n{text}\n\n");
        (1..).zip(cues.iter().copied()).map(cue).collect()
    };
    fs::write(
        scratch.path("in.srt"),
        srt(&[(100, 900, "sign"), (100, 500, "one"), (600, 700, "two"), (600, 700, "two")]),
    )
    .unwrap();
    scratch.ffmpeg(&format!("{} -i in.srt -c:s copy in.mkv", moving(1.0, 5))).succeeds();
    upscale(&scratch, "in.mkv", "-o out.mp4").succeeds();
    let shown = scratch.ffmpeg("-i out.mp4 -c:s text -f srt -").succeeds().text().replace('\r', "");
    let expected = [(100, 500, "sign\none"), (500, 600, "sign"), (600, 700, "sign\ntwo"), (700, 900, "sign")];
    assert_eq!(shown, srt(&expected));
}

/// An MP4's boxes, with each track's edit list replaced by the next of these.
fn with_edits(boxes: &[u8], edits: &mut dyn Iterator<Item = Vec<u32>>) -> Vec<u8> {
    let Some((size, rest)) = boxes.split_first_chunk() else { return Vec::new() };
    let (name, (content, rest)) = (&rest[..4], rest[4..].split_at(u32::from_be_bytes(*size) as usize - 8));
    let content = match name {
        b"moov" | b"trak" | b"edts" => with_edits(content, edits),
        b"elst" => edits.next().unwrap().into_iter().flat_map(u32::to_be_bytes).collect(),
        _ => content.to_vec(),
    };
    [&(content.len() as u32 + 8).to_be_bytes(), name, &content, &with_edits(rest, edits)].concat()
}

#[test]
fn sound_between_two_edits_stays_hidden() {
    let scratch = Scratch::new();
    let options = "-f lavfi -i sine=r=48000:d=3 -g 1 -pix_fmt yuv420p -video_track_timescale 1000";
    scratch.ffmpeg(&format!("{} {options} whole.mp4", moving(3.0, 10))).succeeds();
    // Half a second from the start, and half a second from two seconds in.
    let edits =
        [(1000, 0), (48_000, 1024)].map(|(rate, zero)| vec![0, 2, 500, zero, 1 << 16, 500, zero + 2 * rate, 1 << 16]);
    let edited = with_edits(&fs::read(scratch.path("whole.mp4")).unwrap(), &mut edits.into_iter());
    fs::write(scratch.path("in.mp4"), edited).unwrap();
    upscale(&scratch, "in.mp4", "-o out.mp4").succeeds();
    assert_eq!(scratch.times("out.mp4").len(), 10);
    assert_eq!(samples(&scratch, "out.mp4", 0), samples(&scratch, "in.mp4", 0));
}

#[test]
fn sound_that_a_muxer_takes_but_cannot_write_is_converted() {
    let scratch = Scratch::new();
    for (codec, input, output) in [
        ("adpcm_ms", "a.avi", "a.mov"),
        ("truehd", "b.mkv", "b.ts"),
        ("wmav2", "c.avi", "c.mov"),
        ("wmav2", "d.avi", "d.nut"),
        ("tta", "tta.mkv", "e.mkv"),
    ] {
        let sound = format!("-f lavfi -i sine=r=48000:d=0.4 -ac 2 -strict -2 -c:a {codec}");
        scratch.ffmpeg(&format!("{} {sound} {input}", moving(0.4, 10))).succeeds();
        upscale(&scratch, input, &format!("-o {output}")).succeeds().says("is converted to");
        assert!(samples(&scratch, output, 0) >= 19_200, "{codec}");
    }
}

#[test]
fn colour_tags_that_only_the_container_has_are_kept() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -pix_fmt yuv420p -c:v libx265 bare.mkv", moving(0.2, 10))).succeeds();
    let tags = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084";
    scratch.ffmpeg(&format!("-i bare.mkv -c copy {tags} in.mp4")).succeeds();
    upscale(&scratch, "in.mp4", "-o out.mkv").succeeds();
    let entries = "stream=color_space,color_transfer,color_primaries";
    assert_eq!(scratch.probe("out.mkv", "v", entries), ["bt2020nc,smpte2084,bt2020"]);
}

/// What comes before the start is more than a pipe's streams may be apart.
#[test]
fn a_pipe_can_be_cut_far_into_its_sound() {
    let scratch = Scratch::new();
    let sound = "-f lavfi -i anullsrc=r=192000:cl=7.1:d=50 -c:v ffv1 -c:a pcm_s32le -f matroska -";
    let mut source = scratch.ffmpeg(&format!("{} {sound}", moving(50.0, 1))).stdout(Stdio::piped()).spawn().unwrap();
    scratch.upframe("- -m lanczos -o out.mkv --start 49").stdin(source.stdout.take().unwrap()).succeeds();
    assert!(source.wait().unwrap().success());
    assert!(samples(&scratch, "out.mkv", 0).abs_diff(192_000) <= 1024);
}

#[test]
fn a_second_video_with_reordered_frames_keeps_its_times() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -map 0 -map 0 -pix_fmt yuv420p in.mkv", moving(0.6, 25))).succeeds();
    upscale(&scratch, "in.mkv", "-o out.mkv").succeeds();
    let times = scratch.probe("in.mkv", "v:1", "packet=pts");
    assert!(!times.is_sorted_by_key(|time| time.parse::<u32>().unwrap()));
    assert_eq!(scratch.probe("out.mkv", "v:1", "packet=pts"), times);
}

//! Choosing, converting, burning, moving and slowing the other streams.

use std::fs;

use super::*;

/// `in.mkv`: two seconds of grey, with English, Japanese and German sound, two text tracks and a chapter.
pub(super) fn with_tracks() -> Scratch {
    let scratch = Scratch::new();
    fs::write(scratch.path("a.srt"), "1\n00:00:00,400 --> 00:00:00,800\nHELLO HELLO\n").unwrap();
    fs::write(scratch.path("b.srt"), "1\n00:00:01,200 --> 00:00:01,600\nHALLO HALLO\n").unwrap();
    fs::write(scratch.path("c.txt"), ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=5\nEND=15\n").unwrap();
    let inputs = "-f lavfi -i color=gray:192x128:d=2 -f lavfi -i sine=440:d=2 -i a.srt -i b.srt -i c.txt";
    let languages =
        ["a:0 language=eng", "a:1 language=jpn", "a:2 language=ger", "s:0 language=eng", "s:1 language=deu"];
    let languages = languages.map(|tag| format!("-metadata:s:{tag}")).join(" ");
    let maps = "-map 0 -map 1 -map 1 -map 1 -map 2 -map 3 -map_chapters 4 -c:v ffv1 -c:a:0 flac -c:a:1 ac3 -c:a:2 mp2 -c:s srt";
    scratch.ffmpeg(&format!("{inputs} {maps} {languages} in.mkv")).succeeds();
    scratch
}

fn tracks(scratch: &Scratch, file: &str, kind: &str) -> String {
    scratch.probe(file, kind, "stream=codec_name:stream_tags=language").join(" ")
}

#[test]
fn tracks_are_chosen_by_number_or_language() {
    let scratch = with_tracks();
    plainly(&scratch, "in.mkv --audio 1,de --subtitles GER");
    assert_eq!(
        [tracks(&scratch, "out.mkv", "a"), tracks(&scratch, "out.mkv", "s")],
        ["flac,eng mp2,ger", "subrip,deu"]
    );
    plainly(&scratch, "in.mkv --audio jpn,eng --audio-codec flac");
    assert_eq!(tracks(&scratch, "out.mkv", "a"), "flac,eng flac,jpn");
    for (option, advice) in
        [("--audio 4", "2 (jpn, ac3)"), ("--burn fr", "1 (eng, subrip)"), ("--audio-codec png", "no such audio")]
    {
        scratch.upframe(&format!("in.mkv -o other.mkv {option}")).exits(2).says(advice);
    }
}

#[test]
fn an_mp4_gets_sound_that_players_take() {
    let scratch = with_tracks();
    for (option, expected) in [
        ("", "aac,eng ac3,jpn aac,ger"),
        ("--preset web", "aac,eng aac,jpn aac,ger"),
        ("--audio 1 --audio-codec copy", "flac,eng"),
    ] {
        scratch.upframe(&format!("in.mkv -o out.mp4 -y -m lanczos -s 1 {option}")).succeeds();
        assert_eq!(tracks(&scratch, "out.mp4", "a"), expected);
    }
}

/// The numbers of the frames that are not plain, and the first one's bright rectangle: left, top, right and bottom.
fn marked(frames: &[u8], width: usize, height: usize) -> (Vec<usize>, [usize; 4]) {
    let bright = |frame: &[u8]| (0..frame.len()).filter(|&at| frame[at] > 200).collect::<Vec<_>>();
    let found: Vec<_> =
        frames.chunks(width * height).map(bright).enumerate().filter(|(_, at)| !at.is_empty()).collect();
    let (columns, rows) = (found[0].1.iter().map(|at| at % width), found[0].1.iter().map(|at| at / width));
    let corners = [columns.clone().min(), rows.clone().min(), columns.max(), rows.max()].map(Option::unwrap);
    (found.iter().map(|(number, _)| *number).collect(), corners)
}

#[test]
fn text_is_burnt_in_at_its_times_whatever_the_file_is_called() {
    let (scratch, name) = (with_tracks(), "it's:[a],b;c=\\d.mkv");
    fs::rename(scratch.path("in.mkv"), scratch.path(name)).unwrap();
    scratch.upframe(&format!("{name} -o out.mkv -m lanczos -c ffv1 --burn deu --start 1 --chunk-frames 7")).succeeds();
    let (frames, [_, top, ..]) = marked(&scratch.decode("out.mkv", "gray"), 384, 256);
    assert!(frames == (5..15).collect::<Vec<_>>() && top > 200, "{frames:?} {top}");
    assert_eq!(tracks(&scratch, "out.mkv", "s"), "subrip,eng");
}

/// Adds a Blu-ray's subtitle to a grey video: a white 32x8 at 40, 90, from 0.4 to 0.8 s.
fn with_bitmap(codec: &str) -> Scratch {
    let segment = |time: u32, kind: u8, body: &[u8]| {
        [b"PG", &time.to_be_bytes()[..], &[0; 4], &[kind], &(body.len() as u16).to_be_bytes(), body].concat()
    };
    let rows = [0, 0x80 | 32, 1, 0, 0].repeat(8);
    let stream = [
        segment(36_000, 0x16, &[0, 192, 0, 128, 0x10, 0, 0, 0x80, 0, 0, 1, 0, 0, 0, 0, 0, 40, 0, 90]),
        segment(36_000, 0x14, &[0, 0, 1, 235, 128, 128, 255]),
        segment(36_000, 0x15, &[&[0, 0, 0, 0xc0, 0, 0, rows.len() as u8 + 4, 0, 32, 0, 8], &rows[..]].concat()),
        segment(36_000, 0x80, &[]),
        segment(72_000, 0x16, &[0, 192, 0, 128, 0x10, 0, 1, 0, 0, 0, 0]),
        segment(72_000, 0x80, &[]),
    ];
    let scratch = Scratch::new();
    fs::write(scratch.path("in.sup"), stream.concat()).unwrap();
    let inputs = "-copyts -f lavfi -i color=gray:192x128:d=1 -fix_sub_duration -i in.sup";
    scratch.ffmpeg(&format!("{inputs} -c:v ffv1 -c:s {codec} in.mkv")).succeeds();
    scratch
}

#[test]
fn bitmaps_stay_in_place_under_a_crop_or_a_fit_and_can_be_burnt_in() {
    for codec in ["copy", "dvdsub"] {
        let scratch = with_bitmap(codec);
        for (options, [width, height], expected) in [
            ("-s 2", [384, 256], [80, 180, 143, 195]),
            ("-s 1 --crop 160x100+16+10", [160, 100], [24, 80, 55, 87]),
            ("-s 1 --crop 192x80+0+0", [192, 80], [40, 72, 71, 79]),
            ("--size 256x128 --fit pad", [256, 128], [72, 90, 103, 97]),
        ] {
            let job = format!("in.mkv -y -m lanczos -c ffv1 {options}");
            scratch.upframe(&format!("{job} -o burnt.mkv --burn 1")).succeeds();
            scratch.upframe(&format!("{job} -o out.mkv")).succeeds();
            let shown = format!("[0:s]scale={width}:{height}:flags=neighbor[s];[0:v][s]overlay=eof_action=pass");
            scratch.ffmpeg(&format!("-i out.mkv -filter_complex {shown} -c:v ffv1 shown.mkv")).succeeds();
            for file in ["burnt.mkv", "shown.mkv"] {
                let (frames, corners) = marked(&scratch.decode(file, "gray"), width, height);
                assert!(
                    corners.iter().zip(expected).all(|(made, right)| made.abs_diff(right) <= 1),
                    "{codec} {options} {file}: {corners:?}"
                );
                assert_eq!((frames[0], frames.len().min(10)), (10, 10), "{codec} {options} {file}");
            }
            assert_eq!(marked(&scratch.decode("burnt.mkv", "gray"), width, height).0.len(), 10);
        }
    }
}

#[test]
fn slow_motion_stretches_every_stream_and_keeps_the_pitch() {
    let scratch = with_tracks();
    scratch.fading_models();
    for slow in [3.0, 1.5] {
        scratch
            .upframe(&format!("in.mkv -o out.mkv -y -c ffv1 --slow {slow} --interp-model fade.safetensors"))
            .succeeds();
        assert_eq!(video(&scratch, "out.mkv", "width,avg_frame_rate"), "192,25/1");
        let times = scratch.times("out.mkv");
        assert_eq!(times.len() as f64, 50.0 * slow);
        let near =
            |text: &str, seconds: f64| (text.parse::<f64>().unwrap() - times[0] - seconds * slow).abs() < 0.02 * slow;
        let cue = scratch.probe("out.mkv", "s:0", "packet=pts_time,duration_time").remove(0);
        let (start, length) = cue.split_once(',').unwrap();
        assert!(near(start, 0.4) && (length.parse::<f64>().unwrap() - 0.4 * slow).abs() < 0.002, "{cue}");
        let chapter = scratch.probe("out.mkv", "v", "chapter=start_time,end_time").remove(0);
        assert!(chapter.split(',').zip([0.5, 1.5]).all(|(text, seconds)| near(text, seconds)), "{chapter}");

        let sound = scratch.ffmpeg("-i out.mkv -map 0:a:0 -ar 8000 -f s8 -").succeeds().stdout;
        assert!((sound.len() as f64 / 8000.0 / slow - 2.0).abs() < 0.05, "{}", sound.len());
        let rises = sound[4000..12_000].windows(2).filter(|pair| pair[0] >= 128 && pair[1] < 128).count();
        assert!(rises.abs_diff(440) <= 2, "{rises} Hz");
    }
    scratch.upframe("in.mkv -o other.mkv --slow 0.5").exits(2).says("more than 1");
}

#[test]
fn slowed_sound_begins_with_its_picture() {
    let scratch = Scratch::new();
    scratch.fading_models();
    let beep = "aevalsrc=sin(6283*t)*between(t\\,0.5\\,0.7):s=48000:d=1";
    scratch
        .ffmpeg(&format!("-f lavfi -i color=gray:32x32:r=10:d=1 -f lavfi -i {beep} -c:v ffv1 -c:a flac in.mkv"))
        .succeeds();
    for slow in [2.0, 8.0] {
        scratch
            .upframe(&format!("in.mkv -o out.mkv -y -c ffv1 --slow {slow} --interp-model fade.safetensors"))
            .succeeds();
        let sound = scratch.ffmpeg("-i out.mkv -ar 8000 -f u8 -").succeeds().stdout;
        let begins = sound.iter().position(|sample| sample.abs_diff(128) > 30).unwrap() as f64 / 8000.0;
        let lasts = sound.len() as f64 / 8000.0;
        assert!((begins - 0.5 * slow).abs() < 0.015 * slow && (lasts - slow).abs() < 0.02 * slow, "{begins} {lasts}");
    }
}

#[test]
fn a_dvds_cue_that_crosses_a_cut_is_shortened() {
    let scratch = with_bitmap("dvdsub");
    scratch.ffmpeg("-i in.mkv -c:v mpeg2video -c:s dvdsub in.vob").succeeds();
    for (cut, length) in [("--start 0.6", 200.0), ("--duration 0.52", 120.0)] {
        plainly(&scratch, &format!("in.vob {cut}"));
        let shown = scratch.probe("out.mkv", "s", "subtitle=end_display_time").remove(0);
        assert!((shown.parse::<f64>().unwrap() - length).abs() < 45.0, "{cut}: {shown}");
    }
}

#[test]
fn burnt_subtitles_do_not_dazzle_in_hdr() {
    for scratch in [with_tracks(), with_bitmap("copy")] {
        let pq =
            "-vf lutyuv=y=40 -pix_fmt yuv420p10le -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
        scratch.ffmpeg(&format!("-copyts -i in.mkv {pq} -an -c:v ffv1 -c:s copy pq.mkv")).succeeds();
        scratch.upframe("pq.mkv -o out.mkv -m lanczos -s 4 -c ffv1 --burn 1 --duration 0.6 --device cpu").succeeds();
        let samples = scratch.decode("out.mkv", "yuv420p10le");
        let brightest = samples.chunks(2).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]])).max().unwrap();
        assert!(brightest.abs_diff(572) <= 6, "{brightest}");
    }
}

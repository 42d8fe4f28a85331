//! Interlacing and pulldown, after a real encode.

use super::*;
use crate::common::psnr;

const FILM: &str = "24000:1001";

fn assert_constant(scratch: &Scratch, rate: f64) {
    let times = scratch.times("out.mkv");
    let is_on_time = |(index, time): (usize, &f64)| (time - times[0] - index as f64 / rate).abs() < 0.0016;
    assert!(times.iter().enumerate().all(is_on_time), "{times:?}");
}

#[test]
fn each_field_becomes_a_frame_whatever_the_flags_say() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", "50:1", 60, scene);
    for (order, encoding) in [
        ("top", format!(",setfield=tff {FLAGGED} in.vob")),
        ("bottom", format!(",setfield=bff {FLAGGED} in.vob")),
        ("bottom", format!(",setfield=tff {FLAGGED} -top 1 in.vob")),
        ("top", format!(",setfield=prog {MPEG2} in.vob")),
        ("bottom", ",setfield=prog -pix_fmt yuv422p10le -c:v ffv1 -f matroska in.vob".into()),
    ] {
        scratch.ffmpeg(&format!("-i true.y4m -vf tinterlace=interleave_{order}{encoding}")).succeeds();
        plainly(&scratch, "in.vob").says(&format!("interlaced with the {order} field first"));
        assert_eq!(numbers(&scratch, "out.mkv"), (0..60).collect::<Vec<_>>(), "{order} {encoding}");
        assert_constant(&scratch, 50.0);
    }
    plainly(&scratch, "in.vob --half-rate");
    assert_eq!(numbers(&scratch, "out.mkv"), (0..60).step_by(2).collect::<Vec<_>>());
    plainly(&scratch, "in.vob --deinterlace on --field-order top");
    assert_eq!(numbers(&scratch, "out.mkv")[2..6], [3, 2, 5, 4]);
}

#[test]
fn a_camcorders_tape_and_a_pipe_are_told_too() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", "50:1", 24, scene);
    scratch.ffmpeg("-i true.y4m -vf scale=720:576,tinterlace=interleave_bottom -pix_fmt yuv420p in.dv").succeeds();
    scratch.upframe("in.dv -o out.mkv -m lanczos --size 192x128 -c ffv1").succeeds().says("the bottom field first");
    assert_eq!(numbers(&scratch, "out.mkv"), (0..24).collect::<Vec<_>>());

    scratch.ffmpeg("-i true.y4m -vf tinterlace=interleave_top,setfield=prog in.y4m").succeeds();
    let pipe = std::fs::File::open(scratch.path("in.y4m")).unwrap();
    scratch.upframe("- -o out.y4m -m lanczos -s 1").stdin(pipe).succeeds();
    assert_eq!(numbers(&scratch, "out.y4m"), (0..24).collect::<Vec<_>>());
}

#[test]
fn pulldown_gives_each_film_frame_once_at_a_constant_rate() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", FILM, 80, scene);
    for encoding in [
        format!("telecine=t,setfield=tff {FLAGGED}"),
        format!("telecine=b:32,setfield=prog {MPEG2}"),
        "telecine=t,format=yuv420p10le -c:v ffv1 -f matroska".into(),
    ] {
        scratch.ffmpeg(&format!("-i true.y4m -vf {encoding} in.vob")).succeeds();
        plainly(&scratch, "in.vob").says("telecined").says("23.976 fps");
        assert_eq!(numbers(&scratch, "out.mkv"), (0..80).collect::<Vec<_>>(), "{encoding}");
        assert_constant(&scratch, 24.0 / 1.001);
        assert!(psnr(&scratch.decode("out.mkv", "gray"), &scratch.decode("true.y4m", "gray")) > 40.0);
    }
}

#[test]
fn drawings_and_still_scenes_keep_their_lengths() {
    let scratch = Scratch::new();
    for hold in [2, 3] {
        let picture = |number: usize| (number.min(30) + number.saturating_sub(90)) / hold;
        draw(&scratch, "true.y4m", FILM, 120, |number, x, y| scene(picture(number), x, y));
        scratch.ffmpeg(&format!("-i true.y4m -vf telecine,setfield=prog {MPEG2} in.vob")).succeeds();
        plainly(&scratch, "in.vob").says("telecined");
        assert_eq!(numbers(&scratch, "out.mkv"), (0..120).map(picture).collect::<Vec<_>>(), "on {hold}s");
        assert_constant(&scratch, 24.0 / 1.001);
    }
}

/// The pictures that either field of a file shows, in order.
fn surviving(scratch: &Scratch, file: &str) -> Vec<usize> {
    scratch
        .ffmpeg(&format!("-i {file} -vf setfield=tff,separatefields,scale=192:128:flags=neighbor fields.y4m"))
        .succeeds();
    let mut pictures = numbers(scratch, "fields.y4m");
    pictures.dedup();
    pictures
}

#[test]
fn a_cadence_that_cuts_have_broken_loses_and_repeats_nothing() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", FILM, 200, scene);
    let cuts = "between(n\\,31\\,33)+between(n\\,68\\,74)+between(n\\,102\\,110)+between(n\\,144\\,149)+between(n\\,190\\,201)";
    scratch.ffmpeg(&format!("-i true.y4m -vf telecine,select=not({cuts}),setpts=N/FRAME_RATE/TB cut.y4m")).succeeds();
    scratch.ffmpeg(&format!("-i cut.y4m -vf setfield=tff {FLAGGED} in.vob")).succeeds();
    plainly(&scratch, "in.vob").says("telecined");
    assert_eq!(numbers(&scratch, "out.mkv"), surviving(&scratch, "cut.y4m"));
    let (times, stored) = (scratch.times("out.mkv"), scratch.times("cut.y4m"));
    assert!((times[times.len() - 1] - times[0] - stored[stored.len() - 1]).abs() < 0.042);
    let uneven = times.windows(2).filter(|pair| (pair[1] - pair[0] - 1.001 / 24.0).abs() > 0.0016).count();
    assert!(uneven <= 10, "{times:?}");
}

/// Sets the flags of an MPEG-2 stream of film to those of 3:2 pulldown.
fn flag_pulldown(stream: &mut [u8]) {
    let (mut first, mut pictures, mut shown) = (0, 0, 0);
    for at in 0..stream.len() - 9 {
        let (start, header) = stream[at..at + 9].split_at_mut(4);
        match (&*start, header[0] >> 4) {
            ([0, 0, 1, 0xb3], _) => header[3] = header[3] & 0xf0 | 4,
            ([0, 0, 1, 0xb8], _) => first = pictures,
            ([0, 0, 1, 0], _) => {
                (pictures, shown) = (pictures + 1, first + (usize::from(header[0]) << 2 | usize::from(header[1] >> 6)));
            }
            ([0, 0, 1, 0xb5], 1) => header[1] &= !8,
            ([0, 0, 1, 0xb5], 8) => header[3] = header[3] & 0x7d | [0x82, 0, 0x02, 0x80][shown % 4],
            _ => {}
        }
    }
}

#[test]
fn pulldown_in_flags_is_evened_out() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", FILM, 60, scene);
    scratch.ffmpeg(&format!("-i true.y4m {MPEG2} in.m2v")).succeeds();
    let mut stream = std::fs::read(scratch.path("in.m2v")).unwrap();
    flag_pulldown(&mut stream);
    std::fs::write(scratch.path("in.m2v"), stream).unwrap();
    assert_eq!(scratch.probe("in.m2v", "v", "frame=repeat_pict")[..4], ["1", "0", "1", "0"]);
    scratch.ffmpeg("-fflags +genpts -i in.m2v -c copy in.vob").succeeds();
    for input in ["in.m2v", "in.vob"] {
        plainly(&scratch, input).says("telecined").says("23.976 fps");
        assert!(scratch.decode("out.mkv", "gray") == scratch.decode("in.m2v", "gray"), "{input}");
        assert_constant(&scratch, 24.0 / 1.001);
    }
}

/// `mixed.vob`: film, video, progressive video and film again.
pub(super) fn mix(scratch: &Scratch) {
    draw(scratch, "0.y4m", FILM, 40, scene);
    draw(scratch, "1.y4m", "60000:1001", 60, |number, x, y| scene(40 + number, x, y));
    draw(scratch, "2.y4m", "30000:1001", 30, |number, x, y| scene(100 + number, x, y));
    draw(scratch, "3.y4m", FILM, 60, |number, x, y| scene(130 + number, x, y));
    let parts = "[0]telecine[a];[1]tinterlace=interleave_top[b];[3]telecine[d];[a][b][2][d]concat=4";
    let graph = format!("{parts},settb=1001/30000,setpts=N,setfield=tff -r 30000/1001");
    scratch
        .ffmpeg(&format!("-i 0.y4m -i 1.y4m -i 2.y4m -i 3.y4m -filter_complex {graph} {FLAGGED} mixed.vob"))
        .succeeds();
}

#[test]
fn mixed_material_shows_each_picture_once_and_in_time() {
    let scratch = Scratch::new();
    mix(&scratch);
    plainly(&scratch, "mixed.vob").says("mixed");
    assert_eq!(numbers(&scratch, "out.mkv"), (0..190).collect::<Vec<_>>());
    let times = scratch.times("out.mkv");
    for (part, rate) in [(2..38, 24.0), (42..98, 60.0), (102..128, 30.0), (132..188, 24.0)] {
        assert!(times[part].windows(2).all(|pair| (pair[1] - pair[0] - 1.001 / rate).abs() < 0.0016), "{times:?}");
    }
}

#[test]
fn progressive_video_is_untouched() {
    let scratch = Scratch::new();
    type Level = fn(usize, usize, usize) -> f64;
    let clips: [(&str, Level); 9] = [
        ("credits", |number, x, y| {
            let line = (y + 2 * number) % 24;
            if [1, 2, 5, 6, 9, 10].contains(&line) && x % 12 < 8 || line < 11 && x % 12 < 2 { 235.0 } else { 16.0 }
        }),
        ("doubled lines", |number, x, y| scene(0, x / 2 * 2, 16 + (y / 2 * 2 + 2 * number) % 112)),
        ("plain", scene),
        ("grainy", |number, x, y| scene(number, x, y) + 12.0 * noise(number, x, y)),
        ("striped", |number, x, y| if x < 120 { 40.0 + 160.0 * (y % 2) as f64 } else { scene(number, x, y) }),
        ("under stripes", |number, x, y| scene(number, x, y) * if y % 2 == 0 { 1.0 } else { 0.5 }),
        ("scrolling stripes", |number, x, y| {
            if (x + 2 * number) % 96 < 48 { 40.0 + 160.0 * ((y + number) % 2) as f64 } else { 120.0 }
        }),
        ("still", |_, x, y| scene(5, x, y) + 30.0 * (y % 2) as f64),
        ("on threes", |number, x, y| scene(number / 3, x, y)),
    ];
    for (name, level) in clips {
        draw(&scratch, "true.y4m", "30000:1001", 48, level);
        for encoding in [MPEG2.to_owned(), format!("-vf setfield=tff {FLAGGED}")] {
            scratch.ffmpeg(&format!("-i true.y4m {encoding} in.vob")).succeeds();
            let [found, off] = ["in.vob", "in.vob --deinterlace off"].map(|job| {
                let said = plainly(&scratch, job).stderr;
                (scratch.fingerprint("out.mkv"), said)
            });
            assert!(found.0 == off.0, "{name} {encoding}: {}", found.1);
        }
    }
}

#[test]
fn ffmpegs_test_pattern_and_scrolling_text_are_progressive() {
    let scratch = Scratch::new();
    for size in ["192x128", "320x240", "720x480"] {
        scratch.ffmpeg(&format!("-f lavfi -i testsrc2={size}:r=30:d=1 -preset veryfast in.mp4")).succeeds();
        plainly(&scratch, "in.mp4");
        assert_eq!(scratch.times("out.mkv").len(), 30, "{size}");
    }
    for (size, step) in [(14, 2), (16, -2), (18, 2)] {
        let credits = format!(
            "color=s=192x128:r=30:d=1,drawtext=text=Directed_by_THE_ELF:fontcolor=white:fontsize={size}:y=60+n*{step}"
        );
        scratch.ffmpeg(&format!("-f lavfi -i {credits} -preset veryfast in.mp4")).succeeds();
        plainly(&scratch, "in.mp4");
        assert_eq!(scratch.times("out.mkv").len(), 30, "{credits}");
    }
}

#[test]
fn mixed_material_gets_the_level_of_its_fastest_part_or_on_request_one_rate() {
    let scratch = Scratch::new();
    mix(&scratch);
    scratch.upframe("mixed.vob -o tv.mp4 -m lanczos -s 1 --preset tv").succeeds();
    assert_eq!(video(&scratch, "tv.mp4", "level"), "42");
    plainly(&scratch, "mixed.vob --deinterlace ivtc");
    assert_eq!(scratch.times("out.mkv").len(), 148);
    assert_constant(&scratch, 24.0 / 1.001);
}

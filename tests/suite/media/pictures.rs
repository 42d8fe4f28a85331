//! Stills, numbered pictures and animations.

use std::fs;

use super::{Facts, case, check, damage, loses_nothing, loses_only, moving, upscale};
use crate::common::{Run, Scratch};

#[test]
fn stills_keep_their_depth_alpha_and_colours() {
    for (input, output, layout) in [
        ("deep_alpha.png", "out.png", "rgba64be"),
        ("grey.png", "out.png", "gray"),
        ("palette.png", "out.png", "rgb24"),
        ("photo.jpg", "out.jpg", "yuvj444p"),
        ("alpha.webp", "out.webp", "argb"),
    ] {
        assert_eq!(loses_nothing(input, output, "").1.video()["pix_fmt"], layout, "{input}");
    }
    loses_only(&["depth", "alpha"], "deep_alpha.png", "out.jpg", "").0.says("a .png output keeps");
}

#[test]
fn an_animated_gif_keeps_its_times() {
    loses_nothing("palette.gif", "out.gif", "");
}

/// Puts a segment into the JPEG case.
fn photo_with(scratch: &Scratch, marker: u8, data: &[u8]) {
    let segment = [&[0xff, marker][..], &(data.len() as u16 + 2).to_be_bytes(), data].concat();
    damage(scratch, "photo.jpg", |bytes| drop(bytes.splice(2..2, segment)));
}

#[test]
fn exif_orientation_is_applied() {
    for (orientation, filter) in [(2, "hflip"), (6, "transpose=clock"), (7, "transpose=clock_flip")] {
        let scratch = Scratch::new();
        photo_with(
            &scratch,
            0xe1,
            &[&b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..], &[orientation], &[0; 6]].concat(),
        );
        upscale(&scratch, "photo.jpg", "-o out.png").succeeds();
        scratch.ffmpeg("-i").arg(case("photo.jpg")).args(["-vf", filter, "upright.png"]).succeeds();
        let faults = check::faults(&Facts::of(&scratch.path("upright.png")), &Facts::of(&scratch.path("out.png")));
        assert!(faults.is_empty(), "{orientation}: {faults:#?}");
    }
}

#[test]
fn an_icc_profile_survives_each_picture_format() {
    let scratch = Scratch::new();
    let profile: Vec<u8> = (0..=254).collect();
    photo_with(&scratch, 0xe2, &[&b"ICC_PROFILE\0\x01\x01"[..], &profile].concat());
    for (input, output) in [("photo.jpg", "a.webp"), ("a.webp", "b.png"), ("b.png", "c.webp"), ("c.webp", "d.jpg")] {
        scratch.upframe(&format!("{input} -o {output} -m lanczos -s 1")).succeeds();
    }
    assert!(fs::read(scratch.path("d.jpg")).unwrap().windows(profile.len()).any(|bytes| bytes == profile));
}

#[test]
fn numbered_pictures_keep_their_numbers_and_take_a_rate() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("100%")).unwrap();
    scratch.ffmpeg("-i").arg(case("alpha.mov")).args(["-start_number", "98", "100%%/f%02d.png"]).succeeds();
    scratch.upframe("100%/f%02d.png -m lanczos -o %04d.png").succeeds();
    assert_eq!(scratch.names(), ["0098.png", "0099.png", "0100.png", "0101.png", "0102.png", "0103.png", "100%"]);

    scratch.upframe("100%/f%02d.png -m lanczos -o out.mkv --input-fps 8").succeeds();
    assert_eq!(scratch.probe("out.mkv", "v", "packet=pts"), ["0", "125", "250", "375", "500", "625"]);
    fs::remove_file(scratch.path("100%/f100.png")).unwrap();
    scratch.upframe("100%/f%02d.png -m lanczos -o gap.mkv").exits(1).says("picture 100 is missing");
}

/// Ten numbered pictures, from `01.png`.
fn sequence(options: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} {options} %02d.png", moving(0.4, 25))).succeeds();
    scratch
}

#[test]
fn a_sequence_is_not_judged_by_its_first_picture() {
    let scratch = sequence("-pix_fmt rgba");
    scratch.ffmpeg("-f lavfi -i color=s=64x48 -frames:v 1 -pix_fmt gray 01.png").succeeds();
    scratch.upframe("%02d.png -m lanczos -o a/%d.png").succeeds();
    assert_eq!(scratch.probe("a/5.png", "v", "stream=pix_fmt"), ["rgba"]);

    for (usual, exception, own) in [("gray", "red:s=64x48", "rgb24"), ("pal8", "red@0.5:s=64x48,format=rgba", "rgba")] {
        let scratch = sequence(&format!("-pix_fmt {usual}"));
        scratch.ffmpeg(&format!("-f lavfi -i color={exception} -frames:v 1 03.png")).succeeds();
        scratch.upframe("%02d.png -m lanczos -o a/%d.png").succeeds();
        assert_eq!(scratch.probe("a/3.png", "v", "stream=pix_fmt"), [own]);
    }
}

#[test]
fn a_bad_picture_moves_no_other_and_an_empty_one_is_refused() {
    let scratch = sequence("");
    let whole = fs::read(scratch.path("08.png")).unwrap();
    fs::write(scratch.path("08.png"), &whole[..100]).unwrap();
    scratch.upframe("%02d.png -m lanczos -o a/%d.png --start 0.2").succeeds().says("damaged");
    let made: Vec<_> = (0..12).filter(|number| scratch.path(format!("a/{number}.png")).exists()).collect();
    assert_eq!(made, [6, 7, 9, 10]);
    fs::write(scratch.path("08.png"), "").unwrap();
    scratch.upframe("%02d.png -m lanczos -o out.mkv").exits(1).says("08.png is empty");
}

#[test]
fn an_animation_keeps_its_last_pause_and_how_often_it_plays() {
    let scratch = Scratch::new();
    scratch.ffmpeg(&format!("{} -final_delay 200 -loop 2 in.gif", moving(0.3, 10))).succeeds();
    for (input, output) in [("in.gif", "a.apng"), ("a.apng", "b.gif"), ("b.gif", "c.webp")] {
        scratch.upframe(&format!("{input} -o {output} -m lanczos -s 1")).succeeds();
    }
    assert_eq!(scratch.probe("b.gif", "v", "packet=duration"), ["10", "10", "200"]);
    let webp = fs::read(scratch.path("c.webp")).unwrap();
    let chunks = |name: &'static [u8]| webp.windows(24).filter(move |chunk| chunk.starts_with(name));
    assert_eq!(chunks(b"ANIM").map(|chunk| chunk[12]).collect::<Vec<_>>(), [3]);
    // Each frame's milliseconds, and the flag that has it replace the last.
    let frames: Vec<_> = chunks(b"ANMF").map(|chunk| (u16::from_le_bytes([chunk[20], chunk[21]]), chunk[23])).collect();
    assert_eq!(frames, [(100, 2), (100, 2), (2000, 2)]);
}

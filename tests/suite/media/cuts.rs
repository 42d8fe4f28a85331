//! `--start`, `--duration` and `--deinterlace`.

use super::check::best_fit;
use super::facts::{SAMPLE_RATE, number};
use super::{Facts, case, upscale};
use crate::common::{Run, Scratch, psnr};

#[test]
fn a_cut_has_the_frames_in_it_and_the_sound_that_goes_with_them() {
    for (input, output) in [
        ("open_gop.mp4", "a.mkv"),
        ("open_gop_hevc.mkv", "b.mp4"),
        ("clock_wrap.ts", "c.mkv"),
        ("long_no_pts.avi", "d.mp4"),
    ] {
        let scratch = Scratch::new();
        upscale(&scratch, input, &format!("-o {output} --start 0.9 --duration 0.4")).succeeds();
        let (before, after) = (Facts::of(&case(input)), Facts::of(&scratch.path(output)));
        let start =
            number(&before.format()["start_time"]).unwrap().max(if input.ends_with(".ts") { f64::MIN } else { 0.0 })
                + 0.9;
        let first = before.times().iter().position(|&time| time >= start).unwrap();
        assert_eq!(after.times().len(), 10, "{input}");
        for (old, new) in before.regions[first..].iter().zip(&after.regions) {
            let differences = old.as_flattened().iter().zip(new.as_flattened()).map(|(old, new)| (old - new).abs());
            assert!(differences.fold(0.0, f64::max) < 20.0, "{input}: another frame");
        }
        let (whole, part) = (&before.sounds[0], &after.sounds[0]);
        let seconds = |samples: usize| samples as f64 / SAMPLE_RATE as f64;
        assert!((seconds(part.len()) - 0.4).abs() < 0.08, "{input}: {} s of sound", seconds(part.len()));
        let found = best_fit(&part[3200..][..1024], whole, SAMPLE_RATE..SAMPLE_RATE * 13 / 10);
        let old = before.sound_start(0) + seconds(found) - before.times()[first];
        let new = after.sound_start(0) + seconds(3200) - after.times()[0];
        assert!((new - old).abs() < 0.0011, "{input}: the sound moved by {} s", new - old);
    }
}

#[test]
fn cues_and_chapters_are_cut_to_match() {
    let scratch = Scratch::new();
    // The frames are at 5, 45, 85 ms and so on, so the cut is from 125 to 320 ms.
    upscale(&scratch, "tracks.mkv", "-o out.mkv --start 0.12 --duration 0.2 --no-audio").succeeds();
    assert_eq!(scratch.probe("out.mkv", "s:1", "packet=pts,duration"), ["0,80", "160,35"]);
    assert_eq!(
        scratch.probe("out.mkv", "v", "chapter=start_time,end_time"),
        ["0.000000,0.075000", "0.075000,0.195000"]
    );
}

#[test]
fn a_start_past_the_end_is_refused() {
    upscale(&Scratch::new(), "plain.mp4", "-o out.mkv --start 90").exits(1).says("after its last frame");
}

/// The luma of a case, at its own size.
fn luma(scratch: &Scratch, name: &str, mode: &str) -> Vec<u8> {
    let mut command = scratch.upframe(&format!("-m lanczos -s 1 -c ffv1 -o {mode}.mkv --deinterlace {mode}"));
    command.arg(case(name)).succeeds();
    scratch.decode(format!("{mode}.mkv"), "gray")
}

#[test]
fn only_interlaced_frames_are_deinterlaced_unless_that_is_forced() {
    let scratch = Scratch::new();
    let mut bwdif = scratch.ffmpeg("-i");
    bwdif.arg(case("interlaced.vob")).args("-vf bwdif=send_field -c:v ffv1 bwdif.mkv".split(' ')).succeeds();
    let (smooth, combed) = (scratch.decode("bwdif.mkv", "gray"), scratch.decode(case("interlaced.vob"), "gray"));
    let first_fields: Vec<u8> = smooth.chunks(smooth.len() / 24).step_by(2).flatten().copied().collect();
    assert!(psnr(&first_fields, &combed) < 35.0);
    assert!(psnr(&luma(&scratch, "interlaced.vob", "auto"), &smooth) > 45.0);
    assert!(psnr(&luma(&scratch, "interlaced.vob", "off"), &combed) > 45.0);

    let (scratch, film) = (Scratch::new(), scratch.decode(case("film.mkv"), "gray"));
    assert!(psnr(&luma(&scratch, "film.mkv", "auto"), &film) > 45.0);
    assert_eq!(luma(&scratch, "film.mkv", "on").len(), 2 * film.len());
}

#[test]
fn undoing_pulldown_gives_back_the_film() {
    let scratch = Scratch::new();
    assert!(psnr(&luma(&scratch, "telecined.mkv", "ivtc"), &scratch.decode(case("film.mkv"), "gray")) > 45.0);
    let [old, new] = [case("film.mkv"), scratch.path("ivtc.mkv")].map(|path| Facts::of(&path).times());
    assert!(old.iter().zip(&new).all(|(old, new)| (old - new).abs() < 0.0021), "{new:?}");
}

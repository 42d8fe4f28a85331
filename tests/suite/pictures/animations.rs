//! Animated PNG, WebP and AVIF.

use std::fs;

use super::{Picture, double, scene};
use crate::common::{Run, Scratch};

#[test]
fn an_apngs_frames_are_blended_and_disposed_of_at_sixteen_bits() {
    let scratch = Scratch::new();
    let outcome =
        scratch.upframe("-o out.mkv -m lanczos -s 1 --device cpu").arg(super::sample("animated_16bit.png")).succeeds();
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(scratch.times("out.mkv"), [0.0, 0.1, 0.2, 0.3]);
    let samples: Vec<u16> =
        scratch.decode("out.mkv", "rgba64le").as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
    let at = |place: usize| [0, 1, 2, 3].map(|frame| samples.as_chunks::<4>().0[frame * 256 + place * 17]);
    let red = [60001, 0, 0, 65535];
    assert_eq!(at(8), [red, [30000, 0, 30000, 65535], red, red]);
    let corner = at(1);
    assert_eq!((&corner[..3], corner[3][3]), (&[red, red, [0, 60003, 0, 65535]][..], 0));
}

/// The samples' third frame has the scene moved round by half its width.
#[track_caller]
fn has_the_four_frames(scratch: &Scratch, input: &str) {
    let pattern = format!("{input}-frames/%d.png");
    scratch.upframe(&format!("{input} -o {pattern} -m lanczos -s 1 --device cpu")).succeeds();
    assert_eq!(fs::read_dir(scratch.path(format!("{input}-frames"))).unwrap().count(), 4);
    Picture::read(scratch.path(pattern.replace("%d", "1"))).shows(scene, input);
    let third = Picture::read(scratch.path(pattern.replace("%d", "3")));
    let right = |x: u32| scene((f64::from((x + 32) % 64) + 0.5) / 64.0, 0.5);
    assert!([8, 56].iter().all(|&x| (0..4).all(|channel| (third.at(x, 24)[channel] - right(x)[channel]).abs() < 0.03)));
}

#[test]
fn an_animated_webp_keeps_its_frames_times_and_looping() {
    let scratch = Scratch::new();
    double(&scratch, "animated.webp", "-o out.webp").succeeds();
    let webp = fs::read(scratch.path("out.webp")).unwrap();
    let chunks = |name: &'static [u8]| webp.windows(24).filter(move |chunk| chunk.starts_with(name));
    assert_eq!(chunks(b"ANIM").map(|chunk| [chunk[12], chunk[13]]).collect::<Vec<_>>(), [[0, 0]]);
    let durations: Vec<_> = chunks(b"ANMF").map(|chunk| u16::from_le_bytes([chunk[20], chunk[21]])).collect();
    assert_eq!(durations, [100, 300, 100, 500]);
    has_the_four_frames(&scratch, "out.webp");
}

#[test]
fn an_animated_avif_keeps_its_frames_and_alpha() {
    let scratch = Scratch::new();
    for output in ["out.avif", "out.png"] {
        double(&scratch, "animated.avif", &format!("-o {output}")).succeeds();
        has_the_four_frames(&scratch, output);
    }
    assert_eq!(scratch.times("out.png"), [0.0, 0.1, 0.2, 0.3]);
}

#[test]
fn an_animation_can_be_cut_and_made_in_chunks() {
    let scratch = Scratch::new();
    double(&scratch, "animated.webp", "-o whole.mkv --start 0.1 --chunk-frames 0").succeeds();
    assert_eq!(scratch.times("whole.mkv"), [0.0, 0.3, 0.4]);
    scratch
        .upframe("plan -o parts.mkv -m lanczos --start 0.1 --chunk-frames 1")
        .arg(super::sample("animated.webp"))
        .succeeds();
    scratch.upframe("run-chunk parts.mkv 2 0 1 --device cpu").succeeds();
    scratch.upframe("join parts.mkv").succeeds();
    assert_eq!(scratch.fingerprint("parts.mkv"), scratch.fingerprint("whole.mkv"));
}

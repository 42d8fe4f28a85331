//! The built-in model's promises, on material that it was not trained on.

use crate::common::{Run, Scratch, psnr, test_data};

/// The default model's lead over FFmpeg's Lanczos in the luma of `original.mkv`, halved with this encoder.
fn gain(scratch: &Scratch, encoder: &str) -> f64 {
    scratch.ffmpeg(&format!("-i original.mkv -vf scale=iw/2:ih/2 -c:v {encoder} half.mkv")).succeeds();
    scratch.ffmpeg("-i half.mkv -vf scale=iw*2:ih*2:flags=lanczos+accurate_rnd -c:v ffv1 lanczos.mkv").succeeds();
    scratch.upframe("half.mkv -o lite.mkv -c ffv1 -y --offline --device cpu").succeeds();
    let score = |file| psnr(&scratch.decode(file, "gray"), &scratch.decode("original.mkv", "gray"));
    score("lite.mkv") - score("lanczos.mkv")
}

#[test]
fn it_beats_lanczos_on_each_clean_clip_and_does_not_lose_after_compression() {
    for (file, crop) in [
        ("reference/inputs/astronaut-96x72.png", "null"),
        ("reference/inputs/cartoon-64x48.png", "null"),
        ("media/bunny-720p.mp4", "crop=192:128"),
    ] {
        let Some(path) = test_data(file) else { return };
        let scratch = Scratch::new();
        let output = format!("-an -frames:v 2 -vf {crop} -pix_fmt yuv420p -c:v ffv1 original.mkv");
        scratch.ffmpeg("-i").arg(path).args(output.split(' ')).succeeds();
        let (clean, compressed) = (gain(&scratch, "ffv1"), gain(&scratch, "libx264 -crf 30"));
        assert!(clean >= 1.0 && compressed >= 0.0, "{file}: {clean:+.2} dB, and {compressed:+.2} after compression");
    }
}

/// Enlarges a 32x16 picture whose pixels depend only on their column.
fn enlarged(scratch: &Scratch, model: &str, column: impl Fn(usize) -> [u8; 3]) -> Vec<u8> {
    let pixels: Vec<u8> = (0..32 * 16).flat_map(|index| column(index % 32)).collect();
    std::fs::write(scratch.path("in.rgb"), pixels).unwrap();
    scratch.ffmpeg("-f rawvideo -pix_fmt rgb24 -s 32x16 -i in.rgb in.png").succeeds();
    scratch.upframe(&format!("in.png -o out.png -m {model} -y --device cpu")).succeeds();
    scratch.decode("out.png", "rgb24")
}

#[test]
fn flat_colours_are_kept() {
    let scratch = Scratch::new();
    for colour in [[0; 3], [128; 3], [255; 3], [224, 172, 140], [30, 60, 200], [255, 0, 0], [0, 255, 0]] {
        let output = enlarged(&scratch, "lite", |_| colour);
        let worst = output.iter().zip(colour.iter().cycle()).map(|(level, right)| level.abs_diff(*right)).max();
        assert!(worst <= Some(1), "{colour:?} is off by {worst:?}");
    }
}

#[test]
fn levels_beyond_black_and_white_are_kept() {
    let scratch = Scratch::new();
    // Above white, below black, and a red that no RGB holds.
    let colours = [[250, 128, 128], [5, 128, 128], [200, 100, 220]];
    let frame = |colour: [u8; 3]| [b"FRAME\n".to_vec(), colour.map(|level| [level; 16 * 16]).concat()].concat();
    let clip = [b"YUV4MPEG2 W16 H16 F25:1 Ip C444\n".to_vec(), colours.map(frame).concat()].concat();
    std::fs::write(scratch.path("in.y4m"), clip).unwrap();
    for scale in [2, 4] {
        scratch.upframe(&format!("in.y4m -o out.y4m -s {scale} -y --device cpu")).succeeds();
        let output = scratch.decode("out.y4m", "yuv444p");
        assert_eq!(output.len(), 9 * (16 * scale) * (16 * scale));
        for (plane, &right) in output.chunks(output.len() / 9).zip(colours.as_flattened()) {
            let worst = plane.iter().map(|level| level.abs_diff(right)).max();
            assert!(worst <= Some(1), "at {scale}x, {right} is off by {worst:?}");
        }
    }
}

#[test]
fn an_edge_rings_less_than_with_lanczos() {
    let scratch = Scratch::new();
    let overshoot = |model| {
        let output = enlarged(&scratch, model, |x| [if x < 16 { 60 } else { 190 }; 3]);
        output.into_iter().map(|level| level.abs_diff(level.clamp(60, 190))).max().unwrap()
    };
    let (lite, lanczos) = (overshoot("lite"), overshoot("lanczos"));
    assert!(2 * lite <= lanczos, "{lite} levels against {lanczos}");
}

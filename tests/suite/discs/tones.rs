//! The colour fix, strength, grain and the conversions of colour.

use std::process::Command;

use super::*;
use crate::common::{psnr, test_data};

/// A job with animevideov3, by its name in the catalogue.
fn with_animevideov3(scratch: &Scratch, arguments: &str) -> Option<Command> {
    let mut command = scratch.upframe(&format!("{arguments} -m animevideov3 -s 2 -o out.mkv -y -c ffv1 --offline"));
    command.env("UPFRAME_MODEL_DIR", test_data("models")?);
    Some(command)
}

/// `dim.param`: a 1x network that blurs, and bends the tones by several levels.
pub(super) fn dimming_model(scratch: &Scratch) {
    let layers = "Input in 0 1 in\nConvolution blur 1 1 in out 0=3 1=3 4=1 5=1 6=81";
    std::fs::write(scratch.path("dim.param"), format!("7767517\n2 2\n{layers}\n")).unwrap();
    let weights = (0..81).map(|at| if at / 27 == at / 9 % 3 { 0.9f32 / 9.0 } else { 0.0 });
    let numbers: Vec<f32> = [0.0].into_iter().chain(weights).chain([0.02; 3]).collect();
    std::fs::write(scratch.path("dim.bin"), bytemuck::cast_slice(&numbers)).unwrap();
}

fn luma(scratch: &Scratch, file: &str) -> Vec<u8> {
    scratch.ffmpeg(&format!("-i {file} -vf extractplanes=y -f rawvideo -")).succeeds().stdout
}

fn deep(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|bytes| f64::from(u16::from_le_bytes(*bytes))).collect()
}

#[test]
fn the_colour_fix_restores_both_sides_of_an_edge_without_a_halo() {
    let scratch = Scratch::new();
    dimming_model(&scratch);
    draw(&scratch, "in.y4m", "25:1", 1, |_, x, _| if x < 97 { 30.0 } else { 225.0 });
    for device in ["cpu", "cpu --tile 48", "0"] {
        let row = |options: &str| {
            scratch.upframe(&format!("in.y4m -o out.y4m -y -m dim.param {options} --device {device}")).succeeds();
            luma(&scratch, "out.y4m")[64 * WIDTH..][..WIDTH].to_vec()
        };
        assert_eq!([row("")[50], row("")[150]], [33, 208], "a model that is given by its path is left as it is");
        let fixed = row("--colour-fix");
        let is_right = |columns: std::ops::Range<usize>, level: u8| {
            fixed[columns].iter().all(|sample| sample.abs_diff(level) <= 2)
        };
        assert!(is_right(20..96, 30) && is_right(98..170, 225) && fixed[150] == 225, "{device}: {fixed:?}");
    }
    scratch.upframe("in.y4m -o other.y4m -m lanczos --colour-fix").exits(2).says("is for networks");
}

#[test]
fn animevideov3_keeps_its_inputs_tones() {
    let (scratch, Some(film)) = (Scratch::new(), test_data("media/bunny-720p.mp4")) else { return };
    scratch
        .ffmpeg("-ss 2 -i")
        .arg(film)
        .args("-an -frames:v 1 -vf scale=192:108,format=gbrp -c:v ffv1 in.mkv".split(' '))
        .succeeds();
    let means = |file| {
        scratch
            .decode(file, "gbrp")
            .chunks(if file == "in.mkv" { 192 * 108 } else { 384 * 216 })
            .map(mean)
            .collect::<Vec<_>>()
    };
    let shift = |options: &str| {
        with_animevideov3(&scratch, &format!("in.mkv {options}")).unwrap().succeeds();
        means("in.mkv").iter().zip(means("out.mkv")).map(|(before, after)| (after - before).abs()).fold(0.0, f64::max)
    };
    let (fixed, plain) = (shift(""), shift("--no-colour-fix"));
    assert!(fixed < 0.5 && plain > 1.0, "{fixed} levels, and {plain} without the fix");
}

/// In cd/m², from ten bits of limited range.
fn pq_light(code: f64) -> f64 {
    let root = ((code - 64.0) / 876.0).powf(1.0 / 78.84375);
    10_000.0 * ((root - 0.835_937_5).max(0.0) / (18.851_562_5 - 18.6875 * root)).powf(1.0 / 0.159_301_757_812_5)
}

fn pq_signal(light: f64) -> f64 {
    let power = (light / 10_000.0).powf(0.159_301_757_812_5);
    ((0.835_937_5 + 18.851_562_5 * power) / (1.0 + 18.6875 * power)).powf(78.84375)
}

/// `in.mkv`: eight grey bars of HDR, each 32 pixels wide. Gives their codes.
fn hdr_bars(scratch: &Scratch, transfer: &str) -> [f64; 8] {
    let tags = format!("-color_primaries bt2020 -colorspace bt2020nc -color_trc {transfer}");
    let bars = "color=s=256x32,format=yuv420p10le,geq=200+80*floor(X/32):512:512";
    scratch.ffmpeg(&format!("-f lavfi -i {bars} -frames:v 1 {tags} -c:v ffv1 in.mkv")).succeeds();
    std::array::from_fn(|bar| 200.0 + 80.0 * bar as f64)
}

/// The mean code in the middle of each bar of `out.mkv`.
fn bar_codes(scratch: &Scratch) -> Vec<f64> {
    let codes = deep(&luma(scratch, "out.mkv"));
    let width = (codes.len() * 8).isqrt();
    let row = &codes[codes.len() / 2..][..width];
    row.chunks(width / 8)
        .map(|bar| bar[bar.len() * 3 / 8..bar.len() * 5 / 8].iter().sum::<f64>() * 4.0 / bar.len() as f64)
        .collect()
}

#[test]
fn any_network_keeps_the_greys_of_hdr() {
    let scratch = Scratch::new();
    let codes = hdr_bars(&scratch, "smpte2084");
    dimming_model(&scratch);
    let jobs = [Some(scratch.upframe("in.mkv -o out.mkv -c ffv1 -m dim.param")), with_animevideov3(&scratch, "in.mkv")];
    for mut job in jobs.into_iter().flatten() {
        job.succeeds().says("colour fix");
        let errors: Vec<_> =
            bar_codes(&scratch).iter().zip(codes).map(|(&made, code)| pq_light(made) / pq_light(code) - 1.0).collect();
        assert!(errors.iter().all(|error| error.abs() < 0.02), "{errors:?}");
    }
}

#[test]
fn tone_mapping_follows_the_standards_formulas() {
    let hlg_light = |code: f64| {
        let signal = (code - 64.0) / 876.0;
        let scene = if signal <= 0.5 {
            signal * signal / 3.0
        } else {
            (((signal - 0.559_910_73) / 0.178_832_77).exp() + 0.284_668_92) / 12.0
        };
        1000.0 * scene.powf(1.2)
    };
    let eetf = |light: f64| {
        let (signal, top) = ((pq_signal(light) / pq_signal(1000.0)).min(1.0), pq_signal(203.0) / pq_signal(1000.0));
        let knee = 1.5 * top - 0.5;
        let t = (signal - knee) / (1.0 - knee);
        let spline = (2.0 * t.powi(3) - 3.0 * t * t + 1.0) * knee
            + (t.powi(3) - 2.0 * t * t + t) * (1.0 - knee)
            + (3.0 * t * t - 2.0 * t.powi(3)) * top;
        pq_light(64.0 + 876.0 * pq_signal(1000.0) * if signal < knee { signal } else { spline })
    };
    let scratch = Scratch::new();
    for (transfer, light) in [("smpte2084", pq_light as fn(f64) -> f64), ("arib-std-b67", hlg_light)] {
        let expected =
            hdr_bars(&scratch, transfer).map(|code| 64.0 + 876.0 * (eetf(light(code)) / 203.0).powf(1.0 / 2.4));
        for device in ["cpu", "0"] {
            scratch
                .upframe(&format!("in.mkv -o out.mkv -y -m lanczos -s 1 -c ffv1 --tonemap --device {device}"))
                .succeeds();
            let made = bar_codes(&scratch);
            assert!(
                made.iter().zip(expected).all(|(made, expected)| (made - expected).abs() <= 1.0),
                "{made:?} {expected:?}"
            );
        }
        assert_eq!(video(&scratch, "out.mkv", "color_space,color_transfer,color_primaries"), "bt709,bt709,bt709");
    }
    scratch.upframe("in.mkv -o other.mkv --colour bt709").exits(2).says("--tonemap");
}

#[test]
fn primaries_are_converted_as_zimg_does() {
    let scratch = Scratch::new();
    for (primaries, matrix, transfer) in [
        ("smpte170m", "smpte170m", "bt709"),
        ("bt470bg", "bt470bg", "bt709"),
        ("smpte432", "bt709", "iec61966-2-1"),
        ("bt2020", "bt2020nc", "bt709"),
    ] {
        let colours = "color=s=64x64,format=yuv444p,geq=110+X/2:112+Y/2:144-X/2";
        let tags = format!("-color_primaries {primaries} -colorspace {matrix} -color_trc {transfer} -color_range tv");
        scratch.ffmpeg(&format!("-f lavfi -i {colours} -frames:v 1 {tags} -c:v ffv1 in.mkv")).succeeds();
        scratch.ffmpeg("-i in.mkv -vf zscale=p=bt709:m=bt709:agamma=0 -c:v ffv1 expected.mkv").succeeds();
        plainly(&scratch, "in.mkv --colour bt709");
        let [made, expected] = ["out.mkv", "expected.mkv"].map(|file| scratch.decode(file, "yuv444p"));
        assert!(made.iter().zip(expected).all(|(made, expected)| made.abs_diff(expected) <= 1), "{primaries}");
    }
    // HDR below the knee is only made linear and converted.
    let colours = "color=s=64x64,format=yuv444p10le,geq=380+X:500+Y/2:528-X/2";
    let tags = "-color_primaries bt2020 -colorspace bt2020nc -color_trc smpte2084 -color_range tv";
    scratch.ffmpeg(&format!("-f lavfi -i {colours} -frames:v 1 {tags} -c:v ffv1 in.mkv")).succeeds();
    scratch.ffmpeg("-i in.mkv -vf zscale=p=bt709:m=bt709:t=bt709:npl=203:agamma=0 -c:v ffv1 expected.mkv").succeeds();
    plainly(&scratch, "in.mkv --tonemap");
    let [made, expected] = ["out.mkv", "expected.mkv"].map(|file| deep(&scratch.decode(file, "yuv444p10le")));
    assert!(made.iter().zip(expected).all(|(made, expected)| (made - expected).abs() <= 2.0));
}

#[test]
fn what_lies_beyond_white_and_black_is_kept() {
    let scratch = Scratch::new();
    dimming_model(&scratch);
    draw(&scratch, "in.y4m", "25:1", 1, |_, x, _| [6.0, 237.0, 252.0][x / 64]);
    let levels = |options: &str| {
        scratch.upframe(&format!("in.y4m -o out.y4m -y -m dim.param --colour-fix {options}")).succeeds();
        [32, 96, 160].map(|x| luma(&scratch, "out.y4m")[64 * WIDTH + x])
    };
    assert_eq!([levels(""), levels("--clip")], [[6, 237, 252], [16, 235, 235]]);
}

#[test]
fn strength_goes_from_lanczos_to_the_network() {
    let scratch = Scratch::new();
    dimming_model(&scratch);
    draw(&scratch, "in.y4m", "25:1", 1, scene);
    let [plain, none, quarter, full] = ["lanczos", "dim.param --strength 0", "dim.param --strength 0.25", "dim.param"]
        .map(|model| {
            scratch.upframe(&format!("in.y4m -o out.y4m -y -s 1.5 -m {model}")).succeeds();
            luma(&scratch, "out.y4m")
        });
    assert!(none == plain && psnr(&full, &plain) < 35.0);
    let mixed = plain.iter().zip(full).map(|(&plain, full)| 0.75 * f64::from(plain) + 0.25 * f64::from(full));
    assert!(mixed.zip(quarter).all(|(mixed, made)| (mixed - f64::from(made)).abs() <= 1.0));
}

/// The deviation in the middle of the left or the right half of the first frame.
fn grain(scratch: &Scratch, file: &str, half: usize) -> f64 {
    let crop = format!("crop=iw/4:ih/2:iw*{}/8:ih/4,extractplanes=y", 1 + 4 * half);
    let samples = scratch.ffmpeg(&format!("-i {file} -frames:v 1 -vf {crop} -f rawvideo -")).succeeds().stdout;
    let mean = mean(&samples);
    (samples.iter().map(|&sample| (f64::from(sample) - mean).powi(2)).sum::<f64>() / samples.len() as f64).sqrt()
}

#[test]
fn kept_grain_is_as_strong_as_the_sources_in_each_place() {
    let scratch = Scratch::new();
    dimming_model(&scratch);
    let coarse = |x, y| (0..4).map(|at| noise(0, x + at % 2, y + at / 2)).sum::<f64>() / 2.0;
    draw(
        &scratch,
        "in.y4m",
        "25:1",
        1,
        |_, x, y| if x < 96 { 70.0 + 3.0 * noise(0, x, y) } else { 160.0 + 6.0 * coarse(x, y) },
    );
    let model =
        |name: &str| Some(scratch.upframe(&format!("in.y4m -o out.mkv -y -c ffv1 -s 2 --grain keep -m {name}")));
    let jobs = [model("dim.param"), model("dim.param --device 0"), with_animevideov3(&scratch, "in.y4m --grain keep")];
    for mut job in jobs.into_iter().flatten() {
        job.succeeds();
        let ratios = [0, 1].map(|half| grain(&scratch, "out.mkv", half) / grain(&scratch, "in.y4m", half));
        assert!(ratios.iter().all(|ratio| (0.75..1.25).contains(ratio)), "{ratios:?} from {job:?}");
    }
    draw(&scratch, "in.y4m", "25:1", 1, |_, x, _| if x < 96 { 70.0 } else { 160.0 });
    model("dim.param").unwrap().succeeds();
    assert_eq!(grain(&scratch, "out.mkv", 0), 0.0, "a clean picture gets none");
}

#[test]
fn an_amount_of_grain_moves_and_is_the_same_on_any_device_and_in_tiles() {
    let scratch = Scratch::new();
    draw(&scratch, "in.y4m", "25:1", 2, |_, _, _| 120.0);
    let [whole, tiled, gpu] = ["cpu", "cpu --tile 40", "0 --tile 100"].map(|device| {
        scratch.upframe(&format!("in.y4m -o out.y4m -y -m lanczos --grain 5 --device {device}")).succeeds();
        luma(&scratch, "out.y4m")
    });
    assert!((grain(&scratch, "out.y4m", 0) / (5.0 * 219.0 / 255.0) - 1.0).abs() < 0.1);
    assert!(whole == tiled && psnr(&whole, &gpu) > 55.0 && (mean(&whole) - 120.0).abs() < 0.1);
    assert!(psnr(&whole[..whole.len() / 2], &whole[whole.len() / 2..]) < 35.0);
}

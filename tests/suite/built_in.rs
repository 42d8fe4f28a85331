//! The built-in models' promises, on material that they were not trained on.

use crate::common::{Run, Scratch, psnr, test_data};

const MODELS: [&str; 2] = ["crisp", "lite"];
const ANIME_RESTORER: &str = "models/realesrgan/realesr-animevideov3-x2.param";
const FILM_RESTORER: &str = "models/other/realesr-general-x4v3-fp16.param";

/// Makes `half.mkv` of `original.mkv` with this encoder, and gives the luma that FFmpeg's Lanczos makes of that.
fn halve(scratch: &Scratch, encoder: &str) -> Vec<u8> {
    scratch.ffmpeg(&format!("-i original.mkv -vf scale=iw/2:ih/2 -c:v {encoder} half.mkv")).succeeds();
    scratch.ffmpeg("-i half.mkv -vf scale=iw*2:ih*2:flags=lanczos+accurate_rnd -c:v ffv1 lanczos.mkv").succeeds();
    scratch.decode("lanczos.mkv", "gray")
}

fn enlarged_half(scratch: &Scratch, model: impl AsRef<std::ffi::OsStr>) -> Vec<u8> {
    scratch.upframe("half.mkv -o out.mkv -s 2 -c ffv1 -y --deinterlace off --device cpu -m").arg(model).succeeds();
    scratch.decode("out.mkv", "gray")
}

fn with_original(file: &str, crop: &str) -> Option<Scratch> {
    let (path, scratch) = (test_data(file)?, Scratch::new());
    let output = format!("-an -frames:v 2 -vf {crop} -pix_fmt yuv420p -c:v ffv1 original.mkv");
    scratch.ffmpeg("-i").arg(path).args(output.split(' ')).succeeds();
    Some(scratch)
}

#[test]
fn lite_beats_lanczos_on_each_clip_and_crisp_on_average() {
    let (mut clean, mut compressed) = (Vec::new(), Vec::new());
    for (file, crop) in [
        ("reference/inputs/astronaut-96x72.png", "null"),
        ("reference/inputs/cartoon-64x48.png", "null"),
        ("media/bunny-720p.mp4", "crop=192:128"),
    ] {
        let Some(scratch) = with_original(file, crop) else { return };
        let original = scratch.decode("original.mkv", "gray");
        let gains = |encoder| {
            let plain = psnr(&halve(&scratch, encoder), &original);
            MODELS.map(|model| psnr(&enlarged_half(&scratch, model), &original) - plain)
        };
        clean.push(gains("ffv1"));
        compressed.push(gains("libx264 -crf 30"));
    }
    for (gains, least) in [(clean, 1.0), (compressed, 0.0)] {
        assert!(gains.iter().map(|gain| gain[0]).sum::<f64>() / 3.0 >= least, "{gains:+.2?}");
        assert!(gains.iter().all(|gain| gain[1] >= least), "{gains:+.2?}");
    }
}

/// The squared distance between two pictures' luma less its 9x9 mean.
fn detail_distance(a: &[u8], b: &[u8], width: usize) -> f64 {
    let at = |x: usize, y: usize| f64::from(a[y * width + x]) - f64::from(b[y * width + x]);
    let mean = |x: usize, y: usize| (0..81).map(|tap| at(x + tap % 9 - 4, y + tap / 9 - 4)).sum::<f64>() / 81.0;
    let places = (4..a.len() / width - 4).flat_map(|y| (4..width - 4).map(move |x| (x, y)));
    places.map(|(x, y)| (at(x, y) - mean(x, y)).powi(2)).sum()
}

#[test]
fn crisp_has_most_of_a_restorers_detail_on_compressed_input() {
    for (file, width, restorer, least) in [
        ("reference/inputs/cartoon-64x48.png", 64, ANIME_RESTORER, 0.65),
        ("reference/inputs/astronaut-96x72.png", 96, FILM_RESTORER, 0.5),
    ] {
        let (Some(scratch), Some(restorer)) = (with_original(file, "null"), test_data(restorer)) else { return };
        for encoder in ["libx264 -crf 28", "mpeg2video -q:v 7"] {
            let plain = halve(&scratch, encoder);
            let (made, restored) = (enlarged_half(&scratch, "crisp"), enlarged_half(&scratch, &restorer));
            let closed = 1.0 - detail_distance(&made, &restored, width) / detail_distance(&plain, &restored, width);
            assert!(closed >= least, "{closed:.2} of the way on {file} after {encoder}");
        }
    }
}

#[test]
fn crisp_flickers_no_more_than_lite() {
    let Some(path) = test_data("media/bunny-720p.mp4") else { return };
    let scratch = Scratch::new();
    for (scene, speed) in [("crop=160:96:300:100,noise=alls=10:allf=t", 0), ("crop=160:96:300+n:100", 1)] {
        let filters = format!("format=yuv444p,trim=end_frame=1,loop=5:1,setpts=N/25/TB,{scene},format=yuv420p");
        scratch.ffmpeg("-i").arg(&path).args(["-an", "-vf", &filters, "-c:v", "ffv1", "original.mkv"]).succeeds();
        halve(&scratch, "ffv1");
        let [crisp, lite] = MODELS.map(|model| {
            let luma = enlarged_half(&scratch, model);
            let inner = (160 * 96..luma.len()).filter(|at| (8..152).contains(&(at % 160)));
            inner.map(|at| u32::from(luma[at].abs_diff(luma[at - 160 * 96 + speed]))).sum::<u32>()
        });
        assert!(crisp <= lite && lite > 0, "{crisp} against {lite} with {scene}");
    }
}

#[test]
fn crisp_is_small_and_takes_at_most_a_quarter_of_the_arithmetic_of_animevideov3() {
    assert!(include_bytes!("../../models/crisp.safetensors").len() < 1_000_000);
    let Some(restorer) = test_data(ANIME_RESTORER) else { return };
    let [crisp, restorer] = ["crisp".into(), restorer].map(|model| {
        let facts = Scratch::new().upframe("models info --json").arg(model).succeeds().text();
        serde_json::from_str::<serde_json::Value>(&facts).unwrap()["arithmetic"][0]["flop"].as_f64().unwrap()
    });
    assert!(4.0 * crisp <= restorer, "{crisp} against {restorer}");
}

#[test]
fn crisp_is_the_default_whatever_files_have_its_name_and_tiles_of_odd_frames_do_not_show() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i mandelbrot=s=151x37 -frames:v 1 -pix_fmt rgb24 in.png").succeeds();
    let made = |options: &str| {
        scratch.upframe(&format!("in.png -o out.png -y --device cpu{options}")).succeeds();
        scratch.decode("out.png", "rgb24")
    };
    let (crisp, lite) = (made(" -m crisp"), made(" -m lite"));
    assert!(crisp.len() == 302 * 74 * 3 && crisp != lite);
    assert!(made(" --tile 51").iter().zip(&crisp).all(|(tiled, whole)| tiled.abs_diff(*whole) <= 1));

    // A name that meant the user's file before it was built in still does.
    scratch.upframe("convert lite -o crisp.safetensors").succeeds();
    assert!(made(" -m crisp") == lite && made("") == crisp);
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
        for model in MODELS {
            let output = enlarged(&scratch, model, |_| colour);
            let worst = output.iter().zip(colour.iter().cycle()).map(|(level, right)| level.abs_diff(*right)).max();
            assert!(worst <= Some(1), "with {model}, {colour:?} is off by {worst:?}");
        }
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
    for (model, scale) in MODELS.into_iter().flat_map(|model| [(model, 2), (model, 4)]) {
        scratch.upframe(&format!("in.y4m -o out.y4m -m {model} -s {scale} -y --device cpu")).succeeds();
        let output = scratch.decode("out.y4m", "yuv444p");
        assert_eq!(output.len(), 9 * (16 * scale) * (16 * scale));
        for (plane, &right) in output.chunks(output.len() / 9).zip(colours.as_flattened()) {
            let worst = plane.iter().map(|level| level.abs_diff(right)).max();
            assert!(worst <= Some(1), "with {model} at {scale}x, {right} is off by {worst:?}");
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
    let (ours, lanczos) = (MODELS.map(overshoot), overshoot("lanczos"));
    assert!(ours.iter().all(|levels| 2 * levels <= lanczos), "{ours:?} levels against {lanczos}");
}

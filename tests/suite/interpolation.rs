//! `--fps`, scene cuts and repeated frames. A cross-fade stands in for the network, so that each
//! frame's right value is known; the last test uses RIFE.

use crate::common::{Outcome, Run, Scratch, psnr, test_data};
use crate::media::cases::case;

const FRAME_BYTES: usize = 64 * 48 * 3 / 2;

/// A scratch folder with the fading models and, as `in.mkv`, one of the media cases.
fn with_case(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.fading_models();
    std::fs::copy(case(name), scratch.path("in.mkv")).unwrap();
    scratch
}

fn interpolate(scratch: &Scratch, options: &str) -> Outcome {
    let model = if options.contains("--interp-model") { "" } else { "--interp-model fade.safetensors" };
    scratch.upframe(&format!("in.mkv -o out.mkv -y -c ffv1 {model} {options}")).succeeds()
}

fn frames(scratch: &Scratch, file: &str) -> Vec<Vec<u8>> {
    scratch.decode(file, "yuv420p").chunks(FRAME_BYTES).map(<[u8]>::to_vec).collect()
}

fn blend(a: &[u8], b: &[u8], time: f64) -> Vec<u8> {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) * (1.0 - time) + f64::from(b) * time).round() as u8).collect()
}

/// Luma only, because chroma is filtered on its way to RGB and back. Saturated edges leave the RGB
/// cube and are clipped, so the typical sample is judged rather than the worst.
#[track_caller]
fn assert_blend(frame: &[u8], a: &[u8], b: &[u8], time: f64) {
    let luma = ..64 * 48;
    let expected = blend(&a[luma], &b[luma], time);
    let brightness = |frame: &[u8]| frame.iter().map(|&sample| f64::from(sample)).sum::<f64>() / frame.len() as f64;
    // Unrounded, since halves may go either way.
    let exact = brightness(&a[luma]) * (1.0 - time) + brightness(&b[luma]) * time;
    let (likeness, step) = (psnr(&frame[luma], &expected), brightness(&frame[luma]) - exact);
    assert!(likeness > 42.0 && step.abs() < 0.25, "at {time}: {likeness:.1} dB, {step:.2} levels brighter");
}

#[track_caller]
fn assert_times(scratch: &Scratch, expected: impl IntoIterator<Item = f64>) {
    let (times, expected) = (scratch.times("out.mkv"), expected.into_iter().collect::<Vec<_>>());
    let close = times.len() == expected.len() && times.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 0.00051);
    assert!(close, "{times:?}\nis not\n{expected:?}");
}

#[test]
fn twice_the_rate_keeps_source_frames_and_never_blends_across_the_cut() {
    let scratch = with_case("holds_and_cut.mkv");
    let source = frames(&scratch, "in.mkv");
    interpolate(&scratch, "--fps 2x").says("36 frames").says("1 scene cut");
    for (number, frame) in frames(&scratch, "out.mkv").iter().enumerate() {
        match number {
            5 | 11 | 23 | 29 => assert_blend(frame, &source[number / 2], &source[number / 2 + 1], 0.5),
            _ => assert!(*frame == source[number / 2], "frame {number}"),
        }
    }
    interpolate(&scratch, "--fps 2x --scene-threshold off");
    assert_blend(&frames(&scratch, "out.mkv")[17], &source[8], &source[9], 0.5);
}

#[test]
fn sixty_from_any_rate_shows_each_moment_and_keeps_the_duration() {
    for (case, count, cut_after) in [("holds_and_cut.mkv", 45, Some(8)), ("vfr.mkv", 56, None)] {
        let scratch = with_case(case);
        let (source, source_times) = (frames(&scratch, "in.mkv"), scratch.times("in.mkv"));
        interpolate(&scratch, "--fps 60");
        assert_times(&scratch, (0..count).map(|number| f64::from(number) / 60.0));
        for (number, frame) in frames(&scratch, "out.mkv").iter().enumerate() {
            let time = number as f64 / 60.0;
            let before = source_times.iter().rposition(|&start| start <= time + 0.001).unwrap();
            let since = time - source_times[before];
            if since <= 0.001 || Some(before) == cut_after || before + 1 == source.len() {
                assert!(*frame == source[before], "{case}: frame {number}");
            } else {
                let phase = since / (source_times[before + 1] - source_times[before]);
                assert_blend(frame, &source[before], &source[before + 1], phase);
            }
        }
    }
}

#[test]
fn a_multiple_of_a_variable_rate_halves_each_frame_and_keeps_the_sound() {
    let scratch = with_case("vfr.mkv");
    interpolate(&scratch, "--fps 2x");
    let starts = [scratch.times("in.mkv"), vec![0.94]].concat();
    assert_times(&scratch, starts.windows(2).flat_map(|pair| [pair[0], f64::midpoint(pair[0], pair[1])]));
    let sound = |file| scratch.probe(file, "a", "packet=pts_time,size");
    assert_eq!(sound("out.mkv"), sound("in.mkv"));
}

#[test]
fn a_single_frame_is_held() {
    let scratch = with_case("one_frame.mp4");
    interpolate(&scratch, "--fps 4x");
    assert_times(&scratch, [0.0, 0.01, 0.02, 0.03]);
    assert!(frames(&scratch, "out.mkv") == vec![frames(&scratch, "in.mkv").remove(0); 4]);
}

#[test]
fn interpolating_and_upscaling_share_a_pass() {
    let scratch = Scratch::new();
    scratch.fading_models();
    scratch.clip("in.mkv", 3, "-c:v ffv1");
    interpolate(&scratch, "--fps 2x -m lite");
    scratch.upframe("in.mkv -o large.mkv -c ffv1 -m lite").succeeds();
    let (both, large) = (scratch.decode("out.mkv", "yuv420p"), scratch.decode("large.mkv", "yuv420p"));
    assert_eq!((both.len(), large.len()), (6 * 4 * FRAME_BYTES, 3 * 4 * FRAME_BYTES));
    // Beside an interpolator the frame is rounded to half precision at another point.
    let on_source = both.chunks(4 * FRAME_BYTES).step_by(2).flatten();
    assert!(on_source.zip(&large).all(|(a, b)| a.abs_diff(*b) <= 1));
}

#[test]
fn repeats_are_reused_and_dedup_sees_through_compression() {
    let scratch = with_case("holds_and_cut.mkv");
    scratch.upframe("in.mkv -o out.mkv -y -m lanczos").succeeds().says("18 frames").says("12 reused");

    scratch.ffmpeg("-i in.mkv -vf noise=alls=3:allf=t -c:v libx264 -crf 14 noisy.mkv").succeeds();
    let reused = |option: &str| {
        let outcome =
            scratch.upframe(&format!("noisy.mkv -o out.mkv -y -m lanczos --progress json {option}")).succeeds();
        outcome.events("done")[0]["reused_frames"].as_u64().unwrap()
    };
    assert!(reused("") < 6);
    assert_eq!(reused("--dedup"), 12);
}

#[test]
fn dedup_spreads_the_motion_over_a_held_drawing() {
    let scratch = with_case("holds_and_cut.mkv");
    interpolate(&scratch, "--fps 2x --dedup");
    let (source, output) = (frames(&scratch, "in.mkv"), frames(&scratch, "out.mkv"));
    for step in 1..6 {
        assert_blend(&output[step], &source[0], &source[3], step as f64 / 6.0);
        assert!(output[12 + step] == source[6], "the drawing before the cut stands still");
    }
}

#[test]
fn a_model_that_finds_only_middles_halves_again_and_says_what_it_cannot_reach() {
    let scratch = with_case("vfr.mkv");
    interpolate(&scratch, "--fps 4x --interp-model middle.safetensors");
    let (source, output) = (frames(&scratch, "in.mkv"), frames(&scratch, "out.mkv"));
    (1..4).for_each(|step| assert_blend(&output[step], &source[0], &source[1], step as f64 / 4.0));
    for rate in ["3x", "60"] {
        let job = format!("in.mkv -o other.mkv --fps {rate} --interp-model middle.safetensors");
        scratch.upframe(&job).exits(2).says("only finds the middle").says("rife-v4.6");
    }
}

#[test]
fn rife_comes_closer_to_the_true_middle_frame_than_a_cross_fade() {
    let (Some(film), Some(rife)) = (test_data("media/bunny-720p.mp4"), test_data("models/rife/rife-v4")) else {
        return;
    };
    let scratch = Scratch::new();
    let three = "-an -vf select=between(n\\,34\\,38)*not(mod(n\\,2)),crop=512:384:200:150,scale=128:96,setpts=N/25/TB -frames:v 3";
    scratch.ffmpeg("-i").arg(film).args(format!("{three} -c:v ffv1 truth.mkv").split(' ')).succeeds();
    scratch.ffmpeg("-i truth.mkv -vf select=not(eq(n\\,1)) -fps_mode passthrough -c:v ffv1 in.mkv").succeeds();
    let truth = scratch.decode("truth.mkv", "yuv420p");
    let [before, middle, after] = truth.chunks(4 * FRAME_BYTES).collect::<Vec<_>>()[..] else { panic!("not 3 frames") };
    let fade = psnr(&blend(before, after, 0.5), middle);

    let scores = ["", "--half-flow"].map(|option| {
        scratch
            .upframe(&format!("in.mkv -o out.mkv -y -c ffv1 --fps 2x {option} --interp-model"))
            .arg(&rife)
            .succeeds();
        psnr(scratch.decode("out.mkv", "yuv420p").chunks(4 * FRAME_BYTES).nth(1).unwrap(), middle)
    });
    assert!(scores[0] > fade + 2.0 && scores[1] > fade && scores[0] != scores[1], "{scores:?} against {fade} dB");
}

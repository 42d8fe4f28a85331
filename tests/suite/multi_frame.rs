//! Upscalers that read several frames, through a model that gives a weighted sum of them.

use std::ops::RangeInclusive;

use serde_json::json;
use upframe::{Options, Processor};

use crate::common::{Run, Scratch};

const FRAME: usize = 64 * 48 * 3;
const LOSSLESS: &str = "-c ffv1 --pix-fmt bgr0";

/// No two are alike, so that frames in a wrong order show.
fn shares(offsets: &RangeInclusive<i32>) -> Vec<f32> {
    let count = offsets.clone().count();
    (1..=count).map(|place| (2 * place) as f32 / (count * (count + 1)) as f32).collect()
}

/// The sum is a convolution over the stacked frames.
pub fn write_model(scratch: &Scratch, name: &str, offsets: RangeInclusive<i32>) {
    let (shares, count) = (shares(&offsets), offsets.clone().count());
    let mut nodes: Vec<_> = offsets.map(|offset| (json!({ "input": { "frame_at": offset } }), vec![])).collect();
    let pad = json!({ "left": 0, "top": 0, "right": 0, "bottom": 0 });
    let conv = json!({ "weight": 0, "bias": null, "stride": [1, 1], "dilation": [1, 1], "pad": pad, "groups": 1 });
    nodes.extend([(json!("concat"), (0..count).collect()), (json!({ "conv": conv }), vec![count])]);
    let weight = |at: usize| if at % 3 == at / (3 * count) { shares[at / 3 % count] } else { 0.0 };
    scratch.filter_model(name, &nodes, &[(vec![3, 3 * count, 1, 1], (0..9 * count).map(weight).collect())]);
}

/// What the model should make of one scene.
fn summed(scene: &[u8], offsets: RangeInclusive<i32>) -> Vec<u8> {
    let (shares, last) = (shares(&offsets), (scene.len() / FRAME) as i32 - 1);
    let sample = |at: usize| {
        let neighbour =
            |offset: i32| scene[((at / FRAME) as i32 + offset).clamp(0, last) as usize * FRAME + at % FRAME];
        offsets.clone().zip(&shares).map(|(offset, share)| f32::from(neighbour(offset)) * share).sum::<f32>().round()
            as u8
    };
    (0..scene.len()).map(sample).collect()
}

#[track_caller]
fn assert_close(made: &[u8], expected: &[u8], levels: u8) {
    assert_eq!(made.len() / FRAME, expected.len() / FRAME);
    let wrong = made.iter().zip(expected).position(|(made, expected)| made.abs_diff(*expected) > levels);
    assert_eq!(wrong.map(|at| at / FRAME), None, "this frame is wrong");
}

/// `in.mkv` has a scene of `first` frames and one of five, at 5 fps. `sum.safetensors` reads `offsets`.
fn two_scenes(first: usize, offsets: RangeInclusive<i32>) -> (Scratch, Vec<u8>) {
    let scratch = Scratch::new();
    let filters = format!("scroll=h=0.02,format=gbrp,negate=enable='gte(n,{first})'");
    let source = format!("-f lavfi -i testsrc2=s=64x48:r=5 -vf {filters} -frames:v {}", first + 5);
    scratch.ffmpeg(&format!("{source} -c:v ffv1 -g 1 -pix_fmt bgr0 in.mkv")).succeeds();
    write_model(&scratch, "sum.safetensors", offsets);
    let frames = scratch.decode("in.mkv", "rgb24");
    (scratch, frames)
}

fn by_scene(frames: &[u8], first: usize, offsets: RangeInclusive<i32>) -> Vec<u8> {
    let (first, second) = frames.split_at(first * FRAME);
    [summed(first, offsets.clone()), summed(second, offsets)].concat()
}

fn run(scratch: &Scratch, arguments: &str) -> Vec<u8> {
    scratch.upframe(&format!("{arguments} -o out.mkv -y {LOSSLESS}")).succeeds();
    scratch.decode("out.mkv", "rgb24")
}

#[test]
fn each_frame_gets_the_neighbours_of_its_own_scene_on_any_device() {
    for (offsets, device) in [(-3..=3, "software --tile 32"), (-2..=1, "software"), (-2..=2, "cpu"), (0..=1, "cpu")] {
        let (scratch, frames) = two_scenes(6, offsets.clone());
        let job = format!("in.mkv -m sum.safetensors --device {device}");
        assert_close(&run(&scratch, &job), &by_scene(&frames, 6, offsets.clone()), 1);
        if device == "cpu" {
            assert_close(&run(&scratch, &format!("{job} --scene-threshold off")), &summed(&frames, offsets), 1);
        }
    }
}

#[test]
fn planned_resumed_and_trimmed_jobs_give_the_frames_of_a_whole_run() {
    let (scratch, _) = two_scenes(25, -3..=3);
    scratch.fading_models();
    for (rate, options) in [(1, ""), (2, "--fps 2x --interp-model fade.safetensors")] {
        let job = format!("in.mkv -m sum.safetensors {options}");
        let whole = run(&scratch, &format!("{job} --device cpu --chunk-frames 0"));
        for (trim, frames) in [("", 0..30), ("--start 0.4 --duration 4", 2..22), ("--start 3", 15..30)] {
            scratch.upframe(&format!("plan {job} {trim} -o out.mkv -y {LOSSLESS} --chunk-frames 6")).succeeds();
            scratch.upframe("run-chunk out.mkv 2 0 --device cpu").succeeds();
            let made = run(&scratch, &format!("{job} {trim} --device cpu"));
            assert_close(&made, &whole[rate * frames.start * FRAME..rate * frames.end * FRAME], 0);
        }
    }
}

#[test]
fn after_other_stages_it_reads_their_results() {
    let (scratch, _) = two_scenes(4, -2..=2);
    scratch.fading_models();
    let square = [(json!({ "input": "frame" }), vec![]), (json!({ "binary": "mul" }), vec![0, 0])];
    scratch.filter_model("square.safetensors", &square, &[]);
    for (before, rate) in [("-m square.safetensors", 1), ("--fps 4x --interp-model middle.safetensors", 4)] {
        let expected = by_scene(&run(&scratch, &format!("in.mkv {before} --device cpu")), 4 * rate, -2..=2);
        for device in ["cpu", "software"] {
            assert_close(
                &run(&scratch, &format!("in.mkv {before} -m sum.safetensors --device {device}")),
                &expected,
                1,
            );
        }
    }
    let twice = "in.mkv -o twice.mkv -m sum.safetensors -m sum.safetensors --device cpu";
    scratch.upframe(twice).exits(2).says("only one of the models may read several frames");
    scratch.upframe("in.mkv -o cuts.mkv -m square.safetensors --scene-threshold 5").exits(2).says("several frames");
}

#[test]
fn a_picture_is_its_own_neighbours_and_a_comparison_has_those_of_a_job() {
    let (scratch, frames) = two_scenes(8, -1..=1);
    scratch.ffmpeg("-i in.mkv -frames:v 1 -pix_fmt rgb24 in.png").succeeds();
    scratch.upframe("in.png -o out.png -m sum.safetensors --device cpu").succeeds();
    assert_close(&scratch.decode("out.png", "rgb24"), &frames[..FRAME], 0);

    scratch.upframe("compare in.mkv -m sum.safetensors --at 0.8 --device cpu").succeeds();
    let panel = scratch.ffmpeg("-i compare.png -vf crop=64:48:340:56 -f rawvideo -pix_fmt rgb24 -").succeeds().stdout;
    assert_close(&panel, &summed(&frames, -1..=1)[4 * FRAME..][..FRAME], 1);
}

#[test]
fn a_processor_holds_frames_back_until_their_neighbours_come_or_it_is_flushed() {
    let (scratch, frames) = two_scenes(4, -2..=2);
    let mut options = Options::default();
    options.model = Some(scratch.path("sum.safetensors"));
    let mut processor = Processor::new(64, 48, (5, 1), &options).unwrap();
    let drain = |processor: &mut Processor| -> Vec<u8> {
        std::iter::from_fn(|| processor.receive().unwrap()).flat_map(|frame| frame.rgb).collect()
    };
    frames.chunks(FRAME).for_each(|frame| processor.submit(frame).unwrap());
    let expected = by_scene(&frames, 4, -2..=2);
    assert_close(&drain(&mut processor), &expected[..7 * FRAME], 1);
    processor.flush().unwrap();
    assert_close(&drain(&mut processor), &expected[7 * FRAME..], 1);
}

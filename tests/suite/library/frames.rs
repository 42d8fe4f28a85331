//! Frames in memory are the command line's, in order or not.

use std::time::Duration;

use upframe::{Channels, Colour, FrameFormat, Layout, Sample};

use super::clip::{YUV420, at_random, filled, frame_bytes, in_order, job, planes, render, yuv420};
use crate::common::{Run, Scratch};
use crate::multi_frame::write_model;

/// A repeat after the second frame, and a cut before the fifth.
const SCENES: &str = "scroll=h=0.07,loop=1:1:2,setpts=N/25/TB,negate=enable='gte(n,4)'";

struct Case<'a> {
    frames: u64,
    /// FFmpeg's filters, and its options for the input file.
    filters: &'a str,
    tags: &'a str,
    /// The input's and the output's, as FFmpeg names their bytes and as the library does.
    layouts: [(&'a str, Layout); 2],
    colour: Colour,
    /// As JSON, which the command gets as flags.
    options: &'a str,
}

fn plain(options: &str) -> Case<'_> {
    let layouts = [("yuv420p", YUV420); 2];
    Case { frames: 1, filters: "null", tags: "", layouts, colour: Colour::default(), options }
}

impl Case<'_> {
    /// Gives the output's format.
    #[track_caller]
    fn check(self) -> FrameFormat {
        let Self { frames, filters, tags, layouts: [(from, input), (to, output)], colour, options } = self;
        let scratch = Scratch::new();
        let stored = |name| match name {
            "rgb24" => "bgr0",
            "rgba" => "bgra",
            name => name,
        };
        let source = format!("-f lavfi -i testsrc2=s=32x24:r=25 -vf format={from},{filters} -frames:v {frames}");
        scratch.ffmpeg(&format!("{source} {tags} -c:v ffv1 -pix_fmt {} in.mkv", stored(from))).succeeds();
        scratch.fading_models();
        write_model(&scratch, "sum.safetensors", -1..=2);
        let options = options.replace('@', &scratch.path("").to_str().unwrap().replace('\\', "/"));

        let mut command = scratch.upframe(&format!("in.mkv -o out.mkv -c ffv1 --pix-fmt {}", stored(to)));
        for (name, value) in serde_json::from_str::<serde_json::Map<_, _>>(&options).unwrap() {
            for value in value.as_array().cloned().unwrap_or(vec![value]) {
                command.arg(format!("--{name}")).args(value.as_str());
            }
        }
        command.succeeds();

        let (mut format, clip) = (FrameFormat::new(32, 24, input), scratch.decode("in.mkv", from));
        format.colour = colour;
        let job = job(format, &options).with_output(output);
        let milliseconds = Vec::from_iter((0..frames).map(|frame| 40 * frame));
        let played = in_order(&job.clone().with_time_base((1, 1000)), format, &clip, &milliseconds);
        assert!(Vec::from_iter(played.iter().map(|(frame, _)| &frame[..])).concat() == scratch.decode("out.mkv", to));
        let errors = played.iter().zip(scratch.times("out.mkv")).map(|((_, own), time)| own.as_secs_f64() - time);
        assert!(errors.map(f64::abs).fold(0.0, f64::max) <= 0.0005);

        let filter = job.filter(frames).unwrap();
        let played = in_order(&job, format, &clip, &Vec::from_iter(0..frames));
        assert!(at_random(&filter, format, &clip) == played, "random access differs");
        filter.output()
    }
}

#[test]
fn the_default_model_keeps_what_lies_beyond_white() {
    Case { filters: "lutyuv=y=val+40", ..plain(r#"{"colour-fix": true}"#) }.check();
}

#[test]
fn deep_frames_are_dithered_and_chroma_is_sited() {
    let mut colour = Colour::default();
    colour.chroma_location = Some(2);
    let layouts = [("yuv420p10le", yuv420(Sample::Bits(10))), ("yuv420p", YUV420)];
    let tags = "-chroma_sample_location topleft";
    let output = Case { layouts, colour, tags, ..plain(r#"{"model": "lanczos", "scale": "1.3"}"#) }.check();
    assert_eq!((output.width, output.height, output.colour.chroma_location), (42, 32, Some(0)));
}

#[test]
fn sd_that_is_made_hd_gets_its_matrix() {
    let output = plain(r#"{"model": "lanczos", "size": "1280x16"}"#).check();
    assert_eq!((output.colour.matrix, output.colour.full_range, output.pixel_aspect), (Some(1), Some(false), (1, 60)));
}

#[test]
fn hdr_gets_the_colour_fix_and_can_be_tone_mapped() {
    let mut colour = Colour::default();
    (colour.matrix, colour.primaries, colour.transfer) = (Some(9), Some(9), Some(16));
    let filters = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    let layouts = [("yuv420p10le", yuv420(Sample::Bits(10))); 2];
    let tags = |options| {
        let Colour { matrix, primaries, transfer, .. } =
            Case { layouts, colour, filters, ..plain(options) }.check().colour;
        [matrix, primaries, transfer].map(Option::unwrap)
    };
    assert_eq!(tags("{}"), [9, 9, 16]);
    assert_eq!(tags(r#"{"model": "lanczos", "tonemap": true}"#), [1, 1, 1]);
}

#[test]
fn packed_frames_with_alpha_and_grey_ones_match() {
    let filters = "geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)':a='8*X'";
    Case { layouts: [("rgba", Layout::RGB8.with_alpha()); 2], filters, ..plain("{}") }.check();
    let grey = ("gray16le", Layout::planar(Channels::Grey, Sample::Bits(16)));
    Case { layouts: [grey; 2], ..plain(r#"{"model": "lanczos"}"#) }.check();
}

#[test]
fn interpolation_keeps_cuts_and_repeats() {
    for options in [
        r#"{"fps": "60", "interp-model": "@fade.safetensors"}"#,
        r#"{"fps": "10", "interp-model": "@fade.safetensors"}"#,
        r#"{"slow": "4", "interp-model": "@middle.safetensors"}"#,
    ] {
        Case { frames: 7, filters: SCENES, ..plain(options) }.check();
    }
}

#[test]
fn chains_read_their_neighbours_and_get_grain() {
    let options = r#"{"model": ["@sum.safetensors", "lanczos"], "grain": "4"}"#;
    Case { frames: 7, filters: SCENES, ..plain(options) }.check();
}

#[test]
fn interpolated_neighbours_of_packed_frames_match_on_the_gpu() {
    let options =
        r#"{"model": "@sum.safetensors", "fps": "2x", "interp-model": "@fade.safetensors", "device": "software"}"#;
    Case { frames: 6, filters: SCENES, layouts: [("rgb24", Layout::RGB8); 2], ..plain(options) }.check();
}

fn fading(scratch: &Scratch, fps: &str) -> String {
    scratch.fading_models();
    serde_json::json!({ "fps": fps, "interp_model": scratch.path("fade.safetensors") }).to_string()
}

#[test]
fn uneven_timestamps_set_the_moments() {
    let (scratch, format) = (Scratch::new(), FrameFormat::new(1, 1, Layout::planar(Channels::Grey, Sample::Bits(8))));
    let options = fading(&scratch, "50").replace('}', r#", "scene_threshold": "off"}"#);
    let made = in_order(&job(format, &options).with_time_base((1, 1000)), format, &[0, 80, 100], &[500, 580, 620]);
    let expected = [0, 20, 40, 60, 80, 90, 100, 100].into_iter().zip((500..).step_by(20));
    let made =
        Vec::from_iter(made.into_iter().map(|(frame, time)| (frame[0], (time + Duration::from_micros(1)).as_millis())));
    assert_eq!(made, Vec::from_iter(expected));
}

#[test]
fn a_moment_between_two_pictures_is_that_of_a_clip() {
    let (scratch, format) = (Scratch::new(), FrameFormat::new(32, 24, YUV420));
    scratch.ffmpeg(&format!("-f lavfi -i testsrc2=s=32x24:r=25 -vf {SCENES} -frames:v 6 in.y4m")).succeeds();
    let (clip, filter) = (scratch.decode("in.y4m", "yuv420p"), job(format, &fading(&scratch, "4x")).filter(6).unwrap());
    let frames = Vec::from_iter(clip.chunks(frame_bytes(format)));
    let mut held = Vec::new();
    for first in 0..5 {
        let pair = [first, first + 1].map(|frame| planes(format, frames[frame]));
        let (made, ()) = filled(format, |output| filter.between([&pair[0], &pair[1]], 0.25, output).unwrap());
        assert!(made == render(&filter, format, &clip, 4 * first as u64 + 1), "after frame {first}");
        held.push(made == frames[first]);
    }
    assert_eq!(held, [false, true, false, true, false]);
}

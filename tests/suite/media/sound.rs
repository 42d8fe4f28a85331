//! Sound that changes, begins late or cannot be decoded.

use std::fs;

use super::{moving, upscale};
use crate::common::{Run, Scratch};

/// The pitch of each half second of a track, to the nearest 100 Hz, as its samples follow each other.
pub fn pitches(scratch: &Scratch, file: &str, track: usize) -> Vec<usize> {
    let sound = scratch.ffmpeg(&format!("-i {file} -map 0:a:{track} -ac 1 -ar 8000 -f s8 -")).succeeds().stdout;
    let pitch = |half: &[u8]| {
        let loud: Vec<_> =
            half[1000..3000].iter().map(|&sample| sample as i8).filter(|level| level.abs() > 1).collect();
        (loud.windows(2).filter(|pair| pair[0].signum() != pair[1].signum()).count() * 2 + 50) / 100 * 100
    };
    sound.chunks(4000).filter(|half| half.len() > 3000).map(pitch).collect()
}

/// Writes `in.ts`: a second of 400 Hz and then one of 800 Hz, each with its own ffmpeg options.
fn changing(scratch: &Scratch, options: [&str; 2]) {
    let part = |second: usize| {
        let sources = format!("{} -f lavfi -i sine=f={}:r=48000:d=1", moving(1.0, 5), 400 + 400 * second);
        let options =
            format!("-c:v libx264 -pix_fmt yuv420p -bf 0 {} -output_ts_offset {}", options[second], second + 1);
        scratch
            .ffmpeg(&format!("{sources} {options} -mpegts_flags initial_discontinuity -f mpegts -"))
            .succeeds()
            .stdout
    };
    fs::write(scratch.path("in.ts"), [part(0), part(1)].concat()).unwrap();
}

#[test]
fn sound_whose_channels_or_rate_change_plays_to_its_end() {
    let scratch = Scratch::new();
    for (parts, output, form) in [
        (["-c:a aac -ac 2", "-c:a aac -ac 6"], "a.mkv", "48000,6"),
        (["-c:a aac -ac 6", "-c:a aac -ac 2"], "b.mp4 --chunk-frames 0", "48000,6"),
        (["-c:a aac -ar 24000", "-c:a aac"], "c.mov --chunk-frames 3", "48000,1"),
        (["-c:a mp2", "-c:a mp2 -ar 32000"], "d.mkv", "48000,1"),
        (["-c:a ac3 -ac 1", "-c:a ac3 -ac 2"], "e.webm", "48000,2"),
    ] {
        changing(&scratch, parts);
        upscale(&scratch, "in.ts", &format!("-o {output}")).succeeds();
        let output = output.split(' ').next().unwrap();
        assert_eq!(pitches(&scratch, output, 0), [400, 400, 800, 800], "{parts:?}");
        assert_eq!(scratch.probe(output, "a", "stream=sample_rate,channels"), [form], "{parts:?}");
        assert!(scratch.times(output)[9] < 1.95, "{parts:?}");
    }
}

#[test]
fn a_pipe_whose_sound_changes_is_refused_unless_the_output_can_say_so() {
    let scratch = Scratch::new();
    changing(&scratch, ["-c:a aac -ac 2", "-c:a aac -ac 6"]);
    let piped = |output: &str| {
        let mut command = scratch.upframe(&format!("- -m lanczos -s 2 -o {output}"));
        command.stdin(fs::File::open(scratch.path("in.ts")).unwrap());
        command
    };
    piped("out.mkv").exits(1).says("changes its channels or rate");
    piped("out.ts").succeeds();
    assert_eq!(pitches(&scratch, "out.ts", 0), [400, 400, 800, 800]);
}

#[test]
fn late_sound_is_in_its_place_in_avi() {
    let scratch = Scratch::new();
    let sources = format!("{} -itsoffset 3 -f lavfi -i sine=f=500:r=48000:d=1", moving(4.0, 5));
    for (input, codec) in [("a.mkv", "pcm_s16le"), ("b.mkv", "flac"), ("c.ts", "mp2"), ("d.mp4", "aac")] {
        scratch.ffmpeg(&format!("{sources} -c:a {codec} {input}")).succeeds();
        upscale(&scratch, input, "-o out.avi -y --chunk-frames 6").succeeds();
        assert_eq!(pitches(&scratch, "out.avi", 0), [0, 0, 0, 0, 0, 0, 500, 500], "{input}");
    }
}

#[test]
fn sound_that_begins_long_after_the_first_chunk_is_kept() {
    let scratch = Scratch::new();
    let sources = format!("{} -itsoffset 100 -f lavfi -i sine=f=500:r=48000:d=1", moving(102.0, 1));
    for (input, codec) in [("in.flv", "libmp3lame"), ("in.mkv", "aac"), ("in.ts", "aac")] {
        scratch.ffmpeg(&format!("{sources} -c:v libx264 -pix_fmt yuv420p -c:a {codec} {input}")).succeeds();
        upscale(&scratch, input, "-o out.mkv -y -c ffv1 --chunk-frames 40").succeeds();
        let start: f64 = scratch.probe("out.mkv", "a", "packet=pts_time")[0].parse().unwrap();
        assert!((start - scratch.times("out.mkv")[100]).abs() < 0.05, "{input}: {start}");
        assert_eq!(pitches(&scratch, "out.mkv", 0), [500, 500], "{input}");
    }
}

#[test]
fn an_unknown_side_track_does_not_refuse_the_film() {
    let scratch = Scratch::new();
    let sources = format!("{} -f lavfi -i sine=f=500:d=1", moving(1.0, 5));
    scratch.ffmpeg(&format!("{sources} -map 0 -map 1 -map 1 -c:a:0 aac -c:a:1 alac in.mov")).succeeds();
    let mut bytes = fs::read(scratch.path("in.mov")).unwrap();
    while let Some(at) = bytes.windows(4).position(|name| name == b"alac") {
        bytes[at..at + 4].copy_from_slice(b"zzzz");
    }
    fs::write(scratch.path("in.mov"), bytes).unwrap();
    for output in ["out.mkv", "out.mov", "out.webm", "out.avi"] {
        upscale(&scratch, "in.mov", &format!("-o {output}")).succeeds().says("left out: audio stream 2");
        assert_eq!(pitches(&scratch, output, 0), [500, 500]);
    }
}

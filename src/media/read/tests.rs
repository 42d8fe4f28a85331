//! Decoding from the middle of awkward files, against decoding them whole.

use std::path::Path;
use std::time::Duration;

use super::{Decoder, Index, Input};
use crate::media::cases::case;
use crate::media::{Deinterlace, InputOptions, Stop};

const NEVER: Stop = &|| false;

fn frames(mut decoder: Decoder) -> Vec<(i64, i64, u32)> {
    let frames = std::iter::from_fn(|| decoder.next_frame().unwrap());
    let checksum = |pixels: &crate::frame::Pixels| {
        crc32fast::hash(&(0..pixels.format.planes()).flat_map(|plane| pixels.rows(plane)).collect::<Vec<_>>().concat())
    };
    frames.map(|frame| (frame.time, frame.duration, checksum(&frame.pixels))).collect()
}

/// Gives the number of frames.
fn decodes_alike_from_every_frame(path: &Path, options: &InputOptions) -> usize {
    let input = Input::open(path, options).unwrap();
    let whole = frames(input.decoder().unwrap());
    let index = Index::scan(&input, NEVER).unwrap();
    assert_eq!(index.times(), whole.iter().map(|frame| frame.0).collect::<Vec<_>>(), "{}", path.display());
    for (number, &time) in index.times().iter().enumerate() {
        let position = serde_json::from_str(&serde_json::to_string(&index.position(time)).unwrap()).unwrap();
        assert_eq!(
            frames(input.decoder_at(&position, NEVER).unwrap()),
            whole[number..],
            "{} at {number}",
            path.display()
        );
    }
    whole.len()
}

#[test]
fn any_frame_can_be_the_first() {
    for (name, count) in [
        ("open_gop.mp4", 40),
        ("open_gop_hevc.mkv", 40),
        ("long_no_pts.avi", 40),
        ("clock_wrap.ts", 40),
        ("raw.h264", 40),
        ("edit_list_long.mov", 27),
        ("vfr.mkv", 12),
        ("repeated_pts.mkv", 12),
        ("interlaced.vob", 12),
        ("telecined.mkv", 30),
        ("size_change.ts", 24),
        ("palette.gif", 8),
    ] {
        assert_eq!(decodes_alike_from_every_frame(&case(name), &InputOptions::default()), count, "{name}");
    }
}

#[test]
fn so_it_can_within_a_cut_or_with_pulldown_undone() {
    let [start, duration] = [620, 600].map(|milliseconds| Some(Duration::from_millis(milliseconds)));
    for name in ["open_gop.mp4", "long_no_pts.avi", "raw.h264"] {
        assert_eq!(
            decodes_alike_from_every_frame(&case(name), &InputOptions { start, duration, ..Default::default() }),
            15
        );
    }
    let ivtc = InputOptions { deinterlace: Deinterlace::Ivtc, ..Default::default() };
    assert_eq!(decodes_alike_from_every_frame(&case("telecined.mkv"), &ivtc), 24);
}

#[test]
fn so_it_can_after_a_jump_in_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("twice.ts");
    std::fs::write(&path, std::fs::read(case("clock_wrap.ts")).unwrap().repeat(2)).unwrap();
    assert_eq!(decodes_alike_from_every_frame(&path, &InputOptions::default()), 80);
}

/// Going back to the beginning would give the right frames too, but make a long job quadratic.
#[test]
fn a_late_position_is_reached_by_seeking() {
    for name in ["open_gop.mp4", "open_gop_hevc.mkv", "long_no_pts.avi", "clock_wrap.ts", "raw.h264"] {
        let input = Input::open(&case(name), &InputOptions::default()).unwrap();
        let index = Index::scan(&input, NEVER).unwrap();
        let mut pictures = index.position(index.times()[38]).reach(&input.source, NEVER).unwrap();
        assert!(pictures.next().unwrap().unwrap().frame.packet_number() > 30, "{name}");
    }
}

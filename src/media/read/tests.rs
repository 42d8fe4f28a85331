//! Decoding from the middle of awkward files, against decoding them whole.

use std::path::Path;
use std::time::Duration;

use super::decoder::Decoder;
use super::index::Index;
use super::input::Input;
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
        ("interlaced.vob", 24),
        ("telecined.mkv", 24),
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

/// Start and end in milliseconds, packets and lost frames, of a case in which these packets are wiped.
fn damage_in(name: &str, packets: &[usize], options: &InputOptions) -> Vec<[u64; 4]> {
    let mut demuxer =
        super::Source::open(&case(name), &InputOptions::default(), Default::default()).unwrap().1.unwrap();
    let video = std::iter::from_fn(|| demuxer.read().unwrap()).filter(|packet| packet.stream() == 0);
    let offsets: Vec<_> = video.map(|packet| packet.pos as usize).collect();
    let mut bytes = std::fs::read(case(name)).unwrap();
    packets.iter().for_each(|&packet| bytes[offsets[packet]..][..16].fill(0));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let (mut decoder, mut damage) = (Input::open(file.path(), options).unwrap().decoder().unwrap(), Vec::new());
    while decoder.next_frame().unwrap().is_some() {
        damage.extend(decoder.take_damage());
    }
    damage.extend(decoder.take_damage());
    let milliseconds = |seconds: f64| (seconds * 1000.0).round() as u64;
    damage.iter().map(|at| [milliseconds(at.start), milliseconds(at.end), at.packets, at.lost_frames]).collect()
}

#[test]
fn damage_has_its_times_and_lost_frames() {
    let whole = InputOptions::default();
    assert_eq!(damage_in("alpha.mov", &[2, 3], &whole), [[80, 160, 2, 2]]);
    assert_eq!(damage_in("alpha.mov", &[0, 5], &whole), [[0, 40, 1, 1], [200, 240, 1, 1]]);
    let cut = InputOptions { start: Some(Duration::from_millis(120)), ..whole.clone() };
    assert_eq!(damage_in("alpha.mov", &[1, 4], &cut), [[160, 200, 1, 1]]);
    // A B-frame, which is stored after frames that are shown later.
    assert_eq!(damage_in("open_gop.mp4", &[3], &whole), [[40, 80, 1, 1]]);
}

/// A MOV whose one track says that its samples are in another file.
fn reference_movie() -> Vec<u8> {
    let mut bytes = std::fs::read(case("alpha.mov")).unwrap();
    let find = |bytes: &[u8], name: &str| memchr::memmem::rfind(bytes, name.as_bytes()).unwrap();
    // An alias record's fixed part, a path, and the end.
    let alias = [&[0; 150][..], b"\0\x02\0\x08part.mov\xff\xff\0\0"].concat();
    let entry = find(&bytes, "dref") + 16;
    bytes.splice(entry..entry + 8, [b"alis\0\0\0\0", &alias[..]].concat());
    for name in ["moov", "trak", "mdia", "minf", "dinf", "dref", "alis"] {
        let at = find(&bytes, name) - 4;
        let size = bytes[at..].first_chunk_mut().unwrap();
        *size = (u32::from_be_bytes(*size) + alias.len() as u32).to_be_bytes();
    }
    bytes
}

/// The switch stays on for the rest of the process, in which no other test reads a playlist.
#[test]
fn forbidden_references_are_refused_and_plain_files_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::copy(case("clock_wrap.ts"), path("part.ts")).unwrap();
    std::fs::write(path("list.mkv"), "ffconcat version 1.0\nfile part.ts\n").unwrap();
    let playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\npart.ts\n#EXT-X-ENDLIST\n";
    std::fs::write(path("list.m3u8"), playlist).unwrap();
    let manifest = r#"<MPD profiles="urn:mpeg:dash:profile:isoff-live:2011"><BaseURL>part.ts</BaseURL></MPD>"#;
    std::fs::write(path("list.mpd"), manifest).unwrap();
    std::fs::write(path("reference.mov"), reference_movie()).unwrap();

    crate::media::forbid_references();
    for name in ["list.mkv", "list.m3u8", "list.mpd", "reference.mov"] {
        let error = Input::open(&path(name), &InputOptions::default()).err().expect(name);
        assert_eq!(error.kind(), crate::error::ErrorKind::Input);
        assert!(error.to_string().contains("is a list of other files"), "{name}: {error}");
    }
    for name in ["clock_wrap.ts", "open_gop.mp4", "vfr.mkv", "palette.gif"] {
        Input::open(&case(name), &InputOptions::default()).expect(name);
    }
}

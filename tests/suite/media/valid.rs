//! Every valid case comes out right, whether made in one piece or from chunks.

use super::{Facts, case, check, loses_nothing, upscale};
use crate::common::{Run, Scratch};

fn comes_out_right(name: &str, extension: &str) {
    let (scratch, before) = (Scratch::new(), Facts::of(&case(name)));
    for chunk_frames in [0, 4] {
        let output = format!("{chunk_frames}.{extension}");
        upscale(&scratch, name, &format!("-o {output} --chunk-frames {chunk_frames}")).succeeds();
        let faults = check::faults(&before, &Facts::of(&scratch.path(output)));
        assert!(faults.is_empty(), "with --chunk-frames {chunk_frames}: {faults:#?}");
    }
}

/// One test for each `case.extension => output's extension`.
macro_rules! cases {
    ($($case:ident . $extension:ident => $output:ident),* $(,)?) => {$(
        #[test]
        fn $case() {
            comes_out_right(concat!(stringify!($case), ".", stringify!($extension)), stringify!($output));
        }
    )*};
}

// Frames and timing
cases! {
    plain.mp4 => mkv, one_frame.mp4 => mkv, vfr.mkv => mkv, repeated_pts.mkv => mkv, video_late.mkv => mkv,
    audio_late.mp4 => mkv, start_offset.ts => mkv, edit_list.mp4 => mp4, no_pts.avi => mkv,
    open_gop_hevc.mkv => mp4, clock_wrap.ts => mp4, raw.h264 => mkv, edit_list_long.mov => mkv, late_start.flv => mov,
}

// Colour and depth
cases! {
    bt601.mp4 => mkv, untagged_sd.mp4 => mkv, full_range.mp4 => mkv, rgb.mkv => mkv, gray.mkv => mkv,
    ten_bit.mov => mkv, hdr10.mkv => mkv, alpha.mov => mkv, palette.gif => mkv,
    twelve_bit.mkv => mkv, hlg.webm => webm, packed.avi => mov, mjpeg.avi => mp4,
}

// Geometry
cases! {
    anamorphic.mkv => mkv, rotate90.mp4 => mkv, odd_size.webm => mkv, size_change.ts => mkv,
    rotate180.mov => mp4, rotate270_422.mov => mov, chroma_411.mkv => mp4,
}

// Other streams, and picture content
cases! {
    tracks.mkv => mkv, mov_text.mp4 => mkv, pcm.mov => mp4, cover_art.mp4 => mp4, audio_first.mkv => mkv,
    holds_and_cut.mkv => mkv, smooth_ramp.mkv => mkv,
}

#[test]
fn webm_alpha() {
    comes_out_right("alpha.webm", "webm");
}

#[test]
fn uneven_and_late_frames_keep_their_times_in_mp4() {
    comes_out_right("vfr.mkv", "mp4");
    loses_nothing("video_late.mkv", "out.mp4", "");
}

#[test]
fn older_containers_keep_sync() {
    loses_nothing("video_late.mkv", "out.avi", "");
    loses_nothing("plain.mp4", "out.ts", "");
}

#[test]
fn lossless_chunks_join_to_the_very_frames_and_packets_of_one_piece() {
    for name in ["open_gop.mp4", "vfr.mkv", "long_no_pts.avi", "interlaced.vob", "size_change.ts", "tracks.mkv"] {
        let scratch = Scratch::new();
        let [whole, chunked] = [0, 4].map(|frames| {
            upscale(&scratch, name, &format!("-o {frames}.mkv -c ffv1 --chunk-frames {frames}")).succeeds();
            scratch.ffmpeg(&format!("-i {frames}.mkv -map 0 -map -0:t? -c copy -f framemd5 -")).succeeds().text()
        });
        assert!(whole.lines().count() > 12);
        assert_eq!(whole, chunked, "{name}");
    }
}

#[test]
fn names_are_only_names() {
    let (scratch, name) = (Scratch::new(), "名前 é [1] it's 100%d.mp4");
    let mut command = scratch.upframe("-m lanczos -s 2 -o");
    command.arg("名前 é [2] it's 100%d.MKV").arg(case(name)).succeeds();
    let faults = check::faults(&Facts::of(&case(name)), &Facts::of(&scratch.path("名前 é [2] it's 100%d.MKV")));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[cfg(unix)]
#[test]
fn a_name_is_never_a_protocol_or_a_pattern_and_need_not_be_text() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    let names: [(&str, &[u8], &[u8], usize); 3] = [
        ("plain.mp4", b"concat:a|b\xff.mp4", b"pipe:1\xfe.mkv", 24),
        ("palette.gif", b"%d.GIF", b"%03d.gif", 8),
        ("photo.jpg", b"100%d.JPG", b"200%d.png", 1),
    ];
    for (original, input, output, frames) in names {
        let [input, output] = [input, output].map(OsStr::from_bytes);
        std::fs::copy(case(original), scratch.path(input)).unwrap();
        scratch.upframe("-m lanczos -s 2").arg(input).arg("-o").arg(output).succeeds();
        let plain = std::path::Path::new("plain").with_extension(std::path::Path::new(output).extension().unwrap());
        std::fs::rename(scratch.path(output), scratch.path(&plain)).unwrap();
        assert_eq!(scratch.probe(plain, "v", "frame=width").len(), frames);
    }
}

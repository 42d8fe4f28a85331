//! Crops, filters, sizes and a disc's files.

use std::fs;

use super::*;
use crate::common::psnr;

/// `in.vob`: 720x480 at 4:3.
fn with_disc() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .ffmpeg(&format!("-f lavfi -i smptebars=720x480:r=30000/1001 -frames:v 2 -aspect 4:3 {MPEG2} in.vob"))
        .succeeds();
    scratch
}

#[test]
fn a_size_gives_square_pixels_and_hd_gets_its_matrix() {
    let scratch = with_disc();
    for (options, expected) in [
        ("--size 1080p", "1440,1080,1:1,bt709,smpte170m"),
        ("--size x720 --aspect 16:9", "1280,720,1:1,bt709,smpte170m"),
        ("--size 720p --colour source", "960,720,1:1,smpte170m,smpte170m"),
        ("--size 720p --color bt709", "960,720,1:1,bt709,bt709"),
        ("--size 320x", "320,240,1:1,smpte170m,smpte170m"),
        ("-s 0.5", "360,240,8:9,smpte170m,smpte170m"),
        ("--size 320x180", "320,180,3:4,smpte170m,smpte170m"),
    ] {
        scratch.upframe(&format!("in.vob -o out.mkv -y -m lanczos {options}")).succeeds();
        assert_eq!(
            video(&scratch, "out.mkv", "width,height,sample_aspect_ratio,color_space,color_primaries"),
            expected
        );
    }
    scratch.upframe("in.vob -o out.mkv -y -m lanczos --size 720p -c ffv1").succeeds().says("BT.709").says("square");
    let [before, after] = ["in.vob", "out.mkv"].map(|file| {
        scratch.ffmpeg(&format!("-i {file} -vf format=rgb24,scale=28:12:flags=area -f rawvideo -")).succeeds().stdout
    });
    assert!(psnr(&before, &after) > 42.0);
}

#[test]
fn a_size_that_is_worked_out_is_even_for_420_video() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i testsrc=65x49 -frames:v 2 -pix_fmt yuv420p -c:v ffv1 in.mkv").succeeds();
    for (options, expected) in [
        ("-s 3", "196,148,1:1,yuv420p"),
        ("-s 3 --pix-fmt yuv444p", "195,147,1:1,yuv444p"),
        ("--size 195x147", "195,147,1:1,yuv444p"),
    ] {
        scratch.upframe(&format!("in.mkv -o out.mp4 -y -m lanczos {options}")).succeeds();
        assert_eq!(video(&scratch, "out.mp4", "width,height,sample_aspect_ratio,pix_fmt"), expected);
    }
}

#[test]
fn a_fit_fills_the_size_and_keeps_the_shape() {
    let scratch = with_disc();
    for (fit, filters) in
        [("pad", "scale=240:180:flags=lanczos,pad=320:180:40"), ("crop", "scale=320:240:flags=lanczos,crop=320:180")]
    {
        scratch.upframe(&format!("in.vob -o out.mkv -y -m lanczos -c ffv1 --size 320x180 --fit {fit}")).succeeds();
        assert_eq!(video(&scratch, "out.mkv", "width,height,sample_aspect_ratio"), "320,180,1:1");
        scratch.ffmpeg(&format!("-i in.vob -vf {filters} -c:v ffv1 expected.mkv")).succeeds();
        assert!(
            psnr(&scratch.decode("out.mkv", "yuv420p"), &scratch.decode("expected.mkv", "yuv420p")) > 42.0,
            "{fit}"
        );
    }
    scratch.upframe("in.vob -o other.mkv --size x180 --fit pad").exits(2).says("both sides");
    scratch.upframe("in.vob -o still.png -m lanczos --duration 0.01 --size 320x180 --fit pad").succeeds();
    assert_eq!(video(&scratch, "still.png", "width,height"), "320,180");
}

#[test]
fn noisy_bars_are_found_exactly_from_the_whole_film() {
    let scratch = Scratch::new();
    for [left, top, right, bottom] in [[0, 18, 0, 14], [22, 0, 26, 0], [6, 11, 9, 12], [0; 4]] {
        // The first four fifths are a night, lit only in the middle.
        draw(&scratch, "true.y4m", "25:1", 300, |number, x, y| {
            let is_picture = (left..WIDTH - right).contains(&x) && (top..HEIGHT - bottom).contains(&y);
            let is_lit = number >= 240 || x.abs_diff(96) < 30 && y.abs_diff(64) < 20;
            if is_picture && is_lit { scene(number, x, y + 16) } else { 18.0 + 4.0 * noise(number % 7, x, y) }
        });
        scratch.ffmpeg(&format!("-i true.y4m {MPEG2} in.vob")).succeeds();
        let (width, height) = (WIDTH - left - right, HEIGHT - top - bottom);
        let outcome = plainly(&scratch, "in.vob --crop auto --duration 0.2 --pix-fmt yuv444p");
        assert_eq!(video(&scratch, "out.mkv", "width,height"), format!("{width},{height}"), "{}", outcome.stderr);
        let crop = format!("extractplanes=y,crop={width}:{height}:{left}:{top}");
        let [expected, made] = [format!("in.vob -frames:v 5 -vf {crop}"), "out.mkv -vf extractplanes=y".into()]
            .map(|input| scratch.ffmpeg(&format!("-i {input} -f rawvideo -")).succeeds().stdout);
        assert!(psnr(&made, &expected) > 55.0);
    }
    scratch.upframe("in.vob -o other.mkv --crop 100x100+100+0").exits(2).says("in.vob").says("outside");
}

#[test]
fn a_filter_runs_after_the_crop_and_may_change_size_and_rate() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 20, "-c:v ffv1");
    for filter in ["hflip,hqdn3d", "split[a][b];[a][b]hstack", "fps=10,scale=20:16", "[in]negate[out]"] {
        plainly(&scratch, &format!("in.mkv --crop 40x32+8+4 --filter {filter}"));
        scratch.ffmpeg("-i in.mkv -vf crop=40:32:8:4 -c:v ffv1 cropped.mkv").succeeds();
        scratch.ffmpeg(&format!("-i cropped.mkv -vf {filter} -c:v ffv1 expected.mkv")).succeeds();
        assert!(scratch.decode("out.mkv", "yuv420p") == scratch.decode("expected.mkv", "yuv420p"), "{filter}");
        let facts = |file| {
            (video(&scratch, file, "width,height,sample_aspect_ratio,avg_frame_rate"), scratch.times(file).len())
        };
        assert_eq!(facts("out.mkv"), facts("expected.mkv"));
    }
    for filter in ["no_such_filter", "split", "volume", "scale=nonsense=1"] {
        scratch.upframe(&format!("in.mkv -o other.mkv --filter {filter}")).exits(2).says("--filter");
    }
}

#[test]
fn a_titles_files_are_one_film_alone_in_a_folder_and_in_a_list() {
    let scratch = Scratch::new();
    draw(&scratch, "true.y4m", "25:1", 60, scene);
    scratch.ffmpeg(&format!("-i true.y4m -f lavfi -i sine=d=2.4 {MPEG2} -c:a ac3 whole.vob")).succeeds();
    let (whole, folder) = (fs::read(scratch.path("whole.vob")).unwrap(), "it's|a\\disc");
    fs::create_dir(scratch.path(folder)).unwrap();
    let part = |number: usize| format!("{folder}/VTS_01_{number}.VOB");
    (1..)
        .zip(whole.chunks(whole.len() / 3 + 1))
        .for_each(|(number, bytes)| fs::write(scratch.path(part(number)), bytes).unwrap());
    plainly(&scratch, "whole.vob");
    let expected = scratch.fingerprint("out.mkv");
    plainly(&scratch, &part(1)).says("a title in 3 files");
    assert_eq!(scratch.fingerprint("out.mkv"), expected);

    let options = "-m lanczos -s 1 -c ffv1";
    for (inputs, output) in [(folder.to_owned(), "folder"), ([1, 2, 3].map(part).join(" "), "list")] {
        scratch.upframe(&format!("{inputs} -o {output} {options}")).succeeds();
        assert_eq!(fs::read_dir(scratch.path(output)).unwrap().count(), 1);
        assert_eq!(scratch.fingerprint(&format!("{output}/VTS_01_1.mkv")), expected);
    }
    scratch.upframe(&format!("{} -y -o {} -m lanczos", part(1), part(3))).exits(2).says("is the input");

    scratch.upframe(&format!("plan {} -o planned.mkv {options} --chunk-frames 25", part(1))).succeeds();
    scratch.upframe("run-chunk planned.mkv 2").succeeds();
    fs::rename(scratch.path(part(3)), scratch.path("aside")).unwrap();
    scratch.upframe("run-chunk planned.mkv 0").exits(1).says("has changed");
    fs::rename(scratch.path("aside"), scratch.path(part(3))).unwrap();
    scratch.upframe(&format!("{} -o planned.mkv {options}", part(1))).succeeds().says("10 from an earlier run");
    assert_eq!(scratch.fingerprint("planned.mkv"), expected);
}

#[test]
fn a_filter_sees_the_inputs_colours_and_may_not_change_them_unseen() {
    let scratch = Scratch::new();
    let tags = "-color_primaries smpte170m -color_trc smpte170m -colorspace smpte170m -color_range tv";
    scratch.ffmpeg(&format!("-f lavfi -i color=orange:64x48:d=0.1 {tags} -c:v ffv1 in.mkv")).succeeds();
    plainly(&scratch, "in.mkv --filter colorspace=space=bt709:primaries=smpte170m:trc=smpte170m");
    assert!(crate::common::psnr(&scratch.decode("out.mkv", "yuv420p"), &scratch.decode("in.mkv", "yuv420p")) > 40.0);
    scratch.upframe("in.mkv -o other.mkv --filter colorspace=all=bt709").exits(2).says("--colour bt709");
}

#[test]
fn a_presets_fit_goes_with_its_size() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i color=orange:64x48:d=0.1 -c:v ffv1 in.mkv").succeeds();
    std::fs::write(scratch.path("own.toml"), "size = '100x100'\nfit = 'pad'\n").unwrap();
    for (flags, size) in [("-s 1", "64,48"), ("--size x24", "32,24"), ("--size 80x80", "80,80")] {
        scratch.upframe(&format!("in.mkv -o out.mkv -y -m lanczos --preset own.toml {flags}")).succeeds();
        assert_eq!(video(&scratch, "out.mkv", "width,height"), size);
    }
}

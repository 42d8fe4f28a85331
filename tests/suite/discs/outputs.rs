//! What is written, and under which name.

use std::fs;

use super::*;

#[test]
fn an_mp4_is_one_that_televisions_and_phones_play() {
    let scratch = Scratch::new();
    for (input, options, expected) in [
        ("yuv422p", "", "h264,High,yuv420p"),
        ("bgr0", "", "h264,High,yuv420p"),
        ("yuv444p12le", "", "hevc,Main 10,yuv420p10le"),
        ("yuv422p10le", "-c libx264", "h264,High,yuv420p"),
        ("yuv422p10le", "--pix-fmt yuv420p", "h264,High,yuv420p"),
        ("yuv422p", "--pix-fmt yuv422p", "h264,High 4:2:2,yuv422p"),
    ] {
        scratch.clip("in.mkv", 2, &format!("-c:v ffv1 -pix_fmt {input} -metadata camera=Test -metadata title=Film"));
        scratch.upframe(&format!("in.mkv -o out.mp4 -y -m lanczos {options}")).succeeds();
        assert_eq!(video(&scratch, "out.mp4", "codec_name,profile,pix_fmt"), expected);
    }
    let bytes = fs::read(scratch.path("out.mp4")).unwrap();
    let place = |name: &[u8]| bytes.windows(4).position(|window| window == name);
    assert!(place(b"moov") < place(b"mdat"));
    assert_eq!(scratch.probe("out.mp4", "v", "format_tags=title,camera"), ["Film,Test"]);
}

#[test]
fn presets_set_defaults_that_flags_overrule() {
    let scratch = Scratch::new();
    scratch.clip(
        "in.mov",
        2,
        "-pix_fmt yuv422p -metadata location=+48.85+002.29/ -metadata make=Maker -metadata title=Film",
    );
    for (options, name, expected) in [
        ("tv", "in.upscaled.mp4", "h264,yuv420p,41"),
        ("tv --size 2560x1440", "in.upscaled.mp4", "hevc,yuv420p,153"),
        ("tv -e level=4.0", "in.upscaled.mp4", "h264,yuv420p,40"),
        ("tv -o out.mkv", "out.mkv", "h264,yuv420p,41"),
        ("archive", "in.upscaled.mkv", "ffv1,yuv422p,-99"),
    ] {
        scratch.upframe(&format!("in.mov -y -m lanczos --preset {options}")).succeeds();
        assert_eq!(video(&scratch, name, "codec_name,pix_fmt,level"), expected, "{options}");
    }
    let has = |file: &str, text: &str| {
        fs::read(scratch.path(file)).unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
    };
    assert!(has("out.mkv", "Maker") && has("out.mkv", "+48.85"));
    scratch.upframe("in.mov -y -m lanczos --preset web").succeeds();
    assert_eq!(
        ["Film", "Maker", "loci", "+48.85"].map(|text| has("in.upscaled.mp4", text)),
        [true, false, false, false]
    );

    scratch.ffmpeg("-i in.mov -frames:v 1 photo.jpg").succeeds();
    scratch.command("exiftool", "-q -overwrite_original -Make=Maker -xmp:City=Paris photo.jpg").succeeds();
    scratch.upframe("photo.jpg -m lanczos --preset web").succeeds();
    assert!(has("photo.jpg", "Maker") && !has("photo.upscaled.jpg", "Maker") && !has("photo.upscaled.jpg", "Paris"));
}

#[test]
fn a_preset_file_stands_in_for_flags() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 2, "");
    let text = "preset = 'tv'\r\nmodel = ['lanczos']\r\nscale = 1.5\r\nno_audio = true\r\nencoder-option = { level = '3.0' }\r\n";
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(scratch.path("my.toml"), wide).unwrap();
    for (flags, expected, sound) in [("", "96,30", 0), ("--size x24 --audio 1 -e level=3.1", "32,31", 1)] {
        scratch.upframe(&format!("in.mkv -y --preset my.toml {flags}")).succeeds();
        assert_eq!(video(&scratch, "in.upscaled.mp4", "width,level"), expected);
        assert_eq!(scratch.probe("in.upscaled.mp4", "a", "stream=index").len(), sound);
    }
    for (text, cause) in [
        ("\nscale = ", "line 2"),
        ("sise = 2", "sise"),
        ("scale = 'big'", "--scale"),
        ("preset = 'my.toml'", "tv, web"),
    ] {
        fs::write(scratch.path("my.toml"), text).unwrap();
        scratch.upframe("plan in.mkv -o other.mkv --preset my.toml").exits(2).says("my.toml").says(cause);
    }
    scratch.upframe("in.mkv --preset television").exits(2).says("is not tv, web or archive");
}

#[test]
fn several_inputs_go_into_a_folder_or_beside_themselves() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("more")).unwrap();
    ["a.avi", "b.mp4", "more/a.mkv"].iter().for_each(|name| scratch.clip(name, 2, ""));
    scratch.upframe("a.avi b.mp4 absent.mkv -o out -m lanczos").exits(1).says("1 of the 3 inputs");
    assert_eq!([scratch.times("out/a.mkv").len(), scratch.times("out/b.mp4").len()], [2, 2]);
    scratch.upframe("a.avi more/a.mkv -o out").exits(2).says("would both become");
    scratch.upframe("a.avi b.mp4 -o out.mkv").exits(2).says("need a folder");

    scratch.upframe("a.avi b.mp4 -m lanczos").succeeds();
    scratch.upframe("a.avi a.upscaled.mkv b.mp4 b.upscaled.mp4 -m lanczos").succeeds().says("already exists");
    scratch.upframe("more/ -m lanczos").succeeds();
    assert_eq!(scratch.names(), ["a.avi", "a.upscaled.mkv", "b.mp4", "b.upscaled.mp4", "more", "more.upscaled", "out"]);
    scratch.upframe("-").exits(2).says("-o");
}

#[test]
fn a_comparison_can_move_and_show_several_times() {
    let scratch = Scratch::new();
    draw(&scratch, "in.y4m", "25:1", 50, scene);
    let job = "compare in.y4m -m lite -s 1 --crop 192x128+0+0 --at 0.4 --at 1.2 --device cpu";
    scratch.upframe(&format!("{job} --duration 0.2")).succeeds();
    assert_eq!(video(&scratch, "compare.mp4", "codec_name,pix_fmt,avg_frame_rate"), "h264,yuv420p,25/1");
    let width: usize = video(&scratch, "compare.mp4", "width").parse().unwrap();
    for left in [8, width / 2 + 4] {
        scratch.ffmpeg(&format!("-i compare.mp4 -vf crop=192:128:{left}:56 panel.y4m")).succeeds();
        assert_eq!(numbers(&scratch, "panel.y4m"), [10, 11, 12, 13, 14, 30, 31, 32, 33, 34]);
    }
    scratch.upframe(job).succeeds();
    scratch.ffmpeg("-i compare.png -vf crop=192:128:8:240 -pix_fmt yuv420p panel.y4m").succeeds();
    assert_eq!(numbers(&scratch, "panel.y4m"), [30]);
}

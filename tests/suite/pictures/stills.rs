//! Pixels: every layout, orientation and colour description.

use std::fs;

use super::{Picture, double, opaque_scene, sample, scene};
use crate::common::{Run, Scratch};

/// Doubles the samples as one folder, which opens the device once, to PNGs named like `tiled.tif.png`.
fn doubled(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    for name in names {
        let extension = name.split('.').next_back().unwrap();
        fs::copy(sample(name), scratch.path(format!("in/{name}.{extension}"))).unwrap();
    }
    double(&scratch, "in", "-o out --extension png").succeeds();
    scratch
}

fn all_show(names: &[&str], expected: fn(f64, f64) -> [f64; 4]) -> Scratch {
    let scratch = doubled(names);
    for name in names {
        let picture = Picture::read(scratch.path(format!("out/{name}.png")));
        assert_eq!(picture.size(), (64, 48), "{name}");
        picture.shows(expected, name);
    }
    scratch
}

#[test]
fn tiffs_of_every_layout_show_their_picture() {
    let shallow =
        ["tiled", "jpeg", "old_lzw", "big", "cmyk", "lab", "palette", "turned"].map(|name| format!("{name}.tif"));
    all_show(&shallow.each_ref().map(String::as_str), opaque_scene);
    let deep = ["planar_16bit.tif", "float.tif", "half.tif", "12bit.tif"];
    let scratch = all_show(&deep, opaque_scene);
    for name in deep {
        assert_eq!(Picture::read(scratch.path(format!("out/{name}.png"))).info.bit_depth, png::BitDepth::Sixteen);
    }
}

#[test]
fn photographs_come_out_upright_and_cropped() {
    let turned = ["photo.jpg", "photo.png", "photo.webp", "prefixed.webp", "photo.avif", "photo.heic"];
    all_show(&[&turned[..], &["mirrored.avif", "cropped.avif", "cmyk.jpg", "progressive.jpg"]].concat(), opaque_scene);
}

#[test]
fn alpha_is_kept_and_made_straight() {
    all_show(&["premultiplied.tif", "alpha.avif", "premultiplied.avif", "alpha.heic", "alpha.dds"], scene);
}

#[test]
fn a_grid_is_one_picture() {
    let picture = Picture::read(doubled(&["grid.avif"]).path("out/grid.avif.png"));
    assert_eq!(picture.size(), (256, 128));
    picture.shows(opaque_scene, "grid.avif");
}

#[test]
fn a_transparent_grey_of_one_bit_stays_transparent() {
    let picture = Picture::read(doubled(&["one_bit.png"]).path("out/one_bit.png.png"));
    assert_eq!((picture.at(8, 8)[3], picture.at(56, 8)), (0.0, [0.0, 0.0, 0.0, 1.0]));
}

/// `stripes.png` is what libwebp decodes it to.
#[test]
fn a_lossy_webps_colour_stays_in_place() {
    let scratch = doubled(&["stripes.webp", "stripes.png"]);
    let [ours, right] = ["webp", "png"].map(|kind| Picture::read(scratch.path(format!("out/stripes.{kind}.png"))));
    assert!(ours.error(|u, v| right.at((u * 62.0) as u32, (v * 46.0) as u32)) < 0.5);
}

#[test]
fn a_folder_takes_pictures_and_videos_whatever_their_names() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    for (from, to) in [("alpha.dds", "leaf.dds"), ("photo.jpg", "scan.001"), ("alpha.heic", "phone.heic")] {
        fs::copy(sample(from), scratch.path("in").join(to)).unwrap();
    }
    scratch.clip("clip.mkv", 2, "");
    fs::rename(scratch.path("clip.mkv"), scratch.path("in/tape.dat")).unwrap();
    fs::write(scratch.path("in/notes.txt"), "no picture").unwrap();
    double(&scratch, "in", "-o out").succeeds();
    for name in ["leaf.png", "phone.png"] {
        Picture::read(scratch.path("out").join(name)).shows(scene, name);
    }
    Picture::read(scratch.path("out/scan.png")).shows(opaque_scene, "scan.png");
    assert_eq!(scratch.times("out/tape.mkv").len(), 2);
}

#[test]
fn a_picture_from_a_pipe_is_read_as_its_file_is() {
    let scratch = Scratch::new();
    for name in ["tiled.tif", "photo.png", "photo.heic"] {
        double(&scratch, "-", "-o out.png").stdin(fs::File::open(sample(name)).unwrap()).succeeds();
        Picture::read(scratch.path("out.png")).shows(opaque_scene, name);
    }
}

#[test]
fn an_avif_is_written_with_its_alpha() {
    let scratch = Scratch::new();
    double(&scratch, "alpha.dds", "-o out.avif").succeeds();
    scratch.upframe("out.avif -o back.png -m lanczos -s 1 --device cpu").succeeds();
    Picture::read(scratch.path("back.png")).shows(scene, "out.avif");
    double(&scratch, "tiled.tif", "-o opaque.avif").succeeds();
    Picture::through_ffmpeg(&scratch, "opaque.avif").shows(opaque_scene, "opaque.avif");
}

//! Pages and numbered pictures, each of which is its own.

use std::fs;

use png::{BitDepth, ColorType};

use super::{Picture, double, opaque_scene, sample, scene, tags};
use crate::common::{Run, Scratch};

#[test]
fn every_page_keeps_its_size_depth_alpha_and_density() {
    let scratch = Scratch::new();
    double(&scratch, "pages.tif", "-o out.tif").succeeds();
    let tags = &tags(&scratch, "out.tif")[0];
    let page = |page| {
        ["ImageWidth", "ImageHeight", "SamplesPerPixel", "XResolution"]
            .map(|name| tags[format!("IFD{page}:{name}")].clone())
    };
    // The thumbnail is no page.
    assert_eq!([0, 1, 2].map(page), [[64, 48, 3, 200], [32, 40, 1, 204], [64, 48, 4, 206]]);
    assert!(tags["IFD3:ImageWidth"].is_null());

    scratch.upframe("out.tif -o page/%d.png -m lanczos --size x24 --device cpu").succeeds();
    let [first, grey, last] = [1, 2, 3].map(|number| Picture::read(scratch.path(format!("page/{number}.png"))));
    assert_eq!([first.size(), grey.size()], [(32, 24), (20, 24)]);
    assert_eq!((grey.info.color_type, grey.info.bit_depth), (ColorType::Grayscale, BitDepth::Sixteen));
    first.shows(opaque_scene, "page 1");
    grey.shows(|u, v| [scene(u, v)[1], scene(u, v)[1], scene(u, v)[1], 1.0], "page 2");
    last.shows(scene, "page 3");

    double(&scratch, "pages.tif", "-o out.png").exits(2).says("3 pages");
}

/// Thirty grey pictures, but for a few that no sample would find.
fn mixed_sequence() -> Scratch {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i color=gray:s=32x24 -frames:v 30 -pix_fmt gray %02d.png").succeeds();
    fs::copy(sample("photo.png"), scratch.path("08.png")).unwrap();
    fs::copy(sample("gamma.png"), scratch.path("09.png")).unwrap();
    scratch.ffmpeg("-i").arg(sample("alpha.dds")).args(["-pix_fmt", "rgba64be", "11.png"]).succeeds();
    scratch
}

#[test]
fn each_numbered_picture_keeps_its_own_format_and_metadata() {
    let scratch = mixed_sequence();
    double(&scratch, "%02d.png", "-o out/%02d.png --chunk-frames 9").succeeds();
    let [grey, photo, linear, deep] =
        [7, 8, 9, 11].map(|number| Picture::read(scratch.path(format!("out/{number:02}.png"))));
    let format = |picture: &Picture| (picture.info.color_type, picture.info.bit_depth as u8);
    assert_eq!(
        [&grey, &photo, &deep].map(format),
        [(ColorType::Grayscale, 8), (ColorType::Rgb, 8), (ColorType::Rgba, 16)]
    );
    photo.shows(opaque_scene, "08.png");
    deep.shows(scene, "11.png");
    assert!(photo.info.exif_metadata.is_some() && linear.info.exif_metadata.is_none());
    assert!(linear.info.gama_chunk.is_some() && photo.info.gama_chunk.is_none());
}

#[test]
fn a_video_of_them_holds_the_most_that_any_has() {
    let scratch = mixed_sequence();
    double(&scratch, "%02d.png", "-o out.mkv").succeeds();
    assert_eq!(scratch.probe("out.mkv", "v", "stream=pix_fmt"), ["gbrap16le"]);
    scratch.ffmpeg("-i out.mkv frame%d.png").succeeds();
    for number in [8, 9] {
        Picture::read(scratch.path(format!("frame{number}.png"))).shows(opaque_scene, "a frame");
    }
}

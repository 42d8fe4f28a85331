//! Pictures that cannot be read, and the true cause.

use std::fs;

use super::{double, sample};
use crate::common::{Run, Scratch};

#[test]
fn a_valid_file_that_cannot_be_read_is_unsupported_and_fails_its_folder() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    for (from, to) in [("complex.tif", "complex.tif"), ("tiled.tif", "camera.nef"), ("photo.jpg", "photo.jpg")] {
        fs::copy(sample(from), scratch.path("in").join(to)).unwrap();
    }
    let outcome =
        double(&scratch, "in", "-o out").exits(1).says("complex.tif: the picture is unsupported").says("raw file");
    assert!(!outcome.stderr.contains("damaged"), "{}", outcome.stderr);
    assert!(scratch.path("out/photo.jpg").exists());
}

#[test]
fn a_picture_that_is_cut_short_is_damaged_and_gives_no_output() {
    let scratch = Scratch::new();
    let names = "tiled.tif jpeg.tif text.png progressive.jpg cmyk.jpg stripes.webp grid.avif alpha.heic alpha.dds \
                 animated.webp animated_16bit.png";
    for name in names.split(' ') {
        let whole = fs::read(sample(name)).unwrap();
        fs::write(scratch.path(name), &whole[..whole.len() * 9 / 10 - 8]).unwrap();
        double(&scratch, name, "-o out.apng").exits(1).says("damaged or incomplete").says(name);
        assert!(!scratch.path("out.apng").exists(), "{name}");
    }
}

#[test]
fn a_file_far_too_small_for_its_size_is_refused_from_its_header() {
    double(&Scratch::new(), "huge.png", "-o out.png").exits(1).says("bytes cannot hold 16000x16000 pixels");
}

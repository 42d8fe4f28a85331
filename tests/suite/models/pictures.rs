//! 8-bit RGB PNG files, without FFmpeg: these tests also run on servers that have only upframe.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

/// The width, and the interleaved samples.
pub fn read(path: &Path) -> (u32, Vec<u8>) {
    let file = File::open(path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
    let mut reader = png::Decoder::new(BufReader::new(file)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut samples).unwrap();
    assert_eq!((info.color_type, info.bit_depth), (png::ColorType::Rgb, png::BitDepth::Eight), "{}", path.display());
    (info.width, samples)
}

pub fn write(path: &Path, width: u32, height: u32, samples: &[u8]) {
    let mut encoder = png::Encoder::new(File::create(path).unwrap(), width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
}

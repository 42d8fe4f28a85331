//! Choosing an output's matrix, range, colour tags and pixel aspect.

use super::container::Container;
use crate::frame::{Channels, Format, Matrix, Rational, Siting, Size};
use crate::media::av::sys::*;
use crate::media::av::{self, Codec, PixelFormat};
use crate::media::description::{LEFT, guess_matrix};
use crate::media::display_metadata::DisplayMetadata;

/// Codecs whose own headers say which matrix and range they are in.
const SELF_DESCRIBING: [AVCodecID; 4] = [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP9, AV_CODEC_ID_AV1];
/// Codecs that are always read as BT.601, with the chroma in the middle.
const ALWAYS_601: [AVCodecID; 5] =
    [AV_CODEC_ID_MJPEG, AV_CODEC_ID_WEBP, AV_CODEC_ID_VP8, AV_CODEC_ID_THEORA, AV_CODEC_ID_MPEG1VIDEO];

pub fn holds_tags(codec: Codec, container: &Container) -> bool {
    let has_matrix = [AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_PRORES].contains(&codec.id());
    container.is_matroska() || container.is_quicktime() || SELF_DESCRIBING.contains(&codec.id()) || has_matrix
}

/// The `wanted` matrix and the input's range where the output can say so, and otherwise what players assume.
pub fn format(
    source: Format,
    wanted: Option<Matrix>,
    codec: Codec,
    layout: PixelFormat,
    container: &Container,
    size: Size,
) -> Format {
    let rgb = Format { alpha: layout.has_alpha(), ..Format::rgb(size, layout.depth()) };
    if layout.is_rgb() || layout.is_grey() {
        return Format { channels: if layout.is_rgb() { Channels::Rgb } else { Channels::Grey }, ..rgb };
    }
    let always_601 = ALWAYS_601.contains(&codec.id()) || container.is_avif();
    let own = if let Channels::Yuv { matrix, .. } = source.channels { Some(matrix) } else { None };
    let matrix = match wanted.or(own) {
        _ if always_601 => Matrix::Bt601,
        // BT.2020 goes with its own primaries, and whoever takes it must be told of those anyway.
        Some(matrix) if holds_tags(codec, container) || matrix == Matrix::Bt2020 => matrix,
        None if holds_tags(codec, container) => Matrix::Bt709,
        _ => guess_matrix(size),
    };
    let holds_range =
        container.is_y4m() || SELF_DESCRIBING.contains(&codec.id()) || container.is_matroska() && codec.is_lossless();
    let full_range = layout.implies_full_range()
        || codec.id() == AV_CODEC_ID_MJPEG
        || container.is_avif()
        || own.is_some() && source.full_range && holds_range;
    let siting = if always_601 { [Siting::Centre; 2] } else { LEFT };
    Format { channels: Channels::Yuv { matrix, subsampling: layout.subsampling(), siting }, full_range, ..rgb }
}

/// The input's tags, and for any that it lacks, what players assumed at its old size.
pub fn for_output(input: &DisplayMetadata, source: Format, format: Format, container: &Container) -> DisplayMetadata {
    let mut display = input.clone();
    display.set_colour(display.colour().with_channels(format.channels));
    if !container.is_pictures() || display.aspect != Rational::new(1, 1) {
        display.aspect = aspect(display.aspect, source.size, format.size);
    }
    // Viewers show a picture pixel for pixel, and untagged as sRGB at any size.
    if container.is_pictures() {
        return display;
    }
    display.set_colour(display.colour().assumed(source.channels, display.height));
    display
}

/// The pixel aspect that keeps the picture's shape. It stays simple if a side was only rounded.
fn aspect(old: Rational, from: Size, to: Size) -> Rational {
    let exact = Rational::new(old.num * i64::from(from.width * to.height), old.den * i64::from(from.height * to.width));
    let near =
        |simple: &Rational| (simple.value() / exact.value() - 1.0).abs() * f64::from(to.width.min(to.height)) < 1.0;
    let aspect = [old, Rational::new(1, 1)].into_iter().find(near).unwrap_or(exact);
    av::rational(av::reduced(aspect, 4096)).unwrap_or(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pixel_aspect_keeps_the_shape() {
        let dvd =
            |width, height| aspect(Rational::new(32, 27), Size::new(720, 480), Size::new(width, height)).to_string();
        assert_eq!([dvd(1440, 960), dvd(1920, 1080), dvd(1440, 1080)], ["32/27", "1/1", "4/3"]);
        assert_eq!(aspect(Rational::new(1, 1), Size::new(1920, 1080), Size::new(854, 480)), Rational::new(1, 1));
    }
}

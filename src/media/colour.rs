//! Between FFmpeg's colour tags and `Format`.

use super::av::sys::*;
use super::av::{ColourTags, Frame, PixelFormat};
use super::description::{Colour, matrix_code};
use crate::frame::{Channels, Format, Matrix};

/// How a player would read a frame.
pub fn format_of(frame: &Frame, layout: PixelFormat) -> Format {
    let size = frame.size();
    let channels = if layout.is_rgb() || layout.has_palette() {
        Channels::Rgb
    } else if layout.is_grey() {
        Channels::Grey
    } else {
        // FFmpeg counts the locations from one.
        let chroma_location = (frame.chroma_location.0 as u8).checked_sub(1);
        let colour = Colour { matrix: Some(frame.colorspace.0 as u8), chroma_location, ..Colour::default() };
        colour.yuv(size, layout.subsampling())
    };
    let full_range = match channels {
        Channels::Rgb | Channels::WideRgb => true,
        Channels::Grey => frame.color_range != AVCOL_RANGE_MPEG || layout.depth() < 8,
        Channels::Yuv { .. } => frame.color_range == AVCOL_RANGE_JPEG || layout.implies_full_range(),
    };
    Format { channels, full_range, alpha: layout.has_alpha(), ..Format::rgb(size, layout.depth().clamp(8, 16)) }
}

pub fn space(matrix: Matrix) -> AVColorSpace {
    AVColorSpace(matrix_code(matrix).into())
}

/// What a frame of this format says of its samples.
pub fn tags(format: Format) -> ColourTags {
    let space = match format.channels {
        Channels::Yuv { matrix, .. } => space(matrix),
        Channels::Rgb | Channels::WideRgb => AVCOL_SPC_RGB,
        Channels::Grey => AVCOL_SPC_UNSPECIFIED,
    };
    let range = if format.full_range { AVCOL_RANGE_JPEG } else { AVCOL_RANGE_MPEG };
    ColourTags {
        primaries: AVCOL_PRI_UNSPECIFIED,
        transfer: AVCOL_TRC_UNSPECIFIED,
        space,
        range,
        location: location(format),
    }
}

/// The filter that converts to this format's matrix and range.
pub fn scale_to(format: Format) -> String {
    let matrix = match format.channels {
        Channels::Rgb | Channels::WideRgb => return "null".into(),
        Channels::Grey | Channels::Yuv { matrix: Matrix::Bt601 | Matrix::YCgCo, .. } => "bt601",
        Channels::Yuv { matrix: Matrix::Bt709, .. } => "bt709",
        Channels::Yuv { matrix: Matrix::Bt2020, .. } => "bt2020",
        Channels::Yuv { matrix: Matrix::Fcc, .. } => "fcc",
        Channels::Yuv { matrix: Matrix::Smpte240m, .. } => "smpte240m",
    };
    let range = if format.full_range { "pc" } else { "tv" };
    format!("scale=out_color_matrix={matrix}:out_range={range}:flags=accurate_rnd")
}

pub fn location(format: Format) -> AVChromaLocation {
    let location = Colour::default().with_channels(format.channels).chroma_location;
    AVChromaLocation(location.map_or(0, |code| code + 1).into())
}

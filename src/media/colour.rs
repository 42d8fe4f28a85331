//! Between FFmpeg's colour tags and `Format`.

use super::av::sys::*;
use super::av::{ColourTags, Frame, PixelFormat};
use crate::frame::Siting::{self, Centre, First, Last, Spread};
use crate::frame::{Channels, Format, Matrix, Size};

const LOCATIONS: [(AVChromaLocation, [Siting; 2]); 6] = [
    (AVCHROMA_LOC_LEFT, [First, Centre]),
    (AVCHROMA_LOC_CENTER, [Centre, Centre]),
    (AVCHROMA_LOC_TOPLEFT, [First, First]),
    (AVCHROMA_LOC_TOP, [Centre, First]),
    (AVCHROMA_LOC_BOTTOMLEFT, [First, Last]),
    (AVCHROMA_LOC_BOTTOM, [Centre, Last]),
];

/// Where most video has its chroma.
pub const LEFT: [Siting; 2] = [First, Centre];

/// How a player would read a frame.
pub fn format_of(frame: &Frame, layout: PixelFormat) -> Format {
    let size = frame.size();
    let channels = if layout.is_rgb() || layout.has_palette() {
        Channels::Rgb
    } else if layout.is_grey() {
        Channels::Grey
    } else {
        let tagged = LOCATIONS.iter().find(|(location, _)| *location == frame.chroma_location);
        let siting = tagged.map_or(guess_siting(size, layout.subsampling()), |found| found.1);
        Channels::Yuv {
            matrix: matrix(frame.colorspace).unwrap_or(guess_matrix(size)),
            subsampling: layout.subsampling(),
            siting,
        }
    };
    let full_range = match channels {
        Channels::Rgb | Channels::WideRgb => true,
        Channels::Grey => frame.color_range != AVCOL_RANGE_MPEG || layout.depth() < 8,
        Channels::Yuv { .. } => frame.color_range == AVCOL_RANGE_JPEG || layout.implies_full_range(),
    };
    Format { size, channels, depth: layout.depth().clamp(8, 16), full_range, alpha: layout.has_alpha() }
}

/// The matrix that a tag names. For those that are no plain matrix it is the nearest one: what
/// goes in and comes out through the same matrix keeps its meaning.
pub fn matrix(space: AVColorSpace) -> Option<Matrix> {
    Some(match space {
        AVCOL_SPC_BT709 => Matrix::Bt709,
        AVCOL_SPC_BT470BG | AVCOL_SPC_SMPTE170M => Matrix::Bt601,
        AVCOL_SPC_FCC => Matrix::Fcc,
        AVCOL_SPC_SMPTE240M => Matrix::Smpte240m,
        AVCOL_SPC_YCGCO => Matrix::YCgCo,
        AVCOL_SPC_RGB | AVCOL_SPC_UNSPECIFIED | AVCOL_SPC_RESERVED => return None,
        _ => Matrix::Bt2020,
    })
}

/// What players assume without a tag.
pub fn guess_matrix(size: Size) -> Matrix {
    if size.width >= 1280 || size.height > 576 { Matrix::Bt709 } else { Matrix::Bt601 }
}

pub fn space(matrix: Matrix) -> AVColorSpace {
    match matrix {
        Matrix::Bt601 => AVCOL_SPC_SMPTE170M,
        Matrix::Bt709 => AVCOL_SPC_BT709,
        Matrix::Bt2020 => AVCOL_SPC_BT2020_NCL,
        Matrix::Fcc => AVCOL_SPC_FCC,
        Matrix::Smpte240m => AVCOL_SPC_SMPTE240M,
        Matrix::YCgCo => AVCOL_SPC_YCGCO,
    }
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
    match format.channels {
        Channels::Yuv { siting, subsampling, .. } if subsampling != [0, 0] => {
            LOCATIONS.iter().find(|(_, found)| *found == siting).map_or(AVCHROMA_LOC_UNSPECIFIED, |found| found.0)
        }
        _ => AVCHROMA_LOC_UNSPECIFIED,
    }
}

/// Video standards know only whole chroma samples of at most two pixels. Anything else that has
/// no tag was most likely made by FFmpeg's scaler, and will be read by it.
fn guess_siting(size: Size, subsampling: [u8; 2]) -> [Siting; 2] {
    let is_standard =
        |axis: usize| subsampling[axis] <= 1 && [size.width, size.height][axis].is_multiple_of(1 << subsampling[axis]);
    if is_standard(0) && is_standard(1) { LEFT } else { [Spread; 2] }
}

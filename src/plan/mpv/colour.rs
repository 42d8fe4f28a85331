//! The YCbCr that shaders see at the stages before RGB.

use serde::Serialize;

use crate::frame::{Channels, Float, Format, Matrix, Siting};
use crate::plan::geometry::length;
use crate::plan::planes::Coding;

/// For each result: its weights for three components, then a constant.
pub(super) type Affine = [[f32; 4]; 3];

pub(super) struct Yuv {
    pub from_rgb: Affine,
    pub to_rgb: Affine,
}

/// How to read luma, or both kinds of chroma, from the source's own planes.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Samples {
    planes: &'static [usize],
    float: Option<Float>,
    sample_bytes: usize,
    /// The rows of pixels that share a row of samples.
    rows: u32,
    /// These take a sample to the scale of [`Yuv`].
    factor: f32,
    constant: f32,
}

impl Samples {
    pub(super) fn of(source: Format, planes: &'static [usize]) -> Self {
        let (coding, eight_bit) = (Coding::of(source), Coding::of(source.planar(8)));
        let factor = 1.0 / f64::from(if source.full_range { coding.peak } else { 255 << (source.depth - 8) });
        let constant = eight_bit.black[planes[0]] / 255.0 - coding.black[planes[0]] * factor;
        let (sample_bytes, rows) = (source.sample_bytes(), 1 << source.plane_shift(planes[0])[1]);
        Self { planes, float: source.float, sample_bytes, rows, factor: factor as f32, constant: constant as f32 }
    }
}

/// Where the source's chroma lies along one axis.
pub(super) struct ChromaPlace {
    /// In pixels, from the middle of those that share a sample to that sample.
    pub site: f32,
    /// As `Image` has them.
    pub offset: f32,
    pub span: f32,
}

impl ChromaPlace {
    pub fn of(source: Format, axis: usize) -> Self {
        let coding = Coding::of(source);
        let (step, pixels) = (coding.subsampling[axis], length(source.size, axis));
        if coding.siting[axis] == Siting::Spread {
            return Self { site: 0.0, offset: 0.0, span: 1.0 };
        }
        let site = coding.chroma_site(axis) as f32 - (step - 1) as f32 / 2.0;
        let covered = pixels.next_multiple_of(step) as f32;
        Self { site, offset: -site / covered, span: pixels as f32 / covered }
    }
}

impl Yuv {
    /// The source's own matrix and range, on the scale of 8-bit samples; for RGB, full-range BT.709.
    pub fn of(source: Format) -> Self {
        let usual = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [0, 0], siting: [Siting::Centre; 2] };
        let format = match source.channels {
            Channels::Yuv { .. } => source,
            Channels::Grey => Format { channels: usual, ..source },
            Channels::Rgb | Channels::WideRgb => Format { channels: usual, full_range: true, ..source },
        };
        let Coding { black, from_rgb, to_rgb, .. } = Coding::of(format.planar(8));
        let forward = |row: usize| {
            let [r, g, b] = from_rgb[row];
            [r, g, b, black[row]].map(|number| (number / 255.0) as f32)
        };
        let back = |[y, u, v]: [f64; 3]| {
            [255.0 * y, 255.0 * u, 255.0 * v, -(y * black[0] + u * black[1] + v * black[2])].map(|number| number as f32)
        };
        Self { from_rgb: [0, 1, 2].map(forward), to_rgb: to_rgb.map(back) }
    }
}

//! The YCbCr that shaders see at the stages before RGB.

use crate::frame::{Channels, Format, Matrix, Siting};
use crate::plan::planes::Coding;

/// For each result: its weights for three components, then a constant.
pub(super) type Affine = [[f32; 4]; 3];

pub(super) struct Yuv {
    pub from_rgb: Affine,
    pub to_rgb: Affine,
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
        let Coding { black, from_rgb, to_rgb, .. } = Coding::of(Format { depth: 8, ..format });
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

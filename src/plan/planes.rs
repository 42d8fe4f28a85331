//! A frame's planes in one buffer, and the arithmetic between their samples and RGB.

use serde::Serialize;

use super::tiling::Extent;
use crate::frame::{Channels, Float, Format, Matrix, Siting, Size};

/// Encoders read rows with wide vector loads.
const ROW_ALIGNMENT: usize = 64;

const IDENTITY: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// Planes one after another, with aligned rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PlaneLayout {
    pub format: Format,
}

impl PlaneLayout {
    /// For a part of a frame.
    pub fn sized(format: Format, size: Size) -> Self {
        Self { format: Format { size, ..format } }
    }

    pub fn stride(&self, plane: usize) -> usize {
        self.format.row_bytes(plane).next_multiple_of(ROW_ALIGNMENT)
    }

    pub fn plane_bytes(&self, plane: usize) -> usize {
        self.stride(plane) * self.format.plane_size(plane).height as usize
    }

    pub fn offset(&self, plane: usize) -> usize {
        (0..plane).map(|plane| self.plane_bytes(plane)).sum()
    }

    /// With room for a vector load to run past the last row.
    pub fn bytes(&self) -> u64 {
        (self.offset(self.format.planes()) + ROW_ALIGNMENT) as u64
    }

    /// The copies that put a tile into its place in this frame.
    pub fn runs(self, tile: Self, [across, down]: [Extent; 2]) -> impl Iterator<Item = Run> {
        (0..self.format.planes()).flat_map(move |plane| {
            let [x_shift, y_shift] = self.format.plane_shift(plane);
            let [left, right] = across.target.map(|x| x.div_ceil(1 << x_shift) as usize * self.format.pixel_bytes());
            let [top, bottom] = down.target.map(|y| y.div_ceil(1 << y_shift) as usize);
            let (from, to) = (tile.offset(plane), self.offset(plane) + top * self.stride(plane) + left);
            let whole_rows = tile.format.size.width == self.format.size.width;
            let (count, bytes) =
                if whole_rows { (1, (bottom - top) * self.stride(plane)) } else { (bottom - top, right - left) };
            (0..count).map(move |row| Run {
                from: from + row * tile.stride(plane),
                to: to + row * self.stride(plane),
                bytes,
            })
        })
    }
}

/// Bytes to copy.
pub(crate) struct Run {
    pub from: usize,
    pub to: usize,
    pub bytes: usize,
}

/// What the kernels need to know of a format, apart from its size.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Coding {
    colour_planes: usize,
    alpha: bool,
    packed: bool,
    float: Option<Float>,
    sample_bytes: usize,
    pixel_bytes: usize,
    /// The largest sample, or the level of a float of 1.
    pub peak: u32,
    /// Pixels for each chroma sample, along x and y.
    pub subsampling: [u32; 2],
    pub siting: [Siting; 2],
    /// The sample of each plane for black.
    pub black: [f64; 3],
    /// Rows that take RGB to samples above black, and back.
    pub from_rgb: [[f64; 3]; 3],
    pub to_rgb: [[f64; 3]; 3],
}

impl Coding {
    pub fn of(format: Format) -> Self {
        let peak = (1u32 << format.depth) - 1;
        let step = f64::from(1u32 << (format.depth - 8));
        let (black, luma_span, chroma_span) =
            if format.full_range { (0.0, peak.into(), peak.into()) } else { (16.0 * step, 219.0 * step, 224.0 * step) };
        let (rows, spans, blacks, siting) = match format.channels {
            Channels::Yuv { matrix, siting, .. } => {
                // YCgCo's chroma is scaled like its luma (H.273, equations 44 to 46).
                let chroma_span = if matrix == Matrix::YCgCo { luma_span } else { chroma_span };
                let neutral = if format.float.is_some() { 0.0 } else { 128.0 * step };
                (yuv_rows(matrix), [luma_span, chroma_span, chroma_span], [black, neutral, neutral], siting)
            }
            Channels::Grey => (yuv_rows(Matrix::Bt709), [luma_span; 3], [black, 0.0, 0.0], [Siting::Centre; 2]),
            Channels::Rgb => (IDENTITY, [luma_span; 3], [black; 3], [Siting::Centre; 2]),
            Channels::WideRgb => (IDENTITY, [64.0 * step; 3], [96.0 * step; 3], [Siting::Centre; 2]),
        };
        let from_rgb = [0, 1, 2].map(|row| rows[row].map(|weight| weight * spans[row]));
        Self {
            colour_planes: format.colour_planes(),
            alpha: format.alpha,
            packed: format.packed,
            float: format.float,
            sample_bytes: format.sample_bytes(),
            pixel_bytes: format.pixel_bytes(),
            peak,
            subsampling: format.plane_shift(1).map(|shift| 1 << shift),
            siting,
            black: blacks,
            from_rgb,
            to_rgb: invert(from_rgb),
        }
    }

    /// How far a chroma sample lies past the first of its pixels, along one axis.
    pub fn chroma_site(&self, axis: usize) -> f64 {
        let share = match self.siting[axis] {
            Siting::First => 0.0,
            Siting::Centre | Siting::Spread => 0.5,
            Siting::Last => 1.0,
        };
        f64::from(self.subsampling[axis] - 1) * share
    }
}

/// RGB to luma from 0 to 1 and chroma from -0.5 to 0.5.
fn yuv_rows(matrix: Matrix) -> [[f64; 3]; 3] {
    let (red, blue) = match matrix {
        Matrix::Bt601 => (0.299, 0.114),
        Matrix::Bt709 => (0.2126, 0.0722),
        Matrix::Bt2020 => (0.2627, 0.0593),
        Matrix::Fcc => (0.30, 0.11),
        Matrix::Smpte240m => (0.212, 0.087),
        Matrix::YCgCo => return [[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0.0, -0.5]],
    };
    let green = 1.0 - red - blue;
    [
        [red, green, blue],
        [-red, -green, 1.0 - blue].map(|weight| weight / (2.0 * (1.0 - blue))),
        [1.0 - red, -green, -blue].map(|weight| weight / (2.0 * (1.0 - red))),
    ]
}

fn invert(m: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    let cofactor = |row: usize, column: usize| {
        let ([r1, r2], [c1, c2]) = ([(row + 1) % 3, (row + 2) % 3], [(column + 1) % 3, (column + 2) % 3]);
        m[r1][c1] * m[r2][c2] - m[r1][c2] * m[r2][c1]
    };
    let determinant: f64 = (0..3).map(|column| m[0][column] * cofactor(0, column)).sum();
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant))
}

//! What a frame's bytes mean: its channels, matrix, range and depth.

use serde::{Deserialize, Serialize};

use super::size::Size;

/// How luma and chroma are made from R, G and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Matrix {
    Bt601,
    Bt709,
    Bt2020,
    Fcc,
    Smpte240m,
    YCgCo,
}

/// Where a chroma sample lies, along one axis, among the luma samples that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Siting {
    /// On the left or top one.
    First,
    Centre,
    /// On the right or bottom one.
    Last,
    /// The samples are spread evenly over the frame, which is `Centre` unless its side leaves a
    /// remainder. Only sources have it.
    Spread,
}

/// The colour planes of a frame, in their order in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Channels {
    Grey,
    /// R, G, B.
    Rgb,
    /// R, G, B from -1.5 to 2.5, whatever the range. Only frames between passes have it.
    WideRgb,
    /// Y, Cb, Cr. Both arrays are horizontal, then vertical.
    Yuv {
        matrix: Matrix,
        /// Log2 of the chroma subsampling, 0 to 2: `[1, 1]` is 4:2:0.
        subsampling: [u8; 2],
        siting: [Siting; 2],
    },
}

/// All that is needed to turn a frame's bytes into RGB and back. Every channel has its own plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Format {
    pub size: Size,
    pub channels: Channels,
    /// 8 to 16 bits. Above 8, a sample is the low bits of a little-endian `u16`.
    pub depth: u8,
    /// Otherwise limited ("TV") range. Alpha is always full range.
    pub full_range: bool,
    /// A last plane of straight (not premultiplied) alpha.
    pub alpha: bool,
}

impl Format {
    /// Full-range RGB without alpha.
    pub fn rgb(size: Size, depth: u8) -> Self {
        Self { size, channels: Channels::Rgb, depth, full_range: true, alpha: false }
    }

    /// With whatever colour, depth and alpha `other` has and this lacks.
    pub fn widened(self, other: Self) -> Self {
        let coloured = if self.channels == Channels::Grey && other.channels != Channels::Grey { other } else { self };
        Self { size: self.size, depth: self.depth.max(other.depth), alpha: self.alpha || other.alpha, ..coloured }
    }

    pub fn colour_planes(&self) -> usize {
        if self.channels == Channels::Grey { 1 } else { 3 }
    }

    pub fn planes(&self) -> usize {
        self.colour_planes() + usize::from(self.alpha)
    }

    pub fn sample_bytes(&self) -> usize {
        if self.depth > 8 { 2 } else { 1 }
    }

    /// Log2 of the horizontal and vertical subsampling of one plane.
    pub fn plane_shift(&self, plane: usize) -> [u8; 2] {
        match self.channels {
            Channels::Yuv { subsampling, .. } if plane == 1 || plane == 2 => subsampling,
            _ => [0, 0],
        }
    }

    /// A plane's size in samples; odd frames round their chroma up.
    pub fn plane_size(&self, plane: usize) -> Size {
        let [x, y] = self.plane_shift(plane);
        Size::new(self.size.width.div_ceil(1 << x), self.size.height.div_ceil(1 << y))
    }

    /// The bytes of one row of a plane, without padding.
    pub fn row_bytes(&self, plane: usize) -> usize {
        self.plane_size(plane).width as usize * self.sample_bytes()
    }
}

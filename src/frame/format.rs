//! What a frame's bytes mean: its channels, matrix, range and depth.

use half::f16;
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

/// A little-endian float as a sample: 0 to 1, or -0.5 to 0.5 for chroma. Kernels take it as a 16-bit level that is
/// neither rounded nor bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Float {
    F16,
    F32,
}

impl Float {
    const PEAK: f32 = u16::MAX as f32;

    /// What is no finite number is zero.
    #[inline]
    fn read(self, bytes: &[u8]) -> f32 {
        let value = match self {
            Self::F16 => f16::from_le_bytes([bytes[0], bytes[1]]).to_f32(),
            Self::F32 => f32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        };
        if value.is_finite() { value * Self::PEAK } else { 0.0 }
    }

    #[inline]
    fn write(self, level: f32, bytes: &mut [u8]) {
        match self {
            Self::F16 => bytes[..2].copy_from_slice(&f16::from_f32(level / Self::PEAK).to_le_bytes()),
            Self::F32 => bytes[..4].copy_from_slice(&(level / Self::PEAK).to_le_bytes()),
        }
    }
}

/// All that is needed to turn a frame's bytes into RGB and back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Format {
    pub size: Size,
    pub channels: Channels,
    /// 8 to 16 bits. Above 8, a sample is the low bits of a little-endian `u16`.
    pub depth: u8,
    /// Otherwise limited ("TV") range. Alpha is always full range.
    pub full_range: bool,
    /// A last channel of straight (not premultiplied) alpha.
    pub alpha: bool,
    /// With full range and a depth of 16. Only a library's caller has such frames, so none is stored.
    #[serde(skip)]
    pub float: Option<Float>,
    /// One plane holds the channels, pixel by pixel. Never YUV, and likewise only from a caller.
    #[serde(skip)]
    pub packed: bool,
}

impl Format {
    /// Planar full-range RGB without alpha.
    pub fn rgb(size: Size, depth: u8) -> Self {
        Self { size, channels: Channels::Rgb, depth, full_range: true, alpha: false, float: None, packed: false }
    }

    /// As planes of integers of this depth.
    pub fn planar(self, depth: u8) -> Self {
        Self { depth, float: None, packed: false, ..self }
    }

    /// With whatever colour, depth and alpha `other` has and this lacks.
    pub fn widened(self, other: Self) -> Self {
        let coloured = if self.channels == Channels::Grey && other.channels != Channels::Grey { other } else { self };
        Self { size: self.size, depth: self.depth.max(other.depth), alpha: self.alpha || other.alpha, ..coloured }
    }

    pub fn colour_planes(&self) -> usize {
        if self.channels == Channels::Grey { 1 } else { 3 }
    }

    pub fn channel_count(&self) -> usize {
        self.colour_planes() + usize::from(self.alpha)
    }

    pub fn planes(&self) -> usize {
        if self.packed { 1 } else { self.channel_count() }
    }

    /// The plane that holds a channel, and the bytes before its first sample.
    pub fn place(&self, channel: usize) -> (usize, usize) {
        if self.packed { (0, channel * self.sample_bytes()) } else { (channel, 0) }
    }

    pub fn sample_bytes(&self) -> usize {
        if self.float == Some(Float::F32) { 4 } else { usize::from(self.depth.div_ceil(8)) }
    }

    /// From one sample of a channel to the next.
    pub fn pixel_bytes(&self) -> usize {
        self.sample_bytes() * if self.packed { self.channel_count() } else { 1 }
    }

    /// The level of the sample that the bytes begin with.
    #[inline]
    pub fn read(&self, bytes: &[u8]) -> f32 {
        match self.float {
            Some(float) => float.read(bytes),
            None if self.depth > 8 => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
            None => bytes[0].into(),
        }
    }

    /// Fills one sample. Integers are rounded down.
    #[inline]
    pub fn write(&self, level: f32, sample: &mut [u8]) {
        match (self.float, sample) {
            (Some(float), sample) => float.write(level, sample),
            (None, [byte]) => *byte = level as u8,
            (None, sample) => sample.copy_from_slice(&(level as u16).to_le_bytes()),
        }
    }

    /// The level that a sample of zero has on the scale of integers, whose chroma is centred.
    pub(super) fn zero_level(&self, channel: usize) -> f32 {
        let is_chroma = matches!(self.channels, Channels::Yuv { .. }) && (channel == 1 || channel == 2);
        if is_chroma && self.float.is_some() { 32768.0 } else { 0.0 }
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
        self.plane_size(plane).width as usize * self.pixel_bytes()
    }
}

//! Pictures in host memory, as the decoder gives them and the encoder takes them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The longest side of any input or output frame, in pixels.
pub(crate) const MAX_SIDE: u32 = 32768;

/// Width and height in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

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

/// One plane's memory: rows from the top, `stride` bytes apart. The last row may lack padding.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
}

/// Whatever owns a frame's memory: a decoder's frame, a mapped GPU buffer or plain vectors.
pub(crate) trait PlaneStore: Send + Sync {
    fn plane(&self, index: usize) -> Plane<'_>;
}

/// Planes in vectors, each with its stride.
impl PlaneStore for Vec<(Vec<u8>, usize)> {
    fn plane(&self, index: usize) -> Plane<'_> {
        let (bytes, stride) = &self[index];
        Plane { bytes, stride: *stride }
    }
}

/// An immutable picture. Clones share the memory.
#[derive(Clone)]
pub(crate) struct Pixels {
    pub format: Format,
    store: Arc<dyn PlaneStore>,
}

impl Pixels {
    pub fn new(format: Format, store: impl PlaneStore + 'static) -> Self {
        Self { format, store: Arc::new(store) }
    }

    /// From planes whose rows have no padding.
    pub fn from_planes(format: Format, planes: Vec<Vec<u8>>) -> Self {
        let strides = (0..).map(|plane| format.row_bytes(plane));
        Self::new(format, planes.into_iter().zip(strides).collect::<Vec<_>>())
    }

    pub fn plane(&self, index: usize) -> Plane<'_> {
        self.store.plane(index)
    }

    /// The rows of a plane, without padding.
    pub fn rows(&self, index: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        let Plane { bytes, stride } = self.plane(index);
        let length = self.format.row_bytes(index);
        let height = self.format.plane_size(index).height as usize;
        (0..height).map(move |y| &bytes[y * stride..][..length])
    }
}

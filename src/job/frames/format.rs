//! How a caller describes its frames, and the formats that follow from that.

use crate::error::{Result, bail, ensure};
use crate::frame::{self, Float, Format, MAX_SIDE, Matrix, Size};
pub use crate::media::Colour;
use crate::media::LEFT;

/// The colour channels of a frame, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// Luma alone.
    Grey,
    /// R, G and B.
    Rgb,
    /// Y, Cb and Cr.
    Yuv {
        /// Log2 of the chroma subsampling across and down, from 0 to 2: `[1, 1]` is 4:2:0.
        subsampling: [u8; 2],
    },
}

/// The type of a sample. All are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sample {
    /// From 8 to 16 bits. Above 8, they are the low bits of a `u16`.
    Bits(u8),
    /// A half-precision float, with the values of [`Sample::F32`].
    F16,
    /// From 0 to 1, or from -0.5 to 0.5 for chroma. Values beyond are kept, and NaN and infinities are read as 0.
    F32,
}

/// How a frame's samples lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Layout {
    /// The colour channels.
    pub channels: Channels,
    /// The same for all channels.
    pub sample: Sample,
    /// A last channel of straight (not premultiplied) alpha.
    pub alpha: bool,
    /// One plane holds all channels, pixel by pixel. It is for RGB and grey.
    pub packed: bool,
}

impl Layout {
    /// Three bytes a pixel.
    pub const RGB8: Self = Self::packed(Channels::Rgb, Sample::Bits(8));

    /// A plane for each channel.
    pub const fn planar(channels: Channels, sample: Sample) -> Self {
        Self { channels, sample, alpha: false, packed: false }
    }

    /// One plane for all channels.
    pub const fn packed(channels: Channels, sample: Sample) -> Self {
        Self { packed: true, ..Self::planar(channels, sample) }
    }

    /// The same with alpha.
    #[must_use]
    pub const fn with_alpha(self) -> Self {
        Self { alpha: true, ..self }
    }
}

/// The size, layout and colours of frames.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameFormat {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// How the samples lie in memory.
    pub layout: Layout,
    /// What they mean.
    pub colour: Colour,
    /// The width of a pixel over its height, as numerator and denominator.
    pub pixel_aspect: (u32, u32),
}

impl FrameFormat {
    /// With square pixels, and the colours that a player assumes of video without tags.
    pub fn new(width: u32, height: u32, layout: Layout) -> Self {
        Self { width, height, layout, colour: Colour::default(), pixel_aspect: (1, 1) }
    }

    /// The number of planes.
    pub fn planes(&self) -> usize {
        self.unchecked().planes()
    }

    /// The bytes of a plane's row, without padding. Odd sizes round their chroma up.
    pub fn row_bytes(&self, plane: usize) -> usize {
        self.unchecked().row_bytes(plane)
    }

    /// The number of a plane's rows.
    pub fn rows(&self, plane: usize) -> usize {
        self.unchecked().plane_size(plane).height as usize
    }

    /// As a player would read such frames.
    pub(super) fn checked(&self) -> Result<Format> {
        let (format, sides) = (self.unchecked(), 1..=MAX_SIDE);
        let (Layout { channels, sample, packed, .. }, size) = (self.layout, format.size);
        ensure!(
            sides.contains(&size.width) && sides.contains(&size.height),
            Usage,
            "{size}: a side must be from 1 to {MAX_SIDE}"
        );
        if let Sample::Bits(bits @ (..8 | 17..)) = sample {
            bail!(Usage, "a sample has from 8 to 16 bits, not {bits}");
        }
        if let Channels::Yuv { subsampling } = channels {
            ensure!(!packed, Usage, "YUV cannot be packed; give each channel its own plane");
            ensure!(subsampling.iter().all(|&log| log <= 2), Usage, "subsampling is from 0 to 2, not {subsampling:?}");
        }
        if let Some(location @ 6..) = self.colour.chroma_location {
            bail!(Usage, "a chroma location is from 0 to 5, not {location}");
        }
        Ok(format)
    }

    fn unchecked(&self) -> Format {
        let (Layout { channels, sample, alpha, packed }, size) = (self.layout, Size::new(self.width, self.height));
        let (depth, float) = match sample {
            Sample::Bits(bits) => (bits, None),
            Sample::F16 => (16, Some(Float::F16)),
            Sample::F32 => (16, Some(Float::F32)),
        };
        let channels = match channels {
            Channels::Grey => frame::Channels::Grey,
            Channels::Rgb => frame::Channels::Rgb,
            Channels::Yuv { subsampling } => self.colour.yuv(size, subsampling.map(|log| log.min(2))),
        };
        Format { size, channels, depth, full_range: float.is_some() || self.is_full_range(), alpha, float, packed }
    }

    fn is_full_range(&self) -> bool {
        self.colour.full_range.unwrap_or(!matches!(self.layout.channels, Channels::Yuv { .. }))
    }

    /// These frames in another size and layout, with the colours that a job gives a file that can hold any. `matrix` is
    /// the one to convert to.
    pub(super) fn converted(&self, size: Size, layout: Layout, matrix: Option<Matrix>) -> Self {
        let source = self.unchecked();
        let own = if let frame::Channels::Yuv { matrix, .. } = source.channels { Some(matrix) } else { None };
        let mut converted = Self { width: size.width, height: size.height, layout, ..*self };
        let channels = match converted.unchecked().channels {
            frame::Channels::Yuv { subsampling, .. } => {
                frame::Channels::Yuv { matrix: matrix.or(own).unwrap_or(Matrix::Bt709), subsampling, siting: LEFT }
            }
            channels => channels,
        };
        converted.colour = self.colour.assumed(source.channels, self.height).with_channels(channels);
        if std::mem::discriminant(&channels) != std::mem::discriminant(&source.channels) {
            converted.colour.full_range = None;
        }
        converted.colour.full_range = Some(converted.is_full_range());
        converted
    }
}

//! FFmpeg's pixel formats.

use std::fmt;

use super::sys::{self, AV_PIX_FMT_NB, AVPixelFormat};
use super::{c_string, text};

/// A pixel format and its description.
#[derive(Clone, Copy)]
pub struct PixelFormat {
    id: AVPixelFormat,
    description: &'static sys::AVPixFmtDescriptor,
}

// SAFETY: descriptions are constants.
unsafe impl Send for PixelFormat {}
unsafe impl Sync for PixelFormat {}

impl PixelFormat {
    /// From the integer in a frame or a list.
    pub fn from_number(number: i32) -> Option<Self> {
        let id = AVPixelFormat(number);
        // SAFETY: it checks the number, and gives null or a static description.
        unsafe { sys::av_pix_fmt_desc_get(id).as_ref() }.map(|description| Self { id, description })
    }

    pub fn named(name: &str) -> Option<Self> {
        // SAFETY: it only reads the string.
        Self::from_number(unsafe { sys::av_get_pix_fmt(c_string(name).as_ptr()) }.0)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..AV_PIX_FMT_NB.0).filter_map(Self::from_number)
    }

    pub fn id(self) -> AVPixelFormat {
        self.id
    }

    pub fn name(self) -> String {
        // SAFETY: a static string.
        unsafe { text(self.description.name) }
    }

    /// Y, U, V or R, G, B or grey; then alpha.
    pub fn components(self) -> &'static [sys::AVComponentDescriptor] {
        &self.description.comp[..self.description.nb_components.into()]
    }

    /// Bits in the deepest component.
    pub fn depth(self) -> u8 {
        self.components().iter().map(|component| component.depth as u8).max().unwrap_or(0)
    }

    /// Log2 of the horizontal and vertical chroma subsampling.
    pub fn subsampling(self) -> [u8; 2] {
        [self.description.log2_chroma_w, self.description.log2_chroma_h]
    }

    pub fn is_rgb(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_RGB)
    }

    pub fn is_grey(self) -> bool {
        self.components().len() <= 2 && !self.has_palette()
    }

    pub fn has_alpha(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_ALPHA)
    }

    pub fn has_palette(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_PAL)
    }

    pub fn is_float(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_FLOAT)
    }

    pub fn is_big_endian(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_BE)
    }

    /// Pixels that do not begin at byte boundaries.
    pub fn is_bitstream(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_BITSTREAM)
    }

    pub fn is_hardware(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_HWACCEL)
    }

    /// One of the `yuvj` formats, whose name says that they are full range.
    pub fn implies_full_range(self) -> bool {
        self.name().starts_with("yuvj")
    }

    /// Its components are not what `components` says: a sensor's mosaic, or CIE XYZ.
    pub fn needs_conversion(self) -> bool {
        self.has(sys::AV_PIX_FMT_FLAG_BAYER) || self.name().starts_with("xyz") || self.name() == "uyyvyy411"
    }

    /// Laid out as `Pixels` are: each component in a plane, in bytes or the low bits of words.
    pub fn is_plain(self) -> bool {
        let depth = i32::from(self.depth());
        let components = self.components();
        let apart = components.iter().enumerate().all(|(index, component)| {
            (component.depth, component.step, component.offset, component.shift) == (depth, (depth + 7) / 8, 0, 0)
                && components[..index].iter().all(|earlier| earlier.plane != component.plane)
        });
        apart && self.holds_integers() && !self.is_big_endian()
    }

    /// Every component is an integer of the same 8 to 16 bits.
    pub fn holds_integers(self) -> bool {
        (8..=16).contains(&self.depth())
            && self.components().iter().all(|component| component.depth == i32::from(self.depth()))
            && !(self.has_palette() || self.is_float() || self.is_bitstream() || self.needs_conversion())
    }

    pub(super) fn description(self) -> &'static sys::AVPixFmtDescriptor {
        self.description
    }

    fn has(self, flag: i32) -> bool {
        self.description.flags & flag as u64 != 0
    }
}

impl PartialEq for PixelFormat {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

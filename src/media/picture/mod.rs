//! Picture files: their pixels, and all that says how to show them or what they are.
//!
//! Each format has a file that reads it and, if it can be written, puts [`Metadata`] into what the encoder made.

mod avif;
mod boxes;
mod colour;
mod exif;
mod heic;
mod ifd;
mod jpeg;
mod metadata;
mod native;
mod other;
mod png;
mod samples;
mod text;
mod tiff;
mod webp;
mod xmp;

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub use avif::AvifWriter;
pub use colour::{Colour, ColourSupport, Conversion};
pub use img_parts::Bytes;
pub use metadata::{Metadata, Page};
pub use tiff::TiffWriter;

use crate::frame::{Format, MAX_SIDE, Pixels, Size};
use crate::media::av::sys::AVCodecID;

pub const CAMERA_RAW: &str = "it is a camera's raw file; develop it first";

/// FFmpeg counts a frame's bytes in an `int`, and pads it.
const MOST_PIXELS: u64 = 1 << 28;

/// Why a picture cannot be read or written.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The file breaks its format's rules.
    Damaged(String),
    /// The file may well be valid.
    Unsupported(String),
    TooLarge(Size),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    /// For messages about an output.
    pub fn cause(self) -> String {
        match self {
            Self::Damaged(cause) | Self::Unsupported(cause) => cause,
            Self::TooLarge(_) => self.to_string(),
        }
    }

    fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    fn unsupported(cause: impl fmt::Display) -> Self {
        Self::Unsupported(cause.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(cause) => write!(f, "the picture is damaged or incomplete ({})", cause.trim_end()),
            Self::Unsupported(cause) => write!(f, "the picture is unsupported: {}", cause.trim_end()),
            Self::TooLarge(size) => {
                write!(f, "its frames are too large ({size}); the limits are {MAX_SIDE} a side and 260 megapixels")
            }
        }
    }
}

/// Before any pixels are allocated.
fn check_size(width: u32, height: u32) -> Result<Size> {
    let size = Size::new(width, height);
    if width.max(height) > MAX_SIDE || (u64::from(width) + 128) * (u64::from(height) + 128) >= MOST_PIXELS {
        return Err(Failure::TooLarge(size));
    }
    if size.pixels() == 0 { Err(Failure::damaged("it has no pixels")) } else { Ok(size) }
}

/// A format of picture files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileType {
    Png,
    Jpeg,
    Tiff,
    WebP,
    Avif,
    Heic,
    /// One that FFmpeg decodes.
    Other(AVCodecID),
}

impl FileType {
    /// From a file's first bytes. It is never `Other`.
    pub fn from_signature(start: &[u8]) -> Option<Self> {
        match start {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            // JPEG-LS begins alike.
            [0xff, 0xd8, 0xff, marker, ..] if *marker != 0xf7 => Some(Self::Jpeg),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(Self::Tiff),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            [0, 0, 0, length, b'f', b't', b'y', b'p', rest @ ..] => {
                let brands: &[[u8; 4]] = rest[..rest.len().min(usize::from(*length).saturating_sub(8))].as_chunks().0;
                match brands.first()? {
                    _ if brands.iter().any(|brand| brand == b"avif" || brand == b"avis") => Some(Self::Avif),
                    b"heic" | b"heix" | b"heim" | b"heis" | [b'm', b'i', b'f', _] => Some(Self::Heic),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// What a file holds, whatever its name. `None` if it is no picture, or cannot be read.
    pub fn of(path: &Path) -> Option<Self> {
        let mut file = BufReader::new(std::fs::File::open(path).ok()?);
        Self::from_signature(file.fill_buf().ok()?).or_else(|| other::identify(path).map(Self::Other))
    }

    /// Reads the headers.
    pub fn open(self, bytes: Bytes) -> Result<File> {
        let mut file = match self {
            Self::Png => png::open(bytes),
            Self::Jpeg => jpeg::open(bytes),
            Self::Tiff => tiff::open(bytes),
            Self::WebP => webp::open(bytes),
            Self::Avif => avif::open(bytes),
            Self::Heic => heic::open(bytes),
            Self::Other(codec) => other::open(codec, &bytes),
        }?;
        file.pages.iter_mut().for_each(|page| page.metadata.complete_from_exif());
        Ok(file)
    }
}

/// Whether it is many PNGs or JPEGs end to end, as video is piped. A photograph with previews is not.
pub fn is_stream(bytes: &[u8]) -> bool {
    let has = |bytes: &[u8], mark: &[u8]| memchr::memmem::find(bytes, mark).is_some();
    let is_photograph = || [&b"Exif\0\0"[..], b"MPF\0"].iter().any(|mark| has(bytes, mark));
    match FileType::from_signature(bytes) {
        Some(FileType::Png) => has(bytes, b"IEND\xae\x42\x60\x82\x89PNG"),
        Some(FileType::Jpeg) => has(bytes, b"\xff\xd9\xff\xd8") && !is_photograph(),
        _ => false,
    }
}

/// Whether a file has colour, how many bits, and whether alpha, where its first few bytes tell.
pub fn header_format(path: &Path) -> Option<Format> {
    let mut file = BufReader::new(std::fs::File::open(path).ok()?);
    match FileType::from_signature(file.fill_buf().ok()?)? {
        FileType::Png => png::header_format(file),
        FileType::Jpeg => jpeg::header_format(file),
        FileType::WebP => webp::header_format(file),
        FileType::Tiff | FileType::Avif | FileType::Heic | FileType::Other(_) => None,
    }
}

/// A picture file whose headers have been read.
pub struct File {
    /// An animation has one page.
    pub pages: Vec<Page>,
    pub animation: Option<Animation>,
    /// Gives the page or frame of this number, as it is stored. An animation's must be asked for in order, from 0.
    pub decode: Box<dyn FnMut(usize) -> Result<Pixels> + Send>,
}

impl File {
    fn still(page: Page, mut decode: impl FnMut() -> Result<Pixels> + Send + 'static) -> Self {
        Self { pages: vec![page], animation: None, decode: Box::new(move |_| decode()) }
    }
}

/// How a file's frames play.
#[derive(Clone, Default)]
pub struct Animation {
    /// How long each frame lasts, in seconds.
    pub durations: Vec<f64>,
    /// 0 is for ever.
    pub plays: u32,
    /// Its alpha may be there only to let earlier frames show through.
    pub may_be_opaque: bool,
}

/// An encoded PNG, APNG, JPEG or WebP with this metadata. Other formats have no place for any.
pub fn with_metadata(encoded: Bytes, size: Size, metadata: &Metadata) -> Result<Bytes> {
    match FileType::from_signature(&encoded) {
        Some(FileType::Png) => png::with_metadata(encoded, metadata),
        Some(FileType::Jpeg) => jpeg::with_metadata(encoded, metadata),
        Some(FileType::WebP) => webp::with_metadata(encoded, size, metadata),
        _ => Ok(encoded),
    }
}

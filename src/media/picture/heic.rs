//! HEIC, and whatever other HEIF the installed libheif decodes. Several pictures in one file count as pages.

use super::colour::Colour;
use super::metadata::{Metadata, Page};
use super::native::libheif::Heif;
use super::samples::{self, Planes};
use super::{Bytes, File, Result, boxes, check_size};
use crate::frame::Pixels;

pub fn open(bytes: Bytes) -> Result<File> {
    let pictures = Heif::open(bytes.clone()).map_err(|failure| boxes::explain(&bytes, failure))?;
    let pages = pictures.iter().map(|picture| Page { size: picture.size(), metadata: metadata(picture) }).collect();
    let decode = move |page: usize| decode(&pictures[page]).map_err(|failure| boxes::explain(&bytes, failure));
    Ok(File { pages, animation: None, decode: Box::new(decode) })
}

fn metadata(picture: &Heif) -> Metadata {
    let [primaries, transfer] = picture.code_points().unwrap_or_default();
    let mut colour = Colour::described(picture.icc(), primaries, transfer);
    colour.drop_unfit_profile(false);
    Metadata {
        colour,
        // libheif turns it by its boxes, which EXIF only repeats.
        orientation: Some(1),
        exif: picture.block(c"Exif", ""),
        xmp: picture.block(c"mime", "application/rdf+xml"),
        lossy: true,
        ..Metadata::default()
    }
}

fn decode(picture: &Heif) -> Result<Pixels> {
    check_size(picture.size().width, picture.size().height)?;
    let decoded = picture.decode()?;
    let (size, channels) = (decoded.size(), 3 + usize::from(picture.has_alpha()));
    let format = samples::format(check_size(size.width, size.height)?, channels, decoded.depth());
    let mut planes = Planes::deinterleave(format, channels, decoded.rows());
    if picture.is_premultiplied() {
        planes.unpremultiply();
    }
    Ok(planes.finish())
}

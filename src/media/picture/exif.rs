//! EXIF: reading the orientation and density, and keeping the rest true of the new picture.

use super::Bytes;
use super::ifd::{self, Dialect, Directory, Field};
use crate::frame::Size;

const DIMENSIONS: [u16; 2] = [256, 257];
pub const DESCRIPTION: u16 = 270;
const ORIENTATION: u16 = 274;
const RESOLUTIONS: [u16; 2] = [282, 283];
const RESOLUTION_UNIT: u16 = 296;
const MAKER_NOTE: u16 = 37500;
const PIXEL_DIMENSIONS: [u16; 2] = [40962, 40963];
const FOCAL_PLANE_RESOLUTIONS: [u16; 2] = [41486, 41487];

/// The tags of a first directory that tell of the picture, and not of how it is stored: the document's name, the
/// description, make, model, page's name and number, software, date, artist, host, rating, copyright, and
/// Windows' title, comment, author, keywords and subject.
const DESCRIPTIVE: [u16; 18] =
    [269, 270, 271, 272, 285, 297, 305, 306, 315, 316, 18246, 18249, 33432, 40091, 40092, 40093, 40094, 40095];

/// What was done to a picture.
pub struct Change {
    pub size: Size,
    /// Across and down the upright picture.
    pub scale: [f64; 2],
    pub transposed: bool,
}

impl Change {
    pub fn density(&self, mut stored: [f64; 2]) -> [f64; 2] {
        if self.transposed {
            stored.reverse();
        }
        [stored[0] * self.scale[0], stored[1] * self.scale[1]]
    }
}

/// Formats and writers put various prefixes before the TIFF header.
pub fn from_header(bytes: Bytes) -> Option<Bytes> {
    (0..bytes.len().min(64)).find(|&start| Dialect::of(&bytes[start..]).is_some()).map(|start| bytes.slice(start..))
}

pub fn parse(bytes: &[u8]) -> Option<Directory> {
    Directory::first(bytes)
}

pub fn serialise(directory: &Directory) -> Bytes {
    let dialect = Dialect::default();
    let mut bytes = dialect.header();
    let (offset, _) = directory.append(&mut bytes, 0, dialect);
    dialect.set_offset(&mut bytes, dialect.word(), offset);
    bytes.into()
}

/// Without the fields that describe the bytes of one file.
pub fn descriptive(mut directory: Directory) -> Directory {
    directory.fields.retain(|tag, _| DESCRIPTIVE.contains(tag));
    directory
}

pub fn orientation(directory: &Directory) -> Option<u8> {
    directory.number(ORIENTATION).filter(|number| (1.0..=8.0).contains(number)).map(|number| number as u8)
}

fn pair(directory: &Directory, [across, down]: [u16; 2]) -> Option<[f64; 2]> {
    Some([directory.number(across)?, directory.number(down)?]).filter(|pair| pair.iter().all(|&number| number > 0.0))
}

/// Pixels in an inch.
pub fn density(directory: &Directory) -> Option<[f64; 2]> {
    let units_in_an_inch = match directory.number(RESOLUTION_UNIT).map(|unit| unit as u16) {
        None | Some(2) => 1.0,
        Some(3) => 2.54,
        Some(_) => return None,
    };
    Some(pair(directory, RESOLUTIONS)?.map(|pixels| pixels * units_in_an_inch))
}

/// With no unit if `in_inches` is false, so that the two only give the pixels' shape.
pub fn set_resolution(directory: &mut Directory, resolution: [f64; 2], in_inches: bool) {
    directory.fields.extend(RESOLUTIONS.into_iter().zip(resolution.map(Field::fraction)));
    directory.fields.insert(RESOLUTION_UNIT, Field::short(1 + u16::from(in_inches)));
}

/// Values are replaced where they stand, because makers' notes hold offsets that nothing else can follow.
pub fn changed(old: &Bytes, change: &Change) -> Bytes {
    let (Some(dialect), Some(first)) = (Dialect::of(old), parse(old)) else { return old.clone() };
    let mut new = old.to_vec();
    let mut set = |directory: &Directory, tags: &[u16], values: &[f64]| {
        let fields = tags.iter().zip(values).filter_map(|(tag, value)| Some((directory.fields.get(tag)?, *value)));
        fields.for_each(|(field, value)| field.overwrite(&mut new, dialect, value));
    };
    set(&first, &[ORIENTATION], &[1.0]);
    let places = [(Some(&first), DIMENSIONS, RESOLUTIONS)].into_iter();
    for (directory, dimensions, resolutions) in
        places.chain([(first.children.get(&ifd::EXIF), PIXEL_DIMENSIONS, FOCAL_PLANE_RESOLUTIONS)])
    {
        let Some(directory) = directory else { continue };
        set(directory, &dimensions, &[change.size.width.into(), change.size.height.into()]);
        if let Some(stored) = pair(directory, resolutions) {
            set(directory, &resolutions, &change.density(stored));
        }
    }
    // The thumbnail would still lie on its side.
    if orientation(&first).is_some_and(|number| number > 1)
        && let Some(link) = new.get_mut(first.link..first.link + dialect.word())
    {
        link.fill(0);
    }
    new.into()
}

pub fn with_density(exif: Option<&Bytes>, wanted: [f64; 2]) -> Bytes {
    let mut directory = exif.and_then(|exif| parse(exif)).unwrap_or_default();
    let agrees = density(&directory).is_some_and(|own| own.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 0.5));
    if let Some(exif) = exif.filter(|_| agrees) {
        return exif.clone();
    }
    set_resolution(&mut directory, wanted, true);
    serialise(&directory)
}

/// In at most so many bytes: without the thumbnail, then without the maker's note. `None` if that is not enough.
pub fn shortened(exif: &Bytes, most: usize) -> Option<Bytes> {
    if exif.len() <= most {
        return Some(exif.clone());
    }
    let mut directory = parse(exif)?;
    let without_thumbnail = serialise(&directory);
    if let Some(details) = directory.children.get_mut(&ifd::EXIF) {
        details.fields.remove(&MAKER_NOTE);
    }
    [without_thumbnail, serialise(&directory)].into_iter().find(|bytes| bytes.len() <= most)
}

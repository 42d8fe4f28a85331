//! TIFF: what its samples mean, and putting pages together. libtiff decompresses.

use super::colour::{self, CmykConversion, Colour};
use super::ifd::{self, Dialect, Directory, Field};
use super::metadata::{Metadata, Page};
use super::native::libtiff::{Layout, Tiff};
use super::samples::{self, Planes};
use super::{Bytes, Failure, File, Result, check_size, exif};
use crate::frame::Pixels;

const SUBFILE_TYPE: u16 = 254;
const COMPRESSION: u16 = 259;
const STRIP_OFFSETS: u16 = 273;
const STRIP_BYTES: u16 = 279;
const RESOLUTION: [u16; 3] = [282, 283, 296];
const SOFTWARE: u16 = 305;
const COLOUR_MAP: u16 = 320;
const SUBDIRECTORIES: u16 = 330;
const INK_SET: u16 = 332;
const EXTRA_SAMPLES: u16 = 338;
const XMP: u16 = 700;
const IPTC: u16 = 33723;
const ICC: u16 = 34675;
const DNG_VERSION: u16 = 50706;

// Photometric interpretations.
const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
const INKS: u16 = 5;
const YCBCR: u16 = 6;
const CIE_LAB: u16 = 8;
const ICC_LAB: u16 = 9;
const LOG_L: u16 = 32844;
const LOG_LUV: u16 = 32845;

const OLD_JPEG: u16 = 6;
const JPEG: u16 = 7;
const FAX_AND_OLD_JPEG: [u16; 4] = [2, 3, 4, OLD_JPEG];

const SIGNED: u16 = 2;
const FLOAT: u16 = 3;

/// Kinds of extra sample.
const PREMULTIPLIED: u64 = 1;
const STRAIGHT: u64 = 2;

/// A block is decoded whole, and may reach past the picture.
const MOST_BLOCK_BYTES: u64 = 4 << 30;

pub fn open(bytes: Bytes) -> Result<File> {
    let mut tiff = Tiff::open(bytes.clone())?;
    let directory = move |offset: u64| Directory::at(&bytes, offset as usize).unwrap_or_default();
    // A thumbnail or a mask is no page.
    let is_page = |directory: &Directory| directory.number(SUBFILE_TYPE).is_none_or(|kind| kind as u32 & 0b101 == 0);
    let first = directory(tiff.offset());
    if first.fields.contains_key(&DNG_VERSION) || !is_page(&first) && first.fields.contains_key(&SUBDIRECTORIES) {
        return Err(Failure::unsupported(super::CAMERA_RAW));
    }
    let mut found = vec![(tiff.offset(), tiff.layout())];
    while tiff.advance()? {
        found.push((tiff.offset(), tiff.layout()));
    }
    if found.iter().any(|&(offset, _)| is_page(&directory(offset))) {
        found.retain(|&(offset, _)| is_page(&directory(offset)));
    }
    let pages = found
        .iter()
        .map(|(offset, layout)| Page { size: layout.size, metadata: metadata(directory(*offset), layout) })
        .collect();
    let decode = move |page: usize| {
        let offset = found[page].0;
        tiff.go_to(offset)?;
        decode(&mut tiff, &directory(offset)).map_err(|failure| match failure {
            // These have many dialects, and libtiff refuses those that it does not know as it does damage.
            Failure::Damaged(cause)
                if FAX_AND_OLD_JPEG.contains(&found[page].1.compression) && !cause.contains("Read error") =>
            {
                Failure::unsupported(format_args!("libtiff cannot decode its fax or old JPEG coding ({cause})"))
            }
            failure => failure,
        })
    };
    Ok(File { pages, animation: None, decode: Box::new(decode) })
}

fn metadata(directory: Directory, layout: &Layout) -> Metadata {
    let bytes = |tag| directory.fields.get(&tag).map(|field| Bytes::copy_from_slice(&field.bytes));
    let mut metadata = Metadata {
        colour: Colour { icc: bytes(ICC), ..Colour::default() },
        orientation: exif::orientation(&directory),
        density: exif::density(&directory),
        xmp: bytes(XMP),
        iptc: directory.fields.get(&IPTC).map(|field| field.stored_bytes().into()),
        lossy: [OLD_JPEG, JPEG].contains(&layout.compression),
        ..Metadata::default()
    };
    metadata.colour.drop_unfit_profile(layout.photometric <= BLACK_IS_ZERO);
    let mut rest = exif::descriptive(directory);
    // Scientific programs describe the old arrays there, and would read the new ones by that.
    let is_shape = |text: &[u8]| [&b"{\"shape\""[..], b"ImageJ=", b"<?xml"].iter().any(|start| text.starts_with(start));
    rest.fields.retain(|&tag, field| tag != exif::DESCRIPTION || !is_shape(&field.bytes));
    metadata.exif = (!rest.fields.is_empty() || !rest.children.is_empty()).then(|| exif::serialise(&rest));
    metadata
}

fn decode(tiff: &mut Tiff, directory: &Directory) -> Result<Pixels> {
    let layout = tiff.layout();
    let size = check_size(layout.size.width, layout.size.height)?;
    let Layout { bits, sample_format, photometric, .. } = layout;
    if [YCBCR, LOG_L, LOG_LUV].contains(&photometric) || layout.compression == OLD_JPEG {
        let rgba: Vec<_> = tiff.read_rgba(size)?.into_iter().flat_map(u32::to_le_bytes).collect();
        let format = samples::format(size, if layout.samples < 3 { 1 } else { 3 }, 8);
        return Ok(Planes::deinterleave(format, 4, rgba.chunks_exact(size.width as usize * 4)).finish());
    }
    let colours = match photometric {
        WHITE_IS_ZERO | BLACK_IS_ZERO | PALETTE => 1,
        RGB | CIE_LAB | ICC_LAB => 3,
        INKS if directory.number(INK_SET).is_none_or(|set| set == 1.0) => 4,
        _ => return Err(Failure::unsupported(format_args!("its colours are of TIFF's kind {photometric}"))),
    };
    let is_readable = if sample_format == FLOAT { [16, 32, 64].contains(&bits) } else { (1..=32).contains(&bits) };
    if !is_readable || sample_format > FLOAT + 1 || usize::from(layout.samples) < colours {
        let samples = layout.samples;
        return Err(Failure::unsupported(format_args!(
            "it has {samples} samples of {bits} bits, of format {sample_format}"
        )));
    }
    // An extra sample that has no meaning given is a spot colour or a selection, unless a plain RGBA file says nothing.
    let extras: Vec<_> = directory.fields.get(&EXTRA_SAMPLES).into_iter().flat_map(Field::integers).collect();
    let alpha = match extras.iter().position(|kind| [PREMULTIPLIED, STRAIGHT].contains(kind)) {
        Some(extra) => Some((colours + extra, extras[extra] == PREMULTIPLIED)),
        None => (extras.is_empty() && usize::from(layout.samples) == colours + 1).then_some((colours, false)),
    };
    let alpha = alpha.filter(|(sample, _)| *sample < layout.samples.into());

    let palette: Vec<_> = directory.fields.get(&COLOUR_MAP).into_iter().flat_map(Field::integers).collect();
    if photometric == PALETTE && (bits > 16 || palette.len() != 3 << bits) {
        return Err(Failure::damaged("its palette is missing"));
    }
    // Some old writers fill only the low bytes.
    let palette_scale = if palette.iter().all(|&value| value < 256) { 257 } else { 1 };
    let icc = directory.fields.get(&ICC).filter(|_| photometric == INKS).map(|field| &field.bytes[..]);
    let inks = CmykConversion::new(icc)?;
    let channels = if photometric <= BLACK_IS_ZERO { 1 } else { 3 } + usize::from(alpha.is_some());
    let mut planes = Planes::new(samples::format(size, channels, if bits > 8 { 16 } else { 8 }));

    let wanted: Vec<usize> = (0..colours).chain(alpha.map(|(sample, _)| sample)).collect();
    let wide = |&sample: &u64| widened(sample, &layout);
    for top in (0..size.height).step_by(layout.block.height.max(1) as usize) {
        let band = Band::read(tiff, &layout, top, &wanted)?;
        for y in top..size.height.min(top.saturating_add(layout.block.height)) {
            let (row, y) = (band.row(y - top, &wanted), y as usize);
            let pixels = row.chunks_exact(wanted.len());
            let colour = pixels.clone().flat_map(|pixel| &pixel[..colours]);
            match photometric {
                WHITE_IS_ZERO => planes.set_row(0, y, colour.map(|sample| !wide(sample))),
                BLACK_IS_ZERO => planes.set_row(0, y, colour.map(wide)),
                RGB => planes.set_rgb_row(y, &colour.map(wide).collect::<Vec<_>>()),
                INKS => inks.set_row(&mut planes, y, &colour.map(wide).collect::<Vec<_>>())?,
                PALETTE => {
                    let entries =
                        colour.flat_map(|&index| [0, 1, 2].map(|plane| palette[(plane << bits) + index as usize]));
                    planes.set_rgb_row(y, &entries.map(|value| (value * palette_scale) as u16).collect::<Vec<_>>());
                }
                _ => {
                    let rgb = pixels.clone().flat_map(|pixel| colour::lab_to_rgb(lab(pixel, &layout)));
                    planes.set_rgb_row(y, &rgb.collect::<Vec<_>>());
                }
            }
            if alpha.is_some() {
                planes.set_row(channels - 1, y, pixels.map(|pixel| wide(&pixel[colours])));
            }
        }
    }
    if alpha.is_some_and(|(_, premultiplied)| premultiplied) {
        planes.unpremultiply();
    }
    Ok(planes.finish())
}

/// A stored sample in 16 bits. Floating point has black at 0 and white at 1.
fn widened(sample: u64, layout: &Layout) -> u16 {
    let peak = u64::MAX >> (64 - layout.bits);
    let float = match (layout.sample_format, layout.bits) {
        (FLOAT, 16) => half::f16::from_bits(sample as u16).to_f64(),
        (FLOAT, 32) => f32::from_bits(sample as u32).into(),
        (FLOAT, _) => f64::from_bits(sample),
        (SIGNED, bits) => return (((sample ^ 1 << (bits - 1)) * 65535 + peak / 2) / peak) as u16,
        _ => return ((sample * 65535 + peak / 2) / peak) as u16,
    };
    (float * 65535.0).round() as u16
}

fn lab(pixel: &[u64], layout: &Layout) -> [f32; 3] {
    if layout.sample_format == FLOAT && layout.bits == 32 {
        return [0, 1, 2].map(|sample| f32::from_bits(pixel[sample] as u32));
    }
    let (levels, half) = (2f32.powi(layout.bits.into()), 1 << (layout.bits - 1));
    // TIFF's own kind has a and b signed, and ICC's has them offset.
    let offset = |sample: u64| if layout.photometric == CIE_LAB { sample ^ half } else { sample };
    let [a, b] = [pixel[1], pixel[2]].map(|sample| offset(sample) as f32 * 256.0 / levels - 128.0);
    [pixel[0] as f32 * 100.0 / (levels - 1.0), a, b]
}

/// One strip, or one row of tiles, decompressed.
struct Band<'a> {
    layout: &'a Layout,
    /// From left to right: one block, or one for each wanted sample if the samples are stored apart.
    blocks: Vec<Vec<Vec<u8>>>,
    row_bytes: usize,
}

impl<'a> Band<'a> {
    fn read(tiff: &mut Tiff, layout: &'a Layout, top: u32, wanted: &[usize]) -> Result<Self> {
        let Layout { size, block, .. } = *layout;
        let samples = if layout.planar { 1 } else { layout.samples };
        let row_bytes = (u64::from(block.width) * u64::from(samples) * u64::from(layout.bits)).div_ceil(8);
        let rows = if layout.tiled { block.height } else { block.height.min(size.height - top) };
        let length = row_bytes.saturating_mul(rows.into());
        if length == 0 || length > MOST_BLOCK_BYTES {
            return Err(Failure::unsupported(format_args!("its tiles or strips are {block}")));
        }
        let planes = if layout.planar { wanted } else { &[0] };
        let mut read = |left: u32, plane: usize| {
            let mut bytes = vec![0; length as usize];
            let is_whole = tiff.read_block([left, top], plane as u16, &mut bytes)? == bytes.len();
            is_whole.then_some(bytes).ok_or_else(|| Failure::damaged("a tile or strip is too short"))
        };
        let columns = (0..size.width).step_by(block.width as usize);
        let blocks =
            columns.map(|left| planes.iter().map(|&plane| read(left, plane)).collect()).collect::<Result<_>>()?;
        Ok(Self { layout, blocks, row_bytes: row_bytes as usize })
    }

    /// The wanted samples of each pixel, as they are stored.
    fn row(&self, y: u32, wanted: &[usize]) -> Vec<u64> {
        let Layout { size, block, bits, samples, planar, .. } = *self.layout;
        let mut row = Vec::with_capacity(size.width as usize * wanted.len());
        for x in 0..size.width {
            let (blocks, x) = (&self.blocks[(x / block.width) as usize], (x % block.width) as usize);
            for (number, &sample) in wanted.iter().enumerate() {
                let (plane, index) = if planar { (number, x) } else { (0, x * usize::from(samples) + sample) };
                row.push(sample_at(&blocks[plane][y as usize * self.row_bytes..], index, bits.into()));
            }
        }
        row
    }
}

/// Whole bytes are in this machine's order; other samples are packed from the highest bit.
fn sample_at(row: &[u8], index: usize, bits: usize) -> u64 {
    let (start, end) = (index * bits, (index + 1) * bits);
    let bytes = row[start / 8..end.div_ceil(8)].iter();
    let append = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    if bits.is_multiple_of(8) && cfg!(target_endian = "little") {
        return bytes.rev().fold(0, append);
    }
    bytes.fold(0, append) >> (end.next_multiple_of(8) - end) & u64::MAX >> (64 - bits)
}

/// Makes one file of the encoder's TIFFs, each with its metadata. It gives the file's bytes in order, and holds
/// one page at a time.
pub struct TiffWriter {
    dialect: Dialect,
    /// What has not been given yet, because the next directory's offset must go into it at `link`.
    pending: Vec<u8>,
    link: usize,
    given: u64,
}

impl TiffWriter {
    /// It is a BigTIFF if its uncompressed pixels might not fit into a plain one.
    pub fn new(pixel_bytes: u64) -> Self {
        let dialect = Dialect { big: pixel_bytes > 7 << 29, big_endian: false };
        Self { dialect, pending: dialect.header(), link: dialect.word(), given: 0 }
    }

    pub fn add_page(&mut self, encoded: &[u8], metadata: &Metadata) -> Result<Vec<u8>> {
        let mut page = Directory::first(encoded).unwrap_or_default();
        let numbers = |tag| page.fields.get(&tag).into_iter().flat_map(Field::integers).map(|number| number as usize);
        let strips = numbers(STRIP_OFFSETS).zip(numbers(STRIP_BYTES));
        let strips: Option<Vec<_>> = strips.map(|(start, length)| encoded.get(start..)?.get(..length)).collect();
        let strips = strips.filter(|strips| !strips.is_empty()).ok_or(Failure::damaged("the encoder made no TIFF"))?;

        let base = self.given + self.pending.len() as u64;
        let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
        for strip in strips {
            offsets.push(base + bytes.len() as u64);
            bytes.extend(strip);
        }
        page.fields.insert(STRIP_OFFSETS, Field::offsets(offsets.into_iter(), self.dialect));
        describe(&mut page, metadata);
        let (offset, link) = page.append(&mut bytes, base, self.dialect);
        if !self.dialect.big && base + bytes.len() as u64 > u32::MAX.into() {
            return Err(Failure::unsupported("its pages pass TIFF's limit of 4 GB; write numbered pictures"));
        }
        self.dialect.set_offset(&mut self.pending, self.link, offset);
        (self.given, self.link) = (base, link);
        Ok(std::mem::replace(&mut self.pending, bytes))
    }

    pub fn finish(self) -> Vec<u8> {
        self.pending
    }
}

fn describe(page: &mut Directory, metadata: &Metadata) {
    page.fields.retain(|tag, _| *tag != SOFTWARE && !RESOLUTION.contains(tag));
    // FFmpeg gives Deflate its obsolete number.
    if page.number(COMPRESSION) == Some(32946.0) {
        page.fields.insert(COMPRESSION, Field::short(8));
    }
    let Directory { fields, children, .. } =
        exif::descriptive(metadata.exif.as_deref().and_then(exif::parse).unwrap_or_default());
    page.fields.extend(fields);
    page.children = children;
    if let Some(resolution) = metadata.density.or(metadata.aspect.map(|aspect| [aspect.den as f64, aspect.num as f64]))
    {
        exif::set_resolution(page, resolution, metadata.density.is_some());
    }
    let blocks = [
        (ICC, ifd::UNDEFINED, metadata.colour.icc.clone()),
        (XMP, ifd::BYTE, metadata.whole_xmp(true)),
        (IPTC, ifd::UNDEFINED, metadata.iptc.clone()),
    ];
    page.fields.extend(blocks.into_iter().filter_map(|(tag, kind, bytes)| Some((tag, Field::new(kind, &bytes?)))));
}

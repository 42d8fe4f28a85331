//! JPEG. FFmpeg decodes the usual kinds to their own planes, which the GPU converts; zune-jpeg decodes the rest.

use std::io::{BufRead, Cursor, Seek};

use img_parts::jpeg::markers::{APP0, APP1, APP2, APP13, COM};
use img_parts::jpeg::{Jpeg, JpegSegment};
use img_parts::{ImageEXIF, ImageICC};
use md5::{Digest, Md5};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::colour::{CmykConversion, Colour};
use super::metadata::{Metadata, Page};
use super::samples::{self, Planes};
use super::text::Text;
use super::{Bytes, Failure, File, Result, check_size, exif, other, xmp};
use crate::frame::{Format, MAX_SIDE, Pixels, Rational, Size};
use crate::media::av::sys::{AV_CODEC_ID_JPEGLS, AV_CODEC_ID_MJPEG};

const SEGMENT_BYTES: usize = 65533;
const JFIF: &[u8] = b"JFIF\0";
const EXIF: &[u8] = b"Exif\0\0";
const XMP: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const EXTENDED_XMP: &[u8] = b"http://ns.adobe.com/xmp/extension/\0";
const PHOTOSHOP: &[u8] = b"Photoshop 3.0\0";
/// Photoshop's resource for IPTC, with no name.
const IPTC: &[u8] = b"8BIM\x04\x04\0\0";

const PROGRESSIVE: u8 = 0xc2;
const LOSSLESS: u8 = 0xc3;
const JPEG_LS: u8 = 0xf7;

fn options() -> DecoderOptions {
    DecoderOptions::default().set_max_width(MAX_SIDE as usize).set_max_height(MAX_SIDE as usize)
}

pub fn header_format(file: impl BufRead + Seek) -> Option<Format> {
    let mut decoder = JpegDecoder::new_with_options(file, options());
    decoder.decode_headers().ok()?;
    let info = decoder.info()?;
    Some(samples::format(Size::new(info.width.into(), info.height.into()), if info.components == 1 { 1 } else { 3 }, 8))
}

pub fn open(bytes: Bytes) -> Result<File> {
    let jpeg = Jpeg::from_bytes(bytes.clone()).map_err(Failure::damaged)?;
    let is_frame = |marker| matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf | JPEG_LS);
    let frame = jpeg.segments().iter().find(|segment| is_frame(segment.marker()));
    let Some((process, &[_, tall, height, wide, width, components])) =
        frame.and_then(|frame| Some((frame.marker(), frame.contents().first_chunk()?)))
    else {
        return Err(Failure::damaged("it has no frame header"));
    };
    let [width, height] = [[wide, width], [tall, height]].map(|side| u32::from(u16::from_be_bytes(side)));
    if height == 0 || matches!(process, 0xc5..=0xc7 | 0xcd..=0xcf) {
        return Err(Failure::unsupported("it is a hierarchical JPEG, or gives its height only after its pixels"));
    }
    let size = check_size(width, height)?;
    // Huffman coding takes a bit or more for each block.
    if process <= LOSSLESS && size.pixels() / 64 / 8 > bytes.len() as u64 {
        return Err(Failure::damaged(format_args!("{} bytes cannot hold {size} pixels", bytes.len())));
    }
    // Any of its scans gives a whole picture, so only the end shows that the sharp ones are there.
    let headers = jpeg.segments().iter().map(JpegSegment::len).sum::<usize>();
    if process == PROGRESSIVE && memchr::memmem::find(&bytes[headers.min(bytes.len())..], b"\xff\xd9").is_none() {
        return Err(Failure::damaged("it stops before its last scan"));
    }
    let mut metadata = metadata(&jpeg);
    metadata.lossy = ![LOSSLESS, JPEG_LS].contains(&process);
    let inks = (components == 4).then(|| CmykConversion::new(metadata.colour.icc.take().as_deref())).transpose()?;
    metadata.colour.drop_unfit_profile(components == 1);
    let decode = move || match process {
        JPEG_LS => other::decode(AV_CODEC_ID_JPEGLS, &bytes).map(|(pixels, _)| pixels),
        ..=LOSSLESS if inks.is_none() => match other::decode(AV_CODEC_ID_MJPEG, &bytes) {
            // FFmpeg knows only the usual kinds of subsampling.
            Err(Failure::Unsupported(_)) => decode(&bytes, size, components, None),
            outcome => outcome.map(|(pixels, _)| pixels),
        },
        _ => decode(&bytes, size, components, inks.as_ref()),
    };
    Ok(File::still(Page { size, metadata }, decode))
}

fn decode(bytes: &[u8], size: Size, components: u8, inks: Option<&CmykConversion>) -> Result<Pixels> {
    let space = match components {
        1 => ColorSpace::Luma,
        3 => ColorSpace::RGB,
        4 => ColorSpace::CMYK,
        _ => return Err(Failure::unsupported(format_args!("it is a JPEG with {components} components"))),
    };
    let options = options().set_strict_mode(true).jpeg_set_out_colorspace(space);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
    decoder.decode_headers().map_err(Failure::unsupported)?;
    let decoded = decoder.decode().map_err(Failure::damaged)?;
    let rows = decoded.chunks_exact(size.width as usize * usize::from(components));
    let Some(inks) = inks else {
        return Ok(Planes::deinterleave(samples::format(size, components.into(), 8), components.into(), rows).finish());
    };
    let mut planes = Planes::new(Format::rgb(size, 8));
    for (y, row) in rows.take(size.height as usize).enumerate() {
        // Photoshop stores no ink as 255, and every writer follows it.
        let cmyk: Vec<_> = row.iter().map(|&sample| u16::from(!sample) * 257).collect();
        inks.set_row(&mut planes, y, &cmyk)?;
    }
    Ok(planes.finish())
}

/// The rest of each segment that begins so.
fn segments<'a>(jpeg: &'a Jpeg, marker: u8, start: &'a [u8]) -> impl Iterator<Item = Bytes> + 'a {
    let contents = jpeg.segments_by_marker(marker).map(JpegSegment::contents);
    contents.filter(move |contents| contents.starts_with(start)).map(|contents| contents.slice(start.len()..))
}

fn metadata(jpeg: &Jpeg) -> Metadata {
    let mut metadata = Metadata {
        colour: Colour { icc: jpeg.icc_profile(), ..Colour::default() },
        exif: jpeg.exif(),
        xmp: segments(jpeg, APP1, XMP).next(),
        iptc: iptc(&segments(jpeg, APP13, PHOTOSHOP).flatten().collect::<Vec<_>>()),
        texts: segments(jpeg, COM, b"").filter_map(|comment| text(&comment)).collect(),
        ..Metadata::default()
    };
    if let Some(name) = metadata.xmp.as_deref().and_then(xmp::extension_name) {
        // Each part has the whole's length and its own offset, big-endian, so the parts sort as bytes.
        let mut parts: Vec<_> = segments(jpeg, APP1, &[EXTENDED_XMP, name.as_bytes()].concat()).collect();
        parts.sort();
        let whole: Vec<u8> = parts.iter().filter_map(|part| part.get(8..)).flatten().copied().collect();
        metadata.extended_xmp = (!whole.is_empty()).then(|| whole.into());
    }
    if let Some(&[_, _, unit, a, b, c, d]) = segments(jpeg, APP0, JFIF).next().as_deref().and_then(<[u8]>::first_chunk)
    {
        let [across, down] = [[a, b], [c, d]].map(u16::from_be_bytes);
        match unit {
            _ if across == 0 || down == 0 => {}
            1 => metadata.density = Some([across, down].map(f64::from)),
            2 => metadata.density = Some([across, down].map(|dots| f64::from(dots) * 2.54)),
            _ => metadata.aspect = (across != down).then(|| Rational::new(across.into(), down.into())),
        }
    }
    metadata
}

fn iptc(resources: &[u8]) -> Option<Bytes> {
    let start = memchr::memmem::find(resources, IPTC)? + IPTC.len();
    let (length, rest) = resources[start..].split_first_chunk()?;
    rest.get(..u32::from_be_bytes(*length) as usize).map(Bytes::copy_from_slice)
}

/// `None` for FFmpeg's notes on the old bytes.
fn text(comment: &[u8]) -> Option<Text> {
    let latin1 = |_| comment.iter().copied().map(char::from).collect();
    let text = String::from_utf8(comment.to_vec()).unwrap_or_else(latin1).trim_end_matches('\0').to_owned();
    let is_stale = text.starts_with("Lavc") || text == "CS=ITU601";
    (!is_stale).then(|| Text { keyword: Text::COMMENT.into(), text, ..Text::default() })
}

pub fn with_metadata(encoded: Bytes, metadata: &Metadata) -> Result<Bytes> {
    let mut jpeg = Jpeg::from_bytes(encoded).map_err(Failure::damaged)?;
    let is_replaced = |segment: &JpegSegment| {
        [APP0, APP2].contains(&segment.marker()) || segment.marker() == COM && segment.contents().starts_with(b"Lavc")
    };
    jpeg.segments_mut().retain(|segment| !is_replaced(segment));
    let mut new = Vec::new();
    let mut add = |marker, parts: &[&[u8]]| new.push(JpegSegment::new_with_contents(marker, parts.concat().into()));

    let in_inches = metadata.density.map(|density| density.map(|dots| dots.round().max(1.0) as u16));
    let shape = metadata.aspect.map_or([1, 1], |aspect| [aspect.num as u16, aspect.den as u16]);
    let [across, down] = in_inches.unwrap_or(shape).map(u16::to_be_bytes);
    add(APP0, &[JFIF, &[1, 2, in_inches.is_some().into()], &across, &down, &[0, 0]]);
    if let Some(exif) = &metadata.exif {
        let too_long = || Failure::unsupported("its EXIF is longer than a JPEG holds; write a .png or .tif");
        add(APP1, &[EXIF, &exif::shortened(exif, SEGMENT_BYTES - EXIF.len()).ok_or_else(too_long)?]);
    }

    let is_comment = |text: &Text| text.keyword == Text::COMMENT && text.text.len() <= SEGMENT_BYTES;
    let (comments, texts): (Vec<_>, Vec<_>) = metadata.texts.iter().cloned().partition(is_comment);
    let (mut main, mut extension) = (xmp::merged(metadata.xmp.as_ref(), None, &texts), metadata.extended_xmp.clone());
    if main.as_ref().is_some_and(|main| main.len() > SEGMENT_BYTES - XMP.len()) {
        extension = xmp::merged(main.as_ref(), extension.as_deref(), &[]);
        main = extension.as_ref().map(|whole| xmp::pointing_to(&format!("{:X}", Md5::digest(whole))));
    }
    main.iter().for_each(|main| add(APP1, &[XMP, main]));
    if let Some((name, whole)) = main.as_deref().and_then(xmp::extension_name).zip(extension) {
        let room = SEGMENT_BYTES - EXTENDED_XMP.len() - 40;
        for (offset, part) in (0u32..).step_by(room).zip(whole.chunks(room)) {
            let length = (whole.len() as u32).to_be_bytes();
            add(APP1, &[EXTENDED_XMP, &name.as_bytes()[..name.len().min(32)], &length, &offset.to_be_bytes(), part]);
        }
    }
    if let Some(iptc) = &metadata.iptc {
        let resource = [IPTC, &(iptc.len() as u32).to_be_bytes(), iptc, &[0][..iptc.len() % 2]].concat();
        resource.chunks(SEGMENT_BYTES - PHOTOSHOP.len()).for_each(|part| add(APP13, &[PHOTOSHOP, part]));
    }
    comments.iter().for_each(|comment| add(COM, &[comment.text.as_bytes()]));
    jpeg.segments_mut().splice(0..0, new);
    jpeg.set_icc_profile(metadata.colour.icc.clone());
    Ok(jpeg.encoder().bytes())
}

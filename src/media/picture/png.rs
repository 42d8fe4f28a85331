//! PNG and APNG.

use std::io::{BufRead, Cursor, Seek};

use img_parts::ImageICC;
use img_parts::png::{Png, PngChunk};
use png::text_metadata::{EncodableTextChunk, ITXtChunk, TEXtChunk, ZTXtChunk};
use png::{BlendOp, ColorType, DisposeOp, FrameControl, Info, Reader, Transformations, Unit};

use super::colour::Colour;
use super::metadata::{Metadata, Page};
use super::samples::{self, Planes};
use super::text::Text;
use super::{Animation, Bytes, Failure, File, Result, check_size};
use crate::frame::{Format, Pixels, Rational, Size};

const XMP_KEYWORD: &str = "XML:com.adobe.xmp";
const INCHES_IN_A_METRE: f64 = 1.0 / 0.0254;
/// Deflate cannot pack more bytes than this into one.
const BEST_COMPRESSION: u64 = 1032;

const HDR_CHUNKS: [[u8; 4]; 2] = [*b"mDCV", *b"cLLI"];
const COLOUR_CHUNKS: [[u8; 4]; 5] = [*b"cICP", *b"iCCP", *b"sRGB", *b"gAMA", *b"cHRM"];

/// Gives 8 or 16 bits of grey or RGB, with `tRNS` as alpha.
fn reader<R: BufRead + Seek>(file: R) -> Result<Reader<R>> {
    let mut decoder = png::Decoder::new_with_limits(file, png::Limits { bytes: usize::MAX });
    decoder.set_transformations(Transformations::EXPAND);
    let header = decoder.read_header_info().map_err(Failure::damaged)?;
    check_size(header.width, header.height)?;
    decoder.read_info().map_err(Failure::damaged)
}

fn format<R: BufRead + Seek>(reader: &Reader<R>) -> Format {
    let (info, (colours, depth)) = (reader.info(), reader.output_color_type());
    samples::format(Size::new(info.width, info.height), colours.samples(), depth as u8)
}

pub fn header_format(file: impl BufRead + Seek) -> Option<Format> {
    reader(file).ok().as_ref().map(format)
}

pub fn open(bytes: Bytes) -> Result<File> {
    if bytes.get(12..16) == Some(b"CgBI") {
        return Err(Failure::unsupported("it is Apple's variant of PNG for iOS programs (CgBI)"));
    }
    let mut headers = reader(Cursor::new(bytes.clone()))?;
    let (format, info) = (format(&headers), headers.info());
    if format.size.pixels() * info.bits_per_pixel() as u64 / 8 > bytes.len() as u64 * BEST_COMPRESSION {
        return Err(Failure::damaged(format_args!("{} bytes cannot hold {} pixels", bytes.len(), format.size)));
    }
    // What stands for an animation in viewers that know none is no frame of it, unless it is described as one.
    let has_poster = info.frame_control.is_none();
    let animation = animation(&mut headers)?;
    // Metadata may follow the pixels. A file that lacks only its end is shown by every viewer.
    let _ = headers.finish();
    let mut metadata = metadata(headers.info());
    metadata.colour.drop_unfit_profile(format.colour_planes() == 1);
    if metadata.colour.cicp.is_some() {
        let chunks = Png::from_bytes(bytes.clone()).map(|png| png.chunks().clone()).unwrap_or_default();
        let hdr = chunks.iter().filter(|chunk| HDR_CHUNKS.contains(&chunk.kind()));
        metadata.hdr_chunks = hdr.map(|chunk| (chunk.kind(), chunk.contents().clone())).collect();
    }

    let mut reader = reader(Cursor::new(bytes))?;
    let Some(animation) = animation else {
        return Ok(File::still(Page { size: format.size, metadata }, move || {
            Ok(planar(&next_frame(&mut reader)?, format))
        }));
    };
    if has_poster {
        reader.next_frame_info().map_err(Failure::damaged)?;
    }
    let mut canvas = Canvas::new(format);
    let decode = move |_| {
        let frame = next_frame(&mut reader)?;
        let control = reader.info().frame_control.ok_or_else(|| Failure::damaged("a frame has no description"))?;
        Ok(canvas.draw(&frame, control))
    };
    Ok(File { pages: vec![Page { size: format.size, metadata }], animation: Some(animation), decode: Box::new(decode) })
}

/// Its pixels, little-endian and without padding.
fn next_frame(reader: &mut Reader<Cursor<Bytes>>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut bytes).map_err(Failure::damaged)?;
    bytes.truncate(frame.buffer_size());
    if frame.bit_depth == png::BitDepth::Sixteen {
        bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|sample| sample.reverse());
    }
    Ok(bytes)
}

fn planar(bytes: &[u8], format: Format) -> Pixels {
    Planes::deinterleave(format, format.planes(), bytes.chunks_exact(format.row_bytes(0) * format.planes())).finish()
}

/// Passes over the frames without decoding them.
fn animation(reader: &mut Reader<Cursor<Bytes>>) -> Result<Option<Animation>> {
    let info = reader.info();
    let Some(control) = info.animation_control else { return Ok(None) };
    let may_be_opaque = info.color_type == ColorType::Indexed;
    let mut frames: Vec<FrameControl> = info.frame_control.into_iter().collect();
    while frames.len() < control.num_frames as usize {
        frames.push(*reader.next_frame_info().map_err(Failure::damaged)?);
    }
    let seconds = |frame: &FrameControl| {
        f64::from(frame.delay_num) / if frame.delay_den == 0 { 100.0 } else { frame.delay_den.into() }
    };
    let durations = frames.iter().map(seconds).collect();
    Ok(Some(Animation { durations, plays: control.num_plays, may_be_opaque }))
}

/// What an animation shows so far.
struct Canvas {
    format: Format,
    bytes: Vec<u8>,
}

impl Canvas {
    fn new(format: Format) -> Self {
        Self { format, bytes: vec![0; format.row_bytes(0) * format.planes() * format.size.height as usize] }
    }

    /// Gives what is then shown. The decoder has checked that the frame lies inside.
    fn draw(&mut self, frame: &[u8], control: FrameControl) -> Pixels {
        let format = self.format;
        let pixel = format.planes() * format.sample_bytes();
        let rows = (control.y_offset..control.y_offset + control.height).map(|y| {
            let start = (y as usize * format.size.width as usize + control.x_offset as usize) * pixel;
            start..start + control.width as usize * pixel
        });
        let before = (control.dispose_op == DisposeOp::Previous).then(|| self.bytes.clone());
        for (row, new) in rows.clone().zip(frame.chunks_exact(control.width as usize * pixel)) {
            if control.blend_op == BlendOp::Over && format.alpha {
                let pairs = self.bytes[row].chunks_exact_mut(pixel).zip(new.chunks_exact(pixel));
                pairs.for_each(|(old, new)| blend(old, new, format.sample_bytes()));
            } else {
                self.bytes[row].copy_from_slice(new);
            }
        }
        let shown = planar(&self.bytes, format);
        if let Some(before) = before {
            self.bytes = before;
        } else if control.dispose_op == DisposeOp::Background {
            rows.for_each(|row| self.bytes[row].fill(0));
        }
        shown
    }
}

/// Lays one pixel with straight alpha over another.
fn blend(old: &mut [u8], new: &[u8], sample_bytes: usize) {
    let value = |sample: &[u8]| sample.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    let (alpha, peak) = (new.len() - sample_bytes, (1 << (8 * sample_bytes)) - 1);
    let over = value(&new[alpha..]) * peak;
    let under = value(&old[alpha..]) * (peak - value(&new[alpha..]));
    if over == 0 {
        return;
    }
    let total = over + under;
    for (old, new) in old[..alpha].chunks_exact_mut(sample_bytes).zip(new.chunks_exact(sample_bytes)) {
        let mixed = (value(new) * over + value(old) * under + total / 2) / total;
        old.copy_from_slice(&mixed.to_le_bytes()[..sample_bytes]);
    }
    old[alpha..].copy_from_slice(&((total + peak / 2) / peak).to_le_bytes()[..sample_bytes]);
}

fn metadata(info: &Info<'_>) -> Metadata {
    let chromaticities = info.chrm_chunk.map(|points| {
        let ([white, red, green, blue], scaled) =
            ([points.white, points.red, points.green, points.blue], png::ScaledFloat::into_scaled);
        [white.0, white.1, red.0, red.1, green.0, green.1, blue.0, blue.1].map(scaled)
    });
    let colour = Colour {
        cicp: info.coding_independent_code_points.map(|points| [points.color_primaries, points.transfer_function]),
        icc: info.icc_profile.as_deref().map(Bytes::copy_from_slice),
        rendering_intent: info.srgb.map(|intent| intent as u8),
        gamma: info.gama_chunk.map(png::ScaledFloat::into_scaled).filter(|&gamma| gamma > 0),
        chromaticities,
    };
    let text = |keyword: &str, text, compressed| Text { keyword: keyword.into(), text, compressed, translation: None };
    let plain = info.uncompressed_latin1_text.iter().map(|chunk| text(&chunk.keyword, chunk.text.clone(), false));
    let packed = info.compressed_latin1_text.iter();
    let packed = packed.filter_map(|chunk| Some(text(&chunk.keyword, chunk.get_text().ok()?, true)));
    let unicode = info.utf8_text.iter().filter_map(|chunk| {
        let translation = Some([chunk.language_tag.clone(), chunk.translated_keyword.clone()]);
        Some(Text { translation, ..text(&chunk.keyword, chunk.get_text().ok()?, chunk.compressed) })
    });
    let (xmp, texts): (Vec<_>, _) = plain.chain(packed).chain(unicode).partition(|text| text.keyword == XMP_KEYWORD);
    let pixels = info.pixel_dims.filter(|pixels| pixels.xppu > 0 && pixels.yppu > 0);
    let in_metres = pixels.filter(|pixels| pixels.unit == Unit::Meter);
    // A whole number of dots in an inch is stored rounded.
    let in_inches = |pixels: u32| match f64::from(pixels) / INCHES_IN_A_METRE {
        near if (near - near.round()).abs() < 0.026 && near > 1.0 => near.round(),
        exact => exact,
    };
    Metadata {
        colour,
        density: in_metres.map(|pixels| [pixels.xppu, pixels.yppu].map(in_inches)),
        // As FFmpeg means it, which is the one common writer of it; PNG's standard has it the other way up.
        aspect: pixels
            .filter(|pixels| in_metres.is_none() && pixels.xppu != pixels.yppu)
            .map(|pixels| Rational::new(pixels.xppu.into(), pixels.yppu.into())),
        exif: info.exif_metadata.as_deref().map(Bytes::copy_from_slice),
        xmp: xmp.into_iter().next().map(|xmp| xmp.text.into()),
        texts,
        ..Metadata::default()
    }
}

pub fn with_metadata(encoded: Bytes, metadata: &Metadata) -> Result<Bytes> {
    let mut png = Png::from_bytes(encoded).map_err(Failure::damaged)?;
    // The encoder's own are its guesses from a video's tags.
    let is_replaced = |kind| COLOUR_CHUNKS.contains(&kind) || kind == *b"pHYs";
    let has_light_levels = !metadata.hdr_chunks.is_empty();
    png.chunks_mut()
        .retain(|chunk| !(is_replaced(chunk.kind()) || has_light_levels && HDR_CHUNKS.contains(&chunk.kind())));

    let numbers = |numbers: &[u32]| numbers.iter().flat_map(|number| number.to_be_bytes()).collect::<Vec<u8>>();
    let colour = &metadata.colour;
    let in_metres = metadata.density.map(|density| density.map(|dots| (dots * INCHES_IN_A_METRE).round() as u32));
    let shape = metadata.aspect.map(|aspect| [aspect.num as u32, aspect.den as u32]);
    let pixels = in_metres.or(shape).map(|pixels| [numbers(&pixels), vec![in_metres.is_some().into()]].concat());
    let chunks = [
        (b"cICP", colour.cicp.map(|[primaries, transfer]| vec![primaries, transfer, 0, 1])),
        (b"sRGB", colour.rendering_intent.map(|intent| vec![intent])),
        (b"gAMA", colour.gamma.map(|gamma| numbers(&[gamma]))),
        (b"cHRM", colour.chromaticities.map(|points| numbers(&points))),
        (b"pHYs", pixels),
        (b"eXIf", metadata.exif.as_deref().map(<[u8]>::to_vec)),
    ];
    let chunks = chunks.into_iter().filter_map(|(kind, contents)| Some((*kind, Bytes::from(contents?))));
    let mut chunks: Vec<_> =
        chunks.chain(metadata.hdr_chunks.clone()).map(|(kind, contents)| PngChunk::new(kind, contents)).collect();
    let xmp = metadata.whole_xmp(false).map(|xmp| Text {
        keyword: XMP_KEYWORD.into(),
        text: String::from_utf8_lossy(&xmp).trim_end_matches('\0').into(),
        translation: Some(Default::default()),
        compressed: false,
    });
    for text in metadata.texts.iter().chain(&xmp) {
        chunks.push(text_chunk(text)?);
    }
    png.chunks_mut().splice(1..1, chunks);
    png.set_icc_profile(colour.icc.clone());
    Ok(png.encoder().bytes())
}

fn text_chunk(Text { keyword, text, translation, compressed }: &Text) -> Result<PngChunk> {
    let mut bytes = Vec::new();
    let is_latin1 = translation.is_none() && text.chars().all(|c| c <= '\u{ff}');
    let written = match (is_latin1, compressed) {
        (true, false) => TEXtChunk::new(keyword, text).encode(&mut bytes),
        (true, true) => ZTXtChunk::new(keyword, text).encode(&mut bytes),
        (false, _) => {
            let mut chunk = ITXtChunk::new(keyword, text);
            [chunk.language_tag, chunk.translated_keyword] = translation.clone().unwrap_or_default();
            chunk.compressed = *compressed;
            chunk.encode(&mut bytes)
        }
    };
    written.map_err(Failure::unsupported)?;
    PngChunk::from_bytes(&mut bytes.into()).map_err(Failure::damaged)
}

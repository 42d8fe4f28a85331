//! WebP, still and animated.

use std::io::{BufRead, Cursor, Seek};

use image_webp::{DecodingError, LoopCount, WebPDecoder};
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::WebP;

use super::colour::Colour;
use super::metadata::{Metadata, Page};
use super::samples::{self, Planes};
use super::{Animation, Bytes, Failure, File, Result, check_size};
use crate::frame::{Format, Size};

const HAS_PROFILE: u8 = 0x20;
const HAS_ALPHA: u8 = 0x10;
const HAS_EXIF: u8 = 0x08;
const HAS_XMP: u8 = 0x04;

/// Places in a frame's header.
const DURATION: usize = 12;
const FRAME_FLAGS: usize = 15;
const NO_BLENDING: u8 = 0x02;

fn failure(cause: DecodingError) -> Failure {
    match cause {
        DecodingError::UnsupportedFeature(_) | DecodingError::ImageTooLarge => Failure::unsupported(cause),
        _ => Failure::damaged(cause),
    }
}

fn format<R: BufRead + Seek>(decoder: &WebPDecoder<R>) -> Result<Format> {
    let (width, height) = decoder.dimensions();
    Ok(samples::format(check_size(width, height)?, 3 + usize::from(decoder.has_alpha()), 8))
}

pub fn header_format(file: impl BufRead + Seek) -> Option<Format> {
    format(&WebPDecoder::new(file).ok()?).ok()
}

pub fn open(bytes: Bytes) -> Result<File> {
    // The decoder takes a lossy picture's missing end for zeros.
    let webp = WebP::from_bytes(bytes.clone()).map_err(Failure::damaged)?;
    let chunk = |name: &[u8; 4]| webp.chunk_by_id(*name).and_then(|chunk| chunk.content().data().cloned());
    let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(failure)?;
    let format = format(&decoder)?;
    let mut colour = Colour { icc: chunk(b"ICCP"), ..Colour::default() };
    colour.drop_unfit_profile(false);
    let (exif, xmp, lossy) = (chunk(b"EXIF"), chunk(b"XMP "), decoder.is_lossy());
    let metadata = Metadata { colour, exif, xmp, lossy, ..Metadata::default() };

    let animation = decoder.is_animated().then(|| {
        let seconds = |frame: &RiffChunk| {
            let &[low, middle, high] = frame.content().data()?.get(DURATION..)?.first_chunk()?;
            Some(f64::from(u32::from_le_bytes([low, middle, high, 0])) / 1000.0)
        };
        let plays = if let LoopCount::Times(times) = decoder.loop_count() { times.get().into() } else { 0 };
        let durations = webp.chunks_by_id(*b"ANMF").filter_map(seconds).collect();
        Animation { durations, plays, may_be_opaque: true }
    });
    let decode = move |_| {
        let mut bytes = vec![0; decoder.output_buffer_size().unwrap_or(0)];
        let decoded = if decoder.is_animated() {
            decoder.read_frame(&mut bytes).map(drop)
        } else {
            decoder.read_image(&mut bytes)
        };
        decoded.map_err(failure)?;
        let rows = bytes.chunks_exact(format.row_bytes(0) * format.planes());
        Ok(Planes::deinterleave(format, format.planes(), rows).finish())
    };
    Ok(File { pages: vec![Page { size: format.size, metadata }], animation, decode: Box::new(decode) })
}

pub fn with_metadata(encoded: Bytes, size: Size, metadata: &Metadata) -> Result<Bytes> {
    let mut webp = WebP::from_bytes(encoded).map_err(Failure::damaged)?;
    let chunk = |name: &[u8; 4], bytes: Bytes| RiffChunk::new(*name, RiffContent::Data(bytes));
    let byte = |name: &[u8; 4], at: usize| webp.chunk_by_id(*name)?.content().data()?.get(at).copied();
    // A lossless picture says itself whether it has alpha, in the bit after its size.
    let extended = byte(b"VP8X", 0);
    let mut flags = extended.or(byte(b"VP8L", 4).map(|last| last & HAS_ALPHA)).unwrap_or(0);

    webp.remove_chunks_by_id(*b"VP8X");
    let chunks = webp.chunks_mut();
    // FFmpeg marks each frame to be laid over the last, which would show through where it is transparent.
    for frame in chunks.iter_mut().filter(|frame| frame.id() == *b"ANMF") {
        let mut bytes = frame.content().data().map(|bytes| bytes.to_vec()).unwrap_or_default();
        bytes.get_mut(FRAME_FLAGS).into_iter().for_each(|flags| *flags = NO_BLENDING);
        *frame = chunk(b"ANMF", bytes.into());
    }
    let additions = [
        (b"ICCP", HAS_PROFILE, metadata.colour.icc.clone()),
        (b"EXIF", HAS_EXIF, metadata.exif_with_density()),
        (b"XMP ", HAS_XMP, metadata.whole_xmp(true)),
    ];
    for (name, flag, bytes) in additions {
        let Some(bytes) = bytes else { continue };
        flags |= flag;
        chunks.insert(if flag == HAS_PROFILE { 0 } else { chunks.len() }, chunk(name, bytes));
    }
    if extended.is_some() || flags & !HAS_ALPHA != 0 {
        let [width, height] = [size.width, size.height].map(|side| (side - 1).to_le_bytes());
        chunks.insert(0, chunk(b"VP8X", [&[flags, 0, 0, 0], &width[..3], &height[..3]].concat().into()));
    }
    Ok(webp.encoder().bytes())
}

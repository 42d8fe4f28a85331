//! The formats that FFmpeg decodes: BMP, TGA, DDS, PNM, DPX, OpenEXR, JPEG 2000 and more.

use std::path::Path;

use super::colour::Colour;
use super::metadata::{Metadata, Page};
use super::samples::{self, Planes};
use super::{Bytes, Failure, File, Result, check_size};
use crate::frame::{Pixels, Rational};
use crate::media::av::sys::{
    AV_CODEC_ID_EXR, AV_CODEC_ID_MJPEG, AV_FRAME_DATA_ICC_PROFILE, AVCodecID, AVMEDIA_TYPE_VIDEO,
};
use crate::media::av::{self, Codec, Decoder, DecoderSettings, Demuxer, Packet, Parameters, Stream};
use crate::media::{names, planes};

/// The codec, if FFmpeg takes the file for a picture.
pub fn identify(path: &Path) -> Option<AVCodecID> {
    let demuxer = Demuxer::open(&av::file_url(path), &names::extension(path)).ok()?;
    let format = demuxer.format();
    let codec = demuxer.streams().first().filter(|_| format == "image2" || format.ends_with("_pipe"))?.codec();
    // For these it has gone by the name alone, or by a signature that is spoilt.
    let is_ours = ["png", "mjpeg", "tiff", "webp", "gif", "none"].contains(&&*av::codec_name(codec));
    (!is_ours).then_some(codec)
}

pub fn open(codec: AVCodecID, bytes: &[u8]) -> Result<File> {
    let (mut pixels, frame) = decode(codec, bytes)?;
    let icc = frame.side_data(AV_FRAME_DATA_ICC_PROFILE).map(Bytes::copy_from_slice);
    let is_exr = codec == AV_CODEC_ID_EXR;
    // OpenEXR holds linear light, multiplied by its alpha.
    let linear = is_exr.then(|| Colour { gamma: Some(100_000), ..Colour::default() });
    let mut colour =
        linear.unwrap_or_else(|| Colour::described(icc, frame.color_primaries.0 as u8, frame.color_trc.0 as u8));
    colour.drop_unfit_profile(pixels.format.colour_planes() == 1);
    if is_exr && pixels.format.alpha {
        let mut planes = Planes::new(pixels.format);
        for plane in 0..pixels.format.planes() {
            let rows = pixels.rows(plane).map(|row| samples::wide_row(row, pixels.format.depth));
            rows.enumerate().for_each(|(y, row)| planes.set_row(plane, y, row.into_iter()));
        }
        planes.unpremultiply();
        pixels = planes.finish();
    }
    let aspect = av::rational(frame.sample_aspect_ratio).filter(|aspect| aspect.num != aspect.den);
    let page = Page { size: pixels.format.size, metadata: Metadata { colour, aspect, ..Metadata::default() } };
    Ok(File::still(page, move || Ok(pixels.clone())))
}

/// Also gives the frame, for its tags.
pub fn decode(id: AVCodecID, bytes: &[u8]) -> Result<(Pixels, av::Frame)> {
    let name = av::codec_name(id);
    let codec =
        Codec::decoder(id).ok_or_else(|| Failure::unsupported(format_args!("this FFmpeg cannot decode {name}")))?;
    let stream = Stream::new(Parameters::new(AVMEDIA_TYPE_VIDEO, id), Rational::new(1, 1));
    let decode = || {
        // On one thread, what the decoder logs is this thread's to read.
        let mut decoder = Decoder::open(codec, &stream, DecoderSettings { strict: true, ..Default::default() })?;
        decoder.send_packet(&mut Packet::new(bytes)?, 0)?;
        // Decoders log some failures and go on, with a blank picture or part of one. JPEG's logs harmless things too.
        let is_overread = av::last_warnings().iter().any(|line| line.starts_with("overread "));
        if let Some(complaint) = av::last_error().filter(|_| id != AV_CODEC_ID_MJPEG) {
            return Err(av::Fault::new(complaint));
        }
        decoder.end_packets()?;
        decoder.receive_frame()?.filter(|_| !is_overread).ok_or_else(|| av::Fault::new("it stops early"))
    };
    let frame = decode().map_err(|fault| failure(id, &fault))?;
    check_size(frame.width as u32, frame.height as u32)?;
    // A palette always decodes with alpha.
    let opaque = frame.pixel_format().is_ok_and(av::PixelFormat::has_palette) && !planes::has_transparency(&frame);
    Ok((planes::read(frame.clone(), opaque).map_err(Failure::unsupported)?, frame))
}

/// FFmpeg has one error code for damage and for most of what it lacks, so its words decide. Only its JPEG decoder is
/// complete enough that an unexplained failure means damage.
fn failure(id: AVCodecID, fault: &av::Fault) -> Failure {
    let says = |words: &[&str]| words.iter().any(|word| fault.to_string().to_lowercase().contains(word));
    let is_damage = match id {
        AV_CODEC_ID_MJPEG => !says(&["implemented", "support", "unhandled", "unknown"]),
        _ => says(&["too small", "not enough", "overread", "truncated", "stops early", "ended", "shorter"]),
    };
    if is_damage {
        Failure::damaged(fault)
    } else {
        Failure::unsupported(format_args!("FFmpeg cannot decode it ({fault})"))
    }
}

//! VapourSynth's formats and colour properties as upframe's, and back.

use std::ffi::CStr;

use upframe::{Channels, FrameFormat, Layout, Plane, Sample};

use crate::host::ffi::{self, VideoFormat};
use crate::host::{Frame, Map, NewFrame, Result};

pub const ALPHA: &CStr = c"_Alpha";
/// 0 is full and 1 is limited, the reverse of H.273.
pub const RANGE: &CStr = c"_ColorRange";
const MATRIX: &CStr = c"_Matrix";
const PRIMARIES: &CStr = c"_Primaries";
const TRANSFER: &CStr = c"_Transfer";
const CHROMA_LOCATION: &CStr = c"_ChromaLocation";
const PIXEL_ASPECT: [&CStr; 2] = [c"_SARNum", c"_SARDen"];
const CONTENT_PEAK: &CStr = c"ContentLightLevelMax";
const DISPLAY_PEAK: &CStr = c"MasteringDisplayMaxLuminance";
/// What source filters tell of HDR.
const HDR: [&CStr; 8] = [
    CONTENT_PEAK,
    DISPLAY_PEAK,
    c"ContentLightLevelAverage",
    c"MasteringDisplayMinLuminance",
    c"MasteringDisplayPrimariesX",
    c"MasteringDisplayPrimariesY",
    c"MasteringDisplayWhitePointX",
    c"MasteringDisplayWhitePointY",
];

pub fn layout(format: VideoFormat) -> Result<Layout> {
    let channels = match (format.family, format.subsampling) {
        (ffi::GREY, _) => Channels::Grey,
        (ffi::RGB, _) => Channels::Rgb,
        (ffi::YUV, [across @ 0..=2, down @ 0..=2]) => Channels::Yuv { subsampling: [across as u8, down as u8] },
        _ => return Err("the format must be grey, RGB, or YUV with at least a quarter of the chroma each way".into()),
    };
    let sample = match (format.sample_type == ffi::FLOAT, format.bits) {
        (true, 16) => Sample::F16,
        (true, 32) => Sample::F32,
        (false, bits @ 8..=16) => Sample::Bits(bits as u8),
        (_, bits) => return Err(format!("samples must be 8 to 16 bits or float, not {bits}-bit integers").into()),
    };
    Ok(Layout::planar(channels, sample))
}

/// Two properties that make a fraction, if both are there and above 0.
pub fn fraction(properties: Map<'_>, keys: [&CStr; 2]) -> Option<(i64, i64)> {
    let [above, below] = keys.map(|key| properties.int(key).filter(|part| *part > 0));
    above.zip(below)
}

/// A source frame with its alpha and its description.
pub struct Picture<'a> {
    pub frame: &'a Frame,
    pub format: FrameFormat,
    alpha: Option<Frame>,
}

impl<'a> Picture<'a> {
    pub fn new(frame: &'a Frame) -> Result<Self> {
        let (shape, properties) = (frame.shape(), frame.properties());
        let alpha = properties.frame(ALPHA);
        if alpha.as_ref().is_some_and(|alpha| alpha.shape() != shape.alpha()) {
            return Err("_Alpha must be grey, with the size and the samples of its frame".into());
        }
        let mut format = FrameFormat::new(shape.width as u32, shape.height as u32, layout(shape.format)?);
        format.layout.alpha = alpha.is_some();

        let code = |key| properties.int(key).and_then(|code| u8::try_from(code).ok());
        let colour = &mut format.colour;
        [colour.primaries, colour.transfer] = [PRIMARIES, TRANSFER].map(code);
        // Filters that extract planes or convert to RGB may leave these behind.
        if shape.format.family == ffi::YUV {
            [colour.matrix, colour.chroma_location] = [MATRIX, CHROMA_LOCATION].map(code);
        }
        colour.full_range = code(RANGE).map(|range| range == 0);
        let content_peak = properties.int(CONTENT_PEAK).filter(|peak| *peak > 0).map(|peak| peak as f64);
        colour.peak =
            content_peak.or(properties.float(DISPLAY_PEAK)).filter(|peak| *peak > 0.0).map(|peak| peak as f32);
        if let Some((width, height)) = fraction(properties, PIXEL_ASPECT) {
            format.pixel_aspect = width.try_into().ok().zip(height.try_into().ok()).unwrap_or((1, 1));
        }
        Ok(Self { frame, format, alpha })
    }

    pub fn planes(&self) -> Vec<Plane<'_>> {
        self.frame.planes().chain(self.alpha.iter().flat_map(Frame::planes)).collect()
    }
}

/// Rewrites the properties that a frame took from its source.
pub fn describe(frame: &mut NewFrame, format: &FrameFormat, source: &Picture<'_>) {
    let colour = format.colour;
    let (matrix, chroma_location) = match format.layout.channels {
        Channels::Yuv { .. } => (colour.matrix, colour.chroma_location),
        Channels::Rgb => (Some(0), None),
        _ => (None, None),
    };
    let codes = [
        (MATRIX, matrix),
        (PRIMARIES, colour.primaries),
        (TRANSFER, colour.transfer),
        (CHROMA_LOCATION, chroma_location),
        (RANGE, colour.full_range.map(|is_full| u8::from(!is_full))),
    ];
    for (key, code) in codes {
        match code {
            Some(code) => frame.set(key, code),
            None => frame.remove(key),
        }
    }
    // PQ and HLG.
    let is_hdr = |format: &FrameFormat| matches!(format.colour.transfer, Some(16 | 18));
    if is_hdr(&source.format) && !is_hdr(format) {
        HDR.iter().for_each(|key| frame.remove(key));
    }
    if format.pixel_aspect != source.format.pixel_aspect {
        frame.set(PIXEL_ASPECT[0], format.pixel_aspect.0);
        frame.set(PIXEL_ASPECT[1], format.pixel_aspect.1);
    }
}

//! What says how an input's pixels are to be shown, and must reach the output.

use super::av::sys::*;
use super::av::{self, Frame, Stream};
use super::description;
use super::picture::{Bytes, Colour};
use crate::frame::Rational;

/// Static data that frames and streams both can carry, in the same form.
pub const CARRIED: [(AVFrameSideDataType, AVPacketSideDataType); 3] = [
    (AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, AV_PKT_DATA_MASTERING_DISPLAY_METADATA),
    (AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_CONTENT_LIGHT_LEVEL),
    (AV_FRAME_DATA_STEREO3D, AV_PKT_DATA_STEREO3D),
];

/// An input's tags, from its first frame or else its container.
#[derive(Clone)]
pub struct DisplayMetadata {
    pub primaries: AVColorPrimaries,
    pub transfer: AVColorTransferCharacteristic,
    pub space: AVColorSpace,
    /// The width of a pixel over its height.
    pub aspect: Rational,
    /// A video's lines, before any crop. They tell its television system.
    pub height: u32,
    /// In the order of [`CARRIED`].
    pub carried: [Option<Vec<u8>>; 3],
    /// It is a picture that has been through lossy compression.
    pub lossy: bool,
    /// A display matrix that is no quarter turn.
    pub oblique_matrix: Option<Vec<u8>>,
    /// What belongs to the old frames and cannot be kept.
    pub dropped: Vec<&'static str>,
}

impl Default for DisplayMetadata {
    fn default() -> Self {
        Self {
            primaries: AVCOL_PRI_UNSPECIFIED,
            transfer: AVCOL_TRC_UNSPECIFIED,
            space: AVCOL_SPC_UNSPECIFIED,
            aspect: Rational::new(1, 1),
            height: 0,
            carried: Default::default(),
            lossy: false,
            oblique_matrix: None,
            dropped: Vec::new(),
        }
    }
}

impl DisplayMetadata {
    pub fn new(stream: &Stream, frame: &Frame, aspect: Rational) -> Self {
        let (parameters, unknown) = (&stream.parameters, Self::default());
        let dropped = [
            ("Dolby Vision metadata", stream.side_data(AV_PKT_DATA_DOVI_CONF)),
            ("Dolby Vision metadata", frame.side_data(AV_FRAME_DATA_DOVI_RPU_BUFFER)),
            ("dynamic HDR10+ metadata", frame.side_data(AV_FRAME_DATA_DYNAMIC_HDR_PLUS)),
            ("dynamic HDR Vivid metadata", frame.side_data(AV_FRAME_DATA_DYNAMIC_HDR_VIVID)),
        ];
        let mut dropped: Vec<_> = dropped.iter().filter_map(|(what, data)| data.map(|_| *what)).collect();
        dropped.dedup();
        let carried =
            |(on_frame, on_stream)| frame.side_data(on_frame).or(stream.side_data(on_stream)).map(<[u8]>::to_vec);
        Self {
            primaries: first_known([frame.color_primaries, parameters.color_primaries], unknown.primaries),
            transfer: first_known([frame.color_trc, parameters.color_trc], unknown.transfer),
            space: frame.colorspace,
            aspect,
            height: frame.size().height,
            carried: CARRIED.map(carried),
            lossy: false,
            oblique_matrix: None,
            dropped,
        }
    }

    /// FFmpeg's own numbers, which follow those of H.273, become its last reserved one.
    pub fn colour(&self) -> description::Colour {
        let [matrix, primaries, transfer] =
            [self.space.0, self.primaries.0, self.transfer.0].map(|code| Some(u8::try_from(code).unwrap_or(u8::MAX)));
        description::Colour { matrix, primaries, transfer, peak: self.peak(), ..Default::default() }
    }

    /// Takes the matrix, primaries and transfer, where they differ from [`Self::colour`].
    pub fn set_colour(&mut self, new: description::Colour) {
        let old = self.colour();
        let tags = [
            (&mut self.space.0, old.matrix, new.matrix),
            (&mut self.primaries.0, old.primaries, new.primaries),
            (&mut self.transfer.0, old.transfer, new.transfer),
        ];
        for (tag, _, new) in tags.into_iter().filter(|(_, old, new)| old != new) {
            *tag = new.unwrap_or(description::UNSPECIFIED).into();
        }
    }

    pub fn is_hdr(&self) -> bool {
        self.colour().is_hdr()
    }

    /// The brightest pixel's light in cd/m², or else the most that the mastering display gave.
    pub fn peak(&self) -> Option<f32> {
        let content = self.carried[1].as_ref().and_then(|bytes| integers(bytes).first().copied());
        let mastering = self.carried[0].as_ref().and_then(|bytes| match *integers(bytes).get(18..22)? {
            [num, den, _, has_luminance] if has_luminance != 0 && den > 0 => Some(num / den),
            _ => None,
        });
        [content, mastering].into_iter().flatten().find(|peak| (100..=10_000).contains(peak)).map(|peak| peak as f32)
    }

    /// For frames that are made BT.709 and SDR.
    pub fn convert_to_bt709(&mut self) {
        self.set_colour(self.colour().made_bt709());
        self.carried[..2].fill(None);
        self.dropped.clear();
    }

    /// Takes its primaries and transfer from a picture's description.
    pub fn describe_as(&mut self, colour: &Colour) {
        let [primaries, transfer] = colour.code_points().unwrap_or([2, 2]);
        let tags = av::ColourTags::from_code_points(primaries, transfer);
        (self.primaries, self.transfer) = (tags.primaries, tags.transfer);
    }

    /// The mastering display, as x264, x265 and SVT-AV1 spell it, with chromaticities and
    /// luminances multiplied by these.
    pub fn mastering_display(&self, chromaticity: f64, luminance: f64) -> Option<String> {
        // Ten fractions (red, green, blue, white, least and most light), then two flags.
        let numbers = integers(self.carried[0].as_ref()?);
        if numbers.get(20..22)?.contains(&0) {
            return None;
        }
        let value = |index: usize, scale: f64| {
            let value = f64::from(numbers[index * 2]) / f64::from(numbers[index * 2 + 1].max(1)) * scale;
            if scale == 1.0 { value } else { value.round() }
        };
        let point =
            |index: usize| format!("({},{})", value(index * 2, chromaticity), value(index * 2 + 1, chromaticity));
        let [red, green, blue, white] = [0, 1, 2, 3].map(point);
        Some(format!("G{green}B{blue}R{red}WP{white}L({},{})", value(9, luminance), value(8, luminance)))
    }

    /// The brightest pixel and the brightest frame, as `1000,400`.
    pub fn light_level(&self) -> Option<String> {
        let [pixel, frame] = *integers(self.carried[1].as_ref()?).first_chunk()?;
        Some(format!("{pixel},{frame}"))
    }
}

/// A video's colours, as a picture would describe them.
pub fn colour(display: &DisplayMetadata, stream: &Stream, frame: &Frame) -> Colour {
    let icc = frame.side_data(AV_FRAME_DATA_ICC_PROFILE);
    let icc = icc.or(stream.side_data(AV_PKT_DATA_ICC_PROFILE)).map(Bytes::copy_from_slice);
    // Players go by the tags where there are any.
    let is_tagged = display.primaries != AVCOL_PRI_UNSPECIFIED;
    let mut colour = Colour::described(icc.filter(|_| !is_tagged), display.primaries.0 as u8, display.transfer.0 as u8);
    colour.drop_unfit_profile(frame.pixel_format().is_ok_and(av::PixelFormat::is_grey));
    colour
}

/// Whether it is Dolby Vision with no HDR10, HLG or SDR picture under it: profile 5 and its kin in other codecs.
pub fn needs_dolby_vision(stream: &Stream, frame: &Frame) -> bool {
    // The bytes of `AVDOVIDecoderConfigurationRecord`.
    if let Some([_, _, profile, _, _, _, _, compatible, ..]) = stream.side_data(AV_PKT_DATA_DOVI_CONF) {
        return *profile == 5 || *profile >= 10 && *compatible == 0;
    }
    // `AVDOVIMetadata` begins with the offset of its header, which has the RPU's profile and the full-range flag.
    let metadata = frame.side_data(AV_FRAME_DATA_DOVI_METADATA);
    let header = metadata.and_then(|bytes| bytes.get(usize::from_ne_bytes(*bytes.first_chunk()?)..));
    matches!(header, Some([_, _, _, _, 0, _, _, _, _, _, 1, ..]))
}

fn first_known<T: Copy + PartialEq>(tags: [T; 2], unknown: T) -> T {
    tags.into_iter().find(|&tag| tag != unknown).unwrap_or(unknown)
}

fn integers(bytes: &[u8]) -> Vec<i32> {
    bytes.as_chunks().0.iter().copied().map(i32::from_ne_bytes).collect()
}

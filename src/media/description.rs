//! What a video's colour tags mean, what players assume without them, and what an output's should be. Files and
//! frames in memory follow these same rules.

use super::options::{OutputColour, OutputOptions};
use super::primaries::{BT709, to_bt709};
use crate::error::{Result, bail, ensure};
use crate::frame::Siting::{self, Centre, First, Last, Spread};
use crate::frame::{Channels, Format, Light, Matrix, Size, Transfer};

// Code points of ITU-T H.273.
pub const UNSPECIFIED: u8 = 2;
const SRGB: u8 = 13;
const PQ: u8 = 16;
const HLG: u8 = 18;
const MATRICES: [(u8, Matrix); 7] = [
    (1, Matrix::Bt709),
    (6, Matrix::Bt601),
    (5, Matrix::Bt601),
    (4, Matrix::Fcc),
    (7, Matrix::Smpte240m),
    (8, Matrix::YCgCo),
    (9, Matrix::Bt2020),
];
const LOCATIONS: [[Siting; 2]; 6] = [LEFT, [Centre; 2], [First; 2], [Centre, First], [First, Last], [Centre, Last]];

/// Where most video has its chroma.
pub const LEFT: [Siting; 2] = [First, Centre];

/// What most HDR is mastered for, in cd/m².
const USUAL_PEAK: f32 = 1000.0;

/// What a frame's samples mean. The numbers are the code points of ITU-T H.273, as FFmpeg and VapourSynth have them.
/// For `None`, or for 2, which is "unspecified", upframe assumes what a player would.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Colour {
    /// 1 is BT.709, 6 is BT.601, and 9 is BT.2020. Without one, HD is BT.709 and SD is BT.601.
    pub matrix: Option<u8>,
    /// 1 is BT.709, and 9 is BT.2020.
    pub primaries: Option<u8>,
    /// 1 is BT.709, 13 is sRGB, 16 is PQ, and 18 is HLG.
    pub transfer: Option<u8>,
    /// Without it, YUV is limited, and RGB and grey are full. It means nothing to floats.
    pub full_range: Option<bool>,
    /// From 0 to 5: left, centre, top left, top, bottom left or bottom. Here 2 is a place like the others.
    pub chroma_location: Option<u8>,
    /// The brightest light of PQ video in cd/m², for tone mapping.
    pub peak: Option<f32>,
}

impl Colour {
    pub(crate) fn is_hdr(&self) -> bool {
        matches!(self.transfer, Some(PQ | HLG))
    }

    /// How a player would read YUV of this size.
    pub(crate) fn yuv(&self, size: Size, subsampling: [u8; 2]) -> Channels {
        let tagged = self.chroma_location.and_then(|location| LOCATIONS.get(usize::from(location)).copied());
        let matrix = self.matrix.and_then(matrix).unwrap_or(guess_matrix(size));
        Channels::Yuv { matrix, subsampling, siting: tagged.unwrap_or(guess_siting(size, subsampling)) }
    }

    /// With what players assume for missing primaries and transfer. `height` is the video's, before any crop.
    pub(crate) fn assumed(self, channels: Channels, height: u32) -> Self {
        let primaries = match (channels, height) {
            (Channels::Yuv { matrix: Matrix::Bt2020, .. }, _) => 9,
            (Channels::Yuv { matrix: Matrix::Bt601, .. }, 576) => 5,
            (Channels::Yuv { matrix: Matrix::Bt601, .. }, 480 | 486) => 6,
            _ => BT709,
        };
        let transfer = if channels == Channels::Rgb { SRGB } else { BT709 };
        let or = |own: Option<u8>, usual| own.filter(|&code| code != UNSPECIFIED).or(Some(usual));
        Self { primaries: or(self.primaries, primaries), transfer: or(self.transfer, transfer), ..self }
    }

    /// The conversion to BT.709 that is needed: of HDR if it may be tone-mapped, and of other `primaries` if that is
    /// asked for.
    pub(crate) fn light(
        &self,
        channels: Channels,
        height: u32,
        tonemap: bool,
        primaries: bool,
    ) -> Result<Option<Light>> {
        let matrix = self.assumed(channels, height).primaries.and_then(to_bt709);
        if self.is_hdr() {
            ensure!(tonemap || !primaries, Usage, "is HDR, which --colour bt709 cannot hold; add --tonemap");
            let peak = self.peak.filter(|peak| (100.0..=10_000.0).contains(peak)).unwrap_or(USUAL_PEAK);
            let transfer = if self.transfer == Some(PQ) { Transfer::Pq { peak } } else { Transfer::Hlg };
            let to_bt709 = matrix.unwrap_or([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
            return Ok(tonemap.then_some(Light { transfer, to_bt709 }));
        }
        let Some(to_bt709) = matrix.filter(|_| primaries) else { return Ok(None) };
        let transfer = match self.transfer {
            Some(SRGB) => Transfer::Srgb,
            Some(4) => Transfer::Gamma(2.2),
            Some(5) => Transfer::Gamma(2.8),
            Some(8) => Transfer::Gamma(1.0),
            // The two logarithmic ones, and digital cinema's.
            Some(9 | 10 | 17) => bail!(Usage, "its transfer function is not one that can be converted to BT.709"),
            _ => Transfer::Gamma(2.4),
        };
        Ok(Some(Light { transfer, to_bt709 }))
    }

    /// After the conversion that [`Self::light`] gives.
    pub(crate) fn made_bt709(self) -> Self {
        // BT.601 and BT.2020 have numbers of their own for BT.709's curve.
        let is_replaced = self.is_hdr() || matches!(self.transfer, Some(6 | 14 | 15));
        let transfer = if is_replaced { Some(BT709) } else { self.transfer };
        Self { primaries: Some(BT709), transfer, peak: None, ..self }
    }

    /// The matrix to convert to, if any. Televisions take HD for BT.709, whatever its tags say.
    pub(crate) fn wanted_matrix(&self, source: Format, size: Size, options: &OutputOptions) -> Option<Matrix> {
        let is_hd = |size| guess_matrix(size) == Matrix::Bt709;
        let is_wanted = match (options.colour, source.channels) {
            (OutputColour::Bt709, _) => true,
            (_, Channels::Yuv { matrix: Matrix::Bt2020, .. }) => options.tonemap && self.primaries == Some(BT709),
            (OutputColour::Auto, Channels::Yuv { matrix: Matrix::Bt601 | Matrix::Fcc, .. }) => {
                is_hd(size) && !is_hd(source.size)
            }
            _ => false,
        };
        is_wanted.then_some(Matrix::Bt709)
    }

    /// With the matrix and chroma location of these channels. Its own number stays if that means the same matrix.
    pub(crate) fn with_channels(self, channels: Channels) -> Self {
        let (matrix, chroma_location) = match channels {
            Channels::Yuv { matrix: used, subsampling, siting } => (
                self.matrix.filter(|&own| matrix(own) == Some(used)).or(Some(matrix_code(used))),
                (0..).zip(LOCATIONS).find(|(_, known)| *known == siting && subsampling != [0, 0]).map(|(code, _)| code),
            ),
            Channels::Rgb | Channels::WideRgb => (Some(0), None),
            Channels::Grey => (None, None),
        };
        Self { matrix, chroma_location, ..self }
    }
}

/// The matrix that a tag names. For those that are no plain matrix it is the nearest one: what
/// goes in and comes out through the same matrix keeps its meaning.
fn matrix(code: u8) -> Option<Matrix> {
    let listed = MATRICES.into_iter().find(|(known, _)| *known == code);
    listed.map(|(_, matrix)| matrix).or((code > 3).then_some(Matrix::Bt2020))
}

pub fn matrix_code(matrix: Matrix) -> u8 {
    MATRICES.into_iter().find(|(_, known)| *known == matrix).map_or(UNSPECIFIED, |(code, _)| code)
}

/// What players assume without a tag.
pub fn guess_matrix(size: Size) -> Matrix {
    if size.width >= 1280 || size.height > 576 { Matrix::Bt709 } else { Matrix::Bt601 }
}

/// Video standards know only whole chroma samples of at most two pixels. Anything else that has
/// no tag was most likely made by FFmpeg's scaler, and will be read by it.
fn guess_siting(size: Size, subsampling: [u8; 2]) -> [Siting; 2] {
    let is_standard =
        |axis: usize| subsampling[axis] <= 1 && [size.width, size.height][axis].is_multiple_of(1 << subsampling[axis]);
    if is_standard(0) && is_standard(1) { LEFT } else { [Spread; 2] }
}

//! What a picture's values mean, and converting them to sRGB for outputs that cannot say so.

use std::sync::Arc;

use moxcms::{
    Chromaticity, ColorPrimaries, ColorProfile, DataColorSpace, Layout, ToneReprCurve, TransferCharacteristics,
    Transform16BitExecutor, TransformOptions,
};

use super::samples::{self, Planes};
use super::{Bytes, Failure, Result};
use crate::frame::{Channels, Format, Pixels};
use crate::media::av::{self, Graph};
use crate::media::primaries::chromaticities;
use crate::media::{colour, planes};

// Code points of ITU-T H.273.
const BT709: u8 = 1;
const UNSPECIFIED: u8 = 2;
const SRGB: u8 = 13;
const PQ: u8 = 16;
const HLG: u8 = 18;
/// Those of SDR video, which every viewer shows as it shows sRGB.
const PLAIN_PRIMARIES: [u8; 5] = [BT709, UNSPECIFIED, 5, 6, 7];
const PLAIN_TRANSFERS: [u8; 8] = [BT709, UNSPECIFIED, 4, 6, 7, SRGB, 14, 15];

/// The white of HDR's graphics, in cd/m² (ITU-R BT.2408).
const HDR_WHITE: f64 = 203.0;
/// HDR is kept as it is up to this share of white, and compressed above it.
const KNEE: f64 = 0.6;

/// The ways in which a file may describe its colours. The first that is there counts; with none, they are sRGB.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Colour {
    /// Primaries and transfer, as code points of ITU-T H.273.
    pub cicp: Option<[u8; 2]>,
    pub icc: Option<Bytes>,
    /// PNG's `sRGB` chunk.
    pub rendering_intent: Option<u8>,
    /// PNG's, times 100,000: samples are the light to this power.
    pub gamma: Option<u32>,
    /// PNG's, times 100,000: x and y of white, red, green and blue.
    pub chromaticities: Option<[u32; 8]>,
}

/// Which descriptions an output can carry.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColourSupport {
    pub cicp: bool,
    /// The code points that players heed.
    pub video_tags: bool,
    pub gamma: bool,
    pub rgb_profile: bool,
    pub grey_profile: bool,
}

impl Colour {
    /// With a profile if there is one, and else with code points that say more than "sRGB".
    pub fn described(icc: Option<Bytes>, primaries: u8, transfer: u8) -> Self {
        let is_plain = PLAIN_PRIMARIES.contains(&primaries) && PLAIN_TRANSFERS.contains(&transfer);
        let known = |point: u8, usual: u8| if [0, UNSPECIFIED, 3].contains(&point) { usual } else { point };
        let cicp = (icc.is_none() && !is_plain).then(|| [known(primaries, BT709), known(transfer, SRGB)]);
        Self { cicp, icc, ..Self::default() }
    }

    /// The code points that mean the same, if there are any.
    pub fn code_points(&self) -> Option<[u8; 2]> {
        if self.cicp.is_some() || self.icc.is_some() {
            return self.cicp;
        }
        if self.rendering_intent.is_some() {
            return Some([UNSPECIFIED; 2]);
        }
        let transfer = match self.gamma {
            None | Some(45_000..=46_000) => UNSPECIFIED,
            // What FFmpeg writes for frames of BT.709 video.
            Some(50_900..=51_100) => BT709,
            Some(_) => return None,
        };
        let Some(own) = self.chromaticities else { return Some([UNSPECIFIED, transfer]) };
        let matches = |&point: &u8| {
            let known = chromaticities(point).into_iter().flatten().flat_map(|point| [point.x, point.y]);
            known.zip(own).filter(|(known, own)| (known * 1e5 - *own as f32).abs() < 200.0).count() == 8
        };
        [BT709, 5, 6, 9, 12].into_iter().find(matches).map(|primaries| [primaries, transfer])
    }

    /// Whether pixels with this description can go into such an output unchanged.
    pub fn suits(&self, holds: ColourSupport) -> bool {
        let is_plain = |[primaries, transfer]: [u8; 2]| {
            PLAIN_PRIMARIES.contains(&primaries) && PLAIN_TRANSFERS.contains(&transfer)
        };
        match (self.code_points(), &self.icc) {
            (Some(points), _) if is_plain(points) || holds.cicp => true,
            (Some([_, transfer]), _) => {
                holds.video_tags && (PLAIN_TRANSFERS.contains(&transfer) || [PQ, HLG].contains(&transfer))
            }
            (None, Some(icc)) if is_grey(icc) => holds.grey_profile,
            (None, Some(_)) => holds.rgb_profile,
            (None, None) => holds.gamma,
        }
    }

    /// What such an output says of them, once they have been converted if they must be.
    pub fn kept(&self, holds: ColourSupport) -> Self {
        if self.suits(holds) { self.clone() } else { Self::default() }
    }

    /// Viewers ignore a profile that is for other channels than the picture has.
    pub fn drop_unfit_profile(&mut self, grey: bool) {
        self.icc.take_if(|icc| is_grey(icc) != grey || matches!(icc.get(16..20), Some(b"CMYK" | b"Lab ")));
    }

    /// `None` for a profile that cannot be parsed, which viewers ignore.
    fn profile(&self) -> Result<Option<ColorProfile>> {
        if let (None, Some(icc)) = (self.cicp, &self.icc) {
            return Ok(ColorProfile::new_from_slice(icc).ok());
        }
        let mut profile = ColorProfile::new_srgb();
        profile.cicp = None;
        let (points, curve) = match self.cicp {
            Some([primaries, transfer]) => {
                let unknown = || Failure::unsupported(format_args!("its colours are CICP {primaries}/{transfer}"));
                let curve = (!PLAIN_TRANSFERS.contains(&transfer)).then(|| curve(transfer).ok_or_else(unknown));
                (chromaticities(primaries), curve.transpose()?)
            }
            None => {
                let point = |[x, y]: [u32; 2]| Chromaticity { x: x as f32 / 1e5, y: y as f32 / 1e5 };
                let points = self.chromaticities.map(|own| [0, 2, 4, 6].map(|at| point([own[at], own[at + 1]])));
                let points = points.filter(|points| points.iter().all(|point| point.y > 0.0));
                (points, self.gamma.map(|gamma| ToneReprCurve::Parametric(vec![1e5 / gamma as f32])))
            }
        };
        if let Some([white, red, green, blue]) = points {
            profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
        }
        if curve.is_some() {
            (profile.red_trc, profile.green_trc, profile.blue_trc) = (curve.clone(), curve.clone(), curve);
        }
        Ok(Some(profile))
    }
}

fn is_grey(icc: &[u8]) -> bool {
    icc.get(16..20) == Some(b"GRAY")
}

/// From samples to the light of an SDR display.
fn curve(transfer: u8) -> Option<ToneReprCurve> {
    let candelas: fn(f64) -> f64 = match transfer {
        PQ => |sample| {
            let power = sample.powf(1.0 / 78.84375);
            1e4 * ((power - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * power)).powf(1.0 / 0.1593017578125)
        },
        // On a display of 1000 cd/m², with its gamma applied to each channel.
        HLG => |sample| {
            let high = (((sample - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12.0;
            1e3 * if sample <= 0.5 { sample * sample / 3.0 } else { high }.powf(1.2)
        },
        _ => return TransferCharacteristics::try_from(transfer).ok()?.try_into().ok(),
    };
    let shown = |step: u16| {
        let light = candelas(f64::from(step) / 4095.0) / HDR_WHITE;
        let excess = (light - KNEE).max(0.0);
        ((light.min(KNEE) + (1.0 - KNEE) * excess / (excess + 1.0 - KNEE)) * 65535.0).round() as u16
    };
    Some(ToneReprCurve::Lut((0..4096).map(shown).collect()))
}

fn to_srgb(profile: &ColorProfile, layout: Layout) -> Result<Arc<Transform16BitExecutor>> {
    let options = TransformOptions { prefer_fixed_point: false, ..TransformOptions::default() };
    profile.create_transform_16bit(layout, &ColorProfile::new_srgb(), Layout::Rgb, options).map_err(unusable)
}

fn unusable(cause: moxcms::CmsError) -> Failure {
    Failure::unsupported(format_args!("its colour profile cannot be applied ({cause})"))
}

/// Converts pixels of one description to sRGB.
#[derive(Clone)]
pub struct Conversion {
    transform: Arc<Transform16BitExecutor>,
    /// 1 for a grey profile, else 3.
    channels: usize,
}

impl Conversion {
    /// `None` if no pixel would change by more than a level, as with the many spellings of sRGB.
    pub fn new(colour: &Colour) -> Result<Option<Self>> {
        let Some(profile) = colour.profile()? else { return Ok(None) };
        let (layout, channels) =
            if profile.color_space == DataColorSpace::Gray { (Layout::Gray, 1) } else { (Layout::Rgb, 3) };
        let conversion = Self { transform: to_srgb(&profile, layout)?, channels };
        // Near black, profiles of sRGB differ by rounding that nobody sees.
        let levels = [40, 90, 160, 255].map(|level| level * 257);
        let grid = (0..64).flat_map(|cell| [cell % 4, cell / 4 % 4, cell / 16].map(|level| levels[level]));
        let grid: Vec<u16> = grid.take(64 * channels).collect();
        let converted = conversion.row(&grid)?;
        let changes =
            grid.iter().zip(converted.iter().step_by(3 / channels)).any(|(old, new)| old.abs_diff(*new) > 400);
        Ok(changes.then_some(conversion))
    }

    fn row(&self, samples: &[u16]) -> Result<Vec<u16>> {
        let mut rgb = vec![0; samples.len() / self.channels * 3];
        self.transform.transform(samples, &mut rgb).map_err(unusable)?;
        Ok(rgb)
    }

    /// Gives full-range RGB or grey, of the same depth and alpha.
    pub fn apply(&self, pixels: &Pixels) -> Result<Pixels> {
        let old = pixels.format;
        let source = match old.channels {
            Channels::Rgb | Channels::Grey if old.full_range => pixels.clone(),
            _ => to_rgb(pixels).map_err(Failure::unsupported)?,
        };
        let channels = if old.channels == Channels::Grey { Channels::Grey } else { Channels::Rgb };
        let mut planes = Planes::new(Format { channels, full_range: true, ..old });
        let last = source.format.colour_planes() - 1;
        let mut rows: Vec<_> = (0..self.channels).map(|plane| source.rows(plane.min(last))).collect();
        for y in 0..old.size.height as usize {
            let wide =
                rows.iter_mut().filter_map(Iterator::next).map(|row| samples::wide_row(row, source.format.depth));
            let wide: Vec<_> = wide.collect();
            let row: Vec<_> = (0..wide[0].len()).flat_map(|x| wide.iter().map(move |plane| plane[x])).collect();
            planes.set_rgb_row(y, &self.row(&row)?);
        }
        if old.alpha {
            for (y, row) in pixels.rows(old.colour_planes()).enumerate() {
                planes.set_row(planes.format.colour_planes(), y, samples::wide_row(row, old.depth).into_iter());
            }
        }
        Ok(planes.finish())
    }
}

/// The colour planes as 16-bit RGB.
fn to_rgb(pixels: &Pixels) -> av::Result<Pixels> {
    let format = pixels.format;
    let mut frame = planes::pack(pixels, planes::plain_format(format)?)?;
    if let Channels::Yuv { matrix, .. } = format.channels {
        frame.set_colour_tags(av::ColourTags { space: colour::space(matrix), ..frame.colour_tags() });
    }
    let range = if format.full_range { "pc" } else { "tv" };
    let chain = format!("scale=in_range={range}:flags=bicubic+accurate_rnd+full_chroma_int,format=gbrp16le");
    planes::unpack(Graph::video(&frame, &chain)?.apply(frame)?, Format::rgb(format.size, 16))
}

/// Converts CMYK to sRGB: through a profile, or else as ideal inks.
pub struct CmykConversion(Option<(Arc<Transform16BitExecutor>, Vec<u16>)>);

impl CmykConversion {
    pub fn new(icc: Option<&[u8]>) -> Result<Self> {
        let profile = icc.and_then(|icc| ColorProfile::new_from_slice(icc).ok());
        let Some(profile) = profile.filter(|profile| profile.color_space == DataColorSpace::Cmyk) else {
            return Ok(Self(None));
        };
        // Black point compensation, as viewers apply it: all the inks together show as black.
        let (transform, mut darkest) = (to_srgb(&profile, Layout::Rgba)?, [0; 3]);
        transform.transform(&[u16::MAX; 4], &mut darkest).map_err(unusable)?;
        let [red, green, blue] = darkest.map(srgb_light);
        let black = (0.2126 * red + 0.7152 * green + 0.0722 * blue).min(0.18);
        let compensated = (0..=u16::MAX).map(|sample| srgb_sample((srgb_light(sample) - black) / (1.0 - black)));
        Ok(Self(Some((transform, compensated.collect()))))
    }

    /// Sets a row's colour from 16-bit CMYK.
    pub fn set_row(&self, planes: &mut Planes, y: usize, cmyk: &[u16]) -> Result<()> {
        self.to_rgb(cmyk).map(|rgb| planes.set_rgb_row(y, &rgb))
    }

    /// 0 is no ink.
    fn to_rgb(&self, cmyk: &[u16]) -> Result<Vec<u16>> {
        let Some((transform, compensated)) = &self.0 else {
            let through = |ink: u16, black: u16| (u32::from(!ink) * u32::from(!black) / 65535) as u16;
            let pixels = cmyk.as_chunks().0.iter();
            return Ok(pixels.flat_map(|&[c, m, y, k]| [c, m, y].map(|ink| through(ink, k))).collect());
        };
        let mut rgb = vec![0; cmyk.len() / 4 * 3];
        transform.transform(cmyk, &mut rgb).map_err(unusable)?;
        Ok(rgb.into_iter().map(|sample| compensated[usize::from(sample)]).collect())
    }
}

/// From CIELAB under D50, as TIFF and ICC have it, to 16-bit sRGB.
pub fn lab_to_rgb([lightness, a, b]: [f32; 3]) -> [u16; 3] {
    /// From XYZ relative to D50, adapted by Bradford's method.
    const MATRIX: [[f32; 3]; 3] =
        [[3.133856, -1.616867, -0.490615], [-0.978768, 1.916142, 0.033454], [0.071945, -0.228991, 1.405243]];
    let cubed = |root: f32| if root > 6.0 / 29.0 { root.powi(3) } else { (root - 4.0 / 29.0) * 108.0 / 841.0 };
    let root = (lightness + 16.0) / 116.0;
    let xyz = [0.96422 * cubed(root + a / 500.0), cubed(root), 0.82521 * cubed(root - b / 200.0)];
    MATRIX.map(|row| srgb_sample(row[0] * xyz[0] + row[1] * xyz[1] + row[2] * xyz[2]))
}

fn srgb_light(sample: u16) -> f32 {
    let sample = f32::from(sample) / 65535.0;
    if sample > 0.04045 { ((sample + 0.055) / 1.055).powf(2.4) } else { sample / 12.92 }
}

fn srgb_sample(light: f32) -> u16 {
    let sample = if light > 0.0031308 { 1.055 * light.powf(1.0 / 2.4) - 0.055 } else { 12.92 * light };
    (sample * 65535.0).round() as u16
}

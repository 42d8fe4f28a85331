//! AVIF: stills, grids and animations.

use super::colour::Colour;
use super::metadata::{Metadata, Page};
use super::native::libavif::{Decoder, Description, Encoder, Properties};
use super::samples::{self, Planes};
use super::{Animation, Bytes, Failure, File, Result, boxes, check_size, heic};
use crate::frame::{Pixels, Rational, Size};

/// EXIF's orientation for each number of quarter turns: alone, then mirrored down, then mirrored across.
const ORIENTATIONS: [[u8; 3]; 4] = [[1, 4, 2], [8, 5, 7], [3, 2, 4], [6, 7, 5]];

/// The matrix of the frames that are written, in ITU-T H.273.
const BT601: u8 = 6;

/// Ticks in a second of the animations that are written.
const TIMESCALE: u64 = 90_000;

pub fn open(bytes: Bytes) -> Result<File> {
    if boxes::has_sound(&bytes) {
        return Err(Failure::unsupported("it is an AVIF with sound; copy its streams into an .mp4 first"));
    }
    if boxes::has_irregular_grid(&bytes) {
        return heic::open(bytes);
    }
    let has_false_alpha = boxes::has_other_auxiliary_track(&bytes)?;
    let mut decoder = Decoder::open(bytes.clone()).map_err(|failure| boxes::explain(&bytes, failure))?;
    let Size { width, height } = decoder.properties().size;
    check_size(width, height)?;
    decoder.decode(0)?;
    let properties = decoder.properties();
    let Properties { code_points: [primaries, transfer], turns, mirrors_across, .. } = properties;
    let mut colour = Colour::described(properties.icc, primaries, transfer);
    colour.drop_unfit_profile(properties.grey);
    let spacing = properties.spacing.filter(|&[across, down]| across != down && across > 0 && down > 0);
    let metadata = Metadata {
        colour,
        // The boxes decide, and EXIF only repeats them.
        orientation: Some(ORIENTATIONS[usize::from(turns)][mirrors_across.map_or(0, |across| 1 + usize::from(across))]),
        aspect: spacing.map(|[across, down]| Rational::new(across.into(), down.into())),
        exif: properties.exif,
        xmp: properties.xmp,
        lossy: true,
        ..Metadata::default()
    };
    let size = properties
        .aperture
        .and_then(|aperture| cropped(properties.size, aperture))
        .map_or(properties.size, |crop| crop.1);
    let durations = decoder.durations()?;
    let animation = (durations.len() > 1).then(|| Animation {
        plays: boxes::plays(&bytes, durations.iter().sum()),
        durations,
        may_be_opaque: false,
    });
    let decode = move |frame| {
        decoder.decode(frame)?;
        let Properties { size, depth, grey, alpha, aperture, .. } = decoder.properties();
        let ([left, top], shown) = aperture.and_then(|aperture| cropped(size, aperture)).unwrap_or(([0, 0], size));
        let format = samples::format(shown, if grey { 1 } else { 3 } + usize::from(alpha && !has_false_alpha), depth);
        let (rgba, pixel) = (decoder.rgba()?, 4 * format.sample_bytes());
        let rows = rgba.chunks_exact(size.width as usize * pixel).skip(top).map(|row| &row[left * pixel..]);
        Ok(Planes::deinterleave(format, 4, rows).finish())
    };
    Ok(File { pages: vec![Page { size, metadata }], animation, decode: Box::new(decode) })
}

/// The corner and size of a clean aperture. `None` if it does not lie inside, when viewers ignore it.
fn cropped(size: Size, [width, height, right, down]: [f64; 4]) -> Option<([usize; 2], Size)> {
    let start = |whole: u32, part: f64, offset: f64| {
        let start = ((f64::from(whole) - part) / 2.0 + offset).floor();
        (part >= 1.0 && start >= 0.0 && start + part.floor() <= whole.into()).then_some(start as usize)
    };
    Some((
        [start(size.width, width, right)?, start(size.height, height, down)?],
        Size::new(width as u32, height as u32),
    ))
}

/// Encodes one picture or an animation.
pub struct AvifWriter(Encoder);

impl AvifWriter {
    /// `codec` is FFmpeg's name for one of the encoders that libavif can use too, and `settings` are its options.
    pub fn new(codec: &str, settings: &[(String, String)]) -> Result<Self> {
        let (name, speed_key) = match codec {
            "libaom-av1" => ("aom", "cpu-used"),
            "libsvtav1" => ("svt", "preset"),
            "librav1e" => ("rav1e", "speed"),
            _ => return Err(Failure::unsupported(format_args!("{codec} cannot write AVIF"))),
        };
        let number = |key: &str, most: u8, usual: u8| match settings.iter().find(|(found, _)| found == key) {
            Some((_, value)) => (value.parse().ok().filter(|&number| number <= most))
                .ok_or_else(|| Failure::unsupported(format_args!("{key} must be a whole number from 0 to {most}"))),
            None => Ok(usual),
        };
        let others: Vec<_> = settings.iter().filter(|(key, _)| key != "crf" && key != speed_key).cloned().collect();
        Ok(Self(Encoder::new(name, number("crf", 63, 10)?, number(speed_key, 10, 6)?, TIMESCALE, &others)))
    }

    /// A still picture has no duration.
    pub fn add(&mut self, pixels: &Pixels, metadata: &Metadata, seconds: Option<f64>) -> Result<()> {
        let colour = &metadata.colour;
        // With a profile they are left unspecified; with nothing at all they are sRGB's.
        let [primaries, transfer] = colour.cicp.unwrap_or(if colour.icc.is_some() { [2, 2] } else { [1, 13] });
        let description = Description {
            code_points: [primaries, transfer, BT601],
            icc: colour.icc.clone().filter(|_| colour.cicp.is_none()).unwrap_or_default(),
            exif: metadata.exif_with_density().unwrap_or_default(),
            xmp: metadata.whole_xmp(true).unwrap_or_default(),
            spacing: metadata.aspect.map(|aspect| [aspect.num as u32, aspect.den as u32]),
        };
        let duration = seconds.map(|seconds| ((seconds * TIMESCALE as f64).round() as u64).max(1));
        self.0.add(pixels, &description, duration).map_err(Failure::Unsupported)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.0.finish().map_err(Failure::Unsupported)
    }
}

//! The size of the output's frames.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::frame::{MAX_SIDE, Rational, Size};

/// The pictures of discs and tapes are a few pixels wider than their nominal shape, by up to this share.
const OVERSCAN: f64 = 0.025;

/// The size of the output's frames.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutputSize {
    /// This many times the input's width and height.
    Scale(f64),
    /// This width, and the height that keeps the shape in square pixels.
    Width(u32),
    /// This height, and the width that keeps the shape in square pixels.
    Height(u32),
    /// This width and height.
    Exact(u32, u32),
    /// The largest picture of square pixels that fits this width and height.
    Within(u32, u32),
}

/// How a picture fills a size of another shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fit {
    /// With black bars.
    Pad,
    /// By losing two of its edges.
    Crop,
}

impl OutputSize {
    /// The width and height, if it has both.
    pub(crate) fn frame(self) -> Option<Size> {
        match self {
            Self::Exact(width, height) | Self::Within(width, height) => Some(Size::new(width, height)),
            Self::Scale(_) | Self::Width(_) | Self::Height(_) => None,
        }
    }
}

/// What a size is worked out by.
#[derive(Clone, Copy)]
pub(crate) struct SizeRules {
    /// The width of a source pixel over its height.
    pub aspect: Rational,
    pub fit: Option<Fit>,
    /// No side that is worked out may be odd.
    pub even: bool,
}

impl SizeRules {
    pub const PLAIN: Self = Self { aspect: Rational { num: 1, den: 1 }, fit: None, even: false };

    /// The size of the picture, before any fit. A side that does not come out whole goes to the nearest even number,
    /// which every encoder takes.
    pub fn picture(self, wanted: OutputSize, source: Size) -> Result<Size> {
        let (width, height) = (f64::from(source.width), f64::from(source.height));
        let shape = self.shape(source);
        let derived = |side: f64| match side.round() {
            whole if (side - whole).abs() < 1e-6 && !self.even => whole,
            _ if side > 0.0 => (side / 2.0).round().max(1.0) * 2.0,
            _ => 0.0,
        };
        let of_width = |width: u32| (f64::from(width), derived(f64::from(width) / shape));
        let of_height = |height: u32| (derived(f64::from(height) * shape), f64::from(height));
        let (width, height) = match (wanted, self.fit) {
            (OutputSize::Scale(scale), _) => (derived(width * scale), derived(height * scale)),
            (OutputSize::Width(width), _) => of_width(width),
            (OutputSize::Height(height), _) => of_height(height),
            (OutputSize::Exact(width, height), None) => (width.into(), height.into()),
            (OutputSize::Exact(width, height) | OutputSize::Within(width, height), fit) => {
                let is_wider = shape * f64::from(height) > f64::from(width);
                if is_wider != (fit == Some(Fit::Crop)) { of_width(width) } else { of_height(height) }
            }
        };
        let sides = 1.0..=f64::from(MAX_SIDE);
        let frame = wanted.frame().map_or(1, |frame| frame.width.max(frame.height));
        ensure!(
            sides.contains(&width) && sides.contains(&height) && frame <= MAX_SIDE,
            Usage,
            "the output would be {width}x{height}, but each side must be from 1 to {MAX_SIDE}; change --scale or --size"
        );
        Ok(Size::new(width as u32, height as u32))
    }

    /// The output's pixel aspect. `None` for a size of another shape, whose pixels must make up for that.
    pub fn pixel_aspect(self, wanted: Option<OutputSize>, source: Size) -> Option<Rational> {
        let square = Rational::new(1, 1);
        match wanted {
            None | Some(OutputSize::Scale(_)) => Some(self.aspect),
            Some(OutputSize::Exact(width, height)) if self.fit.is_none() => {
                let error = self.shape(source) * f64::from(height) / f64::from(width) - 1.0;
                (self.aspect != square && error.abs() <= OVERSCAN).then_some(square)
            }
            Some(_) => Some(square),
        }
    }

    fn shape(self, source: Size) -> f64 {
        f64::from(source.width) * self.aspect.value() / f64::from(source.height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_are_exact_where_they_can_be_and_otherwise_even() {
        let size = |wanted: OutputSize, width, height| {
            SizeRules::PLAIN.picture(wanted, Size::new(width, height)).unwrap().to_string()
        };
        assert_eq!(size(OutputSize::Scale(3.0), 65, 49), "195x147");
        assert_eq!(size(OutputSize::Scale(1.5), 65, 49), "98x74");
        assert_eq!(size(OutputSize::Height(2160), 1280, 720), "3840x2160");
        assert_eq!(size(OutputSize::Height(480), 1920, 1080), "854x480");
        assert_eq!(size(OutputSize::Width(3840), 1920, 800), "3840x1600");
        assert_eq!(size(OutputSize::Exact(33, 7), 1920, 800), "33x7");
    }

    #[test]
    fn a_discs_picture_gets_square_pixels() {
        let size = |wanted, aspect: (i64, i64), fit| {
            let (rules, disc) =
                (SizeRules { aspect: Rational::new(aspect.0, aspect.1), fit, even: true }, Size::new(720, 480));
            let aspect = rules.pixel_aspect(Some(wanted), disc).map_or("any".into(), |aspect| aspect.to_string());
            format!("{} {aspect}", rules.picture(wanted, disc).unwrap())
        };
        let (hd, wide, narrow) = (OutputSize::Within(1920, 1080), (32, 27), (8, 9));
        assert_eq!(size(OutputSize::Height(1080), wide, None), "1920x1080 1/1");
        assert_eq!(size(hd, narrow, None), "1440x1080 1/1");
        assert_eq!(size(hd, (40, 33), None), "1920x1056 1/1");
        assert_eq!(size(hd, narrow, Some(Fit::Crop)), "1920x1440 1/1");
        assert_eq!(size(OutputSize::Exact(1920, 1080), narrow, Some(Fit::Pad)), "1440x1080 1/1");
        assert_eq!(size(OutputSize::Exact(1440, 1080), (10, 11), None), "1440x1080 1/1");
        assert_eq!(size(OutputSize::Exact(1920, 1080), narrow, None), "1920x1080 any");
        assert_eq!(size(OutputSize::Scale(2.0), wide, None), "1440x960 32/27");
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for scale in [0.0, -1.0, 1e9, f64::NAN, f64::INFINITY] {
            assert!(SizeRules::PLAIN.picture(OutputSize::Scale(scale), Size::new(64, 48)).is_err(), "{scale}");
        }
    }
}

//! Scenes and times: the properties that depend on a frame's place in its clip.

use std::ffi::CStr;
use std::ops::{Range, RangeInclusive};

use upframe::{Filter, FrameRate};

use crate::format::{Picture, fraction};
use crate::host::{NewFrame, Result};

const SCENE_ENDS: &CStr = c"_SceneChangeNext";
const SCENE_BEGINS: &CStr = c"_SceneChangePrev";
const DURATION: [&CStr; 2] = [c"_DurationNum", c"_DurationDen"];

/// Consecutive source frames.
pub struct Window<'a> {
    pub first: u64,
    pub pictures: Vec<Picture<'a>>,
}

impl<'a> Window<'a> {
    pub fn at(&self, number: u64) -> &Picture<'a> {
        &self.pictures[(number - self.first) as usize]
    }

    fn flag(&self, number: u64, key: &CStr) -> bool {
        let picture = number.checked_sub(self.first).and_then(|index| self.pictures.get(index as usize));
        picture.and_then(|picture| picture.frame.properties().int(key)).is_some_and(|flag| flag != 0)
    }

    /// Whether the properties of this frame or of the one before it put a cut between them.
    fn is_cut_before(&self, number: u64) -> bool {
        self.flag(number, SCENE_BEGINS) || number > 0 && self.flag(number - 1, SCENE_ENDS)
    }

    /// The frames around one that have its format, up to the nearest marked cuts.
    pub fn scene(&self, own: u64) -> RangeInclusive<u64> {
        let goes_on =
            |&number: &u64| !self.is_cut_before(number) && self.at(number).format == self.at(number - 1).format;
        let before = (self.first + 1..=own).rev().take_while(goes_on).count();
        let after = (own + 1..self.first + self.pictures.len() as u64).take_while(goes_on).count();
        own - before as u64..=own + after as u64
    }
}

/// How an interpolated clip's frames lie among those of its source.
pub struct Retiming {
    pub rate: FrameRate,
    pub source_fps: (u32, u32),
    pub source_frames: u64,
}

impl Retiming {
    /// From the source frame of the frame before to that of the frame after. At a lower rate, cuts hide among those.
    pub fn span(&self, filter: &Filter, number: u64) -> Result<Range<u64>> {
        let has_next = number + 1 < filter.frames();
        let end = if has_next { filter.nearest_source(number + 1)? + 1 } else { self.source_frames };
        Ok(filter.nearest_source(number.saturating_sub(1))?..end)
    }

    pub fn describe(&self, frame: &mut NewFrame, filter: &Filter, number: u64, window: &Window<'_>) -> Result<()> {
        let (own, span) = (filter.nearest_source(number)?, self.span(filter, number)?);
        let (properties, fps) = (window.at(own).frame.properties(), filter.fps());

        let duration = match self.rate {
            // A variable rate stays variable.
            FrameRate::Times(times) => {
                fraction(properties, DURATION).map(|(above, below)| (above, below.saturating_mul(times.into())))
            }
            _ => Some((fps.1.into(), fps.0.into())),
        };
        if let Some((above, below)) = duration {
            let common = num_integer::gcd(above, below);
            frame.set(DURATION[0], above / common);
            frame.set(DURATION[1], below / common);
        }

        // Only a source filter may set this, so a frame at a new time goes without.
        let product = |frames: u64, [a, b]: [u32; 2]| u128::from(frames) * u128::from(a) * u128::from(b);
        if product(number, [fps.1, self.source_fps.0]) != product(own, [self.source_fps.1, fps.0]) {
            frame.remove(c"_AbsoluteTime");
        }

        let before = if number == 0 { 0..=0 } else { span.start + 1..=own };
        let after = own + 1..=if number + 1 < filter.frames() { span.end - 1 } else { span.end };
        for (key, mut sources) in [(SCENE_BEGINS, before), (SCENE_ENDS, after)] {
            let is_cut = sources.any(|source| window.is_cut_before(source));
            if is_cut || properties.int(key).is_some() {
                frame.set(key, is_cut);
            }
        }
        Ok(())
    }
}

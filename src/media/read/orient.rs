//! Turning frames upright. Most containers cannot say "rotated", so it is done to the pixels.

use crate::frame::{Channels, Format, Pixels, Siting, Size};

/// Rows are copied in bands of this many, so that a transposition stays in the cache.
const BAND: usize = 32;

/// A quarter turn, a flip or both: first the transposition, then the flips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    pub transpose: bool,
    /// Left with right, and top with bottom.
    flip: [bool; 2],
}

impl Orientation {
    /// From FFmpeg's display matrix. `None` if its angle is not a multiple of 90 degrees.
    pub fn from_matrix(bytes: &[u8]) -> Option<Self> {
        let cell = |index: usize| Some(i64::from(i32::from_ne_bytes(*bytes.get(index * 4..)?.first_chunk()?)));
        // A stored (x, y) is shown at (a x + c y, b x + d y).
        let [a, b, c, d] = [cell(0)?, cell(1)?, cell(3)?, cell(4)?];
        let negligible = |small: i64, large: i64| small.abs() * 100 <= large.abs();
        if negligible(b, a) && negligible(c, d) {
            Some(Self { transpose: false, flip: [a < 0, d < 0] })
        } else if negligible(a, b) && negligible(d, c) {
            Some(Self { transpose: true, flip: [c < 0, b < 0] })
        } else {
            None
        }
    }

    /// From EXIF's numbers, 1 to 8.
    pub fn from_exif(number: u8) -> Option<Self> {
        let flips = [[false, false], [true, false], [true, true], [false, true]];
        (1..=8).contains(&number).then(|| Self { transpose: number > 4, flip: flips[usize::from(number - 1) % 4] })
    }

    pub fn apply(self, pixels: Pixels) -> Pixels {
        if self == Self::default() {
            return pixels;
        }
        let format = self.format(pixels.format);
        let plane = |index| match format.sample_bytes() {
            1 => self.plane::<1>(&pixels, index, format.plane_size(index)),
            _ => self.plane::<2>(&pixels, index, format.plane_size(index)),
        };
        Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
    }

    pub fn size(self, stored: Size) -> Size {
        if self.transpose { Size::new(stored.height, stored.width) } else { stored }
    }

    fn format(self, mut format: Format) -> Format {
        format.size = self.size(format.size);
        if let Channels::Yuv { subsampling, siting, .. } = &mut format.channels {
            if self.transpose {
                subsampling.reverse();
                siting.reverse();
            }
            for (siting, _) in siting.iter_mut().zip(self.flip).filter(|(_, flipped)| *flipped) {
                *siting = match *siting {
                    Siting::First => Siting::Last,
                    Siting::Last => Siting::First,
                    even @ (Siting::Centre | Siting::Spread) => even,
                };
            }
        }
        format
    }

    /// One plane of `BYTES`-byte samples, whose new size is given.
    fn plane<const BYTES: usize>(self, pixels: &Pixels, index: usize, size: Size) -> Vec<u8> {
        let (width, height) = (size.width as usize, size.height as usize);
        let rows: Vec<&[[u8; BYTES]]> = pixels.rows(index).map(|row| row.as_chunks().0).collect();
        let mut turned = vec![[0; BYTES]; width * height];
        for left in (0..width).step_by(BAND) {
            for (y, row) in turned.chunks_exact_mut(width).enumerate() {
                let y = if self.flip[1] { height - 1 - y } else { y };
                for (x, sample) in row.iter_mut().enumerate().skip(left).take(BAND) {
                    let x = if self.flip[0] { width - 1 - x } else { x };
                    *sample = if self.transpose { rows[x][y] } else { rows[y][x] };
                }
            }
        }
        turned.into_flattened()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_eight_exif_orientations_come_out_as_the_standard_draws_them() {
        let format = Format { channels: Channels::Grey, ..Format::rgb(Size::new(3, 2), 8) };
        let stored = Pixels::from_planes(format, vec![b"abcdef".to_vec()]);
        let shown = (1..=8).map(|number| {
            let pixels = Orientation::from_exif(number).unwrap().apply(stored.clone());
            String::from_utf8(pixels.rows(0).collect::<Vec<_>>().join(&b'/')).unwrap()
        });
        let expected = ["abc/def", "cba/fed", "fed/cba", "def/abc", "ad/be/cf", "da/eb/fc", "fc/eb/da", "cf/be/ad"];
        assert_eq!(shown.collect::<Vec<_>>(), expected);
    }
}

//! Rectangles of a frame, and cutting them out.

use std::fmt;
use std::str::FromStr;

use super::format::Format;
use super::pixels::Pixels;
use super::size::Size;
use crate::error::{Result, ensure};

/// Every chroma subsampling divides this, so cuts at its multiples keep chroma in its place.
const ALIGNMENT: u32 = 4;

/// A rectangle that is never empty, written `WxH+X+Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub x: u32,
    pub y: u32,
    pub size: Size,
}

impl Region {
    pub fn whole(size: Size) -> Self {
        Self { x: 0, y: 0, size }
    }

    pub fn checked(self, frame: Size) -> Result<Self> {
        let fits =
            |start: u32, length: u32, side: u32| length > 0 && start.checked_add(length).is_some_and(|end| end <= side);
        ensure!(
            fits(self.x, self.size.width, frame.width) && fits(self.y, self.size.height, frame.height),
            Usage,
            "the crop {self} reaches outside the input's {frame} pixels; make it smaller or move it"
        );
        Ok(self)
    }

    /// Grown by at least `margin` on each side where the frame has room, to a place where any format can be cut.
    pub fn with_margin(self, margin: u32, frame: Size) -> Self {
        let grow = |start: u32, length: u32, side: u32| {
            let new_start = start.saturating_sub(margin) / ALIGNMENT * ALIGNMENT;
            (new_start, (start + length + margin).min(side) - new_start)
        };
        let (x, width) = grow(self.x, self.size.width, frame.width);
        let (y, height) = grow(self.y, self.size.height, frame.height);
        Self { x, y, size: Size::new(width, height) }
    }

    /// The same part of the picture after a resize. What was inside the frame stays inside.
    pub fn scaled(self, from: Size, to: Size) -> Self {
        let across = |pixels: u32| (u64::from(pixels) * u64::from(to.width) / u64::from(from.width)) as u32;
        let down = |pixels: u32| (u64::from(pixels) * u64::from(to.height) / u64::from(from.height)) as u32;
        let size = Size::new(across(self.size.width).max(1), down(self.size.height).max(1));
        Self { x: across(self.x), y: down(self.y), size }
    }

    /// The region must lie inside the frame. Where it starts between chroma samples, they are interpolated.
    pub fn cut(self, frame: &Pixels) -> Pixels {
        let (format, bytes) = (Format { size: self.size, ..frame.format }, frame.format.sample_bytes());
        let planes = (0..format.planes()).map(|plane| {
            let ([across, down], size) = (format.plane_shift(plane).map(|shift| 1 << shift), format.plane_size(plane));
            let (rows, left, top): (Vec<_>, _, _) = (frame.rows(plane).collect(), self.x / across, self.y / down);
            let [right, below] = [self.x % across, self.y % down];
            if right + below == 0 {
                let rows = rows[top as usize..][..size.height as usize].iter();
                return rows
                    .map(|row| &row[left as usize * bytes..][..format.row_bytes(plane)])
                    .collect::<Vec<_>>()
                    .concat();
            }
            let at = |x: u32, y: u32| {
                let row = rows[(y as usize).min(rows.len() - 1)];
                let sample = &row[(x as usize * bytes).min(row.len() - bytes)..][..bytes];
                u32::from(u16::from_le_bytes([sample[0], sample.get(1).copied().unwrap_or(0)]))
            };
            let sample = |(x, y): (u32, u32)| {
                let row = |y| at(x, y) * (across - right) + at(x + 1, y) * right;
                let sum = row(y) * (down - below) + row(y + 1) * below;
                ((sum + across * down / 2) / (across * down)).to_le_bytes().into_iter().take(bytes)
            };
            (top..top + size.height)
                .flat_map(|y| (left..left + size.width).map(move |x| (x, y)))
                .flat_map(sample)
                .collect()
        });
        Pixels::from_planes(format, planes.collect())
    }
}

impl FromStr for Region {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let region = || {
            let (size, corner) = text.split_once('+')?;
            let ((width, height), (x, y)) = (size.split_once(['x', 'X'])?, corner.split_once('+')?);
            let size = Size::new(width.parse().ok()?, height.parse().ok()?);
            Some(Self { x: x.parse().ok()?, y: y.parse().ok()?, size }).filter(|_| size.pixels() > 0)
        };
        region().ok_or("expected WIDTHxHEIGHT+LEFT+TOP in the input's pixels, such as 240x180+600+300")
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}+{}", self.size, self.x, self.y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Channels, Matrix, Siting};

    fn region(text: &str) -> Region {
        text.parse().unwrap()
    }

    /// 10-bit 4:2:0, with each sample given by its place in its plane.
    fn frame(size: Size, sample: impl Fn(u32, u32) -> u16) -> Pixels {
        let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::First; 2] };
        let format = Format { channels, ..Format::rgb(size, 10) };
        let plane = |Size { width, height }| {
            (0..width * height).flat_map(|index| sample(index % width, index / width).to_le_bytes()).collect()
        };
        Pixels::from_planes(format, (0..3).map(|index| plane(format.plane_size(index))).collect())
    }

    #[test]
    fn chroma_is_interpolated_for_a_cut_between_its_samples() {
        let cut = region("6x4+3+1").cut(&frame(Size::new(21, 15), |x, y| (y * 32 + x * 2) as u16));
        let corner = |plane| cut.rows(plane).next().unwrap()[..2].to_vec();
        assert_eq!([corner(0), corner(1)], [38u16.to_le_bytes(), (16 + 3u16).to_le_bytes()]);
    }

    #[test]
    fn a_cut_keeps_chroma_with_its_luma() {
        let frame = frame(Size::new(21, 15), |x, y| (y * 32 + x) as u16);
        let part = region("8x3+13+11").with_margin(2, frame.format.size);
        assert_eq!(part, region("13x7+8+8"));
        let cut = part.cut(&frame);
        let corner = |plane| cut.rows(plane).next().unwrap()[..2].to_vec();
        assert_eq!([corner(0), corner(2)], [(8 * 32 + 8u16).to_le_bytes(), (4 * 32 + 4u16).to_le_bytes()]);
        assert_eq!(cut.rows(1).last().unwrap()[12..], (7 * 32 + 10u16).to_le_bytes());
    }

    #[test]
    fn wrong_crops_are_refused() {
        for wrong in ["", "10x10", "0x10+0+0", "10x10+-1+0", "10+1+1"] {
            assert!(wrong.parse::<Region>().is_err(), "{wrong}");
        }
        let frame = Size::new(20, 10);
        assert!(region("10x10+10+0").checked(frame).is_ok());
        assert!(region("10x10+11+0").checked(frame).is_err() && region("2x2+0+4294967295").checked(frame).is_err());
    }
}

//! Rectangles of a frame: finding the one worth looking at, and cutting it out.

use std::fmt;
use std::str::FromStr;

use crate::error::{Result, ensure};
use crate::frame::{Format, Pixels, Size};

/// Every chroma subsampling divides this, so cuts at its multiples keep chroma in its place.
const ALIGNMENT: u32 = 4;

/// Detail is summed over squares of this side.
const CELL: usize = 16;

/// A rectangle that is never empty, written `WxH+X+Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub x: u32,
    pub y: u32,
    pub size: Size,
}

impl Region {
    /// The part of the frame of this size, or as near as fits, where neighbouring pixels differ most.
    pub(super) fn most_detailed(frame: &Pixels, size: Size) -> Self {
        let whole = frame.format.size;
        let size = Size::new(size.width.min(whole.width), size.height.min(whole.height));
        let detail = detail_by_cell(frame);
        let [columns, rows] = [size.width, size.height].map(|side| (side as usize).div_ceil(CELL));
        let score = |region: &Self| -> u64 {
            let rows = detail.iter().skip(region.y as usize / CELL).take(rows);
            rows.flat_map(|row| row.iter().skip(region.x as usize / CELL).take(columns)).sum()
        };
        // Steps that grow with the region keep the search linear in the frame's area.
        let starts = |room: u32, cells: usize| (0..=room).step_by(cells.div_ceil(8) * CELL);
        let candidates = starts(whole.height - size.height, rows)
            .flat_map(|y| starts(whole.width - size.width, columns).map(move |x| Self { x, y, size }));
        candidates.max_by_key(score).unwrap_or(Self { x: 0, y: 0, size })
    }

    pub(super) fn checked(self, frame: Size) -> Result<Self> {
        let fits = |start: u32, length: u32, side: u32| start.checked_add(length).is_some_and(|end| end <= side);
        ensure!(
            fits(self.x, self.size.width, frame.width) && fits(self.y, self.size.height, frame.height),
            Usage,
            "the crop {self} reaches outside the input's {frame} pixels; make it smaller or move it"
        );
        Ok(self)
    }

    /// Grown by at least `margin` on each side where the frame has room, to a place where any format can be cut.
    pub(super) fn with_margin(self, margin: u32, frame: Size) -> Self {
        let grow = |start: u32, length: u32, side: u32| {
            let new_start = start.saturating_sub(margin) / ALIGNMENT * ALIGNMENT;
            (new_start, (start + length + margin).min(side) - new_start)
        };
        let (x, width) = grow(self.x, self.size.width, frame.width);
        let (y, height) = grow(self.y, self.size.height, frame.height);
        Self { x, y, size: Size::new(width, height) }
    }

    /// The same part of the picture after a resize. What was inside the frame stays inside.
    pub(super) fn scaled(self, from: Size, to: Size) -> Self {
        let across = |pixels: u32| (u64::from(pixels) * u64::from(to.width) / u64::from(from.width)) as u32;
        let down = |pixels: u32| (u64::from(pixels) * u64::from(to.height) / u64::from(from.height)) as u32;
        let size = Size::new(across(self.size.width).max(1), down(self.size.height).max(1));
        Self { x: across(self.x), y: down(self.y), size }
    }

    /// The region must lie inside the frame and, if that has subsampled chroma, come from [`Self::with_margin`].
    pub(super) fn cut(self, frame: &Pixels) -> Pixels {
        let format = Format { size: self.size, ..frame.format };
        let planes = (0..format.planes()).map(|plane| {
            let [shift_x, shift_y] = format.plane_shift(plane);
            let left = (self.x >> shift_x) as usize * format.sample_bytes();
            let rows = frame.rows(plane).skip((self.y >> shift_y) as usize);
            let rows = rows.take(format.plane_size(plane).height as usize);
            rows.flat_map(|row| &row[left..][..format.row_bytes(plane)]).copied().collect()
        });
        Pixels::from_planes(format, planes.collect())
    }
}

/// For each cell of the first plane, the sum of the differences between horizontal neighbours.
fn detail_by_cell(frame: &Pixels) -> Vec<Vec<u64>> {
    let size = frame.format.size;
    let mut cells = vec![vec![0; (size.width as usize).div_ceil(CELL)]; (size.height as usize).div_ceil(CELL)];
    let value = |sample: &[u8]| u16::from_le_bytes([sample[0], sample.get(1).copied().unwrap_or(0)]);
    for (y, row) in frame.rows(0).enumerate() {
        let samples = row.chunks_exact(frame.format.sample_bytes()).map(value);
        for (x, (left, right)) in samples.clone().zip(samples.skip(1)).enumerate() {
            cells[y / CELL][x / CELL] += u64::from(left.abs_diff(right));
        }
    }
    cells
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
    fn the_busiest_part_is_chosen() {
        let stripes = |x, y| if (96..128).contains(&x) && (32..64).contains(&y) { x as u16 % 2 * 512 } else { 0 };
        let frame = frame(Size::new(201, 99), stripes);
        assert_eq!(Region::most_detailed(&frame, Size::new(32, 32)), region("32x32+96+32"));
        assert_eq!(Region::most_detailed(&frame, Size::new(500, 500)), region("201x99+0+0"));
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

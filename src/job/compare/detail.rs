//! Finding the part of a frame that is worth looking at.

use crate::frame::{Pixels, Region, Size};

/// Detail is summed over squares of this side.
const CELL: usize = 16;

/// The part of the frame of this size, or as near as fits, where neighbouring pixels differ most.
pub(super) fn most_detailed(frame: &Pixels, size: Size) -> Region {
    let whole = frame.format.size;
    let size = Size::new(size.width.min(whole.width), size.height.min(whole.height));
    let detail = detail_by_cell(frame);
    let [columns, rows] = [size.width, size.height].map(|side| (side as usize).div_ceil(CELL));
    let score = |region: &Region| -> u64 {
        let rows = detail.iter().skip(region.y as usize / CELL).take(rows);
        rows.flat_map(|row| row.iter().skip(region.x as usize / CELL).take(columns)).sum()
    };
    // Steps that grow with the region keep the search linear in the frame's area.
    let starts = |room: u32, cells: usize| (0..=room).step_by(cells.div_ceil(8) * CELL);
    let candidates = starts(whole.height - size.height, rows)
        .flat_map(|y| starts(whole.width - size.width, columns).map(move |x| Region { x, y, size }));
    candidates.max_by_key(score).unwrap_or(Region { x: 0, y: 0, size })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Channels, Format};

    #[test]
    fn the_busiest_part_is_chosen() {
        let stripes = |x, y| if (96..128).contains(&x) && (32..64).contains(&y) { x as u8 % 2 * 128 } else { 0 };
        let format = Format { channels: Channels::Grey, ..Format::rgb(Size::new(201, 99), 8) };
        let frame = Pixels::from_planes(format, vec![(0..201 * 99).map(|at| stripes(at % 201, at / 201)).collect()]);
        assert_eq!(most_detailed(&frame, Size::new(32, 32)).to_string(), "32x32+96+32");
        assert_eq!(most_detailed(&frame, Size::new(500, 500)).to_string(), "201x99+0+0");
    }
}

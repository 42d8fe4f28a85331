//! Which of a frame's fields is the earlier, if either is.
//!
//! One frame's later field is more like the next frame's earlier one than the other two are alike. In progressive video
//! neither pair is, whatever its stripes or grain.

use super::evidence::{BOTTOM, LEVEL, TOP, Taps, Thumbnail};
use crate::frame::Pixels;

/// The bottom field a line higher and a line lower, and both fields two lines lower.
const ABOVE: Taps = &[(-1, 1), (1, 3), (3, 3), (5, 1)];
const BELOW: Taps = &[(1, 1), (3, 3), (5, 3), (7, 1)];
const LOWER_TOP: Taps = &[(2, 1), (4, 3), (6, 3), (8, 1)];
const LOWER_BOTTOM: Taps = &[(3, 2), (5, 4), (7, 2)];

/// The least change of a cell that counts as motion lies between these, by the frame's mean change.
const NOISE: [i32; 2] = [2 * LEVEL, 8 * LEVEL];

/// Fewer moving cells than this say little.
const FEW_CELLS: f64 = 8.0;

/// What a cell that scrolls counts as, in cells that lean neither way.
const SCROLLING: f64 = 0.25;

/// One frame's thumbnails.
pub struct Views {
    /// The top field's and the bottom field's.
    pub fields: [Thumbnail; 2],
    lower: [Thumbnail; 2],
    /// The bottom field's cells, moved by up to a line wherever that makes them more like the top one's.
    aligned: Vec<i16>,
}

impl Views {
    pub fn of(pixels: &Pixels) -> Self {
        let [top, bottom, above, below, lower_top, lower_bottom] =
            Thumbnail::of_lines(pixels, [TOP, BOTTOM, ABOVE, BELOW, LOWER_TOP, LOWER_BOTTOM]);
        let nearest = |at: usize| {
            let [own, above, below] = [&bottom, &above, &below].map(|field| field.cells[at]);
            top.cells[at].clamp(own.min(above).min(below), own.max(above).max(below))
        };
        Self {
            aligned: (0..top.cells.len()).map(nearest).collect(),
            fields: [top, bottom],
            lower: [lower_top, lower_bottom],
        }
    }
}

/// From 1, where the top field is clearly the earlier, to -1.
///
/// Text and doubled lines set the fields of one picture a line apart, which in upward or downward motion looks like a
/// moment between them. `strict` leaves out all that this could explain: such offsets, and scrolling by two lines.
pub fn lean(frames: &[Views], strict: bool) -> f64 {
    // Each step has one vote, so that a cut does not outweigh the rest.
    let (mut lean, mut steps) = (0.0, 1.0);
    for (sum, count) in frames.windows(2).map(|pair| votes(&pair[0], &pair[1], strict)) {
        (lean, steps) = (lean + sum / (count + FEW_CELLS), steps + count / (count + FEW_CELLS));
    }
    lean / steps
}

/// The sum of the moving cells' votes, and their number.
fn votes(own: &Views, next: &Views, strict: bool) -> (f64, f64) {
    let (cells, width) = (own.aligned.len(), own.fields[0].width);
    let distance = |from: &[Thumbnail; 2], from_at: usize, at: usize| {
        let of = |field: usize| (from[field].cells[from_at] - next.fields[field].cells[at]).abs();
        i32::from(of(0).max(of(1)))
    };
    let mean = (0..cells).map(|at| i64::from(distance(&own.fields, at, at))).sum::<i64>() / cells as i64;
    let noise = (3 * mean as i32).clamp(NOISE[0], NOISE[1]);
    let (mut sum, mut count) = (0.0, 0.0);
    for at in 0..cells {
        let moved = distance(&own.fields, at, at);
        let [[top, bottom], [next_top, next_bottom]] = [own, next].map(|frame| {
            [frame.fields[0].cells[at], if strict { frame.aligned[at] } else { frame.fields[1].cells[at] }]
                .map(i32::from)
        });
        if moved <= noise || strict && (top, next_top) == (bottom, next_bottom) {
            continue;
        }
        let mut sources = [Some(at), at.checked_sub(width)].into_iter().flatten();
        if strict && sources.any(|from| 4 * distance(&own.lower, from, at) <= moved) {
            count += SCROLLING;
            continue;
        }
        let (near, far) = ((bottom - next_top).pow(2), (top - next_bottom).pow(2));
        (sum, count) = (sum + f64::from(far - near) / f64::from(far + near + (noise / 2).pow(2)), count + 1.0);
    }
    (sum, count)
}

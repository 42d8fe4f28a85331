//! Finding scene cuts.
//!
//! A plain difference between frames takes a fast pan for a cut and misses a cut between two dark
//! scenes. So thumbnails are compared block by block, each block free to move, and what is left
//! unexplained is measured against the pictures' own contrast.

use crate::frame::{Pixels, Size};

/// The score above which two frames are taken to be from different scenes. In Big Buck Bunny,
/// frames a quarter of a second apart score at most 5, and a cut to a close-up of the same picture 15.
pub(crate) const DEFAULT_THRESHOLD: f32 = 10.0;

const WIDTH: usize = 64;
const HEIGHT: usize = 40;
const BLOCK: usize = 8;
/// How far a block may move, in thumbnail pixels: a tenth of the width.
const REACH: usize = 6;
/// Points sampled along each side of a thumbnail pixel.
const TAPS: usize = 4;
/// Added to the contrast, in 8-bit levels, so that grain on a flat picture is no cut.
const CONTRAST_FLOOR: f32 = 8.0;

/// One plane, with its edges repeated for `REACH` pixels.
type Plane = [[u8; WIDTH + 2 * REACH]; HEIGHT + 2 * REACH];

/// A frame's colour planes, reduced to a fixed size.
pub(super) struct Thumbnail {
    planes: Vec<Plane>,
    /// The mean distance from the mean, summed over the planes.
    contrast: f32,
}

impl Thumbnail {
    pub fn of(pixels: &Pixels) -> Self {
        let planes: Vec<Plane> = (0..pixels.format.colour_planes()).map(|plane| reduce(pixels, plane)).collect();
        Self { contrast: planes.iter().map(contrast).sum(), planes }
    }

    /// Whether the score, from 0 for a moved copy to 100, is above the threshold.
    pub fn is_cut(&self, next: &Self, threshold: f32) -> bool {
        // Moving blocks can only lower the score, and most pairs pass without.
        self.score(next, 0) > threshold && self.score(next, REACH) > threshold
    }

    fn score(&self, next: &Self, reach: usize) -> f32 {
        let starts = |side: usize| (REACH..REACH + side).step_by(BLOCK);
        let around = |start: usize| start - reach..=start + reach;
        let mut unexplained = 0;
        for (x, y) in starts(HEIGHT).flat_map(|y| starts(WIDTH).map(move |x| (x, y))) {
            let places = around(y).flat_map(|y| around(x).map(move |x| [x, y]));
            unexplained += places.map(|place| self.distance([x, y], next, place)).min().unwrap_or(0);
        }
        let mean = unexplained as f32 / (WIDTH * HEIGHT) as f32;
        (100.0 * mean / (self.contrast + next.contrast + CONTRAST_FLOOR) / 2.0).min(100.0)
    }

    /// The summed difference between a block here and a block there.
    fn distance(&self, [x, y]: [usize; 2], other: &Self, [other_x, other_y]: [usize; 2]) -> u32 {
        let mut sum = 0;
        for (ours, theirs) in self.planes.iter().zip(&other.planes) {
            for row in 0..BLOCK {
                let (a, b) = (&ours[y + row][x..x + BLOCK], &theirs[other_y + row][other_x..other_x + BLOCK]);
                sum += a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
            }
        }
        sum
    }
}

fn reduce(pixels: &Pixels, index: usize) -> Plane {
    let Size { width, height } = pixels.format.plane_size(index);
    let (format, depth) = (pixels.format, pixels.format.depth);
    let (source, alpha) = (pixels.levels(index), format.alpha.then(|| pixels.levels(format.colour_planes())));
    let [across, down] = format.plane_shift(index);
    let place = |tap: usize, side: usize, length: u32| (2 * tap + 1) * length as usize / (2 * side * TAPS);
    let columns: [usize; WIDTH * TAPS] = std::array::from_fn(|tap| place(tap, WIDTH, width));
    let mut sums = [[0u32; WIDTH]; HEIGHT];
    for tap in 0..HEIGHT * TAPS {
        let y = place(tap, HEIGHT, height);
        for (tap_x, &x) in columns.iter().enumerate() {
            // Colour that is hidden makes no cut.
            let level = u32::from(source(x, y));
            let visible = alpha.as_ref().map(|alpha| (level * u32::from(alpha(x << across, y << down))) >> depth);
            sums[tap / TAPS][tap_x / TAPS] += visible.unwrap_or(level);
        }
    }
    let inside = |padded: usize, side: usize| padded.saturating_sub(REACH).min(side - 1);
    let divisor = ((TAPS * TAPS) as u32) << (depth - 8);
    std::array::from_fn(|y| std::array::from_fn(|x| (sums[inside(y, HEIGHT)][inside(x, WIDTH)] / divisor) as u8))
}

fn contrast(plane: &Plane) -> f32 {
    let samples = || plane[REACH..][..HEIGHT].iter().flat_map(|row| &row[REACH..][..WIDTH]).map(|&s| u32::from(s));
    let count = (WIDTH * HEIGHT) as u32;
    let mean = samples().sum::<u32>() / count;
    samples().map(|sample| sample.abs_diff(mean)).sum::<u32>() as f32 / count as f32
}

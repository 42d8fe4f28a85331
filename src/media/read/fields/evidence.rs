//! What the pictures say of which fields belong together.

use crate::frame::{Channels, Format, Pixels};

/// One 8-bit level in a thumbnail, whose cells sum four pixels across with weights of eight down.
pub const LEVEL: i32 = 32;

/// The least that counts as noise, and about the most, in levels.
const LEAST_NOISE: i32 = 2;
const MOST_NOISE: i32 = 24;

/// The most that one cell adds to a sum of squares, so that a blinking caption does not outweigh the picture.
const LOUDEST: f32 = 400.0;

/// Moving edges leave up to an eighth of their contrast between the two fields of one picture. Combs leave more.
const COMB: i32 = 24 * LEVEL;
const LEAST_COMBS: usize = 6;

/// The lines of a cell, counted from its first, and their weights.
pub type Taps = &'static [(isize, i16)];
pub const TOP: Taps = &[(0, 1), (2, 3), (4, 3), (6, 1)];
pub const BOTTOM: Taps = &[(1, 2), (3, 4), (5, 2)];

/// Whether frames have enough pixels to tell, and to deinterlace.
pub fn has_room(format: Format) -> bool {
    format.size.width.min(format.size.height) >= 16
}

/// A field's brightness at a quarter of the frame's width and height, which has little grain. Both fields' cells
/// are centred on the same lines, so they agree where they show the same moment.
#[derive(Clone)]
pub struct Thumbnail {
    pub width: usize,
    pub cells: Vec<i16>,
}

impl Thumbnail {
    /// The top field's and the bottom field's.
    pub fn of_fields(pixels: &Pixels) -> [Self; 2] {
        Self::of_lines(pixels, [TOP, BOTTOM])
    }

    pub fn of_lines<const N: usize>(pixels: &Pixels, taps: [Taps; N]) -> [Self; N] {
        let (format, width) = (pixels.format, pixels.format.size.width as usize / 4);
        let mut sums = Vec::with_capacity(width * format.size.height as usize);
        for row in pixels.rows(usize::from(format.channels == Channels::Rgb)) {
            if format.depth == 8 {
                sums.extend(row.as_chunks::<4>().0.iter().map(|four| four.map(i16::from).iter().sum::<i16>()));
            } else {
                let sum =
                    |four: &[[u8; 2]; 4]| four.map(|bytes| u32::from(u16::from_le_bytes(bytes))).iter().sum::<u32>();
                let fours = row.as_chunks::<2>().0.as_chunks::<4>().0;
                sums.extend(fours.iter().map(|four| (sum(four) >> (format.depth - 8)).min(1023) as i16));
            }
        }
        taps.map(|taps| {
            let mut cells = vec![0; width * ((format.size.height as usize - 3) / 4)];
            for (y, row) in cells.chunks_exact_mut(width).enumerate() {
                for &(line, weight) in taps {
                    let line = (4 * y).saturating_add_signed(line).min(format.size.height as usize - 1);
                    row.iter_mut().zip(&sums[line * width..]).for_each(|(cell, sum)| *cell += weight * sum);
                }
            }
            Self { width, cells }
        })
    }

    fn cells(&self) -> impl Iterator<Item = i32> + Clone {
        self.cells.iter().map(|&cell| i32::from(cell))
    }

    fn minus<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = i32> + Clone {
        self.cells().zip(other.cells()).map(|(own, other)| own - other)
    }
}

/// How one field lies between the two beside it, where those differ. What stands still says nothing, however fine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    /// Its squared distances from the field before and from the one after, in levels.
    pub before: f32,
    pub after: f32,
    /// Less motion than this may be noise.
    pub faint: f32,
    /// The mean difference between the two beside it, noise included.
    pub change: f32,
    noise: i32,
}

impl Evidence {
    pub fn of([before, own, after]: [&Thumbnail; 3]) -> Self {
        let distances = own.minus(before).zip(own.minus(after));
        // Of film, one neighbour shows the same moment, so the nearer differs only by noise.
        let mut counts = [0; (MOST_NOISE * LEVEL / 6) as usize + 1];
        for (before, after) in distances.clone() {
            counts[(before.abs().min(after.abs()) as usize).min(counts.len() - 1)] += 1;
        }
        let mut left = own.cells.len() as i64 * 3 / 4;
        let quartile = counts.iter().position(|count| {
            left -= count;
            left <= 0
        });
        let noise = (6 * quartile.unwrap_or(0) as i32).max(LEAST_NOISE * LEVEL);

        let (mut sums, mut change) = ([0.0; 2], 0i64);
        let levels = |distance: i32| distance as f32 / LEVEL as f32;
        for (before, after) in distances {
            change += i64::from((before - after).abs());
            if (before - after).abs() > noise {
                let squares = [before, after].map(|distance| levels((distance.abs() - noise / 4).max(0)).powi(2));
                let limit = LOUDEST / (LOUDEST + squares[0] + squares[1]);
                sums = [0, 1].map(|side| sums[side] + squares[side] * limit);
            }
        }
        let ([before, after], cells) = (sums, own.cells.len() as f32);
        let faint = 300.0 + cells * 0.002 * levels(noise).powi(2);
        Self { before, after, faint, change: change as f32 / cells / LEVEL as f32, noise }
    }

    pub fn motion(&self) -> f32 {
        self.before + self.after
    }

    /// Whether the middle two of four fields would show combs if they were woven, as under a title made in video.
    pub fn is_combed(&self, [before, first, second, after]: [&Thumbnail; 4]) -> bool {
        let moves = before.minus(second).zip(first.minus(after)).map(|(one, other)| one.abs().min(other.abs()));
        let sign =
            |(apart, moved): (i32, i32)| if apart.abs().min(moved) > COMB + self.noise { apart.signum() } else { 0 };
        let (signs, width): (Vec<_>, _) = (first.minus(second).zip(moves).map(sign).collect(), first.width);
        // A thin line is in one field only, but it fills no three cells above each other.
        let columns = signs.iter().zip(signs.iter().skip(width)).zip(signs.iter().skip(2 * width));
        columns.filter(|((a, b), c)| (*a + *b + *c).abs() == 3).count() >= LEAST_COMBS
    }
}

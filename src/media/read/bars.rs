//! Finding the black bars around a picture.

use crate::frame::{Channels, Pixels, Region, Size};

/// A tape's bars are brighter than black, by up to this many 8-bit levels.
const BRIGHTEST_BAR: f32 = 14.0;
/// A line is picture if its mean is this far above the bar's, and more beside bright lines, which ring into it.
const LIT: f32 = 4.0;
const RINGING: f32 = 0.12;
const RINGING_LINES: usize = 8;
/// It also is if this share of its pixels is this far above, as in a line of text.
const SPARSE: (f32, f32) = (0.02, 80.0);

/// The smallest rectangle that holds the picture of every frame so far.
#[derive(Default)]
pub struct Bars {
    size: Option<Size>,
    /// Left, top, right and bottom.
    least: Option<[usize; 4]>,
}

#[derive(Clone, Copy, Default)]
struct Line {
    mean: f32,
    bright: f32,
}

impl Bars {
    /// Frames of another size than the first are passed over.
    pub fn add(&mut self, pixels: &Pixels) {
        let Size { width, height } = pixels.format.size;
        if *self.size.get_or_insert(pixels.format.size) != pixels.format.size {
            return;
        }
        let levels = levels(pixels);
        let (width, height) = (width as usize, height as usize);
        let row = |y: usize| line(levels[y * width..][..width].iter());
        let Some([top, bottom]) = ends(height, row) else { return };
        let column = |x: usize| line(levels[top * width + x..].iter().step_by(width).take(height - top - bottom));
        let Some([left, right]) = ends(width, column) else { return };
        let bars = [left, top, right, bottom];
        self.least = Some(self.least.map_or(bars, |least| std::array::from_fn(|side| least[side].min(bars[side]))));
    }

    /// `None` if there are no bars, or nothing else.
    pub fn picture(&self) -> Option<Region> {
        let [left, top, right, bottom] = self.least.filter(|bars| *bars != [0; 4])?.map(|bar| bar as u32);
        let Size { width, height } = self.size?;
        Some(Region { x: left, y: top, size: Size::new(width - left - right, height - top - bottom) })
    }
}

/// Each pixel's brightness above black, in 8-bit levels.
fn levels(pixels: &Pixels) -> Vec<i16> {
    let format = pixels.format;
    let (black, mut levels) = (if format.full_range { 0 } else { 16 }, vec![i16::MIN; format.size.pixels() as usize]);
    for plane in 0..if format.channels == Channels::Rgb { 3 } else { 1 } {
        let samples = pixels.rows(plane).flat_map(|row| row.chunks_exact(format.sample_bytes()));
        for (level, bytes) in levels.iter_mut().zip(samples) {
            let sample = u16::from_le_bytes([bytes[0], bytes.get(1).copied().unwrap_or(0)]);
            *level = (*level).max((sample >> (format.depth - 8)).min(255) as i16 - black);
        }
    }
    levels
}

fn line<'a>(levels: impl ExactSizeIterator<Item = &'a i16>) -> Line {
    let share = 1.0 / levels.len() as f32;
    levels.map(|&level| f32::from(level)).fold(Line::default(), |line, level| Line {
        mean: line.mean + level * share,
        bright: line.bright + if level > SPARSE.1 { share } else { 0.0 },
    })
}

/// The bars at both ends of so many lines. `None` if all are dark.
fn ends(count: usize, line: impl Fn(usize) -> Line) -> Option<[usize; 2]> {
    let lines: Vec<Line> = (0..count).map(line).collect();
    let reversed: Vec<Line> = lines.iter().rev().copied().collect();
    Some([bar(&lines)?, bar(&reversed)?]).filter(|[first, last]| first + last < count)
}

fn bar(lines: &[Line]) -> Option<usize> {
    let own = lines[0].mean;
    if own > BRIGHTEST_BAR + LIT {
        return Some(0);
    }
    let black = own.clamp(0.0, BRIGHTEST_BAR);
    (0..lines.len()).position(|index| {
        let beyond = lines[index..].iter().take(RINGING_LINES).map(|line| line.mean).fold(black, f32::max);
        lines[index].mean > black + LIT + RINGING * (beyond - black) || lines[index].bright > SPARSE.0
    })
}

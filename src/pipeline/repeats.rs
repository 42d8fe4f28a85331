//! Finding frames that repeat the one before.

use crate::frame::Pixels;

const BLOCK: usize = 8;

// Limits on the mean difference, in 8-bit levels, that still counts as compression noise. Noise has
// no sign, so it cancels over an area; a change of shade or a fade does not. Of held frames encoded
// by x264 at CRF 23, nine in ten stay under 20, 4.5 and 3.4 for the first three.
const PIXEL_NOISE: i32 = 40;
const BLOCK_NOISE: f64 = 7.0;
const BLOCK_SHIFT: f64 = 4.0;
const PLANE_SHIFT: f64 = 0.35;

/// The length of a period, in seconds. See [`Repeats`].
const PERIOD: i64 = 4;

/// With noise tolerated, how many seconds of earlier frames decide which frames are repeats.
pub(crate) const MEMORY: i64 = 3 * PERIOD;

/// Tells, frame by frame, whether the last frame really processed (the anchor) can stand in.
///
/// When noise is tolerated the answer depends on earlier frames, yet a chunk must get the answers
/// that a whole run gets. So the anchor is renewed at frames that any run would pick: each one that
/// differs from its own predecessor and, after a whole period without such a change, the first of
/// the next period.
pub(super) struct Repeats {
    tolerate_noise: bool,
    seen: Option<Seen>,
}

struct Seen {
    anchor: Pixels,
    previous: Pixels,
    previous_is_anchor: bool,
    period: i64,
    /// The last period in which a frame differed from its predecessor.
    changed: Option<i64>,
}

impl Repeats {
    pub fn new(tolerate_noise: bool) -> Self {
        Self { tolerate_noise, seen: None }
    }

    /// `second` is the frame's time since the start of the job, rounded down.
    pub fn is_repeat(&mut self, pixels: &Pixels, second: i64) -> bool {
        let period = second.div_euclid(PERIOD);
        let (mut repeat, mut changed) = (false, None);
        match &self.seen {
            Some(seen) if !self.tolerate_noise => repeat = identical(&seen.anchor, pixels),
            // After a longer gap, a run that began in the gap would not know the predecessor.
            Some(seen) if period - seen.period <= 1 => {
                let steady = alike(&seen.previous, pixels);
                let due = period != seen.period && seen.changed != Some(seen.period);
                changed = if steady { seen.changed } else { Some(period) };
                repeat = steady && !due && (seen.previous_is_anchor || alike(&seen.anchor, pixels));
            }
            _ => {}
        }
        let anchor = self.seen.take().filter(|_| repeat).map_or_else(|| pixels.clone(), |seen| seen.anchor);
        self.seen = Some(Seen { anchor, previous: pixels.clone(), previous_is_anchor: !repeat, period, changed });
        repeat
    }
}

pub(super) fn identical(a: &Pixels, b: &Pixels) -> bool {
    a.format == b.format && (0..a.format.planes()).all(|plane| a.rows(plane).eq(b.rows(plane)))
}

fn alike(a: &Pixels, b: &Pixels) -> bool {
    identical(a, b)
        || a.format == b.format && (0..a.format.channel_count()).all(|channel| channels_alike(a, b, channel))
}

fn channels_alike(a: &Pixels, b: &Pixels, channel: usize) -> bool {
    let (size, (plane, _)) = (a.format.plane_size(channel), a.format.place(channel));
    let (a_levels, b_levels) = (a.levels(channel), b.levels(channel));
    let level = f64::from(1u32 << (a.format.depth - 8));
    // Blocks cut short by the edge get the limits of whole ones, or their noise would not cancel.
    let limit = |mean: f64| (mean * level * (BLOCK * BLOCK) as f64) as i32;
    let (noise_limit, shift_limit) = (limit(BLOCK_NOISE), limit(BLOCK_SHIFT));
    // For each column of a band of rows: the summed difference without and with its sign.
    let (mut noise, mut shift) = (vec![0; size.width as usize], vec![0; size.width as usize]);
    let mut plane_shift = 0i64;
    for (y, (a_row, b_row)) in a.rows(plane).zip(b.rows(plane)).enumerate() {
        let peak = match a.format.sample_bytes() {
            _ if a.format.packed || a.format.float.is_some() => add(
                &mut noise,
                &mut shift,
                (0..size.width as usize).map(|x| i32::from(a_levels(x, y)) - i32::from(b_levels(x, y))),
            ),
            1 => add(&mut noise, &mut shift, a_row.iter().zip(b_row).map(|(&a, &b)| i32::from(a) - i32::from(b))),
            _ => add(&mut noise, &mut shift, words(a_row).zip(words(b_row)).map(|(a, b)| a - b)),
        };
        if peak > PIXEL_NOISE << (a.format.depth - 8) {
            return false;
        }
        if (y + 1) % BLOCK == 0 || y + 1 == size.height as usize {
            for (noise, shift) in noise.chunks(BLOCK).zip(shift.chunks(BLOCK)) {
                let shift: i32 = shift.iter().sum();
                if noise.iter().sum::<i32>() > noise_limit || shift.abs() > shift_limit {
                    return false;
                }
                plane_shift += i64::from(shift);
            }
            noise.fill(0);
            shift.fill(0);
        }
    }
    plane_shift.abs() as f64 <= PLANE_SHIFT * level * size.pixels() as f64
}

fn words(row: &[u8]) -> impl Iterator<Item = i32> {
    row.chunks_exact(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]]).into())
}

/// Gives the largest difference.
fn add(noise: &mut [i32], shift: &mut [i32], differences: impl Iterator<Item = i32>) -> i32 {
    let mut peak = 0;
    for ((noise, shift), difference) in noise.iter_mut().zip(shift).zip(differences) {
        *noise += difference.abs();
        *shift += difference;
        peak = peak.max(difference.abs());
    }
    peak
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Channels, Format, Size};

    fn grey(depth: u8, mut sample: impl FnMut(usize, usize) -> u8) -> Pixels {
        let format = Format { channels: Channels::Grey, ..Format::rgb(Size::new(60, 44), depth) };
        let samples = (0..60 * 44).map(|at| u16::from(sample(at % 60, at / 60)) << (depth - 8));
        let bytes = samples.flat_map(|sample| sample.to_le_bytes().into_iter().take(format.sample_bytes()));
        Pixels::from_planes(format, vec![bytes.collect()])
    }

    fn answers(tolerate_noise: bool, frames: &[Pixels]) -> Vec<bool> {
        let mut repeats = Repeats::new(tolerate_noise);
        frames.iter().map(|frame| repeats.is_repeat(frame, 0)).collect()
    }

    #[test]
    fn noise_is_tolerated_only_on_request_and_a_small_mouth_or_a_fade_never() {
        for depth in [8, 10] {
            let mut random = fastrand::Rng::with_seed(1);
            let still = grey(depth, |_, _| 100);
            let noisy = grey(depth, |_, _| random.u8(97..=103));
            let mouth = grey(depth, |x, y| if (30..34).contains(&x) && y == 41 { 20 } else { 100 });
            let faded = grey(depth, |_, _| 99);
            for (frame, by_default, on_request) in
                [(&still, true, true), (&noisy, false, true), (&mouth, false, false), (&faded, false, false)]
            {
                assert_eq!(answers(false, &[still.clone(), frame.clone()]), [false, by_default]);
                assert_eq!(answers(true, &[still.clone(), frame.clone()]), [false, on_request]);
            }
        }
    }

    #[test]
    fn changes_too_small_to_see_between_neighbours_add_up() {
        let fade: Vec<_> = (0..5).map(|step| grey(8, |x, y| if (x + y) % 4 < step { 101 } else { 100 })).collect();
        assert_eq!(answers(true, &fade), [false, true, false, true, false]);
    }

    #[test]
    fn a_run_that_begins_late_soon_agrees_with_a_whole_run() {
        let (mut second, mut brighter) = (0, 0);
        let mut random = fastrand::Rng::with_seed(2);
        let mut frames = Vec::new();
        for _ in 0..90 {
            second += if random.u8(..20) == 0 { 9 } else { random.i64(0..2) };
            brighter += if random.u8(..15) == 0 { 30 } else { 1 };
            frames.push((second, grey(8, |x, y| ((brighter + (x + y) % 10) / 10) as u8)));
        }
        let run = |first: usize| {
            let mut repeats = Repeats::new(true);
            frames[first..].iter().map(|(second, frame)| repeats.is_repeat(frame, *second)).collect::<Vec<_>>()
        };
        let whole = run(0);
        for start in (0..frames.len()).step_by(7) {
            let first = frames.iter().position(|(second, _)| *second >= frames[start].0 - MEMORY).unwrap();
            assert_eq!(run(first)[start - first..], whole[start..], "from {start}");
        }
    }
}

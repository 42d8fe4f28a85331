//! Source planes to RGB, as `shaders/frame/unpack.wgsl` does it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::filter::{SLACK, Taps, cubic};
use crate::cpu::memory::Band;
use crate::frame::{Format, Pixels, Siting, Size};
use crate::plan::planes::Coding;

pub(in crate::cpu) struct Unpacker<'a> {
    pixels: &'a Pixels,
    coding: Coding,
    /// Where the window starts.
    origin: [usize; 2],
    /// From the chroma planes to the window, across and down.
    chroma: [Taps; 2],
}

impl<'a> Unpacker<'a> {
    pub fn new(pixels: &'a Pixels, origin: [u32; 2], window: Size) -> Self {
        let (format, origin) = (pixels.format, origin.map(|start| start as usize));
        let (coding, planes) = (Coding::of(format), format.plane_size(1));
        let axes = [(0, planes.width, window.width), (1, planes.height, window.height)];
        let chroma = axes.map(|(axis, samples, outputs)| {
            Taps::new(samples as usize, outputs as usize, |place| {
                chroma_taps(format, &coding, axis, origin[axis] + place)
            })
        });
        Self { pixels, coding, origin, chroma }
    }

    pub fn alpha(&self, band: &mut Band<'_>) {
        for y in band.rows.clone() {
            let row = band.row(0, y);
            row.fill(0.0);
            self.accumulate(row, self.pixels.format.colour_planes(), [self.origin[0], self.origin[1] + y], 1.0);
            row.iter_mut().for_each(|alpha| *alpha /= self.coding.peak as f32);
        }
    }

    pub fn colour(&self, level: Level, band: &mut Band<'_>) {
        dispatch!(level, simd => self.colour_with(simd, band));
    }

    #[inline(always)]
    fn colour_with<S: Simd>(&self, simd: S, band: &mut Band<'_>) {
        let (format, [left, top]) = (self.pixels.format, self.origin);
        let mut samples = [(); 3].map(|()| vec![0.0; band.width()]);
        let chroma_width = format.plane_size(1).width as usize;
        let mut sums = vec![0.0; chroma_width + SLACK];
        for y in band.rows.clone() {
            samples[0].fill(0.0);
            self.accumulate(&mut samples[0], 0, [left, top + y], 1.0);
            if format.alpha && self.coding.subsampling != [1, 1] {
                let [_, blue, red] = &mut samples;
                for (x, (blue, red)) in blue.iter_mut().zip(red).take(band.width()).enumerate() {
                    [*blue, *red] = self.visible_chroma([left + x, top + y]);
                }
            } else {
                for (plane, samples) in samples.iter_mut().enumerate().take(format.colour_planes()).skip(1) {
                    sums.fill(0.0);
                    for (from, weight) in self.chroma[1].of(y) {
                        self.accumulate(&mut sums[..chroma_width], plane, [0, from], weight);
                    }
                    self.chroma[0].apply(simd, &sums, samples);
                }
            }
            let black = self.coding.black.map(|level| level as f32);
            for (channel, weights) in self.coding.to_rgb.iter().enumerate() {
                let weights = weights.map(|weight| weight as f32);
                let pixels = samples[0].iter().zip(&samples[1]).zip(&samples[2]);
                for (to, ((a, b), c)) in band.row(channel, y).iter_mut().zip(pixels) {
                    *to = (a - black[0]) * weights[0] + (b - black[1]) * weights[1] + (c - black[2]) * weights[2];
                }
            }
        }
    }

    /// Adds a multiple of a channel's samples, from `[x, y]` on to the right.
    #[inline(always)]
    fn accumulate(&self, sums: &mut [f32], channel: usize, [x, y]: [usize; 2], weight: f32) {
        let format = &self.pixels.format;
        let ((plane, first), step) = (format.place(channel), format.pixel_bytes());
        let plane = self.pixels.plane(plane);
        let row = &plane.bytes[y * plane.stride + x * step..][..sums.len() * step];
        if format.packed || format.float.is_some() {
            for (sum, sample) in sums.iter_mut().zip(row[first..].chunks(step)) {
                *sum += format.read(sample) * weight;
            }
        } else if step == 1 {
            for (sum, &sample) in sums.iter_mut().zip(row) {
                *sum += f32::from(sample) * weight;
            }
        } else {
            for (sum, &sample) in sums.iter_mut().zip(row.as_chunks().0) {
                *sum += f32::from(u16::from_le_bytes(sample)) * weight;
            }
        }
    }

    /// The sample at the nearest place inside its plane.
    fn sample(&self, plane: usize, at: [i64; 2]) -> f32 {
        let mut sample = [0.0];
        self.accumulate(&mut sample, plane, self.inside(plane, at).map(|place| place as usize), 1.0);
        sample[0]
    }

    fn inside(&self, plane: usize, [x, y]: [i64; 2]) -> [i64; 2] {
        let Size { width, height } = self.pixels.format.plane_size(plane);
        [x.clamp(0, i64::from(width) - 1), y.clamp(0, i64::from(height) - 1)]
    }

    /// The summed alpha of the pixels that share a chroma sample.
    fn coverage(&self, at: [i64; 2]) -> f32 {
        let ([x, y], [across, down]) = (self.inside(1, at), self.coding.subsampling.map(i64::from));
        let alphas =
            (0..across * down).map(|index| self.sample(3, [x * across + index % across, y * down + index / across]));
        alphas.sum::<f32>() / self.coding.peak as f32
    }

    /// Taps count as far as they are visible, and the visible mean of the nearest ones stands in for the rest.
    fn visible_chroma(&self, at: [usize; 2]) -> [f32; 2] {
        let taps = |axis: usize| chroma_taps(self.pixels.format, &self.coding, axis, at[axis]);
        let own =
            self.coverage([0, 1].map(|axis| (at[axis] / self.coding.subsampling[axis] as usize) as i64)).max(1e-6);
        let (mut sum, mut near, mut nearness, mut rest) = ([0.0; 2], [0.0; 2], 0.0, 1.0);
        for (y, down) in taps(1) {
            for (x, across) in taps(0) {
                let visible = (self.coverage([x, y]) / own).min(1.0);
                let (weight, close) = (across * down * visible, across.max(0.0) * down.max(0.0) * visible);
                for (index, sample) in [1, 2].map(|plane| self.sample(plane, [x, y])).into_iter().enumerate() {
                    sum[index] += weight * sample;
                    near[index] += close * sample;
                }
                (nearness, rest) = (nearness + close, rest - weight);
            }
        }
        [0, 1].map(|index| sum[index] + rest * near[index] / f32::max(nearness, 1e-6))
    }
}

/// Catmull-Rom along a subsampled axis, for a pixel of the whole frame.
fn chroma_taps(format: Format, coding: &Coding, axis: usize, pixel: usize) -> impl Iterator<Item = (i64, f32)> + use<> {
    let (step, side) = (coding.subsampling[axis], |size: Size| f64::from([size.width, size.height][axis]));
    let position = if coding.siting[axis] == Siting::Spread {
        (pixel as f64 + 0.5) * side(format.plane_size(1)) / side(format.size) - 0.5
    } else {
        (pixel as f64 - coding.chroma_site(axis)) / f64::from(step)
    };
    let taps = (position.floor() as i64 - 1..).zip(cubic(-0.5, (position - position.floor()) as f32));
    taps.skip(usize::from(step == 1)).take(if step == 1 { 1 } else { 4 })
}

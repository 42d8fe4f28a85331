//! RGB to the target's planes, as `shaders/frame/pack.wgsl` does it: matrix, range, chroma subsampling, dither and depth.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::filter::{SLACK, Taps, accumulate};
use crate::cpu::memory::Rows;
use crate::frame::{Format, Siting};
use crate::plan::HALO;
use crate::plan::host_frame::HostFrame;
use crate::plan::planes::{Coding, PlaneLayout};
use crate::plan::tiling::Extent;

/// Rows that one thread takes at a time.
const BAND_ROWS: usize = 16;

pub(in crate::cpu) struct Packer {
    target: Format,
    coding: Coding,
    dithers: bool,
    /// Whether chroma counts pixels by their alpha.
    weighted: bool,
    extents: [Extent; 2],
}

/// A tile's part of one channel.
struct Part {
    plane: usize,
    /// Its first sample in the plane, and its number of samples across.
    origin: [usize; 2],
    width: usize,
    /// From the tile with its halo to those samples, across and down.
    taps: [Taps; 2],
}

impl Packer {
    pub fn new(source: Format, target: Format, dithers: bool, extents: [Extent; 2]) -> Self {
        Self { target, coding: Coding::of(target), dithers, weighted: source.alpha && target.alpha, extents }
    }

    pub fn run(&self, level: Level, tile: &Rows<'_>, frame: &mut HostFrame) {
        for plane in 0..self.target.channel_count() {
            let steps = self.target.plane_shift(plane).map(|shift| 1 << shift);
            let ranges = [0, 1].map(|axis| self.extents[axis].target.map(|end| end.div_ceil(steps[axis]) as usize));
            let taps = [(0, tile.width), (1, tile.height)].map(|(axis, inputs)| {
                Taps::new(inputs, ranges[axis][1] - ranges[axis][0], |sample| self.taps(axis, steps[axis], sample))
            });
            let [[left, right], [top, bottom]] = ranges;
            let part = Part { plane, origin: [left, top], width: right - left, taps };
            let (memory, _) = self.target.place(plane);
            let stride = PlaneLayout { format: self.target }.stride(memory);
            let bands = frame.plane_mut(memory)[top * stride..bottom * stride].par_chunks_mut(BAND_ROWS * stride);
            bands.enumerate().for_each(|(band, bytes)| {
                dispatch!(level, simd => self.rows(simd, tile, &part, band * BAND_ROWS, bytes, stride));
            });
        }
    }

    /// Chroma that lies on a pixel is filtered with a tent, which reaches into the neighbouring sample's pixels.
    /// Centred chroma is the mean of its own.
    fn taps(&self, axis: usize, step: u32, sample: usize) -> impl Iterator<Item = (i64, f32)> {
        let (step, site) = (i64::from(step), self.coding.chroma_site(axis) as f32);
        let [before, after] =
            [Siting::First, Siting::Last].map(|end| (step - 1) * i64::from(self.coding.siting[axis] == end));
        (-before..step + after).map(move |offset| {
            let weight = if before + after > 0 { 1.0 - (offset as f32 - site).abs() / step as f32 } else { 1.0 };
            (i64::from(HALO) + sample as i64 * step + offset, weight / step as f32)
        })
    }

    #[inline(always)]
    fn rows<S: Simd>(&self, simd: S, tile: &Rows<'_>, part: &Part, first: usize, bytes: &mut [u8], stride: usize) {
        let (plane, peak) = (part.plane, self.coding.peak as f32);
        let weighted = self.weighted && self.target.plane_shift(plane) != [0, 0];
        let [mut full, mut sums, mut coverage] = [(); 3].map(|()| vec![0.0; tile.width + SLACK]);
        let [mut samples, mut divisors] = [(); 2].map(|()| vec![0.0; part.width]);
        for (y, bytes) in (first..).zip(bytes.chunks_exact_mut(stride)) {
            sums.fill(0.0);
            if weighted {
                coverage.fill(0.0);
            }
            for (from, weight) in part.taps[1].of(y) {
                self.convert(tile, plane, from, &mut full);
                if weighted {
                    // Pixels count equally where all are transparent.
                    for ((sample, coverage), alpha) in full.iter_mut().zip(&mut coverage).zip(tile.row(3, from)) {
                        let visible = (alpha * peak).clamp(0.01, peak);
                        (*sample, *coverage) = (*sample * visible, *coverage + weight * visible);
                    }
                }
                accumulate(&mut sums, &full, weight);
            }
            part.taps[0].apply(simd, &sums, &mut samples);
            if weighted {
                part.taps[0].apply(simd, &coverage, &mut divisors);
                samples.iter_mut().zip(&divisors).for_each(|(sample, divisor)| *sample /= divisor);
            }
            self.quantise(&mut samples, plane, [part.origin[0], part.origin[1] + y], bytes);
        }
    }

    /// One row of the tile as samples of a plane, at full resolution.
    #[inline(always)]
    fn convert(&self, tile: &Rows<'_>, plane: usize, y: usize, samples: &mut [f32]) {
        if plane == self.target.colour_planes() {
            for (sample, alpha) in samples.iter_mut().zip(tile.row(3, y)) {
                *sample = alpha * self.coding.peak as f32;
            }
            return;
        }
        let (weights, black) =
            (self.coding.from_rgb[plane].map(|weight| weight as f32), self.coding.black[plane] as f32);
        for (((sample, red), green), blue) in
            samples.iter_mut().zip(tile.row(0, y)).zip(tile.row(1, y)).zip(tile.row(2, y))
        {
            *sample = red * weights[0] + green * weights[1] + blue * weights[2] + black;
        }
    }

    /// `[left, y]` is the first sample's place in its plane, and `row` is all of that row.
    #[inline(always)]
    fn quantise(&self, samples: &mut [f32], channel: usize, [left, y]: [usize; 2], row: &mut [u8]) {
        let (target, (_, first)) = (&self.target, self.target.place(channel));
        let mut store = |levels: &[f32], offset: f32| {
            for (pixel, level) in row.chunks_exact_mut(target.pixel_bytes()).skip(left).zip(levels) {
                target.write(level - offset, &mut pixel[first..][..target.sample_bytes()]);
            }
        };
        if target.float.is_some() {
            if channel == target.colour_planes() {
                samples.iter_mut().for_each(|alpha| *alpha = alpha.clamp(0.0, self.coding.peak as f32));
            }
            return store(samples, 0.0);
        }
        // Adding this to a whole number leaves that number in the low bits. A cast would not be vectorised.
        const LOW_BITS: f32 = (1 << 23) as f32;
        let (peak, spread, least) =
            (self.coding.peak as f32, if self.dithers { 0.96 } else { 0.0 }, if self.dithers { 0.02 } else { 0.5 });
        let mut sequence =
            (left as u32).wrapping_mul(3_242_174_889).wrapping_add((y as u32).wrapping_mul(2_447_445_414));
        for sample in samples.iter_mut() {
            // The R2 sequence: even, fixed from frame to frame, and clear of 0 and 1 so that exact levels stay.
            let threshold = least + spread * ((sequence >> 8) as i32 as f32 / 16_777_216.0);
            *sample = (*sample + threshold).floor().max(0.0).min(peak) + LOW_BITS;
            sequence = sequence.wrapping_add(3_242_174_889);
        }
        if target.packed {
            store(samples, LOW_BITS);
        } else if target.sample_bytes() == 1 {
            for (byte, sample) in row[left..].iter_mut().zip(samples) {
                *byte = sample.to_bits() as u8;
            }
        } else {
            for (bytes, sample) in row[2 * left..].as_chunks_mut().0.iter_mut().zip(samples) {
                *bytes = (sample.to_bits() as u16).to_le_bytes();
            }
        }
    }
}

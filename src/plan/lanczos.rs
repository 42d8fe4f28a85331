//! A resize along one axis: Lanczos with three lobes, widened when shrinking.

use std::f64::consts::PI;

use serde::Serialize;

const LOBES: f64 = 3.0;

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Resampling {
    /// 0 for x, 1 for y.
    pub axis: usize,
    /// The whole frame's length before and after.
    #[serde(skip)]
    pub from: u32,
    #[serde(skip)]
    pub to: u32,
    /// Pixels before the resize for each source pixel.
    pub scale: u32,
    /// Pixels after it for each source pixel. `None` if the result lies on the tile.
    pub output_scale: Option<u32>,
    pub taps: u32,
}

impl Resampling {
    pub fn new(axis: usize, [from, to]: [u32; 2], scale: u32, output_scale: Option<u32>) -> Self {
        let resampling = Self { axis, from, to, scale, output_scale, taps: 1 };
        Self { taps: ((2.0 * resampling.radius()).ceil() as u32).max(1), ..resampling }
    }

    pub fn ratio(&self) -> f64 {
        f64::from(self.from) / f64::from(self.to)
    }

    /// How far the filter reaches to each side, in input pixels.
    pub fn radius(&self) -> f64 {
        if self.from == self.to { 0.0 } else { LOBES * self.ratio().max(1.0) }
    }

    /// For each output pixel: its first input pixel, then the weights of its taps, padded to a
    /// multiple of four numbers. Empty if the length does not change.
    pub fn table(&self) -> Vec<f32> {
        let mut table = Vec::new();
        for output in (0..self.to).filter(|_| self.from != self.to) {
            let centre = (f64::from(output) + 0.5) * self.ratio() - 0.5;
            let first = (centre - self.radius()).floor() + 1.0;
            let weights = (0..self.taps).map(|tap| lanczos((first + f64::from(tap) - centre) * LOBES / self.radius()));
            let total: f64 = weights.clone().sum();
            table.push(first as f32);
            table.extend(weights.map(|weight| (weight / total) as f32));
            table.resize(table.len().next_multiple_of(4), 0.0);
        }
        table
    }
}

fn lanczos(x: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x.abs() < LOBES { sinc(x) * sinc(x / LOBES) } else { 0.0 }
}

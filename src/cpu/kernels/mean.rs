//! Sums for a frame-wide mean.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::cpu::memory::{LINE, Rows};

/// Adds each channel's sum over these columns and rows. The order is fixed, whatever the threads do.
pub(in crate::cpu) fn add(level: Level, input: &Rows<'_>, [columns, rows]: [Range<usize>; 2], sums: &mut Vec<f64>) {
    sums.resize(input.channels(), 0.0);
    sums.par_iter_mut().enumerate().for_each(|(channel, sum)| {
        for y in rows.clone() {
            *sum += dispatch!(level, _simd => total(&input.row(channel, y)[columns.clone()]));
        }
    });
}

#[inline(always)]
fn total(row: &[f32]) -> f64 {
    let (mut lanes, (lines, rest)) = ([0.0; LINE], row.as_chunks::<LINE>());
    for line in lines {
        for (lane, number) in lanes.iter_mut().zip(line) {
            *lane += number;
        }
    }
    lanes.iter().chain(rest).map(|&number| f64::from(number)).sum()
}

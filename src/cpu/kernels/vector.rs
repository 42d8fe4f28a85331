//! Loads and stores of the processor's own vectors.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// The numbers in a vector.
pub(super) fn lanes(level: Level) -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    dispatch!(level, simd => of(simd))
}

/// The vector that starts at `index`.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, numbers: &[f32], index: usize) -> S::f32s {
    S::f32s::from_slice(simd, &numbers[index..index + S::f32s::LEN])
}

#[inline(always)]
pub(super) fn store<S: Simd>(vector: S::f32s, numbers: &mut [f32], index: usize) {
    vector.store_slice(&mut numbers[index..index + S::f32s::LEN]);
}

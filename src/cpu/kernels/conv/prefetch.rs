//! Asks for memory while a block is multiplied, so that neither its output nor the next block's input is waited for.
//!
//! Both are short pieces of hundreds of rows, which no hardware prefetcher follows.

use std::ops::Range;

use fearless_simd::Level;

use crate::cpu::memory::LINE;

#[derive(Default)]
pub(super) struct Prefetches {
    /// Only addresses: nothing is read through them.
    pieces: Vec<Range<*const f32>>,
    /// How many to ask for at a time.
    share: usize,
}

impl Prefetches {
    pub fn add(&mut self, piece: &[f32]) {
        self.pieces.push(piece.as_ptr_range());
    }

    /// Spreads what was added over this many calls of [`Self::advance`].
    pub fn spread(&mut self, calls: usize) {
        self.share = self.pieces.len().div_ceil(calls);
    }

    #[inline(always)]
    pub fn advance(&mut self, level: Level) {
        for Range { mut start, end } in self.pieces.drain(self.pieces.len().saturating_sub(self.share)..) {
            while start < end {
                prefetch(level, start);
                start = start.wrapping_add(LINE);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(level: Level, address: *const f32) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

    fearless_simd::kernel!(
        #[inline(always)]
        fn into_second_cache(_token: Sse2, address: *const f32) {
            _mm_prefetch::<_MM_HINT_T1>(address.cast());
        }
    );
    level.as_sse2().inspect(|&token| into_second_cache(token, address));
}

/// Stable Rust has no prefetch for other processors.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: Level, _: *const f32) {}

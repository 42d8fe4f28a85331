//! Data for test pictures and test weights.

/// Repeatable numbers from -1 to 1.
pub(in crate::gpu) fn noise(seed: u32) -> impl Iterator<Item = f32> {
    let states = std::iter::successors(Some(seed.wrapping_mul(0x9e37_79b1)), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.skip(1).map(|state| (state >> 8) as f32 / (1 << 23) as f32 - 1.0)
}

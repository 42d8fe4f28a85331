//! Pixel shuffles that no convolution has absorbed.

use crate::cpu::memory::{Band, Rows};

pub(in crate::cpu) fn shuffle(input: &Rows<'_>, factor: usize, band: &mut Band<'_>) {
    for y in band.rows.clone() {
        for channel in 0..band.channels() {
            for phase in 0..factor {
                let from = input.row((channel * factor + y % factor) * factor + phase, y / factor);
                band.row(channel, y).chunks_exact_mut(factor).zip(from).for_each(|(to, from)| to[phase] = *from);
            }
        }
    }
}

pub(in crate::cpu) fn unshuffle(input: &Rows<'_>, factor: usize, band: &mut Band<'_>) {
    for y in band.rows.clone() {
        for channel in 0..band.channels() {
            let from = input.row(channel / (factor * factor), y * factor + channel / factor % factor);
            let phase = channel % factor;
            band.row(channel, y).iter_mut().zip(from.chunks_exact(factor)).for_each(|(to, from)| *to = from[phase]);
        }
    }
}

//! White noise, number for number as `noise` in `shaders/common/expression.wgsl` makes it.

use crate::cpu::memory::Band;

fn scrambled(seed: u32) -> u32 {
    let x = (seed ^ seed >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

/// `[left, top]` is the window's place in the frame.
pub(in crate::cpu) fn fill([left, top]: [u32; 2], seed: f32, band: &mut Band<'_>) {
    for y in band.rows.clone() {
        for channel in 0..band.channels() {
            let row = scrambled((top + y as u32).wrapping_add(scrambled(4 * seed as u32 + channel as u32)));
            for (x, number) in (left..).zip(band.row(channel, y)) {
                let bytes = scrambled(x.wrapping_add(row)).to_le_bytes();
                *number = (f32::from(bytes.map(u16::from).iter().sum::<u16>()) - 510.0) / 147.8;
            }
        }
    }
}

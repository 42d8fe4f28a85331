//! The header that AAC has on each frame in broadcasts. FFmpeg goes by the first, though the sound may change.

use crate::frame::Rational;

const RATES: [i64; 13] = [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];

/// What a header says of its sound.
#[derive(Clone, Copy, PartialEq)]
pub struct Header {
    rate: i64,
    channels: u8,
    samples: i64,
}

impl Header {
    pub fn of(packet: &[u8]) -> Option<Self> {
        let [0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, form, more, _, _, blocks, ..] = *packet else { return None };
        let rate = *RATES.get(usize::from(form >> 2 & 15))?;
        Some(Self { rate, channels: (form & 1) << 2 | more >> 6, samples: 1024 * i64::from((blocks & 3) + 1) })
    }

    pub fn duration(self, time_base: Rational) -> i64 {
        Rational::new(1, self.rate).rescale(self.samples, time_base)
    }
}

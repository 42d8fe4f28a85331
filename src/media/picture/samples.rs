//! From the samples that decoders give to `Pixels`.

use crate::frame::{Channels, Format, Pixels, Size};

/// Full-range grey or RGB, with alpha if the channels are two or four.
pub fn format(size: Size, channels: usize, depth: u8) -> Format {
    let rgb = Format { alpha: channels.is_multiple_of(2), ..Format::rgb(size, depth) };
    Format { channels: if channels < 3 { Channels::Grey } else { Channels::Rgb }, ..rgb }
}

/// Planes that are being filled, with the byte order of `Pixels`.
pub struct Planes {
    pub format: Format,
    planes: Vec<Vec<u8>>,
}

impl Planes {
    pub fn new(format: Format) -> Self {
        let bytes = format.size.pixels() as usize * format.sample_bytes();
        Self { format, planes: (0..format.planes()).map(|_| vec![0; bytes]).collect() }
    }

    /// From rows of pixels that have these samples each, of which the first ones are taken.
    pub fn deinterleave<'a>(format: Format, samples: usize, rows: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut planes = Self::new(format);
        for (y, row) in rows.take(format.size.height as usize).enumerate() {
            for (index, plane) in planes.planes.iter_mut().enumerate() {
                let to = &mut plane[y * format.row_bytes(0)..][..format.row_bytes(0)];
                // The alpha of grey is the last of however many samples.
                let sample = if index == format.colour_planes() { samples - 1 } else { index };
                if format.depth > 8 {
                    let from = row.as_chunks::<2>().0.chunks_exact(samples);
                    to.as_chunks_mut().0.iter_mut().zip(from).for_each(|(to, pixel)| *to = pixel[sample]);
                } else {
                    to.iter_mut().zip(row.chunks_exact(samples)).for_each(|(to, pixel)| *to = pixel[sample]);
                }
            }
        }
        planes
    }

    fn peak(&self) -> u32 {
        (1 << self.format.depth) - 1
    }

    fn get(&self, plane: usize, pixel: usize) -> u32 {
        let plane = &self.planes[plane];
        if self.format.depth > 8 { u16::from_le_bytes(plane.as_chunks().0[pixel]).into() } else { plane[pixel].into() }
    }

    fn set(&mut self, plane: usize, pixel: usize, value: u32) {
        let plane = &mut self.planes[plane];
        if self.format.depth > 8 {
            plane.as_chunks_mut().0[pixel] = (value as u16).to_le_bytes();
        } else {
            plane[pixel] = value as u8;
        }
    }

    /// Sets a row of one plane from 16-bit samples.
    pub fn set_row(&mut self, plane: usize, y: usize, samples: impl Iterator<Item = u16>) {
        let (width, peak) = (self.format.size.width as usize, self.peak());
        for (x, sample) in samples.take(width).enumerate() {
            self.set(plane, y * width + x, (u32::from(sample) * peak + 32767) / 65535);
        }
    }

    /// Sets a row's colour from 16-bit RGB.
    pub fn set_rgb_row(&mut self, y: usize, rgb: &[u16]) {
        for plane in 0..self.format.colour_planes() {
            self.set_row(plane, y, rgb.iter().skip(plane).step_by(3).copied());
        }
    }

    /// Makes colours that were multiplied by their alpha straight.
    pub fn unpremultiply(&mut self) {
        let (alpha_plane, peak) = (self.format.colour_planes(), self.peak());
        for pixel in 0..if self.format.alpha { self.format.size.pixels() as usize } else { 0 } {
            let alpha = self.get(alpha_plane, pixel);
            for plane in (0..alpha_plane).filter(|_| alpha > 0 && alpha < peak) {
                self.set(plane, pixel, ((self.get(plane, pixel) * peak + alpha / 2) / alpha).min(peak));
            }
        }
    }

    pub fn finish(self) -> Pixels {
        Pixels::from_planes(self.format, self.planes)
    }
}

/// A row of a full-range plane, scaled to 16 bits.
pub fn wide_row(row: &[u8], depth: u8) -> Vec<u16> {
    let peak = (1u32 << depth) - 1;
    let widen = |sample: u32| ((sample.min(peak) * 65535 + peak / 2) / peak) as u16;
    if depth > 8 {
        row.as_chunks().0.iter().map(|&sample| widen(u16::from_le_bytes(sample).into())).collect()
    } else {
        row.iter().map(|&sample| u16::from(sample) * 257).collect()
    }
}

//! Giving frames another shape, with black bars or by cutting them.

use crate::frame::{Channels, Format, MAX_SIDE, Pixels, Region, Size};

/// A smaller difference in aspect comes of rounding, and is stretched away.
const TOLERANCE: f64 = 0.02;

/// Widens or heightens a frame until its width over its height, in pixels, is `ratio`.
pub fn pad(pixels: Pixels, ratio: f64) -> Pixels {
    let old = pixels.format;
    let (width, height) = (f64::from(old.size.width), f64::from(old.size.height));
    if (width / height / ratio - 1.0).abs() <= TOLERANCE {
        return pixels;
    }
    // Bars are whole chroma samples.
    let [across, down] = old.plane_shift(1);
    let bar = |side: f64, wanted: f64, shift: u8| {
        (((wanted.min(MAX_SIDE.into()) - side) / f64::from(2 << shift)).round().max(0.0) as u32) << shift
    };
    let (left, top) = (bar(width, height * ratio, across), bar(height, width / ratio, down));
    centred(pixels, Size::new(old.size.width + 2 * left, old.size.height + 2 * top))
}

/// The middle of a frame, or the frame in the middle of bars.
pub fn centred(mut pixels: Pixels, size: Size) -> Pixels {
    let (own, [across, down]) = (pixels.format.size, pixels.format.plane_shift(1));
    let margins = |outer: Size, inner: Size| {
        (((outer.width - inner.width) / 2) >> across << across, ((outer.height - inner.height) / 2) >> down << down)
    };
    let kept = Size::new(own.width.min(size.width), own.height.min(size.height));
    if kept != own {
        let (x, y) = margins(own, kept);
        pixels = Region { x, y, size: kept }.cut(&pixels);
    }
    if kept == size {
        return pixels;
    }
    let ((left, top), format) = (margins(size, kept), Format { size, ..pixels.format });
    let plane = |index| {
        let [across, down] = format.plane_shift(index);
        let sample = &black(format, index).to_le_bytes()[..format.sample_bytes()];
        let mut plane = sample.repeat(format.plane_size(index).pixels() as usize);
        let rows = plane.chunks_exact_mut(format.row_bytes(index)).skip((top >> down) as usize);
        for (to, from) in rows.zip(pixels.rows(index)) {
            to[(left >> across) as usize * sample.len()..][..from.len()].copy_from_slice(from);
        }
        plane
    };
    Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
}

/// Where there is alpha, the bars are transparent.
fn black(format: Format, plane: usize) -> u16 {
    match format.channels {
        Channels::Yuv { .. } if plane == 1 || plane == 2 => 1 << (format.depth - 1),
        _ if format.full_range || plane >= format.colour_planes() => 0,
        _ => 16 << (format.depth - 8),
    }
}

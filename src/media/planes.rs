//! Between FFmpeg's frames and `Pixels`: shared where the layouts agree, and otherwise repacked.
//! No value changes, except that samples of under 8 or over 16 bits are scaled to those.

use super::av::sys::{AV_PIX_FMT_MONOWHITE, AVComponentDescriptor};
use super::av::{self, Fault, Frame, Graph, PixelFormat};
use super::colour;
use crate::frame::{Channels, Format, Pixels, Plane, PlaneStore};

/// A frame whose layout is already that of `Pixels`.
struct Shared {
    frame: Frame,
    layout: PixelFormat,
}

impl PlaneStore for Shared {
    fn plane(&self, index: usize) -> Plane<'_> {
        self.frame.plane(self.layout.components()[index].plane as usize)
    }
}

/// A decoded frame, as its tags describe it. If it is `opaque`, its alpha is left out.
pub fn read(frame: Frame, opaque: bool) -> av::Result<Pixels> {
    let mut frame = frame.download()?;
    let layout = frame.pixel_format()?;
    if layout.needs_conversion() {
        frame = Graph::video(&frame, "format=gbrp16le")?.apply(frame)?;
    }
    let format = colour::format_of(&frame, frame.pixel_format()?);
    unpack(frame, Format { alpha: format.alpha && !opaque, ..format })
}

/// A frame's samples, given the format that they are in.
pub fn unpack(frame: Frame, format: Format) -> av::Result<Pixels> {
    let layout = frame.pixel_format()?;
    if layout.is_plain() && frame.is_top_down() {
        return Ok(Pixels::new(format, Shared { frame, layout }));
    }
    let plane = |index| {
        let mut plane = vec![0; format.row_bytes(index) * format.plane_size(index).height as usize];
        let mut samples = vec![0; format.plane_size(index).width as usize];
        for (y, row) in plane.chunks_exact_mut(format.row_bytes(index)).enumerate() {
            read_row(&frame, layout, index, y, &mut samples, row);
        }
        plane
    };
    Ok(Pixels::from_planes(format, (0..format.planes()).map(plane).collect()))
}

/// Fills one row of one plane. `samples` is room to work in.
fn read_row(frame: &Frame, layout: PixelFormat, index: usize, y: usize, samples: &mut [u32], row: &mut [u8]) {
    if layout.has_palette() {
        let (palette, shift) = (frame.palette(), [16, 8, 0, 24][index]);
        row.iter_mut().zip(frame.row(0, y)).for_each(|(to, &entry)| *to = (palette[usize::from(entry)] >> shift) as u8);
        return;
    }
    let AVComponentDescriptor { plane, step, offset, shift, depth } = layout.components()[index];
    if layout.holds_integers() && (depth, shift) == (8, 0) {
        let from = frame.row(plane as usize, y)[offset as usize..].iter().step_by(step as usize);
        return row.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
    }
    frame.read_row(layout, index, y, samples);
    let wanted = layout.depth().clamp(8, 16);
    if layout.is_float() {
        let value =
            |bits: u32| if depth == 16 { half::f16::from_bits(bits as u16).to_f32() } else { f32::from_bits(bits) };
        samples.iter_mut().for_each(|sample| *sample = (value(*sample).clamp(0.0, 1.0) * 65535.0).round() as u32);
    } else if depth != i32::from(wanted) {
        let (from, to) = ((1u64 << depth) - 1, (1u64 << wanted) - 1);
        // In this one format, zero is white.
        let invert = if layout.id() == AV_PIX_FMT_MONOWHITE { from } else { 0 };
        samples.iter_mut().for_each(|sample| *sample = (((u64::from(*sample) ^ invert) * to + from / 2) / from) as u32);
    }
    if wanted == 8 {
        row.iter_mut().zip(samples).for_each(|(to, sample)| *to = *sample as u8);
    } else {
        row.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(to, sample)| *to = (*sample as u16).to_le_bytes());
    }
}

/// A frame in a layout that holds integers, with the same components and depth as the pixels.
pub fn pack(pixels: &Pixels, layout: PixelFormat) -> av::Result<Frame> {
    if let Some(frame) = Frame::sharing(pixels, layout) {
        return Ok(frame);
    }
    let mut frame = Frame::filled(layout, pixels.format.size, 0)?;
    for (index, component) in layout.components().iter().enumerate() {
        let (step, offset) = (component.step as usize, component.offset as usize);
        for (y, from) in pixels.rows(index).enumerate() {
            let to = &mut frame.row_mut(component.plane as usize, y)[offset..];
            if layout.is_plain() {
                to.copy_from_slice(from);
            } else if component.depth == 8 {
                to.iter_mut().step_by(step).zip(from).for_each(|(to, from)| *to = *from);
            } else {
                // Components may share bytes, as three of ten bits do in a word.
                let big_endian = layout.is_big_endian();
                for (to, from) in to.chunks_mut(step).zip(from.as_chunks().0) {
                    let word = u16::from_le_bytes(*from) << component.shift;
                    let [first, second] = if big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
                    to[0] |= first;
                    to[1] |= second;
                }
            }
        }
    }
    Ok(frame)
}

/// Whether [`pack`] can write this layout.
pub fn can_pack(layout: PixelFormat) -> bool {
    let fits = |component: &AVComponentDescriptor| {
        component.shift + component.depth <= if component.depth == 8 { 8 } else { 16 }
    };
    layout.holds_integers() && layout.components().iter().all(fits) && !layout.is_hardware()
}

/// The layout in which FFmpeg can read such pixels as they lie.
pub fn plain_format(format: Format) -> av::Result<PixelFormat> {
    let matches = |layout: &PixelFormat| {
        (layout.depth(), layout.components().len(), layout.is_rgb(), layout.subsampling())
            == (format.depth, format.planes(), format.channels == Channels::Rgb, format.plane_shift(1))
    };
    let mut layouts =
        PixelFormat::all().filter(|layout| can_pack(*layout) && !layout.implies_full_range()).filter(matches);
    let first = layouts.next();
    first
        .into_iter()
        .chain(layouts)
        .find(|layout| layout.is_plain())
        .or(first)
        .ok_or_else(|| Fault::new("FFmpeg has no such pixel format"))
}

/// Whether some pixel of an 8-bit frame is not opaque.
pub fn has_transparency(frame: &Frame) -> bool {
    let Some(layout) = frame.pixel_format().ok().filter(|layout| layout.has_alpha() && layout.depth() == 8) else {
        return false;
    };
    let alpha = if layout.has_palette() { 3 } else { layout.components().len() - 1 };
    let (mut samples, mut row) = (vec![0; frame.width as usize], vec![0; frame.width as usize]);
    (0..frame.height as usize).any(|y| {
        read_row(frame, layout, alpha, y, &mut samples, &mut row);
        row.iter().any(|&alpha| alpha != u8::MAX)
    })
}

/// Tells one decoded picture from another.
pub fn checksum(frame: &Frame) -> av::Result<u32> {
    let pixels = read(frame.clone(), false)?;
    let mut checksum = crc32fast::Hasher::new();
    (0..pixels.format.planes()).flat_map(|plane| pixels.rows(plane)).for_each(|row| checksum.update(row));
    Ok(checksum.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Size;

    fn rows(pixels: &Pixels) -> Vec<Vec<u8>> {
        (0..pixels.format.planes()).map(|plane| pixels.rows(plane).flatten().copied().collect()).collect()
    }

    /// Most layouts are read by FFmpeg's own code, so this is no mere round trip.
    #[test]
    fn every_layout_that_can_be_written_reads_back_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        let layouts: Vec<_> = PixelFormat::all().filter(|layout| can_pack(*layout)).collect();
        assert!(layouts.len() > 100);
        for layout in layouts {
            let format = colour::format_of(&Frame::filled(layout, Size::new(7, 5), 0).unwrap(), layout);
            let mut plane = |index| {
                let samples =
                    (0..format.plane_size(index).pixels()).map(|_| random.u32(..1 << format.depth).to_le_bytes());
                samples.flat_map(|bytes| bytes.into_iter().take(format.sample_bytes())).collect()
            };
            let pixels = Pixels::from_planes(format, (0..format.planes()).map(&mut plane).collect());
            let back = read(pack(&pixels, layout).unwrap(), false).unwrap();
            assert_eq!((back.format, rows(&back)), (format, rows(&pixels)), "{layout}");
        }
    }

    #[test]
    fn planar_frames_are_shared_both_ways_and_outlive_their_owners() {
        let layout = PixelFormat::named("gbrap10le").unwrap();
        let decoded = Frame::filled(layout, Size::new(64, 4), 1).unwrap();
        let red = decoded.plane(2).bytes.as_ptr();
        let pixels = read(decoded, false).unwrap();
        assert_eq!(pixels.plane(0).bytes.as_ptr(), red);
        let encoded = pack(&pixels, layout).unwrap();
        drop(pixels);
        assert_eq!((encoded.plane(2).bytes.as_ptr(), encoded.row(2, 3)), (red, &[1; 128][..]));
    }

    #[test]
    fn shallow_samples_are_scaled_to_eight_bits() {
        for (name, expected) in [("rgb565le", 255), ("monob", 255), ("monow", 0)] {
            let frame = Frame::filled(PixelFormat::named(name).unwrap(), Size::new(9, 2), 0xff).unwrap();
            assert!(rows(&read(frame, false).unwrap()).concat().iter().all(|&sample| sample == expected), "{name}");
        }
    }
}

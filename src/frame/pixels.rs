//! A frame's planes in host memory.

use std::fmt;
use std::sync::Arc;

use super::format::Format;

/// One plane's memory: rows from the top, `stride` bytes apart. The last row may lack padding.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    /// From the first sample on, at any alignment.
    pub bytes: &'a [u8],
    /// Bytes from the start of a row to the start of the next.
    pub stride: usize,
}

/// A [`Plane`] to be filled. The padding between its rows is left as it is.
pub struct PlaneMut<'a> {
    /// From the first sample on, at any alignment.
    pub bytes: &'a mut [u8],
    /// Bytes from the start of a row to the start of the next.
    pub stride: usize,
}

impl fmt::Debug for Plane<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plane({} bytes, stride {})", self.bytes.len(), self.stride)
    }
}

impl fmt::Debug for PlaneMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Plane { bytes: self.bytes, stride: self.stride }.fmt(f)
    }
}

/// Whatever owns a frame's memory: a decoder's frame, a mapped GPU buffer or plain vectors.
pub(crate) trait PlaneStore: Send + Sync {
    fn plane(&self, index: usize) -> Plane<'_>;
}

/// Planes in vectors, each with its stride.
impl PlaneStore for Vec<(Vec<u8>, usize)> {
    fn plane(&self, index: usize) -> Plane<'_> {
        let (bytes, stride) = &self[index];
        Plane { bytes, stride: *stride }
    }
}

/// An immutable picture. Clones share the memory.
#[derive(Clone)]
pub(crate) struct Pixels {
    pub format: Format,
    store: Arc<dyn PlaneStore>,
}

impl Pixels {
    pub fn new(format: Format, store: impl PlaneStore + 'static) -> Self {
        Self { format, store: Arc::new(store) }
    }

    /// From planes whose rows have no padding.
    pub fn from_planes(format: Format, planes: Vec<Vec<u8>>) -> Self {
        let strides = (0..).map(|plane| format.row_bytes(plane));
        Self::new(format, planes.into_iter().zip(strides).collect::<Vec<_>>())
    }

    /// From the level of each channel at each of its own columns and rows. Integers are rounded down.
    pub fn from_levels(format: Format, mut level: impl FnMut(usize, usize, usize) -> f32) -> Self {
        let zeros = |plane| vec![0; format.row_bytes(plane) * format.plane_size(plane).height as usize];
        let mut planes: Vec<_> = (0..format.planes()).map(zeros).collect();
        for channel in 0..format.channel_count() {
            let (plane, first) = format.place(channel);
            for (y, row) in planes[plane].chunks_exact_mut(format.row_bytes(plane)).enumerate() {
                for (x, pixel) in row.chunks_exact_mut(format.pixel_bytes()).enumerate() {
                    let level = level(channel, x, y) - format.zero_level(channel);
                    format.write(level, &mut pixel[first..][..format.sample_bytes()]);
                }
            }
        }
        Self::from_planes(format, planes)
    }

    pub fn plane(&self, index: usize) -> Plane<'_> {
        self.store.plane(index)
    }

    /// Gives the level of a channel at one of its own columns and rows. Floats become 16-bit levels.
    pub fn levels(&self, channel: usize) -> impl Fn(usize, usize) -> u16 {
        let (format, (plane, first)) = (self.format, self.format.place(channel));
        let (Plane { bytes, stride }, step, zero) =
            (self.plane(plane), format.pixel_bytes(), format.zero_level(channel));
        move |x, y| {
            let at = first + y * stride + x * step;
            match format.float {
                Some(_) => (format.read(&bytes[at..]) + zero + 0.5) as u16,
                None if format.depth > 8 => u16::from_le_bytes([bytes[at], bytes[at + 1]]),
                None => bytes[at].into(),
            }
        }
    }

    /// The rows of a plane, without padding.
    pub fn rows(&self, index: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        let Plane { bytes, stride } = self.plane(index);
        let length = self.format.row_bytes(index);
        let height = self.format.plane_size(index).height as usize;
        (0..height).map(move |y| &bytes[y * stride..][..length])
    }
}

/// A picture with its time: upright and progressive. Its format may differ from the frame before.
#[derive(Clone)]
pub(crate) struct Frame {
    pub pixels: Pixels,
    /// In its video's time base. Strictly rising, and never negative in the wanted part.
    pub time: i64,
    /// Positive; it ends where the next frame begins.
    pub duration: i64,
}

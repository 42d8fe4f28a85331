//! A frame's planes in host memory.

use std::sync::Arc;

use super::format::Format;

/// One plane's memory: rows from the top, `stride` bytes apart. The last row may lack padding.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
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

    pub fn plane(&self, index: usize) -> Plane<'_> {
        self.store.plane(index)
    }

    /// The rows of a plane, without padding.
    pub fn rows(&self, index: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        let Plane { bytes, stride } = self.plane(index);
        let length = self.format.row_bytes(index);
        let height = self.format.plane_size(index).height as usize;
        (0..height).map(move |y| &bytes[y * stride..][..length])
    }
}

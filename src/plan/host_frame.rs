//! Frames in host memory that is used again and again.

use std::sync::Arc;

use parking_lot::Mutex;

use super::planes::PlaneLayout;
use crate::frame::{Format, Pixels, Plane, PlaneStore};

/// The memory of frames of one layout that nobody holds any more.
pub(crate) type FramePool = Arc<Mutex<Vec<Vec<u8>>>>;

pub(crate) struct HostFrame {
    layout: PlaneLayout,
    bytes: Vec<u8>,
    /// The first byte at an aligned address.
    start: usize,
    spare: FramePool,
}

impl HostFrame {
    pub fn new(layout: PlaneLayout, spare: &FramePool) -> Self {
        let bytes = spare.lock().pop().unwrap_or_else(|| vec![0; layout.bytes() as usize + 64]);
        Self { layout, start: bytes.as_ptr().align_offset(64), bytes, spare: spare.clone() }
    }

    /// The planes must have this format's sizes.
    pub fn copy_of(format: Format, planes: &[Plane<'_>], spare: &FramePool) -> Pixels {
        let layout = PlaneLayout { format };
        let mut frame = Self::new(layout, spare);
        for (index, plane) in planes.iter().enumerate() {
            let (length, rows) = (format.row_bytes(index), frame.plane_mut(index).chunks_mut(layout.stride(index)));
            for (to, from) in rows.zip(plane.bytes.chunks(plane.stride)) {
                to[..length].copy_from_slice(&from[..length]);
            }
        }
        frame.into()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    pub fn plane_mut(&mut self, index: usize) -> &mut [u8] {
        &mut self.bytes[self.start + self.layout.offset(index)..][..self.layout.plane_bytes(index)]
    }
}

impl From<HostFrame> for Pixels {
    fn from(frame: HostFrame) -> Self {
        Self::new(frame.layout.format, frame)
    }
}

impl PlaneStore for HostFrame {
    fn plane(&self, index: usize) -> Plane<'_> {
        let bytes = &self.bytes[self.start + self.layout.offset(index)..][..self.layout.plane_bytes(index)];
        Plane { bytes, stride: self.layout.stride(index) }
    }
}

impl Drop for HostFrame {
    fn drop(&mut self) {
        self.spare.lock().push(std::mem::take(&mut self.bytes));
    }
}

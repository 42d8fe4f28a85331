//! Frames on their way to and from a device, in memory that is used again and again.

use std::sync::Arc;

use parking_lot::Mutex;

use super::recorder::Recorder;
use crate::error::{Result, ensure, error};
use crate::frame::{Format, Pixels};
use crate::gpu::device::{Context, Purpose, View};
use crate::plan::host_frame::{FramePool, HostFrame};
use crate::plan::planes::PlaneLayout;
use crate::plan::tiling::Extent;

/// One device's buffers for source frames of one format.
pub(in crate::gpu) struct Uploads {
    context: Context,
    layout: PlaneLayout,
    spare: Mutex<Vec<Slot>>,
    /// Filled, but not yet copied to the device.
    staged: Mutex<Vec<Slot>>,
}

#[derive(Clone)]
struct Slot {
    staging: View,
    /// On unified memory, the staging buffer itself.
    frame: View,
}

impl Uploads {
    /// With `reserved` frames' buffers at once, so that a lack of memory shows while tiles can still shrink.
    pub fn new(context: &Context, format: Format, reserved: usize) -> Result<Arc<Self>> {
        let uploads = Self {
            context: context.clone(),
            layout: PlaneLayout { format },
            spare: Mutex::default(),
            staged: Mutex::default(),
        };
        *uploads.spare.lock() = (0..reserved).map(|_| uploads.allocate()).collect::<Result<_>>()?;
        Ok(Arc::new(uploads))
    }

    fn allocate(&self) -> Result<Slot> {
        let allocate = |purpose| View::allocate(&self.context, purpose, self.layout.bytes());
        let staging = allocate(Purpose::Upload)?;
        Ok(Slot { frame: if self.context.unified() { staging.clone() } else { allocate(Purpose::Storage)? }, staging })
    }

    fn upload(&self, pixels: &Pixels) -> Result<Slot> {
        let (context, layout) = (&self.context, self.layout);
        ensure!(
            pixels.format == layout.format,
            Internal,
            "a frame reached an engine that was built for another format"
        );
        let spare = self.spare.lock().pop();
        let slot = spare.map_or_else(|| self.allocate(), Ok)?;
        slot.staging.fill(context, |bytes| {
            for plane in 0..layout.format.planes() {
                for (row, start) in pixels.rows(plane).zip((layout.offset(plane)..).step_by(layout.stride(plane))) {
                    bytes.slice(start..start + row.len()).copy_from_slice(row);
                }
            }
        })?;
        if !context.unified() {
            self.staged.lock().push(slot.clone());
        }
        Ok(slot)
    }

    /// Gives these frames on the device. Those that are new to it go in one submission, with any that other workers
    /// have staged. That is made before the lock is released, so it precedes every worker's use of them.
    pub(super) fn all<'a>(
        self: &Arc<Self>,
        sources: impl Iterator<Item = &'a Arc<Source>>,
        recorder: &mut Recorder,
    ) -> Result<Vec<View>> {
        let frames = sources.map(|source| source.on_device(self)).collect();
        let mut staged = self.staged.lock();
        staged.drain(..).try_for_each(|slot| recorder.copy(&slot.staging, &slot.frame))?;
        recorder.submit(&|| false)?;
        frames
    }
}

/// A source frame, uploaded to each device at most once however many pictures use it.
pub(crate) struct Source {
    pub pixels: Pixels,
    copies: Mutex<Vec<(Arc<Uploads>, Slot)>>,
}

impl Source {
    pub fn new(pixels: Pixels) -> Arc<Self> {
        Arc::new(Self { pixels, copies: Mutex::default() })
    }

    fn on_device(&self, uploads: &Arc<Uploads>) -> Result<View> {
        let mut copies = self.copies.lock();
        if let Some((_, slot)) = copies.iter().find(|(owner, _)| Arc::ptr_eq(owner, uploads)) {
            return Ok(slot.frame.clone());
        }
        let slot = uploads.upload(&self.pixels)?;
        let frame = slot.frame.clone();
        copies.push((uploads.clone(), slot));
        Ok(frame)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.copies.get_mut().drain(..).for_each(|(owner, slot)| owner.spare.lock().push(slot));
    }
}

/// Where the items of one output frame are collected.
///
/// Frames are copied out of the mapped buffer rather than lent: wgpu frees a lost device's
/// mappings, and the encoder may hold a frame for long.
pub(crate) struct Canvas {
    layout: PlaneLayout,
    spare: FramePool,
    frame: Mutex<Option<HostFrame>>,
}

impl Canvas {
    pub(in crate::gpu) fn new(format: Format, spare: &FramePool) -> Self {
        Self { layout: PlaneLayout { format }, spare: spare.clone(), frame: Mutex::default() }
    }

    /// The frame, once all its items are rendered.
    pub fn finish(&self) -> Result<Pixels> {
        self.frame
            .lock()
            .take()
            .map(Pixels::from)
            .ok_or_else(|| error!(Internal, "a frame was taken before it was rendered"))
    }

    /// Copies one tile in.
    pub(in crate::gpu) fn draw(&self, extents: [Extent; 2], tile: PlaneLayout, bytes: &[u8]) {
        let mut frame = self.frame.lock();
        let frame = frame.get_or_insert_with(|| HostFrame::new(self.layout, &self.spare));
        for run in self.layout.runs(tile, extents) {
            frame.bytes_mut()[run.to..][..run.bytes].copy_from_slice(&bytes[run.from..][..run.bytes]);
        }
    }
}

//! Frames on their way to and from a device, in memory that is used again and again.

use std::sync::Arc;

use parking_lot::Mutex;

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
}

struct Slot {
    staging: View,
    /// On unified memory, the staging buffer itself.
    frame: View,
}

impl Uploads {
    /// With `reserved` frames' buffers at once, so that a lack of memory shows while tiles can still shrink.
    pub fn new(context: &Context, format: Format, reserved: usize) -> Result<Arc<Self>> {
        let uploads = Self { context: context.clone(), layout: PlaneLayout { format }, spare: Mutex::default() };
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
            let mut encoder = context.device.create_command_encoder(&Default::default());
            encoder.copy_buffer_to_buffer(
                slot.staging.slice(context)?.buffer(),
                0,
                slot.frame.slice(context)?.buffer(),
                0,
                layout.bytes(),
            );
            context.submit(encoder)?;
        }
        Ok(slot)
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

    /// The copy is submitted before the lock is released, so it precedes every worker's use of it.
    pub(in crate::gpu) fn on_device(&self, uploads: &Arc<Uploads>) -> Result<View> {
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
    content: Mutex<Option<Content>>,
}

enum Content {
    Drawn(HostFrame),
    Unchanged(Pixels),
}

impl Canvas {
    pub(in crate::gpu) fn new(format: Format, spare: &FramePool) -> Self {
        Self { layout: PlaneLayout { format }, spare: spare.clone(), content: Mutex::default() }
    }

    /// The frame, once all its items are rendered.
    pub fn finish(&self) -> Result<Pixels> {
        match self.content.lock().take().ok_or_else(|| error!(Internal, "a frame was taken before it was rendered"))? {
            Content::Drawn(frame) => Ok(frame.into()),
            Content::Unchanged(pixels) => Ok(pixels),
        }
    }

    pub(in crate::gpu) fn set(&self, pixels: Pixels) {
        *self.content.lock() = Some(Content::Unchanged(pixels));
    }

    /// Copies one tile in.
    pub(in crate::gpu) fn draw(&self, extents: [Extent; 2], tile: PlaneLayout, bytes: &[u8]) {
        let mut content = self.content.lock();
        if let Content::Drawn(frame) =
            content.get_or_insert_with(|| Content::Drawn(HostFrame::new(self.layout, &self.spare)))
        {
            for run in self.layout.runs(tile, extents) {
                frame.bytes_mut()[run.to..][..run.bytes].copy_from_slice(&bytes[run.from..][..run.bytes]);
            }
        }
    }
}

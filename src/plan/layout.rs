//! How a stored value lies in its buffer, and how a kernel binds it.

use serde::Serialize;

use crate::frame::Size;

/// The most frames that one dispatch works on.
pub(crate) const MAX_BATCH: u32 = 8;

/// How a value's numbers are arranged: `[block of channels][frame of the batch][y][x][lanes]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Element {
    pub half: bool,
    /// Channels in a block: 4, 8 or 16. Lanes past the last channel hold zeros.
    pub lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub element: Element,
    pub size: Size,
    /// Zeros around each block, which convolutions read as padding. Kernels never write there.
    pub border: u32,
    pub frames: u32,
}

impl Layout {
    /// Rows start on a cache line.
    fn left(&self) -> u64 {
        u64::from(self.border).next_multiple_of(8)
    }

    /// Pixels from one row to the next.
    pub fn pitch(&self) -> u64 {
        (self.left() + u64::from(self.size.width + self.border)).next_multiple_of(8)
    }

    /// Pixels from one frame to the next; always a multiple of 256 bytes, so that any block can start a binding.
    fn frame(&self) -> u64 {
        (self.pitch() * u64::from(self.size.height + 2 * self.border)).next_multiple_of(32)
    }

    /// Pixels from one block to the next.
    pub fn plane(&self) -> u64 {
        self.frame() * u64::from(self.frames)
    }

    /// The place of the top left pixel in its block.
    pub fn origin(&self) -> u64 {
        self.pitch() * u64::from(self.border) + self.left()
    }

    pub fn blocks(&self, channels: u32) -> u32 {
        channels.div_ceil(self.element.lanes)
    }

    pub fn pixel_bytes(&self) -> u64 {
        u64::from(self.element.lanes) * if self.element.half { 2 } else { 4 }
    }

    pub fn bytes(&self, channels: u32) -> u64 {
        u64::from(self.blocks(channels)) * self.plane() * self.pixel_bytes()
    }
}

/// A range of one of the plan's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Binding {
    /// `None` for a frame's planes.
    pub element: Option<Element>,
    /// Whether the kernel also writes this buffer, which changes how it must be declared.
    pub shared: bool,
    #[serde(skip)]
    pub span: Span,
    /// `View` in `shaders/common/bindings.wgsl`.
    #[serde(skip)]
    pub view: [i32; 4],
    #[serde(skip)]
    pub blocks: u32,
    /// Of one frame, without its border.
    #[serde(skip)]
    pub bytes: u64,
}

impl Binding {
    pub fn tensor(layout: Layout, span: Span, channels: u32) -> Self {
        let view = [layout.origin(), layout.pitch(), layout.plane(), layout.frame()].map(|n| n as i32);
        let blocks = layout.blocks(channels);
        let bytes = u64::from(blocks) * layout.size.pixels() * layout.pixel_bytes();
        Self { element: Some(layout.element), shared: false, span, view, blocks, bytes }
    }

    /// The frames lie one after another, and the kernel sees an array of elements of `element_bytes`.
    pub fn raw(span: Span, frames: u32, element_bytes: u64) -> Self {
        let bytes = span.bytes / u64::from(frames);
        Self { element: None, shared: false, span, view: [0, 0, 0, (bytes / element_bytes) as i32], blocks: 1, bytes }
    }
}

//! The source frames that one output frame is made from.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::frame::{Format, Pixels};

/// A source frame, shared by all the windows that read it.
pub(crate) struct SourceFrame {
    pub pixels: Pixels,
    upload: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl SourceFrame {
    pub fn new(pixels: Pixels) -> Arc<Self> {
        Arc::new(Self { pixels, upload: OnceLock::new() })
    }

    /// The executor's own form of this frame. It is made once, however many windows read the frame.
    pub(super) fn upload<T: Any + Send + Sync>(&self, make: impl Fn(Pixels) -> Arc<T>) -> Arc<T> {
        let kept = self.upload.get_or_init(|| make(self.pixels.clone()));
        kept.clone().downcast().unwrap_or_else(|_| make(self.pixels.clone()))
    }
}

/// Consecutive distinct source frames of one format, and a moment among them.
#[derive(Clone)]
pub(crate) struct Window {
    /// Never empty.
    frames: Vec<Arc<SourceFrame>>,
    /// Counted in frames from the first.
    pub time: f32,
    /// For the output frame's grain.
    pub seed: u16,
}

impl Window {
    /// The frames that the moment `time` needs: the one that it falls on, or the two around it. A moment
    /// outside `frames`, which must not be empty, is moved to the nearest.
    pub fn at(frames: &[Arc<SourceFrame>], time: f32) -> Self {
        let time = time.max(0.0).min((frames.len() - 1) as f32);
        Self { frames: frames[time.floor() as usize..=time.ceil() as usize].to_vec(), time: time.fract(), seed: 0 }
    }

    /// The moment, unless it falls on a frame.
    pub fn between(&self) -> Option<f32> {
        (self.frames.len() > 1).then_some(self.time)
    }

    pub fn frames(&self) -> &[Arc<SourceFrame>] {
        &self.frames
    }

    pub fn format(&self) -> Format {
        self.frames[0].pixels.format
    }

    /// Whether both are the same moment of the very same frames, and so give the same output.
    pub fn repeats(&self, other: &Self) -> bool {
        self.time == other.time && self.frames.iter().map(Arc::as_ptr).eq(other.frames.iter().map(Arc::as_ptr))
    }
}

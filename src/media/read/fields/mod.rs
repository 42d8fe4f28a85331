//! Interlacing and pulldown.
//!
//! From samples, `detect` finds what a video is mostly made of. `restore` then decides for each field, by the
//! `evidence` of those around it, where it stands in a `cadence`, and has `weave` make the picture.

mod cadence;
mod detect;
mod evidence;
pub mod format_1;
mod order;
mod restore;
mod timeline;
mod weave;

pub use detect::Detector;
pub use restore::CONTEXT;
use restore::Restorer;
pub use timeline::Timeline;

use super::source::Source;
use super::timed_frame::TimedFrame;
use crate::media::av;
use crate::media::options::Scanning;

/// Takes frames as they are stored and gives progressive ones.
pub enum Fields {
    Untouched(Option<TimedFrame>),
    Restored(Box<Restorer>),
    Format1(Box<format_1::Deinterlacer>),
}

impl Fields {
    pub fn new(source: &Source, scanning: Scanning) -> Self {
        match scanning {
            Scanning::Unknown | Scanning::Progressive => Self::Untouched(None),
            Scanning::Fields(scan) => Self::Restored(Restorer::new(Timeline::new(source, scan)).into()),
            Scanning::Format1 => Self::Format1(format_1::Deinterlacer::new(source.options.deinterlace).into()),
        }
    }

    /// Only once [`Self::pop`] has nothing. `None` ends the frames.
    pub fn push(&mut self, frame: Option<TimedFrame>) -> av::Result<()> {
        match (self, frame) {
            (Self::Untouched(waiting), frame) => *waiting = frame,
            (Self::Restored(restorer), frame) => restorer.push(frame)?,
            (Self::Format1(deinterlacer), Some(frame)) => deinterlacer.push(frame)?,
            (Self::Format1(deinterlacer), None) => deinterlacer.finish()?,
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Option<TimedFrame> {
        match self {
            Self::Untouched(waiting) => waiting.take(),
            Self::Restored(restorer) => restorer.pop(),
            Self::Format1(deinterlacer) => deinterlacer.pop(),
        }
    }
}

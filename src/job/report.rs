//! What a job tells its caller, and how the caller stops it.

use std::path::Path;
use std::time::Duration;

use crate::error::Error;
pub(crate) use crate::events::Warnings;
use crate::frame::Size;
use crate::media::Damage;
#[cfg(feature = "ffmpeg")]
pub(crate) use crate::media::Target;
use crate::model::Download;
pub use crate::pipeline::Cancel;
pub(crate) use crate::pipeline::{Stage, Tally, catching};

/// How far the current file has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Output frames made, with those of earlier runs of a resumed job.
    pub frames: u64,
    /// An estimate of the output's frames, if the input tells its length.
    pub total_frames: Option<u64>,
    /// Output frames a second, over the last few seconds.
    pub fps: f64,
    /// Whether frames are waiting for kernels to be compiled or tuned, which can take many seconds the first time.
    pub compiling: bool,
}

impl Progress {
    /// The time left at the present speed.
    pub fn remaining(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.total_frames?.saturating_sub(self.frames) as f64 / self.fps).ok()
    }
}

/// What a finished job did. For a folder, the sums over its files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// Frames in the output.
    pub frames: u64,
    /// Those of them that an earlier, stopped run had made.
    pub resumed_frames: u64,
    /// Those of this run that repeat the frame before, and so cost no work.
    pub reused_frames: u64,
    /// The time from start to end.
    pub elapsed: Duration,
    /// The damaged places of one file's or one chunk's input.
    pub(crate) damage: Vec<Damage>,
}

/// Something that happened, in more detail than the public interface gives.
pub(crate) enum Event<'a> {
    Download(&'a Download<'a>),
    /// A file's frames are about to be made.
    Start {
        input: &'a Path,
        output: &'a Path,
        from: Size,
        to: Size,
        progress: Progress,
    },
    Progress(Progress),
    /// A chunk that begins so many seconds into the input is safely on disk.
    Chunk {
        start: f64,
        frames: u64,
    },
    Join,
    Done {
        output: &'a Path,
        summary: &'a Summary,
        tally: &'a Tally,
        /// Only the process that made the frames has it.
        #[cfg(feature = "ffmpeg")]
        target: Option<&'a Target>,
    },
    /// A file of a folder failed; the rest go on.
    Failed {
        input: &'a Path,
        error: &'a Error,
    },
}

/// Told of each event, always on the thread that called the job.
pub(crate) type Observer<'a> = &'a dyn Fn(Event<'_>);

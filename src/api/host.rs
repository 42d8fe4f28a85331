//! What a program lends to a job: its runtime, and its handlers for warnings and events.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use super::runtime::Runtime;
use crate::error::{Error, Result};
use crate::job::options::GpuOptions;
use crate::job::report::{self, Summary, Warnings};

/// Something that happened in a job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of a model has come. In a file's last such event, `total_bytes` is `bytes`.
    #[non_exhaustive]
    Download {
        /// The file's name.
        name: &'a str,
        /// Those that have come.
        bytes: u64,
        /// The file's length, if that is known.
        total_bytes: Option<u64>,
    },
    /// A file's frames are about to be made.
    #[non_exhaustive]
    Started {
        /// The file that is read.
        input: &'a Path,
        /// The file that is written.
        output: &'a Path,
        /// The input's width and height.
        from: (u32, u32),
        /// The output's.
        to: (u32, u32),
    },
    /// A chunk is safely on disk.
    #[non_exhaustive]
    Chunk {
        /// Its output frames.
        frames: u64,
    },
    /// All frames are made, and the chunks are being joined.
    Joining,
    /// An output is complete.
    #[non_exhaustive]
    Finished {
        /// Its path.
        output: &'a Path,
        /// What was done for it.
        summary: &'a Summary,
    },
    /// A file of a folder failed; the rest go on.
    #[non_exhaustive]
    Failed {
        /// The file.
        input: &'a Path,
        /// The cause.
        error: &'a Error,
    },
}

type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;
type EventHandler = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Host {
    pub runtime: Option<Runtime>,
    pub on_warning: Option<WarningHandler>,
    pub on_event: Option<EventHandler>,
}

// A panic during a job becomes its error, so these are never seen half changed.
impl UnwindSafe for Host {}
impl RefUnwindSafe for Host {}

impl Host {
    /// Does `work` on the lent runtime, or else on a new one, with its warnings going to the handler.
    pub fn scope<T>(&self, gpu: &GpuOptions, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
        let warnings = self.on_warning.clone().map(|handler| Warnings::to(move |message| handler(message)));
        warnings.unwrap_or_default().scope(|| {
            let runtime = self.runtime.clone().unwrap_or_else(|| Runtime::new(gpu));
            runtime.check(gpu)?;
            work(&runtime)
        })
    }

    pub fn tell(&self, event: &report::Event<'_>) {
        let Some(handler) = &self.on_event else { return };
        handler(match *event {
            report::Event::Download(download) => {
                Event::Download { name: download.file, bytes: download.received, total_bytes: download.total }
            }
            report::Event::Start { input, output, from, to, .. } => {
                Event::Started { input, output, from: (from.width, from.height), to: (to.width, to.height) }
            }
            report::Event::Progress(_) => return,
            report::Event::Chunk { frames, .. } => Event::Chunk { frames },
            report::Event::Join => Event::Joining,
            report::Event::Done { output, summary, .. } => Event::Finished { output, summary },
            report::Event::Failed { input, error } => Event::Failed { input, error },
        });
    }
}

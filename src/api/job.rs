//! A whole job, from files to files.

use std::cell::RefCell;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::host::{self, Host};
use super::runtime::Runtime;
use crate::error::Result;
use crate::job::inputs;
pub use crate::job::inputs::leave_ffmpeg_log;
use crate::job::options::Options;
use crate::job::report::{Cancel, Event, Observer, Progress, Summary};

/// Upscaling or interpolating a video, a picture or a folder of them, as `upframe INPUT -o OUTPUT` does.
///
/// The output appears only when it is complete. A job that was stopped, in any way, resumes when it is
/// run again. Warnings go to the [`log`] crate, or to [`on_warning`](Self::on_warning).
#[derive(Clone)]
pub struct Job {
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    options: Options,
    host: Host,
}

impl Job {
    /// Describes a job; nothing is opened until it runs.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>, options: Options) -> Self {
        Self::of_several(vec![input.into()], Some(output.into()), options)
    }

    pub(crate) fn of_several(inputs: Vec<PathBuf>, output: Option<PathBuf>, options: Options) -> Self {
        Self { inputs, output, options, host: Host::default() }
    }

    /// Runs on this runtime's devices and within its memory, instead of opening devices of its own.
    #[must_use]
    pub fn with_runtime(mut self, runtime: &Runtime) -> Self {
        self.host.runtime = Some(runtime.clone());
        self
    }

    /// Gives this job's warnings, and no other's, to `handler` instead of the [`log`] crate. Any of the job's
    /// threads may call it, and it must not itself use the job's runtime.
    #[must_use]
    pub fn on_warning(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.host.on_warning = Some(Arc::new(handler));
        self
    }

    /// Tells `handler` of this job's downloads, files and chunks, on the thread that runs the job.
    #[must_use]
    pub fn on_event(mut self, handler: impl Fn(host::Event<'_>) + Send + Sync + 'static) -> Self {
        self.host.on_event = Some(Arc::new(handler));
        self
    }

    /// Runs the job to its end, calling `progress` on this thread about ten times a second while frames
    /// are being made.
    ///
    /// In a folder, a file that fails is reported like a warning and the rest go on; the job then fails at the end.
    pub fn run(&self, cancel: &Cancel, progress: impl FnMut(Progress)) -> Result<Summary> {
        let progress = RefCell::new(progress);
        self.run_observed(cancel, &|event| match (event, &self.host.on_warning) {
            (Event::Start { progress: now, .. } | Event::Progress(now), _) => progress.borrow_mut()(now),
            (Event::Failed { error, .. }, Some(handler)) => handler(&error.to_string()),
            (Event::Failed { error, .. }, None) => log::error!("{error}"),
            _ => {}
        })
    }

    pub(crate) fn run_observed(&self, cancel: &Cancel, observer: Observer<'_>) -> Result<Summary> {
        let Self { inputs, output, options, host } = self;
        options.check()?;
        let observer = |event: Event<'_>| {
            host.tell(&event);
            observer(event);
        };
        host.scope(&options.gpu, |runtime| {
            inputs::run(&runtime.0, inputs, output.as_deref(), options, cancel, &observer)
        })
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inputs, output, options, .. } = self;
        let mut job = f.debug_struct("Job");
        job.field("inputs", inputs).field("output", output).field("options", options).finish_non_exhaustive()
    }
}

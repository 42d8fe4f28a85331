//! A whole job, from files to files.

use std::cell::RefCell;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use super::runtime::Runtime;
use crate::error::Result;
use crate::job::options::Options;
use crate::job::report::{Cancel, Event, Observer, Progress, Summary, Warnings};

type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// Upscaling or interpolating a video, a picture or a folder of them, as `upframe INPUT -o OUTPUT` does.
///
/// The output appears only when it is complete. A job that was stopped, in any way, resumes when it is
/// run again. Warnings go to the [`log`] crate, or to [`on_warning`](Self::on_warning).
#[derive(Clone)]
pub struct Job {
    inputs: Vec<PathBuf>,
    output: Option<PathBuf>,
    options: Options,
    /// A panic during a job becomes its error, so these are never seen half changed.
    shared: Arc<AssertUnwindSafe<Shared>>,
}

#[derive(Clone, Default)]
struct Shared {
    runtime: Option<Runtime>,
    on_warning: Option<WarningHandler>,
}

impl Job {
    /// Describes a job; nothing is opened until it runs.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>, options: Options) -> Self {
        Self::of_several(vec![input.into()], Some(output.into()), options)
    }

    pub(crate) fn of_several(inputs: Vec<PathBuf>, output: Option<PathBuf>, options: Options) -> Self {
        Self { inputs, output, options, shared: Arc::default() }
    }

    /// Runs on this runtime's devices and within its memory, instead of opening devices of its own.
    #[must_use]
    pub fn with_runtime(self, runtime: &Runtime) -> Self {
        let shared = Shared { runtime: Some(runtime.clone()), ..self.shared.0.clone() };
        Self { shared: Arc::new(AssertUnwindSafe(shared)), ..self }
    }

    /// Gives this job's warnings, and no other's, to `handler` instead of the [`log`] crate. Any of the job's
    /// threads may call it, and it must not itself use the job's runtime.
    #[must_use]
    pub fn on_warning(self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let shared = Shared { on_warning: Some(Arc::new(handler)), ..self.shared.0.clone() };
        Self { shared: Arc::new(AssertUnwindSafe(shared)), ..self }
    }

    /// Runs the job to its end, calling `progress` on this thread about ten times a second while frames
    /// are being made.
    ///
    /// In a folder, a file that fails is reported like a warning and the rest go on; the job then fails at the end.
    pub fn run(&self, cancel: &Cancel, progress: impl FnMut(Progress)) -> Result<Summary> {
        let progress = RefCell::new(progress);
        self.run_observed(cancel, &|event| match (event, &self.shared.on_warning) {
            (Event::Start { progress: now, .. } | Event::Progress(now), _) => progress.borrow_mut()(now),
            (Event::Failed { error, .. }, Some(handler)) => handler(&error.to_string()),
            (Event::Failed { error, .. }, None) => log::error!("{error}"),
            _ => {}
        })
    }

    pub(crate) fn run_observed(&self, cancel: &Cancel, observer: Observer<'_>) -> Result<Summary> {
        let Self { inputs, output, options, shared } = self;
        options.check()?;
        let warnings = shared.on_warning.clone().map(|handler| Warnings::to(move |message| handler(message)));
        warnings.unwrap_or_default().scope(|| {
            let runtime = shared.runtime.clone().unwrap_or_else(|| Runtime::new(&options.gpu));
            runtime.check(&options.gpu)?;
            crate::job::run(&runtime.0, inputs, output.as_deref(), options, cancel, observer)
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

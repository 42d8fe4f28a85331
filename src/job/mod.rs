//! A whole job: options, files, chunks and resuming.

mod access;
mod attributes;
mod batch;
pub(crate) mod bench;
mod chunks;
#[cfg(feature = "cluster")]
pub(crate) mod cluster;
pub(crate) mod compare;
mod destination;
pub(crate) mod devices;
pub(crate) mod farm;
mod feed;
mod fingerprint;
pub(crate) mod measure;
pub(crate) mod networks;
pub(crate) mod options;
pub(crate) mod processor;
mod provenance;
pub(crate) mod report;
mod rig;
mod run;
mod session;
pub(crate) mod shell;
mod spec;

use std::cell::RefCell;
use std::path::PathBuf;

use crate::error::Result;
use crate::pipeline::Cancel;
use options::Options;
use report::{Event, Observer, Progress, Summary};
use session::Session;

/// Upscaling or interpolating a video, a picture or a folder of them, as `upframe INPUT -o OUTPUT` does.
///
/// The output appears only when it is complete. A job that was stopped, in any way, resumes when it is
/// run again. Warnings go to the [`log`] crate.
#[derive(Clone, Debug)]
pub struct Job {
    input: PathBuf,
    output: PathBuf,
    options: Options,
}

impl Job {
    /// Describes a job; nothing is opened until it runs.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>, options: Options) -> Self {
        Self { input: input.into(), output: output.into(), options }
    }

    /// Runs the job to its end, calling `progress` on this thread about ten times a second while frames
    /// are being made.
    ///
    /// In a folder, a file that fails is logged and the rest go on; the job then fails at the end.
    pub fn run(&self, cancel: &Cancel, progress: impl FnMut(Progress)) -> Result<Summary> {
        let progress = RefCell::new(progress);
        self.run_observed(cancel, &|event| match event {
            Event::Start { progress: now, .. } | Event::Progress(now) => progress.borrow_mut()(now),
            Event::Failed { error, .. } => log::error!("{error}"),
            _ => {}
        })
    }

    pub(crate) fn run_observed(&self, cancel: &Cancel, observer: Observer<'_>) -> Result<Summary> {
        let Self { input, output, options } = self;
        options.check()?;
        let mut session = Session::new(&options.gpu, cancel, observer);
        if input.is_dir() {
            batch::run(&mut session, input, output, options)
        } else {
            session.convert(input, &batch::output_of_file(input, output, options)?, options)
        }
    }
}

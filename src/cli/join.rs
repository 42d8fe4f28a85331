//! `upframe join`

use std::path::{Path, PathBuf};

use super::progress::{Display, ProgressArgs};
use super::signals;
use crate::error::Result;
use crate::job::distributed::steps::{self, PlannedJob};

/// Join a planned job's chunks into its output
///
/// Copies the video without encoding it again, adds the input's other streams and removes the work folder. If
/// chunks are missing or damaged, it says which. Needs no GPU.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The work folder that `upframe plan` made, or the job's output
    job: PathBuf,

    /// Replace an existing output, even if the job was planned without -y
    #[arg(short = 'y', long)]
    overwrite: bool,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let Some(job) = unjoined(&args.job)? else { return Ok(()) };
    steps::join(&job, args.overwrite, &signals::cancel(), &|event| display.show(event)).map(drop)
}

/// The job, unless nothing is left to do.
pub(super) fn unjoined(job: &Path) -> Result<Option<PlannedJob>> {
    let found = PlannedJob::find(job)?;
    if found.is_none() {
        log::info!("{}: the job has been joined, so nothing is left to do", job.display());
    }
    Ok(found)
}

//! `upframe plan`

use std::path::PathBuf;

use super::options::JobArgs;
use super::output::print;
use super::progress::{Display, ProgressArgs};
use super::signals;
use crate::error::Result;
use crate::job::distributed::steps::{self, PlannedJob};

/// Split a job into chunks for a render farm
///
/// Writes the plan and the models into OUTPUT.upframe, and prints one line of JSON with that folder and the
/// number of chunks (1000 frames each by default). Needs no GPU. Then `upframe run-chunk` and `upframe join`.
#[derive(clap::Args)]
#[command(mut_args(super::options::hide_devices))]
pub(super) struct Args {
    /// A video that every machine can read under this path
    input: PathBuf,

    /// The video to make, in a folder that every machine can write
    #[arg(short, long)]
    output: PathBuf,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let job =
        steps::plan(&args.input, &args.output, &args.job.into(), &signals::cancel(), &|event| display.show(event))?;
    drop(display);
    print(format!("{}\n", serde_json::json!({ "job": folder_name(&job), "chunks": job.chunks })))
}

/// The work folder, as JSON can hold it.
pub(super) fn folder_name(job: &PlannedJob) -> String {
    let name = job.folder.to_string_lossy().into_owned();
    if job.folder.to_str().is_none() {
        log::warn!("{name} is not UTF-8, so only upframe's own commands find the job by the name that is printed");
    }
    name
}

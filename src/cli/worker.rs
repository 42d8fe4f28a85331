//! `upframe worker`

use std::path::PathBuf;

use super::options::GpuArgs;
use super::progress::{Display, ProgressArgs};
use super::signals;
use super::temporal::TemporalArgs;
use crate::error::Result;
use crate::job::distributed::cluster::worker;

/// Work on the jobs of a Temporal cluster
///
/// Makes and joins the chunks of jobs from `upframe submit`, one at a time, until it is stopped. On SIGINT or
/// SIGTERM the chunk in hand goes to another worker. The precision is that of each job.
#[derive(clap::Args)]
#[command(mut_args(super::options::hide_precision))]
pub(super) struct Args {
    /// The shared folder; jobs whose input or output is outside it are refused
    #[arg(long, value_name = "FOLDER")]
    root: PathBuf,

    #[command(flatten)]
    gpu: GpuArgs,

    #[command(flatten)]
    temporal: TemporalArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let task_queue = args.temporal.task_queue.clone();
    let (settings, gpu) = (args.temporal.into(), args.gpu.for_chunks()?);
    worker::serve(&settings, &task_queue, &args.root, &gpu, &signals::cancel(), &|event| display.show(event))
}

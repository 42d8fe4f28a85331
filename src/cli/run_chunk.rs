//! `upframe run-chunk`

use std::path::PathBuf;

use super::options::GpuArgs;
use super::progress::{Display, ProgressArgs};
use super::signals;
use crate::error::Result;
use crate::job::distributed::steps::Runner;

/// Make chunks of a planned job
///
/// A chunk that is already there and sound is left alone, so this can be repeated freely. The precision is
/// that of the plan.
#[derive(clap::Args)]
#[command(mut_args(super::options::hide_precision))]
pub(super) struct Args {
    /// The work folder that `upframe plan` made, or the job's output
    job: PathBuf,

    /// The chunks' numbers, counted from 0
    #[arg(required = true, value_name = "CHUNK")]
    chunks: Vec<usize>,

    #[command(flatten)]
    gpu: GpuArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let gpu = args.gpu.for_chunks()?;
    let Some(job) = super::join::unjoined(&args.job)? else { return Ok(()) };
    let mut runner = Runner::new(&gpu);
    let mut run_chunk = |number| runner.run_chunk(&job, number, &signals::cancel(), &|event| display.show(event));
    args.chunks.into_iter().try_for_each(|number| run_chunk(number).map(drop))
}

//! `upframe submit`

use std::path::PathBuf;

use clap::ArgGroup;
use clap::builder::RangedU64ValueParser;

use super::options::JobArgs;
use super::output::print;
use super::progress::{Display, ProgressArgs};
use super::signals;
use super::temporal::TemporalArgs;
use crate::error::{Result, ensure};
use crate::job::distributed::cluster::client::{
    Cluster, DEFAULT_PARALLEL, DEFAULT_WORKER_TIMEOUT_SECONDS, JobId, Submission,
};
use crate::job::options::Options;
use crate::job::report::Event;

const EXAMPLES: &str = "\
Examples:
  upframe submit /data/in.mkv -o /data/out.mkv -m animevideov3   start a job
  upframe submit /data/in.mkv -o /data/out.mkv --follow          start it and wait for it
  upframe submit --follow /data/out.mkv                          wait for one that is running
  upframe submit --cancel /data/out.mkv                          stop it";

/// Start, follow or cancel a job on a Temporal cluster
///
/// Plans the job as `upframe plan` does, hands it to the machines that run `upframe worker`, and prints one line
/// of JSON with its ID. Submitting a job again resumes it. Needs no GPU.
#[derive(clap::Args)]
#[command(mut_args(super::options::hide_devices))]
#[command(after_help = EXAMPLES, group = ArgGroup::new("action").args(["output", "follow", "cancel"]).required(true).multiple(true))]
pub(super) struct Args {
    /// A video that every worker can read under this path; without -o, a job's output or ID
    #[arg(value_name = "INPUT|JOB")]
    subject: PathBuf,

    /// The video to make, in a folder that every worker can write
    #[arg(short, long)]
    output: Option<PathBuf>,

    /// Show the job's progress until it ends, and fail if it does; Ctrl-C leaves it running
    #[arg(long)]
    follow: bool,

    /// Stop the job; its finished chunks are kept
    #[arg(long, conflicts_with_all = ["output", "follow"])]
    cancel: bool,

    /// The most workers that the job takes at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARALLEL, requires = "output", value_parser = RangedU64ValueParser::<usize>::new().range(1..=500))]
    parallel: usize,

    /// How long a worker may be silent before its chunk goes to another
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_WORKER_TIMEOUT_SECONDS, requires = "output", value_parser = clap::value_parser!(u64).range(2..=86400))]
    worker_timeout: u64,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    temporal: TemporalArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let observer = |event: Event<'_>| display.show(event);
    let task_queue = args.temporal.task_queue.clone();
    let options = Options::from(args.job);
    let is_given = args.output.is_some() || options == Options::default();
    ensure!(
        is_given,
        Usage,
        "a job's options cannot be changed by following or cancelling it; submit it again with -o"
    );
    let cluster = Cluster::connect(&args.temporal.into(), &signals::cancel())?;
    let id = match args.output {
        Some(output) => {
            let submission = Submission {
                input: args.subject,
                output,
                options,
                task_queue,
                parallel: args.parallel,
                worker_timeout_seconds: args.worker_timeout,
                mark: None,
            };
            let (id, job) = cluster.submit(&submission, &observer)?;
            let line = serde_json::json!({ "id": id.to_string(), "job": super::plan::folder_name(&job), "chunks": job.chunks });
            print(format!("{line}\n"))?;
            id
        }
        None => JobId::find(&args.subject),
    };
    if args.cancel {
        cluster.stop(&id)?;
    }
    if args.follow {
        cluster.follow(&id, &observer)?;
    }
    Ok(())
}

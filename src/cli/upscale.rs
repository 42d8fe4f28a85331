//! `upframe INPUT -o OUTPUT`

use std::path::PathBuf;

use super::options::LocalArgs;
use super::progress::{Display, ProgressArgs};
use super::signals;
use crate::api::Job;
use crate::error::Result;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A video, a picture, numbered pictures such as f%04d.png, a folder, or "-" for standard input; or several files
    #[arg(required = true)]
    input: Vec<PathBuf>,

    /// A file, whose extension picks the format; a folder; or "-" for Y4M on standard output [default: NAME.upscaled.EXT beside each input]
    #[arg(short, long)]
    output: Option<PathBuf>,

    #[command(flatten)]
    job: LocalArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let job = Job::of_several(args.input, args.output, args.job.into());
    job.run_observed(&signals::cancel(), &|event| display.show(event)).map(drop)
}

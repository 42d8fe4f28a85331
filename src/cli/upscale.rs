//! `upframe INPUT -o OUTPUT`

use std::path::PathBuf;

use super::options::JobArgs;
use crate::error::{Result, bail};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A video, a picture, numbered pictures such as f%04d.png, a folder, or "-" for Y4M on standard input
    #[arg(required = true)]
    input: Option<PathBuf>,

    /// A file, whose extension picks the format; a folder; or "-" for Y4M on standard output
    #[arg(short, long, required = true)]
    output: Option<PathBuf>,

    #[command(flatten)]
    job: JobArgs,
}

pub(super) fn run(_args: Args) -> Result<()> {
    bail!(Internal, "the pipeline is not connected")
}

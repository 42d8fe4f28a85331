//! `upframe INPUT -o OUTPUT`

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;

use super::options::JobArgs;
use super::progress::{Display, ProgressArgs};
use super::signals;
use crate::api::{Job, Options};
use crate::error::Result;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A video, a picture, numbered pictures such as f%04d.png, a folder, or "-" for Y4M on standard input; or several files
    #[arg(required = true)]
    input: Vec<PathBuf>,

    /// A file, whose extension picks the format; a folder; or "-" for Y4M on standard output [default: NAME.upscaled.EXT beside each input]
    #[arg(short, long)]
    output: Option<PathBuf>,

    #[command(flatten)]
    job: JobArgs,

    /// For a folder: the extension, and so the format, of its videos (mkv) or of its pictures (png) [default: each file's own]
    #[arg(long, value_name = "EXT", help_heading = "Encoding")]
    extension: Option<String>,

    /// Chunks to encode at once [default: more while the encoder leaves cores idle]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=32), help_heading = "Running")]
    encoders: Option<usize>,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let display = Display::new(&args.progress);
    let options = Options { extension: args.extension, encoders: args.encoders, ..args.job.into() };
    let job = Job::of_several(args.input, args.output, options);
    job.run_observed(&signals::cancel(), &|event| display.show(event)).map(drop)
}

//! The command line: arguments, progress bars, messages and exit statuses.

mod bench;
mod capture;
mod compare;
mod completions;
mod convert;
mod devices;
mod doctor;
mod join;
mod logger;
mod manual;
mod models;
mod output;
mod plan;
mod progress;
mod run_chunk;
mod serve;
mod signals;
#[cfg(feature = "cluster")]
mod submit;
mod summary;
#[cfg(feature = "cluster")]
mod temporal;
mod upscale;
mod video2x;
#[cfg(not(feature = "cluster"))]
mod without_cluster;
#[cfg(feature = "cluster")]
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::{ErrorKind, Result, error};
use crate::flags::{options, preset, values};
#[cfg(not(feature = "cluster"))]
use {without_cluster as submit, without_cluster as worker};

/// The doc comment of each module's `Args` is that command's help.
#[derive(clap::Subcommand)]
enum Command {
    Convert(Box<convert::Args>),
    Models(Box<models::Args>),
    Compare(Box<compare::Args>),
    Devices(Box<devices::Args>),
    Doctor(Box<doctor::Args>),
    Bench(Box<bench::Args>),
    Serve(Box<serve::Args>),
    Plan(Box<plan::Args>),
    RunChunk(Box<run_chunk::Args>),
    Join(Box<join::Args>),
    Submit(Box<submit::Args>),
    Worker(Box<worker::Args>),
    Video2x(Box<video2x::Args>),
    Completions(Box<completions::Args>),
    Manual(Box<manual::Args>),
}

const EXAMPLES: &str = "\
Examples:
  upframe in.mp4 -o out.mkv                               twice the size, with the built-in model
  upframe in.mkv -o out.mkv -m animevideov3 --size x2160  anime to 4K
  upframe VTS_01_1.VOB --size 1080p --preset tv           a DVD's title, for a television
  upframe in.mkv -o out.mkv --fps 60                      smoother motion, same size
  upframe in.mkv -o out.mkv --fps 2x -m animevideov3      both in one pass
  upframe in.mkv -o test.mkv --start 5:00 --duration 10   try ten seconds first
  upframe season1/ -o season1-hd/                         every file in a folder
  vspipe -c y4m a.vpy - | upframe - -o - | x265 --y4m - -o a.hevc

A job that was stopped resumes when the same command is run again.
Exit status: 0 done, 2 wrong usage, 130 or 143 interrupted, 1 anything else.";

/// Upscales and interpolates video with neural networks on any vendor's GPU
#[derive(Parser)]
#[command(
    name = "upframe",
    version,
    max_term_width = 110,
    override_usage = "upframe <INPUT>... [-o <OUTPUT>] [OPTIONS]\n       upframe <COMMAND> ...",
    after_help = EXAMPLES,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    upscale: upscale::Args,
}

impl Cli {
    fn run(self) -> Result<()> {
        let Some(command) = self.command else { return upscale::run(self.upscale) };
        match command {
            Command::Convert(args) => convert::run(*args),
            Command::Models(args) => models::run(*args),
            Command::Compare(args) => compare::run(*args),
            Command::Devices(args) => devices::run(*args),
            Command::Doctor(args) => doctor::run(*args),
            Command::Bench(args) => bench::run(*args),
            Command::Serve(args) => serve::run(*args),
            Command::Plan(args) => plan::run(*args),
            Command::RunChunk(args) => run_chunk::run(*args),
            Command::Join(args) => join::run(*args),
            Command::Submit(args) => submit::run(*args),
            Command::Worker(args) => worker::run(*args),
            Command::Video2x(args) => Self::parse_from(video2x::translated(*args)?).run(),
            Command::Completions(args) => completions::run(*args, Self::command()),
            Command::Manual(_) => manual::run(Self::command()),
        }
    }
}

/// Runs the `upframe` program on this process's arguments, and gives its exit status.
///
/// It installs a logger and signal handlers, so it suits only a `main` function.
pub fn command_line() -> ExitCode {
    let (arguments, _flush) = (video2x::arguments(), capture::Flush);
    logger::install();
    let is_json = asks_for_json(&arguments);
    let outcome = match preset::expanded(&Cli::command(), arguments).map(Cli::try_parse_from) {
        Ok(Ok(cli)) => cli.run(),
        Ok(Err(error)) if !(error.use_stderr() && is_json) => error.exit(),
        Ok(Err(error)) => Err(error!(Usage, "{}", error.to_string().trim_start_matches("error: ").trim_end())),
        Err(error) => Err(error),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if is_json {
        logger::use_json();
    }
    logger::failure(&error);
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        _ => signals::exit_status().unwrap_or(1),
    })
}

fn asks_for_json(arguments: &[OsString]) -> bool {
    arguments.windows(2).any(|pair| pair == ["--progress", "json"] || pair[1] == "--progress=json")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}

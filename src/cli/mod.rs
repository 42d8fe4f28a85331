//! The command line: arguments, progress bars, messages and exit statuses.

mod bench;
mod capture;
mod compare;
mod completions;
mod convert;
mod devices;
mod join;
mod logger;
mod manual;
mod models;
mod options;
mod plan;
mod progress;
mod run_chunk;
mod signals;
#[cfg(feature = "cluster")]
mod submit;
mod summary;
#[cfg(feature = "cluster")]
mod temporal;
mod upscale;
mod values;
mod video2x;
#[cfg(not(feature = "cluster"))]
mod without_cluster;
#[cfg(feature = "cluster")]
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::error::{ErrorKind, Result, bail, error};

/// Each subcommand is a module with a clap `Args`, whose doc comment is its help, and a
/// `run(Args) -> Result<()>`.
macro_rules! subcommands {
    ($($(#[$attribute:meta])* $name:ident => $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        enum Command {
            $($(#[$attribute])* $name(Box<$module::Args>),)+
        }

        impl Command {
            fn run(self) -> Result<()> {
                match self {
                    $($(#[$attribute])* Self::$name(args) => $module::run(*args),)+
                }
            }
        }
    };
}

subcommands! {
    Convert => convert,
    Models => models,
    Compare => compare,
    Devices => devices,
    Bench => bench,
    Plan => plan,
    RunChunk => run_chunk,
    Join => join,
    #[cfg(feature = "cluster")] Submit => submit,
    #[cfg(feature = "cluster")] Worker => worker,
    #[cfg(not(feature = "cluster"))] Submit => without_cluster,
    #[cfg(not(feature = "cluster"))] Worker => without_cluster,
    Video2x => video2x,
    Completions => completions,
    Manual => manual,
}

const EXAMPLES: &str = "\
Examples:
  upframe in.mp4 -o out.mkv                               twice the size, with the built-in model
  upframe in.mkv -o out.mkv -m animevideov3 --size x2160  anime to 4K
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
    override_usage = "upframe <INPUT> -o <OUTPUT> [OPTIONS]\n       upframe <COMMAND> ...",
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
        match self.command {
            Some(command) => command.run(),
            None => upscale::run(self.upscale),
        }
    }
}

/// Runs the `upframe` program on this process's arguments, and gives its exit status.
///
/// It installs a logger and signal handlers, so it suits only a `main` function.
pub fn command_line() -> ExitCode {
    let (arguments, _flush) = (video2x::arguments(), capture::Flush);
    logger::install();
    let outcome = match Cli::try_parse_from(&arguments).map_err(explained) {
        Ok(cli) => cli.run(),
        Err(error) if error.use_stderr() && asks_for_json(&arguments) => {
            logger::use_json();
            Err(error!(Usage, "{}", error.to_string().trim_start_matches("error: ").trim_end()))
        }
        Err(error) => error.exit(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    logger::failure(&error);
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        _ => signals::exit_status().unwrap_or(1),
    })
}

fn asks_for_json(arguments: &[OsString]) -> bool {
    arguments.windows(2).any(|pair| pair == ["--progress", "json"] || pair[1] == "--progress=json")
}

/// clap takes any word too many for a command.
fn explained(error: clap::Error) -> clap::Error {
    use clap::error::{ContextKind, ErrorKind::ArgumentConflict};
    let Some(word) = error.get(ContextKind::InvalidSubcommand).filter(|_| error.kind() == ArgumentConflict) else {
        return error;
    };
    let advice = "upframe takes one input, a file or a folder, and the output after -o. Put quotes around a name \
                  with spaces. A command, such as `compare` or `models`, comes first";
    let word = logger::printable(&word.to_string());
    <Cli as clap::CommandFactory>::command().error(ArgumentConflict, format!("unexpected word '{word}'. {advice}"))
}

/// Writes to standard output. Unlike `print!`, it does not panic when the reader has gone.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => bail!(Output, "standard output: {cause}"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}

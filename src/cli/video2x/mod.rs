//! `upframe video2x`: Video2X 6's command line, translated into ours.

mod args;
mod translate;

use std::ffi::OsString;
use std::path::Path;

use log::LevelFilter;

use crate::error::Result;
pub(super) use args::Args;
use args::LogLevel;

/// The process's arguments, with this command put first if the program was started under its name.
pub(super) fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().and_then(|program| Path::new(program).file_stem());
    if name.is_some_and(|name| name.eq_ignore_ascii_case("video2x")) {
        arguments.splice(..1, ["upframe".into(), "video2x".into()]);
    }
    arguments
}

/// Sets the log level, and gives upframe's own command line for the rest.
pub(super) fn translated(args: Args) -> Result<Vec<OsString>> {
    if let Some(level) = args.log_level {
        log::set_max_level(match level {
            LogLevel::Trace => LevelFilter::Trace,
            LogLevel::Debug => LevelFilter::Debug,
            LogLevel::Info => LevelFilter::Info,
            LogLevel::Warn => LevelFilter::Warn,
            LogLevel::Error | LogLevel::Critical => LevelFilter::Error,
            LogLevel::None => LevelFilter::Off,
        });
    }
    let translation = translate::translate(args)?;
    for note in &translation.notes {
        log::info!("note: {note}");
    }
    log::info!("Running: {translation}");
    Ok(translation.words)
}

//! Messages on standard error, kept clear of the progress bar.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::error::Error;

/// How messages are shown.
pub(super) enum Style {
    Text,
    /// Text above this bar.
    AboveBar(ProgressBar),
    /// Each as a JSON event.
    Json,
}

static STYLE: Mutex<Style> = Mutex::new(Style::Text);

fn style() -> MutexGuard<'static, Style> {
    STYLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn set_style(new: Style) {
    *style() = new;
}

struct Logger {
    /// wgpu, naga and the rest, whose warnings mean nothing to users.
    libraries: LevelFilter,
}

/// `UPFRAME_LOG` sets the level; `trace` also lets the libraries speak.
pub(super) fn install() {
    let ours = std::env::var("UPFRAME_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::Info);
    let libraries = if ours == LevelFilter::Trace { LevelFilter::Debug } else { LevelFilter::Off };
    if log::set_boxed_logger(Box::new(Logger { libraries })).is_ok() {
        log::set_max_level(ours);
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= if metadata.target().starts_with("upframe") { log::max_level() } else { self.libraries }
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            show(record.level(), &record.args().to_string());
        }
    }

    fn flush(&self) {}
}

/// Shows the error that ends the program, whatever the level.
pub(super) fn failure(error: &Error) {
    show(Level::Error, &error.to_string());
}

fn show(level: Level, message: &str) {
    let (label, colour) = match level {
        Level::Error => ("error", 31),
        Level::Warn => ("warning", 33),
        Level::Info => ("info", 0),
        Level::Debug | Level::Trace => ("debug", 2),
    };
    let text = || match level {
        Level::Info => printable(message),
        _ if in_colour() => format!("\x1b[1;{colour}m{label}:\x1b[0m {}", printable(message)),
        _ => format!("{label}: {}", printable(message)),
    };
    match &*style() {
        Style::Text => write_line(&text()),
        Style::AboveBar(bar) => bar.suspend(|| write_line(&text())),
        Style::Json => write_line(&serde_json::json!({ "event": label, "message": message }).to_string()),
    }
}

/// Messages quote file names and tags, which may hold escape codes.
pub(super) fn printable(message: &str) -> String {
    message.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// One write, so that lines from several threads or processes do not mix. A closed standard
/// error must not end a job.
pub(super) fn write_line(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub(super) fn on_terminal() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn in_colour() -> bool {
    on_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

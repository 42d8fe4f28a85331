//! Messages on standard error, kept clear of the progress bar.

use std::io::{self, IsTerminal, Write};

use indicatif::ProgressBar;
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::capture;
use crate::error::{Error, ErrorKind};
use crate::job::files::shell::is_unprintable;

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
    STYLE.lock()
}

pub(super) fn set_style(new: Style) {
    *style() = new;
}

/// From now on every line on standard error is JSON.
pub(super) fn use_json() {
    set_style(Style::Json);
    capture::start();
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
    let is_json = matches!(*style(), Style::Json);
    if is_json {
        write_json(&error_event("error", error, &capture::take_lines()))
    } else {
        show(Level::Error, &error.to_string())
    }
}

/// Some encoders and drivers give their reason only on standard error, so it is added from what they `said`.
pub(super) fn error_event(event: &str, error: &Error, said: &[String]) -> Value {
    let mut reasons = said.to_vec();
    let is_error = |line: &String| line.to_lowercase().contains("error");
    if reasons.iter().any(is_error) {
        reasons.retain(is_error);
    }
    let is_ours = matches!(error.kind(), ErrorKind::Input | ErrorKind::Model | ErrorKind::Cancelled);
    let reasons = if is_ours || reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
    json!({ "event": event, "kind": error.kind().name(), "message": format!("{error}{reasons}") })
}

fn show(level: Level, message: &str) {
    let (label, colour) = match level {
        Level::Error => ("error", 31),
        Level::Warn => ("warning", 33),
        Level::Info => ("info", 0),
        Level::Debug | Level::Trace => ("debug", 2),
    };
    let text = || match level {
        // Many begin with a file's name, which must not pass for a label.
        Level::Info if !message.starts_with("error:") && !message.starts_with("warning:") => printable(message),
        _ if in_colour() => format!("\x1b[1;{colour}m{label}:\x1b[0m {}", printable(message)),
        _ => format!("{label}: {}", printable(message)),
    };
    match &*style() {
        Style::Text => write_line(&text()),
        Style::AboveBar(bar) => bar.suspend(|| write_line(&text())),
        Style::Json => write_json(&json!({ "event": label, "message": message })),
    }
}

/// Messages quote file names and tags, which may hold line breaks and escape codes.
pub(super) fn printable(message: &str) -> String {
    message.replace(is_unprintable, "\u{fffd}")
}

pub(super) fn write_json(event: &Value) {
    let escape = |c: char| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    write_line(&event.to_string().chars().map(escape).collect::<String>());
}

/// One write, so that lines from several threads or processes do not mix. A closed standard
/// error must not end a job.
fn write_line(line: &str) {
    let line = format!("{line}\n");
    let _ = match capture::real_stderr() {
        Some(mut file) => file.write_all(line.as_bytes()),
        None => io::stderr().write_all(line.as_bytes()),
    };
}

pub(super) fn on_terminal() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn in_colour() -> bool {
    on_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

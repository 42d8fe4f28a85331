//! Showing a job's events: as a bar, as lines for a log, or as JSON.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, HumanBytes, ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::logger::{self, Style};
use super::summary;
use crate::job::report::{Event, Observer, Progress, Stage};

const COMPILING: &str = "compiling kernels for this device; later runs start sooner";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Mode {
    Bar,
    Json,
    None,
}

#[derive(clap::Args)]
pub(super) struct ProgressArgs {
    /// On standard error: a bar (off a terminal, a line now and then), one JSON event a line, or only warnings
    #[arg(long, value_name = "HOW", default_value = "bar", help_heading = "Running")]
    progress: Mode,
}

/// Shows events until it is dropped.
pub(super) struct Display {
    mode: Mode,
    bar: RefCell<Option<ProgressBar>>,
    last_line: Cell<Instant>,
    /// The latest progress, if it came too soon for a line of its own.
    unsaid: Cell<Option<Progress>>,
    /// The input and output of the file that began last.
    current: Cell<Vec<PathBuf>>,
    /// Those of files that have reached their join. What the libraries say from then on is about the next file.
    joining: RefCell<HashSet<PathBuf>>,
    compiling_since: Cell<Option<Instant>>,
    said_compiling: Cell<bool>,
}

impl Display {
    pub fn new(args: &ProgressArgs) -> Self {
        if args.progress == Mode::Json {
            logger::use_json();
        }
        if args.progress == Mode::None && log::max_level() == log::LevelFilter::Info {
            log::set_max_level(log::LevelFilter::Warn);
        }
        Self {
            mode: args.progress,
            bar: RefCell::default(),
            last_line: Instant::now().into(),
            unsaid: Cell::default(),
            current: Cell::default(),
            joining: RefCell::default(),
            compiling_since: Cell::default(),
            said_compiling: Cell::default(),
        }
    }

    pub fn json() -> Self {
        Self::new(&ProgressArgs { progress: Mode::Json })
    }

    pub fn show(&self, event: Event<'_>) {
        if let Event::Failed { error, .. } = event
            && self.mode != Mode::Json
        {
            self.clear();
            return logger::failure(error);
        }
        match self.mode {
            Mode::Json => self.show_as_json(&event),
            Mode::Bar => self.show_as_text(&event),
            Mode::None => {}
        }
    }

    fn show_as_json(&self, event: &Event<'_>) {
        let is_behind = matches!(event, Event::Done { output: path, .. } | Event::Failed { input: path, .. }
            if self.joining.borrow_mut().remove(*path));
        // What the libraries said of this file is not the reason that a later one fails.
        let is_end = matches!(event, Event::Join | Event::Done { .. } | Event::Failed { .. });
        let said = if is_end && !is_behind { super::capture::take_lines() } else { Vec::new() };
        let write = |event: &Event<'_>| logger::write_json(&as_json(event, &said));
        match event {
            Event::Start { input, output, .. } => self.current.set(vec![input.into(), output.into()]),
            Event::Progress(progress) if !self.line_is_due(1) => return self.unsaid.set(Some(*progress)),
            Event::Download(_) if !self.line_is_due(1) => return,
            Event::Progress(_) => self.unsaid.set(None),
            Event::Join | Event::Done { .. } => {
                if matches!(event, Event::Join) {
                    self.joining.borrow_mut().extend(self.current.take());
                }
                self.unsaid.take().into_iter().for_each(|last| write(&Event::Progress(last)))
            }
            _ => {}
        }
        write(event);
    }

    fn show_as_text(&self, event: &Event<'_>) {
        if !matches!(event, Event::Progress(Progress { compiling: true, .. })) {
            self.compiling_since.set(None);
            self.said_compiling.set(false);
        }
        match event {
            Event::Download(download) => {
                let text = format!("{} of {}", HumanBytes(download.received), logger::printable(download.file));
                self.update(download.received, download.total, format!("downloaded {text}"));
            }
            Event::Start { input, output, from, to, progress } => {
                self.clear();
                log::info!("{} ({from}) -> {} ({to})", input.display(), output.display());
                if progress.frames > 0 {
                    log::info!("resuming after {} frames", progress.frames);
                }
            }
            Event::Progress(progress) if progress.compiling && !logger::on_terminal() => {
                // A wait that is over sooner needs no line.
                let began = self.compiling_since.get().unwrap_or_else(Instant::now);
                self.compiling_since.set(Some(began));
                if began.elapsed() >= Duration::from_secs(1) && !self.said_compiling.replace(true) {
                    log::info!("{COMPILING}");
                }
            }
            Event::Progress(progress) if progress.compiling => self.update(0, None, COMPILING.to_owned()),
            Event::Progress(progress) => self.update(progress.frames, progress.total_frames, describe(progress)),
            Event::Join => self.update(0, None, "joining the chunks".to_owned()),
            Event::Done { output, summary, tally, target } => {
                self.clear();
                summary::lines(output, summary, tally, *target).iter().for_each(|line| log::info!("{line}"));
            }
            Event::Chunk { .. } | Event::Failed { .. } => {}
        }
    }

    fn update(&self, done: u64, total: Option<u64>, text: String) {
        if !logger::on_terminal() {
            if self.line_is_due(10) {
                log::info!("{text}");
            }
            return;
        }
        let mut slot = self.bar.borrow_mut();
        let bar = slot.get_or_insert_with(|| {
            let bar = ProgressBar::no_length();
            logger::set_style(Style::AboveBar(bar.clone()));
            bar
        });
        let template =
            if total.is_some() { "{percent:>3}% {bar:24.cyan/blue} {wide_msg}" } else { "{spinner} {wide_msg}" };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.update(|state| {
            state.set_len(total.unwrap_or(0));
            state.set_pos(done);
        });
        bar.set_message(text);
    }

    fn line_is_due(&self, seconds: u64) -> bool {
        let due = self.last_line.get().elapsed() >= Duration::from_secs(seconds);
        if due {
            self.last_line.set(Instant::now());
        }
        due
    }

    fn clear(&self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
            logger::set_style(Style::Text);
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Runs `work` with a bar for whatever it downloads.
pub(super) fn with_download_bar<T>(work: impl FnOnce(Observer<'_>) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let outcome = work(&|event| {
        if let Event::Download(download) = event {
            bar.set_message(download.file.to_owned());
            bar.set_length(download.total.unwrap_or(0).max(download.received));
            bar.set_position(download.received);
        }
    });
    bar.finish_and_clear();
    outcome
}

fn describe(progress: &Progress) -> String {
    let total = progress.total_frames.map(|total| format!("/{total}")).unwrap_or_default();
    let left = progress.remaining().map(|left| format!(", {} left", FormattedDuration(left))).unwrap_or_default();
    format!("frame {}{total}, {} fps{left}", progress.frames, summary::rate(progress.fps))
}

/// The events of docs/servers.md. Fields may be added, but none renamed or removed.
fn as_json(event: &Event<'_>, said: &[String]) -> Value {
    let round = |number: f64| (number * 1000.0).round() / 1000.0;
    match event {
        Event::Download(download) => {
            json!({ "event": "download", "file": download.file, "bytes": download.received, "total_bytes": download.total })
        }
        Event::Start { input, output, to, progress, .. } => json!({
            "event": "start", "input": input.to_string_lossy(), "output": output.to_string_lossy(),
            "width": to.width, "height": to.height,
            "total_frames": progress.total_frames, "resumed_frames": progress.frames,
        }),
        Event::Progress(progress) => json!({
            "event": "progress", "frames": progress.frames, "total_frames": progress.total_frames,
            "fps": round(progress.fps), "remaining_seconds": progress.remaining().map(|left| left.as_secs()),
            "compiling": progress.compiling,
        }),
        Event::Chunk { start, frames } => json!({ "event": "chunk", "start_seconds": round(*start), "frames": frames }),
        Event::Join => json!({ "event": "join" }),
        Event::Done { output, summary, tally, .. } => json!({
            "event": "done", "output": output.to_string_lossy(), "frames": summary.frames,
            "resumed_frames": summary.resumed_frames,
            // Only the process that made the frames knows these.
            "reused_frames": (tally.frames > 0).then_some(summary.reused_frames),
            "scene_cuts": (tally.frames > 0).then_some(tally.cuts),
            "damage": summary.damage.iter().map(|place| json!({
                "start_seconds": round(place.start), "end_seconds": round(place.end),
                "packets": place.packets, "lost_frames": place.lost_frames,
            })).collect::<Value>(),
            "seconds": round(summary.elapsed.as_secs_f64()),
            "pace": (tally.frames > 0).then(|| match tally.pace() {
                Stage::Decode => "decode",
                Stage::Gpu => "gpu",
                Stage::Encode => "encode",
            }),
        }),
        Event::Failed { input, error } => {
            let mut event = logger::error_event("failed", error, said);
            event["input"] = input.to_string_lossy().into();
            event
        }
    }
}

//! Catching what encoders and drivers print straight to standard error, so that it can be shown as events.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

/// A line that asks the reading thread for the lines before it.
const MARK: &str = "\0upframe\0";
const KEPT_LINES: usize = 8;
/// The reading thread blocks while nobody reads the real standard error.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Capture {
    real: File,
    answers: Mutex<flume::Receiver<Vec<String>>>,
}

static CAPTURE: OnceLock<Capture> = OnceLock::new();

/// Turns each line that is written to standard error from now on into a warning.
pub(super) fn start() {
    if CAPTURE.get().is_none()
        && let Ok((real, pipe)) = redirect()
    {
        let (answer, answers) = flume::unbounded();
        CAPTURE.get_or_init(|| Capture { real, answers: answers.into() });
        thread::spawn(move || relay(pipe, &answer));
    }
}

/// Gives the real standard error, and the pipe that takes its place.
#[cfg(unix)]
fn redirect() -> io::Result<(File, PipeReader)> {
    use std::os::fd::AsFd;
    let (real, (reader, writer)) = (io::stderr().as_fd().try_clone_to_owned()?, io::pipe()?);
    rustix::stdio::dup2_stderr(writer)?;
    Ok((real.into(), reader))
}

/// On Windows each library's C runtime has its own standard error.
#[cfg(not(unix))]
fn redirect() -> io::Result<(File, PipeReader)> {
    Err(io::ErrorKind::Unsupported.into())
}

fn relay(pipe: PipeReader, answer: &flume::Sender<Vec<String>>) {
    let mut lines = VecDeque::new();
    for bytes in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
        match String::from_utf8_lossy(&bytes).trim() {
            "" => {}
            MARK => drop(answer.send(lines.drain(..).collect())),
            line => {
                log::warn!("{line}");
                lines.push_back(line.to_owned());
                lines.drain(..lines.len().saturating_sub(KEPT_LINES));
            }
        }
    }
}

pub(super) fn real_stderr() -> Option<&'static File> {
    CAPTURE.get().map(|capture| &capture.real)
}

/// Waits until all that has been printed is shown. Gives the last few lines since the call before.
pub(super) fn take_lines() -> Vec<String> {
    let Some(capture) = CAPTURE.get() else { return Vec::new() };
    let answers = capture.answers.lock();
    answers.drain().for_each(drop);
    let _ = io::stderr().write_all(format!("\n{MARK}\n").as_bytes());
    answers.recv_timeout(FLUSH_TIMEOUT).unwrap_or_default()
}

/// Shows the last lines when it is dropped, such as those of a panic.
pub(super) struct Flush;

impl Drop for Flush {
    fn drop(&mut self) {
        take_lines();
    }
}

//! The server's end of a child process.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use flume::{Receiver, RecvTimeoutError};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::protocol::{CHILDREN_LOCK, Message, Task};
use crate::serve::failure::{Failure, Kind, Result};

/// How soon a wish to stop is noticed. Events and results are passed on at once.
const TICK: Duration = Duration::from_millis(50);

/// Who is waiting for a task.
pub(in crate::serve) struct Caller<'a> {
    pub wants_to_stop: &'a dyn Fn() -> bool,
    /// How long the child then has before it is killed. That loses its warm devices, but nothing else.
    pub grace: Duration,
    pub on_event: &'a mut dyn FnMut(Value),
}

/// Why a task gave no result.
pub(in crate::serve) enum Fault {
    Failed(Failure),
    /// The process is gone, for this reason.
    Died(String),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Failed(failure) => failure,
            Fault::Died(reason) => Kind::Internal.because(reason),
        }
    }
}

/// A place for one child, which is started when it is needed.
#[derive(Default)]
pub(in crate::serve) struct Slot(Option<Process>);

struct Process {
    child: Child,
    events: Receiver<Value>,
}

impl Slot {
    pub fn is_alive(&mut self) -> bool {
        self.0.take_if(|process| !matches!(process.child.try_wait(), Ok(None)));
        self.0.is_some()
    }

    pub fn run<T: DeserializeOwned>(&mut self, task: Task, caller: Caller<'_>) -> std::result::Result<T, Fault> {
        self.is_alive();
        let mut process = match self.0.take() {
            Some(process) => process,
            None => Process::start().map_err(|cause| Fault::Died(format!("no process could be started: {cause}")))?,
        };
        let answer = process.run(task, caller)?;
        let spoils = |failure: &Failure| {
            matches!(failure.kind, Kind::Gpu | Kind::DeviceLost | Kind::OutOfMemory | Kind::Internal)
        };
        if !answer.as_ref().is_err_and(spoils) {
            self.0 = Some(process);
        }
        answer.and_then(|value| Ok(serde_json::from_value(value)?)).map_err(Fault::Failed)
    }
}

impl Process {
    /// The child gets the server's own arguments, and so the same root, devices and cluster.
    fn start() -> io::Result<Self> {
        // On Linux this is the running program even after an upgrade has replaced its file.
        let running = Path::new("/proc/self/exe");
        let mut command = Command::new(if running.exists() { running.into() } else { env::current_exe()? });
        #[cfg(unix)]
        std::os::unix::process::CommandExt::arg0(&mut command, "upframe");
        command.args(["serve", "--child"]).args(env::args_os().skip(2));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let (stderr, (sender, events)) = (child.stderr.take(), flume::bounded(256));
        let process = Self { child, events };
        let lines = BufReader::new(stderr.ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n').map_while(io::Result::ok);
        let as_event = |line: Vec<u8>| {
            let event = serde_json::from_slice(&line).ok().filter(Value::is_object);
            event.unwrap_or_else(|| json!({ "event": "warning", "message": String::from_utf8_lossy(&line).trim() }))
        };
        thread::Builder::new()
            .name("child".into())
            .spawn(move || lines.map(as_event).try_for_each(|event| sender.send(event)))?;
        Ok(process)
    }

    /// The outer error means that the process is of no more use.
    fn run(
        &mut self,
        task: Task,
        Caller { wants_to_stop, grace, on_event }: Caller<'_>,
    ) -> std::result::Result<Result<Value>, Fault> {
        self.send(&Message::Begin(task.into()));
        let mut stopping_since = None;
        loop {
            match self.events.recv_timeout(TICK) {
                Ok(mut event) if event["event"] == "result" => return Ok(Ok(event["value"].take())),
                Ok(event) if event["event"] == "error" => {
                    return Ok(Err(serde_json::from_value(event).unwrap_or_else(Failure::from)));
                }
                Ok(event) => on_event(event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let _ = self.child.kill();
                    let status = self.child.wait().map_or_else(|cause| cause.to_string(), |status| status.to_string());
                    return Err(Fault::Died(format!("the process that did the work died ({status})")));
                }
            }
            if stopping_since.is_none() && wants_to_stop() {
                self.send(&Message::Cancel);
                stopping_since = Some(Instant::now());
            }
            if stopping_since.is_some_and(|since| since.elapsed() > grace) {
                return Err(Fault::Failed(Kind::Cancelled.because("interrupted")));
            }
        }
    }

    /// A child that cannot be written to has died, which its closed output shows.
    fn send(&mut self, message: &Message) {
        if let (Some(stdin), Ok(line)) = (&mut self.child.stdin, serde_json::to_string(message)) {
            let _ = stdin.write_all((line + "\n").as_bytes());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Waits until the children of a server that was killed have let go of their work folders.
pub(in crate::serve) fn outlive_earlier_children(state: &Path) -> Result<()> {
    let path = state.join(CHILDREN_LOCK);
    let waited = File::create(&path).and_then(|file| {
        file.try_lock().or_else(|_| {
            crate::serve::journal::warn("waiting for the last server's jobs to stop");
            file.lock()
        })
    });
    waited.map_err(|cause| Kind::Output.because(format_args!("cannot lock {}: {cause}", path.display())))
}

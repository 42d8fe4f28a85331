//! Programs that run in the background.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::{Run, Scratch};

/// Generous, because it only ends a test that has already gone wrong.
const LONGEST_WAIT: Duration = Duration::from_secs(240);

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < LONGEST_WAIT, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A program in the background, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(scratch: &Scratch, command: &mut Command) -> Self {
        let (file, log) =
            tempfile::Builder::new().prefix("log-").tempfile_in(scratch.path("")).unwrap().keep().unwrap();
        let child = command.stdout(File::try_clone(&file).unwrap()).stderr(file).spawn().unwrap();
        Self { child, log }
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || {
            let ended = self.child.try_wait().unwrap();
            let said = self.log().contains(text);
            assert!(said || ended.is_none(), "it ended without saying {text:?}");
            said
        });
    }

    pub fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).succeeds();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn exits(&mut self, status: i32) {
        wait_until("it exits", || self.has_exited());
        assert_eq!(self.child.wait().unwrap().code(), Some(status));
        assert!(!self.log().contains("panicked at"));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        if std::thread::panicking() {
            eprintln!("--- process {} said:\n{}", self.child.id(), self.log());
        }
    }
}

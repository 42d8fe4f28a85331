//! Running upframe and ffmpeg, scratch folders and test data.

mod clips;
#[cfg(any(all(target_os = "linux", target_env = "gnu"), all(feature = "cluster", unix)))]
pub mod process;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The program under test: the one that cargo built, or `UPFRAME_BIN`.
pub fn binary() -> PathBuf {
    let path = std::env::var_os("UPFRAME_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_upframe").into());
    std::path::absolute(path).unwrap()
}

/// Says that a test is skipped, past the harness's capture. With `CI` set, fails it instead.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "cannot skip in CI: {reason}");
    let test = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", test.name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A file or folder under `UPFRAME_TEST_DATA`, or `None` after a [`skip`].
pub fn test_data(relative: &str) -> Option<PathBuf> {
    let root = std::env::var_os("UPFRAME_TEST_DATA").unwrap_or_else(|| "../shared".into());
    let path = Path::new(&root).join(relative);
    let found = path.canonicalize().ok();
    if found.is_none() {
        skip(&format!("{} is missing; set UPFRAME_TEST_DATA", path.display()));
    }
    found
}

/// A temporary folder in which commands run, so that they can use short relative names.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("upframe-test-").tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// The sorted names in the folder.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// `program` with arguments split at spaces; add any others with `arg`.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(arguments.split_whitespace()).stdin(Stdio::null());
        command
    }

    /// upframe, with a cache that is not the user's.
    pub fn upframe(&self, arguments: &str) -> Command {
        let mut command = self.command(binary(), arguments);
        command.env("XDG_CACHE_HOME", std::env::temp_dir().join("upframe-test-cache")).env_remove("UPFRAME_LOG");
        command
    }

    /// A quiet ffmpeg that overwrites.
    pub fn ffmpeg(&self, arguments: &str) -> Command {
        self.command("ffmpeg", &format!("-nostdin -v error -y {arguments}"))
    }

    /// What ffprobe prints for `-show_entries`, one line of comma-separated values for each entry.
    pub fn probe(&self, file: impl AsRef<OsStr>, streams: &str, entries: &str) -> Vec<String> {
        let arguments = format!("-v error -select_streams {streams} -show_entries {entries} -of csv=p=0");
        let text = self.command("ffprobe", &arguments).arg(file).succeeds().text();
        text.lines().filter(|line| !line.is_empty()).map(|line| line.trim_end_matches(',').to_owned()).collect()
    }

    /// Every frame of the first video stream, end to end, in a pixel format such as `rgb24`.
    pub fn decode(&self, file: impl AsRef<OsStr>, pixel_format: &str) -> Vec<u8> {
        let output = ["-map", "0:v:0", "-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", pixel_format, "-"];
        self.ffmpeg("-i").arg(file).args(output).succeeds().stdout
    }
}

/// What a finished command left.
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Standard output.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Asserts that standard error holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }
}

/// Running a command to its end. A panic in it always fails the test.
pub trait Run {
    fn outcome(&mut self) -> Outcome;

    #[track_caller]
    fn exits(&mut self, status: i32) -> Outcome {
        let outcome = self.outcome();
        assert_eq!(outcome.status, Some(status), "{}", outcome.stderr);
        outcome
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        self.exits(0)
    }
}

impl Run for Command {
    #[track_caller]
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|cause| panic!("cannot run {self:?}: {cause}"));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!stderr.contains("panicked at"), "{self:?}\n{stderr}");
        Outcome { status: output.status.code(), stdout: output.stdout, stderr }
    }
}

/// Peak signal-to-noise ratio of 8-bit samples, in dB; infinite if they are equal.
#[track_caller]
pub fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert!(!a.is_empty() && a.len() == b.len(), "{} samples against {}", a.len(), b.len());
    let squares: f64 = a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares).log10()
}

//! Jobs whose files are changed, lost or refused under them.
//!
//! A preloaded library, `shim.c`, strikes at a chosen file call, so that no test depends on timing.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod distributed;
mod drill;
mod folders;
mod inputs;
mod messages;
mod outputs;
mod privacy;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::common::{Outcome, Run, Scratch};

const JOB: &str = "in.mkv -o out.mkv -m lanczos -c ffv1 --chunk-frames 4";
const PIECE: &str = "in.mkv -o out.mkv -m lanczos -c ffv1 --chunk-frames 0";
const FOLDER: &str = "in -o out -m lanczos -c ffv1";

pub const KILL: i32 = -9;
pub const STOP: i32 = -19;
pub const EIO: i32 = 5;
const EACCES: i32 = 13;
const EINVAL: i32 = 22;

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (built, shim) = (tempfile::NamedTempFile::new_in(folder).unwrap(), folder.join("shim.so"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/faults/shim.c");
    Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(built.path()).arg(source).arg("-ldl").succeeds();
    built.persist(&shim).unwrap();
    shim
});

pub trait Fault {
    /// `action` is an errno or minus a signal. It strikes at these of the calls whose paths hold `path`.
    fn fault(&mut self, call: &str, path: &str, action: i32, calls: std::ops::Range<u32>) -> &mut Self;

    /// Does something while the program stands still before its first such call.
    fn meanwhile(&mut self, call: &str, path: &str, act: impl FnOnce()) -> Outcome;
}

impl Fault for Command {
    fn fault(&mut self, call: &str, path: &str, action: i32, calls: std::ops::Range<u32>) -> &mut Self {
        let fault = format!("{call} {action} {} {}", calls.start, calls.len());
        self.env("LD_PRELOAD", &*SHIM).env("FAULT", fault).env("FAULT_PATH", path)
    }

    fn meanwhile(&mut self, call: &str, path: &str, act: impl FnOnce()) -> Outcome {
        use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
        let child = self.fault(call, path, STOP, 0..1).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (_, state) = waitpid(Some(Pid::from_child(&child)), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(state.stopped(), "it never came to {call} {path}");
        let acted = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act));
        kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
        let output = child.wait_with_output().unwrap();
        acted.unwrap();
        Outcome {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Outcome {
    #[track_caller]
    fn has_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }
}

impl Scratch {
    /// With `in.mkv`, whose frames are stored raw.
    fn with_frames(frames: u32) -> Self {
        let scratch = Self::new();
        scratch.clip("in.mkv", frames, "-c:v rawvideo -an");
        scratch
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// In place, if the file is there.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// The sorted names in a subfolder.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The files of the work folder whose names end so.
    fn work(&self, ending: &str) -> Vec<PathBuf> {
        let names = self.list("out.mkv.upframe").into_iter().filter(|name| name.ends_with(ending));
        names.map(|name| self.path("out.mkv.upframe").join(name)).collect()
    }

    /// Leaves [`JOB`] with so many chunks.
    fn kill_after(&self, chunks: u32) {
        assert_eq!(self.upframe(JOB).fault("rename", ".chunk", KILL, chunks..chunks + 1).outcome().status, None);
    }

    /// The frames of an undisturbed run on `in.mkv` as it is now.
    fn right_frames(&self) -> String {
        self.upframe("in.mkv -o right.mkv -y -m lanczos -c ffv1 --chunk-frames 0").succeeds();
        self.fingerprint("right.mkv")
    }
}

/// The same raw video with one other pixel, so many tenths of the way in.
fn edited(video: &[u8], tenths: usize) -> Vec<u8> {
    let mut bytes = video.to_vec();
    bytes[video.len() * tenths / 10] ^= 0x40;
    bytes
}

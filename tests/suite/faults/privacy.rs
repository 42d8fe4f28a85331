//! What a job writes is readable by no more people than what it reads or replaces.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use super::{FOLDER, JOB, PIECE};
use crate::common::{Run, Scratch, binary};

impl Scratch {
    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn mode(&self, name: &str) -> String {
        format!("{:o}", self.path(name).metadata().unwrap().mode() & 0o777)
    }

    /// upframe under the usual umask, which would let everyone read.
    fn openly(&self, arguments: &str) -> Command {
        let mut command = self.command("sh", "-c");
        command.arg(format!("umask 022; exec \"$0\" {arguments}")).arg(binary());
        command.env("XDG_CACHE_HOME", std::env::temp_dir().join("upframe-test-cache"));
        command
    }
}

#[test]
fn a_replaced_output_keeps_its_mode() {
    let scratch = Scratch::with_frames(2);
    scratch.chmod("in.mkv", 0o644);
    scratch.openly(JOB).succeeds();
    assert_eq!(scratch.mode("out.mkv"), "644");
    for (job, mode) in [(JOB, 0o600), (PIECE, 0o664)] {
        scratch.chmod("out.mkv", mode);
        scratch.openly(&format!("{job} -y")).succeeds();
        assert_eq!(scratch.mode("out.mkv"), format!("{mode:o}"));
    }
}

#[test]
fn all_that_comes_of_a_private_input_is_private() {
    let scratch = Scratch::with_frames(12);
    scratch.chmod("in.mkv", 0o600);
    scratch.openly(&format!("plan {JOB}")).succeeds();
    scratch.openly("run-chunk out.mkv 0 1 2").succeeds();
    assert_eq!(scratch.mode("out.mkv.upframe"), "700");
    assert!(scratch.work("").iter().all(|file| scratch.mode(file.to_str().unwrap()) == "600"));
    scratch.openly("join out.mkv").succeeds();
    scratch.openly("in.mkv -o frames/%d.png -m lanczos --duration 0.08").succeeds();
    scratch.openly("compare in.mkv -m lanczos").succeeds();
    let input = scratch.read("in.mkv");
    scratch.write("in.mkv", &input[..input.len() / 2]);
    scratch.openly("in.mkv -o new/ -m lanczos").exits(1);
    let modes = ["out.mkv", "frames/2.png", "compare.png", "new/in.partial.mkv", "frames", "new"];
    assert_eq!(modes.map(|name| scratch.mode(name)), ["600", "600", "600", "600", "700", "700"]);
}

#[test]
fn folders_follow_the_inputs_and_a_group_stays_the_same_group() {
    let scratch = Scratch::with_frames(2);
    scratch.write("in/own/a.mkv", scratch.read("in.mkv"));
    [("in", 0o755), ("in/own", 0o750), ("in/own/a.mkv", 0o640)]
        .iter()
        .for_each(|(name, mode)| scratch.chmod(name, *mode));
    // Only root can be sure of a second group.
    let _ = ["in/own", "in/own/a.mkv"].map(|name| chown(scratch.path(name), None, Some(4321)));
    scratch.openly(FOLDER).succeeds();
    assert_eq!(["out", "out/own", "out/own/a.mkv"].map(|name| scratch.mode(name)), ["755", "750", "640"]);
    let group = |name| scratch.path(name).metadata().unwrap().gid();
    assert_eq!(group("out/own/a.mkv"), group("in/own/a.mkv"));

    scratch.chmod("in", 0o700);
    scratch.openly(&format!("{FOLDER} -y")).succeeds();
    assert_eq!(scratch.mode("out/own/a.mkv"), "600");
}

//! A Temporal server on loopback, with workers and a scratch folder as their shared storage.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub use crate::common::process::{Process, wait_until};
use crate::common::{Run, Scratch, binary, skip};

impl Process {
    /// Stops a worker at a moment when it has a chunk in hand.
    pub fn freeze_in_a_chunk(&self) {
        let has_chunk =
            || self.log().rsplit_once(", attempt ").is_some_and(|(_, since)| !since.contains(" frames in "));
        wait_until("a worker has a chunk", || {
            self.signal("STOP");
            let caught = has_chunk();
            if !caught {
                self.signal("CONT");
            }
            caught
        });
    }
}

pub struct Site {
    server: Option<Process>,
    settings: String,
    pub port: u16,
    pub scratch: Scratch,
}

impl Site {
    /// `settings` are further options of the server. `None` after a [`skip`].
    pub fn new(settings: &str) -> Option<Self> {
        if Command::new("temporal").arg("--version").output().is_err() {
            skip("Temporal's command line is not on the PATH; tools/test installs it");
            return None;
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut site = Self { server: None, settings: settings.to_owned(), port, scratch: Scratch::new() };
        site.start_server();
        Some(site)
    }

    /// The server picks its services' ports some time before it binds them, and crashes if one was taken meanwhile.
    pub fn start_server(&mut self) {
        let place = format!("--headless --ip 127.0.0.1 --port {} --db-filename temporal.db", self.port);
        let arguments = format!("server start-dev --log-level error {place} {}", self.settings);
        for _ in 0..5 {
            let mut server = Process::start(&self.scratch, &mut self.isolated("temporal", &arguments));
            wait_until("the server starts", || server.has_exited() || server.log().contains("Server:"));
            if !server.log().contains("address already in use") {
                return self.server.insert(server).wait_for("Server:");
            }
        }
        panic!("the server's ports were taken each time");
    }

    /// With SIGKILL.
    pub fn kill_server(&mut self) {
        self.server = None;
    }

    /// A command that sees none of the user's settings for Temporal, and so needs to be given an address.
    pub fn isolated(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = self.scratch.command(program, arguments);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TEMPORAL_")) {
            command.env_remove(name);
        }
        command.env("TEMPORAL_CONFIG_FILE", self.scratch.path("none.toml")).env_remove("UPFRAME_LOG");
        command.env("XDG_CACHE_HOME", self.scratch.path("cache"));
        command
    }

    /// `upframe submit` or `upframe worker`, for this server.
    pub fn upframe(&self, arguments: &str) -> Command {
        self.isolated(binary(), &format!("{arguments} --address 127.0.0.1:{}", self.port))
    }

    pub fn background(&self, arguments: &str) -> Process {
        Process::start(&self.scratch, &mut self.upframe(arguments))
    }

    pub fn worker(&self, root: &str) -> Process {
        let mut worker = self.background(&format!("worker --root {root}"));
        worker.wait_for("it uses");
        worker
    }

    /// A workflow, according to Temporal's own command line.
    pub fn describe(&self, id: &str) -> Value {
        let arguments = format!("workflow describe -w {id} -o json --address 127.0.0.1:{}", self.port);
        serde_json::from_slice(&self.isolated("temporal", &arguments).succeeds().stdout).unwrap()
    }

    pub fn status(&self, id: &str) -> String {
        self.describe(id)["workflowExecutionInfo"]["status"].as_str().unwrap().replace("WORKFLOW_EXECUTION_STATUS_", "")
    }

    /// The finished chunks of `out.mkv`.
    pub fn chunks(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.scratch.path("out.mkv.upframe")).into_iter().flatten().flatten();
        let mut files: Vec<_> = files.map(|entry| entry.path()).collect();
        files.retain(|path| path.extension().is_some_and(|extension| extension == "chunk"));
        files.sort();
        files
    }
}

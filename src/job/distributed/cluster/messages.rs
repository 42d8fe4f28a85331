//! What passes through the server, as JSON. It is kept in the histories of running jobs, so a new
//! field needs a serde default.

use serde::{Deserialize, Serialize};

use crate::job::chunks::Name;

/// The version of these messages and of the workflow's logic.
pub(super) const VERSION: u32 = 1;

/// The key of the [`Status`] in a workflow's memo, which can be read while no worker runs.
pub(super) const STATUS: &str = "status";

/// The workflow's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobInput {
    pub version: u32,
    pub folder: Name,
    /// The most chunks that are queued or running at once.
    pub parallel: usize,
    /// How long a worker may be silent before its chunk goes to another.
    pub worker_timeout_seconds: u64,
    /// How often the join has found chunks missing.
    pub repairs: u32,
    /// By the server's clock. A long job is a chain of runs, and the first sets this.
    pub began_unix_ms: Option<u64>,
    pub status: Status,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    pub chunks: usize,
    /// An estimate.
    pub total_frames: u64,
    pub finished_chunks: usize,
    pub made: Made,
}

/// What finished chunks hold.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Made {
    /// Output frames.
    pub frames: u64,
    /// Those of them that were on disk already.
    pub resumed_frames: u64,
    /// Whether the input had damaged packets there.
    pub damaged: bool,
}

impl Made {
    pub fn add(&mut self, other: Self) {
        self.frames += other.frames;
        self.resumed_frames += other.resumed_frames;
        self.damaged |= other.damaged;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChunkInput {
    pub folder: Name,
    pub number: usize,
}

/// What came of an attempt to join.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Joined {
    Output(Name),
    /// Some of the plan's chunks have been lost or damaged since they were made.
    Incomplete {
        chunks: usize,
    },
}

/// The workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub output: Name,
    pub made: Made,
    pub began_unix_ms: u64,
}

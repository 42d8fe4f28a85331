//! A job, as the API shows it and as the database keeps it. A new field needs a serde default.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::failure::Failure;
use super::options::JobOptions;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    #[default]
    Queued,
    Running,
    Paused,
    Done,
    Failed,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 6] = [Self::Queued, Self::Running, Self::Paused, Self::Done, Self::Failed, Self::Cancelled];

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }

    /// As JSON and the database spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// What a running job is doing.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Starting,
    Downloading,
    Compiling,
    Rendering,
    Joining,
}

/// Times are in seconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(super) struct Job {
    pub id: i64,
    pub state: State,
    pub input: String,
    pub output: String,
    pub options: JobOptions,
    /// The command that does the same in the root.
    pub command: String,
    pub priority: i8,
    /// Output frames so far. While a folder runs, those of its current file.
    pub frames: u64,
    /// An estimate, until the job is done.
    pub total_frames: Option<u64>,
    pub fps: Option<f64>,
    pub remaining_seconds: Option<u64>,
    pub phase: Option<Phase>,
    pub error: Option<Failure>,
    /// The first 20.
    pub warnings: Vec<String>,
    /// How often it has been started.
    pub attempts: u32,
    pub created_at: f64,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub job: Job,
    /// The output with its links followed. No two unfinished jobs have the same.
    pub claim: String,
    /// Random. The output is marked with it, and so known after a kill.
    pub mark: String,
    pub idempotency: Option<Idempotency>,
    /// How often its process has died, and how often the server has under it, since it last saved a chunk.
    pub crashes: u32,
    pub interruptions: u32,
    pub has_chunks: bool,
    /// Its `done` event, for those who begin to listen later.
    pub done: Option<Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Idempotency {
    pub key: String,
    /// What was asked for under it.
    pub request: Value,
}

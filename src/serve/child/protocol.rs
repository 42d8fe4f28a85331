//! What the server asks of a child. Paths are in the API's form.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::job::hosted::{Showing, Survey};
use crate::serve::options::JobOptions;

/// Children hold a shared lock on this file in the state folder for as long as they live.
pub(in crate::serve) const CHILDREN_LOCK: &str = "children.lock";

#[derive(Serialize, Deserialize)]
pub(in crate::serve) enum Message {
    Begin(Box<Task>),
    /// Stops the task in hand, which still answers.
    Cancel,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::serve) struct Subject {
    pub input: String,
    pub options: JobOptions,
}

#[derive(Serialize, Deserialize)]
pub(in crate::serve) enum Task {
    /// Opens the devices, and gives their names.
    Open,
    /// Gives every [`Device`].
    Devices,
    /// Runs a job, and gives its number of frames.
    Convert { subject: Subject, output: String, mark: String },
    /// Stops a job on the cluster, if it is there.
    Withdraw { output: String, mark: String },
    /// Gives the default output's path.
    Name(Subject),
    /// Gives a [`Survey`].
    Survey(Subject),
    /// Gives the path of a PNG in the scratch folder.
    Preview { subject: Subject, survey: Survey, at: f64, showing: Showing, scratch: String },
    /// Gives an estimate, which is timed if there is a scratch folder.
    Estimate { subject: Subject, survey: Survey, output: String, scratch: Option<String> },
}

/// As `upframe devices` lists it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(in crate::serve) struct Device {
    pub number: usize,
    pub name: String,
    pub driver: String,
    pub backend: String,
    pub software: bool,
    pub memory_bytes: Option<u64>,
}

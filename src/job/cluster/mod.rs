//! A planned job on many machines, with Temporal as its queue.
//!
//! The submitter plans the job on shared storage and starts a workflow, whose activities are the steps
//! of [`farm`](super::farm). Only the work folder's name and counts pass through the server.

mod activities;
pub(crate) mod client;
pub(crate) mod connection;
mod messages;
mod root;
mod watcher;
pub(crate) mod worker;
mod workflow;

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::error::{Result, error};
use crate::pipeline::Cancel;

fn runtime() -> Result<Runtime> {
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("temporal").enable_all().build();
    runtime.map_err(|cause| error!(Internal, "cannot start the network threads: {cause}"))
}

async fn cancelled(cancel: &Cancel) {
    while !cancel.is_cancelled() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Gives up on the work when asked to stop.
async fn unless_cancelled<T>(cancel: &Cancel, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        result = work => result,
        () = cancelled(cancel) => Err(error!(Cancelled, "interrupted")),
    }
}

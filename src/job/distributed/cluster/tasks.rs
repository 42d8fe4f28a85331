//! The threads and cancelling of network calls.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::error::{Result, error};
use crate::pipeline::Cancel;

pub(super) fn runtime() -> Result<Runtime> {
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("temporal").enable_all().build();
    runtime.map_err(|cause| error!(Internal, "cannot start the network threads: {cause}"))
}

pub(super) async fn cancelled(cancel: &Cancel) {
    while !cancel.is_cancelled() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Gives up on the work when asked to stop.
pub(super) async fn unless_cancelled<T>(cancel: &Cancel, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        result = work => result,
        () = cancelled(cancel) => Err(error!(Cancelled, "interrupted")),
    }
}

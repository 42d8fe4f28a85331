//! The activities. Each hands its work to the thread that has the GPU, and heartbeats until it is done.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::oneshot;

use super::messages::{ChunkInput, Joined, Made};
use crate::error::{Error, ErrorKind, Result, error};
use crate::job::chunks::Name;
use crate::pipeline::Cancel;

/// The shortest time between heartbeats. The SDK holds none back for longer.
pub(super) const HEARTBEAT: Duration = Duration::from_millis(500);
/// The longest. Temporal Cloud bills each heartbeat, but a cancellation arrives only in the answer to
/// one, and `submit --cancel` waits 10 seconds for that.
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(5);
/// So that a few late heartbeats do not make a worker look dead.
const HEARTBEATS_PER_TIMEOUT: u32 = 6;
/// A hung driver must not hold a chunk for ever. Without a frame for this long, the heartbeats stop.
const LONGEST_FRAME: Duration = Duration::from_secs(30 * 60);

pub(super) enum Request {
    Chunk(ChunkInput, Activity<Made>),
    Join(Name, Activity<Joined>),
}

/// Connects a piece of work to the activity that waits for it.
pub(super) struct Activity<T> {
    /// Counted from 1.
    pub attempt: u32,
    pub cancel: Cancel,
    pub frames: Arc<AtomicU64>,
    pub answer: oneshot::Sender<Result<T>>,
}

pub(crate) struct Activities {
    pub(super) requests: flume::Sender<Request>,
}

#[activities]
impl Activities {
    #[activity(name = "upframe-chunk")]
    pub(crate) async fn chunk(
        self: Arc<Self>,
        context: ActivityContext,
        input: ChunkInput,
    ) -> Result<Made, ActivityError> {
        self.perform(&context, LONGEST_FRAME, |activity| Request::Chunk(input, activity)).await
    }

    #[activity(name = "upframe-join")]
    pub(crate) async fn join(self: Arc<Self>, context: ActivityContext, folder: Name) -> Result<Joined, ActivityError> {
        self.perform(&context, Duration::MAX, |activity| Request::Join(folder, activity)).await
    }
}

impl Activities {
    /// Returns only when the work has stopped, so that the worker takes no task that it cannot begin.
    async fn perform<T>(
        &self,
        context: &ActivityContext,
        longest_frame: Duration,
        request: impl FnOnce(Activity<T>) -> Request,
    ) -> Result<T, ActivityError> {
        let (cancel, frames) = (Cancel::new(), Arc::new(AtomicU64::new(0)));
        let (answer, mut answered) = oneshot::channel();
        let activity =
            Activity { attempt: context.info().attempt, cancel: cancel.clone(), frames: frames.clone(), answer };
        // A request that nobody takes is dropped, which answers it.
        drop(self.requests.send(request(activity)));

        let period = context.info().heartbeat_timeout.unwrap_or(Duration::MAX) / HEARTBEATS_PER_TIMEOUT;
        let mut heartbeats = tokio::time::interval(period.clamp(HEARTBEAT, SLOWEST_HEARTBEAT));
        let mut latest = (0, Instant::now());
        let result = loop {
            tokio::select! {
                result = &mut answered => break result.unwrap_or_else(|_| Err(error!(Cancelled, "the worker is stopping"))),
                () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                _ = heartbeats.tick() => {
                    let frames = frames.load(Ordering::Relaxed);
                    if frames != latest.0 {
                        latest = (frames, Instant::now());
                    }
                    if latest.1.elapsed() < longest_frame {
                        context.record_heartbeat(frames).await?;
                    }
                }
            }
        };
        result.map_err(|error| if context.is_cancelled() { ActivityError::cancelled() } else { failure(error).into() })
    }
}

fn failure(error: Error) -> ApplicationFailure {
    let kind = error.kind();
    // The same job would fail in the same way at any other time.
    let lasting = matches!(kind, ErrorKind::Usage | ErrorKind::Input | ErrorKind::Model) && !error.from_storage;
    ApplicationFailure::builder(error).type_name(format!("{kind:?}")).non_retryable(lasting).build()
}

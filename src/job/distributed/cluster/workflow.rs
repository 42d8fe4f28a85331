//! The workflow: every chunk, then the join.
//!
//! Workers replay it from the history of a running job, so a change to the commands that it issues
//! must go behind `context.patched`.

use std::time::{Duration, UNIX_EPOCH};

use futures::future::select_all;
use temporalio_common::error::IncomingError;
use temporalio_common::{Priority, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure, MemoValue, RetryState,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use super::activities::Activities;
use super::messages::{ChunkInput, Finished, JobInput, Joined, Made, STATUS, Status, VERSION};

/// With the pauses between them, these outlast a fault of four minutes.
const ATTEMPTS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Temporal demands a limit. It is the heartbeats that find a dead worker.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(7 * 24 * 3600);
/// Storage that loses chunks more often than this is not going to keep them.
const MOST_REPAIRS: u32 = 2;

#[workflow]
#[derive(Default)]
pub(crate) struct JobWorkflow;

#[workflow_methods]
impl JobWorkflow {
    #[run(name = "upframe-job")]
    pub(crate) async fn run(context: &mut WorkflowContext<Self>, input: JobInput) -> WorkflowResult<Finished> {
        run_job(context, input).await
    }
}

type Context = WorkflowContext<JobWorkflow>;

async fn run_job(context: &Context, mut input: JobInput) -> WorkflowResult<Finished> {
    if input.version > VERSION {
        return Err(failure("the job was submitted by a newer upframe than the workers have; update them"));
    }
    let now = context.workflow_time().and_then(|now| now.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let began_unix_ms = *input.began_unix_ms.get_or_insert(now.as_millis() as u64);
    run_chunks(context, &mut input).await?;
    if input.status.finished_chunks >= input.status.chunks {
        let mut options = options(&input, "join".to_owned(), &context.cancellation_token());
        // Ahead of other jobs' chunks.
        options.priority = Some(Priority::builder().priority_key(1).build());
        let joined = context.execute_activity(Activities::join, input.folder.clone(), options).await;
        match joined.map_err(|error| ending(context, "the join", &error))? {
            Joined::Output(output) => return Ok(Finished { output, made: input.status.made, began_unix_ms }),
            Joined::Incomplete { .. } if input.repairs >= MOST_REPAIRS => {
                return Err(failure("finished chunks keep being lost or damaged; check the shared storage"));
            }
            // Going through them all again is cheap, since a sound chunk is only read.
            Joined::Incomplete { chunks } => {
                input.repairs += 1;
                let made = Made { damaged: input.status.made.damaged, ..Made::default() };
                input.status = Status { chunks, finished_chunks: 0, made, ..input.status };
            }
        }
    }
    if context.cancellation_token().is_cancelled() {
        return Err(WorkflowTermination::cancelled());
    }
    match context.continue_as_new(input, Default::default())? {}
}

/// Runs chunks in order, until all are made or the server finds this run's history long enough.
/// None is left running, even after a failure, so that the job can be submitted again at once.
async fn run_chunks(context: &Context, input: &mut JobInput) -> WorkflowResult<()> {
    let stop = context.cancellation_token().child_token();
    let mut waiting = input.status.finished_chunks..input.status.chunks;
    let mut running = Vec::new();
    let mut outcome = Ok(());
    loop {
        if outcome.is_ok() {
            context.upsert_memo([(STATUS, Some(MemoValue::new(input.status)))])?;
        }
        while running.len() < input.parallel.max(1)
            && !stop.is_cancelled()
            && !context.continue_as_new_suggested()
            && let Some(number) = waiting.next()
        {
            let chunk = ChunkInput { folder: input.folder.clone(), number };
            let options = options(input, format!("chunk {number}"), &stop);
            let made = context.execute_activity(Activities::chunk, chunk, options);
            running.push(Box::pin(async move { (number, made.await) }));
        }
        if running.is_empty() {
            return outcome;
        }
        // Unlike `FuturesUnordered`, this polls in a fixed order, as replaying needs.
        let ((number, result), _, others) = select_all(running).await;
        running = others;
        match result {
            Ok(made) => {
                input.status.finished_chunks += 1;
                input.status.made.add(made);
            }
            Err(error) if outcome.is_ok() => {
                outcome = Err(ending(context, &format!("chunk {number}"), &error));
                stop.cancel();
            }
            Err(_) => {}
        }
    }
}

fn options(input: &JobInput, name: String, stop: &WorkflowCancellationToken) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_ATTEMPT)
        .activity_id(name)
        .heartbeat_timeout(Duration::from_secs(input.worker_timeout_seconds))
        .retry_policy(RetryPolicy::builder().maximum_attempts(ATTEMPTS).maximum_interval(LONGEST_PAUSE).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(stop.clone())
        .build()
}

/// How the job ends when a step has failed for good.
fn ending(context: &Context, step: &str, error: &ActivityExecutionError) -> WorkflowTermination {
    if context.cancellation_token().is_cancelled() {
        return WorkflowTermination::cancelled();
    }
    let reason = match error.cause() {
        Some(IncomingError::Timeout(_)) => "its worker stopped answering".to_owned(),
        Some(cause) => cause.failure().message.clone(),
        None => error.to_string(),
    };
    let ActivityExecutionError::Failed(failed) = error else { return failure(&format!("{step} failed: {reason}")) };
    let often = if failed.retry_state() == RetryState::MaximumAttemptsReached {
        format!(" {ATTEMPTS} times, last")
    } else {
        String::new()
    };
    let worker = Some(failed.identity()).filter(|name| !name.is_empty()).unwrap_or("a worker");
    failure(&format!("{step} failed{often} on {worker}: {reason}"))
}

fn failure(message: &str) -> WorkflowTermination {
    ApplicationFailure::non_retryable(message).into()
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use temporalio_common::protos::temporal::api::history::v1::History;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::JobWorkflow;

    /// So that workers can be updated in the middle of a job.
    #[tokio::test]
    async fn a_history_of_the_first_version_replays() {
        let history = History::decode(&include_bytes!("../../../../tests/data/cluster/v1-history.pb")[..]).unwrap();
        let options = WorkflowReplayerOptions::new().register_workflow::<JobWorkflow>().unwrap().build();
        WorkflowReplayer::new(options).unwrap().replay_workflow(history.into()).await.unwrap();
    }
}

//! A worker: Temporal is polled in the background, and the calling thread does one task at a time.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::activities::{Activities, Activity, HEARTBEAT, Request};
use super::admission;
use super::connection::{Server, Settings, root_cause};
use super::messages::{ChunkInput, Joined, Made};
use super::tasks::{cancelled, runtime, unless_cancelled};
use super::workflow::JobWorkflow;
use crate::error::{ErrorKind, Result, bail, ensure, error};
use crate::events;
use crate::job::chunks::Name;
use crate::job::distributed::steps::{self, Runner};
use crate::job::files::root::Root;
use crate::job::options::GpuOptions;
use crate::job::report::{Event, Observer};
use crate::job::runtime::devices;
use crate::pipeline::{Cancel, catching};

/// How long a job's next step waits for the worker that took the last one, which may be dead.
const WAIT_FOR_SAME_WORKER: Duration = Duration::from_secs(2);

/// Works until it is cancelled or has lost its GPU. It makes the root the process's current folder.
pub(crate) fn serve(
    settings: &Settings,
    task_queue: &str,
    root: &Path,
    gpu: &GpuOptions,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<()> {
    let root = Root::new(root)?;
    let runtime = runtime()?;
    let server = runtime.block_on(unless_cancelled(cancel, Server::connect(settings)))?;
    let devices = devices::open(gpu)?.names;
    root.enter()?;
    log::info!("worker {} takes jobs in {root} from task queue {task_queue} on {server}", server.identity());
    log::info!("it uses {}", devices.join(" and "));
    let mut handler = TaskHandler { runner: Runner::new(gpu), root, gpu, devices, observer };

    let (requests, inbox) = flume::unbounded();
    thread::scope(|scope| {
        let polling = scope.spawn(|| runtime.block_on(poll(&server, task_queue, Activities { requests }, cancel)));
        let worked = inbox.iter().try_for_each(|request| handler.handle(request));
        cancel.cancel();
        // The polling ends only when every request has an answer.
        inbox.iter().for_each(drop);
        let polled = polling.join().unwrap_or_else(|_| Err(error!(Internal, "the connection to Temporal failed")));
        worked.and(polled).and(cancel.check())
    })
}

/// Runs the workflows, and passes activities on, until it is cancelled. The one in hand then fails,
/// and so goes to another worker without waiting for a timeout.
async fn poll(server: &Server, task_queue: &str, activities: Activities, cancel: &Cancel) -> Result<()> {
    let failed =
        |cause: &(dyn std::error::Error + 'static)| error!(Output, "cannot work for {server}: {}", root_cause(cause));
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(1))
        .workflow_task_slot_supplier(slots(8))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    let options = WorkerOptions::new(task_queue)
        .register_workflow::<JobWorkflow>()
        .map_err(|cause| failed(&cause))?
        .register_activities(activities)
        .tuner(tuner.build())
        .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
        .max_heartbeat_throttle_interval(HEARTBEAT)
        .sticky_queue_schedule_to_start_timeout(WAIT_FOR_SAME_WORKER)
        .graceful_shutdown_period(Duration::ZERO);
    let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(|cause| failed(&cause))?;
    let mut worker = Worker::new(&runtime, server.client.clone(), options.build()).map_err(|cause| failed(&cause))?;
    let shut_down = worker.shutdown_handle();
    let mut running = std::pin::pin!(worker.run());
    let result = tokio::select! {
        result = &mut running => result,
        never = server.report_outages() => match never {},
        () = cancelled(cancel) => {
            shut_down();
            running.await
        }
    };
    result.map_err(|cause| failed(&cause))
}

struct TaskHandler<'a> {
    runner: Runner,
    root: Root,
    gpu: &'a GpuOptions,
    /// The names of those that the worker began with.
    devices: Vec<String>,
    observer: Observer<'a>,
}

impl TaskHandler<'_> {
    /// A task's failure is its job's. This fails only if the worker is unfit for any other.
    fn handle(&mut self, request: Request) -> Result<()> {
        let failure = match request {
            Request::Chunk(input, activity) => {
                let step = format!("chunk {} of {}", input.number, input.folder.path().display());
                attempt(&step, activity, |activity| self.chunk(&input, activity))
            }
            Request::Join(folder, activity) => {
                let step = format!("the join of {}", folder.path().display());
                attempt(&step, activity, |activity| self.join(&folder, activity))
            }
        };
        if matches!(failure, Some(ErrorKind::Gpu | ErrorKind::DeviceLost | ErrorKind::Internal)) {
            // Without its GPU, a worker would fail chunks faster than the others can make them.
            let devices = devices::open(self.gpu)?.names;
            ensure!(devices == self.devices, Gpu, "{} is no longer there", self.devices.join(" or "));
            self.runner = Runner::new(self.gpu);
        }
        Ok(())
    }

    fn chunk(&mut self, input: &ChunkInput, activity: &Activity<Made>) -> Result<Made> {
        let folder = input.folder.path();
        let Some(job) = admission::job(&self.root, folder)? else {
            bail!(Usage, "{} has been removed", folder.display())
        };
        let observer = |event: Event<'_>| {
            if let Event::Progress(progress) = &event {
                activity.frames.store(progress.frames, Ordering::Relaxed);
            }
            (self.observer)(event);
        };
        let summary = self.runner.run_chunk(&job, input.number, &activity.cancel, &observer)?;
        Ok(Made { frames: summary.frames, resumed_frames: summary.resumed_frames, damaged: !summary.damage.is_empty() })
    }

    fn join(&self, folder: &Name, activity: &Activity<Joined>) -> Result<Joined> {
        let folder = folder.path();
        let Some(job) = admission::job(&self.root, folder)? else {
            // An earlier attempt may have finished without being able to say so.
            ensure!(activity.attempt > 1, Usage, "{} has been removed", folder.display());
            return Ok(Joined::Output(Name::new(folder.with_extension(""))));
        };
        let incomplete = || steps::missing_chunks(&job, &activity.cancel).is_ok_and(|missing| !missing.is_empty());
        match steps::join(&job, false, &activity.cancel, self.observer) {
            Ok(_) => Ok(Joined::Output(Name::new(&job.output))),
            Err(error) if error.kind() == ErrorKind::Output && incomplete() => {
                Ok(Joined::Incomplete { chunks: job.chunks })
            }
            Err(error) => Err(error),
        }
    }
}

/// Does the work and answers the activity. Gives the kind of its failure, if it failed.
fn attempt<T>(step: &str, activity: Activity<T>, work: impl FnOnce(&Activity<T>) -> Result<T>) -> Option<ErrorKind> {
    log::info!("{step}, attempt {}", activity.attempt);
    let result = catching("worker", || work(&activity));
    let failure = result.as_ref().err().map(|error| {
        match error.kind() {
            ErrorKind::Cancelled => log::info!("{step} was stopped"),
            _ => events::warn!("{step} failed: {error}"),
        }
        error.kind()
    });
    // Nobody listens once the connection has failed for good.
    drop(activity.answer.send(result));
    failure
}

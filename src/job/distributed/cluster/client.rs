//! Starting, following and cancelling jobs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    Client, WorkflowExecutionDescription as Description, WorkflowExecutionStatus, WorkflowHandle, WorkflowStartOptions,
};
use tokio::runtime::Runtime;

use super::connection::{Outage, Server, Settings, is_passing};
use super::messages::{JobInput, Status, VERSION};
use super::tasks::{runtime, unless_cancelled};
use super::watcher::Watcher;
use super::workflow::JobWorkflow;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::job::chunks::{Name, WorkFolder};
use crate::job::distributed::steps::{self, PlannedJob};
use crate::job::encoder_options::check_no_paths;
use crate::job::files::paths::{followed, is_work_folder, work_folder_of};
use crate::job::files::root::resolve;
use crate::job::options::Options;
use crate::job::render::setup::Setup;
use crate::job::report::Observer;
use crate::model::sha256_hex;
use crate::pipeline::{Cancel, Models};

pub(crate) const DEFAULT_PARALLEL: usize = 100;
pub(crate) const DEFAULT_WORKER_TIMEOUT_SECONDS: u64 = 60;
/// A key of the workflow's memo.
const MARK: &str = "mark";
const POLL: Duration = Duration::from_millis(500);
/// A job that no worker has cancelled in this time is terminated.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(10);

/// A workflow's ID. It follows from the output's path, so that one output has one job at a time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JobId(String);

impl JobId {
    const PREFIX: &str = "upframe-";
    const DIGITS: usize = 16;

    /// From an ID, an output or its work folder.
    pub fn find(job: &Path) -> Self {
        let is_id = |text: &&str| {
            let digits = text.strip_prefix(Self::PREFIX).and_then(|rest| Some(rest.rsplit_once('-')?.1));
            digits.is_some_and(|digits| digits.len() == Self::DIGITS && digits.bytes().all(|d| d.is_ascii_hexdigit()))
        };
        if let Some(id) = job.to_str().filter(is_id) {
            return Self(id.to_owned());
        }
        let path = std::path::absolute(followed(job)).unwrap_or_else(|_| job.into());
        let path = resolve(&path).unwrap_or(path);
        let folder = if is_work_folder(&path) { path } else { work_folder_of(&path) };
        let name = folder.file_stem().unwrap_or_default().to_string_lossy();
        // Safe to paste into a shell or a URL.
        let name: String =
            name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' }).collect();
        let hash = sha256_hex(&[folder.as_os_str().as_encoded_bytes()]);
        Self(format!("{}{name}-{}", Self::PREFIX, &hash[..Self::DIGITS]))
    }
}

impl std::fmt::Display for JobId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A job to start.
pub(crate) struct Submission {
    pub input: PathBuf,
    pub output: PathBuf,
    pub options: Options,
    pub task_queue: String,
    /// The most chunks that are queued or running at once.
    pub parallel: usize,
    /// How long a worker may be silent before its chunk goes to another.
    pub worker_timeout_seconds: u64,
    /// Tells this submission from others for the same output, for [`Cluster::has`].
    pub mark: Option<String>,
}

/// The jobs of a namespace.
pub(crate) struct Cluster {
    server: Server,
    runtime: Runtime,
    cancel: Cancel,
}

impl Cluster {
    /// `cancel` interrupts this process's calls, and leaves the jobs alone.
    pub fn connect(settings: &Settings, cancel: &Cancel) -> Result<Self> {
        let runtime = runtime()?;
        let server = runtime.block_on(unless_cancelled(cancel, Server::connect(settings)))?;
        Ok(Self { server, runtime, cancel: cancel.clone() })
    }

    /// Plans a job and starts its workflow. Chunks that an earlier run made are kept. From here on, the
    /// whole process refuses inputs that name other files.
    pub fn submit(&self, submission: &Submission, observer: Observer<'_>) -> Result<(JobId, PlannedJob)> {
        let Submission { input, output, options, task_queue, parallel, worker_timeout_seconds, mark } = submission;
        check_no_paths(&options.encoder_options)?;
        // As in a worker, so that a playlist is refused at once.
        crate::media::forbid_references();
        let id = JobId::find(output);
        let taken = || {
            let advice = format!("`upframe submit --follow {id}` follows it, and --cancel stops it");
            error!(Output, "a job is already making {}; {advice}", output.display())
        };
        // Planning must not change the folder under the workers.
        if self.wait(self.describe(&id))?.is_some_and(|job| is_running(&job)) {
            return Err(taken());
        }
        let job = steps::plan(input, output, options, &self.cancel, observer)?;
        let input = JobInput {
            version: VERSION,
            folder: Name::new(&job.folder),
            parallel: *parallel,
            worker_timeout_seconds: *worker_timeout_seconds,
            repairs: 0,
            began_unix_ms: None,
            status: Status { chunks: job.chunks, total_frames: total_frames(&job)?, ..Status::default() },
        };
        let mut options = WorkflowStartOptions::new(task_queue, id.to_string()).build();
        if let Some(mark) = mark {
            options.memo.get_or_insert_default().insert(MARK, mark.clone());
        }
        self.wait(async {
            self.server.client.start_workflow(JobWorkflow::run, input, options).await.map_err(|cause| match cause {
                WorkflowStartError::AlreadyStarted { .. } => taken(),
                cause => self.server.error(&cause),
            })
        })?;
        Ok((id, job))
    }

    /// Whether the job that was submitted with this mark is running or complete.
    pub fn has(&self, id: &JobId, mark: &str) -> Result<bool> {
        Ok(self.wait(self.describe(id))?.is_some_and(|job| {
            let is_marked = job.memo().get::<String>(MARK).is_ok_and(|found| found.as_deref() == Some(mark));
            is_marked && (is_running(&job) || job.status() == WorkflowExecutionStatus::Completed)
        }))
    }

    /// Reports a job's progress until it ends, through any outage of the server, and fails if it does.
    pub fn follow(&self, id: &JobId, observer: Observer<'_>) -> Result<()> {
        let mut watcher = Watcher::new(observer);
        let followed = self.wait(async {
            let mut outage = Outage::default();
            loop {
                match self.look(id, &mut watcher).await {
                    Ok(Some(ending)) => return ending,
                    Ok(None) => outage.note(&self.server, None),
                    Err(WorkflowGetResultError::Rpc(status)) if is_passing(&status) => {
                        outage.note(&self.server, Some(&status))
                    }
                    Err(WorkflowGetResultError::NotFound(_)) => return Err(self.unknown(id)),
                    Err(cause) => return Err(self.server.error(&cause)),
                }
                tokio::time::sleep(POLL).await;
            }
        });
        followed.map_err(|error| match error.kind() {
            ErrorKind::Cancelled => {
                error!(Cancelled, "{error}. The job goes on; `upframe submit --cancel {id}` stops it")
            }
            _ => error,
        })
    }

    /// Reports on a job once. Gives its ending, if it has ended.
    async fn look(&self, id: &JobId, watcher: &mut Watcher<'_>) -> Result<Option<Result<()>>, WorkflowGetResultError> {
        let job = self.handle(id).describe(Default::default()).await?;
        if is_running(&job) {
            watcher.running(&job);
            return Ok(None);
        }
        let advice = "Finished chunks are kept; submit it again to resume";
        Ok(Some(match self.handle(id).get_result(Default::default()).await {
            Ok(finished) => {
                watcher.finished(&job, &finished);
                Ok(())
            }
            Err(WorkflowGetResultError::Failed(cause)) => Err(error!(Output, "{}", cause.failure().message)),
            Err(WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. }) => {
                Err(error!(Output, "the job was cancelled. {advice}"))
            }
            Err(cause) => return Err(cause),
        }))
    }

    /// Stops a job, and waits for its workers to let go of it.
    pub fn stop(&self, id: &JobId) -> Result<()> {
        self.wait(async {
            let Some(mut job) = self.describe(id).await? else { return Err(self.unknown(id)) };
            let (handle, began) = (self.handle(id), Instant::now());
            let was_running = is_running(&job);
            while is_running(&job) {
                // Only a worker can act on the request to cancel, and there may be none.
                let asked = match began.elapsed() < CANCEL_TIMEOUT {
                    true => handle.cancel(Default::default()).await,
                    false => handle.terminate(Default::default()).await,
                };
                match asked {
                    Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => tokio::time::sleep(POLL).await,
                    Err(cause) => return Err(self.server.error(&cause)),
                }
                job = self.describe(id).await?.ok_or_else(|| self.unknown(id))?;
            }
            match was_running && job.status() != WorkflowExecutionStatus::Completed {
                true => log::info!("{id} is cancelled. Finished chunks are kept; submit it again to resume"),
                false => log::info!("{id} has already ended"),
            }
            Ok(())
        })
    }

    async fn describe(&self, id: &JobId) -> Result<Option<Description>> {
        match self.handle(id).describe(Default::default()).await {
            Ok(job) => Ok(Some(job)),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(cause) => Err(self.server.error(&cause)),
        }
    }

    fn handle(&self, id: &JobId) -> WorkflowHandle<Client, JobWorkflow> {
        self.server.client.get_workflow_handle(id.to_string())
    }

    fn unknown(&self, id: &JobId) -> Error {
        error!(Usage, "{} has no job {id}; give the output or the ID that `upframe submit` printed", self.server)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(unless_cancelled(&self.cancel, work))
    }
}

fn is_running(job: &Description) -> bool {
    matches!(
        job.status(),
        WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew | WorkflowExecutionStatus::Paused
    )
}

fn total_frames(job: &PlannedJob) -> Result<u64> {
    let Some(manifest) = WorkFolder::manifest(&job.folder)? else {
        bail!(Output, "{} has been removed", job.folder.display())
    };
    let input = manifest.spec.open(&job.input, &job.output)?;
    Ok(Setup::new(input, manifest.spec, Models::default())?.output_frames(manifest.source_frames))
}

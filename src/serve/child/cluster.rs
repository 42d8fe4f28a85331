//! Handing a job to the Temporal cluster, and following it there.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};

use crate::api::{Cancel, ErrorKind, Options};
use crate::error::Result;
use crate::events;
use crate::job::distributed::cluster::client::{
    Cluster, DEFAULT_PARALLEL, DEFAULT_WORKER_TIMEOUT_SECONDS, JobId, Submission,
};
use crate::job::distributed::cluster::connection::Settings;
use crate::job::hosted::Work;
use crate::job::report::Event;

pub(crate) struct Handover {
    pub settings: Settings,
    pub task_queue: String,
}

impl Handover {
    /// Gives the output's frames. Cancelling leaves the job running there, and the same mark finds it again.
    pub(super) fn convert(
        &self,
        Work { input, options, cancel, observer }: Work<'_>,
        output: &Path,
        mark: &str,
    ) -> Result<u64> {
        // After a reboot, Temporal may come up later than this server.
        let pauses = ConstantBuilder::new().with_delay(Duration::from_secs(1)).without_max_times();
        let mut has_warned = false;
        let cluster = (|| Cluster::connect(&self.settings, cancel))
            .retry(pauses)
            .when(|error| error.kind() == ErrorKind::Output)
            .notify(|error, _| {
                if !std::mem::replace(&mut has_warned, true) {
                    events::warn!("{error}. The job waits for it");
                }
            })
            .call()?;
        let id = JobId::find(output);
        if !cluster.has(&id, mark)? {
            let submission = Submission {
                input: input.into(),
                output: output.into(),
                options: Options { encoders: None, ..options.clone() },
                task_queue: self.task_queue.clone(),
                parallel: DEFAULT_PARALLEL,
                worker_timeout_seconds: DEFAULT_WORKER_TIMEOUT_SECONDS,
                mark: Some(mark.into()),
            };
            cluster.submit(&submission, observer)?;
            log::info!("handed to the cluster as {id}");
        }
        let frames = Cell::new(0);
        cluster.follow(&id, &|event| {
            if let Event::Done { summary, .. } = event {
                frames.set(summary.frames);
            }
            observer(event);
        })?;
        Ok(frames.get())
    }

    pub(super) fn withdraw(&self, output: &Path, mark: &str, cancel: &Cancel) -> Result<()> {
        let (cluster, id) = (Cluster::connect(&self.settings, cancel)?, JobId::find(output));
        if cluster.has(&id, mark)? { cluster.stop(&id) } else { Ok(()) }
    }
}

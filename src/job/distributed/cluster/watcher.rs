//! Turns the server's descriptions of a job into the events of a local one.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use temporalio_client::WorkflowExecutionDescription as Description;
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use temporalio_common::protos::temporal::api::workflow::v1::PendingActivityInfo;

use super::messages::{Finished, Made, STATUS, Status};
use crate::events;
use crate::job::report::{Event, Observer, Progress, Summary};
use crate::pipeline::Tally;

/// The speed is taken over this time.
const WINDOW: Duration = Duration::from_secs(30);
/// The user is told when no worker has had the job for this long.
const LONG_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Watcher<'a> {
    observer: Observer<'a>,
    /// Recent counts of the frames that the workers have made themselves.
    samples: VecDeque<(Instant, u64)>,
    /// The failures that the user has been told of. A full disk fails every chunk alike.
    told: HashSet<String>,
    /// Since when no worker has had the job, unless the user has been told.
    idle_since: Option<Instant>,
    joining: bool,
}

impl<'a> Watcher<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        let idle_since = Some(Instant::now());
        Self { observer, samples: VecDeque::new(), told: HashSet::new(), idle_since, joining: false }
    }

    pub fn running(&mut self, job: &Description) {
        let steps = &job.raw().pending_activities;
        steps.iter().for_each(|step| self.tell_of_failure(step));
        let started: Vec<_> = steps.iter().filter(|step| step.state() == PendingActivityState::Started).collect();
        if !started.is_empty() {
            self.idle_since = Some(Instant::now());
        } else if self.idle_since.take_if(|since| since.elapsed() > LONG_WAIT).is_some() {
            log::info!("waiting for a free `upframe worker` on task queue {}", job.task_queue());
        }

        let Ok(Some(status)) = job.memo().get::<Status>(STATUS) else { return };
        let joining = status.finished_chunks >= status.chunks;
        if std::mem::replace(&mut self.joining, joining) && joining {
            return;
        }
        let frames = status.made.frames + started.into_iter().filter_map(heartbeat_frames).sum::<u64>();
        let fps = self.speed(frames.saturating_sub(status.made.resumed_frames));
        (self.observer)(Event::Progress(Progress {
            frames,
            total_frames: Some(status.total_frames.max(frames)),
            fps,
            compiling: false,
        }));
        if joining {
            (self.observer)(Event::Join);
        }
    }

    pub fn finished(&mut self, job: &Description, finished: &Finished) {
        let Made { frames, resumed_frames, damaged } = finished.made;
        if damaged {
            events::warn!(
                "the input has damaged packets, so frames may be spoilt or missing; the workers' logs say where"
            );
        }
        if !self.joining {
            let fps = self.speed(frames.saturating_sub(resumed_frames));
            (self.observer)(Event::Progress(Progress { frames, total_frames: Some(frames), fps, compiling: false }));
            (self.observer)(Event::Join);
        }
        let began = SystemTime::UNIX_EPOCH + Duration::from_millis(finished.began_unix_ms);
        let elapsed = job.close_time().and_then(|end| end.duration_since(began).ok()).unwrap_or_default();
        let summary = Summary { frames, resumed_frames, elapsed, ..Summary::default() };
        let output = finished.output.path();
        (self.observer)(Event::Done { output, summary: &summary, tally: &Tally::default(), target: None });
    }

    fn tell_of_failure(&mut self, step: &PendingActivityInfo) {
        if let Some(failure) = &step.last_failure
            && self.told.insert(failure.message.clone())
        {
            events::warn!("{} is being tried again after: {}", step.activity_id, failure.message);
        }
    }

    fn speed(&mut self, frames: u64) -> f64 {
        self.samples.retain(|(time, _)| time.elapsed() < WINDOW);
        let oldest = self.samples.front().copied();
        self.samples.push_back((Instant::now(), frames));
        oldest.map_or(0.0, |(then, before)| frames.saturating_sub(before) as f64 / then.elapsed().as_secs_f64())
    }
}

/// The frames that a running chunk has come to.
fn heartbeat_frames(step: &PendingActivityInfo) -> Option<u64> {
    serde_json::from_slice(&step.heartbeat_details.as_ref()?.payloads.first()?.data).ok()
}

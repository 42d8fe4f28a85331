//! The queue's state, and the one way in which a job's state changes.

use std::collections::HashMap;
use std::sync::Arc;

use log::Level;
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::broadcast::Receiver;

use super::notices::{Notice, Notices};
use crate::serve::database::{Database, Outlast};
use crate::serve::failure::Result;
use crate::serve::metrics::Metrics;
use crate::serve::record::{Job, Phase, Record, State};
use crate::serve::tree::Tree;
use crate::serve::webhook::Webhook;
use crate::serve::{journal, store};

pub(in crate::serve) struct Queue {
    pub tree: Tree,
    pub database: Arc<Database>,
    pub metrics: Metrics,
    pub notices: Notices,
    /// The most jobs that have not ended.
    pub limit: u32,
    pub has_cluster: bool,
    webhook: Option<Webhook>,
    live: Mutex<Live>,
    /// Told of every change of state, and of closing.
    pub(super) changed: Condvar,
}

#[derive(Default)]
pub(super) struct Live {
    /// The running jobs that have been asked to stop, each with the state that it is to get.
    pub stopping: HashMap<i64, State>,
    pub is_closing: bool,
}

pub(super) type Locked<'a> = MutexGuard<'a, Live>;

impl Queue {
    pub fn new(tree: Tree, database: Arc<Database>, webhook: Option<Webhook>, limit: u32, has_cluster: bool) -> Self {
        let (metrics, notices) = (Metrics::new(), Notices::new());
        // A series that appears only with its first event has no rate.
        for state in State::ALL.into_iter().filter(|state| state.has_ended()) {
            metrics.ended.get_or_create(&[("state", state.name())]).inc_by(0);
        }
        Self {
            tree,
            database,
            metrics,
            notices,
            limit,
            has_cluster,
            webhook,
            live: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        self.live.lock()
    }

    pub fn get(&self, id: i64) -> Result<Record> {
        self.database.read(|connection| store::get(connection, id))
    }

    /// A job as it is, and all that happens from then on.
    pub fn follow(&self, id: i64) -> Result<(Record, Receiver<Notice>)> {
        let _locked = self.lock();
        Ok((self.get(id)?, self.notices.subscribe()))
    }

    /// Stops the running jobs, which stay queued, and starts no more.
    pub fn close(&self) {
        self.lock().is_closing = true;
        self.changed.notify_all();
    }

    pub fn is_closing(&self) -> bool {
        self.lock().is_closing
    }

    /// Saves a job in a new state. The webhook's message is part of the same transaction.
    pub(super) fn enter(&self, _: &Locked<'_>, record: &mut Record, state: State, outlast: Outlast) -> Result<()> {
        let job = &mut record.job;
        (job.state, job.fps, job.remaining_seconds) = (state, None, None);
        job.phase = (state == State::Running).then_some(Phase::Starting);
        job.ended_at = state.has_ended().then(journal::now);
        let webhook = self.webhook.as_ref().filter(|_| state.has_ended());
        self.database.write(outlast, |transaction| {
            store::update(transaction, record)?;
            webhook.map_or(Ok(()), |_| Webhook::enqueue(transaction, &record.job))
        })?;
        webhook.inspect(|webhook| webhook.wake());
        self.announce(record);
        Ok(())
    }

    pub(super) fn announce(&self, record: &Record) {
        let Job { id, state, input, output, error, frames, started_at, ended_at, .. } = &record.job;
        if state.has_ended() {
            self.metrics.ended.get_or_create(&[("state", state.name())]).inc();
        }
        if let (State::Done, Some(start), Some(end)) = (state, started_at, ended_at) {
            self.metrics.job_seconds.observe(end - start);
        }
        let fields =
            json!({ "id": id, "state": state, "input": input, "output": output, "frames": frames, "error": error });
        match error {
            Some(error) => journal::write(Level::Warn, "job", fields, format_args!("job {id} failed: {error}")),
            None => journal::write(
                Level::Info,
                "job",
                fields,
                format_args!("job {id} is {}: {input} -> {output}", state.name()),
            ),
        }
        Notice::of(record).for_each(|notice| self.notices.send(notice));
        self.changed.notify_all();
    }
}

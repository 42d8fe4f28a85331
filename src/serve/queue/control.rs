//! What users do to a job that is in the queue.

use serde_json::json;

use super::notices::{Audience, Notice};
use super::shared::Queue;
use crate::job::hosted;
use crate::serve::child::helper::Helper;
use crate::serve::child::protocol::Task;
use crate::serve::database::Outlast;
use crate::serve::failure::{Failure, Kind, Result, require};
use crate::serve::record::{Job, Record, State};
use crate::serve::tree::check_work_folder;
use crate::serve::{journal, names, store};

fn wrong_state(job: &Job, verb: &str) -> Failure {
    Kind::Conflict.because(format_args!("job {} is {}, so it cannot be {verb}", job.id, job.state.name()))
}

impl Queue {
    /// Pauses or cancels a job, and waits until it has stopped.
    pub fn stop(&self, id: i64, state: State) -> Result<Job> {
        let mut locked = self.lock();
        let mut record = self.get(id)?;
        while record.job.state == State::Running {
            locked.stopping.insert(id, state);
            self.changed.wait(&mut locked);
            record = self.get(id)?;
        }
        if record.job.state != state {
            if record.job.state.has_ended() {
                return Err(wrong_state(&record.job, &state.name()));
            }
            self.enter(&locked, &mut record, state, Outlast::PowerCut)?;
        }
        drop(locked);
        if self.has_cluster && record.job.attempts > 0 {
            let task = Task::Withdraw { output: record.job.output.clone(), mark: record.mark };
            let still_running = |failure: Failure| {
                failure.kind.because(format_args!("job {id} may still be running on the cluster; ask again. {failure}"))
            };
            Helper::new().ask::<()>(task, &|| self.is_closing()).map_err(still_running)?;
        }
        Ok(record.job)
    }

    pub fn resume(&self, id: i64) -> Result<Job> {
        let (locked, mut record) = (self.lock(), self.get(id)?);
        match record.job.state {
            State::Paused => self.enter(&locked, &mut record, State::Queued, Outlast::PowerCut)?,
            State::Queued | State::Running => {}
            State::Done | State::Failed | State::Cancelled => return Err(wrong_state(&record.job, "resumed")),
        }
        Ok(record.job)
    }

    pub fn retry(&self, id: i64) -> Result<Job> {
        let (locked, mut record) = (self.lock(), self.get(id)?);
        if !matches!(record.job.state, State::Failed | State::Cancelled) {
            return Err(wrong_state(&record.job, "retried"));
        }
        self.check_room(&record.claim)?;
        (record.job.error, record.job.warnings, record.crashes, record.interruptions) = Default::default();
        self.enter(&locked, &mut record, State::Queued, Outlast::PowerCut)?;
        Ok(record.job)
    }

    pub fn set_priority(&self, id: i64, priority: i8) -> Result<Job> {
        let (_locked, mut record) = (self.lock(), self.get(id)?);
        record.job.priority = priority;
        self.database.write(Outlast::PowerCut, |transaction| store::update(transaction, &record))?;
        self.notices.send(Notice::state(&record.job, Audience::Both));
        Ok(record.job)
    }

    /// Forgets a job that has ended, and deletes the chunks that it left.
    pub fn remove(&self, id: i64) -> Result<()> {
        self.forget(id, Outlast::PowerCut)
    }

    pub fn remove_ended_before(&self, time: f64) -> Result<()> {
        for id in self.database.read(|connection| store::ended_before(connection, time))? {
            self.forget(id, Outlast::Kill).unwrap_or_else(journal::warn);
        }
        Ok(())
    }

    fn forget(&self, id: i64, outlast: Outlast) -> Result<()> {
        let (_locked, record) = (self.lock(), self.get(id)?);
        require!(record.job.state.has_ended(), Conflict, "job {id} is {}; cancel it first", record.job.state.name());
        let (is_superseded, heir) = self.database.read(|connection| {
            Ok((store::is_superseded(connection, &record)?, store::claiming(connection, &record.claim)?))
        })?;
        let has_chunks = record.has_chunks && record.job.state != State::Done && !is_superseded;
        // An unfinished job with the same output can use the chunks, so they become its own.
        let heir = heir.filter(|_| has_chunks).map(|heir| Record { has_chunks, ..heir });
        if has_chunks
            && heir.is_none()
            && let Ok(output) = self.tree.admit(&names::decode(&record.job.output))
            && check_work_folder(&output).is_ok()
        {
            hosted::discard_work(&output.real)?;
        }
        self.database.write(outlast, |transaction| {
            heir.iter().try_for_each(|heir| store::update(transaction, heir))?;
            store::remove(transaction, id)
        })?;
        self.notices.send(Notice::new(id, Audience::Queue, &json!({ "event": "removed", "id": id })));
        Ok(())
    }
}

//! Taking jobs from the queue, and running them one after another in a warm child.

use std::time::{Duration, Instant};

use log::Level;
use serde_json::{Value, json};

use super::notices::{Audience, Notice};
use super::shared::{Locked, Queue};
use crate::job::hosted;
use crate::serve::child::process::{Caller, Fault, Slot};
use crate::serve::child::protocol::{Subject, Task};
use crate::serve::database::Outlast;
use crate::serve::failure::{Failure, Kind, Result};
use crate::serve::record::{Phase, Record, State};
use crate::serve::{journal, names, store};

/// A job fails once its process has died this often, or the server has under it, with no chunk saved in between.
const MOST_CRASHES: u32 = 3;
const MOST_INTERRUPTIONS: u32 = 20;
const MOST_WARNINGS: usize = 20;
const GRACE: Duration = Duration::from_millis(1500);
/// Between tries of a database or of devices that have failed.
const PAUSE: Duration = Duration::from_secs(5);

impl Queue {
    /// Queues the jobs that the last server was running when it was killed.
    pub fn recover(&self) -> Result<()> {
        let locked = self.lock();
        for mut record in
            self.database.read(|connection| store::page(connection, Some(State::Running), i64::MAX, u32::MAX))?
        {
            record.interruptions += 1;
            // The job itself may be what takes the machine down.
            let is_suspect = record.interruptions >= MOST_INTERRUPTIONS;
            let message = format_args!("the server was killed {MOST_INTERRUPTIONS} times while it ran this job");
            record.job.error = is_suspect.then(|| Kind::Internal.because(message));
            self.enter(
                &locked,
                &mut record,
                if is_suspect { State::Failed } else { State::Queued },
                Outlast::PowerCut,
            )?;
        }
        Ok(())
    }

    /// Starts a child and opens its devices. Gives their names.
    pub fn warm_up(&self, slot: &mut Slot) -> Result<Vec<String>> {
        let on_event = &mut |event: Value| {
            event["message"].as_str().filter(|_| event["event"] == "warning").into_iter().for_each(journal::warn)
        };
        Ok(slot.run(Task::Open, Caller { wants_to_stop: &|| self.is_closing(), grace: Duration::ZERO, on_event })?)
    }

    /// Runs jobs until the queue closes. While its devices cannot be opened it takes none, so that they do not all fail.
    pub fn run_jobs(&self, mut slot: Slot) {
        while !self.is_closing() {
            let mut step = || {
                if !slot.is_alive() {
                    self.warm_up(&mut slot)?;
                }
                self.take(&mut slot)?.into_iter().for_each(|record| self.run(&mut slot, record));
                Ok(())
            };
            if let Err(failure) = step() {
                self.pause_after(&failure, &mut self.lock());
            }
        }
    }

    fn pause_after(&self, failure: &Failure, locked: &mut Locked<'_>) {
        if !locked.is_closing {
            journal::warn(format_args!("{failure}. Trying again in {} s", PAUSE.as_secs()));
            self.changed.wait_while_until(locked, |live| !live.is_closing, Instant::now() + PAUSE);
        }
    }

    /// Waits for a job. `None` if the queue closes, or the child has died meanwhile.
    fn take(&self, slot: &mut Slot) -> Result<Option<Record>> {
        let mut locked = self.lock();
        while !locked.is_closing && slot.is_alive() {
            if let Some(mut record) = self.database.read(store::next)? {
                record.job.attempts += 1;
                record.job.started_at.get_or_insert_with(journal::now);
                self.enter(&locked, &mut record, State::Running, Outlast::Kill)?;
                return Ok(Some(record));
            }
            self.changed.wait(&mut locked);
        }
        Ok(None)
    }

    fn run(&self, slot: &mut Slot, Record { job, mark, claim, .. }: Record) {
        let (id, subject) = (job.id, Subject { input: job.input, options: job.options });
        let is_folder = self.tree.0.path().join(names::decode(&subject.input)).is_dir();
        // Where outputs cannot be marked it makes them all again, so what it saves is no sign of progress.
        let may_repeat = is_folder && subject.options.read(&self.tree).is_ok_and(|options| options.overwrite);
        let wants_to_stop = &|| {
            let locked = self.lock();
            locked.is_closing || locked.stopping.contains_key(&id)
        };
        let mut done = None;
        let on_event = &mut |event: Value| match event["event"].as_str() {
            // It is told only once the job's state says so too.
            Some("done") if !is_folder => done = Some(event),
            _ => self.note(id, &event, may_repeat).unwrap_or_else(journal::warn),
        };
        let outcome = slot
            .run(Task::Convert { subject, output: job.output, mark }, Caller { wants_to_stop, grace: GRACE, on_event });
        let outcome = outcome.map_err(|fault| match fault {
            Fault::Failed(failure) if failure.kind == Kind::DeviceLost => (failure, true),
            Fault::Failed(failure) => (failure, false),
            Fault::Died(_) => (fault.into(), true),
        });
        let mut locked = self.lock();
        while let Err(failure) = self.conclude(&locked, id, &outcome, done.as_ref()) {
            if locked.is_closing {
                return journal::warn(failure);
            }
            self.pause_after(&failure, &mut locked);
        }
        locked.stopping.remove(&id);
        drop(locked);
        if outcome.is_ok() {
            let sync = || Ok(self.database.sync()?);
            hosted::remove_receipt(&names::decode(&claim), sync).unwrap_or_else(journal::warn);
        }
    }

    /// The outcome is the output's frames, or a failure and whether it was a crash.
    fn conclude(
        &self,
        locked: &Locked<'_>,
        id: i64,
        outcome: &std::result::Result<u64, (Failure, bool)>,
        done: Option<&Value>,
    ) -> Result<()> {
        let mut record = self.get(id)?;
        let (state, outlast) = match (outcome, locked.stopping.get(&id)) {
            (&Ok(frames), _) => {
                self.metrics.frames.inc_by(frames.saturating_sub(record.job.frames));
                (record.job.frames, record.job.total_frames, record.done) = (frames, Some(frames), done.cloned());
                // Were this lost, the output's mark would end the job again.
                (State::Done, Outlast::Kill)
            }
            (Err(_), Some(&wanted)) => (wanted, Outlast::PowerCut),
            (Err(_), None) if locked.is_closing => (State::Queued, Outlast::Kill),
            (Err((failure, is_crash)), None) => {
                record.crashes += u32::from(*is_crash);
                self.metrics.crashes.inc_by(u64::from(*is_crash));
                if *is_crash && record.crashes < MOST_CRASHES {
                    add_warning(&mut record, &format!("{failure}, so the job is started again"));
                    (State::Queued, Outlast::Kill)
                } else {
                    let crashes =
                        if *is_crash { format!("; that was the last of {MOST_CRASHES} tries") } else { String::new() };
                    record.job.error = Some(failure.kind.because(in_own_words(&failure.message) + &crashes));
                    (State::Failed, Outlast::Kill)
                }
            }
        };
        self.enter(locked, &mut record, state, outlast)
    }

    /// Saves what an event says of a running job, and passes it on.
    fn note(&self, id: i64, event: &Value, may_repeat: bool) -> Result<()> {
        let (_locked, mut record) = (self.lock(), self.get(id)?);
        self.notices.send(Notice::new(id, Audience::Job, event));
        let (job, number, message) =
            (&mut record.job, |name: &str| event[name].as_u64(), event["message"].as_str().unwrap_or_default());
        match event["event"].as_str().unwrap_or_default() {
            "download" => job.phase = Some(Phase::Downloading),
            "start" => {
                (job.frames, job.total_frames) = (number("resumed_frames").unwrap_or(0), number("total_frames"));
                job.phase = Some(Phase::Rendering);
            }
            "progress" => {
                let frames = number("frames").unwrap_or(0);
                self.metrics.frames.inc_by(frames.saturating_sub(job.frames));
                (job.frames, job.total_frames) = (frames, number("total_frames"));
                (job.fps, job.remaining_seconds) = (event["fps"].as_f64(), number("remaining_seconds"));
                job.phase = Some(if event["compiling"] == true { Phase::Compiling } else { Phase::Rendering });
            }
            "join" => job.phase = Some(Phase::Joining),
            "chunk" | "done" if may_repeat => record.has_chunks = true,
            "chunk" | "done" => (record.crashes, record.interruptions, record.has_chunks) = (0, 0, true),
            "warning" | "failed" => add_warning(&mut record, message),
            name => {
                let level = name.parse().unwrap_or(Level::Debug);
                journal::write(level, name, json!({ "id": id }), format_args!("job {id}: {message}"));
                return Ok(());
            }
        }
        self.database.write(Outlast::Kill, |transaction| store::update(transaction, &record))?;
        self.notices.send(Notice::state(&record.job, Audience::Queue));
        Ok(())
    }
}

/// Jobs give their advice for the command line.
fn in_own_words(message: &str) -> String {
    message.replace("pass -y", "set the option overwrite").replace("run the same command again", "retry the job")
}

fn add_warning(Record { job, .. }: &mut Record, message: &str) {
    journal::write(Level::Warn, "warning", json!({ "id": job.id }), format_args!("job {}: {message}", job.id));
    if job.warnings.len() < MOST_WARNINGS && !job.warnings.iter().any(|known| known == message) {
        job.warnings.push(message.to_owned());
    }
}

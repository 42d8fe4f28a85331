//! What listeners are told of jobs.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::serve::record::{Job, Record, State};

/// A listener that falls further behind than this is dropped.
const BACKLOG: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::serve) enum Audience {
    /// Those who follow this job.
    Job,
    /// Those who follow the whole queue.
    Queue,
    Both,
}

#[derive(Clone)]
pub(in crate::serve) struct Notice {
    pub id: i64,
    pub audience: Audience,
    pub json: Arc<str>,
    /// Nothing more will be said of the job, unless it is retried.
    pub is_last: bool,
}

impl Notice {
    pub fn new(id: i64, audience: Audience, event: &Value) -> Self {
        Self { id, audience, json: event.to_string().into(), is_last: false }
    }

    pub fn state(job: &Job, audience: Audience) -> Self {
        Self { is_last: job.state.has_ended(), ..Self::new(job.id, audience, &json!({ "event": "state", "job": job })) }
    }

    /// A job's state, after its `done` or `error` event if it has ended with one.
    pub fn of(Record { job, done, .. }: &Record) -> impl Iterator<Item = Self> + use<> {
        let error =
            job.error.as_ref().map(|error| json!({ "event": "error", "kind": error.kind, "message": error.message }));
        let last = if job.state == State::Done { done.clone() } else { error };
        last.map(|event| Self::new(job.id, Audience::Job, &event)).into_iter().chain([Self::state(job, Audience::Both)])
    }
}

pub(in crate::serve) struct Notices(broadcast::Sender<Notice>);

impl Notices {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    pub fn send(&self, notice: Notice) {
        // It fails when nobody listens.
        let _ = self.0.send(notice);
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Notice> {
        self.0.subscribe()
    }
}

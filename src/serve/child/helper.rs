//! A child that answers requests, one at a time, while jobs run in others.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::process::{Caller, Slot};
use super::protocol::Task;
use crate::serve::failure::{Kind, Result, require};

const MOST_WAITING: usize = 32;
/// Long enough to download a large model.
const LONGEST_TASK: Duration = Duration::from_secs(600);
/// The search of a file cannot be interrupted, and is worth finishing.
const GRACE: Duration = Duration::from_secs(5);
/// After this its memory goes back to the jobs.
const LONGEST_IDLE: Duration = Duration::from_secs(600);

pub(in crate::serve) struct Helper {
    /// With when it was last used.
    slot: Mutex<(Slot, Instant)>,
    places: Semaphore,
}

impl Helper {
    pub fn new() -> Self {
        Self { slot: Mutex::new((Slot::default(), Instant::now())), places: Semaphore::new(MOST_WAITING) }
    }

    /// Gives the result and the warnings. The task is dropped as soon as `is_abandoned` gives true.
    pub fn ask<T: DeserializeOwned>(&self, task: Task, is_abandoned: &dyn Fn() -> bool) -> Result<(T, Vec<String>)> {
        let _place = self.places.try_acquire().map_err(|_| Kind::Busy.because("too many previews are waiting"))?;
        let mut guard = loop {
            let guard = self.slot.try_lock_for(Duration::from_millis(50));
            require!(!is_abandoned(), Cancelled, "interrupted");
            if let Some(guard) = guard {
                break guard;
            }
        };
        let (began, mut warnings) = (Instant::now(), Vec::new());
        let caller = Caller {
            wants_to_stop: &|| is_abandoned() || began.elapsed() > LONGEST_TASK,
            grace: GRACE,
            on_event: &mut |event| {
                warnings.extend(event["message"].as_str().filter(|_| event["event"] == "warning").map(String::from))
            },
        };
        let outcome = guard.0.run(task, caller);
        guard.1 = Instant::now();
        require!(
            outcome.is_ok() || began.elapsed() <= LONGEST_TASK,
            Busy,
            "it was not ready in {} s",
            LONGEST_TASK.as_secs()
        );
        Ok((outcome?, warnings))
    }

    pub fn retire_if_idle(&self) {
        if let Some(mut guard) = self.slot.try_lock().filter(|guard| guard.1.elapsed() > LONGEST_IDLE) {
            guard.0 = Slot::default();
        }
    }
}

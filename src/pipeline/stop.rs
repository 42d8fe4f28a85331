//! How one thread's failure ends the others, with its own error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flume::{Receiver, RecvTimeoutError, SendTimeoutError, Sender};

use super::cancel::Cancel;
use crate::error::{Error, ErrorKind, Result, error};

/// How often a blocked thread looks whether it should stop.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Shared by the threads of one run. The first failure is the cause; later ones only follow from it.
#[derive(Clone)]
pub(crate) struct Stop {
    cancel: Cancel,
    cause: Arc<OnceLock<Error>>,
}

impl Stop {
    pub fn new(cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), cause: Arc::default() }
    }

    /// Stops the run, and gives the cause: this error, unless another came first.
    pub fn fail(&self, error: Error) -> Error {
        // Cancelling reads the same whichever stage noticed it.
        let cancelled = self.cancel.check().err().filter(|_| error.kind() == ErrorKind::Cancelled);
        self.cause.get_or_init(|| cancelled.unwrap_or(error)).clone()
    }

    /// Whether the two belong to one run.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cause, &other.cause)
    }

    pub fn check(&self) -> Result<()> {
        match self.cause.get() {
            Some(cause) => Err(cause.clone()),
            None => self.cancel.check(),
        }
    }

    /// Does one thread's work. If it fails or panics, the run stops.
    pub fn guard<T>(&self, stage: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catching(stage, work).map_err(|error| self.fail(error))
    }

    /// Waits for room. A receiver only goes away when the run has stopped, or is about to.
    pub fn send<T>(&self, sender: &Sender<T>, mut message: T) -> Result<()> {
        loop {
            self.check()?;
            match sender.send_timeout(message, POLL_INTERVAL) {
                Ok(()) => return Ok(()),
                Err(SendTimeoutError::Timeout(unsent)) => message = unsent,
                Err(SendTimeoutError::Disconnected(_)) => return self.check().and(Err(vanished())),
            }
        }
    }

    /// Waits for a message. Every sender ends with a last message or by stopping the run.
    pub(super) fn receive<T>(&self, receiver: &Receiver<T>) -> Result<T> {
        loop {
            self.check()?;
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.check().and(Err(vanished())),
            }
        }
    }
}

fn vanished() -> Error {
    error!(Internal, "a thread of the pipeline ended without a reason; please report this")
}

/// Turns a panic into an error.
pub(crate) fn catching<T>(stage: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(error!(Internal, "a fault in upframe's {stage}: {}; please report this", text.unwrap_or("no message")))
    })
}

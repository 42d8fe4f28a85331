//! Saves a batch's outputs in the background, reports how each file ended, and sums them up.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::events;
use crate::job::report::{Event, Observer, Summary};
use crate::job::session::{Record, Save};

/// Outputs that are saved at once; a picture waits in memory meanwhile.
const MOST_SAVERS: usize = 8;

pub(super) struct Ledger<'a> {
    observer: Observer<'a>,
    /// Each input, with the thread that saves its output.
    saving: VecDeque<(PathBuf, JoinHandle<Result<Record>>)>,
    savers: usize,
    sum: Summary,
    failures: usize,
    /// The failures that were the options' fault.
    misuses: usize,
    /// After this it is no use going on.
    fatal: Option<Error>,
}

impl<'a> Ledger<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        let savers = thread::available_parallelism().map_or(1, usize::from).clamp(2, MOST_SAVERS);
        Self {
            observer,
            saving: VecDeque::new(),
            savers,
            sum: Summary::default(),
            failures: 0,
            misuses: 0,
            fatal: None,
        }
    }

    /// Takes what was made of a file, and waits until there is a saver for another.
    pub fn take(&mut self, input: &Path, made: Result<(Record, Option<Save>)>) -> Result<()> {
        match made {
            Ok((record, Some(save))) => {
                let thread = thread::spawn(events::inherit(move || record.saved(save)));
                self.saving.push_back((input.to_owned(), thread));
            }
            made => self.enter(input, made.map(|(record, _)| record)),
        }
        self.settle(self.savers - 1)
    }

    /// Reports the outputs that have been saved, in order, waiting until no more than `most` are left.
    pub fn settle(&mut self, most: usize) -> Result<()> {
        while self.saving.front().is_some_and(|(_, thread)| self.saving.len() > most || thread.is_finished())
            && let Some((input, thread)) = self.saving.pop_front()
        {
            self.enter(&input, thread.join().unwrap_or_else(|_| Err(error!(Internal, "saving the output failed"))));
        }
        self.fatal.clone().map_or(Ok(()), Err)
    }

    fn enter(&mut self, input: &Path, outcome: Result<Record>) {
        match outcome.map(|record| record.conclude(self.observer)) {
            Ok(summary) => {
                self.sum.frames += summary.frames;
                self.sum.resumed_frames += summary.resumed_frames;
                self.sum.reused_frames += summary.reused_frames;
            }
            // An interrupted join comes last, and has the advice on resuming.
            Err(error) if spoils_every_file(&error) => self.fatal = Some(error),
            Err(error) => {
                self.failures += 1;
                self.misuses += usize::from(error.kind() == ErrorKind::Usage);
                let named = error.to_string().contains(&*input.to_string_lossy());
                let error = if named { error } else { error.within(input.display()) };
                (self.observer)(Event::Failed { input, error: &error });
            }
        }
    }

    /// The sum over all `count` files, unless any failed. `what` names them.
    pub fn total(&self, count: usize, what: &str) -> Result<Summary> {
        let Self { failures, misuses, .. } = *self;
        ensure!(misuses == 0 || misuses < count, Usage, "the options suit none of the {count} {what}");
        ensure!(failures == 0, Input, "{failures} of the {count} {what} failed");
        Ok(self.sum.clone())
    }
}

impl Drop for Ledger<'_> {
    /// No saver outlives the job, even if the observer has panicked.
    fn drop(&mut self) {
        self.saving.drain(..).for_each(|(_, thread)| drop(thread.join()));
    }
}

fn spoils_every_file(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Model | ErrorKind::Gpu | ErrorKind::DeviceLost)
}

//! Compiled engines, which share one memory budget on each device.

use std::sync::Arc;

use super::executor::Recipe;
use super::workers::Workers;
use crate::error::{ErrorKind, Result};
use crate::events::SharedWarnings;

/// Beside other engines, a new one starts only with at least one part in this many of the budget. With less,
/// its tiles would be slow for the whole job.
const LEAST_SHARE: u64 = 4;

/// A stream's hold on an engine. With `workers` taken out, the engine stays until another needs its memory.
pub(super) struct Lease {
    pub workers: Option<Arc<Workers>>,
    _claim: Arc<()>,
}

struct Entry {
    workers: Arc<Workers>,
    /// Cloned into each lease.
    claim: Arc<()>,
    warnings: SharedWarnings,
}

impl Entry {
    fn lease(&mut self) -> Lease {
        self.warnings.deliver();
        Lease { workers: Some(self.workers.clone()), _claim: self.claim.clone() }
    }
}

pub(super) struct EngineCache {
    /// Bytes on each device.
    budget: Option<u64>,
    entries: Vec<Entry>,
}

impl EngineCache {
    pub fn new(budget: Option<u64>) -> Self {
        Self { budget, entries: Vec::new() }
    }

    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.workers.engine.device_bytes()).sum()
    }

    /// One line on the kernels and tiles of the newest engine.
    pub fn describe(&self) -> Option<String> {
        self.entries.last().map(|entry| entry.workers.engine.describe())
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// Stops counting the engines of these models. Their streams keep them until they end.
    pub fn forget_others_of(&mut self, recipe: &Recipe) {
        self.entries.retain(|entry| entry.workers.recipe == *recipe || entry.workers.recipe.models != recipe.models);
    }

    /// Finds the recipe's engine, or compiles it within the bytes that are left. `None` if engines that are
    /// in use leave too few. `failed_with` is the most bytes that have proved too few for this recipe.
    pub fn lease(
        &mut self,
        recipe: &Recipe,
        failed_with: &mut u64,
        compile: impl Fn(Option<u64>) -> Result<Workers>,
    ) -> Result<Option<Lease>> {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.workers.recipe == *recipe) {
            return Ok(Some(entry.lease()));
        }
        // Unclaimed engines go first, so that tiles, and so frames, do not depend on what ran earlier.
        self.entries.retain(|entry| Arc::strong_count(&entry.claim) > 1);
        loop {
            let left = self.budget.map(|budget| budget.saturating_sub(self.bytes()));
            let is_alone = left == self.budget;
            if is_alone || left >= self.budget.map(|budget| (budget / LEAST_SHARE).max(*failed_with + 1)) {
                match SharedWarnings::record(|| compile(left)) {
                    Ok((workers, warnings)) => {
                        let mut entry = Entry { workers: Arc::new(workers), claim: Arc::default(), warnings };
                        let lease = entry.lease();
                        self.entries.push(entry);
                        return Ok(Some(lease));
                    }
                    Err(error) if error.kind() == ErrorKind::OutOfMemory && !is_alone => {
                        *failed_with = left.unwrap_or(0);
                    }
                    Err(error) => return Err(error),
                }
            }
            let paused = self.entries.iter().position(|entry| Arc::strong_count(&entry.workers) == 1);
            let Some(paused) = paused else { return Ok(None) };
            self.entries.remove(paused);
        }
    }
}

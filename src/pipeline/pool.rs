//! Open devices that any number of streams and jobs share, and recovery when they are lost.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::engine_cache::{EngineCache, Lease};
use super::executor::{Executor, Open, Recipe};
use super::meter::Meter;
use super::stop::{POLL_INTERVAL, Stop};
use super::workers::{Hook, Workers};
use crate::error::{Error, ErrorKind, Result, error};
use crate::events;

/// How often lost devices are opened anew before giving up.
const RETRIES: u32 = 3;
/// After this many frames without a loss, earlier losses no longer count.
const FORGIVEN_AFTER: u64 = 1000;
/// Time for the driver to finish a reset, multiplied by the number of the attempt.
const RESET_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 1000 });

pub(crate) struct Pool {
    pub(super) hook: Option<Hook>,
    /// Opens the same devices again.
    reopen: Open,
    /// Locked for as long as an engine is compiled, so streams that have theirs use only the counters below.
    state: Mutex<State>,
    /// Counts all losses, so that the many frames that fail from one are answered once.
    generation: AtomicU64,
    frames_since_loss: AtomicU64,
    peak_bytes: AtomicU64,
}

struct State {
    engines: EngineCache,
    /// `None` after a loss.
    executor: Option<Box<dyn Executor>>,
    recent_losses: u32,
}

impl Pool {
    /// All engines together may hold `budget` bytes on each device.
    pub fn new(executor: Box<dyn Executor>, reopen: Open, budget: Option<u64>) -> Self {
        let state = Mutex::new(State { engines: EngineCache::new(budget), executor: Some(executor), recent_losses: 0 });
        Self { hook: None, reopen, state, generation: 0.into(), frames_since_loss: 0.into(), peak_bytes: 0.into() }
    }

    /// One line on the kernels and tiles last compiled.
    pub fn describe(&self) -> Option<String> {
        self.state.lock().engines.describe()
    }

    /// The most memory that the engines have held at once on a device.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes.load(Relaxed)
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    /// The recipe's engine, and the generation of its devices. Waits while other engines fill the budget.
    ///
    /// A frame that is redone after a loss must not wait for its own stream, which may have gone on to
    /// another format and is waiting for that frame.
    pub(super) fn lease(
        &self,
        recipe: &Recipe,
        expected_frames: Option<u64>,
        is_redo: bool,
        stop: &Stop,
        meter: &Meter,
    ) -> Result<(u64, Lease)> {
        let (mut failed_with, mut waiting) = (0, false);
        loop {
            stop.check()?;
            let Some(mut state) = self.state.try_lock_for(POLL_INTERVAL) else { continue };
            stop.check()?;
            if is_redo && waiting {
                state.engines.forget_others_of(recipe);
            }
            match self.try_lease(&mut state, recipe, expected_frames, &mut failed_with, meter) {
                Ok(Some(lease)) => return Ok((self.generation(), lease)),
                Ok(None) => {
                    drop(state);
                    if !std::mem::replace(&mut waiting, true) {
                        log::info!("waiting for other work to free the device's memory");
                    }
                    thread::sleep(POLL_INTERVAL);
                }
                Err(error) if error.kind() == ErrorKind::DeviceLost => self.drop_devices(&mut state, &error, stop)?,
                Err(error) => return Err(error),
            }
        }
    }

    fn try_lease(
        &self,
        State { engines, executor, recent_losses }: &mut State,
        recipe: &Recipe,
        expected_frames: Option<u64>,
        failed_with: &mut u64,
        meter: &Meter,
    ) -> Result<Option<Lease>> {
        let executor = match executor {
            Some(executor) => executor,
            None => {
                thread::sleep(RESET_PAUSE * *recent_losses);
                executor.insert((self.reopen)().map_err(|error| Error::new(ErrorKind::DeviceLost, error))?)
            }
        };
        let lease = engines.lease(recipe, failed_with, |bytes| {
            meter.add(|tally| tally.compiling = true);
            let engine = executor.compile(recipe, bytes, expected_frames);
            meter.add(|tally| tally.compiling = false);
            Workers::start(recipe.clone(), engine?, self.hook.as_ref())
        });
        self.peak_bytes.fetch_max(engines.bytes(), Relaxed);
        lease
    }

    pub(super) fn note_frame(&self) {
        self.frames_since_loss.fetch_add(1, Relaxed);
    }

    /// Drops the devices of this generation, unless that is done. Fails after too many losses.
    pub(super) fn note_loss(&self, generation: u64, error: &Error, stop: &Stop) -> Result<()> {
        let mut state = self.state.lock();
        if generation == self.generation() { self.drop_devices(&mut state, error, stop) } else { Ok(()) }
    }

    fn drop_devices(&self, state: &mut State, error: &Error, stop: &Stop) -> Result<()> {
        let is_recent = self.frames_since_loss.swap(0, Relaxed) < FORGIVEN_AFTER;
        let losses = if is_recent { state.recent_losses.min(RETRIES) + 1 } else { 1 };
        self.generation.fetch_add(1, Relaxed);
        state.engines.clear();
        (state.executor, state.recent_losses) = (None, losses);
        if losses > RETRIES {
            // Stopped while the state is locked, so that no other thread opens the devices once more.
            let advice = "Check the GPU's cooling, power and driver, or try a smaller --tile";
            return Err(stop.fail(error!(DeviceLost, "{error}; gave up after {RETRIES} new starts. {advice}")));
        }
        events::warn!("{error}; starting the GPU anew (attempt {losses} of {RETRIES})");
        Ok(())
    }
}

//! The time and arithmetic of an engine's kernels.

use std::time::Duration;

use crate::error::{Result, ensure};

/// Long enough for the clocks to settle at what the power limit allows.
const SAMPLING_TIME: Duration = Duration::from_millis(700);

/// The time and arithmetic of all steps with one description, for a whole frame.
#[derive(Clone, Debug)]
pub(crate) struct KernelTime {
    pub kernel: String,
    pub count: usize,
    pub time: Duration,
    pub flop: f64,
    /// Read from and written to buffers, where that is known.
    pub bytes: Option<u64>,
}

/// One frame through every pass, without transfers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// Measured in one piece, so that the clock does not separate the kernels.
    pub time: Duration,
    /// As the model's layers define it, without what tile margins repeat.
    pub flop: f64,
    pub kernels: Vec<KernelTime>,
    /// One worker's memory.
    pub bytes: u64,
    /// The frames that were run at once.
    pub batch: u32,
}

impl Profile {
    pub fn add(&mut self, runs: KernelTime) {
        let Some(total) = self.kernels.iter_mut().find(|known| known.kernel == runs.kernel) else {
            return self.kernels.push(runs);
        };
        total.count += runs.count;
        total.time += runs.time;
        total.flop += runs.flop;
        total.bytes = total.bytes.zip(runs.bytes).map(|(a, b)| a + b);
    }
}

/// The times and results of several frames after a first that warms up, fastest first. `stop` is polled between them.
pub(crate) fn sample<T>(
    stop: &dyn Fn() -> bool,
    mut frame: impl FnMut() -> Result<(Duration, T)>,
) -> Result<Vec<(Duration, T)>> {
    frame()?;
    let (mut runs, mut total) = (Vec::new(), Duration::ZERO);
    while runs.len() < 3 || (runs.len() < 200 && total < SAMPLING_TIME) {
        ensure!(!stop(), Cancelled, "cancelled");
        let run = frame()?;
        total += run.0;
        runs.push(run);
    }
    runs.sort_by_key(|run| run.0);
    Ok(runs)
}

//! The time and arithmetic of an engine's kernels.

use std::time::Duration;

use super::engine::Engine;
use super::run::{Bench, median};
use crate::error::{Result, ensure};
use crate::plan::Plan;

/// Long enough for the clocks to settle at what the power limit allows.
const SAMPLING_TIME: Duration = Duration::from_millis(700);

/// The time and arithmetic of all steps with one description, for a whole frame.
#[derive(Clone, Debug)]
pub(crate) struct KernelTime {
    pub kernel: String,
    pub count: usize,
    pub time: Duration,
    pub flop: f64,
}

/// One frame through every pass, without transfers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// Measured in one piece, so that the clock does not separate the kernels.
    pub time: Duration,
    /// As the model's layers define it, without what tile margins repeat.
    pub flop: f64,
    /// Slowest first.
    pub kernels: Vec<KernelTime>,
    /// One worker's memory.
    pub bytes: u64,
}

impl Engine {
    /// Times the first device's kernels, if it has a clock. `stop` is polled between frames.
    pub fn profile(&self, stop: &dyn Fn() -> bool) -> Result<Option<Profile>> {
        let mut profile = Profile::default();
        for program in self.programs.iter() {
            if !program.context.has_clock() {
                return Ok(None);
            }
            let mut bench = Bench::new(&program.context, program)?;
            bench.frame()?;
            let mut times = Vec::new();
            while times.len() < 3 || (times.len() < 200 && times.iter().sum::<Duration>() < SAMPLING_TIME) {
                ensure!(!stop(), Cancelled, "cancelled");
                times.push(bench.frame()?);
            }
            profile.add(&program.plan, &bench.steps(times.len().min(27) / 3)?);
            profile.time += median(times);
        }
        profile.kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
        Ok(Some(profile))
    }
}

impl Profile {
    fn add(&mut self, plan: &Plan, times: &[Duration]) {
        self.bytes += plan.bytes();
        self.flop += plan.model_flop;
        let steps = plan.phases.iter().flat_map(|phase| phase.steps.iter().map(|step| (step, phase.tiling.len())));
        for ((step, tiles), &time) in steps.zip(times) {
            let tiles = if step.last_tile_only { 1 } else { tiles };
            let kernel = step.describe();
            let index = self.kernels.iter().position(|known| known.kernel == kernel).unwrap_or_else(|| {
                self.kernels.push(KernelTime { kernel, count: 0, time: Duration::ZERO, flop: 0.0 });
                self.kernels.len() - 1
            });
            let total = &mut self.kernels[index];
            total.count += tiles;
            total.time += time * tiles as u32;
            total.flop += step.flop() * tiles as f64;
        }
    }
}

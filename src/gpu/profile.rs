//! Times an engine's kernels by the device's clock.

use super::engine::Engine;
use super::run::Bench;
use crate::error::Result;
use crate::plan::profile::{self, KernelTime, Profile};

impl Engine {
    /// Times the first device's kernels, if it has a clock. `stop` is polled between frames.
    pub fn profile(&self, stop: &dyn Fn() -> bool) -> Result<Option<Profile>> {
        let mut profile = Profile::default();
        for program in self.programs.iter() {
            if !program.context.has_clock() {
                return Ok(None);
            }
            let mut bench = Bench::new(&program.context, program)?;
            let (plan, runs) = (&program.plan, profile::sample(stop, || Ok((bench.frame()?, ())))?);
            let steps = plan.phases.iter().flat_map(|phase| phase.steps.iter().map(|step| (step, phase.tiling.len())));
            for ((step, tiles), time) in steps.zip(bench.steps(runs.len().min(27) / 3)?) {
                let tiles = if step.last_tile_only { 1 } else { tiles };
                let (flop, bytes) = (step.flop() * tiles as f64, step.bytes().map(|bytes| bytes * tiles as u64));
                profile.add(KernelTime {
                    kernel: step.describe(),
                    count: tiles,
                    time: time * tiles as u32,
                    flop,
                    bytes,
                });
            }
            profile.time += runs[runs.len() / 2].0;
            profile.bytes += plan.bytes();
            profile.batch = profile.batch.max(plan.batch);
            profile.flop += plan.model_flop;
        }
        Ok(Some(profile))
    }
}

//! Timing a program's kernels with the device's own clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::buffer::{Purpose, View};
use super::context::Context;
use super::program::{Program, Runner, submission_limit};
use super::recorder::Recorder;
use super::{Engine, check};
use crate::error::{Result, ensure, error};
use crate::plan::Plan;
use crate::plan::planes::PlaneLayout;

/// Long enough for the clocks to settle at what the power limit allows.
const SAMPLING_TIME: Duration = Duration::from_millis(700);

/// Steps timed in one go; the clock has room for twice as many.
const BATCH: usize = 256;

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
    /// Of one worker.
    pub bytes: u64,
}

/// Runs a plan's first tile on a picture of noise.
pub(super) struct Bench {
    runner: Runner,
    recorder: Recorder,
    frame: View,
}

impl Bench {
    pub fn new(context: &Context, program: &Arc<Program>) -> Result<Self> {
        let (source, bytes) = (program.plan.source, PlaneLayout { format: program.plan.source }.bytes() as usize);
        // Real data draws more power than zeros, and so runs slower.
        let noise = check::noise(1).map(|value| (128.0 + 40.0 * value) as u8);
        let samples: Vec<u8> = match source.sample_bytes() {
            1 => noise.take(bytes).collect(),
            _ => noise.flat_map(|sample| (u16::from(sample) << (source.depth - 8)).to_le_bytes()).take(bytes).collect(),
        };
        let recorder = Recorder::new(context, submission_limit(context, program.plan.form))?;
        Ok(Self { runner: Runner::new(program)?, recorder, frame: View::filled(context, Purpose::Storage, &samples)? })
    }

    pub fn switch(&mut self, program: &Arc<Program>) -> Result<()> {
        self.runner.rebind(program)
    }

    fn spans(&mut self) -> Result<Vec<Duration>> {
        let name = self.recorder.context().info().name.clone();
        self.recorder.finish(&|| false)?.ok_or_else(|| error!(Gpu, "{name} cannot time this work"))
    }

    fn load(&mut self, tile: usize) -> Result<()> {
        self.runner.load(
            &mut self.recorder,
            &[&self.frame, &self.frame][..self.runner.plan().frames as usize],
            tile,
            0.5,
            &|| false,
        )
    }

    /// Runs the first tile for at least this long.
    pub fn keep_busy(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.steps(1)?;
        }
        Ok(())
    }

    /// A whole frame: all tiles and rounds.
    pub fn frame(&mut self) -> Result<Duration> {
        let plan = self.runner.plan().clone();
        let mut total = Duration::ZERO;
        for round in 0..plan.rounds() {
            for tile in 0..plan.tiling.len() {
                self.load(tile)?;
                self.runner.run(&mut self.recorder, plan.round(round), &|| false)?;
                total += self.spans()?.iter().sum();
            }
        }
        Ok(total)
    }

    /// Each step's median time on one tile.
    pub fn steps(&mut self, repeats: usize) -> Result<Vec<Duration>> {
        let count = self.runner.plan().steps.len();
        let mut times = vec![Vec::new(); count];
        self.load(0)?;
        self.spans()?;
        for _ in 0..repeats {
            for first in (0..count).step_by(BATCH) {
                // A step may span submissions, so note which span each one ends with.
                let mut ends = Vec::new();
                for step in first..count.min(first + BATCH) {
                    self.runner.run(&mut self.recorder, step..step + 1, &|| false)?;
                    ends.push(self.recorder.lap());
                }
                let (spans, mut start) = (self.spans()?, 0);
                for (step, end) in (first..).zip(ends) {
                    times[step].push(spans[std::mem::replace(&mut start, end)..end].iter().sum());
                }
            }
        }
        Ok(times.into_iter().map(median).collect())
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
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
        let tiles = plan.tiling.len();
        let windows_in_frame = plan.source.size.pixels() as f64 / plan.tiling.window.pixels() as f64;
        self.bytes += plan.bytes();
        for (step, &time) in plan.steps.iter().zip(times) {
            let kernel = step.describe();
            let index = self.kernels.iter().position(|known| known.kernel == kernel).unwrap_or_else(|| {
                self.kernels.push(KernelTime { kernel, count: 0, time: Duration::ZERO, flop: 0.0 });
                self.kernels.len() - 1
            });
            let total = &mut self.kernels[index];
            total.count += tiles;
            total.time += time * tiles as u32;
            total.flop += step.flop() * tiles as f64;
            self.flop += step.flop() * windows_in_frame;
        }
    }
}

//! Times a program's kernels with the device's own clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::noise::noise;
use super::overflow::OverflowFlag;
use super::recorder::Recorder;
use super::runner::{Inputs, Runner};
use crate::error::{Result, error};
use crate::gpu::compile::{Program, submission_limit};
use crate::gpu::device::{Context, Purpose, View};
use crate::plan::planes::PlaneLayout;

/// Steps timed in one go; the clock has room for twice as many.
const BATCH: usize = 256;

/// Runs a plan on a full batch of a picture of noise. Its times are those of one frame.
pub(in crate::gpu) struct Bench {
    runner: Runner,
    recorder: Recorder,
    batch: Vec<Inputs>,
}

impl Bench {
    pub fn new(context: &Context, program: &Arc<Program>) -> Result<Self> {
        let (source, bytes) = (program.plan.source, PlaneLayout { format: program.plan.source }.bytes() as usize);
        // Real data draws more power than zeros, and so runs slower.
        let noise = noise(1).map(|value| (128.0 + 40.0 * value) as u8);
        let mut samples = vec![0; bytes];
        for (sample, level) in samples.chunks_exact_mut(source.sample_bytes()).zip(noise) {
            source.write(f32::from(u16::from(level) << (source.depth - 8)), sample);
        }
        let recorder = Recorder::new(context, submission_limit(context, program.plan.form))?;
        let inputs = Inputs { frames: vec![View::filled(context, Purpose::Storage, &samples)?], time: 0.5 };
        let runner = Runner::new(program, &OverflowFlag::new(context, false)?.view)?;
        Ok(Self { runner, recorder, batch: vec![inputs; program.plan.batch as usize] })
    }

    pub fn switch(&mut self, program: &Arc<Program>) -> Result<()> {
        self.runner.rebind(program)
    }

    fn spans(&mut self) -> Result<Vec<Duration>> {
        let name = self.recorder.context().info().name.clone();
        self.recorder.finish(&|| false)?.ok_or_else(|| error!(Gpu, "{name} cannot time this work"))
    }

    fn load(&mut self, phase: usize, tile: usize) -> Result<()> {
        self.runner.load(&mut self.recorder, &self.batch, phase, tile, &|| false)
    }

    /// Runs each phase's first tile for at least this long.
    pub fn keep_busy(&mut self, time: Duration) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.steps(1)?;
        }
        Ok(())
    }

    /// A whole frame: all tiles of all phases.
    pub fn frame(&mut self) -> Result<Duration> {
        let plan = self.runner.plan().clone();
        let mut total = Duration::ZERO;
        for (index, phase) in plan.phases.iter().enumerate() {
            for tile in 0..phase.tiling.len() {
                self.load(index, tile)?;
                self.runner.run(&mut self.recorder, index, |step| phase.runs(step, tile), &|| false)?;
                total += self.spans()?.iter().sum();
            }
        }
        Ok(total / plan.batch)
    }

    /// Of the last tile of a whole frame.
    pub fn checksum(&mut self) -> Result<u32> {
        self.frame()?;
        let (context, result) = (self.recorder.context().clone(), self.runner.result()?);
        let copy = View::allocate(&context, Purpose::Readback, result.bytes())?;
        self.recorder.copy(&result, &copy)?;
        self.recorder.finish(&|| false)?;
        copy.read(&context, crc32fast::hash)
    }

    /// Each step's median time on one tile, phase after phase.
    pub fn steps(&mut self, repeats: usize) -> Result<Vec<Duration>> {
        let phases = (0..self.runner.plan().phases.len()).map(|phase| self.steps_of(phase, repeats));
        Ok(phases.collect::<Result<Vec<_>>>()?.concat())
    }

    fn steps_of(&mut self, phase: usize, repeats: usize) -> Result<Vec<Duration>> {
        let count = self.runner.plan().phases[phase].steps.len();
        let mut times = vec![Vec::new(); count];
        self.load(phase, 0)?;
        // A phase that starts from cut points copies nothing, and so has nothing to time yet.
        self.recorder.finish(&|| false)?;
        for _ in 0..repeats {
            for first in (0..count).step_by(BATCH) {
                // A step may span submissions, so note which span each one ends with.
                let mut ends = Vec::new();
                for step in first..count.min(first + BATCH) {
                    self.runner.run(&mut self.recorder, phase, |other| other == step, &|| false)?;
                    ends.push(self.recorder.lap());
                }
                let (spans, mut start) = (self.spans()?, 0);
                for (step, end) in (first..).zip(ends) {
                    times[step].push(spans[std::mem::replace(&mut start, end)..end].iter().sum());
                }
            }
        }
        Ok(times.into_iter().map(|times| median(times) / self.runner.plan().batch).collect())
    }
}

pub(in crate::gpu) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

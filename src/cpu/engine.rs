//! A recipe, planned for the processor, and the way through its passes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::fit::{self, Plan};
use super::kernels::conv::Convolution;
use super::memory::Arena;
use super::processor::Processor;
use super::program::{Kernel, Program, Step};
use super::run::{Convolutions, Tile};
use crate::error::{Result, ensure};
use crate::frame::{Format, Pixels};
use crate::plan::Recipe;
use crate::plan::host_frame::{FramePool, HostFrame};
use crate::plan::planes::PlaneLayout;
use crate::plan::profile::{self, KernelTime, Profile};
use crate::plan::route::{Moment, Route, Slot};

/// Frames in progress at once fill the gaps between steps. Each has the whole memory of a plan, so they are
/// worth it only with this many threads for each, and within these bytes.
const THREADS_FOR_A_FRAME: usize = 4;
const SHARED_BYTES: u64 = 400 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// The longest side of a tile in source pixels, without its margin.
    pub tile: Option<u32>,
    /// For the values of all frames in progress.
    pub bytes: Option<u64>,
}

pub(crate) struct Engine {
    processor: Processor,
    passes: Route<Compiled>,
    arenas: usize,
}

struct Compiled {
    plan: Plan,
    /// The frames that an upscaler in it reads.
    window: usize,
    convolutions: Convolutions,
    frames: FramePool,
}

/// Called after each step. An error ends the frame.
type AfterStep<'a> = &'a mut (dyn FnMut(&Program, &Step) -> Result<()> + Send);

/// One frame, on an engine of its own.
pub(crate) fn render_once(recipe: &Recipe, sources: &[Pixels], time: Option<f32>) -> Result<Pixels> {
    let engine = Engine::new(&Processor::new(None)?, recipe, Limits::default())?;
    engine.render(&mut engine.arena()?, sources, &Moment::list(sources.len(), time), 0, &|| false)
}

impl Engine {
    pub fn new(processor: &Processor, recipe: &Recipe, limits: Limits) -> Result<Self> {
        let passes = recipe.passes()?.try_map(|pass| {
            let plan = Plan::fitting(pass, limits.tile, limits.bytes)?;
            pass.warn_of(plan.phases.iter().map(|phase| &phase.tiling));
            Ok(Compiled {
                convolutions: processor.pool.install(|| convolutions(&plan)),
                plan,
                window: pass.neighbours().frames(),
                frames: FramePool::default(),
            })
        })?;
        let mut engine = Self { processor: processor.clone(), passes, arenas: 1 };
        let room = limits.bytes.unwrap_or(SHARED_BYTES) / engine.bytes().max(1);
        engine.arenas = (processor.threads() / THREADS_FOR_A_FRAME).min(room as usize).max(1);
        Ok(engine)
    }

    /// The number of frames that are worth rendering at once.
    pub fn arenas(&self) -> usize {
        self.arenas
    }

    /// The memory of all of them.
    pub fn bytes(&self) -> u64 {
        fit::bytes(self.length()) * self.arenas as u64
    }

    /// The memory for one frame in progress. The system provides it when it is first written.
    pub fn arena(&self) -> Result<Arena> {
        Arena::new(self.length())
    }

    fn length(&self) -> usize {
        self.passes.iter().map(|pass| pass.plan.length()).max().unwrap_or(0)
    }

    /// One line on the kernels and tiles in use.
    pub fn describe(&self) -> String {
        let tilings = self.passes.iter().flat_map(|pass| &pass.plan.phases).map(|phase| &phase.tiling);
        let (instructions, threads) = (self.processor.instructions(), self.processor.threads());
        format!("{instructions} f32, {}, {threads} thread(s)", crate::plan::tiling::describe(tilings))
    }

    /// The output frame for these moments of the `sources`. `stop` is polled after each step.
    pub fn render(
        &self,
        arena: &mut Arena,
        sources: &[Pixels],
        moments: &[Moment],
        seed: u16,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<Pixels> {
        let mut intermediates: Vec<Option<Pixels>> = vec![None; self.passes.intermediates()];
        let (passes, mut made) = (self.passes.iter().collect::<Vec<_>>(), sources[0].clone());
        for leg in self.passes.legs(moments, seed)? {
            let frames = leg.from.iter().map(|slot| match *slot {
                Slot::Source(index) => sources.get(index).cloned(),
                Slot::Intermediate(index) => intermediates[index].clone(),
            });
            let mut frames: Vec<Pixels> = frames.flatten().collect();
            if let [only] = &frames[..] {
                frames = vec![only.clone(); passes[leg.pass].window];
            }
            made = self.pass(passes[leg.pass], arena, &frames, leg.time, &mut |_, _| {
                ensure!(!stop(), Cancelled, "cancelled");
                Ok(())
            })?;
            if let Some(index) = leg.to {
                intermediates[index] = Some(made.clone());
            }
        }
        Ok(made)
    }

    /// Times every pass on a made-up frame.
    pub fn profile(&self, stop: &(dyn Fn() -> bool + Sync)) -> Result<Profile> {
        let (mut total, mut arena) = (Profile::default(), self.arena()?);
        for pass in self.passes.iter() {
            let frames: Vec<_> = (0..pass.window.max(2)).map(|seed| pattern(pass.plan.source, seed)).collect();
            let mut runs = profile::sample(stop, || {
                let (mut run, mut began) = (Profile::default(), Instant::now());
                self.pass(pass, &mut arena, &frames, 0.5, &mut |program, step| {
                    let time = began.elapsed();
                    run.time += time;
                    let (kernel, flop) = (program.describe(step), program.flop(step));
                    run.add(KernelTime { kernel, count: 1, time, flop, bytes: None });
                    began = Instant::now();
                    Ok(())
                })?;
                Ok((run.time, run))
            })?;
            let (time, median): (Duration, Profile) = runs.swap_remove(runs.len() / 2);
            median.kernels.into_iter().for_each(|each| total.add(each));
            (total.time, total.flop) = (total.time + time, total.flop + pass.plan.model_flop);
        }
        Ok(Profile { bytes: fit::bytes(self.length()), batch: 1, ..total })
    }

    fn pass(
        &self,
        Compiled { plan, convolutions, frames: spare, .. }: &Compiled,
        arena: &mut Arena,
        frames: &[Pixels],
        time: f32,
        after_step: AfterStep<'_>,
    ) -> Result<Pixels> {
        let arena = arena.numbers();
        let mut target = HostFrame::new(PlaneLayout { format: plan.target }, spare);
        self.processor.pool.install(|| -> Result<()> {
            for phase in &plan.phases {
                let mut sums = HashMap::new();
                for tile in 0..phase.tiling.len() {
                    let (level, extents) = (self.processor.level, phase.tiling.get(tile));
                    let tile = Tile { level, plan, phase, convolutions, extents, frames, time };
                    for step in &phase.program.steps {
                        tile.run(step, arena, &mut sums, &mut target);
                        after_step(&phase.program, step)?;
                    }
                }
            }
            Ok(())
        })?;
        Ok(target.into())
    }
}

fn convolutions(plan: &Plan) -> Convolutions {
    let mut layers = HashMap::new();
    for program in plan.phases.iter().map(|phase| &phase.program) {
        for step in &program.steps {
            if let Kernel::Conv { layer, id, .. } = &step.kernel {
                layers.insert(*id, (layer, program.buffers[step.output].channels));
            }
        }
    }
    layers.into_par_iter().map(|(id, (layer, channels))| (id, Convolution::new(layer, channels))).collect()
}

/// Diagonal stripes.
fn pattern(format: Format, seed: usize) -> Pixels {
    Pixels::from_levels(format, |_, x, y| (((x + y + 4 * seed) % 128 + 64) << (format.depth - 8)) as f32)
}

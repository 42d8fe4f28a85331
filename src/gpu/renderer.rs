//! One worker's part of the engine: its buffers, its command encoder, and the way through the passes.

use std::sync::Arc;
use std::time::Duration;

use super::buffer::{Purpose, View};
use super::context::Context;
use super::engine::Passes;
use super::program::{self, Program, Runner};
use super::recorder::Recorder;
use super::transfer::{Canvas, Source, Uploads};
use crate::error::{Result, ensure, error};
use crate::plan::planes::PlaneLayout;

/// Halvings of the interval after which a model that only finds middles gives up.
const MAX_HALVINGS: usize = 6;

/// Whole RGB frames between chained passes: two to interpolate between, and the result.
pub(super) const RELAYS: usize = 3;

/// What an output frame shows.
#[derive(Clone)]
pub(crate) enum Picture {
    Frame(Arc<Source>),
    /// `time` is strictly between 0 and 1. A model that only finds middles needs `k / 2^n`, n <= 6.
    Between {
        first: Arc<Source>,
        second: Arc<Source>,
        time: f32,
    },
}

/// One worker's buffers and command encoder.
pub(crate) struct Renderer {
    passes: Passes<Runner>,
    worker: Worker,
    uploads: Arc<Uploads>,
    relays: Vec<View>,
}

struct Worker {
    recorder: Recorder,
    /// Not needed on unified memory.
    readback: Option<View>,
    /// Device time of the current item.
    spent: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Destination<'a> {
    /// With the item to render.
    Host(&'a Canvas, Option<usize>),
    Device(&'a View),
}

impl Renderer {
    pub(super) fn new(context: &Context, programs: &Passes<Arc<Program>>, uploads: &Arc<Uploads>) -> Result<Self> {
        let passes = programs.try_map(Runner::new)?;
        let plans = || passes.iter().map(Runner::plan);
        let limit = plans().map(|plan| program::submission_limit(context, plan.form)).fold(f64::MAX, f64::min);
        let tile_bytes = plans().map(|plan| plan.tile.bytes()).max().filter(|_| !context.unified());
        let readback = tile_bytes.map(|bytes| View::allocate(context, Purpose::Readback, bytes)).transpose()?;
        let mut relays = Vec::new();
        if let Passes::Chained { finish, .. } = &passes {
            let bytes = PlaneLayout { format: finish.plan().source }.bytes();
            relays = (0..RELAYS).map(|_| View::allocate(context, Purpose::Storage, bytes)).collect::<Result<_>>()?;
        }
        let worker = Worker { recorder: Recorder::new(context, limit)?, readback, spent: None };
        Ok(Self { passes, worker, uploads: uploads.clone(), relays })
    }

    /// Renders one item and waits for it. Gives the time that the device spent on it, if the
    /// device can measure that. `stop` is polled meanwhile, and ends it with `Cancelled`.
    pub fn render(
        &mut self,
        picture: &Picture,
        item: usize,
        canvas: &Canvas,
        stop: &dyn Fn() -> bool,
    ) -> Result<Option<Duration>> {
        let Self { passes, worker, uploads, relays } = self;
        worker.recorder.reset();
        worker.spent = Some(Duration::ZERO);
        let to_host = Destination::Host(canvas, Some(item));
        match (passes, picture) {
            (Passes::Direct { still: None, .. }, Picture::Frame(source)) => canvas.set(source.pixels.clone()),
            (Passes::Direct { still: Some(still), .. }, Picture::Frame(source)) => {
                worker.pass(still, &[&source.on_device(uploads)?], 0.0, to_host, stop)?;
            }
            (Passes::Direct { between, .. }, Picture::Between { first, second, time }) => {
                let between = between.as_mut().ok_or_else(|| error!(Internal, "the engine has no interpolator"))?;
                worker.pass(
                    between,
                    &[&first.on_device(uploads)?, &second.on_device(uploads)?],
                    *time,
                    to_host,
                    stop,
                )?;
            }
            (Passes::Chained { unchanged: true, .. }, Picture::Frame(source)) => canvas.set(source.pixels.clone()),
            (Passes::Chained { convert, between, finish, any_time, .. }, _) => {
                let [mut earlier, mut later, mut made] = [&relays[0], &relays[1], &relays[2]];
                let mut to_rgb = |source: &Source, to| {
                    worker.pass(convert, &[&source.on_device(uploads)?], 0.0, Destination::Device(to), stop)
                };
                match picture {
                    Picture::Frame(source) => to_rgb(source, made)?,
                    Picture::Between { first, second, time } => {
                        to_rgb(first, earlier)?;
                        to_rgb(second, later)?;
                        let mut time = *time;
                        for halving in 1.. {
                            worker.pass(between, &[earlier, later], time, Destination::Device(made), stop)?;
                            if *any_time || time == 0.5 {
                                break;
                            }
                            ensure!(
                                halving < MAX_HALVINGS,
                                Usage,
                                "this model only finds middles, and cannot reach this frame rate"
                            );
                            std::mem::swap(&mut made, if time < 0.5 { &mut later } else { &mut earlier });
                            time = (time * 2.0).fract();
                        }
                    }
                }
                worker.pass(finish, &[made], 0.0, Destination::Host(canvas, None), stop)?;
            }
        }
        Ok(worker.spent)
    }
}

impl Worker {
    /// Runs one item of a pass, or all of it.
    fn pass(
        &mut self,
        runner: &mut Runner,
        frames: &[&View],
        time: f32,
        to: Destination<'_>,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let plan = runner.plan().clone();
        let tiles = match to {
            Destination::Host(_, Some(item)) if plan.items() > 1 => item..item + 1,
            _ => 0..plan.tiling.len(),
        };
        for round in 0..plan.rounds() {
            for tile in tiles.clone() {
                runner.load(&mut self.recorder, frames, tile, time, stop)?;
                runner.run(&mut self.recorder, plan.round(round), stop)?;
                if round + 1 == plan.rounds() {
                    self.deliver(runner, tile, to, stop)?;
                }
            }
        }
        Ok(())
    }

    fn deliver(&mut self, runner: &Runner, tile: usize, to: Destination<'_>, stop: &dyn Fn() -> bool) -> Result<()> {
        let (plan, result) = (runner.plan(), runner.result());
        let cuts = plan.tiling.get(tile);
        match to {
            Destination::Device(frame) => {
                PlaneLayout { format: plan.target }.runs(plan.tile, cuts).try_for_each(|run| {
                    let bytes = run.bytes.next_multiple_of(4) as u64;
                    self.recorder.copy(&result.part(run.from as u64, bytes)?, &frame.part(run.to as u64, bytes)?)
                })
            }
            Destination::Host(canvas, _) => {
                let readable = self.readback.as_ref().unwrap_or(result).part(0, result.bytes())?;
                if self.readback.is_some() {
                    self.recorder.copy(result, &readable)?;
                }
                let spans = self.recorder.finish(stop)?;
                self.spent = self.spent.zip(spans).map(|(spent, spans)| spent + spans.iter().sum());
                readable.read(self.recorder.context(), |bytes| canvas.draw(cuts, plan.tile, bytes))
            }
        }
    }
}

//! One worker's part of the engine: its buffers, its command encoder, and the way through the passes.

use std::sync::Arc;
use std::time::Duration;

use super::recorder::Recorder;
use super::route::{INTERMEDIATES, Route};
use super::runner::{Frames, Runner};
use super::transfer::{Canvas, Source, Uploads};
use crate::error::{Result, bail, ensure, error};
use crate::gpu::compile::{Program, submission_limit};
use crate::gpu::device::{Context, Purpose, View};
use crate::plan::planes::PlaneLayout;

/// Halvings of the interval after which a model that only finds middles gives up.
const MAX_HALVINGS: usize = 6;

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

impl Picture {
    /// The source frame this many after the one that the picture starts from.
    fn source(&self, offset: i32) -> Result<&Source> {
        match (self, offset) {
            (Self::Frame(source) | Self::Between { first: source, .. }, 0)
            | (Self::Between { second: source, .. }, 1) => Ok(source),
            _ => bail!(Internal, "a stage reads frame {offset}, which this picture does not have"),
        }
    }
}

/// One worker's buffers and command encoder.
pub(crate) struct Renderer {
    passes: Route<Runner>,
    worker: Worker,
    uploads: Arc<Uploads>,
    intermediates: Vec<View>,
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
    pub(in crate::gpu) fn new(
        context: &Context,
        programs: &Route<Arc<Program>>,
        uploads: &Arc<Uploads>,
    ) -> Result<Self> {
        let passes = programs.try_map(Runner::new)?;
        let plans = || passes.iter().map(Runner::plan);
        let limit = plans().map(|plan| submission_limit(context, plan.form)).fold(f64::MAX, f64::min);
        let tile_bytes = plans().map(|plan| plan.last_phase().tile.bytes()).max().filter(|_| !context.unified());
        let readback = tile_bytes.map(|bytes| View::allocate(context, Purpose::Readback, bytes)).transpose()?;
        let mut intermediates = Vec::new();
        if let Route::Chained { finish, .. } = &passes {
            let bytes = PlaneLayout { format: finish.plan().source }.bytes();
            intermediates =
                (0..INTERMEDIATES).map(|_| View::allocate(context, Purpose::Storage, bytes)).collect::<Result<_>>()?;
        }
        let worker = Worker { recorder: Recorder::new(context, limit)?, readback, spent: None };
        Ok(Self { passes, worker, uploads: uploads.clone(), intermediates })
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
        let Self { passes, worker, uploads, intermediates } = self;
        worker.recorder.reset();
        worker.spent = Some(Duration::ZERO);
        let to_host = Destination::Host(canvas, Some(item));
        let sources = |offset| picture.source(offset)?.on_device(uploads);
        match (passes, picture) {
            (Route::Direct { still: None, .. }, Picture::Frame(source)) => canvas.set(source.pixels.clone()),
            (Route::Direct { still: Some(still), .. }, Picture::Frame(_)) => {
                worker.pass(still, &sources, 0.0, to_host, stop)?;
            }
            (Route::Direct { between, .. }, Picture::Between { time, .. }) => {
                let between = between.as_mut().ok_or_else(|| error!(Internal, "the engine has no interpolator"))?;
                worker.pass(between, &sources, *time, to_host, stop)?;
            }
            (Route::Chained { unchanged: true, .. }, Picture::Frame(source)) => canvas.set(source.pixels.clone()),
            (Route::Chained { convert, between, finish, any_time, .. }, _) => {
                let [mut earlier, mut later, mut made] = [&intermediates[0], &intermediates[1], &intermediates[2]];
                let mut to_rgb = |source: &Source, to| {
                    worker.pass(convert, &|_| source.on_device(uploads), 0.0, Destination::Device(to), stop)
                };
                match picture {
                    Picture::Frame(source) => to_rgb(source, made)?,
                    Picture::Between { first, second, time } => {
                        to_rgb(first, earlier)?;
                        to_rgb(second, later)?;
                        let mut time = *time;
                        for halving in 1.. {
                            let pair = |offset| Ok(if offset == 0 { earlier } else { later }.clone());
                            worker.pass(between, &pair, time, Destination::Device(made), stop)?;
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
                worker.pass(finish, &|_| Ok(made.clone()), 0.0, Destination::Host(canvas, None), stop)?;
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
        frames: Frames<'_>,
        time: f32,
        to: Destination<'_>,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let plan = runner.plan().clone();
        for (index, phase) in plan.phases.iter().enumerate() {
            let tiles = match to {
                Destination::Host(_, Some(item)) if plan.items() > 1 => item..item + 1,
                Destination::Host(..) | Destination::Device(_) => 0..phase.tiling.len(),
            };
            for tile in tiles {
                runner.load(&mut self.recorder, frames, index, tile, time, stop)?;
                runner.run(&mut self.recorder, index, phase.steps_for(tile), stop)?;
                if index + 1 == plan.phases.len() {
                    self.deliver(runner, tile, to, stop)?;
                }
            }
        }
        Ok(())
    }

    fn deliver(&mut self, runner: &Runner, tile: usize, to: Destination<'_>, stop: &dyn Fn() -> bool) -> Result<()> {
        let (plan, result) = (runner.plan(), runner.result());
        let (extents, layout) = (plan.last_phase().tiling.get(tile), plan.last_phase().tile);
        match to {
            Destination::Device(frame) => {
                PlaneLayout { format: plan.target }.runs(layout, extents).try_for_each(|run| {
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
                readable.read(self.recorder.context(), |bytes| canvas.draw(extents, layout, bytes))
            }
        }
    }
}

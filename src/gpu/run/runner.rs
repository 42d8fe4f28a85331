//! One worker's buffers for a program, and running its steps on them.

use std::sync::Arc;

use super::recorder::{Launch, Recorder};
use crate::error::{Result, error};
use crate::frame::Format;
use crate::gpu::compile::{self, Prepared, Program, Scheduled};
use crate::gpu::device::{Purpose, View, slot};
use crate::gpu::mpv::{self, TextureSet};
use crate::plan::kernels::step::Step;
use crate::plan::planes::PlaneLayout;
use crate::plan::{MAX_BATCH, Phase, Plan, TARGET_BUFFER};

/// What one frame of a batch is made from.
#[derive(Clone)]
pub(super) struct Inputs {
    /// Whole source frames, in order. A single one is its own neighbours.
    pub frames: Vec<View>,
    pub time: f32,
}

/// A program bound to one worker's buffers.
pub(in crate::gpu) struct Runner {
    program: Arc<Program>,
    buffers: Vec<View>,
    /// For each phase.
    textures: Vec<TextureSet>,
    overflow: View,
    tile: View,
    /// What `tile` holds.
    written: Vec<i32>,
    /// The frames that were loaded last.
    loaded: u32,
    /// For each dispatch of each phase.
    bindings: Vec<Vec<wgpu::BindGroup>>,
}

impl Runner {
    pub fn new(program: &Arc<Program>, overflow: &View) -> Result<Self> {
        let context = &program.context;
        let purpose = |index: usize| {
            if index == TARGET_BUFFER && context.unified() { Purpose::Readback } else { Purpose::Storage }
        };
        let buffers = program
            .plan
            .buffers
            .iter()
            .enumerate()
            .map(|(index, &bytes)| View::allocate(context, purpose(index), bytes));
        let buffers = buffers.collect::<Result<_>>()?;
        let words = tile_words(program.plan.source, program.plan.last_phase(), 0, &[]);
        let tile = View::allocate(context, Purpose::Uniform, 4 * words.len() as u64)?;
        let textures =
            program.plan.phases.iter().map(|phase| TextureSet::new(context, &phase.textures)).collect::<Result<_>>()?;
        let mut runner = Self {
            program: program.clone(),
            buffers,
            textures,
            overflow: overflow.clone(),
            tile,
            written: Vec::new(),
            loaded: 0,
            bindings: Vec::new(),
        };
        runner.rebind(program)?;
        Ok(runner)
    }

    /// Switches to another program of the same plan.
    pub fn rebind(&mut self, program: &Arc<Program>) -> Result<()> {
        let context = &program.context;
        let bind = |phase: usize, step: &Step, kernel: &Prepared, args: &View| {
            let mut views = vec![(slot::ARGS, args.clone()), (slot::TILE, self.tile.clone())];
            let mut entries = Vec::new();
            if let Some(pass) = step.mpv() {
                views.extend(mpv::buffer(pass, &step.io, &self.buffers)?);
                entries = self.textures[phase].bindings(pass);
            } else {
                views.extend([(slot::CONSTANTS, kernel.constants.clone()), (slot::OVERFLOW, self.overflow.clone())]);
                views.extend(kernel.weights.clone().map(|weights| (slot::WEIGHTS, weights)));
                for (slot, binding) in compile::bindings(step) {
                    views
                        .push((slot, self.buffers[binding.span.buffer].part(binding.span.offset, binding.span.bytes)?));
                }
            }
            for (slot, view) in &views {
                entries.push(view.binding(context, *slot)?);
            }
            let descriptor =
                wgpu::BindGroupDescriptor { label: None, layout: &kernel.pipeline.layout, entries: &entries };
            context.scoped(|device| device.create_bind_group(&descriptor))
        };
        let bind_phase = |phase: usize| {
            let (steps, kernels) = (&program.plan.phases[phase].steps, &program.kernels[phase]);
            let dispatches = program.dispatches[phase].iter();
            dispatches.map(|Scheduled { step, args, .. }| bind(phase, &steps[*step], &kernels[*step], args)).collect()
        };
        self.bindings = (0..program.plan.phases.len()).map(bind_phase).collect::<Result<_>>()?;
        self.program = program.clone();
        Ok(())
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.program.plan
    }

    /// Holds the last tile that was run, of each frame in turn, as the last phase's `tile` describes.
    pub fn result(&self) -> Result<View> {
        self.buffers[TARGET_BUFFER].part(0, self.plan().last_phase().tile.bytes() * u64::from(self.loaded))
    }

    /// Makes a tile the current one, and copies its rows of the frames that the phase reads.
    pub fn load(
        &mut self,
        recorder: &mut Recorder,
        batch: &[Inputs],
        phase: usize,
        tile: usize,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let plan = &self.program.plan;
        let phase = &plan.phases[phase];
        let words = tile_words(plan.source, phase, tile, batch);
        if words != self.written {
            // The write comes before the next submission, so work on the last tile must go first.
            recorder.submit(stop)?;
            self.tile.write(recorder.context(), bytemuck::cast_slice(&words))?;
            self.written = words;
        }
        self.loaded = batch.len() as u32;
        let (whole, start) = (PlaneLayout { format: plan.source }, phase.band_start(tile));
        for (place, inputs) in (0..).zip(batch) {
            for &(index, buffer) in &phase.frames {
                let missing = || error!(Internal, "a stage reads frame {index}, which this picture does not have");
                let frame =
                    inputs.frames.get(if inputs.frames.len() == 1 { 0 } else { index as usize }).ok_or_else(missing)?;
                let band = self.buffers[buffer].part(place * phase.band.bytes(), phase.band.bytes())?;
                if phase.band == whole {
                    recorder.copy(frame, &band)?;
                    continue;
                }
                for plane in 0..plan.source.planes() {
                    let skipped = (start >> plan.source.plane_shift(plane)[1]) as usize * whole.stride(plane);
                    let bytes = phase.band.plane_bytes(plane).min(whole.plane_bytes(plane) - skipped) as u64;
                    let from = frame.part((whole.offset(plane) + skipped) as u64, bytes)?;
                    recorder.copy(&from, &band.part(phase.band.offset(plane) as u64, bytes)?)?;
                }
            }
        }
        Ok(())
    }

    /// Runs the `wanted` steps on the current tile of the loaded frames.
    pub fn run(
        &self,
        recorder: &mut Recorder,
        phase: usize,
        wanted: impl Fn(usize) -> bool,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let dispatches = self.program.dispatches[phase].iter().zip(&self.bindings[phase]);
        let launches = dispatches.filter(|(scheduled, _)| wanted(scheduled.step)).map(|(scheduled, bindings)| {
            let [parts, across, down] = scheduled.dispatch.workgroups;
            Launch {
                pipeline: &self.program.kernels[phase][scheduled.step].pipeline.pipeline,
                bindings,
                workgroups: [parts * self.loaded, across, down],
                cost: scheduled.dispatch.cost * f64::from(self.loaded),
            }
        });
        recorder.dispatch(launches, stop)
    }
}

/// `Tile` in `shaders/common/bindings.wgsl`.
fn tile_words(source: Format, phase: &Phase, index: usize, batch: &[Inputs]) -> Vec<i32> {
    let extents = phase.tiling.get(index);
    let owned = |end: usize| extents.map(|extent| extent.owned[end].map_or(-1, |place| (place - extent.window) as i32));
    let mut words = Vec::new();
    words.extend(extents.map(|extent| extent.window as i32));
    words.extend(extents.map(|extent| extent.target[0] as i32));
    words.extend([owned(0), owned(1)].as_flattened());
    words.extend([phase.band_start(index) as i32, index as i32, 0, 0]);
    let mut planes = |layout: &PlaneLayout, format: &Format| {
        for channel in 0..4 {
            let (plane, first) = format.place(channel);
            let size = format.plane_size(plane);
            words.extend([
                (layout.offset(plane) + first) as i32,
                layout.stride(plane) as i32,
                size.width as i32,
                size.height as i32,
            ]);
        }
    };
    planes(&phase.band, &source);
    planes(&phase.tile, &phase.tile.format);
    words
        .extend((0..MAX_BATCH as usize).map(|frame| batch.get(frame).map_or(0, |inputs| inputs.time.to_bits() as i32)));
    words
}

//! One worker's buffers for a program, and running its steps on them.

use std::sync::Arc;

use super::recorder::{Launch, Recorder};
use crate::error::Result;
use crate::frame::Format;
use crate::gpu::compile::{self, Prepared, Program};
use crate::gpu::device::{Purpose, View, slot};
use crate::gpu::mpv::{self, TextureSet};
use crate::plan::kernels::step::Step;
use crate::plan::planes::PlaneLayout;
use crate::plan::{Phase, Plan, TARGET_BUFFER};

/// Gives the whole source frame at an offset.
pub(super) type Frames<'a> = &'a dyn Fn(i32) -> Result<View>;

/// A program bound to one worker's buffers.
pub(in crate::gpu) struct Runner {
    program: Arc<Program>,
    buffers: Vec<View>,
    /// For each phase.
    textures: Vec<TextureSet>,
    tile: View,
    /// What `tile` holds.
    written: Vec<i32>,
    /// For each dispatch of each step of each phase.
    bindings: Vec<Vec<Vec<wgpu::BindGroup>>>,
}

impl Runner {
    pub fn new(program: &Arc<Program>) -> Result<Self> {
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
        let words = tile_words(program.plan.source, program.plan.last_phase(), 0, 0.0);
        let tile = View::allocate(context, Purpose::Uniform, 4 * words.len() as u64)?;
        let textures =
            program.plan.phases.iter().map(|phase| TextureSet::new(context, &phase.textures)).collect::<Result<_>>()?;
        let mut runner =
            Self { program: program.clone(), buffers, textures, tile, written: Vec::new(), bindings: Vec::new() };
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
                views.push((slot::CONSTANTS, kernel.constants.clone()));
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
            let steps = program.plan.phases[phase].steps.iter().zip(&program.kernels[phase]);
            steps
                .map(|(step, kernel)| {
                    kernel.dispatches.iter().map(|(_, args)| bind(phase, step, kernel, args)).collect()
                })
                .collect()
        };
        self.bindings = (0..program.plan.phases.len()).map(bind_phase).collect::<Result<_>>()?;
        self.program = program.clone();
        Ok(())
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.program.plan
    }

    /// Holds the last tile that was run, as the last phase's `tile` describes.
    pub fn result(&self) -> &View {
        &self.buffers[TARGET_BUFFER]
    }

    /// Makes a tile the current one, and copies its rows of the frames that the phase reads.
    pub fn load(
        &mut self,
        recorder: &mut Recorder,
        frames: Frames<'_>,
        phase: usize,
        tile: usize,
        time: f32,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let plan = &self.program.plan;
        let phase = &plan.phases[phase];
        let words = tile_words(plan.source, phase, tile, time);
        if words != self.written {
            // The write comes before the next submission, so work on the last tile must go first.
            recorder.submit(stop)?;
            self.tile.write(recorder.context(), bytemuck::cast_slice(&words))?;
            self.written = words;
        }
        let (whole, start) = (PlaneLayout { format: plan.source }, phase.band_start(tile));
        for &(offset, buffer) in &phase.frames {
            let (frame, band) = (frames(offset)?, &self.buffers[buffer]);
            for plane in 0..plan.source.planes() {
                let skipped = (start >> plan.source.plane_shift(plane)[1]) as usize * whole.stride(plane);
                let bytes = phase.band.plane_bytes(plane).min(whole.plane_bytes(plane) - skipped) as u64;
                let from = frame.part((whole.offset(plane) + skipped) as u64, bytes)?;
                recorder.copy(&from, &band.part(phase.band.offset(plane) as u64, bytes)?)?;
            }
        }
        Ok(())
    }

    /// Runs these steps on the current tile.
    pub fn run(
        &self,
        recorder: &mut Recorder,
        phase: usize,
        steps: impl Iterator<Item = usize>,
        stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let launches = steps.flat_map(|step| {
            let Prepared { pipeline, dispatches, .. } = &self.program.kernels[phase][step];
            dispatches.iter().zip(&self.bindings[phase][step]).map(|((dispatch, _), bindings)| Launch {
                pipeline: &pipeline.pipeline,
                bindings,
                workgroups: dispatch.workgroups,
                cost: dispatch.cost,
            })
        });
        recorder.dispatch(launches, stop)
    }
}

/// `Tile` in `shaders/common/bindings.wgsl`.
fn tile_words(source: Format, phase: &Phase, index: usize, time: f32) -> Vec<i32> {
    let extents = phase.tiling.get(index);
    let owned = |end: usize| extents.map(|extent| extent.owned[end].map_or(-1, |place| (place - extent.window) as i32));
    let mut words = Vec::new();
    words.extend(extents.map(|extent| extent.window as i32));
    words.extend(extents.map(|extent| extent.target[0] as i32));
    words.extend([owned(0), owned(1)].as_flattened());
    words.extend([phase.band_start(index) as i32, index as i32, time.to_bits() as i32, 0]);
    let mut planes = |layout: &PlaneLayout, format: &Format| {
        for plane in 0..4 {
            let size = format.plane_size(plane);
            words.extend([
                layout.offset(plane) as i32,
                layout.stride(plane) as i32,
                size.width as i32,
                size.height as i32,
            ]);
        }
    };
    planes(&phase.band, &source);
    planes(&phase.tile, &phase.tile.format);
    words
}

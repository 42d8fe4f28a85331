//! The class of a convolution, and the kernel shapes worth trying for it.

use serde::Serialize;

use super::shape::{Architecture, Registers, Shape, WorkgroupLimits};
use super::{matrix, portable};
use crate::frame::Size;
use crate::plan::form::{Form, Matrices};
use crate::plan::layer::{Layer, Taps};

/// On an H200, 20 KB of staged weights let two workgroups share a multiprocessor. More than about
/// 24 KB of workgroup memory costs the matrix kernel a third of its speed.
const STAGE_BYTES: u32 = 19_000;

/// All that decides which shape is fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Class {
    pub form: Form,
    pub taps: Taps,
    pub inputs: u32,
    /// Blocks of filters.
    pub blocks: u32,
    /// The base-4 logarithm of the number of grid points.
    pub magnitude: u32,
    /// Whether f16 sums are carried into f32 after each input block.
    pub carries: bool,
}

impl Class {
    /// `sensitive` is for networks that find motion: they magnify rounding into misplaced detail, and long
    /// f16 sums, rounded after every product, cost RIFE v3.1 up to 15 dB. A layer of one block is
    /// mostly the picture itself, where that rounding shows directly and carrying costs little.
    pub fn new(form: Form, layer: &Layer, slots: u32, grid: Size, sensitive: bool) -> Self {
        let blocks = (layer.shuffle().pow(2) * slots).div_ceil(form.lanes());
        Self {
            form,
            taps: layer.taps,
            inputs: layer.inputs,
            blocks,
            magnitude: grid.pixels().ilog(4),
            carries: (sensitive || blocks == 1) && form == Form::Half,
        }
    }

    pub fn input_blocks(&self) -> u32 {
        self.inputs.div_ceil(self.form.lanes())
    }

    pub fn winograd(&self) -> bool {
        self.form.matrices().is_none() && !self.carries && portable::suits_winograd(self.taps, self.inputs)
    }

    /// Weights down one tap column.
    pub fn column(&self) -> u32 {
        if self.winograd() { 4 } else { self.taps.count[1] }
    }

    /// The shapes worth timing, the best guess first.
    pub fn candidates(&self, limits: WorkgroupLimits) -> Vec<Shape> {
        let points = 2 << (2 * self.magnitude);
        let (matrix, software) = (self.form.matrices().is_some(), limits.architecture == Architecture::Software);
        let registers = self.registers(limits);
        let tiles = if matrix { matrix::TILES } else { portable::TILES };
        let mut options = if software { tiles.software } else { tiles.hardware }.to_vec();
        // Tall kernels keep many input rows in registers, besides their sums.
        let input_rows = |rows: u32| ((rows - 1) * self.taps.stride[1] + self.column()).min(rows * self.column());
        let sums = |rows: u32, blocks: u32| rows * blocks * if self.winograd() || self.carries { 2 } else { 1 };
        options.retain(|&(rows, blocks, _)| {
            self.blocks.is_multiple_of(blocks)
                && sums(rows, blocks) <= registers.sums
                && (input_rows(rows) <= registers.input_rows || rows <= 2)
        });
        // A small layer needs small units to fill the device.
        let units =
            |rows: u32, blocks: u32| points * u64::from(self.blocks) / u64::from(rows * blocks * tiles.points_per_row);
        // With few products a kernel waits on memory, and many small units hide that better.
        let light = matrix && self.input_blocks() * self.taps.count[0] * self.taps.count[1] <= 9;
        if !software {
            let suits = |rows: u32, blocks: u32| units(rows, blocks) >= 1000 && (!light || rows * blocks <= 8);
            let first = options.iter().position(|&(rows, blocks, _)| suits(rows, blocks)).unwrap_or(options.len() - 1);
            options[..=first].reverse();
        }
        options
            .into_iter()
            .filter_map(|(rows, blocks, units)| self.staged(Shape { rows, blocks, units, stage: [1, 1] }, limits))
            .collect()
    }

    fn registers(&self, WorkgroupLimits { architecture, .. }: WorkgroupLimits) -> Registers {
        let with_matrices = |matrices| matrix::registers(architecture, matrices);
        self.form.matrices().map_or(portable::registers(architecture), with_matrices)
    }

    /// The shape with as many weights staged at once as suit it, if it fits the device at all.
    fn staged(&self, shape: Shape, limits: WorkgroupLimits) -> Option<Shape> {
        let columns = self.taps.count[0];
        let suits = |shape: &Shape| {
            let products = shape.stage[0] * shape.stage[1] * self.column() * shape.rows * shape.blocks;
            self.stage_bytes(shape) <= STAGE_BYTES
                && self.shared_bytes(shape) <= limits.shared_bytes
                && products <= self.registers(limits).products
        };
        let depths = (1..=self.input_blocks().min(16)).rev().filter(|depth| self.input_blocks().is_multiple_of(*depth));
        let shape = depths.map(|depth| Shape { stage: [depth, columns], ..shape }).find(suits).unwrap_or(shape);
        (self.shared_bytes(&shape) <= limits.shared_bytes && self.threads(&shape) <= limits.threads).then_some(shape)
    }

    /// The weights of one stage.
    pub fn stage_bytes(&self, shape: &Shape) -> u32 {
        let matrices = shape.stage[0] * shape.stage[1] * self.column() * shape.blocks;
        match self.form {
            Form::Matrix(_) => matrix::stage_bytes(self.form.lanes(), matrices),
            Form::Half | Form::Single => portable::stage_bytes(self.form.lanes(), matrices),
        }
    }

    /// Sums take the place of the weights, if they have the same type.
    pub fn shared_bytes(&self, shape: &Shape) -> u32 {
        let (weights, Some(matrices)) = (self.stage_bytes(shape), self.form.matrices()) else {
            return self.stage_bytes(shape);
        };
        let sums = matrix::sums_bytes(matrices, shape);
        if matrices.f32_sums { weights + sums } else { weights.max(sums) }
    }

    pub fn threads(&self, shape: &Shape) -> u32 {
        let units = shape.units[0] * shape.units[1];
        match self.form {
            Form::Matrix(Matrices { subgroup: [least, most], .. }) => (units * least).next_multiple_of(most),
            Form::Half | Form::Single => units,
        }
    }

    /// Grid points of one workgroup.
    pub fn footprint(&self, shape: &Shape) -> Size {
        let width = self.form.matrices().map_or(1, |matrices| matrices.m);
        Size::new(shape.units[0] * width, shape.units[1] * shape.rows)
    }

    /// Bytes of all weights.
    pub fn weight_bytes(&self, shape: &Shape) -> u64 {
        let stages = self.input_blocks() / shape.stage[0] * (self.taps.count[0] / shape.stage[1]);
        u64::from(self.blocks / shape.blocks) * u64::from(stages) * u64::from(self.stage_bytes(shape))
    }
}

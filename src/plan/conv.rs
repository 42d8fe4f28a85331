//! The choice of convolution kernel: its form, the shapes worth trying, and its weights' order.

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use super::layer::{Layer, Taps};
use crate::frame::Size;

/// The most grid rows that one subgroup or thread computes.
pub(crate) const MAX_ROWS: u32 = 16;

/// Threads across a portable kernel's workgroup.
const PORTABLE_WIDTH: u32 = 32;

/// On an H200, 20 KB of staged weights let two workgroups share a multiprocessor, and 32 KB do not.
const STAGE_BYTES: u32 = 19_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// Square f16 matrices of this side, on subgroups whose size lies in this range.
    Matrix {
        side: u32,
        subgroup: [u32; 2],
    },
    Half,
    Single,
}

impl Form {
    /// Channels in a block of the input.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Matrix { side, .. } => side,
            Self::Half => 8,
            Self::Single => 4,
        }
    }

    pub fn half(self) -> bool {
        self != Self::Single
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Matrix { side, .. } => write!(f, "{side}x{side} f16 matrices"),
            Self::Half => f.write_str("portable f16"),
            Self::Single => f.write_str("portable f32"),
        }
    }
}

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

/// How a kernel divides its work. No shape changes the order of any sum, so all give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shape {
    /// Grid rows and blocks of filters of one unit: a subgroup with matrices, otherwise a thread.
    pub rows: u32,
    pub blocks: u32,
    /// Units in a workgroup, across and down.
    pub units: [u32; 2],
    /// Input blocks and tap columns whose weights are in workgroup memory at once.
    pub stage: [u32; 2],
}

/// What a device allows a workgroup.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub shared_bytes: u32,
    pub threads: u32,
    /// A CPU, where large unrolled kernels take minutes to compile.
    pub software: bool,
}

impl Class {
    /// `motion` is for networks that find it: they magnify rounding into misplaced detail, and long
    /// f16 sums, rounded after every product, cost RIFE v3.1 up to 15 dB. A layer of one block is
    /// mostly the picture itself, where that rounding shows directly and carrying costs little.
    pub fn new(form: Form, layer: &Layer, slots: u32, grid: Size, motion: bool) -> Self {
        let blocks = (layer.shuffle().pow(2) * slots).div_ceil(form.lanes());
        Self {
            form,
            taps: layer.taps,
            inputs: layer.inputs,
            blocks,
            magnitude: grid.pixels().ilog(4),
            carries: (motion || blocks == 1) && form == Form::Half,
        }
    }

    pub fn input_blocks(&self) -> u32 {
        self.inputs.div_ceil(self.form.lanes())
    }

    /// Winograd's F(2, 3) down the rows: four products for two outputs in place of six. It pays
    /// where arithmetic is the limit; matrix kernels are limited by loads.
    pub fn winograd(&self) -> bool {
        let Taps { count, stride, dilation } = self.taps;
        !matches!(self.form, Form::Matrix { .. })
            && (count[1], stride[1], dilation[1]) == (3, 1, 1)
            && self.inputs >= 16
            && !self.carries
    }

    /// Weights down one tap column.
    pub fn column(&self) -> u32 {
        if self.winograd() { 4 } else { self.taps.count[1] }
    }

    /// The shapes worth timing, the best guess first.
    pub fn candidates(&self, room: Room) -> Vec<Shape> {
        let points = 2 << (2 * self.magnitude);
        let mut options: Vec<(u32, u32, [u32; 2])> = match self.form {
            Form::Matrix { .. } if room.software => vec![(2, 2, [2, 1]), (1, 1, [1, 3]), (3, 3, [1, 1])],
            Form::Matrix { .. } => vec![
                (8, 4, [4, 1]),
                (8, 4, [2, 2]),
                (8, 3, [2, 2]),
                (8, 2, [2, 2]),
                (4, 4, [2, 2]),
                (4, 3, [2, 2]),
                (4, 2, [2, 2]),
                (8, 1, [2, 2]),
                (16, 1, [2, 2]),
                (2, 4, [2, 2]),
                (2, 2, [2, 2]),
                (4, 1, [2, 2]),
                (2, 1, [2, 2]),
                (1, 1, [1, 4]),
            ],
            _ if room.software => vec![(4, 1, [8, 2]), (2, 2, [16, 1]), (2, 1, [8, 2])],
            _ => [(8, 1, 4), (8, 2, 4), (4, 2, 4), (4, 4, 4), (4, 1, 4), (2, 1, 4)]
                .map(|(rows, blocks, down)| (rows, blocks, [PORTABLE_WIDTH, down]))
                .into(),
        };
        // Sums beyond this many registers spill, and tall kernels keep many input rows besides.
        let matrix = matches!(self.form, Form::Matrix { .. });
        let input_rows = |rows: u32| ((rows - 1) * self.taps.stride[1] + self.column()).min(rows * self.column());
        let sums = |rows: u32, blocks: u32| rows * blocks * if self.winograd() || self.carries { 2 } else { 1 };
        options.retain(|&(rows, blocks, _)| {
            self.blocks.is_multiple_of(blocks)
                && sums(rows, blocks) <= if matrix { 32 } else { 16 }
                && (input_rows(rows) <= 20 || rows <= 2)
        });
        // A small layer needs small units to fill the device.
        let units = |rows: u32, blocks: u32| {
            points * u64::from(self.blocks) / u64::from(rows * blocks * if matrix { 16 } else { 32 })
        };
        // With few products a kernel waits on memory, and many small units hide that better.
        let light = matrix && self.input_blocks() * self.taps.count[0] * self.taps.count[1] <= 9;
        if !room.software {
            let suits = |rows: u32, blocks: u32| units(rows, blocks) >= 1000 && (!light || rows * blocks <= 8);
            let first = options.iter().position(|&(rows, blocks, _)| suits(rows, blocks)).unwrap_or(options.len() - 1);
            options[..=first].reverse();
        }
        options
            .into_iter()
            .filter_map(|(rows, blocks, units)| self.staged(Shape { rows, blocks, units, stage: [1, 1] }, room))
            .collect()
    }

    /// The shape with as many weights staged at once as suit it, if it fits the device at all.
    fn staged(&self, shape: Shape, room: Room) -> Option<Shape> {
        let columns = self.taps.count[0];
        let matrix = matches!(self.form, Form::Matrix { .. });
        // The matrix kernel unrolls a whole stage.
        let most_products = if room.software { 40 } else { 300 };
        let suits = |shape: &Shape| {
            let products = shape.stage[0] * shape.stage[1] * self.column() * shape.rows * shape.blocks;
            self.stage_bytes(shape) <= STAGE_BYTES.min(room.shared_bytes) && (!matrix || products <= most_products)
        };
        let depths = (1..=self.input_blocks().min(16)).rev().filter(|depth| self.input_blocks().is_multiple_of(*depth));
        let shape = depths.map(|depth| Shape { stage: [depth, columns], ..shape }).find(suits).unwrap_or(shape);
        (self.shared_bytes(&shape) <= room.shared_bytes && self.threads(&shape) <= room.threads).then_some(shape)
    }

    /// The weights of one stage. For matrices they form one wide matrix, whose rows are padded by
    /// 16 bytes so that they start in different banks.
    pub fn stage_bytes(&self, shape: &Shape) -> u32 {
        let (tiles, lanes) = (shape.stage[0] * shape.stage[1] * self.column() * shape.blocks, self.form.lanes());
        match self.form {
            Form::Matrix { .. } => lanes * (tiles * lanes * 2 + 16),
            _ => tiles * lanes * 16,
        }
    }

    pub fn shared_bytes(&self, shape: &Shape) -> u32 {
        match self.form {
            // Finished sums pass through the same memory, one block at a time.
            Form::Matrix { side, .. } => {
                self.stage_bytes(shape).max(shape.units[0] * shape.units[1] * shape.rows.min(8) * side * side * 2)
            }
            _ => self.stage_bytes(shape),
        }
    }

    pub fn threads(&self, shape: &Shape) -> u32 {
        let units = shape.units[0] * shape.units[1];
        match self.form {
            Form::Matrix { subgroup: [least, most], .. } => (units * least).next_multiple_of(most),
            _ => units,
        }
    }

    /// Grid points of one workgroup.
    pub fn footprint(&self, shape: &Shape) -> Size {
        let width = if let Form::Matrix { side, .. } = self.form { side } else { 1 };
        Size::new(shape.units[0] * width, shape.units[1] * shape.rows)
    }

    /// Bytes of all weights.
    pub fn weight_bytes(&self, shape: &Shape) -> u64 {
        let stages = self.input_blocks() / shape.stage[0] * (self.taps.count[0] / shape.stage[1]);
        u64::from(self.blocks / shape.blocks) * u64::from(stages) * u64::from(self.stage_bytes(shape))
    }

    /// Lays `[filter][input][tap y][tap x]` out stage by stage, as the kernel copies it.
    pub fn pack(&self, shape: &Shape, dense: &[f32]) -> Vec<u8> {
        let [lanes, column, blocks, inputs, columns, rows] =
            [self.form.lanes(), self.column(), shape.blocks, self.inputs, self.taps.count[0], self.taps.count[1]]
                .map(|n| n as usize);
        let [depth, width] = shape.stage.map(|n| n as usize);
        let number = if self.form.half() { 2 } else { 4 };
        let stage_length = self.stage_bytes(shape) as usize / number;
        let unit_length = self.weight_bytes(shape) as usize / number / (self.blocks as usize / blocks);
        let (matrix, winograd) = (matches!(self.form, Form::Matrix { .. }), self.winograd());
        let (filter_step, input_step) = if matrix { (stage_length / lanes, 1) } else { (1, lanes) };
        let tile_step = if matrix { lanes } else { lanes * lanes };

        let mut packed = vec![0f32; self.weight_bytes(shape) as usize / number];
        for (filter, weights) in dense.chunks(inputs * rows * columns).enumerate() {
            let block = filter / lanes;
            let start = block / blocks * unit_length + block % blocks * tile_step + filter % lanes * filter_step;
            for (input, taps) in weights.chunks(rows * columns).enumerate() {
                for x in 0..columns {
                    let stage = input / lanes / depth * (columns / width) + x / width;
                    let first_tile = (input / lanes % depth * width + x % width) * column * blocks;
                    let start = start + stage * stage_length + first_tile * tile_step + input % lanes * input_step;
                    let tap = |y: usize| taps[y * columns + x];
                    for y in 0..column {
                        packed[start + y * blocks * tile_step] = match (winograd, y) {
                            (true, 1) => (tap(0) + tap(1) + tap(2)) / 2.0,
                            (true, 2) => (tap(0) - tap(1) + tap(2)) / 2.0,
                            (true, 3) => tap(2),
                            _ => tap(y),
                        };
                    }
                }
            }
        }
        if !self.form.half() {
            return bytemuck::cast_slice(&packed).to_vec();
        }
        let mut halves = vec![f16::ZERO; packed.len()];
        halves.convert_from_f32_slice(&packed);
        bytemuck::cast_slice(&halves).to_vec()
    }
}

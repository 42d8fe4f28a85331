//! From a graph to a plan: fusion, tiling, buffer reuse and kernel choice, all as plain data.

mod alpha;
pub(crate) mod conv;
mod expression;
mod fuse;
pub(crate) mod hook;
mod lanczos;
mod layer;
mod memory;
pub(crate) mod planes;
pub(crate) mod step;
pub(crate) mod tiling;
mod work;
mod writer;

use std::fmt;

use crate::error::{Result, ensure};
use crate::frame::{Format, Size};
use conv::Form;
use expression::{Expression, Operand};
use memory::{Joins, Memory};
use planes::PlaneLayout;
use step::Step;
use tiling::{Reach, Tiling};
pub(crate) use work::{HALO, Network, Pass};
use work::{Op, Work};
use writer::StepWriter;

/// The buffer that holds a finished tile. Those of the source frames follow it.
pub(crate) const TARGET_BUFFER: usize = 0;

/// Source rows above and below a window that its chroma filter reads.
const CHROMA_ROWS: u32 = 12;

/// Tiles are not made smaller than this to save memory: their margins would dwarf them.
const SMALLEST_TILE: u32 = 16;

/// What a plan may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// Buffers that one kernel may read, apart from a convolution's input, weights and constants.
    pub operands: usize,
    /// Bytes in any one buffer, and in all together.
    pub buffer: u64,
    pub total: u64,
    /// The longest side of a tile in source pixels, without its margin.
    pub tile: Option<u32>,
}

/// The kernels that make one tile, and the buffers that they need.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub source: Format,
    pub target: Format,
    pub form: Form,
    pub tiling: Tiling,
    pub steps: Vec<Step>,
    /// Sizes in bytes.
    pub buffers: Vec<u64>,
    pub textures: hook::Textures,
    /// Whole rows of a source frame, enough for one window.
    pub band: PlaneLayout,
    pub tile: PlaneLayout,
    pub frames: u32,
    means: usize,
}

impl Plan {
    /// A plan for each form, all with the largest tiles that the budget allows them. `depths` are
    /// the bits of the job's own source and target, which a pass between others does not know.
    pub fn fitting(pass: &Pass<'_>, forms: &[Form], budget: Budget, depths: [u8; 2]) -> Result<Vec<Self>> {
        let (source, target, reach) = (pass.source.size, pass.target.size, Reach::of(pass)?);
        let mut side = source.width.max(source.height).min(budget.tile.unwrap_or(u32::MAX));
        loop {
            let tiling = Tiling::new(source, target, reach, side);
            let plans = forms.iter().map(|&form| Self::tiled(pass, form, budget.operands, depths, tiling.clone()));
            let plans: Vec<Self> = plans.collect::<Result<_>>()?;
            let largest = plans.iter().flat_map(|plan| &plan.buffers).copied().max().unwrap_or(0);
            let total = plans.iter().map(Self::bytes).max().unwrap_or(0);
            let excess = (largest as f64 / budget.buffer as f64).max(total as f64 / budget.total.max(1) as f64);
            let excess = plans.iter().map(|plan| plan.textures.excess(budget.buffer)).fold(excess, f64::max);
            if excess <= 1.0 {
                return Ok(plans);
            }
            let megabytes = total.div_ceil(1 << 20);
            ensure!(
                side > SMALLEST_TILE,
                OutOfMemory,
                "too little GPU memory: even the smallest tiles need {megabytes} MiB a worker"
            );
            // Memory falls no faster than the square of the side, so this never skips far past the best fit.
            side = ((f64::from(side) * excess.powf(-0.4).min(0.94)) as u32).max(SMALLEST_TILE);
        }
    }

    pub fn bytes(&self) -> u64 {
        self.buffers.iter().sum::<u64>() + self.textures.bytes()
    }

    /// Items that workers can take apart. Frame-wide means tie all tiles together.
    pub fn items(&self) -> usize {
        if self.means > 0 { 1 } else { self.tiling.len() }
    }

    /// Rounds over all tiles: one for each mean, which depends on those before it, then the last.
    pub fn rounds(&self) -> usize {
        if self.tiling.len() > 1 { self.means + 1 } else { 1 }
    }

    /// The steps of one round: up to its own mean, and without those already known.
    pub fn round(&self, round: usize) -> impl Iterator<Item = usize> {
        let in_rounds = self.rounds() > 1;
        let last =
            self.steps.iter().rposition(|step| in_rounds && step.mean == Some(round)).unwrap_or(self.steps.len() - 1);
        (0..=last).filter(move |&step| self.steps[step].mean.is_none_or(|mean| mean >= round))
    }

    /// The first source row of a tile's band; always on a whole chroma row.
    pub fn band_start(&self, tile: usize) -> u32 {
        let lowest = self.source.size.height.next_multiple_of(4) - self.band.format.size.height;
        self.tiling.get(tile)[1].window.saturating_sub(CHROMA_ROWS).min(lowest) / 4 * 4
    }

    fn tiled(pass: &Pass<'_>, form: Form, max_operands: usize, depths: [u8; 2], tiling: Tiling) -> Result<Self> {
        let work = Work::new(pass, tiling.window, tiling.tile)?;
        let joins = Joins::find(&work, form);
        let fusion =
            fuse::fuse(&work, (0..work.nodes.len()).map(|value| joins.contains(value)).collect(), max_operands);

        let (mut expressions, mut reads) = (Vec::new(), Vec::new());
        for (value, node) in work.nodes.iter().enumerate().filter(|&(value, _)| fusion.stored[value]) {
            let computed = !matches!(node.op, Op::Mean | Op::Hooks(_)) && !joins.is_view(&work, value);
            let expression = if computed { Expression::of(&work, &fusion, value) } else { Expression::default() };
            let direct = fusion
                .convolution
                .get(&value)
                .map_or(if computed { &[][..] } else { &node.inputs }, |&conv| &work.nodes[conv].inputs);
            let operands = expression
                .operands
                .iter()
                .filter_map(|operand| if let Operand::Value(value) = operand { Some(value) } else { None });
            reads.push((value, direct.iter().chain(operands).copied().collect()));
            expressions.push(expression);
        }

        let rows = (tiling.window.height + 2 * CHROMA_ROWS + 4).next_multiple_of(4).min(pass.source.size.height);
        let band = PlaneLayout::sized(pass.source, Size::new(pass.source.size.width, rows));
        let tile = PlaneLayout::sized(pass.target, tiling.tile);
        let mut buffers = vec![tile.bytes()];
        buffers.extend((0..pass.frames()).map(|_| band.bytes()));
        let deep = depths.iter().any(|&depth| depth > 8);
        let memory = Memory::assign(&work, &joins, &reads, form, deep, &mut buffers);

        let plan = Self {
            source: pass.source,
            target: pass.target,
            form,
            tiling,
            steps: Vec::new(),
            buffers,
            textures: hook::Textures::default(),
            band,
            tile,
            frames: pass.frames(),
            means: 0,
        };
        let mut writer = StepWriter { plan, pass, work: &work, memory: &memory, scales: tiling::scales(&work), depths };
        for ((value, _), expression) in reads.into_iter().zip(expressions) {
            if !joins.is_view(&work, value) {
                writer.add(value, fusion.convolution.get(&value).copied(), fusion.sliced(&work, value), expression);
            }
        }
        Ok(writer.plan)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tiles, window, megabytes) = (self.tiling.len(), self.tiling.window, self.bytes() >> 20);
        writeln!(f, "{tiles} window(s) of {window}; {} buffers, {megabytes} MiB", self.buffers.len())?;
        for step in &self.steps {
            let reads: Vec<usize> = step.input.iter().chain(&step.operands).map(|read| read.span.buffer).collect();
            writeln!(f, "  {:<44} buffers {reads:?} -> {}  {}", step.describe(), step.output.span.buffer, step.name)?;
        }
        Ok(())
    }
}

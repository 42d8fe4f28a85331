//! One kernel of a plan, with all that it needs to be compiled, bound and dispatched.

use serde::Serialize;

use super::conv::{Class, Shape};
use super::expression::Expression;
use super::hook::HookStep;
use super::layer::Layer;
use super::memory::{Element, Layout, Span};
use super::planes::Coding;
use crate::frame::Size;

/// Rows of partial sums for each mean.
pub(crate) const MEAN_CHUNKS: u32 = 256;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Kernel {
    /// `slots` is the number of filters for each output pixel; `bias` their place among the constants.
    Conv {
        class: Class,
        shuffle: u32,
        slots: u32,
        bias: usize,
    },
    Map {
        by_group: bool,
    },
    Pack {
        target: Coding,
        dither: bool,
    },
    ClearBorder,
    MeanSum,
    MeanFinish,
    Hook(Box<HookStep>),
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Binding {
    /// `None` for a frame's planes.
    pub element: Option<Element>,
    /// Whether the kernel also writes this buffer, which changes how it must be declared.
    pub shared: bool,
    #[serde(skip)]
    pub span: Span,
    /// `View` in `shaders/bindings.wgsl`.
    #[serde(skip)]
    pub view: [i32; 4],
}

impl Binding {
    pub fn tensor(layout: Layout, span: Span, channels: u32) -> Self {
        let view = [layout.origin(), layout.pitch(), layout.plane(), layout.blocks(channels).into()].map(|n| n as i32);
        Self { element: Some(layout.element), shared: false, span, view }
    }

    pub fn raw(span: Span) -> Self {
        Self { element: None, shared: false, span, view: [0; 4] }
    }
}

/// The serialised fields are the shader template's context.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Step {
    #[serde(flatten)]
    pub kernel: Kernel,
    pub expression: Expression,
    /// Whether the expression's arithmetic is f16.
    pub half: bool,
    pub channels: u32,
    pub source: Coding,
    pub output: Binding,
    pub input: Option<Binding>,
    pub operands: Vec<Binding>,
    #[serde(skip)]
    pub name: String,
    /// Of the value computed; for a mean, of the value averaged.
    #[serde(skip)]
    pub size: Size,
    #[serde(skip)]
    pub layer: Option<Layer>,
    /// Four numbers whose meaning the kernel's file gives.
    #[serde(skip)]
    pub extra: [i32; 4],
    /// Whether a convolution starts at the bottom, where the step before it ended and left its
    /// last rows in the cache.
    #[serde(skip)]
    pub upwards: bool,
    /// Which of the plan's means this step helps to compute.
    #[serde(skip)]
    pub mean: Option<usize>,
}

/// A step, or a band of its rows.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    pub workgroups: [u32; 3],
    /// `Args` in `shaders/bindings.wgsl`.
    pub args: Vec<[i32; 4]>,
    /// A measure of its running time.
    pub cost: f64,
}

impl Step {
    pub fn class(&self) -> Option<Class> {
        if let Kernel::Conv { class, .. } = self.kernel { Some(class) } else { None }
    }

    /// The arithmetic of the model's layer, whatever the kernel adds or saves.
    pub fn flop(&self) -> f64 {
        self.layer.as_ref().map_or(0.0, |layer| layer.nominal_flop(self.size))
    }

    /// The weights in the order that this shape reads them.
    pub fn weights(&self, shape: &Shape) -> Option<Vec<u8>> {
        let (Kernel::Conv { class, slots, .. }, Some(layer)) = (&self.kernel, &self.layer) else { return None };
        Some(class.pack(shape, &layer.dense_weights(*slots)))
    }

    /// `shape` is needed for convolutions only. No dispatch costs much more than `limit`.
    pub fn dispatches(&self, shape: Option<&Shape>, limit: f64) -> Vec<Dispatch> {
        if let Kernel::Hook(hook) = &self.kernel {
            return hook.dispatches(self.size, limit);
        }
        let grid = self.layer.as_ref().map_or(self.size, |layer| layer.grid(self.size));
        let over = |width: u32, height: u32| [grid.width.div_ceil(width), grid.height.div_ceil(height)];
        // Memory traffic counts as the arithmetic that takes about as long.
        let traffic = grid.pixels() as f64 * f64::from(self.channels.max(16)) * 100.0;
        let blocks = |binding: &Binding| binding.view[3] as u32;
        let (parts, [across, down], cost) = match (&self.kernel, shape) {
            (Kernel::Conv { class, .. }, Some(shape)) => {
                let (Size { width, height }, lanes) = (class.footprint(shape), class.form.lanes());
                let products = f64::from(class.blocks * lanes)
                    * f64::from(class.inputs * class.taps.count[0] * class.taps.count[1]);
                (class.blocks / shape.blocks, over(width, height), 2.0 * products * grid.pixels() as f64)
            }
            (Kernel::Map { by_group: true }, _) => (blocks(&self.output), over(32, 4), traffic),
            (Kernel::Pack { .. }, _) => (1, over(64, 8), traffic),
            (Kernel::ClearBorder, _) => (blocks(&self.output), [8, 1], 0.0),
            (Kernel::MeanSum, _) => (self.input.as_ref().map_or(1, blocks), [MEAN_CHUNKS, 1], traffic),
            (Kernel::MeanFinish, _) => (self.channels.div_ceil(4), [1, 1], 0.0),
            _ => (1, over(32, 4), traffic),
        };
        let rows = down.div_ceil((cost / limit).ceil().max(1.0) as u32).min(65_535);
        let skip = self.layer.as_ref().map_or([0; 2], |layer| layer.skip);
        let bands = (0..down).step_by(rows as usize).map(|first| {
            let mut args = vec![
                self.input.map_or([0; 4], |input| input.view),
                self.output.view,
                [self.size.width, self.size.height, grid.width, grid.height].map(|n| n as i32),
                if self.upwards {
                    [skip[0], skip[1], down - 1 - first, u32::MAX]
                } else {
                    [skip[0], skip[1], first, 1]
                }
                .map(|n| n as i32),
                self.extra,
            ];
            args.extend(self.operands.iter().map(|operand| operand.view));
            args.extend(&self.expression.extents);
            let rows = rows.min(down - first);
            Dispatch { workgroups: [parts, across, rows], args, cost: cost * f64::from(rows) / f64::from(down) }
        });
        bands.collect()
    }

    /// What it does, in the same words for all layers of one size.
    pub fn describe(&self) -> String {
        let Self { channels, size, .. } = self;
        match &self.kernel {
            Kernel::Conv { class, shuffle, .. } => {
                let ([columns, rows], [stride, _]) = (class.taps.count, class.taps.stride);
                let step = match (stride, shuffle) {
                    (1, 1) => String::new(),
                    (_, 1) => format!(" /{stride}"),
                    _ => format!(" *{shuffle}"),
                };
                format!("conv {columns}x{rows}{step} {}>{channels} {size}", class.inputs)
            }
            Kernel::Map { .. } => format!("map {channels} {size}"),
            Kernel::Pack { .. } => format!("pack {size}"),
            Kernel::ClearBorder => "clear border".into(),
            Kernel::MeanSum => format!("sum {channels} {size}"),
            Kernel::MeanFinish => format!("mean {channels}"),
            Kernel::Hook(_) => format!("{} {size}", self.name),
        }
    }
}

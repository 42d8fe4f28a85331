//! A convolution with the arithmetic that follows it.

use serde::Serialize;

use super::class::Class;
use super::shape::Shape;
use super::weights;
use crate::frame::Size;
use crate::plan::form::Form;
use crate::plan::kernels::family::{Family, Fused, Io, Launch};
use crate::plan::layer::Layer;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ConvStep {
    #[serde(flatten)]
    fused: Fused,
    pub class: Class,
    shuffle: u32,
    /// The number of filters for each output pixel.
    slots: u32,
    /// The place of the biases among the constants.
    bias: usize,
    #[serde(skip)]
    layer: Layer,
    #[serde(skip)]
    node: usize,
    /// Whether it starts at the bottom, where the step before it ended and left its last rows in the cache.
    #[serde(skip)]
    pub upwards: bool,
}

impl ConvStep {
    pub fn new(
        layer: &Layer,
        node: usize,
        form: Form,
        sensitive: bool,
        upwards: bool,
        mut fused: Fused,
        io: &Io,
    ) -> Self {
        let slots = io.channels.next_multiple_of(io.output.element.map_or(4, |element| element.lanes));
        let class = Class::new(form, layer, slots, layer.grid(io.size), sensitive);
        let mut biases = layer.biases(slots);
        biases.resize((class.blocks * form.lanes()) as usize, 0.0);
        let bias = fused.expression.add_constants(&biases);
        let all_half =
            io.operands.iter().chain([&io.output]).all(|binding| binding.element.is_some_and(|element| element.half));
        fused.half = all_half && fused.expression.suits_half();
        Self { fused, class, shuffle: layer.shuffle(), slots, bias, layer: layer.clone(), node, upwards }
    }

    pub fn flop(&self, output: Size) -> f64 {
        self.layer.nominal_flop(output)
    }

    /// The weights in the order that this shape reads them.
    pub fn weights(&self, shape: &Shape) -> Vec<u8> {
        weights::pack(&self.class, shape, &self.layer.dense_weights(self.slots))
    }

    /// Steps of one plan with equal keys have equal [`Self::weights`].
    pub fn weights_key(&self, shape: &Shape) -> (usize, u32, Shape) {
        (self.node, self.slots, *shape)
    }

    pub(in crate::plan::kernels) fn launch(&self, io: &Io, shape: &Shape) -> Launch {
        let (class, grid, skip) = (&self.class, self.layer.grid(io.size), self.layer.skip);
        let Size { width, height } = class.footprint(shape);
        let products = f64::from(class.blocks * class.form.lanes())
            * f64::from(class.inputs * class.taps.count[0] * class.taps.count[1]);
        Launch {
            workgroups: [class.blocks / shape.blocks, grid.width.div_ceil(width), grid.height.div_ceil(height)],
            cost: 2.0 * products * grid.pixels() as f64,
            parameters: vec![[grid.width, grid.height, skip[0], skip[1]].map(|n| n as i32)],
            upwards: self.upwards,
        }
    }
}

impl Family for ConvStep {
    fn template(&self) -> &'static str {
        if self.class.form.matrices().is_some() { "conv/matrix.wgsl" } else { "conv/portable.wgsl" }
    }

    fn describe(&self, io: &Io, _: &str) -> String {
        let ([columns, rows], [stride, _]) = (self.class.taps.count, self.class.taps.stride);
        let step = match (stride, self.shuffle) {
            (1, 1) => String::new(),
            (_, 1) => format!(" /{stride}"),
            (_, shuffle) => format!(" *{shuffle}"),
        };
        format!("conv {columns}x{rows}{step} {}>{} {}", self.class.inputs, io.channels, io.size)
    }

    fn fused(&self) -> Option<&Fused> {
        Some(&self.fused)
    }
}

//! Turns stored values into steps.

use super::conv::Class;
use super::expression::{Expression, Operand};
use super::memory::{Memory, Place, Span};
use super::planes::Coding;
use super::step::{Binding, Kernel, MEAN_CHUNKS, Step};
use super::tiling::Scale;
use super::work::{Op, Pass, Work};
use super::{Plan, TARGET_BUFFER};
use crate::model::graph::Value;

pub(super) struct StepWriter<'a> {
    pub plan: Plan,
    pub pass: &'a Pass<'a>,
    pub work: &'a Work,
    pub memory: &'a Memory,
    pub scales: Vec<Scale>,
    pub depths: [u8; 2],
}

impl StepWriter<'_> {
    fn tensor(&self, value: Value) -> Binding {
        let Place { layout, span } = self.memory.places[&value];
        Binding::tensor(layout, span, self.work.nodes[value].shape.channels)
    }

    fn whole(&self, buffer: usize) -> Binding {
        Binding::raw(Span { buffer, offset: 0, bytes: self.plan.buffers[buffer] })
    }

    fn step(&self, value: Value, kernel: Kernel, output: Binding) -> Step {
        let node = &self.work.nodes[value];
        Step {
            kernel,
            expression: Expression::default(),
            half: false,
            channels: node.shape.channels,
            source: Coding::of(self.pass.source),
            output,
            input: None,
            operands: Vec::new(),
            name: node.name.clone(),
            size: node.shape.extent(),
            layer: None,
            extra: [0; 4],
            upwards: false,
            mean: None,
        }
    }

    pub fn add(&mut self, value: Value, conv: Option<Value>, sliced: bool, expression: Expression) {
        if let Some(&(Place { layout, span }, channels)) = self.memory.clears.get(&value) {
            let step = self.step(value, Kernel::ClearBorder, Binding::tensor(layout, span, channels));
            let extra = [layout.border as i32, (layout.pixel_bytes() / 8) as i32, 0, 0];
            self.plan.steps.push(Step { name: "clear border".into(), extra, ..step });
        }
        let mut step = match self.work.nodes[value].op {
            Op::Mean => return self.add_mean(value),
            Op::Hooks(ref chain) => {
                let input = Some(self.tensor(self.work.nodes[value].inputs[0]));
                let node = Step { input, ..self.step(value, Kernel::Map { by_group: false }, self.tensor(value)) };
                return self.add_chain(chain, &node);
            }
            Op::Pack => {
                let target = self.pass.target;
                let dither = target.depth < self.depths[0];
                let step =
                    self.step(value, Kernel::Pack { target: Coding::of(target), dither }, self.whole(TARGET_BUFFER));
                Step { size: self.plan.tiling.tile, ..step }
            }
            _ => self.step(value, Kernel::Map { by_group: sliced }, self.tensor(value)),
        };
        let bind = |operand: &Operand| match *operand {
            Operand::Value(value) => self.tensor(value),
            Operand::Frame(frame) => self.whole(TARGET_BUFFER + 1 + frame as usize),
        };
        step.operands = expression.operands.iter().map(bind).collect();
        step.expression = expression;
        if let Some(conv) = conv {
            self.start_with_convolution(&mut step, conv);
        }
        step.input
            .iter_mut()
            .chain(&mut step.operands)
            .for_each(|read| read.shared = read.span.buffer == step.output.span.buffer);
        self.plan.steps.push(step);
    }

    fn start_with_convolution(&self, step: &mut Step, conv: Value) {
        let node = &self.work.nodes[conv];
        let (Op::Conv(layer), Some(output)) = (&node.op, step.output.element) else {
            unreachable!("fusion lists only convolutions")
        };
        let slots = step.channels.next_multiple_of(output.lanes);
        let class = Class::new(self.plan.form, layer, slots, layer.grid(step.size), self.pass.frames() == 2);
        let mut biases = layer.biases(slots);
        biases.resize((class.blocks * self.plan.form.lanes()) as usize, 0.0);
        let bias = step.expression.add_constants(&biases);
        let mut input = self.tensor(node.inputs[0]);
        input.view[0] += layer.offset[1] * input.view[1] + layer.offset[0];
        let all_half = step.operands.iter().all(|operand| operand.element.is_some_and(|element| element.half));

        step.kernel = Kernel::Conv { class, shuffle: layer.shuffle(), slots, bias };
        step.half = output.half && all_half && step.expression.suits_half();
        step.upwards = self
            .plan
            .steps
            .iter()
            .rfind(|step| !matches!(step.kernel, Kernel::ClearBorder))
            .is_some_and(|before| !before.upwards);
        step.input = Some(input);
        step.name.clone_from(&node.name);
        step.layer = Some((**layer).clone());
    }

    fn add_mean(&mut self, value: Value) {
        let input = self.work.nodes[value].inputs[0];
        let (picture, Scale { up, down }) = (self.tensor(input), self.scales[input]);
        let groups = self.work.nodes[value].shape.channels.next_multiple_of(16) / 4;
        self.plan.buffers.push(u64::from(groups * (MEAN_CHUNKS + 1)) * 16);
        let sums = self.whole(self.plan.buffers.len() - 1);
        let (size, window, source) =
            (self.work.nodes[input].shape.extent(), self.plan.tiling.window, self.pass.source.size);
        let scaled = |pixels: u32| (u64::from(pixels) * up / down) as i32;
        let beyond_window =
            [size.width as i32 - scaled(window.width), size.height as i32 - scaled(window.height)].map(|both| both / 2);
        let whole = [
            size.width as i32 + scaled(source.width - window.width),
            size.height as i32 + scaled(source.height - window.height),
        ];
        let mean = Some(self.plan.means);

        let sum = self.step(value, Kernel::MeanSum, sums);
        let extra = [up as i32, down as i32, beyond_window[0], beyond_window[1]];
        self.plan.steps.push(Step { input: Some(picture), size, extra, mean, ..sum });
        let finish = self.step(value, Kernel::MeanFinish, self.tensor(value));
        self.plan.steps.push(Step {
            input: Some(Binding { shared: true, ..sums }),
            extra: [whole[0], whole[1], 0, 0],
            mean,
            ..finish
        });
        self.plan.means += 1;
    }
}

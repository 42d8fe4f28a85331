//! ONNX upscalers.
//!
//! Shape arithmetic is folded by running it at one frame size. That could freeze the size into
//! the graph, so the import is repeated at other sizes and must give the same graph each time.

mod arithmetic;
mod array;
mod call;
mod fold;
mod layout;
mod linear;
mod pass;
mod proto;
mod resize;
mod view;
mod wire;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Component, Path};
use std::sync::Arc;

use super::builder::{Builder, PROBE};
use super::{ImportOptions, ValueRange, excerpt, upscaler};
use crate::error::{Result, bail, ensure, error};
use crate::frame::{MAX_SIDE, Size};
use crate::model::Model;
use crate::model::graph::{Graph, Op, Sides, Tensor};
use crate::model::shape::MAX_NODES;
use array::Budget;
use call::{Call, Operand};
use pass::{ByPad, Pass};
use proto::{Element, External, Node, Port};
use view::View;

/// Those whose definitions have been compared with what is implemented here.
const OPSETS: RangeInclusive<i64> = 7..=29;

/// A network rounds the size up before anything else, or straight after adding a border.
const MAX_LEADING_PADS: usize = 2;

/// The format has no magic number, but writers start with field 1, the IR version.
pub(super) fn is_onnx(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 1..=63, ..])
}

/// The files that hold weights kept outside the model, relative to its folder.
pub(super) fn external_files(bytes: &[u8]) -> Result<Vec<&str>> {
    locations(&proto::parse(bytes)?)
}

fn locations<'a>(file: &proto::Model<'a>) -> Result<Vec<&'a str>> {
    let in_nodes = file.nodes.iter().flat_map(|node| &node.attributes).filter_map(|found| found.tensor.as_deref());
    let names: BTreeSet<&str> = file.initializers.iter().chain(in_nodes).filter_map(|tensor| tensor.location).collect();
    for name in &names {
        let stays_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_plain = stays_inside && excerpt(name) == *name;
        ensure!(is_plain, Model, "it keeps weights in {}, which is not a file in its own folder", excerpt(name));
    }
    Ok(names.into_iter().collect())
}

/// `parts` holds the model, and then its [`external_files`].
pub(super) fn import(parts: &[&[u8]], options: &ImportOptions) -> Result<Model> {
    let file = proto::parse(parts[0])?;
    let (opset, outputs) = (file.opset, file.outputs.len());
    ensure!(
        OPSETS.contains(&opset),
        Model,
        "it uses opset {opset}; {} to {} are supported",
        OPSETS.start(),
        OPSETS.end()
    );
    ensure!(outputs == 1, Model, "it has {outputs} outputs, where an upscaler has one");
    // Most of an export's nodes can be constants and shape arithmetic, which leave none in our graph.
    ensure!(file.nodes.len() <= 2 * MAX_NODES, Model, "it has more than {} nodes", 2 * MAX_NODES);
    let external: External = locations(&file)?.into_iter().zip(parts[1..].iter().copied()).collect();
    let (budget, mut weights) = (Budget::default(), HashMap::new());
    for tensor in &file.initializers {
        weights.insert(tensor.name, Operand::Known(tensor.decode(&external, &budget)?));
    }
    // Older exporters list the weights among the inputs.
    let inputs: Vec<&Port> = file.inputs.iter().filter(|input| !weights.contains_key(input.name)).collect();
    let [input] = *inputs else { bail!(Model, "it has {} inputs, where an upscaler has one", inputs.len()) };
    let layout = Layout::of(input)?;
    let importer = Importer { order: order(&file.nodes)?, file: &file, external, weights, input: input.name, layout };
    let network = match layout.channels {
        Some(channels) => importer.network(channels)?,
        None => importer.network(3).or_else(|cause| importer.network(1).map_err(|_| cause))?,
    };
    upscaler::wrap(&network, options)
}

/// How the graph wants its frame.
#[derive(Clone, Copy)]
struct Layout {
    channels_last: bool,
    channels: Option<usize>,
    /// The size that it was exported for, unless that is left open.
    size: Option<Size>,
}

impl Layout {
    fn of(input: &Port) -> Result<Self> {
        let is_float = matches!(Element::new(input.element), Ok(Element::Float(_)));
        ensure!(is_float, Model, "its input is not floating-point; use an f32 or f16 export");
        let (channels_last, channels, height, width) = match *input.sides {
            [] => (false, None, None, None),
            [_, channels @ Some(1 | 3), height, width] => (false, channels, height, width),
            [_, height, width, channels @ Some(1 | 3)] => (true, channels, height, width),
            [_, channels, height, width] => (false, channels, height, width),
            _ => bail!(Model, "its input has {} dimensions, where a picture has 4", input.sides.len()),
        };
        let side = |side: Option<i64>| u32::try_from(side?).ok().filter(|side| (2..=MAX_SIDE).contains(side));
        let size = side(width).zip(side(height)).map(|(width, height)| Size::new(width, height));
        Ok(Self { channels_last, channels: channels.map(|channels| channels as usize), size })
    }
}

/// The nodes in an order that puts each after its inputs. The format demands that of the file,
/// but converters to f16 append their casts at the end.
fn order(nodes: &[Node]) -> Result<Vec<usize>> {
    let makers: HashMap<&str, usize> = nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |&name| (name, index)))
        .collect();
    let (mut waits_for, mut readers) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for &maker in node.inputs.iter().filter(|name| !name.is_empty()).filter_map(|name| makers.get(name)) {
            waits_for[index] += 1;
            readers[maker].push(index);
        }
    }
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&index| waits_for[index] == 0).collect();
    let mut order = Vec::new();
    while let Some(index) = ready.pop_first() {
        order.push(index);
        for &reader in &readers[index] {
            waits_for[reader] -= 1;
            ready.extend((waits_for[reader] == 0).then_some(reader));
        }
    }
    ensure!(order.len() == nodes.len(), Model, "its graph has a cycle");
    Ok(order)
}

struct Importer<'a> {
    file: &'a proto::Model<'a>,
    order: Vec<usize>,
    external: External<'a>,
    weights: HashMap<&'a str, Operand>,
    input: &'a str,
    layout: Layout,
}

impl Importer<'_> {
    fn network(&self, channels: usize) -> Result<upscaler::Network> {
        let graph = match self.layout.size {
            Some(size) => self.lower_for_one_size(size, channels)?,
            None => self.lower_for_any_size(channels)?,
        };
        Ok(upscaler::Network { graph, luma: channels == 1, range: ValueRange::Unit })
    }

    /// The graph's sizes are constants that mean this size, so its padding up to a multiple is one too.
    /// That multiple is taken to be the smallest that explains the amounts and suits the strides.
    fn lower_for_one_size(&self, size: Size, channels: usize) -> Result<Graph> {
        let mut pads = ByPad::new();
        let graph = self.lower(size, channels, &ByPad::new(), &mut pads)?;
        let Err(cause) = upscaler::measure(&graph) else { return Ok(graph) };
        let rounding = |(&pad, multiple): (&usize, u32)| {
            let graph = self.lower(size, channels, &[(pad, multiple.into())].into(), &mut ByPad::new()).ok()?;
            // Amounts that are not this multiple's leave the picture off centre.
            let is_centred =
                |op: &Op| matches!(*op, Op::Pad { sides, multiple: 2.., .. } if sides == Sides::all(sides.left));
            (graph.nodes.iter().any(|node| is_centred(&node.op)) && upscaler::takes_any_size(&graph)).then_some(graph)
        };
        let first_pads = self.order.iter().filter(|node| pads.contains_key(node)).take(MAX_LEADING_PADS);
        let mut candidates =
            first_pads.flat_map(|pad| upscaler::MULTIPLES[1..].iter().map(move |&multiple| (pad, multiple)));
        candidates.find_map(rounding).ok_or_else(|| {
            error!(Model, "{cause}. It was exported for {size} alone; one with dynamic height and width may work")
        })
    }

    fn lower_for_any_size(&self, channels: usize) -> Result<Graph> {
        // A `Pad` that rounds up to a multiple of m adds m - 1 more to a frame one pixel too wide.
        let (mut on_multiple, mut past_multiple) = (ByPad::new(), ByPad::new());
        let mut graph = self.lower(PROBE, channels, &ByPad::new(), &mut on_multiple)?;
        if !on_multiple.is_empty() {
            // Most graphs that do not pad themselves fail at this size, which is no fault.
            let _ =
                self.lower(Size::new(PROBE.width + 1, PROBE.height + 1), channels, &ByPad::new(), &mut past_multiple);
        }
        let multiple = |(pad, right): (usize, i64)| Some((pad, right - on_multiple.get(&pad)? + 1));
        let multiples: ByPad = past_multiple.into_iter().filter_map(multiple).filter(|&(_, m)| m > 1).collect();
        let lower = |size| self.lower(size, channels, &multiples, &mut ByPad::new());
        if !multiples.is_empty() {
            graph = lower(PROBE)?;
        }

        let geometry = upscaler::measure(&graph)?;
        for size in [Size::new(67, 45), Size::new(38, 131), Size::new(256, 98)].map(|frame| geometry.padded(frame)) {
            let other = lower(size).map_err(|cause| cause.within(format_args!("for a {size} frame")))?;
            ensure_same(&graph, &other)?;
        }
        Ok(graph)
    }

    fn lower(&self, size: Size, channels: usize, multiples: &ByPad, right_pads: &mut ByPad) -> Result<Graph> {
        let mut builder = Builder::new(size);
        let frame = builder.frame_with_channels(channels)?;
        let (into, out_of) =
            if self.layout.channels_last { ([0, 2, 3, 1], [0, 3, 1, 2]) } else { ([0, 1, 2, 3], [0, 1, 2, 3]) };
        let mut operands = self.weights.clone();
        operands.insert(self.input, Operand::Computed(View::new(&builder, frame).transposed(&into)));
        let (opset, external) = (self.file.opset, &self.external);
        let mut pass = Pass { builder, frame, opset, external, budget: Budget::default(), multiples, right_pads };

        for &index in &self.order {
            let node = &self.file.nodes[index];
            let mut run = || {
                let operand = |&name: &&str| match operands.get(name) {
                    _ if name.is_empty() => Ok(None),
                    Some(operand) => Ok(Some(operand.clone())),
                    None => bail!(Model, "nothing makes its input {}", excerpt(name)),
                };
                let call = Call { node, index, operands: node.inputs.iter().map(operand).collect::<Result<_>>()? };
                let results = pass.run(&call)?;
                call.ensure_all_read().map(|()| results)
            };
            let place = || format!("{} node {}", excerpt(node.op), excerpt(node.name));
            let results = run().map_err(|cause| cause.within(place().trim_end()))?;
            operands.extend(node.outputs.iter().copied().zip(results));
        }

        let output = match operands.get(self.file.outputs[0].name) {
            Some(Operand::Computed(view)) if view.shape().len() == 4 => view.transposed(&out_of),
            _ => bail!(Model, "its output is not a picture made from its input"),
        };
        let output =
            output.picture(&mut pass.builder, "output").map_err(|_| error!(Model, "its output is not a picture"))?;
        Ok(pass.builder.finish(output))
    }
}

fn ensure_same(graph: &Graph, other: &Graph) -> Result<()> {
    let same = |(a, b): (&Tensor, &Tensor)| {
        let bits = |tensor: &Tensor| bytemuck::cast_slice::<f32, u8>(&tensor.data).to_vec();
        a.shape == b.shape && (Arc::ptr_eq(&a.data, &b.data) || bits(a) == bits(b))
    };
    if graph.nodes == other.nodes && graph.weights.iter().zip(&other.weights).all(same) {
        return Ok(());
    }
    let changed = graph.nodes.iter().zip(&other.nodes).find(|(a, b)| a != b);
    let place = changed.map_or("a constant".to_owned(), |(node, _)| format!("node {}", node.name));
    bail!(Model, "{place} depends on the frame's size in a way that is not supported; export it with a fixed size")
}

//! Pads Real-CUGAN as its own runners do, where the frame's size does not suit its strides.
//!
//! The importer's one rule for padding is wrong in two cases. They are corrected when a graph is
//! planned, not when it is imported, because converted files hold such graphs and job folders name
//! a model by them.

use std::borrow::Cow;

use super::graph::{Graph, Node, Op, PadMode, Sides, Value};
use super::shape;
use crate::frame::Size;

/// What the 3x, 2x and 4x networks add to each side of a frame, and what the fast 2x one does.
const BORDERS: [u32; 3] = [14, 18, 19];
const FAST_BORDER: u32 = 38;

/// The result on frames that need no rounding up stays the same.
pub(crate) fn corrected(graph: &Graph) -> Cow<'_, Graph> {
    let before_layers = graph.nodes.iter().enumerate().take_while(|(_, node)| !matches!(node.op, Op::Conv(_)));
    let pads = before_layers.filter_map(|(value, node)| {
        let Op::Pad { sides, multiple, mode: PadMode::Reflect } = node.op else { return None };
        (sides == Sides::all(sides.left)).then_some((value, sides.left, multiple))
    });
    let reflect = |border: u32, multiple: u32| Op::Pad { sides: Sides::all(border), multiple, mode: PadMode::Reflect };
    match *pads.collect::<Vec<_>>() {
        // The fast network cannot round up to 4 by itself. spandrel does that first, in a reflection of its own.
        [(pad, FAST_BORDER, 4)] => {
            Cow::Owned(replaced(graph, pad, reflect(0, 4), &graph.nodes[pad].inputs, reflect(FAST_BORDER, 1)))
        }
        // An ONNX export has its border inside, and rounds up in the same reflection.
        [(outer, 0, multiple), (inner, border, own)]
            if BORDERS.contains(&border)
                && multiple.is_multiple_of(own)
                && same_size(graph, outer, graph.nodes[inner].inputs[0]) =>
        {
            let inputs = [graph.nodes[inner].inputs[0], graph.nodes[outer].inputs[0]];
            Cow::Owned(replaced(graph, inner, Op::CropLike { scale: 1 }, &inputs, reflect(border, multiple)))
        }
        _ => Cow::Borrowed(graph),
    }
}

fn same_size(graph: &Graph, a: Value, b: Value) -> bool {
    shape::infer(graph, Size::new(67, 45)).is_ok_and(|shapes| shapes[a].size == shapes[b].size)
}

/// The graph with one node replaced by two: `first` reads `inputs`, and `second` reads `first`.
fn replaced(graph: &Graph, value: Value, first: Op, inputs: &[Value], second: Op) -> Graph {
    let mut graph = graph.clone();
    let readers = graph.nodes.iter_mut().flat_map(|node| &mut node.inputs).chain([&mut graph.output]);
    readers.filter(|input| **input >= value).for_each(|input| *input += 1);
    let nodes = [(first, inputs.to_vec()), (second, vec![value])];
    graph.nodes.splice(value..=value, nodes.map(|(op, inputs)| Node { name: "pad".to_owned(), op, inputs }));
    graph
}

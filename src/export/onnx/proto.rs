//! Builds the messages of `onnx.proto`. Numbers are its field numbers and enum values.

use super::wire::Message;

/// Opset 16 is the first with `GridSample`, and it goes with this version of the format.
const OPSET: i64 = 16;
const IR_VERSION: i64 = 8;

pub(super) const FLOAT: i64 = 1;
const INT64: i64 = 7;

pub(super) enum Attribute<'a> {
    Integer(i64),
    Integers(&'a [i64]),
    Float(f32),
    Text(&'a str),
}

/// A side of an input or output.
pub(super) enum Side<'a> {
    Fixed(i64),
    Named(&'a str),
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Message>,
    initializers: Vec<Message>,
    inputs: Vec<Message>,
}

impl Graph {
    /// Gives the name of its result.
    pub fn node(&mut self, op: &str, inputs: &[&str], attributes: &[(&str, Attribute<'_>)]) -> String {
        let name = format!("{op}_{}", self.nodes.len());
        self.named_node(&name, op, inputs, attributes);
        name
    }

    pub fn named_node(&mut self, name: &str, op: &str, inputs: &[&str], attributes: &[(&str, Attribute<'_>)]) {
        let attributes = attributes.iter().map(|(name, value)| {
            let attribute = Message::default().bytes(1, name);
            match *value {
                Attribute::Float(number) => attribute.float(2, number).integer(20, 1),
                Attribute::Integer(number) => attribute.integer(3, number).integer(20, 2),
                Attribute::Text(text) => attribute.bytes(4, text).integer(20, 3),
                Attribute::Integers(numbers) => attribute.integers(8, numbers).integer(20, 7),
            }
        });
        self.nodes
            .push(Message::default().each(1, inputs).bytes(2, name).bytes(3, name).bytes(4, op).each(5, attributes));
    }

    pub fn floats(&mut self, shape: &[usize], numbers: &[f32]) -> String {
        self.initializer(shape, FLOAT, numbers.iter().flat_map(|number| number.to_le_bytes()).collect())
    }

    pub fn integers(&mut self, shape: &[usize], numbers: &[i64]) -> String {
        self.initializer(shape, INT64, numbers.iter().flat_map(|number| number.to_le_bytes()).collect())
    }

    pub fn list(&mut self, numbers: &[i64]) -> String {
        self.integers(&[numbers.len()], numbers)
    }

    fn initializer(&mut self, shape: &[usize], element: i64, bytes: Vec<u8>) -> String {
        let (name, shape): (_, Vec<i64>) =
            (format!("constant_{}", self.initializers.len()), shape.iter().map(|&side| side as i64).collect());
        self.initializers
            .push(Message::default().integers(1, &shape).integer(2, element).bytes(8, &name).bytes(9, bytes));
        name
    }

    pub fn input(&mut self, name: &str, sides: &[Side<'_>]) {
        self.inputs.push(port(name, sides));
    }

    /// The whole file.
    pub fn into_model(self, output: &str, sides: &[Side<'_>], metadata: &[(&str, &str)]) -> Vec<u8> {
        let graph = Message::default().each(1, self.nodes).bytes(2, "network").each(5, self.initializers);
        let graph = graph.each(11, self.inputs).bytes(12, port(output, sides));
        let metadata = metadata.iter().map(|(key, value)| Message::default().bytes(1, key).bytes(2, value));
        let model = Message::default().integer(1, IR_VERSION).bytes(2, "upframe").bytes(3, env!("CARGO_PKG_VERSION"));
        model.bytes(7, graph).bytes(8, Message::default().integer(2, OPSET)).each(14, metadata).0
    }
}

fn port(name: &str, sides: &[Side<'_>]) -> Message {
    let sides = sides.iter().map(|side| match *side {
        Side::Fixed(length) => Message::default().integer(1, length),
        Side::Named(name) => Message::default().bytes(2, name),
    });
    let tensor = Message::default().integer(1, FLOAT).bytes(2, Message::default().each(1, sides));
    Message::default().bytes(1, name).bytes(2, Message::default().bytes(1, tensor))
}

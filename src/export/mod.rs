//! Writers of other programs' model formats.

pub(crate) mod onnx;

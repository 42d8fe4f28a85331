//! SRVGGNetCompact: a chain of convolutions that corrects the nearest-neighbour enlargement.

use super::Layers;
use crate::error::{Result, ensure};
use crate::model::graph::{Binary, Value};

pub(super) fn build(layers: &mut Layers) -> Result<Value> {
    let frame = layers.frame(layers.dict.kernel_shape("body.0")?[1])?;
    ensure!(
        layers.dict.has_layer("body.1"),
        Model,
        "it has no PReLU slopes, and a state dict cannot tell ReLU from leaky ReLU; export it to ONNX"
    );
    let (mut x, mut index) = (layers.conv("body.0", frame)?, 1);
    while layers.dict.has_layer(&format!("body.{index}")) {
        let key = format!("body.{index}.weight");
        let slopes = layers.dict.take(&key)?;
        ensure!(slopes.shape.len() == 1, Model, "{key} is not a list of PReLU slopes");
        x = layers.builder.with_constants(&key, Binary::Prelu, x, &slopes.data).map_err(|cause| cause.within(&key))?;
        x = layers.conv(&format!("body.{}", index + 1), x)?;
        index += 2;
    }
    let (detail, scale) = layers.shuffle_like(x, frame)?;
    let enlarged = layers.builder.nearest("residual", frame, scale)?;
    layers.add("residual", detail, enlarged)
}

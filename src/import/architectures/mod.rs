//! Rebuilds a network from its state dict. The keys tell the architecture and the shapes its sizes.

mod compact;
mod cugan;
mod esrgan;
mod span;

use super::builder::{Builder, Kernel, PROBE, Window};
use super::state_dict::StateDict;
use super::{ImportOptions, ValueRange, excerpt, upscaler};
use crate::error::{Result, bail, ensure};
use crate::model::Model;
use crate::model::graph::{Binary, Op, Value};

type Build = fn(&mut Layers) -> Result<Value>;

/// Each architecture's name, layers any one of which gives it away, and its construction.
const SUPPORTED: [(&str, &[&str], Build); 4] = [
    ("ESRGAN", &esrgan::TELLING_LAYERS, esrgan::build),
    ("SPAN", &["block_1.c1_r.eval_conv", "block_1.c1_r.sk"], span::build),
    ("Real-CUGAN", &["unet1.conv1.conv.0"], cugan::build),
    ("SRVGGNetCompact", &["body.0"], compact::build),
];

/// Part of a key, and the architecture that it is typical of.
const UNSUPPORTED: [(&str, &str); 8] = [
    ("overlap_attn.", "HAT"),
    ("residual_group.blocks.", "SwinIR or a relative"),
    (".attn.pos.", "DAT"),
    (".lk.conv.", "PLKSR"),
    ("residual_layer.0.residual_layer.", "OmniSR"),
    (".safm.mfr.", "SAFMN"),
    ("feats.0.block_n.", "SPANPlus"),
    ("block0.conv0.", "RIFE for PyTorch (use its ncnn files)"),
];

const ONNX_ADVICE: &str = ". An ONNX export works only if the network is made of convolutions, arithmetic, resizing \
                           and channel attention: not with max pooling, softmax, or layer or instance normalisation";

pub(super) fn import(dict: StateDict, options: &ImportOptions) -> Result<Model> {
    let found = SUPPORTED.iter().find(|(_, layers, _)| layers.iter().any(|layer| dict.has_layer(layer)));
    let Some((name, _, build)) = found else {
        let known = UNSUPPORTED.iter().find(|(part, _)| dict.keys().any(|key| key.contains(part)));
        let keys = dict.keys().take(3).map(excerpt).collect::<Vec<_>>().join(", ");
        ensure!(!keys.is_empty(), Model, "it holds no tensors");
        bail!(
            Model,
            "the architecture {} is not supported. State dicts of {} are{}",
            known.map_or(format!("with keys such as {keys}"), |(_, name)| (*name).to_owned()),
            SUPPORTED.map(|(name, ..)| name).join(", "),
            if known.is_some() { "" } else { ONNX_ADVICE }
        )
    };
    let mut layers = Layers { builder: Builder::new(PROBE), dict, luma: false, range: ValueRange::Unit };
    let output = build(&mut layers).and_then(|output| layers.dict.ensure_all_taken().map(|()| output));
    let output = output.map_err(|cause| cause.within(format_args!("read as {name}")))?;
    let Layers { builder, luma, range, .. } = layers;
    upscaler::wrap(&upscaler::Network { graph: builder.finish(output), luma, range }, options)
}

/// A graph under construction, and the tensors that it has not used yet.
struct Layers {
    builder: Builder,
    dict: StateDict,
    luma: bool,
    range: ValueRange,
}

impl Layers {
    fn frame(&mut self, channels: usize) -> Result<Value> {
        self.luma = channels == 1;
        self.builder.frame_with_channels(channels)
    }

    fn apply(&mut self, layer: &str, x: Value, kernel: Kernel, window: Window) -> Result<Value> {
        self.builder.conv(layer, x, kernel, window).map_err(|cause| cause.within(layer))
    }

    /// A convolution padded to keep the size.
    fn conv(&mut self, layer: &str, x: Value) -> Result<Value> {
        let kernel = self.dict.take_kernel(layer)?;
        let window = Window::padded(kernel.weight.shape[3] as u32 / 2);
        self.apply(layer, x, kernel, window)
    }

    fn add(&mut self, name: &str, a: Value, b: Value) -> Result<Value> {
        self.builder.binary(name, Binary::Add, a, b)
    }

    /// The pixel shuffle that leaves as many channels as `frame` has, and its factor.
    fn shuffle_like(&mut self, x: Value, frame: Value) -> Result<(Value, u32)> {
        let (channels, wanted) = (self.builder.channels(x), self.builder.channels(frame));
        let scale = (channels / wanted).isqrt();
        ensure!(
            scale * scale * wanted == channels,
            Model,
            "{channels} output channels do not make {wanted} at any scale"
        );
        Ok((if scale == 1 { x } else { self.builder.push("shuffle", Op::PixelShuffle(scale), &[x])? }, scale))
    }
}

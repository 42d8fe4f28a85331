//! ncnn's `.param` and `.bin` pairs: upscalers, and RIFE as one network or three.

mod layers;
mod param;
mod weights;

use std::collections::{HashMap, HashSet};

use super::builder::{Builder, PROBE};
use super::{ImportOptions, ValueRange, excerpt, files, rife, upscaler};
use crate::error::{Result, bail, ensure, error};
use crate::model::Model;
use crate::model::graph::{Graph, Input, Unary, Value};
use layers::Lowering;
use param::Layer;
use weights::Weights;

pub(super) fn is_param(text: &str) -> bool {
    text.trim_start().starts_with(param::MAGIC)
}

/// RIFE's networks before v4, in the order that [`import`] takes them.
pub(super) const RIFE_NETS: [&str; 3] = ["flownet", "contextnet", "fusionnet"];

/// `parts` holds each network's `.param` and then its `.bin`.
pub(super) fn import(parts: &[&[u8]], range: ValueRange, options: &ImportOptions) -> Result<Model> {
    match parts {
        [param, weights] => Net::parse(param, weights)?.import(range, options),
        [_, _, _, _, _, _] => {
            let net = |i: usize| Net::parse(parts[2 * i], parts[2 * i + 1]).map_err(|cause| cause.within(RIFE_NETS[i]));
            let nets = [&net(0)?, &net(1)?, &net(2)?];
            rife::wrap(&stitch(nets, false)?, Some(&stitch(nets, true)?))
        }
        _ => bail!(Model, "an ncnn .param file needs its .bin file"),
    }
}

/// One `.param` file with its `.bin`.
struct Net<'a> {
    layers: Vec<Layer>,
    weights: &'a [u8],
}

impl<'a> Net<'a> {
    fn parse(param: &[u8], weights: &'a [u8]) -> Result<Self> {
        Ok(Self { layers: param::parse(&files::text(param)?)?, weights })
    }

    /// The input blobs in the order of the file, or of their numbers if they are `in0`, `in1` and so on.
    fn inputs(&self) -> Vec<&str> {
        let layers = self.layers.iter().filter(|layer| layer.kind == "Input");
        let mut blobs: Vec<&str> = layers.flat_map(|layer| &layer.outputs).map(String::as_str).collect();
        let number = |blob: &str| blob.strip_prefix("input").or(blob.strip_prefix("in"))?.parse::<u32>().ok();
        if blobs.iter().all(|blob| number(blob).is_some()) {
            blobs.sort_by_key(|blob| number(blob));
        }
        blobs
    }

    /// Adds the network to a graph. Blob names vary between converters, so inputs go by their
    /// order, and the outputs are the blobs that no layer reads.
    fn lower(&self, builder: &mut Builder, feeds: &[Value]) -> Result<Vec<Value>> {
        let (inputs, expected) = (self.inputs(), feeds.len());
        ensure!(
            inputs.len() == expected,
            Model,
            "the network has {} inputs where {expected} are expected",
            inputs.len()
        );
        let mut blobs: HashMap<&str, Value> = inputs.into_iter().zip(feeds.iter().copied()).collect();
        let mut weights = Weights::new(self.weights);
        // An input's settings are only a suggested size.
        for layer in self.layers.iter().filter(|layer| layer.kind != "Input") {
            let Layer { line, kind, name, outputs, .. } = layer;
            let values = lower_layer(Lowering { builder, layer, weights: &mut weights }, &blobs)
                .map_err(|cause| cause.within(format_args!("line {line}: {kind} layer {name}")))?;
            blobs.extend(outputs.iter().map(String::as_str).zip(values));
        }
        weights.finish()?;

        let read: HashSet<&String> = self.layers.iter().flat_map(|layer| &layer.inputs).collect();
        let results = self.layers.iter().filter(|layer| !["Input", "Split", "MemoryData"].contains(&&*layer.kind));
        // A slice's parts may go unused; only a layer with nothing read of it is an output.
        let ends = results.filter(|layer| !layer.outputs.iter().any(|blob| read.contains(blob)));
        Ok(ends.flat_map(|layer| &layer.outputs).map(|blob| blobs[blob.as_str()]).collect())
    }

    fn lower_to_one(&self, builder: &mut Builder, feeds: &[Value]) -> Result<Value> {
        match self.lower(builder, feeds)?.as_slice() {
            &[output] => Ok(output),
            outputs => bail!(Model, "the network has {} outputs where one is expected", outputs.len()),
        }
    }

    /// A network on its own: an upscaler if it has one input, otherwise an interpolator.
    fn import(&self, range: ValueRange, options: &ImportOptions) -> Result<Model> {
        let inputs: &[Input] = match self.inputs().len() {
            1 => return self.upscaler(range, options),
            2 => &[Input::Frame(0), Input::Frame(1)],
            3 => &[Input::Frame(0), Input::Frame(1), Input::Time],
            count => bail!(Model, "the network has {count} inputs; an upscaler has 1, and an interpolator 2 or 3"),
        };
        let mut builder = Builder::new(PROBE);
        let feeds = inputs.iter().map(|&input| builder.input(input)).collect::<Result<Vec<_>>>()?;
        let output = self.lower_to_one(&mut builder, &feeds)?;
        ensure!(
            builder.channels(output) == 3,
            Model,
            "the network does not give a picture; RIFE before v4 also needs contextnet and fusionnet in its folder"
        );
        let network = builder.finish(output);
        rife::wrap(&network, rife::with_half_flow(&network)?.as_ref())
    }

    fn upscaler(&self, range: ValueRange, options: &ImportOptions) -> Result<Model> {
        let build = |channels| {
            let mut builder = Builder::new(PROBE);
            let frame = builder.frame_with_channels(channels)?;
            let output = self.lower_to_one(&mut builder, &[frame])?;
            Ok(upscaler::Network { graph: builder.finish(output), luma: channels == 1, range })
        };
        // The file need not say how many channels go in.
        let network: Result<_> = build(3).or_else(|cause| build(1).map_err(|_| cause));
        upscaler::wrap(&network?, options)
    }
}

fn lower_layer(mut lowering: Lowering, blobs: &HashMap<&str, Value>) -> Result<Vec<Value>> {
    let value = |blob: &String| {
        let missing = || error!(Model, "no earlier layer makes its input {}: a cycle, or a gap", excerpt(blob));
        blobs.get(blob.as_str()).copied().ok_or_else(missing)
    };
    let inputs = lowering.layer.inputs.iter().map(value).collect::<Result<Vec<_>>>()?;
    let outputs = lowering.lower(&inputs)?;
    lowering.layer.ensure_all_read()?;
    Ok(outputs)
}

fn stitch([flownet, contextnet, fusionnet]: [&Net; 3], half_flow: bool) -> Result<Graph> {
    let mut builder = Builder::new(PROBE);
    let frames = [builder.input(Input::Frame(0))?, builder.input(Input::Frame(1))?];
    let scale = if half_flow { 0.5 } else { 1.0 };
    let seen = [builder.bilinear("halve", frames[0], scale)?, builder.bilinear("halve", frames[1], scale)?];
    let mut flow = flownet.lower_to_one(&mut builder, &seen).map_err(|cause| cause.within("flownet"))?;
    if half_flow {
        flow = rife::enlarge_flow(&mut builder, flow)?;
    }
    let flows = match builder.channels(flow) {
        4 => [builder.select("first flow", flow, 0..2)?, builder.select("second flow", flow, 2..4)?],
        // One flow, towards the first frame; these versions' contextnet negates what it is given.
        2 => [builder.unary("first flow", Unary::Neg, flow)?, flow],
        channels => bail!(Model, "flownet gives {channels} channels where a flow has 2 or 4"),
    };
    let mut feeds = vec![frames[0], frames[1], flow];
    for (frame, flow) in frames.into_iter().zip(flows) {
        feeds.extend(contextnet.lower(&mut builder, &[frame, flow]).map_err(|cause| cause.within("contextnet"))?);
    }
    let output = fusionnet.lower_to_one(&mut builder, &feeds).map_err(|cause| cause.within("fusionnet"))?;
    Ok(builder.finish(output))
}

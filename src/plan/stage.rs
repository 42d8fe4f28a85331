//! What a pass does to frames: its stages, in order.

use super::finish::Finish;
use super::mpv::Shaders;
use super::route::Neighbours;
use super::tiling::Tiling;
use crate::error::{Result, bail, ensure};
use crate::events;
use crate::frame::{Channels, Format, MAX_SIDE, Size};
use crate::model::attention::Tokens;
use crate::model::graph::{Graph, Op};
use crate::model::{Kind, Model};

/// The scale of a shader that is not the last stage. The last one is given the target's size.
const SHADER_SCALE: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    /// Makes a frame between two source frames, so it comes first.
    Interpolator(&'a Graph),
    Upscaler {
        graph: &'a Graph,
        scale: u32,
        unclipped: bool,
    },
    Shaders(Shaders<'a>),
}

impl<'a> Stage<'a> {
    /// The stages that apply these models, one after another, to frames that were decoded as `source`.
    pub fn chain(models: impl IntoIterator<Item = &'a Model>, source: Format) -> Result<Vec<Self>> {
        let (mut stages, mut size) = (Vec::new(), source.size);
        for model in models {
            ensure!(
                size.width.max(size.height) <= MAX_SIDE,
                Usage,
                "model {} would be given frames of {size}, and a side may have at most {MAX_SIDE} pixels",
                stages.len() + 1
            );
            let stage = match model.kind {
                Kind::Upscale { scale } => Self::Upscaler { graph: &model.graph, scale, unclipped: model.unclipped },
                Kind::Shaders => Self::Shaders(Shaders { files: &model.shaders, native: Format { size, ..source } }),
                Kind::Interpolate { .. } => bail!(Usage, "an interpolator cannot upscale"),
            };
            size = Size::new(size.width * stage.scale(), size.height * stage.scale());
            stages.push(stage);
        }
        ensure!(
            stages.iter().filter(|stage| stage.neighbours().frames() > 1).count() <= 1,
            Usage,
            "only one of the models may read several frames; run the others in jobs of their own"
        );
        Ok(stages)
    }

    pub(super) fn neighbours(&self) -> Neighbours {
        match *self {
            Self::Upscaler { graph, .. } => Neighbours::of([graph]),
            Self::Interpolator(_) | Self::Shaders(_) => Neighbours::default(),
        }
    }

    /// How much it enlarges a frame for the next stage.
    pub fn scale(&self) -> u32 {
        match self {
            Self::Interpolator(_) => 1,
            Self::Upscaler { scale, .. } => *scale,
            Self::Shaders(_) => SHADER_SCALE,
        }
    }
}

/// From source planes to target planes. The last stage's result is resized to the target.
#[derive(Clone)]
pub(crate) struct Pass<'a> {
    pub source: Format,
    pub target: Format,
    pub stages: Vec<Stage<'a>>,
    pub finish: Finish,
    /// The formats that the job decodes and encodes. A pass between other passes has different ones of its own.
    pub decoded: Format,
    pub encoded: Format,
}

impl<'a> Pass<'a> {
    /// A job's only pass.
    pub fn new(source: Format, target: Format, stages: Vec<Stage<'a>>) -> Self {
        Self { source, target, stages, finish: Finish::default(), decoded: source, encoded: target }
    }

    /// What its stages read around each frame. Its source frames are numbered from the first of those.
    pub fn neighbours(&self) -> Neighbours {
        self.stages.iter().map(Stage::neighbours).max_by_key(|neighbours| neighbours.frames()).unwrap_or_default()
    }

    fn upscalers_operators(&self) -> impl Iterator<Item = &'a Op> {
        let graph = |stage: &Stage<'a>| if let Stage::Upscaler { graph, .. } = *stage { Some(graph) } else { None };
        self.stages.iter().filter_map(graph).flat_map(|graph| &graph.nodes).map(|node| &node.op)
    }

    /// How many values its upscalers take from the whole frame.
    pub fn reductions(&self) -> usize {
        let reduces =
            |op: &&Op| matches!(op, Op::GlobalMean | Op::GlobalMeanSquare | Op::GlobalMax | Op::Products { .. });
        self.upscalers_operators().filter(reduces).count()
    }

    /// Whether pixels attend to others anywhere in the frame, so that tiles cannot equal it.
    pub fn attends_everywhere(&self) -> bool {
        let is_global = |tokens| matches!(tokens, Tokens::Grid { .. } | Tokens::All | Tokens::Sorted { .. });
        self.upscalers_operators().any(|op| matches!(op, Op::Attention(attention) if is_global(attention.tokens)))
    }

    /// Tells the user if these tiles change the picture.
    pub fn warn_of<'t>(&self, mut tilings: impl Iterator<Item = &'t Tiling>) {
        if self.attends_everywhere() && tilings.any(|tiling| tiling.len() > 1) {
            events::warn!(
                "this network attends to the whole frame, so its tiles differ from it; a larger --vram avoids tiles"
            );
        }
    }

    /// The level behind a source with alpha, if the target has none: black in video, which has
    /// limited range, and white in pictures.
    pub(super) fn background(&self) -> f32 {
        if self.encoded.full_range { 1.0 } else { 0.0 }
    }

    /// Whether pictures need more precision than f16 has.
    pub(super) fn is_deep(&self) -> bool {
        self.decoded.depth.max(self.encoded.depth) > 8 || self.finish.light.is_some()
    }

    pub fn dithers(&self) -> bool {
        self.target.depth < self.decoded.depth
    }

    /// Whether the source's format ends at black and white. Colours are then clipped between stages, as a file would.
    pub(super) fn clips(&self) -> bool {
        let Format { full_range, float, channels, .. } = self.decoded;
        full_range && float.is_none() && !matches!(channels, Channels::Yuv { .. })
    }
}

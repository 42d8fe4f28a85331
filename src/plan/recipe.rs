//! What to make of each frame, and the passes that this takes.

use std::sync::Arc;

use super::finish::Finish;
use super::route::{Neighbours, Route};
use super::stage::{Pass, Stage};
use crate::error::{Result, bail};
use crate::frame::{Channels, Format};
use crate::model::{Kind, Model};

#[derive(Clone)]
pub(crate) struct Recipe {
    pub source: Format,
    /// Whatever the last stage gives is resampled to this size with Lanczos.
    pub target: Format,
    /// Networks and shaders, in the order that frames go through them, after any interpolation.
    /// All but the last work at their own scale, which is 2 for shaders.
    pub stages: Vec<Arc<Model>>,
    pub interpolator: Option<Arc<Model>>,
    pub half_flow: bool,
    pub finish: Finish,
}

impl Recipe {
    /// With nothing but these stages.
    pub fn new(source: Format, target: Format, stages: Vec<Arc<Model>>) -> Self {
        Self { source, target, stages, interpolator: None, half_flow: false, finish: Finish::default() }
    }

    /// The stages that follow any interpolation.
    pub fn chain(&self) -> Result<Vec<Stage<'_>>> {
        Stage::chain(self.stages.iter().map(Arc::as_ref), self.source)
    }

    /// What the stages read around each frame.
    pub fn neighbours(&self) -> Neighbours {
        Neighbours::of(self.stages.iter().map(|model| &model.graph))
    }

    pub fn passes(&self) -> Result<Route<Pass<'_>>> {
        let Self { source, target, .. } = *self;
        let plain = Pass::new(source, target, Vec::new());
        let direct = Pass { stages: self.chain()?, finish: self.finish.clone(), ..plain };
        let only_resizes = self.stages.is_empty() && !self.finish.acts_alone();
        let unchanged = only_resizes && source == target;
        let still = (!unchanged).then(|| direct.clone());
        let Some(model) = self.interpolator.as_deref() else { return Ok(Route::Direct { still, between: None }) };
        let Kind::Interpolate { any_time } = model.kind else { bail!(Usage, "an upscaler cannot interpolate") };
        let stages = vec![Stage::Interpolator(match (self.half_flow, &model.half_flow) {
            (false, _) => &model.graph,
            (true, Some(graph)) => graph,
            (true, None) => bail!(Usage, "this interpolator cannot compute its flow at half size"),
        })];
        if any_time && only_resizes {
            return Ok(Route::Direct { still, between: Some(Pass { stages, ..plain }) });
        }
        // Limited range leaves room for an interpolator's overshoot, but the colours of YUV and of floats need far more.
        let is_wide = matches!(source.channels, Channels::Yuv { .. }) || source.float.is_some();
        let channels = if is_wide { Channels::WideRgb } else { Channels::Rgb };
        let rgb = Format { channels, full_range: false, alpha: source.alpha && target.alpha, ..source.planar(16) };
        Ok(Route::Chained {
            convert: Pass { target: rgb, ..plain.clone() },
            between: Pass { source: rgb, target: rgb, stages, ..plain },
            finish: Pass { source: rgb, ..direct },
            frames: self.neighbours().frames(),
            any_time,
            unchanged,
        })
    }
}

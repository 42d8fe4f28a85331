//! What to make of each frame, and the passes that this takes.

use std::sync::Arc;

use super::route::Route;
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
}

impl Recipe {
    /// The stages that follow any interpolation.
    pub fn chain(&self) -> Result<Vec<Stage<'_>>> {
        Stage::chain(self.stages.iter().map(Arc::as_ref), self.source)
    }

    pub fn passes(&self) -> Result<Route<Pass<'_>>> {
        let Self { source, target, .. } = *self;
        let direct = Pass::new(source, target, self.chain()?);
        let unchanged = self.stages.is_empty() && source == target;
        let still = (!unchanged).then(|| direct.clone());
        let Some(model) = self.interpolator.as_deref() else { return Ok(Route::Direct { still, between: None }) };
        let Kind::Interpolate { any_time } = model.kind else { bail!(Usage, "an upscaler cannot interpolate") };
        let stages = vec![Stage::Interpolator(match (self.half_flow, &model.half_flow) {
            (false, _) => &model.graph,
            (true, Some(graph)) => graph,
            (true, None) => bail!(Usage, "this interpolator cannot compute its flow at half size"),
        })];
        if any_time && self.stages.is_empty() {
            return Ok(Route::Direct { still, between: Some(Pass { stages, ..direct }) });
        }
        // Limited range leaves room for an interpolator's overshoot, but the colours of YUV need far more.
        let channels = if let Channels::Yuv { .. } = source.channels { Channels::WideRgb } else { Channels::Rgb };
        let rgb = Format { channels, depth: 16, full_range: false, alpha: source.alpha && target.alpha, ..source };
        Ok(Route::Chained {
            convert: Pass { target: rgb, stages: Vec::new(), ..direct },
            between: Pass { source: rgb, target: rgb, stages, ..direct },
            finish: Pass { source: rgb, ..direct },
            any_time,
            unchanged,
        })
    }
}

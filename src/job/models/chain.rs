//! From a list of names to the stages that frames go through.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::sync::Arc;

use crate::error::{Result, ensure, error};
use crate::import::{self, ImportOptions, LANCZOS, Named, Wanted};
use crate::model::{Fetch, Kind, Model, sha256_hex};
use crate::pipeline::NamedModel;

/// The scale of shaders and Lanczos, which have none of their own.
const PLAIN_SCALE: f64 = 2.0;

pub(super) struct Chain {
    /// Consecutive shaders are one stage.
    pub stages: Vec<NamedModel>,
    /// The names of those that get the colour fix by default.
    pub colour_fixed: Vec<String>,
    /// What it enlarges by when no size is asked for.
    pub scale: f64,
}

impl Chain {
    /// A default model, which no file or added model of the same name stands in for.
    pub fn built_in(name: &str, scale: Option<f64>, fetch: &Fetch) -> Result<Self> {
        let named = import::reserved(name).ok_or_else(|| error!(Model, "{name} is not built in"))?;
        let model = named.load(scale, &ImportOptions::default(), fetch)?;
        let stages = vec![NamedModel { name: named.source_name(&model)?, model: Arc::new(model) }];
        Ok(Self { scale: own_scale(&stages), stages, colour_fixed: Vec::new() })
    }

    /// The last name that has several scales gets the one that makes up `scale`; others get their smallest.
    pub fn load(words: &[&OsStr], scale: Option<f64>, fetch: &Fetch) -> Result<Self> {
        // Every name is checked before the first download.
        let mut names = words.iter().map(|&word| Ok((word, import::find(word)?))).collect::<Result<Vec<_>>>()?;
        let is_lanczos = |named: &Named| matches!(named, Named::Lanczos);
        let ends_in_lanczos = names.pop_if(|(_, named)| is_lanczos(named)).is_some();
        ensure!(
            !names.iter().any(|(_, named)| is_lanczos(named)),
            Usage,
            "{LANCZOS} resizes the result, so it must be the last model"
        );
        let colour_fixed = RefCell::new(Vec::new());
        let load = |word, scale| {
            let stage = load(word, Wanted::Upscaler { scale }, fetch)?
                .ok_or_else(|| error!(Internal, "a model became a resize"))?;
            if import::find(word)?.has_colour_fix() {
                colour_fixed.borrow_mut().push(stage.name.clone());
            }
            Ok(stage)
        };
        let load_all = |names: &[(_, Named)]| {
            join_shaders(&names.iter().map(|&(word, _)| load(word, None)).collect::<Result<Vec<_>>>()?)
        };
        let adaptable = names.iter().rposition(|(_, named)| named.has_several_scales());
        let (before, rest) = names.split_at(adaptable.unwrap_or(names.len()));
        let mut stages = load_all(before)?;
        if let Some((&(word, _), after)) = rest.split_first() {
            let after = load_all(after)?;
            stages.push(load(word, scale.map(|scale| scale / own_scale(&stages) / own_scale(&after)))?);
            stages.extend(after);
        }
        let scale = own_scale(&stages) * if ends_in_lanczos { PLAIN_SCALE } else { 1.0 };
        Ok(Self { stages, colour_fixed: colour_fixed.into_inner(), scale })
    }
}

/// One model, downloaded if need be. `None` is Lanczos.
pub(super) fn load(word: &OsStr, wanted: Wanted, fetch: &Fetch) -> Result<Option<NamedModel>> {
    let Some(model) = import::resolve(word, wanted, fetch)? else { return Ok(None) };
    Ok(Some(NamedModel { name: import::find(word)?.source_name(&model)?, model: Arc::new(model) }))
}

fn own_scale(stages: &[NamedModel]) -> f64 {
    let scale = |stage: &NamedModel| match stage.model.kind {
        Kind::Upscale { scale } => scale.into(),
        Kind::Shaders => PLAIN_SCALE,
        Kind::Interpolate { .. } => 1.0,
    };
    stages.iter().map(scale).product()
}

/// Makes one stage of each run of shaders, so that they share their textures and sizes as in mpv.
fn join_shaders(stages: &[NamedModel]) -> Result<Vec<NamedModel>> {
    let join = |run: &[NamedModel]| match run {
        [only] => Ok(only.clone()),
        _ => {
            let model = Model::chain_shaders(run.iter().map(|stage| Model::clone(&stage.model)).collect())?;
            let names: Vec<&str> = run.iter().map(|stage| &*stage.name).collect();
            Ok(NamedModel { name: sha256_hex(&names), model: Arc::new(model) })
        }
    };
    stages.chunk_by(|a, b| a.model.kind == Kind::Shaders && b.model.kind == Kind::Shaders).map(join).collect()
}

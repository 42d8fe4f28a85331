//! What jobs can choose from: models, presets and devices.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::app::Shared;
use crate::api::Options;
use crate::flags::preset::BUILT_IN;
use crate::job::models::{DEFAULT_INTERPOLATOR, DEFAULT_UPSCALER, describe};
use crate::serve::child::protocol::{Device, Task};
use crate::serve::failure::Result;

#[derive(Serialize, Deserialize, ToSchema)]
struct Model {
    name: String,
    /// `upscale`, `shader` or `interpolate`.
    kind: Option<String>,
    good_for: String,
    #[serde(default)]
    #[schema(required)]
    materials: Vec<String>,
    /// Empty if it has no scale of its own.
    scales: Vec<u32>,
    licence: Option<String>,
    #[serde(default)]
    #[schema(required)]
    non_commercial: bool,
    /// If not, its first job or preview downloads it.
    #[serde(default)]
    #[schema(required)]
    downloaded: bool,
    /// One upscaler and one interpolator are.
    #[serde(default)]
    #[schema(required)]
    default: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Models {
    models: Vec<Model>,
}

#[derive(Serialize, ToSchema)]
struct Preset {
    name: &'static str,
    good_for: &'static str,
    /// That of a video whose name the server chooses.
    extension: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Presets {
    presets: Vec<Preset>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Devices {
    devices: Vec<Device>,
    /// The names of those that jobs run on.
    in_use: Vec<String>,
}

/// List the named models
#[utoipa::path(get, path = "/v1/models", tag = "server", responses((status = 200, body = Models, description = "All of them")))]
pub(super) async fn models(State(app): Shared) -> Result<Json<Models>> {
    let model = |facts: Value| -> Result<Model> {
        let downloaded = facts["on_disk"] != "no" && facts["on_disk"] != "partly";
        let model: Model = serde_json::from_value(facts)?;
        Ok(Model { downloaded, default: [DEFAULT_UPSCALER, DEFAULT_INTERPOLATOR].contains(&&*model.name), ..model })
    };
    app.blocking(move |_| Ok(Json(Models { models: describe::all()?.into_iter().map(model).collect::<Result<_>>()? })))
        .await
}

/// List the presets
#[utoipa::path(get, path = "/v1/presets", tag = "server", responses((status = 200, body = Presets, description = "All of them")))]
pub(super) async fn presets() -> Json<Presets> {
    let extension = |preset| Options { preset: Some(preset), ..Options::default() }.preset_extension();
    Json(Presets {
        presets: BUILT_IN
            .map(|(name, preset, good_for)| Preset { name, good_for, extension: extension(preset) })
            .into(),
    })
}

/// List the GPUs
#[utoipa::path(get, path = "/v1/devices", tag = "server", responses((status = 200, body = Devices, description = "All of them")))]
pub(super) async fn devices(State(app): Shared) -> Result<Json<Devices>> {
    app.abandonable(|app, is_abandoned| {
        Ok(Json(Devices { devices: app.reader.ask(Task::Devices, is_abandoned)?.0, in_use: app.devices.clone() }))
    })
    .await
}

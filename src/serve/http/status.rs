//! How the server is set up, and how it is doing.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::app::{BODY_BYTES, Shared};
use crate::serve::failure::Result;
use crate::serve::store;
use crate::serve::webhook::Webhook;

#[derive(Serialize, ToSchema)]
struct Limits {
    body_bytes: usize,
    upload_bytes: u64,
    /// Jobs that have not ended.
    queue: u32,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Server {
    version: &'static str,
    /// Whether it has one.
    token: bool,
    /// Whether videos go to a Temporal cluster.
    cluster: bool,
    jobs_at_once: usize,
    limits: Limits,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    status: &'static str,
}

/// Show the server's version and limits
#[utoipa::path(get, path = "/v1/server", tag = "server", responses((status = 200, body = Server, description = "The settings")))]
pub(super) async fn server(State(app): Shared) -> Json<Server> {
    let config = &app.config;
    Json(Server {
        version: env!("CARGO_PKG_VERSION"),
        token: app.token.is_some(),
        cluster: config.has_cluster,
        jobs_at_once: config.jobs,
        limits: Limits { body_bytes: BODY_BYTES, upload_bytes: config.upload_limit, queue: config.queue_limit },
    })
}

/// Check that the server answers, and can read its queue
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses((status = 200, body = Health, description = "It does")))]
pub(super) async fn health(State(app): Shared) -> Result<Json<Health>> {
    app.blocking(|app| app.queue.database.read(store::counts)).await?;
    Ok(Json(Health { status: "ok" }))
}

/// Give figures for Prometheus
#[utoipa::path(
    get, path = "/metrics", tag = "server",
    responses((status = 200, body = String, content_type = "application/openmetrics-text", description = "The figures")),
)]
pub(super) async fn metrics(State(app): Shared) -> Result<Response> {
    app.blocking(|app| {
        let (metrics, database) = (&app.queue.metrics, &app.queue.database);
        for (state, count) in database.read(store::counts)? {
            metrics.jobs.get_or_create(&[("state", state)]).set(count.into());
        }
        metrics.undelivered.set(database.read(Webhook::backlog)?);
        Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.text())
            .into_response())
    })
    .await
}

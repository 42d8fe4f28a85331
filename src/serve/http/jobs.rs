//! Submitting, listing and steering jobs.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::app::Shared;
use crate::serve::child::protocol::Subject;
use crate::serve::failure::{Result, require};
use crate::serve::options::JobOptions;
use crate::serve::queue::submit::Wanted;
use crate::serve::record::{self, Idempotency, Job};
use crate::serve::store;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewJob {
    /// A file, numbered pictures or a folder, relative to the root.
    #[schema(examples("in.mkv"))]
    input: String,
    /// By default, a free name such as `in.upscaled.mkv` beside the input. Missing folders are made.
    output: Option<String>,
    #[serde(default)]
    options: JobOptions,
    /// Higher goes first.
    #[serde(default, deserialize_with = "priority")]
    #[schema(minimum = -100, maximum = 100)]
    priority: i8,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JobChange {
    #[serde(deserialize_with = "priority")]
    #[schema(minimum = -100, maximum = 100)]
    priority: i8,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Id {
    pub id: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// 50 by default.
    #[param(minimum = 1, maximum = 500)]
    limit: Option<u32>,
    /// The `next` of the page before.
    before: Option<i64>,
    #[param(inline)]
    state: Option<record::State>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Jobs {
    jobs: Vec<Job>,
    next: Option<i64>,
    /// How many jobs there are in each state, on all pages.
    counts: BTreeMap<String, u32>,
}

/// To JSON, 5.0 is an integer too.
fn priority<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<i8, D::Error> {
    let number = Some(f64::deserialize(deserializer)?).filter(|number| number.fract() == 0.0 && number.abs() <= 100.0);
    number.map(|number| number as i8).ok_or_else(|| D::Error::custom("expected a whole number from -100 to 100"))
}

/// Queue a job
#[utoipa::path(
    post, path = "/v1/jobs", tag = "jobs", request_body = NewJob,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, pattern = "^[!-~]{1,255}$", description = "Requests with the same key make one job")),
    responses((status = 201, body = Job, description = "It is on disk"), (status = 200, body = Job, description = "The key was seen before")),
)]
pub(super) async fn submit(State(app): Shared, headers: HeaderMap, Json(new): Json<NewJob>) -> Result<Response> {
    let (priority, request) = (new.priority, serde_json::to_value(&new)?);
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let is_word = |key: &String| (1..=255).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    require!(
        key.as_ref().is_none_or(is_word),
        BadRequest,
        "an Idempotency-Key is one word of up to 255 ASCII characters"
    );
    let idempotency = key.map(|key| Idempotency { key, request });
    let submitted = app.blocking(move |app| {
        // First, since the input may be gone by now.
        if let Some(job) = app.queue.repeated(idempotency.as_ref())? {
            return Ok((job, false));
        }
        let wanted = new.output.as_deref().map_or(Wanted::Beside, Wanted::Named);
        let draft = app.queue.draft(Subject { input: new.input, options: new.options }, wanted, &app.reader)?;
        app.queue.submit(draft, priority, idempotency, |_| Ok(()))
    });
    let (job, is_new) = submitted.await?;
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, [(header::LOCATION, format!("/v1/jobs/{}", job.id))], Json(job)).into_response())
}

/// List jobs, newest first
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", params(Paging), responses((status = 200, body = Jobs, description = "A page")))]
pub(super) async fn list(
    State(app): Shared,
    Query(Paging { limit, before, state }): Query<Paging>,
) -> Result<Json<Jobs>> {
    let limit = limit.unwrap_or(50);
    require!((1..=500).contains(&limit), BadRequest, "limit must be from 1 to 500");
    let read = move |connection: &_| {
        Ok((store::page(connection, state, before.unwrap_or(i64::MAX), limit + 1)?, store::counts(connection)?))
    };
    let (records, counts) = app.blocking(move |app| app.queue.database.read(read)).await?;
    let has_more = records.len() > limit as usize;
    let jobs: Vec<_> = records.into_iter().take(limit as usize).map(|record| record.job).collect();
    Ok(Json(Jobs { next: jobs.last().filter(|_| has_more).map(|job| job.id), jobs, counts }))
}

/// Show a job
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(Id), responses((status = 200, body = Job, description = "The job")))]
pub(super) async fn show(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Json<Job>> {
    app.blocking(move |app| Ok(Json(app.queue.get(id)?.job))).await
}

/// Change a job's priority
#[utoipa::path(patch, path = "/v1/jobs/{id}", tag = "jobs", params(Id), request_body = JobChange, responses((status = 200, body = Job, description = "The job")))]
pub(super) async fn change(
    State(app): Shared,
    Path(Id { id }): Path<Id>,
    Json(change): Json<JobChange>,
) -> Result<Json<Job>> {
    app.blocking(move |app| app.queue.set_priority(id, change.priority).map(Json)).await
}

/// Cancel a job. It stays in the list, and its chunks are kept for a retry
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "jobs", params(Id), responses((status = 200, body = Job, description = "It has stopped")))]
pub(super) async fn cancel(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Json<Job>> {
    app.blocking(move |app| app.queue.stop(id, record::State::Cancelled).map(Json)).await
}

/// Pause a job, and let the next one run
#[utoipa::path(post, path = "/v1/jobs/{id}/pause", tag = "jobs", params(Id), responses((status = 200, body = Job, description = "It has stopped")))]
pub(super) async fn pause(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Json<Job>> {
    app.blocking(move |app| app.queue.stop(id, record::State::Paused).map(Json)).await
}

/// Queue a paused job again
#[utoipa::path(post, path = "/v1/jobs/{id}/resume", tag = "jobs", params(Id), responses((status = 200, body = Job, description = "The job")))]
pub(super) async fn resume(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Json<Job>> {
    app.blocking(move |app| app.queue.resume(id).map(Json)).await
}

/// Queue a failed or cancelled job again
#[utoipa::path(post, path = "/v1/jobs/{id}/retry", tag = "jobs", params(Id), responses((status = 200, body = Job, description = "The job")))]
pub(super) async fn retry(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Json<Job>> {
    app.blocking(move |app| app.queue.retry(id).map(Json)).await
}

/// Take a job that has ended off the list, and delete its unfinished chunks
#[utoipa::path(post, path = "/v1/jobs/{id}/remove", tag = "jobs", params(Id), responses((status = 204, description = "It is gone")))]
pub(super) async fn remove(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<StatusCode> {
    app.blocking(move |app| app.queue.remove(id).map(|()| StatusCode::NO_CONTENT)).await
}

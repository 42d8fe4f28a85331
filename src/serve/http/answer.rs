//! Failures as answers.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::serve::failure::{Failure, Kind};

/// The body of every answer with a status of 400 or more.
#[derive(Serialize, ToSchema)]
pub(super) struct Refusal {
    error: Failure,
}

/// Each status that a failure can have, with its kinds and its meaning.
pub(super) const STATUSES: [(StatusCode, &[Kind], &str); 10] = [
    (StatusCode::BAD_REQUEST, &[Kind::BadRequest], "The request is malformed"),
    (StatusCode::UNAUTHORIZED, &[Kind::Unauthorized], "The token is missing or wrong"),
    (StatusCode::FORBIDDEN, &[Kind::Forbidden], "A path, an option, the Host or the Origin is not allowed"),
    (StatusCode::NOT_FOUND, &[Kind::NotFound], "There is no such job or file"),
    (StatusCode::CONFLICT, &[Kind::Exists, Kind::Conflict], "A file, another job or the job's state is in the way"),
    (StatusCode::PAYLOAD_TOO_LARGE, &[Kind::TooLarge], "The body is too large"),
    (StatusCode::UNSUPPORTED_MEDIA_TYPE, &[], "The body is not marked as JSON"),
    (
        StatusCode::UNPROCESSABLE_ENTITY,
        &[Kind::Usage, Kind::Input, Kind::Model, Kind::Output],
        "The options or files do not suit",
    ),
    (StatusCode::TOO_MANY_REQUESTS, &[Kind::Busy], "The queue is full, or too many previews are waiting"),
    (StatusCode::INTERNAL_SERVER_ERROR, &[], "The server or its device failed"),
];

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let found = STATUSES.iter().find(|(_, kinds, _)| kinds.contains(&self.kind));
        let (status, kind) = (found.map_or(StatusCode::INTERNAL_SERVER_ERROR, |(status, ..)| *status), self.kind);
        let mut response = (status, Json(Refusal { error: self })).into_response();
        response.headers_mut().extend(match kind {
            Kind::Unauthorized => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            Kind::Busy => Some((header::RETRY_AFTER, HeaderValue::from_static("5"))),
            _ => None,
        });
        response
    }
}

/// Gives the refusals of axum and tower, which are plain text or empty, the same form as ours.
pub(super) async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if response.status().as_u16() < 400 || is_json {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 4096).await.unwrap_or_default();
    let message = if text.is_empty() { parts.status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    // To axum, JSON of the wrong shape is unprocessable.
    if parts.status == StatusCode::UNPROCESSABLE_ENTITY {
        parts.status = StatusCode::BAD_REQUEST;
    }
    let own = STATUSES.iter().find(|(status, ..)| *status == parts.status).and_then(|(_, kinds, _)| kinds.first());
    let kind = own.copied().unwrap_or(if parts.status.is_server_error() { Kind::Internal } else { Kind::BadRequest });
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.remove(header::CONTENT_TYPE);
    (parts, Json(Refusal { error: kind.because(message) })).into_response()
}

//! The routes together, their description, and what is done around every request.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;
use log::Level;
use serde_json::json;
use tokio::net::TcpListener;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::answer::{self, Refusal, STATUSES};
use super::app::{App, BODY_BYTES, Shared};
use super::{assets, catalogue, events, files, guard, jobs, media, status};
use crate::serve::journal;

/// For any answer that does not set its own.
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "upframe", description = "A queue of upscaling jobs. Paths are relative to the server's root."),
    components(schemas(Refusal))
)]
struct Description;

/// Answers requests until the server stops.
pub(in crate::serve) async fn serve(listener: TcpListener, app: Arc<App>) -> std::io::Result<()> {
    // Small events would otherwise wait for the acknowledgement of the one before.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    // A bare router would be copied whole for each connection.
    axum::serve(listener, router(&app).into_make_service()).with_graceful_shutdown(app.until_closed()).await
}

fn router(app: &Arc<App>) -> Router {
    let (router, mut description) = OpenApiRouter::with_openapi(<Description as utoipa::OpenApi>::openapi())
        .routes(routes!(jobs::submit, jobs::list))
        .routes(routes!(jobs::show, jobs::change, jobs::cancel))
        .routes(routes!(jobs::pause))
        .routes(routes!(jobs::resume))
        .routes(routes!(jobs::retry))
        .routes(routes!(jobs::remove))
        .routes(routes!(events::follow_job))
        .routes(routes!(events::follow_queue))
        .routes(routes!(files::browse))
        .routes(routes!(files::upload, files::download))
        .routes(routes!(media::probe))
        .routes(routes!(media::frame))
        .routes(routes!(media::preview))
        .routes(routes!(media::estimate))
        .routes(routes!(catalogue::models))
        .routes(routes!(catalogue::presets))
        .routes(routes!(catalogue::devices))
        .routes(routes!(guard::sign_in, guard::sign_out))
        .routes(routes!(status::server))
        .routes(routes!(status::metrics))
        .route_layer(from_fn_with_state(app.clone(), guard::check_caller))
        .routes(routes!(status::health))
        .split_for_parts();
    complete(&mut description, app.token.is_some());
    let description = Bytes::from(json!(description).to_string());
    router
        .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], description)))
        .fallback(assets::serve)
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(from_fn_with_state(app.clone(), guard::check_host))
        .layer(from_fn_with_state(app.clone(), finish))
        .with_state(app.clone())
}

/// Adds what all routes share: the failures, and the token.
fn complete(description: &mut OpenApi, has_token: bool) {
    let items = description.paths.paths.values_mut();
    for operation in items
        .flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete])
        .flatten()
    {
        for (status, _, meaning) in STATUSES {
            let body = Content::new(Some(Ref::from_schema_name("Refusal")));
            let response = ResponseBuilder::new().description(meaning).content("application/json", body);
            operation.responses.responses.insert(status.as_str().to_owned(), response.into());
        }
    }
    if has_token {
        let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        description.components.get_or_insert_default().add_security_scheme("token", scheme);
        description.security = Some(vec![utoipa::openapi::SecurityRequirement::new("token", [""; 0])]);
    }
}

/// Gives an answer its headers and an error its form, and counts and logs it.
async fn finish(State(app): Shared, request: Request, next: Next) -> Response {
    // Not the path or the query, which are the client's text and have no bound on their number.
    let route = request.extensions().get::<MatchedPath>().map_or("/", MatchedPath::as_str).to_owned();
    let (method, began) = (request.method().clone(), Instant::now());
    let mut response = answer::as_json(next.run(request).await).await;
    for (name, value) in HEADERS {
        response.headers_mut().entry(header::HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    let (status, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
    let level = if matches!(status, 401 | 403 | 500..) { Level::Info } else { Level::Debug };
    if log::log_enabled!(level) {
        let fields = json!({ "method": method.as_str(), "route": route, "status": status, "seconds": seconds });
        journal::write(level, "request", fields, format_args!("{method} {route}: {status}"));
    }
    app.queue.metrics.requests.get_or_create(&[("route", route), ("status", status.to_string())]).inc();
    app.queue.metrics.request_seconds.observe(seconds);
    response
}

//! Who may ask: the token, and the checks that keep other sites' pages out.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::authorization::{Authorization, Bearer};
use headers::{Cookie, HeaderMapExt, Host};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::app::Shared;
use crate::serve::failure::{Result, require};

const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

/// For every request. A name that an attacker has pointed at this machine would make their page the same origin.
/// With a token any name will do, since that page has neither the token nor the cookie.
pub(super) async fn check_host(State(app): Shared, request: Request, next: Next) -> Result<Response> {
    let is_loopback = |host: Host| {
        let address = host.hostname().trim_matches(['[', ']']).parse::<IpAddr>();
        host.hostname().eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
    };
    require!(
        app.token.is_some() || request.headers().typed_get().is_some_and(is_loopback),
        Forbidden,
        "without --token-file, the Host must be localhost or a loopback address"
    );
    Ok(next.run(request).await)
}

/// For all but the page's own files and the public routes.
pub(super) async fn check_caller(State(app): Shared, request: Request, next: Next) -> Result<Response> {
    let headers = request.headers();
    require!(!is_from_another_site(headers), Forbidden, "requests from other sites' pages are refused");
    if let Some(token) = &app.token {
        let (name, value) = cookie(token);
        let is_known = match headers.typed_get::<Authorization<Bearer>>() {
            Some(bearer) => is_same(bearer.token(), token),
            None => headers
                .typed_get::<Cookie>()
                .is_some_and(|all| all.get(&name).is_some_and(|given| is_same(given, &value))),
        };
        require!(is_known, Unauthorized, "send the server's token as `Authorization: Bearer`");
    }
    Ok(next.run(request).await)
}

/// Browsers send no Origin with a picture or a link, but they do send Sec-Fetch-Site.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = |origin: &str| {
        origin.split_once("://").zip(text("host")).is_some_and(|((_, from), to)| from.eq_ignore_ascii_case(to))
    };
    !text("origin").is_none_or(is_own) || !matches!(text("sec-fetch-site"), None | Some("same-origin" | "none"))
}

/// Compares hashes, so that the time does not tell the length either.
fn is_same(given: &str, secret: &str) -> bool {
    Sha256::digest(given).ct_eq(&Sha256::digest(secret)).into()
}

/// Its name and value. Both follow from the token, so a session outlasts a restart and ends with a new token, and
/// servers on different ports of one machine keep theirs apart.
fn cookie(token: &str) -> (String, String) {
    let derived = |purpose: &str| format!("{:x}", Sha256::new().chain_update(purpose).chain_update(token).finalize());
    (format!("upframe-{}", &derived("cookie's name:")[..4]), derived("cookie's value:"))
}

fn set_cookie(token: Option<&str>, headers: &HeaderMap, is_kept: bool) -> Response {
    let is_https = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let line = token.map(cookie).map(|(name, value)| {
        let (value, seconds) = if is_kept { (&*value, COOKIE_SECONDS) } else { ("", 0) };
        let secure = if is_https { "; Secure" } else { "" };
        [(header::SET_COOKIE, format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}"))]
    });
    (StatusCode::NO_CONTENT, line, ()).into_response()
}

/// Exchange the token for a cookie, with which a browser can load pictures, downloads and events
#[utoipa::path(post, path = "/v1/session", tag = "server", responses((status = 204, description = "The cookie is set")))]
pub(super) async fn sign_in(State(app): Shared, headers: HeaderMap) -> Response {
    set_cookie(app.token.as_deref(), &headers, true)
}

/// Have the browser forget the cookie
#[utoipa::path(delete, path = "/v1/session", tag = "server", responses((status = 204, description = "The cookie is cleared")))]
pub(super) async fn sign_out(State(app): Shared, headers: HeaderMap) -> Response {
    set_cookie(app.token.as_deref(), &headers, false)
}

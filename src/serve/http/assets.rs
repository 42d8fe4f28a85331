//! The web page: whatever is in `src/serve/page`, built into the program.

use std::borrow::Cow;
use std::path::Path;

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

use crate::serve::failure::{Kind, Result};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/serve/page");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    media-src 'self' blob:; connect-src 'self'; font-src 'self'; manifest-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'";

pub(super) async fn serve(method: Method, uri: Uri) -> Result<Response> {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let bytes = contents(name).filter(|_| method == Method::GET || method == Method::HEAD);
    let bytes = bytes.ok_or_else(|| Kind::NotFound.because("there is no such route; /openapi.json lists them"))?;
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let kind = if kind.type_() == "text" { format!("{kind}; charset=utf-8") } else { kind.to_string() };
    let headers = [
        (header::CONTENT_TYPE, &*kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, bytes).into_response())
}

/// `UPFRAME_PAGE_DIR` names a folder to read instead, which spares those who work on the page a build.
fn contents(name: &str) -> Option<Cow<'static, [u8]>> {
    if name.split('/').any(|part| part.starts_with('.') || part.contains(['\\', ':'])) {
        return None;
    }
    match std::env::var_os("UPFRAME_PAGE_DIR") {
        Some(folder) => std::fs::read(Path::new(&folder).join(name)).ok().map(Cow::Owned),
        None => PAGE.get_file(name).map(|file| file.contents().into()),
    }
}

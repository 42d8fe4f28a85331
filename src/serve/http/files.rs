//! Browsing, uploading and downloading.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use headers::{ContentLength, HeaderMapExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, BufWriter};
use tower_http::services::ServeFile;
use utoipa::{IntoParams, ToSchema};

use super::app::Shared;
use crate::job::files::shell::is_unprintable;
use crate::job::hosted::{self, kind_named};
use crate::serve::failure::{Kind, Result, require};
use crate::serve::tree::Place;
use crate::serve::upload::Upload;
use crate::serve::{journal, names};

const MOST_ENTRIES: usize = 1000;
/// An upload that sends nothing for this long is dropped.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const BUFFER_BYTES: usize = 256 << 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct File {
    /// Relative to the root.
    #[param(example = "in.mkv")]
    pub path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Browsing {
    /// A folder; the root by default.
    path: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Uploading {
    /// Relative to the root. Missing folders are made.
    path: String,
    /// Replace a file that is there.
    overwrite: Option<bool>,
}

/// Bytes of any kind.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct Bytes(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

/// A file's kind is that of its extension.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum EntryKind {
    Folder,
    Video,
    Picture,
    Other,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Entry {
    name: String,
    path: String,
    kind: EntryKind,
    bytes: Option<u64>,
    modified_at: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Listing {
    path: String,
    entries: Vec<Entry>,
    next: Option<String>,
}

/// `None` for what is neither a file nor a folder.
fn entry(place: &Place) -> Option<Entry> {
    let file = place.real.metadata().ok().filter(|file| file.is_file() || file.is_dir())?;
    let kind = match kind_named(&place.name) {
        _ if file.is_dir() => EntryKind::Folder,
        Some(hosted::Kind::Video) => EntryKind::Video,
        Some(hosted::Kind::Picture) => EntryKind::Picture,
        None => EntryKind::Other,
    };
    let (name, modified_at) =
        (names::encode(place.name.file_name()?.as_ref()), file.modified().ok().map(journal::unix_seconds));
    Some(Entry { name, path: place.text(), kind, bytes: file.is_file().then_some(file.len()), modified_at })
}

/// List a folder, by name
#[utoipa::path(get, path = "/v1/files", tag = "files", params(Browsing), responses((status = 200, body = Listing, description = "A page")))]
pub(super) async fn browse(
    State(app): Shared,
    Query(Browsing { path, after, limit }): Query<Browsing>,
) -> Result<Json<Listing>> {
    let limit = limit.unwrap_or(MOST_ENTRIES);
    require!((1..=MOST_ENTRIES).contains(&limit), BadRequest, "limit must be from 1 to {MOST_ENTRIES}");
    app.blocking(move |app| {
        let tree = &app.queue.tree;
        let folder = tree.admit(&names::decode(&path.unwrap_or_default()))?;
        require!(folder.real.is_dir(), NotFound, "{}: no such folder", folder.name.display());
        let found = folder
            .real
            .read_dir()
            .map_err(|cause| Kind::Input.because(format_args!("{}: {cause}", folder.name.display())))?;
        let after = after.map(|name| names::decode(&name).into_os_string());
        let mut found: Vec<_> =
            found.flatten().map(|entry| entry.file_name()).filter(|name| Some(name) > after.as_ref()).collect();
        found.sort();
        let mut reachable = found.iter().filter_map(|name| entry(&tree.admit(&folder.name.join(name)).ok()?));
        let entries: Vec<_> = reachable.by_ref().take(limit).collect();
        let next = reachable.next().and(entries.last()).map(|last| last.name.clone());
        Ok(Json(Listing { path: folder.text(), entries, next }))
    })
    .await
}

/// Upload a file. It appears only when it is complete
#[utoipa::path(
    put, path = "/v1/files/content", tag = "files", params(Uploading),
    request_body(content = Option<Bytes>, content_type = "application/octet-stream"),
    responses((status = 201, body = Entry, description = "It is on disk")),
)]
pub(super) async fn upload(
    State(app): Shared,
    Query(Uploading { path, overwrite }): Query<Uploading>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Option<Entry>>)> {
    let limit = app.config.upload_limit;
    let check = |bytes: u64| {
        require!(bytes <= limit, TooLarge, "an upload may have at most {limit} bytes");
        Ok(())
    };
    check(headers.typed_get().map_or(0, |ContentLength(bytes)| bytes))?;
    let begun = app.clone().blocking(move |app| {
        Upload::begin(&app.queue.database, app.queue.tree.admit(&names::decode(&path))?, overwrite.unwrap_or(false))
    });
    let (upload, file) = begun.await?;
    let mut file = BufWriter::with_capacity(BUFFER_BYTES, tokio::fs::File::from_std(file));
    let (mut pieces, mut bytes) = (body.into_data_stream(), 0);
    let broke_off =
        |cause: &dyn std::fmt::Display| Kind::BadRequest.because(format_args!("the upload broke off: {cause}"));
    while let Some(piece) =
        tokio::time::timeout(LONGEST_SILENCE, pieces.next()).await.map_err(|cause| broke_off(&cause))?
    {
        let piece = piece.map_err(|cause| broke_off(&cause))?;
        bytes += piece.len() as u64;
        check(bytes)?;
        file.write_all(&piece).await.map_err(|cause| upload.fault(&cause))?;
    }
    file.flush().await.map_err(|cause| upload.fault(&cause))?;
    let file = file.into_inner().into_std().await;
    app.blocking(|_| Ok((StatusCode::CREATED, Json(entry(&upload.finish(file)?))))).await
}

/// Download a file, or a range of it
#[utoipa::path(
    get, path = "/v1/files/content", tag = "files", params(File),
    responses(
        (status = 200, body = Bytes, content_type = "*/*", description = "The file"),
        (status = 206, body = Bytes, content_type = "*/*", description = "The range"),
        (status = 304, description = "It has not changed"),
        (status = 416, body = super::answer::Refusal, description = "The range is outside the file"),
    ),
)]
pub(super) async fn download(
    State(app): Shared,
    Query(File { path }): Query<File>,
    request: Request,
) -> Result<Response> {
    let admitted = app.blocking(move |app| {
        let place = app.queue.tree.admit(&names::decode(&path))?;
        require!(place.real.is_file(), NotFound, "{}: no such file", place.name.display());
        Ok(place)
    });
    let Place { name, real } = admitted.await?;
    // Only as what a browser cannot run, whatever the file holds. SVG is not among our pictures.
    let is_passive =
        |kind: &mime_guess::Mime| kind_named(&name).is_some() && ["image", "video"].contains(&kind.type_().as_str());
    let kind =
        mime_guess::from_path(&name).first().filter(is_passive).unwrap_or(mime_guess::mime::APPLICATION_OCTET_STREAM);
    let response = ServeFile::new_with_mime(real, &kind).with_buf_chunk_size(BUFFER_BYTES).try_call(request).await;
    let response = response.map_err(|cause| Kind::Input.because(format_args!("{}: {cause}", name.display())))?;
    let name = name.file_name().unwrap_or_default().to_string_lossy().replace(is_unprintable, "_");
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&name, ESCAPED));
    let headers = [(header::CONTENT_DISPOSITION, &*disposition), (header::CACHE_CONTROL, "private, no-cache")];
    Ok((headers, response.map(Body::new)).into_response())
}

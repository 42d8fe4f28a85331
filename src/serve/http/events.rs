//! Server-sent events. A stream whose reader falls far behind is closed, and the reader connects again.

use std::convert::Infallible;

use axum::extract::{Path, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, future, stream};
use tokio::sync::broadcast::Receiver;

use super::app::{App, Shared};
use super::jobs::Id;
use crate::serve::failure::Result;
use crate::serve::queue::notices::{Audience, Notice};

/// Follow a job
///
/// The events of `--progress json`, with a `state` event that holds the job at the start and after each change. The
/// stream ends when the job does.
#[utoipa::path(
    get, path = "/v1/jobs/{id}/events", tag = "jobs", params(Id),
    responses((status = 200, content_type = "text/event-stream", description = "One JSON object in each event")),
)]
pub(super) async fn follow_job(State(app): Shared, Path(Id { id }): Path<Id>) -> Result<Response> {
    let (record, receiver) = app.clone().blocking(move |app| app.queue.follow(id)).await?;
    let is_wanted = move |notice: &Notice| notice.id == id && notice.audience != Audience::Queue;
    let later = notices(Some(receiver).filter(|_| !record.job.state.has_ended()), is_wanted, true);
    Ok(respond(&app, stream::iter(Notice::of(&record)).chain(later)))
}

/// Follow the whole queue
///
/// A `state` event for each change of any job, progress included, and a `removed` event with the `id` of a job that is
/// taken off the list. Nothing is replayed.
#[utoipa::path(
    get, path = "/v1/events", tag = "jobs",
    responses((status = 200, content_type = "text/event-stream", description = "One JSON object in each event")),
)]
pub(super) async fn follow_queue(State(app): Shared) -> Response {
    respond(&app, notices(Some(app.queue.notices.subscribe()), |notice| notice.audience != Audience::Job, false))
}

fn notices(
    receiver: Option<Receiver<Notice>>,
    is_wanted: impl Fn(&Notice) -> bool + Copy,
    ends_with_job: bool,
) -> impl Stream<Item = Notice> {
    stream::unfold(receiver, move |receiver| async move {
        let mut receiver = receiver?;
        loop {
            let notice = receiver.recv().await.ok()?;
            if is_wanted(&notice) {
                let goes_on = !(ends_with_job && notice.is_last);
                return Some((notice, goes_on.then_some(receiver)));
            }
        }
    })
}

fn respond(app: &App, notices: impl Stream<Item = Notice> + Send + 'static) -> Response {
    // Browsers and proxies wait for a first byte.
    let opening = stream::once(future::ready(Event::default().comment("")));
    let events = opening.chain(notices.map(|notice| Event::default().data(&*notice.json)));
    let events = Sse::new(events.take_until(app.until_closed()).map(Ok::<_, Infallible>));
    // nginx would otherwise hold events back.
    ([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::default())).into_response()
}

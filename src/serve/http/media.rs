//! What is in a file, and what a job would make of it.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use utoipa::{IntoParams, ToSchema};

use super::app::{App, Shared};
use super::files::{Bytes, EntryKind, File};
use crate::api::FieldOrder;
use crate::frame::MAX_SIDE;
use crate::job::files::paths::{cannot, input_files};
use crate::job::hosted::{self, Content, Scanning, Showing, Survey};
use crate::serve::child::protocol::{Subject, Task};
use crate::serve::failure::{Kind, Result, require};
use crate::serve::names;
use crate::serve::options::JobOptions;
use crate::serve::queue::submit::Wanted;

/// As it is found from the pictures, whatever the file's flags say.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Scan {
    Progressive,
    Interlaced,
    Telecined,
    Mixed,
}

#[derive(Serialize, ToSchema)]
struct Track {
    /// For the options `audio`, `subtitles` and `burn`.
    number: usize,
    codec: String,
    language: Option<String>,
    title: Option<String>,
    channels: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Probe {
    path: String,
    kind: EntryKind,
    bytes: u64,
    /// As stored, and upright.
    width: u32,
    height: u32,
    /// In square pixels.
    display_width: u32,
    display_height: u32,
    seconds: Option<f64>,
    /// This and the rate are those after any deinterlacing.
    frames: Option<u64>,
    fps: Option<f64>,
    codec: Option<String>,
    bit_depth: u32,
    alpha: bool,
    hdr: bool,
    scan: Scan,
    #[schema(value_type = Option<String>)]
    field_order: Option<FieldOrder>,
    audio: Vec<Track>,
    subtitles: Vec<Track>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Moment {
    #[param(example = "in.mkv")]
    path: String,
    /// In seconds. Past the end means the last frame.
    #[param(minimum = 0)]
    at: Option<f64>,
    /// A job's options, as JSON.
    #[param(example = "{}")]
    options: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Thumbnail {
    /// Resize it to this width, with square pixels.
    #[param(minimum = 1, maximum = 4096)]
    width: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    #[schema(examples("in.mkv"))]
    input: String,
    output: Option<String>,
    #[serde(default)]
    options: JobOptions,
    /// Also time a few frames, which takes some seconds.
    #[serde(default)]
    measure: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Estimate {
    /// A free name, if none was given.
    output: String,
    output_exists: bool,
    width: u32,
    height: u32,
    frames: Option<u64>,
    fps: Option<f64>,
    encoder: String,
    /// For the whole job on this server's devices, as busy as they are now.
    seconds: Option<f64>,
    /// The command that does the same in the root.
    command: String,
    warnings: Vec<String>,
}

type Abandoned<'a> = &'a dyn Fn() -> bool;

impl App {
    /// Always from the same child, which remembers them.
    fn survey(&self, subject: &Subject, is_abandoned: Abandoned<'_>) -> Result<Survey> {
        Ok(self.reader.ask(Task::Survey(subject.clone()), is_abandoned)?.0)
    }

    fn new_scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch).map_err(|cause| cannot("write in", &self.scratch, &cause))?)
    }

    fn picture(
        &self,
        Moment { path, at, options }: Moment,
        showing: Showing,
        is_abandoned: Abandoned<'_>,
    ) -> Result<Response> {
        let at = at.unwrap_or(0.0);
        require!(at >= 0.0 && at.is_finite(), BadRequest, "at must be a time in seconds");
        let options = options.map_or(Ok(JobOptions::default()), |text| serde_json::from_str(&text));
        let options =
            options.map_err(|cause| Kind::Usage.because(format_args!("options must be a JSON object: {cause}")))?;
        let (subject, scratch) = (Subject { input: path, options }, self.new_scratch()?);
        let survey = self.survey(&subject, is_abandoned)?;
        let helper = if matches!(showing, Showing::Source(_)) { &self.reader } else { &self.previewer };
        let task = Task::Preview { subject, survey, at, showing, scratch: names::encode(scratch.path()) };
        let file = names::decode(&helper.ask::<String>(task, is_abandoned)?.0);
        let png = std::fs::read(&file).map_err(|cause| cannot("read", &file, &cause))?;
        Ok(([(header::CONTENT_TYPE, "image/png")], png).into_response())
    }
}

/// Say what is in a video or picture
#[utoipa::path(get, path = "/v1/probe", tag = "media", params(File), responses((status = 200, body = Probe, description = "What was found")))]
pub(super) async fn probe(State(app): Shared, Query(File { path }): Query<File>) -> Result<Json<Probe>> {
    app.abandonable(move |app, is_abandoned| {
        let input = app.queue.tree.input(&path)?;
        let survey = app.survey(&Subject { input: path, options: JobOptions::default() }, is_abandoned)?;
        let bytes =
            input_files(&input.real).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        Ok(Json(describe(input.text(), bytes, survey)))
    })
    .await
}

fn describe(path: String, bytes: u64, survey: Survey) -> Probe {
    let seconds = survey.seconds();
    let Survey { scanning, width, height, aspect, still, frames, codec, alpha, .. } = survey;
    let (scan, field_order) = match scanning {
        Scanning::Fields(found) if found.mixed => (Scan::Mixed, Some(found.order)),
        Scanning::Fields(found) if found.content == Content::Video => (Scan::Interlaced, Some(found.order)),
        Scanning::Fields(found) if found.content == Content::Film => (Scan::Telecined, Some(found.order)),
        _ => (Scan::Progressive, None),
    };
    let track = |(number, hosted::Track { codec, language, title, channels })| Track {
        number,
        codec,
        language,
        title,
        channels,
    };
    let [audio, subtitles] = [survey.audio, survey.subtitles].map(|tracks| (1..).zip(tracks).map(track).collect());
    Probe {
        path,
        kind: if still { EntryKind::Picture } else { EntryKind::Video },
        bytes,
        width,
        height,
        display_width: ((f64::from(width) * aspect).round() as u32).clamp(1, MAX_SIDE),
        display_height: height,
        seconds,
        frames,
        fps: (!still).then_some(survey.fps),
        codec,
        bit_depth: survey.depth,
        alpha,
        hdr: survey.is_hdr,
        scan,
        field_order,
        audio,
        subtitles,
    }
}

/// Show a frame as the networks would get it: deinterlaced, cropped and filtered as the options say
#[utoipa::path(
    get, path = "/v1/frame", tag = "media", params(Moment, Thumbnail),
    responses((status = 200, body = Bytes, content_type = "image/png", description = "The frame")),
)]
pub(super) async fn frame(
    State(app): Shared,
    Query(moment): Query<Moment>,
    Query(Thumbnail { width }): Query<Thumbnail>,
) -> Result<Response> {
    require!(width.is_none_or(|width| (1..=4096).contains(&width)), BadRequest, "width must be from 1 to 4096");
    app.abandonable(move |app, is_abandoned| app.picture(moment, Showing::Source(width), is_abandoned)).await
}

/// Show a frame as a job would make it, before encoding
#[utoipa::path(
    get, path = "/v1/preview", tag = "media", params(Moment),
    responses((status = 200, body = Bytes, content_type = "image/png", description = "The frame")),
)]
pub(super) async fn preview(State(app): Shared, Query(moment): Query<Moment>) -> Result<Response> {
    app.abandonable(move |app, is_abandoned| app.picture(moment, Showing::Result, is_abandoned)).await
}

/// Check a job on one file, and say what it would make
#[utoipa::path(
    post, path = "/v1/estimate", tag = "media", request_body = Question,
    responses((status = 200, body = Estimate, description = "The job would start")),
)]
pub(super) async fn estimate(
    State(app): Shared,
    Json(Question { input, output, options, measure }): Json<Question>,
) -> Result<Json<Estimate>> {
    app.abandonable(move |app, is_abandoned| {
        let wanted = output.as_deref().map_or(Wanted::Beside, Wanted::Named);
        let mut draft = app.queue.draft(Subject { input, options }, wanted, &app.reader)?;
        app.queue.make_name_free(&mut draft)?;
        let (survey, folder) =
            (app.survey(&draft.subject, is_abandoned)?, measure.then(|| app.new_scratch()).transpose()?);
        let scratch = folder.as_ref().map(|folder| names::encode(folder.path()));
        let task = Task::Estimate { subject: draft.subject.clone(), survey, output: draft.output(), scratch };
        let helper = if measure { &app.previewer } else { &app.reader };
        let (hosted::Estimate { width, height, frames, fps, encoder, seconds }, mut warnings) =
            helper.ask(task, is_abandoned)?;
        warnings.dedup();
        let (output, output_exists, command) = (draft.output(), draft.output_exists(), draft.command()?);
        Ok(Json(Estimate { output, output_exists, width, height, frames, fps, encoder, seconds, command, warnings }))
    })
    .await
}

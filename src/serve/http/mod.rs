//! The routes. Each handler's attribute is also its part of the OpenAPI description.

mod answer;
mod app;
mod assets;
mod catalogue;
mod events;
mod files;
mod guard;
mod jobs;
mod media;
mod router;
mod status;

pub(super) use app::App;
pub(super) use router::serve;

//! `upframe serve`: a queue of jobs behind an HTTP API and a web page.
//!
//! The queue is plain threads over SQLite, and only `http` is asynchronous. Media, models and devices are opened in
//! `child` processes alone.

pub(crate) mod child;
mod config;
mod database;
mod failure;
mod http;
pub(crate) mod journal;
mod metrics;
mod model_files;
mod names;
mod options;
mod queue;
mod record;
mod server;
mod store;
mod tree;
mod upload;
mod watch;
mod webhook;

pub(crate) use config::Config;
pub(crate) use server::run;

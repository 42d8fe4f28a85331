//! `upframe serve`, through HTTP. Jobs are held still or killed at chosen file calls, so that no test depends on timing.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod access;
pub mod client;
mod confinement;
mod files;
mod jobs;
mod previews;
mod recovery;
mod watching;
mod webhook;

//! A planned job on many machines, with Temporal as its queue.
//!
//! The submitter plans the job on shared storage and starts a workflow, whose activities are the steps
//! of a [planned job](super::steps). Only the work folder's name and counts pass through the server.

mod activities;
mod admission;
pub(crate) mod client;
pub(crate) mod connection;
mod messages;
mod tasks;
mod watcher;
pub(crate) mod worker;
mod workflow;

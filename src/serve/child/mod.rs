//! The processes that open media, models and devices, so that a crash in any of those spares the server.
//!
//! A child reads [`protocol::Message`]s on its standard input, one JSON object a line. On standard error it answers
//! with the events of `--progress json`, and last with a `result` or an `error`. It exits at once when its standard
//! input closes, which is how it dies with the server.

#[cfg_attr(not(feature = "cluster"), path = "without_cluster.rs")]
pub(crate) mod cluster;
pub(super) mod helper;
pub(super) mod process;
pub(super) mod protocol;
pub(crate) mod worker;

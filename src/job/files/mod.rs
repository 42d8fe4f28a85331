//! The files that a job reads and writes: their names, identity, privacy and publishing.

pub(super) mod access;
mod attributes;
pub(super) mod destination;
pub(super) mod fingerprint;
pub(super) mod paths;
pub(super) mod provenance;
pub(crate) mod shell;

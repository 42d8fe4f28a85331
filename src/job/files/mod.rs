//! The files that a job reads and writes: their names, identity, privacy and publishing.

pub(crate) mod access;
mod attributes;
pub(super) mod destination;
pub(crate) mod fingerprint;
pub(crate) mod paths;
pub(super) mod provenance;
pub(crate) mod root;
pub(crate) mod shell;

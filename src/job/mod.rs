//! A whole job: options, files, chunks and resuming.

pub(crate) mod devices;
pub(crate) mod options;

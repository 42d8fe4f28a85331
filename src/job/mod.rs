//! A whole job: options, files, chunks and resuming.

//! Frames in memory, through the same scheduler and workers as a file's.

pub(crate) mod format;
pub(crate) mod ordered;
mod planes;
pub(crate) mod random;
pub(crate) mod setup;

//! The one definition of a job's options, as flags. Preset files and JSON are read through it.

pub(crate) mod json;
pub(crate) mod options;
pub(crate) mod preset;
pub(crate) mod table;
pub(crate) mod values;

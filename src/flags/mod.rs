//! The one definition of a job's options, as flags. Preset files and the server's JSON are read through it.

pub(crate) mod options;
pub(crate) mod preset;
pub(crate) mod table;
pub(crate) mod values;

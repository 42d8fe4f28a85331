//! Options by the flags' names.

use crate::error::{Result, error};
use crate::flags::json;
use crate::job::options::Options;

impl Options {
    /// From a JSON object of the command line's long names, such as `{"model": ["lanczos"], "scale": 2, "fps": "2x"}`.
    ///
    /// Words may be joined by `_` or `-`. A switch takes `true` or `false`, a flag that can be repeated takes a list too,
    /// and `null` is the same as leaving the name out. Preset files are read, and whatever the command line refuses is
    /// refused.
    pub fn from_json(object: &str) -> Result<Self> {
        let table =
            serde_json::from_str(object).map_err(|cause| error!(Usage, "options are a JSON object: {cause}"))?;
        json::options(&table)
    }

    /// The names that [`from_json`](Self::from_json) takes, without their other spellings.
    pub fn names() -> Vec<String> {
        json::FLAGS.get_arguments().filter_map(|arg| Some(arg.get_long()?.replace('-', "_"))).collect()
    }
}

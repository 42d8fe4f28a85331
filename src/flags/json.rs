//! A job's options as JSON, which is how the server and other languages give them.

use std::ffi::OsString;
use std::sync::LazyLock;

use clap::{Arg, Args, Command, FromArgMatches};
use serde_json::Value;

use super::options::LocalArgs;
use super::preset;
use super::table::{self, Table};
use crate::error::{Result, ensure, error};
use crate::job::options::Options;

pub(crate) static FLAGS: LazyLock<Command> = LazyLock::new(|| {
    let mut command = LocalArgs::augment_args(Command::new("upframe").disable_help_flag(true));
    command.build();
    command
});

/// Reads preset files, and takes any flag.
pub(crate) fn options(table: &Table) -> Result<Options> {
    let mut words = vec![OsString::from(FLAGS.get_name())];
    for (key, value) in table {
        let arg = table::find(&FLAGS, key).ok_or_else(|| unknown(key))?;
        if !value.is_null() {
            ensure!(fits(arg, value), Usage, "{key} cannot be {value}");
            words.extend(table::words(arg, value)?.into_iter().map(OsString::from));
        }
    }
    let matches = FLAGS.clone().try_get_matches_from(preset::expanded(&FLAGS, words)?).map_err(table::refusal)?;
    let options = Options::from(LocalArgs::from_arg_matches(&matches).map_err(table::refusal)?);
    options.check().map(|()| options)
}

fn unknown(key: &str) -> crate::error::Error {
    let names = FLAGS.get_arguments().flat_map(table::names).map(|name| name.replace('-', "_"));
    match names.min_by_key(|name| strsim::levenshtein(name, key)).filter(|name| strsim::levenshtein(name, key) <= 2) {
        Some(name) => error!(Usage, "{key} is not an option; did you mean {name}?"),
        None => error!(Usage, "{key} is not an option; they have the long names in `upframe --help`"),
    }
}

pub(crate) fn takes_pairs(arg: &Arg) -> bool {
    arg.get_long() == Some("encoder-option")
}

/// Whether a value has a type that the flag takes.
pub(crate) fn fits(arg: &Arg, value: &Value) -> bool {
    let is_scalar = |value: &Value| value.is_number() || value.as_str().is_some_and(|text| !text.contains('\0'));
    match value {
        _ if !arg.get_action().takes_values() => value.is_boolean(),
        Value::Array(values) => table::is_repeatable(arg) && values.iter().all(is_scalar),
        Value::Object(pairs) => takes_pairs(arg) && pairs.values().all(is_scalar),
        value => is_scalar(value),
    }
}

//! Options as a table of the flags' long names, which is how preset files and requests give them.

use clap::{Arg, ArgAction, Command};
use serde_json::{Map, Value};

use crate::error::{Error, Result, bail, error};

pub(crate) type Table = Map<String, Value>;

/// The flag that a key stands for, with `_` or `-` between its words.
pub(crate) fn find<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    let name = key.replace('_', "-");
    command.get_arguments().find(|arg| names(arg).any(|known| known == name))
}

/// A flag's long name, and then its aliases.
pub(crate) fn names(arg: &Arg) -> impl Iterator<Item = &str> {
    arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default())
}

pub(crate) fn is_repeatable(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

/// The words of a command line that give a flag this value. No value can be taken for another flag.
pub(crate) fn words(arg: &Arg, value: &Value) -> Result<Vec<String>> {
    let name = arg.get_long().unwrap_or_default();
    let word = |prefix: &str, value: &Value| match value {
        Value::String(text) => Ok(format!("--{name}={prefix}{text}")),
        Value::Number(_) | Value::Bool(_) => Ok(format!("--{name}={prefix}{value}")),
        _ => bail!(Usage, "{name} cannot be {value}"),
    };
    match value {
        Value::Bool(is_on) if !arg.get_action().takes_values() => {
            Ok(Vec::from_iter(is_on.then(|| format!("--{name}"))))
        }
        Value::Array(values) => values.iter().map(|value| word("", value)).collect(),
        Value::Object(pairs) => pairs.iter().map(|(key, value)| word(&format!("{key}="), value)).collect(),
        value => Ok(vec![word("", value)?]),
    }
}

/// clap's reason, without its advice for a terminal.
pub(crate) fn refusal(cause: clap::Error) -> Error {
    let text = cause.to_string();
    let reason = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    error!(Usage, "{}", Vec::from_iter(reason.lines().map(str::trim)).join(" "))
}

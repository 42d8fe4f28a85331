//! `--preset FILE`: options in TOML, which stand in for flags that are not given.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use serde_json::Value;

use super::table::{self, Table};
use crate::error::{Result, bail, ensure, error};
use crate::job::options::Preset;

const MOST_BYTES: u64 = 1 << 20;

/// Each with its name and what it is good for.
pub(crate) const BUILT_IN: [(&str, Preset, &str); 3] = [
    ("tv", Preset::Tv, "A codec, level and bit rate that televisions play"),
    ("web", Preset::Web, "SDR H.264 with AAC, without the place, the date or the camera's data"),
    ("archive", Preset::Archive, "Lossless"),
];

pub(crate) fn built_in(name: &Path) -> Option<Preset> {
    BUILT_IN.into_iter().find(|(known, ..)| name == *known).map(|(_, preset, _)| preset)
}

/// The arguments with those of any preset files among them. Of two files, the later overrules.
pub(crate) fn expanded(program: &Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let Ok(mut matches) = program.clone().try_get_matches_from(&arguments) else { return Ok(arguments) };
    let command = matches.subcommand_name().and_then(|name| program.find_subcommand(name));
    let (start, command) = (1 + usize::from(command.is_some()), command.unwrap_or(program));
    let names = own(&matches).try_get_many::<PathBuf>("preset").ok().flatten().into_iter().flatten();
    let files: Vec<_> = names.filter(|name| built_in(name).is_none()).cloned().collect();
    for file in files.iter().rev() {
        let mut add = || {
            arguments.splice(start..start, flags(&read(file)?, command, own(&matches))?);
            program.clone().try_get_matches_from(&arguments).map_err(table::refusal)
        };
        matches = add().map_err(|error| error.within(format_args!("--preset {}", file.display())))?;
    }
    Ok(arguments)
}

fn own(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, own)| own)
}

pub(crate) fn read(file: &Path) -> Result<Table> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|cause| error!(Usage, "is not tv, web or archive, nor a file that can be read: {cause}"))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, Usage, "is over 1 MiB, so it is no preset");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, Usage, "is not text in UTF-8 or UTF-16");
    let table = text.parse::<toml::Table>().map_err(|cause: toml::de::Error| {
        let line = cause.span().map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        error!(Usage, "line {} is not TOML: {}", line + 1, cause.message())
    })?;
    Ok(table.into_iter().map(|(key, value)| (key, as_json(value))).collect())
}

fn as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Boolean(is_on) => is_on.into(),
        toml::Value::Array(values) => values.into_iter().map(as_json).collect(),
        toml::Value::Table(pairs) => pairs.into_iter().map(|(key, value)| (key, as_json(value))).collect(),
        // The flags read numbers and times from their text.
        other => other.to_string().into(),
    }
}

/// Whether the flags ask for a size that has no frame to fit.
fn lacks_a_side(given: &ArgMatches) -> bool {
    let raw = |id| given.try_get_raw(id).ok().flatten().into_iter().flatten().map(|text| text.to_string_lossy());
    raw("scale").next().is_some() || raw("size").any(|size| size.starts_with('x') || size.ends_with('x'))
}

/// Those that no given flag overrules.
fn flags(table: &Table, command: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let is_given = |arg: &Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let conflicts = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let mut flags = Vec::new();
    for (key, value) in table {
        let name = key.replace('_', "-");
        let Some(arg) = table::find(command, key).filter(|_| name != "output") else {
            bail!(Usage, "{key} is not an option that a preset can set; `upframe --help` has their long names")
        };
        let mut others = command.get_arguments().filter(|other| is_given(other));
        if name == "preset" {
            ensure!(
                value.as_str().map(Path::new).and_then(built_in).is_some(),
                Usage,
                "its preset must be tv, web or archive"
            );
        } else if name == "fit" && lacks_a_side(given)
            || others.any(|other| other == arg || conflicts(arg, other) || conflicts(other, arg))
        {
            continue;
        }
        flags.extend(table::words(arg, value)?);
    }
    Ok(flags.into_iter().map(OsString::from).collect())
}

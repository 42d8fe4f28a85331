//! `--preset FILE`: options in TOML, which stand in for flags that are not given.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::Value;

use crate::api::Preset;
use crate::error::{Result, bail, ensure, error};

const MOST_BYTES: u64 = 1 << 20;

pub(super) fn built_in(name: &Path) -> Option<Preset> {
    let presets = [("tv", Preset::Tv), ("web", Preset::Web), ("archive", Preset::Archive)];
    presets.into_iter().find(|(known, _)| name == *known).map(|(_, preset)| preset)
}

/// The arguments with those of any preset files among them. Of two files, the later overrules.
pub(super) fn expanded(program: &Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let Ok(mut matches) = program.clone().try_get_matches_from(&arguments) else { return Ok(arguments) };
    let command = matches.subcommand_name().and_then(|name| program.find_subcommand(name));
    let (start, command) = (1 + usize::from(command.is_some()), command.unwrap_or(program));
    let names = own(&matches).try_get_many::<PathBuf>("preset").ok().flatten().into_iter().flatten();
    let files: Vec<_> = names.filter(|name| built_in(name).is_none()).cloned().collect();
    for file in files.iter().rev() {
        let mut add = || {
            arguments.splice(start..start, flags(&read(file)?, command, own(&matches))?);
            let parsed = program.clone().try_get_matches_from(&arguments);
            parsed.map_err(|error| {
                error!(Usage, "{}", error.to_string().trim_start_matches("error: ").lines().next().unwrap_or(""))
            })
        };
        matches = add().map_err(|error| error.within(format_args!("--preset {}", file.display())))?;
    }
    Ok(arguments)
}

fn own(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, own)| own)
}

fn read(file: &Path) -> Result<toml::Table> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|cause| error!(Usage, "is not tv, web or archive, nor a file that can be read: {cause}"))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, Usage, "is over 1 MiB, so it is no preset");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, Usage, "is not text in UTF-8 or UTF-16");
    text.parse().map_err(|cause: toml::de::Error| {
        let line = cause.span().map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        error!(Usage, "line {} is not TOML: {}", line + 1, cause.message())
    })
}

/// Whether the flags ask for a size that has no frame to fit.
fn lacks_a_side(given: &ArgMatches) -> bool {
    let raw = |id| given.try_get_raw(id).ok().flatten().into_iter().flatten().map(|text| text.to_string_lossy());
    raw("scale").next().is_some() || raw("size").any(|size| size.starts_with('x') || size.ends_with('x'))
}

/// Those that no given flag overrules.
fn flags(table: &toml::Table, command: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let is_given = |arg: &Arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let conflicts = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let mut flags = Vec::new();
    for (key, value) in table {
        let name = key.replace('_', "-");
        let is_named = |arg: &&Arg| {
            arg.get_long() == Some(&name) || arg.get_all_aliases().is_some_and(|all| all.contains(&&*name))
        };
        let Some(arg) = command.get_arguments().find(is_named).filter(|_| name != "output") else {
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
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        flags.extend(match value {
            Value::Boolean(is_on) if !arg.get_action().takes_values() => {
                is_on.then(|| format!("--{name}")).into_iter().collect()
            }
            Value::Array(values) => values.iter().map(|value| format!("--{name}={}", text(value))).collect(),
            Value::Table(pairs) => pairs.iter().map(|(key, value)| format!("--{name}={key}={}", text(value))).collect(),
            value => vec![format!("--{name}={}", text(value))],
        });
    }
    Ok(flags.into_iter().map(OsString::from).collect())
}

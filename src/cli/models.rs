//! `upframe models list|pull|info`

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde_json::Value;

use super::output::print;
use super::progress::with_download_bar;
use super::signals;
use crate::error::Result;
use crate::job::models::describe::{self, cache_folder, excerpt};

/// List, download and inspect models
#[derive(clap::Args)]
#[command(after_help = "\
Environment:
  UPFRAME_MODEL_DIR     where models are kept, instead of the cache folder; may be a Video2X models folder
  UPFRAME_MODEL_MIRROR  the URL of another server with Video2X's models folder")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every named model and what it is good for
    List {
        /// Print one JSON object for each model
        #[arg(long)]
        json: bool,
    },
    /// Download models now, for use offline later
    Pull {
        /// Catalogue names. Each brings all its scales; a suffix such as -x2 picks one
        #[arg(required = true)]
        names: Vec<OsString>,

        #[command(flatten)]
        downloads: Downloads,
    },
    /// Describe a named model or a model file, without downloading anything
    Info {
        /// A catalogue name, a model file or a folder
        model: OsString,

        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Downloads {
    /// Never download a model
    #[arg(long)]
    pub offline: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    match args.action {
        Action::List { json } => list(json),
        Action::Pull { names, downloads } => pull(&names, &downloads),
        Action::Info { model, json } => info(&model, json),
    }
}

fn list(as_json: bool) -> Result<()> {
    let models = describe::all()?;
    if as_json {
        return print(models.iter().map(|model| format!("{model}\n")).collect::<String>());
    }

    let mut text = String::new();
    for (title, interpolates) in [("UPSCALERS (-m)", false), ("INTERPOLATORS (--interp-model)", true)] {
        text += &format!("{title:<30} {:<8} {:<9} GOOD FOR\n", if interpolates { "" } else { "SCALES" }, "ON DISK");
        for model in models.iter().filter(|model| (model["kind"] == "interpolate") == interpolates) {
            let scales = match words(&model["scales"], "x ") {
                scales if !scales.is_empty() => scales + "x",
                _ => if interpolates { "" } else { "any" }.to_owned(),
            };
            let [name, on_disk, good_for] = ["name", "on_disk", "good_for"].map(|key| words(&model[key], ""));
            text += &format!("{name:<30} {scales:<8} {on_disk:<9} {good_for}\n");
        }
        text += "\n";
    }
    let folder = cache_folder().map(|folder| format!(" to {}", folder.display())).unwrap_or_default();
    print(
        text + &format!("A model is downloaded on first use{folder}.\n`upframe models info NAME` gives its licence.\n"),
    )
}

fn pull(names: &[OsString], downloads: &Downloads) -> Result<()> {
    let pulled = |name: &str, path: &Path| print(format!("{name}\t{}\n", path.display()));
    with_download_bar(|observer| describe::pull(names, downloads.offline, &signals::cancel(), observer, &pulled))
}

fn info(name: &OsStr, as_json: bool) -> Result<()> {
    let (facts, files) = describe::one(name)?;
    if as_json {
        return print(format!("{facts}\n"));
    }
    let mut text = format!("{}\n", words(&facts["name"], ""));
    for key in ["summary", "good_for", "aliases", "kind", "scales", "licence", "authors", "source_sha256", "on_disk"] {
        let value = words(&facts[key], ", ");
        if !value.is_empty() {
            text += &format!("  {:<14} {}\n", key.replace('_', " "), excerpt(&value));
        }
    }
    print(text + &files)
}

/// A JSON value as people read it.
fn words(value: &Value, separator: &str) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|item| words(item, separator)).collect::<Vec<_>>().join(separator),
        other => other.to_string(),
    }
}

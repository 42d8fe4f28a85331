//! `upframe models list|pull|info`

use std::ffi::OsString;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::{print, signals};
use crate::error::{Result, bail};
use crate::import::{self, BUILT_IN, ImportOptions, LANCZOS, Named, excerpt};
use crate::model::catalogue::{self, ENTRIES, Entry, ORIGIN, Purpose, SourceFile, Variant};
use crate::model::{Download, Fetch, Kind, Model, cache};

const LANCZOS_IS_FOR: &str = "A plain resize, with no network";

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
    offline: bool,
}

impl Downloads {
    /// Runs `work` with a progress bar for whatever it downloads.
    pub fn with<T>(&self, work: impl FnOnce(&Fetch) -> T) -> T {
        let template = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let (bar, cancel) = (ProgressBar::no_length().with_style(style), signals::cancel());
        let progress = |download: &Download| {
            bar.set_message(download.file.to_owned());
            bar.set_length(download.total.unwrap_or(0).max(download.received));
            bar.set_position(download.received);
        };
        let outcome = work(&Fetch { offline: self.offline, progress: &progress, stop: &|| cancel.is_cancelled() });
        bar.finish_and_clear();
        outcome
    }
}

pub(super) fn run(args: Args) -> Result<()> {
    match args.action {
        Action::List { json } => list(json),
        Action::Pull { names, downloads } => pull(&names, &downloads),
        Action::Info { model, json } => info(&import::find(&model)?, json),
    }
}

fn list(as_json: bool) -> Result<()> {
    let mut models = Vec::new();
    for built_in in BUILT_IN {
        let model = load_local(&Named::BuiltIn(built_in))?;
        models.push(built_in_json(built_in.name, built_in.good_for, &[scale(&model)]));
    }
    models.push(built_in_json(LANCZOS, LANCZOS_IS_FOR, &[]));
    models.extend(ENTRIES.iter().map(|entry| entry_json(entry, &entry.variants().collect::<Vec<_>>())));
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
    let folder = cache::folder().map(|folder| format!(" to {}", folder.display())).unwrap_or_default();
    print(
        text + &format!("A model is downloaded on first use{folder}.\n`upframe models info NAME` gives its licence.\n"),
    )
}

fn pull(names: &[OsString], downloads: &Downloads) -> Result<()> {
    // Every name is checked before the first download.
    let mut variants = Vec::new();
    for name in names {
        // A folder of the same name must not hide an entry here.
        let entry = Some(catalogue::lookup(&name.to_string_lossy())).filter(|found| !found.is_empty());
        match entry.map_or_else(|| import::find(name), |found| Ok(Named::Catalogue(found)))? {
            Named::Catalogue(found) => variants.extend(found),
            Named::Lanczos | Named::BuiltIn(_) => log::info!("{} is built in", name.display()),
            Named::Path(path) => bail!(Usage, "{} is on disk already; pull takes catalogue names", path.display()),
            Named::Chain(_) => bail!(Usage, "{} is a chain; pull its shaders one by one", name.display()),
        }
    }
    for variant in variants {
        let (_, kept) = downloads.with(|fetch| import::obtain(variant, fetch))?;
        print(format!("{}\t{}\n", variant.name(), kept?.display()))?;
    }
    Ok(())
}

fn info(named: &Named, as_json: bool) -> Result<()> {
    let facts = match named {
        Named::Lanczos => built_in_json(LANCZOS, LANCZOS_IS_FOR, &[]),
        Named::Catalogue(variants) => entry_json(variants[0].entry, variants),
        Named::BuiltIn(built_in) => model_json(built_in.name, &load_local(named)?),
        Named::Path(path) => model_json(&path.to_string_lossy(), &load_local(named)?),
        Named::Chain(_) => model_json("a chain of shaders", &load_local(named)?),
    };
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
    if let Named::Catalogue(variants) = named {
        text.extend(variants.iter().map(|&variant| variant_text(variant)));
    }
    print(text)
}

fn load_local(named: &Named) -> Result<Model> {
    named.load(None, &ImportOptions::default(), &Fetch { offline: true, progress: &|_| {}, stop: &|| false })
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

fn variant_text(variant: Variant) -> String {
    let place = cache::location(variant).map_or("not downloaded".to_owned(), |path| path.display().to_string());
    let file = |file: &SourceFile| {
        let size = file.bytes.map(|bytes| format!(", {}", HumanBytes(bytes))).unwrap_or_default();
        let checksum = file.sha256.map_or(format!("git blob {}", file.git_blob_sha1), |sum| format!("sha256 {sum}"));
        format!("  {}\n    {checksum}{size}\n", file.url(ORIGIN))
    };
    format!("\n{}: {place}\n{}", variant.name(), variant.files().map(file).collect::<String>())
}

fn built_in_json(name: &str, good_for: &str, scales: &[u32]) -> Value {
    json!({ "name": name, "kind": Purpose::Upscale, "scales": scales, "good_for": good_for, "on_disk": "built in" })
}

fn entry_json(entry: &Entry, variants: &[Variant]) -> Value {
    let on_disk = match variants.iter().filter(|&&variant| cache::location(variant).is_some()).count() {
        0 => "no",
        count if count < variants.len() => "partly",
        _ => "yes",
    };
    let scales: Vec<_> = variants.iter().filter_map(|variant| variant.scale).collect();
    let file = |file: &SourceFile| json!({ "url": file.url(ORIGIN), "git_blob_sha1": file.git_blob_sha1, "sha256": file.sha256, "bytes": file.bytes });
    let files: Vec<_> = variants.iter().flat_map(|variant| variant.files()).map(file).collect();
    let Entry { name, aliases, purpose, licence, authors, good_for, .. } = entry;
    json!({
        "name": name, "aliases": aliases, "kind": purpose, "scales": scales, "good_for": good_for,
        "licence": licence, "authors": authors, "on_disk": on_disk, "files": files,
    })
}

fn model_json(name: &str, model: &Model) -> Value {
    let (kind, scales) = match model.kind {
        Kind::Upscale { scale } => (Purpose::Upscale, vec![scale]),
        Kind::Interpolate { .. } => (Purpose::Interpolate, Vec::new()),
        Kind::Shaders => (Purpose::Shader, Vec::new()),
    };
    json!({
        "name": name, "summary": summary(model), "kind": kind, "scales": scales,
        "licence": model.licence, "source_sha256": model.source_sha256,
    })
}

fn scale(model: &Model) -> u32 {
    if let Kind::Upscale { scale } = model.kind { scale } else { 1 }
}

/// One line on what a model does and how large it is.
pub(super) fn summary(model: &Model) -> String {
    let does = match model.kind {
        Kind::Shaders => {
            let passes: usize = model.shaders.iter().map(|shader| shader.hooks.len()).sum();
            return format!("{} mpv shader(s) for any scale, with {passes} pass(es)", model.shaders.len());
        }
        Kind::Upscale { scale: 1 } => "a 1x restoration model".to_owned(),
        Kind::Upscale { scale } => format!("a {scale}x upscaler"),
        Kind::Interpolate { any_time: true } => "an interpolator for any frame rate".to_owned(),
        Kind::Interpolate { any_time: false } => "an interpolator for middle frames only".to_owned(),
    };
    let weights: usize = model.graph.weights.iter().map(|tensor| tensor.data.len()).sum();
    format!("{does}, with {} nodes and {} weights", model.graph.nodes.len(), HumanCount(weights as u64))
}

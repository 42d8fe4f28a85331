//! Turns what a user types for a model into the model: a name, a file or a folder.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::added::{self, Added};
use super::{ImportOptions, ValueRange, files, from_parts, load, mpv, upscaler};
use crate::error::{Error, Result, bail, ensure, error};
use crate::events;
use crate::model::catalogue::{self, Entry, Origin, Purpose, SourceFile, Variant};
use crate::model::download::download;
use crate::model::{Fetch, Kind, Model, cache, file, sha256_hex};

pub(crate) const DEFAULT_UPSCALER: &str = "crisp";
/// The default of jobs whose work folders do not name one.
pub(crate) const FIRST_DEFAULT_UPSCALER: &str = "lite";
pub(crate) const DEFAULT_INTERPOLATOR: &str = "rife-v4.6";

/// The name for resizing with no network.
pub(crate) const LANCZOS: &str = "lanczos";

/// A converted model inside the program.
pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub good_for: &'static str,
    pub bytes: &'static [u8],
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: DEFAULT_UPSCALER,
        good_for: "Anything. The default: cleans and sharpens compressed video",
        bytes: include_bytes!("../../models/crisp.safetensors"),
    },
    BuiltIn {
        name: FIRST_DEFAULT_UPSCALER,
        good_for: "Clean sources. The most faithful, and the fastest",
        bytes: include_bytes!("../../models/lite.safetensors"),
    },
];

/// What the model is needed for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    /// `scale` picks among the networks of a name that has several.
    Upscaler {
        scale: Option<f64>,
    },
    Interpolator,
}

/// What a user's word stands for.
pub(crate) enum Named {
    Lanczos,
    BuiltIn(&'static BuiltIn),
    /// At least one, in ascending scale.
    Catalogue(Vec<Variant>),
    Added(Added),
    Path(PathBuf),
    Chain(ShaderList),
}

/// Shaders to run together, each with the word that names it.
pub(crate) struct ShaderList {
    links: Vec<(OsString, Named)>,
    settings: mpv::Settings,
}

/// The model for `-m` or `--interp-model`, downloaded if need be. `None` is Lanczos.
pub(crate) fn resolve(spec: &OsStr, wanted: Wanted, fetch: &Fetch) -> Result<Option<Model>> {
    let (scale, wants_upscaler) = match wanted {
        Wanted::Upscaler { scale } => (scale, true),
        Wanted::Interpolator => (None, false),
    };
    let check = |is_upscaler: bool| {
        let (does, option) =
            if is_upscaler { ("upscales", "-m") } else { ("interpolates", "--interp-model, with --fps") };
        ensure!(is_upscaler == wants_upscaler, Usage, "{} {does}; give it to {option}", spec.display());
        Ok(())
    };
    let named = find(spec)?;
    match &named {
        Named::Lanczos => return check(true).map(|()| None),
        // Before spending a download on it.
        Named::Catalogue(variants) => check(variants[0].entry.purpose != Purpose::Interpolate)?,
        Named::BuiltIn(_) | Named::Added(_) | Named::Path(_) | Named::Chain(_) => {}
    }
    let model = named.load(scale, &ImportOptions::default(), fetch)?;
    check(!matches!(model.kind, Kind::Interpolate { .. }))?;
    Ok(Some(model))
}

/// What a name of upframe's own stands for.
pub(crate) fn reserved(name: &str) -> Option<Named> {
    if name.eq_ignore_ascii_case(LANCZOS) {
        return Some(Named::Lanczos);
    }
    let built_in = BUILT_IN.iter().find(|built_in| name.eq_ignore_ascii_case(built_in.name)).map(Named::BuiltIn);
    built_in.or_else(|| Some(catalogue::lookup(name)).filter(|variants| !variants.is_empty()).map(Named::Catalogue))
}

static KEEPS_BUILT_IN_NAMES: AtomicBool = AtomicBool::new(false);

/// From now on, throughout the process, no file in the current folder stands in for a name that [`is_built_in`].
pub(crate) fn keep_built_in_names() {
    KEEPS_BUILT_IN_NAMES.store(true, Ordering::SeqCst);
}

/// Whether this is the name of Lanczos or of a model inside the program.
pub(crate) fn is_built_in(spec: &OsStr) -> bool {
    matches!(reserved(&spec.to_string_lossy()), Some(Named::Lanczos | Named::BuiltIn(_)))
}

/// The user's own models come first, so that a name keeps its meaning when the catalogue grows.
pub(crate) fn find(spec: &OsStr) -> Result<Named> {
    let (path, name) = (Path::new(spec), spec.to_string_lossy());
    let is_model = |path: &Path| path.exists() && files::main_file(path).is_ok();
    let here = Some(path).filter(|_| !(KEEPS_BUILT_IN_NAMES.load(Ordering::SeqCst) && is_built_in(spec)));
    if here.is_some_and(is_model) {
        return Ok(Named::Path(path.to_owned()));
    }
    ensure!(!name.is_empty(), Usage, "the model's name is empty");
    if let Some(added) = added::find(&name) {
        return Ok(Named::Added(added));
    }
    let places = here.map(Path::to_owned).into_iter().chain(cache::model_dir().map(|folder| folder.join(path)));
    let mut candidates = places.flat_map(|place| {
        let with_extensions = files::EXTENSIONS.map(|extension| {
            let mut path = place.clone().into_os_string();
            path.push(format!(".{extension}"));
            PathBuf::from(path)
        });
        std::iter::once(place).chain(with_extensions)
    });
    let found = match reserved(&name) {
        // Only the first release's names come before such files. A download's own file is not the user's.
        Some(Named::Catalogue(variants)) if matches!(variants[0].entry.origin, Origin::Author { .. }) => {
            let is_download = variants.iter().any(|variant| variant.name().eq_ignore_ascii_case(&name));
            let own = candidates.find(|path| !is_download && is_model(path));
            Some(own.map_or(Named::Catalogue(variants), Named::Path))
        }
        Some(Named::BuiltIn(built_in)) if built_in.name != FIRST_DEFAULT_UPSCALER => {
            Some(candidates.find(|path| is_model(path)).map_or(Named::BuiltIn(built_in), Named::Path))
        }
        named => named.or_else(|| candidates.find(|path| path.exists()).map(Named::Path)),
    };
    if let Some(found) = found {
        return Ok(found);
    }
    // A list as in mpv's --glsl-shaders. A URL's colon is not one.
    let mut links: Vec<OsString> = std::env::split_paths(spec).map(PathBuf::into_os_string).collect();
    if links.len() == 1 || name.contains("://") {
        return Err(unknown(path));
    }
    let settings = mpv::Settings::take(&mut links);
    let links = links.into_iter().map(|link| find(&link).map(|named| (link, named))).collect::<Result<_>>()?;
    Ok(Named::Chain(ShaderList { links, settings }))
}

fn unknown(path: &Path) -> Error {
    if files::has_model_extension(path) || path.components().count() > 1 {
        return error!(Model, "{}: there is no such file or folder", path.display());
    }
    let typed = path.to_string_lossy().to_lowercase();
    let added = added::all();
    let mut names: Vec<&str> = catalogue::ENTRIES.iter().flat_map(|entry| entry.names()).collect();
    names.extend(BUILT_IN.iter().map(|built_in| built_in.name).chain([LANCZOS]));
    names.extend(added.iter().map(|added| added.name.as_str()));
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contained = typed.len() > 3 && name.contains(&typed);
        strsim::normalized_damerau_levenshtein(&typed, &name) + if contained { 0.4 } else { 0.0 }
    };
    let closest = names.into_iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = closest.filter(|&(likeness, _)| likeness >= 0.5).map(|(_, name)| format!(" Did you mean {name}?"));
    error!(
        Model,
        "there is no model or file called {}.{} `upframe models list` shows the names",
        path.display(),
        hint.unwrap_or_default()
    )
}

impl Named {
    /// Whether loading it would read this file of the user's.
    pub fn reads(&self, file: &Path) -> bool {
        match self {
            Self::Path(path) | Self::Added(Added { path, .. }) => super::is_part_of(file, path),
            Self::Chain(list) => list.links.iter().any(|(_, link)| link.reads(file)),
            _ => false,
        }
    }

    /// Whether it gets the colour fix by default. The user's own models run as their authors made them.
    pub fn has_colour_fix(&self) -> bool {
        matches!(self, Self::Catalogue(variants) if variants[0].entry.colour_fix)
    }

    pub fn has_several_scales(&self) -> bool {
        matches!(self, Self::BuiltIn(_)) || matches!(self, Self::Catalogue(variants) if variants.len() > 1)
    }

    /// What a job knows the loaded model by: its source's SHA-256, and how that was imported. Work folders
    /// store this, so it must not depend on the release, nor on how models are serialised.
    pub fn source_name(&self, model: &Model) -> Result<String> {
        let source = &model.source_sha256;
        Ok(match (self, model.kind) {
            (Self::BuiltIn(_), Kind::Upscale { scale }) => format!("{source} scale={scale}"),
            (Self::Path(path) | Self::Added(Added { path, .. }), _) => {
                // A converted file is itself the source, since it holds the options that it was imported with.
                let bytes = files::main_file(path).and_then(|main| files::read(&main));
                let bytes = bytes.map_err(|cause| cause.within(path.display()))?;
                if file::is_converted(&bytes).unwrap_or(false) { sha256_hex(&[bytes]) } else { source.clone() }
            }
            _ => source.clone(),
        })
    }

    /// Among several scales, takes the smallest that reaches `scale`, or else the largest. A
    /// built-in model that falls short is applied twice.
    pub fn load(&self, scale: Option<f64>, options: &ImportOptions, fetch: &Fetch) -> Result<Model> {
        let reaches = |own: u32| scale.is_none_or(|scale| scale <= f64::from(own));
        match self {
            Self::Lanczos => bail!(Usage, "{LANCZOS} is a plain resize; it has no model file"),
            Self::BuiltIn(built_in) => match from_parts(&[built_in.bytes], options)? {
                model if matches!(model.kind, Kind::Upscale { scale: own } if !reaches(own)) => upscaler::twice(&model),
                model => Ok(model),
            },
            Self::Path(path) | Self::Added(Added { path, .. }) => load(path, options),
            Self::Chain(ShaderList { links, settings }) => {
                let load = |(word, link): &(OsString, Self)| {
                    let (model, word) = (link.load(scale, options, fetch)?, word.display());
                    ensure!(
                        model.kind == Kind::Shaders,
                        Usage,
                        "only shaders can be joined in one name, and {word} is a network; give it its own -m"
                    );
                    Ok(model)
                };
                settings.apply(Model::chain_shaders(links.iter().map(load).collect::<Result<_>>()?)?)
            }
            Self::Catalogue(variants) => {
                options.ensure_unused("a catalogue name")?;
                let variant = variants.iter().find(|variant| variant.scale.is_none_or(reaches));
                let variant = *variant.unwrap_or(&variants[variants.len() - 1]);
                let (model, kept) = obtain(variant, fetch)?;
                if let Err(cause) = kept {
                    events::warn!("{cause}. The model will be downloaded again next time; set UPFRAME_MODEL_DIR");
                }
                Ok(model)
            }
        }
    }
}

/// A catalogue model from its originals on disk, the cache or the network, in that order. Only files that
/// match a checksum are used. A model that cannot be cached still runs, so its place on disk is a
/// result of its own.
pub(crate) fn obtain(variant: Variant, fetch: &Fetch) -> Result<(Model, Result<PathBuf>)> {
    let (name, mut faults) = (variant.name(), Vec::new());
    let original = |source: &SourceFile| {
        let path = cache::original(source)?;
        let bytes = read_original(source, &path).map_err(|cause| faults.push(cause.within(path.display()).to_string()));
        Some((path, bytes.ok()?))
    };
    let originals: Vec<_> = variant.files().map(original).collect();
    let in_tree = originals[0].as_ref().filter(|_| originals.iter().all(Option::is_some)).map(|(path, _)| path.clone());
    if in_tree.is_none() {
        for path in cache::converted(variant) {
            match load_cached(variant, &path) {
                Ok(model) => return Ok((model, Ok(path))),
                Err(cause) => faults.push(format!("the cached model is unusable. {}", cause.within(path.display()))),
            }
        }
        let state = if faults.is_empty() { "has not been downloaded" } else { "has to be downloaded again" };
        ensure!(
            !fetch.offline,
            Model,
            "{name} {state}, and --offline forbids that. {}Run `upframe models pull {name}` with a \
             connection, or {}",
            faults.iter().map(|fault| format!("{fault}. ")).collect::<String>(),
            variant.files().next().map(SourceFile::without_download).unwrap_or_default()
        );
        faults.iter().for_each(|fault| events::warn!("{fault}. Downloading it again"));
        announce(variant.entry);
    }
    let parts = variant.files().zip(originals);
    let parts =
        parts.map(|(source, original)| original.map_or_else(|| download(source, fetch), |(_, bytes)| Ok(bytes)));
    let model = import_variant(variant, &parts.collect::<Result<Vec<_>>>()?).map_err(|cause| cause.within(&name))?;
    let place = in_tree.map_or_else(|| cache::store(variant, &model), Ok);
    Ok((model, place))
}

/// Says whose model is about to be downloaded, and on what terms.
fn announce(entry: &Entry) {
    let Entry { name, authors, licence, .. } = entry;
    if entry.is_non_commercial() {
        events::warn!("{name} is for non-commercial use only: its licence is {licence}");
    }
    log::info!("downloading {name}, by {authors}, under {licence}");
}

fn read_original(source: &SourceFile, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = files::read(path)?;
    // Git on Windows checks text out with other line ends.
    if ["param", "glsl"].iter().any(|text| files::has_extension(path, text)) && !source.matches(&bytes) {
        bytes.retain(|&byte| byte != b'\r');
    }
    source.verified(bytes).ok_or_else(|| {
        error!(
            Model,
            "is damaged, or differs from the catalogue's file of that name; to use it as it is, {}give its path as the \
             model",
            if source.is_archive() { "unpack the model and " } else { "" }
        )
    })
}

fn load_cached(variant: Variant, path: &Path) -> Result<Model> {
    let bytes = files::read(path)?;
    if !file::has_checksum(&bytes)? {
        let Some(expected) = variant.format_1_sha256() else {
            bail!(
                Model,
                "has no checksum, since an earlier release wrote it; to use it as it is, give its path as the model"
            )
        };
        ensure!(sha256_hex(&[&bytes]) == expected, Model, "is damaged: it does not match its checksum");
    }
    file::from_bytes(&bytes)
}

fn import_variant(variant: Variant, parts: &[Vec<u8>]) -> Result<Model> {
    let range = variant.entry.is_cugan_pro().then_some(ValueRange::Narrow);
    let model = from_parts(parts, &ImportOptions { range, ..ImportOptions::default() })?;
    let model = Model { licence: Some(variant.entry.licence.to_owned()), ..model };
    Ok(mpv::named(model, variant.name().as_ref()))
}

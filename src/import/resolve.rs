//! Turns what a user types for a model into the model: a name, a file or a folder.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{ImportOptions, ValueRange, files, from_parts, load, mpv, upscaler};
use crate::error::{Error, Result, bail, ensure, error};
use crate::model::catalogue::{self, Purpose, Variant};
use crate::model::download::download;
use crate::model::{Fetch, Kind, Model, cache};

pub(crate) const DEFAULT_UPSCALER: &str = "lite";
pub(crate) const DEFAULT_INTERPOLATOR: &str = "rife-v4.6";

/// The name for resizing with no network.
pub(crate) const LANCZOS: &str = "lanczos";

/// A converted model inside the program.
pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub good_for: &'static str,
    pub bytes: &'static [u8],
}

pub(crate) const BUILT_IN: &[BuiltIn] = &[BuiltIn {
    name: DEFAULT_UPSCALER,
    good_for: "Anything. The default: faithful and very fast",
    bytes: include_bytes!("../../models/lite.safetensors"),
}];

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
    Path(PathBuf),
    /// Shaders to run together, each with the word that names it.
    Chain(Vec<(OsString, Named)>),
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
        Named::BuiltIn(_) | Named::Path(_) | Named::Chain(_) => {}
    }
    let model = named.load(scale, &ImportOptions::default(), fetch)?;
    check(!matches!(model.kind, Kind::Interpolate { .. }))?;
    Ok(Some(model))
}

/// A model on disk comes before a name that is spelt the same.
pub(crate) fn find(spec: &OsStr) -> Result<Named> {
    let path = Path::new(spec);
    if path.exists() && files::main_file(path).is_ok() {
        return Ok(Named::Path(path.to_owned()));
    }
    let name = spec.to_string_lossy();
    if name.eq_ignore_ascii_case(LANCZOS) {
        return Ok(Named::Lanczos);
    }
    if let Some(built_in) = BUILT_IN.iter().find(|built_in| name.eq_ignore_ascii_case(built_in.name)) {
        return Ok(Named::BuiltIn(built_in));
    }
    let variants = catalogue::lookup(&name);
    if !variants.is_empty() {
        return Ok(Named::Catalogue(variants));
    }
    ensure!(!name.is_empty(), Usage, "the model's name is empty");
    let places = std::iter::once(path.to_owned()).chain(cache::model_dir().map(|folder| folder.join(path)));
    let mut candidates = places.flat_map(|place| {
        let with_extensions = files::EXTENSIONS.map(|extension| {
            let mut path = place.clone().into_os_string();
            path.push(format!(".{extension}"));
            PathBuf::from(path)
        });
        std::iter::once(place).chain(with_extensions)
    });
    if let Some(found) = candidates.find(|path| path.exists()) {
        return Ok(Named::Path(found));
    }
    // A list as in mpv's --glsl-shaders. A URL's colon is not one.
    let links: Vec<OsString> = std::env::split_paths(spec).map(PathBuf::into_os_string).collect();
    if links.len() == 1 || name.contains("://") {
        return Err(unknown(path));
    }
    links.into_iter().map(|link| find(&link).map(|named| (link, named))).collect::<Result<_>>().map(Named::Chain)
}

fn unknown(path: &Path) -> Error {
    let has_model_extension = files::EXTENSIONS.iter().chain(&["bin"]).any(|known| files::has_extension(path, known));
    if has_model_extension || path.components().count() > 1 {
        return error!(Model, "{}: there is no such file or folder", path.display());
    }
    let typed = path.to_string_lossy().to_lowercase();
    let names = catalogue::ENTRIES.iter().flat_map(|entry| entry.names());
    let names = names.chain(BUILT_IN.iter().map(|built_in| built_in.name)).chain([LANCZOS]);
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contained = typed.len() > 3 && name.contains(&typed);
        strsim::normalized_damerau_levenshtein(&typed, &name) + if contained { 0.4 } else { 0.0 }
    };
    let closest = names.map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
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
            Self::Path(path) => super::is_part_of(file, path),
            Self::Chain(links) => links.iter().any(|(_, link)| link.reads(file)),
            _ => false,
        }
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
            Self::Path(path) => load(path, options),
            Self::Chain(links) => {
                let links = links.iter().map(|(word, link)| Ok((word.as_os_str(), link.load(scale, options, fetch)?)));
                mpv::chain(links.collect::<Result<_>>()?)
            }
            Self::Catalogue(variants) => {
                options.ensure_unused("a catalogue name")?;
                let variant = variants.iter().find(|variant| variant.scale.is_none_or(reaches));
                let variant = *variant.unwrap_or(&variants[variants.len() - 1]);
                let (model, kept) = obtain(variant, fetch)?;
                if let Err(cause) = kept {
                    log::warn!("{cause}. The model will be downloaded again next time; set UPFRAME_MODEL_DIR");
                }
                Ok(model)
            }
        }
    }
}

/// A catalogue model from a Video2X tree, the cache or the network, in that order. A model that
/// cannot be cached still runs, so whether it is now on disk is a result of its own.
pub(crate) fn obtain(variant: Variant, fetch: &Fetch) -> Result<(Model, Result<()>)> {
    if let Some(paths) = cache::originals(variant) {
        return Ok((from_originals(variant, &paths)?, Ok(())));
    }
    if let Some(path) = cache::converted(variant) {
        match load(&path, &ImportOptions::default()) {
            Ok(model) => return Ok((model, Ok(()))),
            Err(cause) => log::warn!("the cached model is unusable. {cause}"),
        }
    }
    let name = variant.name();
    ensure!(
        !fetch.offline,
        Model,
        "{name} has not been downloaded, and --offline forbids that. Run `upframe models pull {name}` with a \
         connection, or set UPFRAME_MODEL_DIR to a Video2X models folder"
    );
    let parts = variant.files().map(|source| {
        let local = cache::original(source).and_then(|path| files::read(&path).ok());
        local.filter(|bytes| source.matches(bytes)).map_or_else(|| download(source, fetch), Ok)
    });
    let model = import_variant(variant, &parts.collect::<Result<Vec<_>>>()?).map_err(|cause| cause.within(&name))?;
    let kept = cache::store(variant, &model);
    Ok((model, kept))
}

/// The user's own files are used even if they are not the pinned ones, which another release of
/// Video2X may well have changed.
fn from_originals(variant: Variant, paths: &[PathBuf]) -> Result<Model> {
    let mut parts = Vec::new();
    for (source, path) in variant.files().zip(paths) {
        let bytes = files::read(path).map_err(|cause| cause.within(path.display()))?;
        if !source.matches(&bytes) {
            log::warn!("{} differs from the catalogue's file of that name; using it as it is", path.display());
        }
        parts.push(bytes);
    }
    import_variant(variant, &parts).map_err(|cause| cause.within(paths[0].display()))
}

fn import_variant(variant: Variant, parts: &[Vec<u8>]) -> Result<Model> {
    let range = variant.entry.is_cugan_pro().then_some(ValueRange::Narrow);
    let model = from_parts(parts, &ImportOptions { range, ..ImportOptions::default() })?;
    Ok(mpv::named(model, variant.name().as_ref()))
}

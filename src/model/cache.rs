//! Where catalogue models are kept on this computer.
//!
//! There are no locks. A download stays in memory until it is verified and converted, and is then
//! renamed into place; two processes that fetch one model write the same bytes.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::catalogue::{SourceFile, Variant};
use super::{Model, file};
use crate::error::{Result, error};

/// A partial file this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(600);

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The user's own folder of models, which may be a Video2X `models` tree.
pub(crate) fn model_dir() -> Option<PathBuf> {
    path_variable("UPFRAME_MODEL_DIR")
}

/// The folder for all that upframe can fetch or compute again.
pub(crate) fn user_cache() -> Option<PathBuf> {
    // The variable counts on every system. Its specification says to ignore a relative path.
    let base = path_variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(dirs::cache_dir)?;
    Some(base.join("upframe"))
}

/// Where downloads go. An installed Video2X tree is usually read-only, and then it is not there.
pub(crate) fn folder() -> Result<PathBuf> {
    let is_read_only = |folder: &Path| {
        let refused = [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem];
        tempfile::tempfile_in(folder).is_err_and(|cause| refused.contains(&cause.kind()))
    };
    let folder = model_dir().filter(|folder| !is_read_only(folder)).or_else(|| Some(user_cache()?.join("models")));
    folder.ok_or_else(|| error!(Model, "there is no home folder to keep models in; set UPFRAME_MODEL_DIR"))
}

fn file_name(variant: Variant) -> String {
    format!("{}.safetensors", variant.name())
}

/// The converted model wherever it has been downloaded to.
pub(crate) fn converted(variant: Variant) -> impl Iterator<Item = PathBuf> {
    let folders = model_dir().into_iter().chain(user_cache().map(|cache| cache.join("models")));
    folders.map(move |folder| folder.join(file_name(variant))).filter(|path| path.is_file())
}

/// An original file in a Video2X tree. The variable may name the tree or the folder above it.
pub(crate) fn original(source: &SourceFile) -> Option<PathBuf> {
    let root = model_dir()?;
    [root.join(source.path), root.join("models").join(source.path)].into_iter().find(|path| path.is_file())
}

/// A file from which the model loads without a download, unless it is damaged.
pub(crate) fn location(variant: Variant) -> Option<PathBuf> {
    let originals: Option<Vec<PathBuf>> = variant.files().map(original).collect();
    originals.into_iter().flatten().chain(converted(variant)).next()
}

/// Gives the file's path.
pub(crate) fn store(variant: Variant, model: &Model) -> Result<PathBuf> {
    let folder = folder()?;
    std::fs::create_dir_all(&folder).map_err(|cause| error!(Output, "cannot create {}: {cause}", folder.display()))?;
    remove_abandoned(&folder);
    let path = folder.join(file_name(variant));
    file::save(model, &path).map(|()| path)
}

fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_partial = entry.file_name().as_encoded_bytes().ends_with(file::PARTIAL.as_bytes());
        if is_partial && age.is_some_and(|age| age > ABANDONED) {
            // Another process may be doing the same.
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

//! Keeping the files of a request's models inside the root.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::failure::{Result, require};
use super::tree::{Tree, is_private};
use crate::api::Options;
use crate::job::files::paths::folder_of;
use crate::job::hosted::{MAX_FILE_BYTES, is_built_in, model_path};
use crate::job::models::DEFAULT_INTERPOLATOR;

/// Each model's name, whole and as a list of shaders. A file in the root can stand in for the default interpolator too.
fn words(options: &Options) -> impl Iterator<Item = PathBuf> {
    let mut whole = options.chain();
    let interpolator = options.interp_model.as_deref().map_or(DEFAULT_INTERPOLATOR.as_ref(), Path::as_os_str);
    whole.extend(options.interpolates().then_some(interpolator));
    whole.into_iter().flat_map(|word| std::env::split_paths(word).chain([word.into()]))
}

/// What can be told without opening a file.
pub(super) fn check_names(tree: &Tree, options: &Options) -> Result<()> {
    words(options).filter(|word| !is_built_in(word.as_os_str())).try_for_each(|word| tree.admit(&word).map(drop))
}

/// Refuses a model that would be read from a file that cannot be reached. The root must be the current folder.
pub(super) fn check_files(tree: &Tree, options: &Options) -> Result<()> {
    // An absolute path is one that the operator's folder of models gave.
    for model in words(options).filter_map(|word| model_path(word.as_os_str())).filter(|path| path.is_relative()) {
        let is_folder = tree.admit(&model)?.real.is_dir();
        let folder = tree.0.path().join(if is_folder { &model } else { folder_of(&model) });
        let barred = barred_below(tree, &folder);
        let is_own =
            |file: &&PathBuf| file.parent() == Some(&folder) && (is_folder || file.file_stem() == model.file_stem());
        let is_ncnn = |file: &&PathBuf| {
            let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
            file.parent() == Some(&folder) && (extension == "param" || extension == "bin")
        };
        let mut links = barred.iter().filter(|file| !is_private(file.file_name().unwrap_or_default()));
        let mut reached = links.find(|file| is_own(file) || is_ncnn(file));
        if reached.is_none() && !barred.is_empty() {
            let files: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
            let mut own = files.iter().filter(is_own).filter(|file| file.is_file() && !barred.contains(file));
            reached = own.find_map(|file| first_named_in(file, &barred));
        }
        let name = reached.and_then(|file| file.file_name()).unwrap_or_default().display();
        require!(
            reached.is_none(),
            Forbidden,
            "{}: may read {name}, which is hidden or leads outside the root",
            model.display()
        );
    }
    Ok(())
}

fn barred_below(tree: &Tree, folder: &Path) -> Vec<PathBuf> {
    let (mut barred, mut entries) = (Vec::new(), WalkDir::new(folder).min_depth(1).follow_links(true).into_iter());
    while let Some(entry) = entries.next() {
        // What cannot be followed cannot be read either.
        let Ok(entry) = entry else { continue };
        if is_private(entry.file_name()) || entry.path_is_symlink() && tree.admit_found(entry.path()).is_err() {
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            barred.push(entry.into_path());
        }
    }
    barred
}

/// An ONNX file spells out the paths of its external data, and may have any extension.
fn first_named_in<'a>(file: &Path, barred: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let mut bytes = Vec::new();
    File::open(file).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)).ok()?;
    bytes.make_ascii_lowercase();
    let is_named = |name: &OsStr| memchr::memmem::find(&bytes, name.to_ascii_lowercase().as_encoded_bytes()).is_some();
    barred.iter().find(|path| path.file_name().is_some_and(is_named))
}

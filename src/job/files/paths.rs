//! Finding files by their names, and the errors of failing to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{Error, Result, error};
use crate::media::{self, Pattern};
use crate::model::sha256_hex;
use crate::storage;

/// As in Linux.
const MOST_LINKS: usize = 40;
const WORK_EXTENSION: &str = "upframe";
/// File systems stop at 255 bytes.
const LONGEST_WORK_STEM: usize = 240;

/// The work folder beside an output.
pub(crate) fn work_folder_of(output: &Path) -> PathBuf {
    let mut name = output.file_name().unwrap_or_default().to_owned();
    if name.len() > LONGEST_WORK_STEM {
        name = sha256_hex(&[name.as_encoded_bytes()]).into();
    }
    name.extend([".", WORK_EXTENSION].map(OsStr::new));
    output.with_file_name(name)
}

pub(crate) fn is_work_folder(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == WORK_EXTENSION)
}

/// Where a symbolic link leads, even if nothing is there yet; any other path as it is.
pub(crate) fn followed(path: &Path) -> PathBuf {
    if !path.is_symlink() {
        return path.into();
    }
    let hops = std::iter::successors(Some(path.to_owned()), |link| Some(folder_of(link).join(link.read_link().ok()?)));
    let end = hops.take(MOST_LINKS).last().unwrap_or_default();
    folder_of(&end).canonicalize().ok().zip(end.file_name()).map_or(end.clone(), |(folder, name)| folder.join(name))
}

/// The file of this name or, if there is none, the numbered files that `%d` or `%04d` in it stands for.
pub(crate) fn files_named(path: &Path) -> Vec<PathBuf> {
    if path.exists() {
        return vec![path.into()];
    }
    let Some(pattern) = Pattern::of(path) else { return Vec::new() };
    let entries = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| pattern.number(&entry.file_name()).is_some()).map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// The files that an input is read from.
pub(crate) fn input_files(input: &Path) -> Vec<PathBuf> {
    [files_named(input), media::later_parts(input)].concat()
}

/// The same for every name of one file, links included.
#[cfg(unix)]
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
pub(crate) fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Renames so that the new name outlasts a power cut.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    storage::rename(from, to).map_err(|cause| cannot("write", to, &cause))?;
    storage::sync_folder(folder_of(to));
    Ok(())
}

pub(crate) fn cannot(verb: &str, path: &Path, cause: &io::Error) -> Error {
    error!(Output, "cannot {verb} {}: {cause}", path.display())
}

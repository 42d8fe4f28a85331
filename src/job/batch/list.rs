//! Finding the videos and pictures in a folder.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::events;
use crate::job::files::fingerprint::unreadable;
use crate::job::files::paths::{identity, is_work_folder};
use crate::media::{self, Kind};

/// Systems keep these at the top of a disk, where users cannot read them.
const SYSTEM_FOLDERS: [&str; 3] = ["lost+found", "System Volume Information", "$RECYCLE.BIN"];

pub(super) struct File {
    /// Relative to the input folder.
    pub path: PathBuf,
    pub kind: Kind,
    /// That of its output, unless the options choose another.
    pub extension: OsString,
}

impl File {
    pub fn named(path: &Path) -> Self {
        let kind = media::kind_of(path).unwrap_or(Kind::Video);
        Self { path: path.into(), kind, extension: media::output_extension(path).into() }
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// In order of name.
    pub files: Vec<File>,
    /// The subfolders whose files are not known.
    pub unreadable: Vec<(PathBuf, Error)>,
}

impl Listing {
    /// Hidden files, links to folders, work folders, the output and a DVD title's later parts are left out.
    pub fn of(input: &Path, output: &Path) -> Result<Self> {
        let is_wanted = |entry: &DirEntry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let is_output = || identity(path).is_some_and(|found| Some(found) == identity(output));
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            !(is_hidden || is_folder && (is_work_folder(path) || is_output()))
        };
        let mut listing = Self::default();
        for entry in WalkDir::new(input).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() || media::first_part(entry.path()).is_some() => {}
                Ok(entry) => listing.add(entry.path(), input),
                Err(cause) => {
                    let folder = cause.path().unwrap_or(input).to_owned();
                    let error = unreadable(&folder, &cause.into_io_error().unwrap_or(io::ErrorKind::Other.into()));
                    if folder == input {
                        return Err(error);
                    } else if SYSTEM_FOLDERS.iter().any(|name| folder.ends_with(name)) {
                        events::warn!("{error}");
                    } else {
                        listing.unreadable.push((folder, error));
                    }
                }
            }
        }
        Ok(listing)
    }

    fn add(&mut self, path: &Path, input: &Path) {
        // Looking into a pipe would block.
        match (path.is_file() || !path.exists()).then(|| media::kind_of(path)).flatten() {
            Some(kind) => {
                let relative = path.strip_prefix(input).unwrap_or(path).to_owned();
                self.files.push(File { path: relative, kind, extension: media::output_extension(path).into() });
            }
            None => events::warn!("{} is left out: it is not a video or picture", path.display()),
        }
    }
}

pub(super) fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|file| file.modified()).ok()
}

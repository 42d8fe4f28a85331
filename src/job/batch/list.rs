//! Finding the videos and pictures in a folder.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::job::chunks::WorkFolder;
use crate::job::destination::identity;
use crate::job::fingerprint::unreadable;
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

#[derive(Default)]
pub(super) struct Listing {
    /// In order of name.
    pub files: Vec<File>,
    /// The subfolders whose files are not known.
    pub unreadable: Vec<(PathBuf, Error)>,
}

impl Listing {
    /// Hidden files, links to folders, work folders and the output are left out.
    pub fn of(input: &Path, output: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(input, Path::new(""), output)?;
        Ok(listing)
    }

    fn add(&mut self, folder: &Path, relative: &Path, output: &Path) -> Result<()> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(|cause| unreadable(folder, &cause))?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, relative) = (entry.path(), relative.join(entry.file_name()));
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                // Looking into a pipe would block.
                match (path.is_file() || !path.exists()).then(|| media::kind_of(&path)).flatten() {
                    Some(kind) => {
                        self.files.push(File { path: relative, kind, extension: media::output_extension(&path).into() })
                    }
                    None => log::warn!("{} is left out: it is not a video or picture", path.display()),
                }
            } else if identity(&path).is_none_or(|found| Some(found) != identity(output))
                && !WorkFolder::is_named(&path)
                && let Err(error) = self.add(&path, &relative, output)
            {
                if SYSTEM_FOLDERS.iter().any(|name| entry.file_name() == *name) {
                    log::warn!("{error}");
                } else {
                    self.unreadable.push((path, error));
                }
            }
        }
        Ok(())
    }
}

//! Giving a finished output its name, without harming what is already there.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, bail, ensure, error};
use crate::media::{Layout, Pattern};

/// A file, or numbered pictures, to be made elsewhere and then renamed.
#[derive(Clone, Debug)]
pub(super) struct Destination {
    /// With a symbolic link followed, so that the link stays.
    pub path: PathBuf,
    pub overwrite: bool,
    numbered: bool,
}

impl Destination {
    /// `None` for what must be written directly: standard output, a named pipe or a device.
    pub fn new(input: &Path, output: &Path, layout: Layout, overwrite: bool) -> Result<Option<Self>> {
        let numbered = layout == Layout::Sequence;
        if layout == Layout::Pipe || fs::metadata(output).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            return Ok(None);
        }
        ensure!(!output.is_dir(), Output, "{} is a folder; give a file's name", output.display());
        let path = followed(output);
        let folder = folder_of(&path);
        if numbered && !folder.exists() {
            fs::create_dir(folder).map_err(|cause| cannot("create", folder, &cause))?;
        }
        ensure!(folder.is_dir(), Output, "{}: the folder {} does not exist", output.display(), folder.display());

        let destination = Self { path, overwrite, numbered };
        let input = if input == "-" { Path::new("/dev/stdin") } else { input };
        let inputs: HashSet<_> = files_named(input).iter().filter_map(|file| identity(file)).collect();
        let is_input = |file: &PathBuf| identity(file).is_some_and(|file| inputs.contains(&file));
        if let Some(file) = destination.existing().into_iter().find(is_input) {
            bail!(Usage, "{} is the input, which is never replaced; choose another output", file.display());
        }
        Ok(Some(destination))
    }

    pub fn existing(&self) -> Vec<PathBuf> {
        if self.numbered {
            files_named(&self.path)
        } else {
            self.path.exists().then(|| self.path.clone()).into_iter().collect()
        }
    }

    pub fn check_free(&self) -> Result<()> {
        match self.existing().first().filter(|_| !self.overwrite) {
            Some(file) => bail!(Output, "{} already exists; pass -y to replace it", file.display()),
            None => Ok(()),
        }
    }

    /// Moves a complete, synced output into place. If the input ended early, it gets a name that
    /// says so, and the error is passed on.
    pub fn publish(&self, made: &Path, ended_early: Option<Error>) -> Result<()> {
        if let Some(error) = ended_early {
            let name = self.partial_name();
            rename(made, &name)?;
            let message = format!("{error}. The frames up to there are in {}", name.display());
            return Err(Error::new(error.kind(), message));
        }
        // It may have appeared during the job.
        self.check_free()?;
        if !self.numbered {
            return rename(made, &self.path);
        }
        let is_left = |old: &PathBuf| !made.join(old.file_name().unwrap_or_default()).exists();
        let left: Vec<_> = self.existing().into_iter().filter(is_left).collect();
        if let Some(first) = left.first() {
            let (count, name) = (left.len(), first.display());
            log::warn!("{count} older pictures, from {name} on, have numbers that this job does not make, and remain");
        }
        self.move_pictures(made)
    }

    /// Empties and removes a folder of numbered pictures. If it is interrupted, it can be done again.
    pub fn move_pictures(&self, made: &Path) -> Result<()> {
        let folder = folder_of(&self.path);
        for entry in fs::read_dir(made).map_err(|cause| cannot("read", made, &cause))? {
            let entry = entry.map_err(|cause| cannot("read", made, &cause))?;
            let name = folder.join(entry.file_name());
            fs::rename(entry.path(), &name).map_err(|cause| cannot("write", &name, &cause))?;
        }
        sync_folder(folder);
        fs::remove_dir(made).map_err(|cause| cannot("remove", made, &cause))
    }

    /// `out.partial.mkv`, or for numbered pictures a folder `partial`; never a name that is taken.
    fn partial_name(&self) -> PathBuf {
        let name = |attempt: u32| {
            if self.numbered {
                self.path.with_file_name(partial_mark(attempt))
            } else {
                partial_file(&self.path, attempt)
            }
        };
        (1..).map(name).find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
    }
}

fn partial_mark(attempt: u32) -> OsString {
    if attempt == 1 { "partial".into() } else { format!("partial-{attempt}").into() }
}

fn partial_file(output: &Path, attempt: u32) -> PathBuf {
    let mut mark = partial_mark(attempt);
    mark.extend(output.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    output.with_extension(mark)
}

/// What an earlier run made of this very input before it ended early, if one did.
pub(super) fn earlier_partial(input: &Path, output: &Path) -> Option<PathBuf> {
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let latest = (1..).map(|attempt| partial_file(output, attempt)).take_while(|path| path.exists()).last()?;
    (changed(&latest)? >= changed(input)?).then_some(latest)
}

/// Where a symbolic link leads; any other path as it is.
pub(super) fn followed(path: &Path) -> PathBuf {
    if path.is_symlink() { path.canonicalize().unwrap_or(path.into()) } else { path.into() }
}

/// The file of this name or, if there is none, the numbered files that `%d` or `%04d` in it stands for.
pub(super) fn files_named(path: &Path) -> Vec<PathBuf> {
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

/// The same for every name of one file, links included.
#[cfg(unix)]
pub(super) fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
pub(super) fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Renames so that the new name outlasts a power cut.
pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|cause| cannot("write", to, &cause))?;
    sync_folder(folder_of(to));
    Ok(())
}

/// Windows and some network file systems cannot do this, and nothing better can be done there.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub(super) fn cannot(verb: &str, path: &Path, cause: &io::Error) -> Error {
    error!(Output, "cannot {verb} {}: {cause}", path.display())
}

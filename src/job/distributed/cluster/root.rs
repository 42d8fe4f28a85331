//! Keeping a worker inside the folder that it was given.

use std::fmt;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::job::chunks::WorkFolder;
use crate::job::distributed::steps::PlannedJob;
use crate::job::files::paths::{cannot, input_files, is_work_folder};
use crate::media;

/// A folder, with its links resolved.
pub(super) struct Root(PathBuf);

impl Root {
    pub fn new(path: &Path) -> Result<Self> {
        let root = path.canonicalize().map_err(|cause| error!(Usage, "--root {}: {cause}", path.display()))?;
        ensure!(root.is_dir(), Usage, "--root {} is not a folder", path.display());
        Ok(Self(root))
    }

    /// Confines the whole process: FFmpeg follows no playlist, and the files that some encoders write into the
    /// current folder land in the root.
    pub fn enter(&self) -> Result<()> {
        media::forbid_references();
        std::env::set_current_dir(&self.0).map_err(|cause| cannot("enter", &self.0, &cause))
    }

    /// Reads a work folder, if it and all that it names are inside the root. `None` if it has
    /// been joined.
    pub fn job(&self, folder: &Path) -> Result<Option<PlannedJob>> {
        self.admit(folder)?;
        ensure!(is_work_folder(folder), Usage, "{} is not a work folder", folder.display());
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.admit(&entry.path())?;
            }
        }
        let Some(job) = PlannedJob::find(folder)? else { return Ok(None) };
        // The folder that holds the output is written too, even if the output is a link.
        self.admit(job.output.parent().unwrap_or(&job.output))?;
        self.admit(&job.output)?;
        self.admit(&job.input)?;
        input_files(&job.input).iter().try_for_each(|file| self.admit(file))?;
        check_job(&job)?;
        Ok(Some(job))
    }

    fn admit(&self, path: &Path) -> Result<()> {
        if let Some(cause) = path.symlink_metadata().err().filter(|cause| cause.kind() != NotFound) {
            return Err(Error::unreadable(ErrorKind::Input, path.display(), cause));
        }
        let inside = path.is_absolute() && resolve(path).is_some_and(|path| path.starts_with(&self.0));
        ensure!(
            inside,
            Usage,
            "{} is outside this worker's root, {self}; move it there, or start the workers with another --root",
            path.display()
        );
        Ok(())
    }
}

impl fmt::Display for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

/// Where a path leads, or would lead if it were created. `None` if that cannot be told, as with a
/// link to nothing.
pub(super) fn resolve(path: &Path) -> Option<PathBuf> {
    match path.canonicalize() {
        Ok(real) => Some(real),
        Err(cause) if cause.kind() == NotFound && !path.is_symlink() => {
            Some(resolve(path.parent()?)?.join(path.file_name()?))
        }
        Err(_) => None,
    }
}

/// Refuses a job that would have an encoder open files that no worker can check.
fn check_job(job: &PlannedJob) -> Result<()> {
    let manifest = WorkFolder::manifest(&job.folder)?;
    check_encoder_options(&manifest.map(|manifest| manifest.spec.writing.encoder_options).unwrap_or_default())
}

/// The part of [`Root::job`]'s checks that is the same for any root.
pub(super) fn check_encoder_options(encoder_options: &[(String, String)]) -> Result<()> {
    for (key, value) in encoder_options {
        ensure!(!has_path(value), Usage, "-e {key}={value} seems to name a file, which a cluster's jobs may not");
    }
    Ok(())
}

/// Whether text has a folder separator, other than that of a fraction.
fn has_path(text: &str) -> bool {
    let is_fraction = |word: &str| word.split('/').all(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    text.contains('\\') || text.split([':', '=', ',']).any(|word| word.contains('/') && !is_fraction(word))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn paths_count_by_where_they_lead() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name);
        for folder in ["root/films", "root-2", "outside"] {
            fs::create_dir_all(path(folder)).unwrap();
        }
        let links =
            [("alias", "root"), ("root/in", "root/films"), ("root/out", "outside"), ("root/dead", "outside/new")];
        for (link, target) in links {
            symlink(path(target), path(link)).unwrap();
        }
        let root = Root::new(&path("alias")).unwrap();
        for name in ["root", "root/new/a.mkv", "alias/films/a.mkv", "root/in/a.mkv", "root/films/../a.mkv"] {
            assert!(root.admit(&path(name)).is_ok(), "{name}");
        }
        for name in ["root-2/a", "root/../outside/a", "root/out/a", "root/out/../a", "root/dead", "root/new/../../a"] {
            assert!(root.admit(&path(name)).is_err(), "{name}");
        }
        assert!(root.admit(Path::new("a.mkv")).is_err());
    }

    #[test]
    fn options_may_hold_fractions_but_not_paths() {
        for value in ["slow", "fps=30000/1001:sar=4/3", "zones=0,10,q=20/11,20,q=30", "stats=pass.log"] {
            assert!(!has_path(value), "{value}");
        }
        for value in ["/a", "crf=20:csv=../a", "stats=a/b", "1/../../a", "stats='/a'", r"csv=C:\a"] {
            assert!(has_path(value), "{value}");
        }
    }
}

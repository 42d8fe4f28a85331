//! Keeping a worker inside the folder that it was given.

use std::fmt;
use std::fs::{self, File};
use std::io::{ErrorKind::NotFound, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::job::chunks::WorkFolder;
use crate::job::destination::{cannot, files_named};
use crate::job::farm::PlannedJob;

/// How the formats begin in which FFmpeg finds the names of other files: concat, HLS, DASH and IMF.
const PLAYLISTS: [&[u8]; 3] = [b"ffconcat", b"#EXTM3U", b"<"];

/// A folder, with its links resolved.
pub(super) struct Root(PathBuf);

impl Root {
    pub fn new(path: &Path) -> Result<Self> {
        let root = path.canonicalize().map_err(|cause| error!(Usage, "--root {}: {cause}", path.display()))?;
        ensure!(root.is_dir(), Usage, "--root {} is not a folder", path.display());
        Ok(Self(root))
    }

    /// Some encoders write files of their own into the current folder.
    pub fn enter(&self) -> Result<()> {
        std::env::set_current_dir(&self.0).map_err(|cause| cannot("enter", &self.0, &cause))
    }

    /// Reads a work folder, if it and all that it names are inside the root. `None` if it has
    /// been joined.
    pub fn job(&self, folder: &Path) -> Result<Option<PlannedJob>> {
        self.admit(folder)?;
        ensure!(WorkFolder::is_named(folder), Usage, "{} is not a work folder", folder.display());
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
        files_named(&job.input).iter().try_for_each(|file| self.admit(file))?;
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

/// Refuses a job that would have FFmpeg open files that no worker can check.
fn check_job(job: &PlannedJob) -> Result<()> {
    let manifest = WorkFolder::manifest(&job.folder)?;
    check_sources(&job.input, &manifest.map(|manifest| manifest.spec.writing.encoder_options).unwrap_or_default())
}

/// The part of [`Root::job`]'s checks that is the same for any root.
pub(super) fn check_sources(input: &Path, encoder_options: &[(String, String)]) -> Result<()> {
    for (key, value) in encoder_options {
        ensure!(!has_path(value), Usage, "-e {key}={value} seems to name a file, which a cluster's jobs may not");
    }
    ensure!(
        !is_playlist(input),
        Input,
        "{} is a list of other files, which workers do not follow; copy them into one with `ffmpeg -c copy`",
        input.display()
    );
    Ok(())
}

/// Whether text has a folder separator, other than that of a fraction.
fn has_path(text: &str) -> bool {
    let is_fraction = |word: &str| word.split('/').all(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    text.contains('\\') || text.split([':', '=', ',']).any(|word| word.contains('/') && !is_fraction(word))
}

fn is_playlist(input: &Path) -> bool {
    let mut head = Vec::new();
    // Reading a pipe would block, and one that cannot be read gets a better message later.
    let read = input.is_file() && File::open(input).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok();
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
    // A transport stream or a raw stream may begin with any byte, but holds zeros.
    read && !text.contains(&0) && PLAYLISTS.iter().any(|start| text.starts_with(start))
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

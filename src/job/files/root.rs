//! Keeping a cluster's worker or a server inside the folder that it was given.

use std::fmt;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::paths::cannot;
use crate::error::{Result, ensure, error};
use crate::media;

/// A folder, with its links resolved.
#[derive(Clone)]
pub(crate) struct Root(PathBuf);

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

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Where an absolute path leads, relative to the root. `None` unless it is known to stay inside.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        let real = resolve(path).filter(|_| path.is_absolute())?;
        real.strip_prefix(&self.0).ok().map(Path::to_owned)
    }
}

impl fmt::Display for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

/// Where a path leads, or would lead if it were created. `None` if that cannot be told, as with a
/// link to nothing.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    match path.canonicalize() {
        Ok(real) => Some(real),
        Err(cause) if cause.kind() == NotFound && !path.is_symlink() => {
            Some(resolve(path.parent()?)?.join(path.file_name()?))
        }
        Err(_) => None,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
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
            assert!(root.locate(&path(name)).is_some(), "{name}");
        }
        for name in ["root-2/a", "root/../outside/a", "root/out/a", "root/out/../a", "root/dead", "root/new/../../a"] {
            assert!(root.locate(&path(name)).is_none(), "{name}");
        }
        assert!(root.locate(Path::new("a.mkv")).is_none());
    }
}

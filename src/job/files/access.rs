//! Keeping what a job writes as private as what it reads and replaces. Only Unix has the modes for that.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Who may read all of some files or folders.
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) struct Access(BTreeSet<Readers>);

/// Who may read one file, besides its owner.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(unix), allow(dead_code))]
struct Readers {
    group_id: u32,
    group: bool,
    others: bool,
}

impl Access {
    /// Pipes, devices and missing files set no limit.
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(paths.into_iter().filter_map(|path| readers(path.as_ref())).collect())
    }

    /// Creates a folder and its missing parents, each within these limits.
    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
        for folder in path.ancestors().take_while(is_missing).collect::<Vec<_>>().into_iter().rev() {
            match fs::create_dir(folder) {
                // A file system without modes is reported when the output gets its name.
                Ok(()) => drop(self.limit(folder)),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    /// Takes all rights to a file or folder from those who may not read the originals.
    #[cfg(unix)]
    pub fn limit(&self, path: &Path) -> io::Result<()> {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
        if let Some(shared) = self.0.iter().find(|readers| readers.group && !readers.others) {
            // If this is refused, the group that the file has loses its rights below.
            let _ = chown(path, None, Some(shared.group_id));
        }
        let file = fs::metadata(path)?;
        let mut mode = file.mode() & 0o7777;
        for readers in &self.0 {
            // Anyone in or outside another group may be in or outside the original's.
            let everyone = readers.group && readers.others;
            let (group, others) =
                if readers.group_id == file.gid() { (readers.group, readers.others) } else { (everyone, everyone) };
            mode &= !(if group { 0 } else { 0o070 } | if others { 0 } else { 0o007 });
        }
        if mode == file.mode() & 0o7777 { Ok(()) } else { fs::set_permissions(path, fs::Permissions::from_mode(mode)) }
    }

    #[cfg(not(unix))]
    pub fn limit(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// Gives a new file the mode of the one that it replaces, and its group and owner where that is allowed.
#[cfg(unix)]
pub(crate) fn inherit(old: &Path, new: &Path) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let Some(old) = fs::metadata(old).ok().filter(fs::Metadata::is_file) else { return };
    let _ = fs::set_permissions(new, fs::Permissions::from_mode(old.mode() & 0o777));
    let _ = chown(new, Some(old.uid()), Some(old.gid())).or_else(|_| chown(new, None, Some(old.gid())));
}

#[cfg(not(unix))]
pub(crate) fn inherit(_old: &Path, _new: &Path) {}

#[cfg(unix)]
fn readers(path: &Path) -> Option<Readers> {
    use std::os::unix::fs::MetadataExt;
    let file = fs::metadata(path).ok().filter(|file| file.is_file() || file.is_dir())?;
    let others = file.mode() & 0o004 != 0;
    // With an access control list, the group's bits are only the most that any entry has.
    let has_list = || super::attributes::get(path, "system.posix_acl_access").is_some();
    Some(Readers { group_id: file.gid(), group: file.mode() & 0o040 != 0 && (others || !has_list()), others })
}

#[cfg(not(unix))]
fn readers(_path: &Path) -> Option<Readers> {
    None
}

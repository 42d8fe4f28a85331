//! The files that requests may reach: those under the root that are neither hidden nor in a work folder.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::failure::{Kind, Result, require};
use super::names;
use crate::job::files::paths::{files_named, folder_of, input_files, is_work_folder, work_folder_of};
use crate::job::files::root::Root;
use crate::job::hosted::kind_named;

/// Linux's limits, which are checked here so that they are not taken for a fault of the disk.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 2048;

#[derive(Clone)]
pub(super) struct Tree(pub Root);

/// A path that has been admitted.
pub(super) struct Place {
    /// Relative to the root, as it was given. The root itself is `.`.
    pub name: PathBuf,
    /// Absolute, with its links followed.
    pub real: PathBuf,
}

impl Place {
    pub fn text(&self) -> String {
        if self.name == Path::new(".") { String::new() } else { names::encode(&self.name) }
    }
}

/// The server's own state is hidden, and a forged work folder could steer a job.
pub(super) fn is_private(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || is_work_folder(Path::new(&name.to_ascii_lowercase()))
}

impl Tree {
    pub fn admit(&self, path: &Path) -> Result<Place> {
        let (shown, bytes) = (path.display(), path.as_os_str().as_encoded_bytes());
        let is_url = bytes.windows(3).any(|part| part == b"://") || cfg!(windows) && bytes.contains(&b':');
        let name: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let stays = name.components().all(|part| matches!(part, Component::Normal(_)));
        require!(
            stays && !is_url && name != Path::new("-"),
            Forbidden,
            "{shown}: give a path under the root, without `..`"
        );
        let fits = bytes.len() <= LONGEST_PATH && name.iter().all(|part| part.len() <= LONGEST_NAME);
        require!(fits && !bytes.contains(&0), Usage, "{shown}: no file can have this name");
        require!(!name.iter().any(is_private), Forbidden, "{shown}: hidden files and work folders cannot be reached");
        let whole = self.0.path().join(&name);
        let Some(inside) = self.0.locate(&whole).filter(|inside| !inside.iter().any(is_private)) else {
            let cause = whole.symlink_metadata().err().map(|cause| cause.kind());
            require!(cause != Some(std::io::ErrorKind::NotADirectory), NotFound, "{shown}: no such folder");
            return Err(Kind::Forbidden.because(format_args!("{shown}: leads outside the root, or cannot be followed")));
        };
        let name = if name.as_os_str().is_empty() { ".".into() } else { name };
        Ok(Place { name, real: self.0.path().join(inside).components().collect() })
    }

    /// For a path that was found under the root.
    pub fn admit_found(&self, path: &Path) -> Result<Place> {
        self.admit(path.strip_prefix(self.0.path()).unwrap_or(path))
    }

    /// A file, numbered pictures or a folder, with all that reading it would open.
    pub fn input(&self, text: &str) -> Result<Place> {
        let input = self.admit(&names::decode(text))?;
        let whole = self.0.path().join(&input.name);
        if input.real.is_dir() {
            return self.admit_below(&whole).map(|()| input);
        }
        require!(!files_named(&whole).is_empty(), NotFound, "{}: no such file", input.name.display());
        for file in input_files(&whole) {
            // Opening a pipe would wait for ever.
            let Place { name, real } = self.admit_found(&file)?;
            require!(real.is_file(), Input, "{}: is not a plain file", name.display());
        }
        Ok(input)
    }

    /// The output for this input, with all that writing it would touch.
    pub fn output(&self, text: &str, input: &Place) -> Result<Place> {
        let output = self.admit(&names::decode(text))?;
        let (name, whole) = (output.name.display(), self.0.path().join(&output.name));
        if input.real.is_dir() {
            return self.admit_below(&whole).map(|()| output);
        }
        require!(
            kind_named(&output.name).is_some(),
            Usage,
            "{name}: give a name that ends in .mkv, .mp4, .png or the like"
        );
        self.admit(folder_of(&output.name))?;
        for file in files_named(&whole) {
            require!(self.admit_found(&file)?.real.is_file(), Output, "{}: is not a plain file", name);
        }
        check_work_folder(&output)?;
        Ok(output)
    }

    /// Every link that a job on this folder could follow.
    fn admit_below(&self, folder: &Path) -> Result<()> {
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_visible) {
            let path = entry.as_ref().map_or_else(|cause| cause.path().unwrap_or(folder), |entry| entry.path());
            if path.is_symlink() {
                let link = self.admit_found(path)?;
                check_work_folder(&link)?;
            }
        }
        Ok(())
    }
}

/// upframe makes no links there.
pub(super) fn check_work_folder(output: &Place) -> Result<()> {
    let mut entries = WalkDir::new(work_folder_of(&output.real)).follow_root_links(false).into_iter().flatten();
    require!(
        !entries.any(|entry| entry.path_is_symlink()),
        Forbidden,
        "{}: its work folder is or holds a link",
        output.name.display()
    );
    Ok(())
}

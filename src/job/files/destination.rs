//! Giving a finished output its name, without harming what is already there.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::{self, Access};
use super::paths::{cannot, files_named, folder_of, followed, identity, input_files, rename};
use super::provenance::Provenance;
use crate::error::{Error, Result, bail, ensure};
use crate::events;
use crate::media::{Layout, Pattern};
use crate::storage;

/// The longest name that common file systems take, in bytes.
const LONGEST_NAME: usize = 255;

/// A file, or numbered pictures, to be made elsewhere and then renamed.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    /// With a symbolic link followed, so that the link stays.
    pub path: PathBuf,
    pub overwrite: bool,
    pub numbered: bool,
    /// What the output is marked with.
    pub provenance: Option<Provenance>,
    /// The outputs of the other files of a folder, whose names a partial output must not take.
    pub reserved: Arc<HashSet<PathBuf>>,
    pub input: PathBuf,
    /// In a folder's job, the input folder and those between it and the file.
    pub input_folders: Vec<PathBuf>,
}

impl Destination {
    /// `None` for what must be written directly: standard output, a named pipe or a device.
    pub fn new(input: &Path, output: &Path, layout: Layout, overwrite: bool) -> Result<Option<Self>> {
        let numbered = layout == Layout::Sequence;
        if layout == Layout::Pipe || fs::metadata(output).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            return Ok(None);
        }
        ensure!(!output.is_dir(), Output, "{} is a folder; give a file's name", output.display());
        let (path, input) = (followed(output), if input == "-" { Path::new("/dev/stdin") } else { input });
        let (folder, inputs) = (folder_of(&path), input_files(input));
        if numbered && folder_of(folder).is_dir() {
            Access::of(&inputs).create_folder(folder).map_err(|cause| cannot("create", folder, &cause))?;
        }
        ensure!(folder.is_dir(), Output, "{}: the folder {} does not exist", output.display(), folder.display());
        // A name that is too long, or a loop of links, would otherwise fail only after the last frame.
        let longest = Pattern::of(&path).filter(|_| numbered).map(|pattern| folder.join(pattern.name(999_999)));
        if let Err(cause) = fs::metadata(longest.as_ref().unwrap_or(&path))
            && cause.kind() != io::ErrorKind::NotFound
        {
            return Err(cannot("write", output, &cause));
        }

        let (input, reserved, input_folders) = (input.into(), Arc::default(), Vec::new());
        let destination = Self { path, overwrite, numbered, provenance: None, reserved, input, input_folders };
        let inputs: HashSet<_> = inputs.iter().filter_map(|file| identity(file)).collect();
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

    /// Who may read both the input and what the output replaces.
    pub fn access(&self) -> Access {
        Access::of([input_files(&self.input), self.input_folders.clone(), self.existing()].concat())
    }

    /// Moves a complete, synced output into place. If the input ended early, it gets a name that
    /// says so, and the error is passed on.
    pub fn publish(&self, made: &Path, ended_early: Option<Error>) -> Result<()> {
        let Some(error) = ended_early else { return self.prepare(made).and_then(|()| self.commit(made)) };
        let name = self.partial_names().find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        if let Some(Provenance::Folder(source)) = &self.provenance {
            Provenance::Partial(source.clone()).mark(made, &name);
        }
        self.limit_access(self.files_in(made)?.iter().map(PathBuf::as_path).chain([made]));
        rename(made, &name)?;
        Err(Error::new(error.kind(), format!("{error}. The frames up to there are in {}", name.display())))
    }

    /// The first half of [`Self::publish`]. Older numbered pictures are removed here, all of them, so that
    /// they are never mixed with new ones.
    pub fn prepare(&self, made: &Path) -> Result<()> {
        // It may have appeared during the job.
        self.check_free()?;
        let (files, older) = (self.files_in(made)?, self.existing());
        if let (Some(provenance), Some(first)) = (&self.provenance, files.first()) {
            provenance.mark(first, &self.name_of(first));
        }
        if let Some(old) = older.first() {
            files.iter().for_each(|file| access::inherit(old, file));
        }
        self.limit_access(files.iter().map(PathBuf::as_path));
        let remove = |old: &PathBuf| fs::remove_file(old).map_err(|cause| cannot("remove", old, &cause));
        older.iter().filter(|_| self.numbered).try_for_each(remove)
    }

    /// The second half of [`Self::publish`]. If it is interrupted, it can be done again.
    pub fn commit(&self, made: &Path) -> Result<()> {
        for file in self.files_in(made)? {
            let name = self.name_of(&file);
            storage::rename(&file, &name).map_err(|cause| cannot("write", &name, &cause))?;
        }
        storage::sync_folder(folder_of(&self.path));
        if self.numbered { fs::remove_dir(made).map_err(|cause| cannot("remove", made, &cause)) } else { Ok(()) }
    }

    /// What is to be published: the file itself, or the pictures in a folder.
    pub fn files_in(&self, made: &Path) -> Result<Vec<PathBuf>> {
        if !self.numbered {
            return Ok(vec![made.into()]);
        }
        let files = fs::read_dir(made).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = files.map_err(|cause| cannot("read", made, &cause))?;
        files.sort();
        Ok(files)
    }

    fn name_of(&self, made: &Path) -> PathBuf {
        if self.numbered { self.path.with_file_name(made.file_name().unwrap_or_default()) } else { self.path.clone() }
    }

    fn limit_access<'a>(&self, mut made: impl Iterator<Item = &'a Path>) {
        let access = self.access();
        if let Err(cause) = made.try_for_each(|file| access.limit(file)) {
            events::warn!("{}: its file system cannot make it as private as the input: {cause}", self.path.display());
        }
    }

    /// `out.partial.mkv`, `out.partial-2.mkv` and so on, or for numbered pictures folders such as `partial`.
    pub fn partial_names(&self) -> impl Iterator<Item = PathBuf> {
        let name = |attempt: u32| {
            let mark = if attempt == 1 { "partial".to_owned() } else { format!("partial-{attempt}") };
            if self.numbered { self.path.with_file_name(mark) } else { with_mark(&self.path, &mark) }
        };
        (1..).map(name).filter(|name| !self.reserved.contains(name))
    }
}

/// `STEM.MARK.EXTENSION`, with the stem shortened if the name would be too long.
fn with_mark(path: &Path, mark: &str) -> PathBuf {
    let (stem, extension) = (path.file_stem().unwrap_or_default(), path.extension().unwrap_or_default());
    let room = LONGEST_NAME.saturating_sub(mark.len() + extension.len() + 2);
    let mut short = stem.to_string_lossy().into_owned();
    while short.len() > room {
        short.pop();
    }
    let stem = if stem.len() > room { short.as_ref() } else { stem };
    path.with_file_name([stem, mark.as_ref(), extension].join(OsStr::new(".")))
}

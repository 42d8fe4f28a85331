//! Finding the files of a numbered sequence.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, bail};
use crate::media::names::Pattern;

/// Pictures with consecutive numbers.
#[derive(Clone)]
pub struct Sequence {
    folder: PathBuf,
    pattern: Pattern,
    pub first: u64,
    pub count: usize,
}

impl Sequence {
    /// `None` if the name is no pattern.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let Some(pattern) = Pattern::of(path) else { return Ok(None) };
        let name = path.display();
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = folder.read_dir().map_err(|cause| Error::unreadable(ErrorKind::Input, &name, cause))?;
        let mut numbers: Vec<u64> = entries.flatten().filter_map(|entry| pattern.number(&entry.file_name())).collect();
        numbers.sort_unstable();
        let Some(&first) = numbers.first() else { bail!(Input, "{name}: no file has this name or fits it") };
        if let Some(pair) = numbers.windows(2).find(|pair| pair[1] != pair[0] + 1) {
            bail!(Input, "{name}: picture {} is missing; number the pictures without gaps", pair[0] + 1);
        }
        let sequence = Self { folder: folder.into(), pattern, first, count: numbers.len() };
        let is_empty = |file: &PathBuf| !file.metadata().is_ok_and(|file| file.len() > 0);
        if let Some(empty) = (0..sequence.count).map(|index| sequence.file(index)).find(is_empty) {
            bail!(Input, "{name}: {} is empty or cannot be read", empty.display());
        }
        Ok(Some(sequence))
    }

    /// Counted from 0.
    pub fn file(&self, index: usize) -> PathBuf {
        self.folder.join(self.pattern.name(self.first + index as u64))
    }
}

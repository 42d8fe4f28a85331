//! Finding the files of a numbered sequence.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result, bail, ensure};
use crate::media::av;
use crate::media::names::Pattern;

const SAMPLES: usize = 6;

/// Pictures with consecutive numbers.
#[derive(Clone)]
pub struct Sequence {
    /// As FFmpeg spells the pattern.
    pub url: Vec<u8>,
    pub first: u64,
    /// A few of the later pictures, evenly spread up to the last.
    pub samples: Vec<PathBuf>,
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
        // FFmpeg would stop at the gap without a word.
        if let Some(pair) = numbers.windows(2).find(|pair| pair[1] != pair[0] + 1) {
            bail!(Input, "{name}: picture {} is missing; number the pictures without gaps", pair[0] + 1);
        }
        ensure!(first + (numbers.len() as u64) < i32::MAX as u64, Input, "{name}: the numbers are too large");
        let file = |&number: &u64| folder.join(pattern.name(number));
        // And so it would at these.
        if let Some(empty) = numbers.iter().map(file).find(|file| !file.metadata().is_ok_and(|file| file.len() > 0)) {
            bail!(Input, "{name}: {} is empty or cannot be read", empty.display());
        }
        let samples = numbers[1..].iter().rev().step_by(numbers.len().div_ceil(SAMPLES)).map(file).collect();
        Ok(Some(Self { url: pattern.for_ffmpeg(&av::file_url(folder)), first, samples }))
    }
}

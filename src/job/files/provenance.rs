//! What made an output, kept in one of its extended attributes so that its folder holds nothing else.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attributes;
use super::fingerprint::sample;
use super::paths::work_folder_of;

const ATTRIBUTE: &str = "user.upframe.provenance";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Provenance {
    /// The job that was last planned for this name.
    Plan,
    /// A job on a folder.
    Folder(Source),
    /// A job on a folder, from an input that ended early.
    Partial(Source),
    /// The server's job that has this random mark.
    Served(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The input's [`sample`].
    pub input: String,
    pub start: Option<Duration>,
    pub duration: Option<Duration>,
    /// A hash of the options. It is the same only within one release.
    pub options: String,
    /// That of the server's job, if one made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The output's [`sample`]. An attribute stays when its file is overwritten in place.
    output: String,
    made_by: Provenance,
}

impl Provenance {
    /// `None` if the file has none, or has changed since.
    pub fn of(file: &Path) -> Option<Self> {
        let bytes = attributes::get(file, ATTRIBUTE).or_else(|| fs::read(receipt(file)).ok())?;
        let Stored { output, made_by } = serde_json::from_slice(&bytes).ok()?;
        (sample(file).ok()? == output).then_some(made_by)
    }

    /// Marks a finished file, which is about to get this name. An unmarked output is merely trusted less.
    pub fn mark(&self, made: &Path, name: &Path) {
        let Ok(output) = sample(made) else { return };
        let Ok(bytes) = serde_json::to_vec(&Stored { output, made_by: self.clone() }) else { return };
        if attributes::set(made, ATTRIBUTE, &bytes).is_err() && matches!(self, Self::Plan | Self::Served(_)) {
            // Never through a link, which could lead a cluster's worker out of its root.
            let _ = fs::remove_file(receipt(name));
            let _ = fs::File::create_new(receipt(name)).and_then(|mut file| file.write_all(&bytes));
        }
    }

    /// Keeps the output of an earlier plan from being taken for that of a new one.
    pub fn forget_plan(file: &Path) -> io::Result<()> {
        if Self::of(file) != Some(Self::Plan) {
            return Ok(());
        }
        match fs::remove_file(receipt(file)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => attributes::remove(file, ATTRIBUTE),
            outcome => outcome,
        }
    }
}

/// Without extended attributes, a join or a server's job could not be repeated but for this hidden file.
pub(crate) fn receipt(output: &Path) -> PathBuf {
    let folder = work_folder_of(output);
    output.with_file_name([".".as_ref(), folder.file_name().unwrap_or_default()].join(std::ffi::OsStr::new("")))
}

//! Watched folders. They are listed each second, because network file systems tell of no changes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use walkdir::{DirEntry, WalkDir};

use super::child::helper::Helper;
use super::child::protocol::Subject;
use super::database::Outlast;
use super::failure::{Kind, Result, require};
use super::options::JobOptions;
use super::queue::Queue;
use super::queue::submit::Wanted;
use super::tree::{Place, Tree, is_private};
use super::{journal, names};
use crate::job::files::fingerprint::{sample, stamp};
use crate::job::files::paths::{cannot, input_files};
use crate::job::hosted::{self, first_part, kind_named};

/// How soon a file is tried again that could not be queued.
const RETRY: Duration = Duration::from_secs(60);
/// A job that has not started will read the file as it is now.
const UPDATE_WAITING: &str = "UPDATE OR IGNORE watched SET sample = ?2 WHERE input = ?1 AND EXISTS \
    (SELECT 1 FROM jobs WHERE id = job AND ended_at IS NULL AND record ->> '$.job.attempts' = 0)";

pub(super) struct Watcher {
    /// Inputs and outputs.
    folders: Vec<(Place, Place)>,
    options: JobOptions,
    /// The kind of file that the option `extension` is for.
    renamed: Option<hosted::Kind>,
    settle: Duration,
    seen: HashMap<PathBuf, Sighting>,
}

struct Sighting {
    stamp: String,
    /// When it is to be taken, if it stays as it is. `None` once it has been.
    due: Option<Instant>,
}

impl Watcher {
    /// Creates the folders. Their paths are relative to the root, or absolute and inside it.
    pub fn new(tree: &Tree, pairs: &[(PathBuf, PathBuf)], options: JobOptions, settle: Duration) -> Result<Self> {
        let read = options.read(tree)?;
        require!(
            !read.overwrite,
            Usage,
            "--preset: overwrite is not for watched folders, where two files can have one output's name"
        );
        let kind = |extension| kind_named(&Path::new("name").with_extension(extension)).unwrap_or(hosted::Kind::Video);
        let renamed = read.plain_extension().map(kind);
        let place = |path: &Path| -> Result<Place> {
            let place = tree.admit(&tree.0.locate(path).unwrap_or_else(|| path.into()))?;
            fs::create_dir_all(&place.real).map_err(|cause| cannot("create", path, &cause))?;
            Ok(place)
        };
        let folders =
            pairs.iter().map(|(input, output)| Ok((place(input)?, place(output)?))).collect::<Result<Vec<_>>>()?;
        for (number, (input, _)) in folders.iter().enumerate() {
            let name = input.name.display();
            let is_output = folders.iter().any(|(_, output)| input.real.starts_with(&output.real));
            require!(!is_output, Usage, "--watch: {name} is inside an output folder, so results would be taken again");
            let is_twice = folders
                .iter()
                .enumerate()
                .any(|(other, (outer, _))| other != number && input.real.starts_with(&outer.real));
            require!(!is_twice, Usage, "--watch: {name} is inside another watched folder");
        }
        Ok(Self { folders, options, renamed, settle, seen: HashMap::new() })
    }

    /// Queues the files that have stopped changing.
    pub fn look(&mut self, queue: &Queue, reader: &Helper) {
        let mut earlier = std::mem::take(&mut self.seen);
        for (input, output) in &self.folders {
            for file in self.files_in(&input.real) {
                let stamp = stamp(&input_files(&file));
                let known = earlier.remove(&file).filter(|known| known.stamp == stamp);
                let mut due = known.map_or(Some(Instant::now() + self.settle), |known| known.due);
                if due.is_some_and(|due| due <= Instant::now()) && !queue.is_closing() {
                    let below = file.strip_prefix(&input.real).unwrap_or(&file);
                    let folder = output.name.join(below.parent().unwrap_or(below));
                    due = self.take(queue, reader, &file, &input.name.join(below), &folder).err().and_then(|failure| {
                        journal::warn(format_args!("{} is not queued: {failure}", input.name.join(below).display()));
                        (!matches!(failure.kind, Kind::Forbidden | Kind::Usage)).then(|| Instant::now() + RETRY)
                    });
                }
                self.seen.insert(file, Sighting { stamp, due });
            }
        }
    }

    /// Programs that are still writing a file give it a hidden name, or an extension such as `.part`.
    fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let is_wanted = |entry: &DirEntry| {
            !is_private(entry.file_name()) && self.folders.iter().all(|(_, output)| entry.path() != output.real)
        };
        let entries =
            WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten();
        let is_media = |path: &PathBuf| {
            kind_named(path).is_some()
                && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
                && first_part(path).is_none()
        };
        entries.map(DirEntry::into_path).filter(is_media).collect()
    }

    /// Queues a file, unless one of the same name and contents has been, or its job has yet to start.
    fn take(&self, queue: &Queue, reader: &Helper, file: &Path, name: &Path, folder: &Path) -> Result<()> {
        let input = queue.tree.admit(name)?.text();
        let key = (&input, sample(file)?);
        let is_taken = queue.database.read(|connection| {
            Ok(connection
                .prepare_cached("SELECT 1 FROM watched WHERE input = ? AND sample = ?")?
                .exists(key.clone())?)
        })?;
        let give_to_waiting_job = || {
            queue
                .database
                .write(Outlast::PowerCut, |transaction| Ok(transaction.execute(UPDATE_WAITING, key.clone())? > 0))
        };
        if !is_taken && !give_to_waiting_job()? {
            let mut subject = Subject { input: names::encode(name), options: self.options.clone() };
            if kind_named(file) != self.renamed {
                subject.options.0.remove("extension");
            }
            let draft = queue.draft(subject, Wanted::Within(folder), reader)?;
            queue.submit(draft, 0, None, |connection| {
                Ok(connection.execute("INSERT INTO watched VALUES (?, ?, last_insert_rowid())", key).map(drop)?)
            })?;
        }
        Ok(())
    }
}

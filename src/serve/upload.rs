//! A file on its way into the root. It has a hidden name until it is complete.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use tempfile::TempPath;

use super::database::{Database, Outlast};
use super::failure::{Failure, Kind, Result, require};
use super::names;
use super::tree::Place;
use crate::job::files::access::inherit;
use crate::job::files::paths::{cannot, folder_of};
use crate::storage;

pub(super) struct Upload {
    place: Place,
    overwrite: bool,
    draft: TempPath,
    /// Dropped after the draft, which deletes its file.
    _noted: Noted,
}

/// A draft's row in the database.
struct Noted(Arc<Database>, String);

impl Upload {
    pub fn begin(database: &Arc<Database>, place: Place, overwrite: bool) -> Result<(Self, File)> {
        let (name, folder) = (place.name.display(), folder_of(&place.real));
        require!(place.real.is_file() || !place.real.exists(), Conflict, "{name} is a folder, or not a plain file");
        if !overwrite && place.real.exists() {
            return Err(exists(&place));
        }
        let create = || {
            fs::create_dir_all(folder)?;
            tempfile::Builder::new().prefix(".upframe-upload-").make_in(folder, |path| File::create_new(path))
        };
        let (file, draft) = create().map_err(|cause| cannot("write", &place.name, &cause))?.into_parts();
        let noted = Noted(database.clone(), names::encode(&draft));
        database.write(Outlast::Kill, |transaction| {
            Ok(transaction.execute("INSERT INTO uploads VALUES (?)", [&noted.1])?)
        })?;
        Ok((Self { place, overwrite, draft, _noted: noted }, file))
    }

    pub fn fault(&self, cause: &io::Error) -> Failure {
        cannot("write", &self.place.name, cause).into()
    }

    /// Gives the file its name.
    pub fn finish(self, file: File) -> Result<Place> {
        storage::sync(&file).map_err(|cause| self.fault(&cause))?;
        drop(file);
        let Self { place, overwrite, draft, _noted } = self;
        inherit(&place.real, &draft);
        match if overwrite { draft.persist(&place.real) } else { draft.persist_noclobber(&place.real) } {
            Ok(()) => storage::sync_folder(folder_of(&place.real)),
            Err(cause) if cause.error.kind() == ErrorKind::AlreadyExists => return Err(exists(&place)),
            Err(cause) => return Err(cannot("write", &place.name, &cause.error).into()),
        }
        Ok(place)
    }

    /// Deletes the drafts that a killed server left.
    pub fn clear(database: &Database) -> Result<()> {
        database.write(Outlast::Kill, |transaction| {
            let mut statement = transaction.prepare("DELETE FROM uploads RETURNING path")?;
            for path in statement.query_map([], |row| row.get::<_, String>(0))? {
                let _ = fs::remove_file(names::decode(&path?));
            }
            Ok(())
        })
    }
}

fn exists(place: &Place) -> Failure {
    Kind::Exists.because(format_args!("{} already exists; set overwrite to replace it", place.name.display()))
}

impl Drop for Noted {
    /// A row that stays is cleared at the next start.
    fn drop(&mut self) {
        let _ = self.0.write(Outlast::Kill, |transaction| {
            Ok(transaction.execute("DELETE FROM uploads WHERE path = ?", [&self.1])?)
        });
    }
}

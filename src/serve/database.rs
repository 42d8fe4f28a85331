//! The SQLite file: its version, its lock, and how durable a change is.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction};

use super::failure::{Failure, Kind, Result, require};

const VERSION: u32 = 1;
/// "upfr".
const APPLICATION: u32 = 0x7570_6672;

/// What a change must outlast. Either is atomic.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outlast {
    /// Without waiting for the disk. For what would come about again if it were lost.
    Kill,
    PowerCut,
}

pub(super) struct Database {
    writer: Mutex<Connection>,
    /// With a write-ahead log, it never waits for the writer's syncs.
    reader: Mutex<Connection>,
    _lock: File,
}

impl From<rusqlite::Error> for Failure {
    fn from(cause: rusqlite::Error) -> Self {
        Kind::Internal.because(format_args!("the queue's database: {cause}"))
    }
}

impl Database {
    /// Opens the one in this folder for this process alone, or creates it.
    pub fn open(folder: &Path) -> Result<Self> {
        let cannot =
            |cause: std::io::Error| Kind::Output.because(format_args!("cannot write in {}: {cause}", folder.display()));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(cannot)?;
        let lock = File::create(folder.join("server.lock")).map_err(cannot)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(cause)) => return Err(cannot(cause)),
            Err(TryLockError::WouldBlock) => {
                return Err(
                    Kind::Conflict.because(format_args!("another `upframe serve` is using {}", folder.display()))
                );
            }
        }
        let path = folder.join("queue.db");
        let connect = || Ok((prepared(&path)?, Connection::open(&path)?));
        let (writer, reader) = connect()
            .map_err(|failure: Failure| failure.kind.because(format_args!("{}: {failure}", path.display())))?;
        Ok(Self { writer: writer.into(), reader: reader.into(), _lock: lock })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&self.reader.lock())
    }

    pub fn write<T>(&self, outlast: Outlast, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        writer.pragma_update(None, "synchronous", if outlast == Outlast::PowerCut { "FULL" } else { "NORMAL" })?;
        let transaction = writer.transaction()?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Makes every change so far outlast a power cut.
    pub fn sync(&self) -> Result<()> {
        self.write(Outlast::PowerCut, |transaction| Ok(transaction.pragma_update(None, "user_version", VERSION)?))
    }
}

fn prepared(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let (application, version, changes) =
        (number("application_id")?, number("user_version")?, number("schema_version")?);
    require!(application == APPLICATION || changes == 0, Output, "is not upframe's; move it away");
    require!(
        version <= VERSION,
        Output,
        "a later release of upframe wrote it (format {version}); use that one, or another --state"
    );
    connection.pragma_update(None, "journal_mode", "WAL")?;
    if version == 0 {
        let transaction = connection.transaction()?;
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
        transaction.commit()?;
    }
    Ok(connection)
}

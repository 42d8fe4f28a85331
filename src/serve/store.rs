//! The queries on jobs.

use std::collections::BTreeMap;

use rusqlite::{Connection, Params};

use super::failure::{Kind, Result};
use super::record::{Record, State};

fn select(connection: &Connection, clauses: &str, values: impl Params) -> Result<Vec<Record>> {
    let mut statement = connection.prepare_cached(&format!("SELECT id, record FROM jobs {clauses}"))?;
    let parse = |row: rusqlite::Result<(i64, String)>| {
        let (id, text) = row?;
        let mut record: Record = serde_json::from_str(&text)?;
        record.job.id = id;
        Ok(record)
    };
    statement.query_map(values, |row| row.try_into())?.map(parse).collect()
}

pub(super) fn get(connection: &Connection, id: i64) -> Result<Record> {
    let found = select(connection, "WHERE id = ?", [id])?.pop();
    found.ok_or_else(|| Kind::NotFound.because(format_args!("there is no job {id}")))
}

/// Newest first.
pub(super) fn page(connection: &Connection, state: Option<State>, before: i64, limit: u32) -> Result<Vec<Record>> {
    match state {
        Some(state) => {
            select(connection, "WHERE state = ? AND id < ? ORDER BY id DESC LIMIT ?", (state.name(), before, limit))
        }
        None => select(connection, "WHERE id < ? ORDER BY id DESC LIMIT ?", (before, limit)),
    }
}

/// The job whose turn it is.
pub(super) fn next(connection: &Connection) -> Result<Option<Record>> {
    Ok(select(connection, "WHERE state = 'queued' ORDER BY priority DESC, id LIMIT 1", [])?.pop())
}

pub(super) fn with_key(connection: &Connection, key: &str) -> Result<Option<Record>> {
    Ok(select(connection, "WHERE idempotency_key = ?", [key])?.pop())
}

/// The unfinished job that has this output.
pub(super) fn claiming(connection: &Connection, claim: &str) -> Result<Option<Record>> {
    Ok(select(
        connection,
        "INDEXED BY jobs_by_claim WHERE claim = ? AND state IN ('queued', 'running', 'paused')",
        [claim],
    )?
    .pop())
}

/// Whether a later job with the same output has left chunks.
pub(super) fn is_superseded(connection: &Connection, record: &Record) -> Result<bool> {
    let clauses = "WHERE claim = ? AND id > ? AND state != 'done' AND record ->> '$.has_chunks' LIMIT 1";
    Ok(!select(connection, clauses, (&record.claim, record.job.id))?.is_empty())
}

/// By the states' names, all of them.
pub(super) fn counts(connection: &Connection) -> Result<BTreeMap<String, u32>> {
    let mut counts = BTreeMap::from(State::ALL.map(|state| (state.name(), 0)));
    let mut statement = connection.prepare_cached("SELECT state, jobs FROM counts")?;
    counts.extend(statement.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<Vec<(String, u32)>>>()?);
    Ok(counts)
}

/// Gives the record its ID.
pub(super) fn insert(connection: &Connection, record: &mut Record) -> Result<()> {
    record.job.id =
        connection.prepare_cached("INSERT INTO jobs (record) VALUES (?)")?.insert([serde_json::to_string(record)?])?;
    Ok(())
}

pub(super) fn update(connection: &Connection, record: &Record) -> Result<()> {
    let mut statement = connection.prepare_cached("UPDATE jobs SET record = ? WHERE id = ?")?;
    Ok(statement.execute((serde_json::to_string(record)?, record.job.id)).map(drop)?)
}

pub(super) fn remove(connection: &Connection, id: i64) -> Result<()> {
    Ok(connection.execute("DELETE FROM jobs WHERE id = ?", [id]).map(drop)?)
}

pub(super) fn ended_before(connection: &Connection, time: f64) -> Result<Vec<i64>> {
    let mut statement = connection.prepare_cached("SELECT id FROM jobs WHERE ended_at < ?")?;
    Ok(statement.query_map([time], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

//! Telling the operator's URL of each job that ends, at least once.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::database::{Database, Outlast};
use super::failure::Result;
use super::journal;
use super::record::Job;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Pauses double from a second to this, so the tries take about three days.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const MOST_TRIES: u32 = 84;

pub(super) struct Webhook(flume::Sender<()>);

impl Webhook {
    /// Sends on a thread of its own, beginning with what the last server left.
    pub fn start(url: Url, database: Arc<Database>) -> Self {
        let (wake, woken) = flume::bounded(1);
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0).tls_config(tls);
        let agent = config.user_agent(concat!("upframe/", env!("CARGO_PKG_VERSION"))).build().new_agent();
        thread::spawn(move || {
            loop {
                let pause = send_next(&agent, &url, &database).unwrap_or_else(|failure| {
                    journal::warn(failure);
                    TIMEOUT
                });
                if woken.recv_timeout(pause) == Err(flume::RecvTimeoutError::Disconnected) {
                    return;
                }
            }
        });
        Self(wake)
    }

    pub fn enqueue(connection: &Connection, job: &Job) -> Result<()> {
        let values = (serde_json::to_string(job)?, journal::now());
        Ok(connection.execute("INSERT INTO deliveries (body, tries, due_at) VALUES (?, 0, ?)", values).map(drop)?)
    }

    pub fn wake(&self) {
        let _ = self.0.try_send(());
    }

    pub fn backlog(connection: &Connection) -> Result<i64> {
        Ok(connection.query_one("SELECT count(*) FROM deliveries", [], |row| row.get(0))?)
    }
}

/// Tries the message that is due first. Gives the time until there may be another.
fn send_next(agent: &Agent, url: &Url, database: &Database) -> Result<Duration> {
    let query = "SELECT id, body, tries, due_at FROM deliveries ORDER BY due_at, id LIMIT 1";
    let next = database.read(|connection| Ok(connection.query_one(query, [], |row| row.try_into()).optional()?))?;
    let Some((id, body, tries, due_at)): Option<(i64, String, u32, f64)> = next else { return Ok(LONGEST_PAUSE) };
    if let Ok(early) = Duration::try_from_secs_f64(due_at - journal::now()) {
        return Ok(early.min(LONGEST_PAUSE));
    }
    // The URL is kept out of the log, since it often holds a secret.
    let fault = match agent.post(url.as_str()).content_type("application/json").send(&body) {
        Ok(answer) if answer.status().is_success() => None,
        Ok(answer) => Some(format!("http status: {}", answer.status().as_u16())),
        Err(cause) => Some(cause.to_string()),
    };
    let goes_on = fault.is_some() && tries + 1 < MOST_TRIES;
    if let Some(fault) = fault {
        journal::warn(format_args!(
            "the webhook failed ({fault}), and {}",
            if goes_on { "will be tried again" } else { "is given up" }
        ));
    }
    let pause = 2f64.powf(tries.into()).min(LONGEST_PAUSE.as_secs_f64());
    database.write(Outlast::Kill, |transaction| {
        Ok(match goes_on {
            true => transaction.execute(
                "UPDATE deliveries SET tries = tries + 1, due_at = ? WHERE id = ?",
                (journal::now() + pause, id),
            ),
            false => transaction.execute("DELETE FROM deliveries WHERE id = ?", [id]),
        }?)
    })?;
    Ok(Duration::ZERO)
}

//! Fetches a catalogue file into memory and verifies it.

use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::MAX_FILE_BYTES;
use super::catalogue::{ORIGIN, SourceFile};
use crate::error::{Result, bail, ensure, error};

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 3;

/// How downloads may go on.
pub(crate) struct Fetch<'a> {
    pub offline: bool,
    pub progress: &'a dyn Fn(&Download),
    /// Polled during a download, and ends it with `Cancelled`.
    pub stop: &'a dyn Fn() -> bool,
}

/// The state of one file's download. The last report has `total == Some(received)`.
pub(crate) struct Download<'a> {
    pub file: &'a str,
    pub received: u64,
    pub total: Option<u64>,
}

enum Message {
    Length(Option<u64>),
    Bytes(Vec<u8>),
    End(Result<(), ureq::Error>),
}

pub(crate) fn download(source: &SourceFile, fetch: &Fetch) -> Result<Vec<u8>> {
    let urls = match std::env::var("UPFRAME_MODEL_MIRROR").ok().filter(|mirror| !mirror.is_empty()) {
        // A mirror may serve the `models` folder or the repository above it.
        Some(mirror) => vec![source.url(&mirror), source.url(&format!("{}/models", mirror.trim_end_matches('/')))],
        None => vec![source.url(ORIGIN)],
    };
    let shown = without_password(&urls[0]);
    let mut outcome = Err(ureq::Error::StatusCode(404));
    for url in &urls {
        if matches!(outcome, Err(ureq::Error::StatusCode(404))) {
            outcome = transfer_with_retries(url, source, fetch).map_err(|cause| cause.within(&shown))?;
        }
    }
    let bytes = outcome.map_err(|cause| {
        error!(
            Model,
            "cannot download {shown}: {cause}. Check the connection and HTTPS_PROXY, set UPFRAME_MODEL_MIRROR to \
             another server, or set UPFRAME_MODEL_DIR to a Video2X models folder"
        )
    })?;
    ensure!(
        source.matches(&bytes),
        Model,
        "{shown} does not match its checksum: the server sent {}. Nothing was kept; check the mirror or proxy",
        if bytes.trim_ascii_start().starts_with(b"<") { "a web page" } else { "other data" }
    );
    let received = bytes.len() as u64;
    (fetch.progress)(&Download { file: source.path, received, total: Some(received) });
    Ok(bytes)
}

/// The outer error is final. The inner one is the server's or the network's.
type Transfer = Result<Result<Vec<u8>, ureq::Error>>;

fn transfer_with_retries(url: &str, source: &SourceFile, fetch: &Fetch) -> Transfer {
    for attempt in 1..ATTEMPTS {
        match transfer(url, source, fetch)? {
            Err(cause @ (ureq::Error::Io(_) | ureq::Error::StatusCode(429 | 500..))) => {
                log::debug!("{}: {cause}; trying again", source.path);
                thread::sleep(Duration::from_millis(250) * attempt);
            }
            outcome => return Ok(outcome),
        }
    }
    transfer(url, source, fetch)
}

fn transfer(url: &str, source: &SourceFile, fetch: &Fetch) -> Transfer {
    // Blocking reads cannot be cancelled, so another thread does them; it ends at its next message.
    let (sender, messages) = mpsc::sync_channel(4);
    let url = url.to_owned();
    thread::spawn(move || sender.send(Message::End(stream(&url, &sender))));

    let limit = source.bytes.unwrap_or(MAX_FILE_BYTES);
    let (mut bytes, mut total, mut last_heard) = (Vec::new(), source.bytes, Instant::now());
    loop {
        ensure!(!(fetch.stop)(), Cancelled, "the download was cancelled");
        match messages.recv_timeout(Duration::from_millis(50)) {
            Ok(Message::Length(length)) => total = total.or(length),
            Ok(Message::Bytes(more)) => bytes.extend(more),
            Ok(Message::End(outcome)) => return Ok(outcome.map(|()| bytes)),
            Err(RecvTimeoutError::Timeout) if last_heard.elapsed() < PATIENCE => continue,
            Err(_) => bail!(Model, "the server has sent nothing for {} s; try again later", PATIENCE.as_secs()),
        }
        last_heard = Instant::now();
        let received = bytes.len() as u64;
        ensure!(
            received.max(total.unwrap_or(0)) <= limit,
            Model,
            "is larger than the {limit} bytes expected, so it cannot match its checksum. Check the mirror or proxy"
        );
        if Some(received) != total {
            (fetch.progress)(&Download { file: source.path, received, total });
        }
    }
}

/// ureq takes its proxy from `ALL_PROXY`, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
fn stream(url: &str, sender: &SyncSender<Message>) -> Result<(), ureq::Error> {
    let config = ureq::Agent::config_builder()
        .user_agent(concat!("upframe/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(trusted_roots()).build())
        .timeout_global(Some(Duration::from_secs(6 * 3600)));
    let body = config.build().new_agent().get(url).call()?.into_body();
    let mut message = Message::Length(body.content_length());
    let mut reader = body.into_reader();
    let mut buffer = vec![0; 1 << 16];
    while sender.send(message).is_ok() {
        match reader.read(&mut buffer)? {
            0 => break,
            count => message = Message::Bytes(buffer[..count].to_vec()),
        }
    }
    Ok(())
}

/// The system's, which include a company's own, or ureq's on a system that has none.
fn trusted_roots() -> RootCerts {
    match &rustls_native_certs::load_native_certs().certs[..] {
        [] => RootCerts::WebPki,
        found => found.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
    }
}

/// For messages, which end up in logs.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

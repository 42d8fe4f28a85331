//! Starting the server's parts, and stopping them.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use log::Level;
use serde_json::json;
use tokio::sync::watch;

use super::child::helper::Helper;
use super::child::process::{Slot, outlive_earlier_children};
use super::config::Config;
use super::database::Database;
use super::http::{self, App};
use super::journal;
use super::options::JobOptions;
use super::queue::Queue;
use super::tree::Tree;
use super::upload::Upload;
use super::watch::Watcher;
use super::webhook::Webhook;
use crate::error::{Result, error};
use crate::job::files::paths::cannot;

/// How long a job that has ended stays in the list.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// How long requests have to finish once the server stops.
const GRACE: Duration = Duration::from_millis(1500);

/// Serves until SIGINT or SIGTERM.
pub(crate) fn run(config: Config) -> Result<()> {
    let (token, tree) = (config.check()?, Tree(config.root.clone()));
    let watcher = Watcher::new(&tree, &config.watch, JobOptions(config.preset.clone()), config.settle)?;
    let database = Arc::new(Database::open(&config.state)?);
    let cannot_listen = |cause: io::Error| error!(Output, "cannot listen on {}: {cause}", config.listen);
    let listener = TcpListener::bind(config.listen).map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;

    outlive_earlier_children(&config.state)?;
    Upload::clear(&database)?;
    let scratch = config.state.join("scratch");
    let _ = fs::remove_dir_all(&scratch);
    fs::create_dir_all(&scratch).map_err(|cause| cannot("create", &scratch, &cause))?;
    let webhook = config.webhook.clone().map(|url| Webhook::start(url, database.clone()));
    let queue = Queue::new(tree, database, webhook, config.queue_limit, config.has_cluster);
    queue.recover()?;
    // Devices that cannot be opened stop the server here, before they fail any job.
    let mut slots: Vec<_> = (0..config.jobs).map(|_| Slot::default()).collect();
    let devices = slots.first_mut().map_or(Ok(Vec::new()), |first| queue.warm_up(first))?;

    let (close, closed) = watch::channel(false);
    let (reader, previewer) = (Helper::new(), Helper::new());
    let app = Arc::new(App { config, token, queue, reader, previewer, scratch, devices, closed });
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|cause| error!(Internal, "cannot start the server's threads: {cause}"))?;
    let served = thread::scope(|scope| {
        for slot in slots {
            scope.spawn(|| app.queue.run_jobs(slot));
        }
        let keeper = app.clone();
        // Not waited for, since a network file system can hold it up for any time.
        thread::spawn(move || keep_house(&keeper, watcher));
        let served = runtime.block_on(async {
            listener.set_nonblocking(true)?;
            let (listener, signal) = (tokio::net::TcpListener::from_std(listener)?, signal()?);
            let serving = tokio::spawn(http::serve(listener, app.clone()));
            let url = format!("http://{address}");
            let message = format_args!("serving {} at {url}, with {}", app.config.root, app.devices.join(" and "));
            journal::write(Level::Info, "listening", json!({ "url": url }), message);
            signal.await;
            journal::write(Level::Info, "stopping", json!({}), "stopping; unfinished jobs go on at the next start");
            app.queue.close();
            close.send_replace(true);
            let _ = tokio::time::timeout(GRACE, serving).await;
            Ok(())
        });
        app.queue.close();
        served
    });
    runtime.shutdown_timeout(Duration::from_millis(200));
    served.map_err(|cause: io::Error| error!(Output, "cannot listen on {address}: {cause}"))?;
    Ok(app.queue.database.sync()?)
}

/// What is done by the clock.
fn keep_house(app: &App, mut watcher: Watcher) {
    for second in (0u64..).take_while(|_| !app.queue.is_closing()) {
        watcher.look(&app.queue, &app.reader);
        app.reader.retire_if_idle();
        app.previewer.retire_if_idle();
        if second.is_multiple_of(3600) {
            app.queue.remove_ended_before(journal::now() - KEPT.as_secs_f64()).unwrap_or_else(journal::warn);
        }
        thread::sleep(Duration::from_secs(1));
    }
}

/// The handlers are in place when this returns.
#[cfg(unix)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

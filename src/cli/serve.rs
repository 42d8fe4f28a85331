//! `upframe serve`

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use serde_json::Value;
use url::Url;

use super::options::GpuArgs;
use super::progress::Display;
use super::{capture, logger, preset, signals, values};
use crate::error::{Error, Result};
use crate::flags::table::Table;
use crate::job::files::paths::cannot;
use crate::job::files::root::Root;
use crate::job::report::Event;
use crate::serve::child::worker::{Reporter, Worker};
use crate::serve::{self, Config};

const EXAMPLES: &str = "\
Examples:
  upframe serve --root ~/Videos                                     the page is at 127.0.0.1:8470
  upframe serve --root . --watch in=out --preset tv                 convert what arrives in ./in
  upframe serve --root . --listen 0.0.0.0:8470 --token-file ~/key   for other machines too";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Log {
    Text,
    Json,
}

/// Run a queue of jobs, with a web page and an HTTP API
///
/// The queue is kept on disk, so unfinished jobs go on when the server is started again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args(super::options::hide_precision))]
pub(super) struct Args {
    /// The folder of inputs and outputs; nothing outside it can be reached
    #[arg(long, value_name = "FOLDER")]
    root: PathBuf,

    /// An IP address and port; any but a loopback address needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8470", value_parser = values::address)]
    listen: SocketAddr,

    /// A file with the token that requests must send
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Jobs to run at once, each in a process of its own
    #[arg(long, value_name = "N", default_value = "1", value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    jobs: usize,

    /// The most jobs that are queued, running or paused
    #[arg(long, value_name = "N", default_value = "20000")]
    queue_limit: u32,

    /// The largest upload
    #[arg(long, value_name = "SIZE", default_value = "100G", value_parser = values::bytes)]
    upload_limit: u64,

    /// POST each job that ends to this URL
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    webhook: Option<Url>,

    /// Where the queue is kept; it needs a local disk [default: .upframe-serve in the root]
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,

    /// The form of the log on standard error [default: text on a terminal, or else json]
    #[arg(long, value_name = "FORM")]
    log: Option<Log>,

    /// Convert each file that arrives in the folder IN into the folder OUT, both in the root; may be repeated
    #[arg(long, value_name = "IN=OUT", value_parser = values::folder_pair, help_heading = "Watching")]
    watch: Vec<(PathBuf, PathBuf)>,

    /// The options for watched files: a built-in preset, or a TOML file of them
    #[arg(long = "preset", value_name = "tv|web|archive|FILE", requires = "watch", help_heading = "Watching")]
    watch_preset: Option<PathBuf>,

    /// How long a watched file must stay unchanged before it is taken
    #[arg(long, value_name = "TIME", default_value = "5", value_parser = values::time, help_heading = "Watching")]
    settle: Duration,

    #[command(flatten)]
    gpu: GpuArgs,

    /// Hand videos to the workers of a Temporal cluster
    #[cfg(feature = "cluster")]
    #[arg(long, help_heading = super::temporal::HEADING)]
    cluster: bool,

    #[cfg(feature = "cluster")]
    #[command(flatten)]
    temporal: super::temporal::TemporalArgs,

    /// Be one of a server's own processes
    #[arg(long, hide = true)]
    child: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    if args.child || args.log.map_or(!logger::on_terminal(), |log| log == Log::Json) {
        // In the server itself nothing else writes to standard error, so there is nothing to capture.
        logger::set_style(logger::Style::Json);
        serve::journal::use_json(logger::write_json);
    }
    let (root, gpu) = (Root::new(&args.root)?, args.gpu.for_chunks()?);
    let state = args.state.unwrap_or_else(|| root.path().join(".upframe-serve"));
    let state = std::path::absolute(&state).map_err(|cause| cannot("use", &state, &cause))?;
    #[cfg(feature = "cluster")]
    let cluster = args.cluster.then(|| serve::child::cluster::Handover {
        task_queue: args.temporal.task_queue.clone(),
        settings: args.temporal.into(),
    });
    #[cfg(not(feature = "cluster"))]
    let cluster = None;
    if args.child {
        // Ctrl-C and systemd signal the children too, but it is the server that stops them.
        signals::listen();
        Worker::new(root, &state, gpu, cluster)?.serve::<Display>();
        return Ok(());
    }
    let Args { listen, token_file, jobs, queue_limit, upload_limit, webhook, watch, settle, .. } = args;
    let (preset, has_cluster) =
        (args.watch_preset.as_deref().map_or(Ok(Table::new()), read_preset)?, cluster.is_some());
    serve::run(Config {
        root,
        state,
        listen,
        token_file,
        jobs,
        queue_limit,
        upload_limit,
        watch,
        preset,
        settle,
        webhook,
        has_cluster,
    })
}

fn read_preset(name: &Path) -> Result<Table> {
    if preset::built_in(name).is_some() {
        return Ok(Table::from_iter([("preset".into(), name.to_string_lossy().into())]));
    }
    let table = preset::read(name).map_err(|error| error.within(format_args!("--preset {}", name.display())))?;
    Ok(table.into_iter().map(|(key, value)| (key.replace('-', "_"), value)).collect())
}

impl Reporter for Display {
    fn new() -> Self {
        Self::json()
    }

    fn show(&self, event: Event<'_>) {
        self.show(event);
    }

    fn finish(self, outcome: Result<Value>) {
        let said = capture::take_lines();
        logger::write_json(&outcome.unwrap_or_else(|error: Error| logger::error_event("error", &error, &said)));
    }
}

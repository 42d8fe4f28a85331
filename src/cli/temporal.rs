//! The options that `submit`, `worker` and `serve` share, spelt as in Temporal's own command line.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use super::values;
use crate::job::distributed::cluster::connection::{Pem, Settings};

pub(super) const HEADING: &str = "Temporal (TEMPORAL_* variables and temporal.toml work too)";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct TemporalArgs {
    /// The server [default: localhost:7233]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,

    /// The namespace [default: default]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// The queue that a job and its workers share
    #[arg(short, long, value_name = "NAME", default_value = "upframe", value_parser = NonEmptyStringValueParser::new())]
    pub task_queue: String,

    /// An API key; TEMPORAL_API_KEY keeps it out of the list of processes
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,

    /// Use TLS [default: with an API key or any other TLS option]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    tls: Option<bool>,

    /// The authority that signed the server's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    tls_ca_path: Option<PathBuf>,

    /// The same, as text
    #[arg(long, value_name = "PEM", allow_hyphen_values = true, conflicts_with = "tls_ca_path")]
    tls_ca_data: Option<String>,

    /// This client's certificate
    #[arg(long, value_name = "FILE")]
    tls_cert_path: Option<PathBuf>,

    /// The same, as text
    #[arg(long, value_name = "PEM", allow_hyphen_values = true, conflicts_with = "tls_cert_path")]
    tls_cert_data: Option<String>,

    /// This client's private key
    #[arg(long, value_name = "FILE")]
    tls_key_path: Option<PathBuf>,

    /// The same, as text
    #[arg(long, value_name = "PEM", allow_hyphen_values = true, conflicts_with = "tls_key_path")]
    tls_key_data: Option<String>,

    /// The name in the server's certificate [default: the address's host]
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,

    /// A header for every request; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::key_value)]
    grpc_meta: Vec<(String, String)>,

    /// Temporal's configuration [default: temporalio/temporal.toml in the user's configuration folder]
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,

    /// A profile in that file [default: default]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

impl From<TemporalArgs> for Settings {
    fn from(args: TemporalArgs) -> Self {
        // A server's child reads them after it has entered the root.
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let pem =
            |path: Option<PathBuf>, text: Option<String>| path.map(absolute).map(Pem::File).or(text.map(Pem::Text));
        Self {
            address: args.address,
            namespace: args.namespace,
            api_key: args.api_key,
            tls: args.tls,
            tls_ca: pem(args.tls_ca_path, args.tls_ca_data),
            tls_cert: pem(args.tls_cert_path, args.tls_cert_data),
            tls_key: pem(args.tls_key_path, args.tls_key_data),
            tls_server_name: args.tls_server_name,
            grpc_meta: args.grpc_meta,
            config_file: args.config_file.map(absolute),
            profile: args.profile,
        }
    }
}

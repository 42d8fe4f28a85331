//! Reaching a Temporal server with the settings of Temporal's own tools.

use std::convert::Infallible;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{self, Code, IntoRequest};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, NamespacedClient, TlsOptions};
use temporalio_common::envconfig::{
    ClientConfigProfile, DataSource, LoadClientConfigProfileOptions, load_client_config_profile,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;

use crate::error::{Error, Result, error};
use crate::events;

const DEFAULT_ADDRESS: &str = "localhost:7233";
const DEFAULT_NAMESPACE: &str = "default";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const BETWEEN_CHECKS: Duration = Duration::from_secs(15);

/// What the command line says. It overrides the `TEMPORAL_` variables, and they the profile.
#[derive(Default)]
pub(crate) struct Settings {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub api_key: Option<String>,
    pub tls: Option<bool>,
    pub tls_ca: Option<Pem>,
    pub tls_cert: Option<Pem>,
    pub tls_key: Option<Pem>,
    pub tls_server_name: Option<String>,
    pub grpc_meta: Vec<(String, String)>,
    pub config_file: Option<PathBuf>,
    pub profile: Option<String>,
}

/// A certificate or a key.
pub(crate) enum Pem {
    File(PathBuf),
    Text(String),
}

impl Settings {
    fn load_profile(&self) -> Result<ClientConfigProfile> {
        let file = self.config_file.as_ref().map(read).transpose()?;
        let options = LoadClientConfigProfileOptions::builder()
            .maybe_config_source(file.map(DataSource::Data))
            .maybe_config_file_profile(self.profile.clone());
        // To Temporal's own tools, a variable that is empty is not set.
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !value.is_empty());
        load_client_config_profile(options.build(), Some(&variables.collect())).map_err(unusable)
    }

    /// The connection's options and the namespace.
    fn apply(&self, mut profile: ClientConfigProfile) -> Result<(ConnectionOptions, String)> {
        let chosen = |flag: &Option<String>, stored: Option<String>| {
            flag.clone().or(stored).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let namespace = chosen(&self.namespace, profile.namespace.take()).unwrap_or(DEFAULT_NAMESPACE.to_owned());
        profile.address = chosen(&self.address, profile.address).or(Some(DEFAULT_ADDRESS.to_owned()));
        profile.api_key = chosen(&self.api_key, profile.api_key);
        profile.grpc_meta.extend(self.grpc_meta.iter().map(|(key, value)| (key.to_lowercase(), value.clone())));

        let pems = [&self.tls_ca, &self.tls_cert, &self.tls_key];
        let implies_tls = self.tls_server_name.is_some() || pems.iter().any(|pem| pem.is_some());
        if let Some(enabled) = self.tls.or(implies_tls.then_some(true)) {
            profile.tls.get_or_insert_default().disabled = Some(!enabled);
        }
        if let Some(tls) = profile.tls.as_mut().filter(|tls| tls.disabled != Some(true)) {
            tls.server_name = chosen(&self.tls_server_name, tls.server_name.take());
            for (flag, source) in
                pems.into_iter().zip([&mut tls.server_ca_cert, &mut tls.client_cert, &mut tls.client_key])
            {
                *source = load_pem(flag.as_ref(), source.take())?;
            }
            if tls.disable_host_verification {
                events::warn!("the server's certificate is always verified; use --tls-ca-path and --tls-server-name");
            }
        }

        let mut options = ConnectionOptions::try_from(profile).map_err(unusable)?;
        // The scheme alone decides whether TLS is used, and a key must not go out in the clear by mistake.
        if options.tls_options.is_some() || options.target.scheme() == "https" {
            options.tls_options.get_or_insert_with(TlsOptions::default);
            let secured = options.target.set_scheme("https");
            secured.map_err(|()| error!(Usage, "{} is not an address; give HOST:PORT", options.target))?;
        }
        options.identity = format!("{}@{}", std::process::id(), gethostname::gethostname().to_string_lossy());
        Ok((options, namespace))
    }
}

/// Files are read here because the SDK's errors do not name them.
fn load_pem(flag: Option<&Pem>, stored: Option<DataSource>) -> Result<Option<DataSource>> {
    let bytes = match (flag, stored) {
        (Some(Pem::File(path)), _) => read(path)?,
        (Some(Pem::Text(text)), _) => text.clone().into_bytes(),
        (None, Some(DataSource::Path(path))) => read(&path.into())?,
        (None, stored) => return Ok(stored),
    };
    Ok(Some(DataSource::Data(bytes)))
}

/// A text file, without the byte-input mark that some editors add.
fn read(path: &PathBuf) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).map_err(|cause| error!(Usage, "cannot read {}: {cause}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn unusable(cause: impl fmt::Display) -> Error {
    error!(Usage, "the settings for Temporal cannot be used. {cause}")
}

/// A connection to a namespace. It reconnects by itself.
pub(super) struct Server {
    pub client: Client,
    address: String,
}

impl Server {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let (options, namespace) = settings.apply(settings.load_profile()?)?;
        let target = &options.target;
        let address =
            format!("{}:{}", target.host_str().unwrap_or_default(), target.port_or_known_default().unwrap_or(0));
        let how = if options.tls_options.is_some() { "with" } else { "without" };
        let unreachable = |reason: &str| {
            error!(
                Output,
                "cannot connect to Temporal at {address} {how} TLS: {reason}. Check that the server runs, and --address, --api-key and the --tls options"
            )
        };
        let connection = match tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(ClientConnectError::SystemInfoCallError(status))) => return Err(unreachable(&root_cause(&status))),
            Ok(Err(cause)) => return Err(unreachable(&root_cause(&cause))),
            Err(_) => return Err(unreachable("it does not answer")),
        };
        let client = Client::new(connection, ClientOptions::new(namespace).build()).map_err(unusable)?;
        let server = Self { client, address };
        // Otherwise a mistyped namespace would look like a job that does not exist.
        match server.check().await {
            Err(status) if status.code() == Code::NotFound => {
                Err(error!(Usage, "{server} does not exist; check --namespace"))
            }
            _ => Ok(server),
        }
    }

    /// The name of this process in histories.
    pub fn identity(&self) -> String {
        self.client.identity()
    }

    async fn check(&self) -> Result<(), tonic::Status> {
        let request = DescribeNamespaceRequest { namespace: self.client.namespace(), ..Default::default() };
        WorkflowService::describe_namespace(&mut self.client.clone(), request.into_request()).await.map(drop)
    }

    /// Logs when the server goes and when it comes back, of which the SDK says nothing.
    pub async fn report_outages(&self) -> Infallible {
        let mut outage = Outage::default();
        loop {
            tokio::time::sleep(BETWEEN_CHECKS).await;
            outage.note(self, self.check().await.err().filter(is_passing).as_ref());
        }
    }

    pub fn error(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
        error!(Output, "{self}: {}", root_cause(cause))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Temporal's namespace {} at {}", self.client.namespace(), self.address)
    }
}

/// Whether the server was out of reach when it was last tried.
#[derive(Default)]
pub(super) struct Outage(bool);

impl Outage {
    pub fn note(&mut self, server: &Server, failure: Option<&tonic::Status>) {
        match (std::mem::replace(&mut self.0, failure.is_some()), failure) {
            (false, Some(status)) => events::warn!("{server} is out of reach ({}); still trying", root_cause(status)),
            (true, None) => log::info!("{server} is back"),
            _ => {}
        }
    }
}

/// Whether a call may succeed later as it is.
pub(super) fn is_passing(status: &tonic::Status) -> bool {
    use Code::*;
    matches!(
        status.code(),
        Unavailable | Unknown | Internal | Cancelled | DeadlineExceeded | ResourceExhausted | Aborted
    )
}

/// The innermost error's message. The outer ones are debugging dumps of it.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let message = match innermost.downcast_ref::<tonic::Status>() {
        Some(status) if status.message().is_empty() => status.code().to_string(),
        Some(status) => status.message().to_owned(),
        None => innermost.to_string(),
    };
    message.trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(settings: Settings, variables: &[(&str, &str)]) -> (String, String) {
        let mut profile = ClientConfigProfile::default();
        profile
            .load_from_env(Some(&variables.iter().map(|&(name, value)| (name.into(), value.into())).collect()))
            .unwrap();
        let (options, namespace) = settings.apply(profile).unwrap();
        assert_eq!(options.tls_options.is_some(), options.target.scheme() == "https");
        (options.target.to_string(), namespace)
    }

    #[test]
    fn flags_override_variables() {
        let variables = [("TEMPORAL_ADDRESS", "a:1"), ("TEMPORAL_NAMESPACE", "films")];
        assert_eq!(target(Settings::default(), &[]), ("http://localhost:7233/".into(), "default".into()));
        assert_eq!(target(Settings::default(), &variables), ("http://a:1/".into(), "films".into()));
        let flags = Settings { address: Some("b:2".into()), ..Settings::default() };
        assert_eq!(target(flags, &variables), ("http://b:2/".into(), "films".into()));
    }

    #[test]
    fn a_key_turns_tls_on_unless_it_is_turned_off() {
        let key = ("TEMPORAL_API_KEY", "secret");
        assert_eq!(target(Settings::default(), &[key]).0, "https://localhost:7233/");
        assert_eq!(target(Settings::default(), &[key, ("TEMPORAL_ADDRESS", "http://a:1")]).0, "https://a:1/");
        assert_eq!(target(Settings::default(), &[key, ("TEMPORAL_TLS", "false")]).0, "http://localhost:7233/");
        assert_eq!(target(Settings { tls: Some(false), ..Settings::default() }, &[key]).0, "http://localhost:7233/");
    }
}

//! What the operator chooses.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::tree::Tree;
use crate::error::{Result, ensure, error};
use crate::flags::table::Table;
use crate::job::files::root::{Root, resolve};

const SHORTEST_TOKEN: usize = 16;

pub(crate) struct Config {
    pub root: Root,
    /// Absolute.
    pub state: PathBuf,
    pub listen: SocketAddr,
    pub token_file: Option<PathBuf>,
    pub jobs: usize,
    pub queue_limit: u32,
    pub upload_limit: u64,
    pub watch: Vec<(PathBuf, PathBuf)>,
    /// The options for watched files.
    pub preset: Table,
    pub settle: Duration,
    pub webhook: Option<Url>,
    pub has_cluster: bool,
}

impl Config {
    /// Refuses settings that would expose the server or its secrets. Gives the token.
    pub(super) fn check(&self) -> Result<Option<String>> {
        ensure!(
            self.listen.ip().is_loopback() || self.token_file.is_some(),
            Usage,
            "--listen {} can be reached from other machines, so it needs --token-file",
            self.listen
        );
        self.check_unreachable("--state", &self.state)?;
        let Some(file) = &self.token_file else { return Ok(None) };
        self.check_unreachable("--token-file", file)?;
        let text =
            fs::read_to_string(file).map_err(|cause| error!(Usage, "--token-file {}: {cause}", file.display()))?;
        let token = text.trim();
        ensure!(
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            Usage,
            "--token-file {}: it must hold one word of at least {SHORTEST_TOKEN} ASCII characters; `openssl rand -hex 32` makes one",
            file.display()
        );
        Ok(Some(token.to_owned()))
    }

    fn check_unreachable(&self, option: &str, path: &Path) -> Result<()> {
        let real = std::path::absolute(path).ok().and_then(|path| resolve(&path));
        let is_reachable = real.is_some_and(|real| Tree(self.root.clone()).admit_found(&real).is_ok());
        ensure!(
            !is_reachable,
            Usage,
            "{option} {} could be downloaded; keep it outside the root, or under a hidden name",
            path.display()
        );
        Ok(())
    }
}

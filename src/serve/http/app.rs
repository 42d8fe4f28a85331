//! What every handler shares, and the way from a handler to code that blocks.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{oneshot, watch};

use crate::serve::child::helper::Helper;
use crate::serve::config::Config;
use crate::serve::failure::{Kind, Result};
use crate::serve::queue::Queue;

/// The largest body of any request but an upload.
pub(super) const BODY_BYTES: usize = 64 << 10;

pub(in crate::serve) struct App {
    pub config: Config,
    pub token: Option<String>,
    pub queue: Queue,
    /// For what is quick and needs no GPU, so that scrubbing does not wait for a slow model.
    pub reader: Helper,
    pub previewer: Helper,
    /// Where previews are written.
    pub scratch: PathBuf,
    /// The names of those that jobs run on.
    pub devices: Vec<String>,
    /// Becomes true when the server stops.
    pub closed: watch::Receiver<bool>,
}

pub(super) type Shared = axum::extract::State<Arc<App>>;

impl App {
    pub(super) async fn blocking<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.abandonable(|app, _| work(app)).await
    }

    /// `work` is given a function that tells whether the client has gone.
    pub(super) async fn abandonable<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self, &dyn Fn() -> bool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let outcome = work(&self, &|| sender.is_closed() || *self.closed.borrow());
            sender.send(outcome).is_ok()
        });
        receiver.await.unwrap_or_else(|_| Err(Kind::Internal.because("the request's thread failed")))
    }

    pub(super) fn until_closed(&self) -> impl Future<Output = ()> + use<> {
        let mut closed = self.closed.clone();
        async move { drop(closed.wait_for(|&is_closed| is_closed).await) }
    }
}

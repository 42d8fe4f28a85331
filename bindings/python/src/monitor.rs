//! Where running work leaves its warnings and progress, and learns that it should stop.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use upframe::{Cancel, Progress};

type ProgressFields = (u64, Option<u64>, f64, Option<f64>, bool);

#[pyclass(frozen, module = "upframe._native")]
pub struct Monitor {
    pub cancel: Cancel,
    warnings: Arc<Mutex<Vec<String>>>,
    progress: Mutex<Option<Progress>>,
}

impl Monitor {
    pub fn warning_handler(&self) -> impl Fn(&str) + Send + Sync + 'static {
        let warnings = self.warnings.clone();
        move |message| warnings.lock().push(message.to_owned())
    }

    pub fn report(&self, progress: Progress) {
        *self.progress.lock() = Some(progress);
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new() -> Self {
        Self { cancel: Cancel::new(), warnings: Arc::default(), progress: Mutex::default() }
    }

    fn cancel(&self) {
        self.cancel.cancel();
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// The latest progress, unless it has been taken.
    fn take_progress(&self) -> Option<ProgressFields> {
        let now = self.progress.lock().take()?;
        Some((now.frames, now.total_frames, now.fps, now.remaining().map(|left| left.as_secs_f64()), now.compiling))
    }
}

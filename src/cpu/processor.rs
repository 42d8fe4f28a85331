//! The threads and the instruction set that kernels run on.

use std::num::NonZero;
use std::sync::Arc;

use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Result, error};

/// Clones share the threads.
#[derive(Clone)]
pub(crate) struct Processor {
    pub(super) pool: Arc<ThreadPool>,
    pub(super) level: Level,
}

impl Processor {
    /// By default it has a thread for each core that this process may use.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let pool = ThreadPoolBuilder::new().num_threads(threads.max(1)).thread_name(|number| format!("cpu {number}"));
        let pool = pool.build().map_err(|cause| error!(Internal, "cannot start {threads} threads: {cause}"))?;
        Ok(Self { pool: pool.into(), level: Level::new() })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn instructions(&self) -> &'static str {
        #[cfg(target_arch = "x86_64")]
        let names = [
            self.level.as_avx512().map(|_| "AVX-512"),
            self.level.as_avx2().map(|_| "AVX2"),
            self.level.as_sse2().map(|_| "SSE"),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let names = [cfg!(target_arch = "aarch64").then_some("NEON")];
        names.into_iter().flatten().next().unwrap_or("plain arithmetic")
    }
}

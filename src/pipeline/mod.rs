//! Threads, tasks, ordering, frame timing, cancellation and progress.
//!
//! In a [`stream`], a [`Scheduler`] turns source frames into output frames, the workers of a shared [`Pool`]
//! render them, and they are put back in order. Only [`gpu_executor`] and [`cpu_executor`] know
//! what the workers run on.

mod cancel;
mod clock;
mod cpu_executor;
mod cuts;
mod dispatch;
mod engine_cache;
mod executor;
mod gpu_executor;
mod meter;
mod neighbours;
mod pool;
mod repeats;
mod schedule;
mod stop;
#[cfg(feature = "ffmpeg")]
pub(crate) mod stream;
#[cfg(test)]
mod tests;
mod timeline;
mod window;
mod workers;

pub(crate) use crate::plan::finish::Finish;
pub use crate::plan::finish::Grain;
pub(crate) use crate::plan::flop::flop;
pub(crate) use crate::plan::host_frame::{FramePool, HostFrame};
pub(crate) use crate::plan::profile::{KernelTime, Profile};
pub(crate) use crate::plan::route::Neighbours;
pub use cancel::Cancel;
pub(crate) use clock::Clock;
pub use clock::FrameRate;
pub(crate) use cpu_executor::CpuExecutor;
pub(crate) use cuts::DEFAULT_THRESHOLD as DEFAULT_SCENE_THRESHOLD;
pub(crate) use dispatch::{FrameQueue, Request, Targets, always};
pub(crate) use executor::{Executor, Hardware, Models, NamedModel, Open, Recipe};
pub(crate) use gpu_executor::GpuExecutor;
pub(crate) use meter::{Stage, Tally};
pub(crate) use neighbours::{Emit, OutputFrame, Step};
pub(crate) use pool::Pool;
pub(crate) use schedule::{Motion, Scheduler, Timing};
pub(crate) use stop::catching;
pub(crate) use timeline::{Timeline, between};
pub(crate) use window::Window;

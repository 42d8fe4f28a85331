//! Threads, tasks, ordering, frame timing, cancellation and progress.
//!
//! A [`lane`] carries one stream of frames. Its [`Scheduler`] turns source frames into shots, a
//! [`Pool`] of workers that lanes share renders them, and the lane puts them back in order.

mod cancel;
mod clock;
mod crew;
mod cuts;
pub(crate) mod lane;
mod meter;
mod pool;
mod repeats;
mod schedule;
mod stop;
#[cfg(test)]
mod tests;

pub use cancel::Cancel;
pub(crate) use clock::Clock;
pub use clock::FrameRate;
pub(crate) use cuts::DEFAULT_THRESHOLD as DEFAULT_SCENE_THRESHOLD;
pub(crate) use meter::{Meter, Stage, Tally};
pub(crate) use pool::{Dispatcher, Networks, Order, Pool, Targets, Ticket, always};
pub(crate) use repeats::MEMORY as DEDUP_MEMORY;
pub(crate) use schedule::{Motion, Scheduler, Shot, Step, Timing};
pub(crate) use stop::{Stop, catching};

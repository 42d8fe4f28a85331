//! Threads, tasks, ordering, frame timing, cancellation and progress.

mod cancel;

pub use cancel::Cancel;

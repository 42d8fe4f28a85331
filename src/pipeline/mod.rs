//! Threads, tasks, ordering, frame timing, cancellation and progress.

//! A job on many machines: its steps, and a Temporal cluster that runs them.

#[cfg(feature = "cluster")]
pub(crate) mod cluster;
pub(crate) mod steps;

//! The queue. Every change to a job is made under one lock, saved, and then announced.

pub(super) mod control;
pub(super) mod notices;
pub(super) mod runner;
mod shared;
pub(super) mod submit;

pub(super) use shared::Queue;

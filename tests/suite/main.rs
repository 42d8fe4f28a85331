//! Tests through the binary and the library. They share one test program, because each costs a link.

mod bench;
mod chunks;
#[cfg(all(feature = "cluster", unix))]
mod cluster;
mod command_line;
mod common;
mod compare;
mod help;
mod interpolation;
mod jobs;
mod library;
mod lite;
mod media;
mod models;
mod video2x;

//! Tests through the binary and the library. They share one test program, because each costs a link.

mod alpha;
mod bench;
mod chains;
mod chunks;
#[cfg(all(feature = "cluster", unix))]
mod cluster;
mod command_line;
mod common;
mod compare;
mod discs;
mod faults;
mod help;
mod interpolation;
mod jobs;
mod layers;
mod library;
mod lite;
mod media;
mod models;
mod multi_frame;
mod overflow;
mod pictures;
mod rgba_network;
mod serve;
mod video2x;

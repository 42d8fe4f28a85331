//! Tests through the binary and the library. They share one test program, because each costs a link.

mod command_line;
mod common;

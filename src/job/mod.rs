//! A whole job: options, files, chunks and resuming.

mod batch;
pub(crate) mod bench;
mod chunks;
pub(crate) mod compare;
pub(crate) mod distributed;
pub(crate) mod files;
pub(crate) mod models;
pub(crate) mod options;
mod render;
pub(crate) mod report;
pub(crate) mod runtime;
pub(crate) mod session;

use std::path::Path;

use crate::error::Result;
use options::Options;
use report::{Cancel, Observer, Summary};
use runtime::Runtime;
use session::Session;

/// Converts a file, or every file in a folder.
pub(crate) fn run(
    runtime: &Runtime,
    input: &Path,
    output: &Path,
    options: &Options,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<Summary> {
    let mut session = Session::new(runtime, cancel, observer);
    if input.is_dir() {
        batch::run(&mut session, input, output, options)
    } else {
        session.convert(input, &batch::output_of_file(input, output, options)?, options)
    }
}

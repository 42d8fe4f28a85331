//! A whole job: options, files, chunks and resuming.

mod batch;
pub(crate) mod bench;
mod chunks;
pub(crate) mod compare;
pub(crate) mod distributed;
pub(crate) mod encoder_options;
pub(crate) mod files;
pub(crate) mod hosted;
pub(crate) mod models;
pub(crate) mod options;
mod render;
pub(crate) mod report;
pub(crate) mod runtime;
pub(crate) mod session;
mod size;

use std::path::{Path, PathBuf};

use crate::error::Result;
use options::Options;
use report::{Cancel, Observer, Summary};
use runtime::Runtime;
use session::Session;

/// Converts files, and every file in folders. Without an output, each result goes beside its input.
pub(crate) fn run(
    runtime: &Runtime,
    inputs: &[PathBuf],
    output: Option<&Path>,
    options: &Options,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<Summary> {
    let mut session = Session::new(runtime, cancel, observer);
    let [input] = inputs else { return batch::run_several(&session, inputs, output, options) };
    match (input.is_dir(), output) {
        (true, Some(output)) => batch::run(&session, input, output, options),
        (true, None) => batch::run(&session, input, &batch::beside(input, options)?, options),
        (false, Some(output)) => session.convert(input, &batch::output_of_file(input, output, options)?, options),
        (false, None) => session.convert(input, &batch::beside(input, options)?, options),
    }
}

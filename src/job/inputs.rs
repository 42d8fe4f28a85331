//! A job's inputs: one file, a folder, or several of either.

use std::path::{Path, PathBuf};

use super::batch;
use super::options::Options;
use super::report::{Cancel, Observer, Summary};
use super::runtime::Runtime;
use super::session::Session;
use crate::error::Result;
pub use crate::media::leave_ffmpeg_log;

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

//! A job finishes under the defaults that it began with.

use std::path::Path;

use super::folder::WorkFolder;
use crate::error::Result;
use crate::events::Warnings;
use crate::import::DEFAULT_UPSCALER;
use crate::job::files::fingerprint::InputGuard;
use crate::job::files::paths::{followed, work_folder_of};
use crate::job::models::loader::Loader;
use crate::job::options::Options;
use crate::job::render::setup::set_up;
use crate::job::report::{Cancel, Observer};
use crate::media::Scanning;

/// The options, with an earlier release's defaults if that resumes the work beside the output.
pub(crate) fn as_begun(
    input: &Path,
    output: &Path,
    options: &Options,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Options {
    let stored = WorkFolder::manifest(&work_folder_of(&followed(output))).ok().flatten();
    let Some(stored) = stored.filter(|_| input != "-") else { return options.clone() };
    let began_with = &stored.spec.default_upscaler;
    let earlier = Options {
        format_1_defaults: stored.spec.reading.scanning == Scanning::Format1,
        earlier_default: (options.chain().is_empty() && began_with != DEFAULT_UPSCALER).then(|| began_with.clone()),
        ..options.clone()
    };
    if earlier == *options {
        return earlier;
    }
    let resumes = || -> Result<bool> {
        let guard = InputGuard::new(input, &earlier.reading()?, &WorkFolder::memo(output), cancel);
        stored.has_frames_of(
            input,
            &guard,
            &set_up(input, Some(output), &earlier, &mut Loader::default(), cancel, observer)?,
        )
    };
    // The job itself gives any warning or error again.
    if Warnings::to(|_| {}).scope(resumes).unwrap_or(false) { earlier } else { options.clone() }
}

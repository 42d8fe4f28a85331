//! Knowing an output that a killed run had already published, and clearing up after a job.

use std::path::Path;

use super::Work;
use crate::error::Result;
use crate::job::chunks::WorkFolder;
use crate::job::files::destination::Destination;
use crate::job::files::paths::{files_named, followed, work_folder_of};
use crate::job::files::provenance::{Provenance, receipt};
use crate::job::report::{Event, Summary};
use crate::media::{Deinterlace, Index, Input, InputOptions, Layout};
use crate::pipeline::Tally;

/// Ends a job whose output is there with this provenance. `None` if the job has work left.
pub(super) fn already_published(work: Work<'_>, output: &Path, provenance: &Provenance) -> Result<Option<Summary>> {
    let first = files_named(&followed(output)).into_iter().next();
    if first.and_then(|file| Provenance::of(&file)).as_ref() != Some(provenance) {
        return Ok(None);
    }
    let layout = if output.exists() { Layout::File } else { Layout::Sequence };
    let Some(destination) = Destination::new(work.input, output, layout, false)? else { return Ok(None) };
    if !WorkFolder::claim(&destination)?.complete_delivery(&destination)? {
        return Ok(None);
    }
    log::info!("an earlier run had completed the output");
    let count = || -> Result<u64> {
        let made = Input::open(output, &InputOptions { deinterlace: Deinterlace::Off, ..InputOptions::default() })?;
        Ok(Index::scan(&made, &|| work.cancel.is_cancelled())?.times().len() as u64)
    };
    // FFmpeg can write formats that it cannot read.
    let frames = count().unwrap_or(0);
    let summary = Summary { frames, resumed_frames: frames, ..Summary::default() };
    (work.observer)(Event::Done { output, summary: &summary, tally: &Tally::default(), target: None });
    Ok(Some(summary))
}

/// Removes the hidden file that marks an output on a file system without extended attributes. `before` runs first,
/// and only if there is one.
pub(crate) fn remove_receipt(output: &Path, before: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(first) = files_named(output).into_iter().next().filter(|first| receipt(first).exists()) else {
        return Ok(());
    };
    if matches!(Provenance::of(&first), Some(Provenance::Served(_))) {
        before()?;
        let _ = std::fs::remove_file(receipt(&first));
    }
    Ok(())
}

/// Deletes the unfinished chunks beside an output, unless a process is working on them.
pub(crate) fn discard_work(output: &Path) -> Result<()> {
    if work_folder_of(output).is_dir()
        && let Some(destination) = Destination::new(Path::new(""), output, Layout::File, false)?
        && let Some(folder) = WorkFolder::try_claim(&destination)?
    {
        folder.clear();
    }
    Ok(())
}

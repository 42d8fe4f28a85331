//! Which planned jobs a worker takes.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::job::chunks::WorkFolder;
use crate::job::distributed::steps::PlannedJob;
use crate::job::encoder_options::check_no_paths;
use crate::job::files::paths::{input_files, is_work_folder};
use crate::job::files::root::Root;

/// Reads a work folder, if it and all that it names are inside the root. `None` if it has been joined.
pub(super) fn job(root: &Root, folder: &Path) -> Result<Option<PlannedJob>> {
    admit(root, folder)?;
    ensure!(is_work_folder(folder), Usage, "{} is not a work folder", folder.display());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            admit(root, &entry.path())?;
        }
    }
    let Some(job) = PlannedJob::find(folder)? else { return Ok(None) };
    // The folder that holds the output is written too, even if the output is a link.
    admit(root, job.output.parent().unwrap_or(&job.output))?;
    admit(root, &job.output)?;
    admit(root, &job.input)?;
    input_files(&job.input).iter().try_for_each(|file| admit(root, file))?;
    let manifest = WorkFolder::manifest(&job.folder)?;
    check_no_paths(&manifest.map(|manifest| manifest.spec.writing.encoder_options).unwrap_or_default())?;
    Ok(Some(job))
}

fn admit(root: &Root, path: &Path) -> Result<()> {
    if let Some(cause) = path.symlink_metadata().err().filter(|cause| cause.kind() != NotFound) {
        return Err(Error::unreadable(ErrorKind::Input, path.display(), cause));
    }
    ensure!(
        root.locate(path).is_some(),
        Usage,
        "{} is outside this worker's root, {root}; move it there, or start the workers with another --root",
        path.display()
    );
    Ok(())
}

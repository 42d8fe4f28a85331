//! A folder in, a folder out.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf, is_separator};
use std::thread::{self, ScopedJoinHandle};
use std::time::Instant;

use super::chunks::WorkFolder;
use super::destination::{cannot, earlier_partial, folder_of, identity};
use super::options::Options;
use super::report::{Event, Summary};
use super::session::{Record, Session};
use crate::error::{ErrorKind, Result, bail, ensure, error};
use crate::media;

/// Pictures that are encoded at once; each waits in memory meanwhile.
const MOST_SAVERS: usize = 8;

/// Converts every video and picture under `input` to the same place under `output`.
pub(super) fn run(session: &mut Session<'_>, input: &Path, output: &Path) -> Result<Summary> {
    let began = Instant::now();
    ensure!(
        output.is_dir() || !(output.exists() || output == "-" || media::has_media_extension(output)),
        Usage,
        "{} is a folder, so the output must be a folder too, not {}",
        input.display(),
        output.display()
    );
    ensure!(identity(input) != identity(output), Usage, "the output folder must not be the input folder");
    let mut files = Vec::new();
    list(input, Path::new(""), output, &mut files)?;
    ensure!(!files.is_empty(), Input, "{} holds no videos or pictures", input.display());
    let names = output_names(&files, session.options);
    refuse_to_replace_inputs(input, &files, output, &names)?;

    let mut ledger = Ledger::default();
    let savers = thread::available_parallelism().map_or(1, usize::from).min(MOST_SAVERS);
    thread::scope(|scope| {
        let mut saving = VecDeque::<Saving<'_>>::new();
        for (file, name) in files.iter().zip(names) {
            session.cancel.check()?;
            let (from, to) = (input.join(file), output.join(name));
            // This is what lets a folder resume.
            if to.exists() && !session.options.overwrite && !WorkFolder::beside(&to).exists() {
                log::warn!("{} already exists and is kept; pass -y to replace it", to.display());
                continue;
            }
            match prepare(&from, &to, session.options).and_then(|()| session.make(&from, &to)) {
                Ok((record, Some(save))) => saving.push_back((from, scope.spawn(|| save().map(|()| record)))),
                outcome => ledger.enter(session, &from, outcome.map(|(record, _)| record))?,
            }
            while saving.len() >= savers || saving.front().is_some_and(|(_, thread)| thread.is_finished()) {
                saving.pop_front().map_or(Ok(()), |oldest| ledger.wait_for(session, oldest))?;
            }
        }
        saving.into_iter().try_for_each(|picture| ledger.wait_for(session, picture))
    })?;
    let Ledger { sum, failures } = ledger;
    ensure!(failures == 0, Input, "{failures} of the {} files in {} failed", files.len(), input.display());
    Ok(Summary { elapsed: began.elapsed(), ..sum })
}

fn prepare(from: &Path, to: &Path, options: &Options) -> Result<()> {
    // Otherwise each rerun of the folder would spend hours on another copy of it.
    if let Some(partial) = earlier_partial(from, to).filter(|_| !options.overwrite) {
        let (from, partial) = (from.display(), partial.display());
        bail!(Input, "{from}: ended early in an earlier run, which made {partial}; delete that to try again");
    }
    fs::create_dir_all(folder_of(to)).map_err(|cause| cannot("create", folder_of(to), &cause))
}

/// A picture's input, and the thread that saves it.
type Saving<'scope> = (PathBuf, ScopedJoinHandle<'scope, Result<Record>>);

/// Reports how each file ended, and sums them up.
#[derive(Default)]
struct Ledger {
    sum: Summary,
    failures: usize,
}

impl Ledger {
    fn wait_for(&mut self, session: &Session<'_>, (input, thread): Saving<'_>) -> Result<()> {
        self.enter(
            session,
            &input,
            thread.join().unwrap_or_else(|_| Err(error!(Internal, "saving the picture failed"))),
        )
    }

    /// Fails only if it is no use going on.
    fn enter(&mut self, session: &Session<'_>, input: &Path, outcome: Result<Record>) -> Result<()> {
        match outcome.map(|record| session.conclude(&record)) {
            Ok(summary) => {
                self.sum.frames += summary.frames;
                self.sum.resumed_frames += summary.resumed_frames;
                self.sum.reused_frames += summary.reused_frames;
            }
            Err(error) if spoils_every_file(error.kind()) => return Err(error),
            Err(error) => {
                self.failures += 1;
                let named = error.to_string().contains(&*input.to_string_lossy());
                let error = if named { error } else { error.within(input.display()) };
                (session.observer)(Event::Failed { input, error: &error });
            }
        }
        Ok(())
    }
}

fn spoils_every_file(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Cancelled | ErrorKind::Model | ErrorKind::Gpu | ErrorKind::DeviceLost)
}

/// Media files in order of name, relative to `root`. Hidden files, links to folders, work folders
/// and the output are left out.
fn list(root: &Path, relative: &Path, output: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let folder = root.join(relative);
    let entries = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|cause| error!(Input, "cannot read {}: {cause}", folder.display()))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, relative) = (entry.path(), relative.join(entry.file_name()));
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if identity(&path) != identity(output) && !WorkFolder::is_named(&path) {
                list(root, &relative, output, files)?;
            }
        } else if media::has_media_extension(&path) && (path.is_file() || !path.exists()) {
            files.push(relative);
        } else {
            log::info!("{} is left out: it is not named like a video or picture", path.display());
        }
    }
    Ok(())
}

/// Where `a.avi` and `a.mkv` would both become `a.mkv`, the first becomes `a.avi.mkv`.
fn output_names(files: &[PathBuf], options: &Options) -> Vec<PathBuf> {
    let plain = |file: &PathBuf| file.with_extension(extension(file, options));
    let mut uses = HashMap::<PathBuf, u32>::new();
    files.iter().for_each(|file| *uses.entry(plain(file)).or_default() += 1);
    let distinct = |file: &PathBuf| {
        let mut name = plain(file);
        if name != *file && uses[&name] > 1 {
            name = file.clone();
            while name == *file || uses.contains_key(&name) {
                name.as_mut_os_string().extend([".".as_ref(), extension(file, options)]);
            }
        }
        name
    };
    files.iter().map(distinct).collect()
}

/// One file's output can be another's input, if one folder lies inside the other.
fn refuse_to_replace_inputs(input: &Path, files: &[PathBuf], output: &Path, names: &[PathBuf]) -> Result<()> {
    let inputs: HashSet<_> = files.iter().filter_map(|file| identity(&input.join(file))).collect();
    for to in names.iter().map(|name| output.join(name)) {
        let is_input = identity(&to).is_some_and(|file| inputs.contains(&file));
        ensure!(
            !is_input,
            Usage,
            "{} is among the inputs, which are never replaced; choose another output",
            to.display()
        );
    }
    Ok(())
}

fn extension<'a>(file: &'a Path, options: &'a Options) -> &'a OsStr {
    match &options.extension {
        Some(extension) => extension.trim_start_matches('.').as_ref(),
        None => media::output_extension(file),
    }
}

/// A single file that is sent to a folder keeps its name there.
pub(super) fn output_of_file(input: &Path, output: &Path, options: &Options) -> Result<PathBuf> {
    if !output.is_dir() && !output.to_string_lossy().ends_with(is_separator) {
        ensure!(
            options.extension.is_none(),
            Usage,
            "--extension is for output to a folder; a file's name sets its own"
        );
        return Ok(output.into());
    }
    ensure!(input != "-", Usage, "{} is a folder; give a file's name", output.display());
    let name = Path::new(input.file_name().unwrap_or_default());
    fs::create_dir_all(output).map_err(|cause| cannot("create", output, &cause))?;
    Ok(output.join(name.with_extension(extension(name, options))))
}

/// `Path::with_extension` panics on a separator.
pub(super) fn check_extension(options: &Options) -> Result<()> {
    let plain = |extension: &str| !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphanumeric());
    let valid = options.extension.as_ref().is_none_or(|extension| plain(extension.trim_start_matches('.')));
    ensure!(valid, Usage, "--extension must be letters and digits, such as mkv");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_files_get_the_same_output() {
        let files = ["a.avi", "a.avi.mkv", "a.mkv", "b.avi", "c/a.avi"].map(PathBuf::from);
        let names = output_names(&files, &Options { extension: Some(".mkv".into()), ..Options::default() });
        assert_eq!(names, ["a.avi.mkv.mkv", "a.avi.mkv", "a.mkv", "b.mkv", "c/a.mkv"].map(PathBuf::from));
    }
}

//! Many files in one job: a folder, or several that are named.

mod existing;
mod kinds;
mod ledger;
mod list;
mod names;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use names::{beside, output_of_file};

use crate::error::{Result, bail, ensure};
use crate::events;
use crate::job::chunks::WorkFolder;
use crate::job::files::access::Access;
use crate::job::files::destination::Destination;
use crate::job::files::paths::{cannot, folder_of, followed, identity, work_folder_of};
use crate::job::files::provenance::{Provenance, Source};
use crate::job::options::Options;
use crate::job::report::{Event, Summary};
use crate::job::session::{Batched, Record, Save, Session, Task};
use crate::media::{self, Layout};
use kinds::Shares;
use ledger::Ledger;
use list::{Listing, modified};

/// How often files that another process is making are looked at again.
const POLL: Duration = Duration::from_millis(200);

/// Converts every video and picture under `input` to the same place under `output`.
pub(crate) fn run(session: &Session<'_>, input: &Path, output: &Path, options: &Options) -> Result<Summary> {
    ensure!(
        can_be_folder(output),
        Usage,
        "{} is a folder, so the output must be a folder too, not {}",
        input.display(),
        output.display()
    );
    ensure!(identity(input) != identity(output), Usage, "the output folder must not be the input folder");
    let Listing { files, unreadable } = Listing::of(input, output)?;
    let shares = Shares::new(input, &files, options)?;
    let plain: Vec<_> = files.iter().map(|file| file.path.with_extension(shares.extension(file))).collect();
    let outputs = names::of_outputs((input, output), &files, &plain, options.overwrite)?;
    for (folder, error) in &unreadable {
        (session.observer)(Event::Failed { input: folder, error });
    }
    let name = input.display();
    let summary = convert_all(session, Some((input, output)), shares, &files, &outputs, &format!("files in {name}"))?;
    ensure!(unreadable.is_empty(), Input, "{} of the folders in {name} could not be read", unreadable.len());
    if files.is_empty() {
        events::warn!("{name} holds no videos or pictures");
    }
    Ok(summary)
}

fn can_be_folder(output: &Path) -> bool {
    output.is_dir() || !(output.exists() || output == "-" || media::has_media_extension(output))
}

/// Converts files as those of a folder are, each into `output` or else beside itself.
pub(crate) fn run_several(
    session: &Session<'_>,
    inputs: &[PathBuf],
    output: Option<&Path>,
    options: &Options,
) -> Result<Summary> {
    if let Some(other) = inputs.iter().find(|input| input.is_dir() || *input == "-") {
        bail!(Usage, "{}: a folder or a pipe must be the only input", other.display());
    }
    if let Some(output) = output.filter(|output| !can_be_folder(output)) {
        bail!(
            Usage,
            "several inputs need a folder after -o, not {}. Put quotes around a name with spaces",
            output.display()
        );
    }
    if let ([_, second], None) = (inputs, output) {
        ensure!(second.exists(), Usage, "{}: no such file; give the output after -o", second.display());
    }
    let is_part = |input: &PathBuf| media::first_part(input).is_some_and(|first| inputs.contains(&first));
    let mut files: Vec<_> =
        inputs.iter().filter(|input| !is_part(input)).map(|input| list::File::named(input)).collect();
    let shares = Shares::new(Path::new(""), &files, options)?;
    let outputs = names::of_several(&mut files, output, |file| shares.extension(file).to_owned())?;
    if let Some(output) = output {
        Access::of(inputs).create_folder(output).map_err(|cause| cannot("create", output, &cause))?;
    }
    convert_all(session, None, shares, &files, &outputs, "inputs")
}

/// `folders` are the input's and the output's, if the files come from one. `what` names them in messages.
fn convert_all(
    session: &Session<'_>,
    folders: Option<(&Path, &Path)>,
    shares: Shares<'_>,
    files: &[list::File],
    outputs: &[names::Output],
    what: &str,
) -> Result<Summary> {
    let (began, ledger) = (Instant::now(), RefCell::new(Ledger::new(session.observer)));
    // An output that is saved while the next file runs is reported at once. A fatal error is met again at `take`.
    let observer = |event: Event<'_>| {
        (session.observer)(event);
        drop(ledger.borrow_mut().settle(usize::MAX));
    };
    let mark = if let Some(Provenance::Served(mark)) = &session.provenance { Some(mark.clone()) } else { None };
    let mut session = session.observed_by(&observer);
    let reserved = Arc::new(outputs.iter().map(|output| followed(&output.path)).collect());
    let (input, output) = (folders.map_or(Path::new(""), |(input, _)| input), folders.map(|(_, output)| output));
    let batch = Batch { input, output, shares, reserved, mark };
    let mut left: Vec<_> = files.iter().zip(outputs).collect();
    for round in 0.. {
        let mut busy = Vec::new();
        let converted = left.into_iter().try_for_each(|(file, to)| {
            session.cancel.check()?;
            let made = match batch.convert(&mut session, file, to) {
                Ok(Outcome::Busy) => {
                    busy.push((file, to));
                    return Ok(());
                }
                Ok(Outcome::Kept) => return Ok(()),
                Ok(Outcome::Made(record, save)) => Ok((*record, save)),
                Err(error) => Err(error),
            };
            ledger.borrow_mut().take(&input.join(&file.path), made)
        });
        ledger.borrow_mut().settle(0).and(converted)?;
        let Some((_, first)) = busy.first() else { break };
        if round == 0 {
            log::info!("waiting for another upframe, which is making {}", first.path.display());
        }
        thread::sleep(POLL);
        left = busy;
    }
    let sum = ledger.borrow().total(files.len(), what)?;
    Ok(Summary { elapsed: began.elapsed(), ..sum })
}

struct Batch<'a> {
    input: &'a Path,
    /// The folder whose tree is to be the input's.
    output: Option<&'a Path>,
    shares: Shares<'a>,
    /// Every file's output.
    reserved: Arc<HashSet<PathBuf>>,
    /// That of a server's job, which keeps its own outputs even if it replaces others.
    mark: Option<String>,
}

enum Outcome {
    Made(Box<Record>, Option<Save>),
    /// Its output is there already. This is what lets a folder resume.
    Kept,
    /// Another process is making it.
    Busy,
}

impl Batch<'_> {
    fn convert(&self, session: &mut Session<'_>, file: &list::File, output: &names::Output) -> Result<Outcome> {
        let (from, to, cancel) = (self.input.join(&file.path), &*output.path, session.cancel);
        output.clash.clone().map_or(Ok(()), Err)?;
        let options = self.shares.options(&from, file);
        let keep = || existing::check(&from, to, &options, cancel).map(|()| Outcome::Kept);
        if !options.overwrite && to.is_file() && !work_folder_of(&followed(to)).exists() {
            return keep();
        }
        self.create_folders(folder_of(&file.path))?;
        let mut batched = None;
        if let Some(mut destination) = Destination::new(&from, to, Layout::File, options.overwrite)? {
            let steps = file.path.ancestors().skip(1).filter(|_| self.output.is_some());
            destination.input_folders = steps.map(|step| self.input.join(step)).collect();
            destination.reserved = self.reserved.clone();
            // Another process may finish the file at any time before this.
            let Some(folder) = WorkFolder::try_claim(&destination)? else { return Ok(Outcome::Busy) };
            let source = Source { mark: self.mark.clone(), ..existing::source(&from, &options)? };
            destination.provenance = Some(Provenance::Folder(source.clone()));
            if !options.overwrite && to.is_file() {
                return folder.complete_join(&destination).and_then(|_| keep());
            } else if !options.overwrite {
                existing::check_partial(&destination, &source)?;
            } else if self.mark.is_some() && Provenance::of(to) == destination.provenance {
                return folder.complete_join(&destination).map(|_| Outcome::Kept);
            } else if modified(to) != output.modified && Provenance::of(to) == destination.provenance {
                log::info!("another upframe has just made {}", to.display());
                return Ok(Outcome::Kept);
            }
            batched = Some(Batched { folder, destination });
        }
        let (record, save) = session.make(Task { input: &from, output: to, options: &options, batched })?;
        Ok(Outcome::Made(Box::new(record), save))
    }

    /// Creates an output's folders, each as private as the input's folder in the same place.
    fn create_folders(&self, relative: &Path) -> Result<()> {
        let Some(output) = self.output else { return Ok(()) };
        let steps: Vec<_> = relative.ancestors().filter(|step| *step != Path::new(".")).collect();
        steps.into_iter().rev().try_for_each(|step| {
            let folder = output.join(step);
            Access::of([self.input.join(step)])
                .create_folder(&folder)
                .map_err(|cause| cannot("create", &folder, &cause))
        })
    }
}

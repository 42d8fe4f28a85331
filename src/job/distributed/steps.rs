//! A job as three repeatable steps over shared storage: plan it, run its chunks anywhere, join them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::error::{Result, bail, ensure, error};
use crate::job::chunks::{self, Cut, Earlier, Manifest, Planned, Role, Segment, WorkFolder};
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::InputGuard;
use crate::job::files::paths::{cannot, files_named, folder_of, followed, is_work_folder, work_folder_of};
use crate::job::files::provenance::Provenance;
use crate::job::files::shell::quote;
use crate::job::models::loader::Loader;
use crate::job::options::{GpuOptions, Options};
use crate::job::render::decoder_source::END;
use crate::job::render::findings;
use crate::job::render::run::Run;
use crate::job::render::setup::Setup;
use crate::job::render::setup::{set_up, targets};
use crate::job::report::{Event, Observer, Progress, Summary};
use crate::job::runtime::Runtime;
use crate::media::{Gpu, Index, Input, Target};
use crate::pipeline::{Cancel, Models, Tally};

/// The planner cannot know the speed of the machines. This is a minute's work at 17 fps.
const DEFAULT_CHUNK_FRAMES: u64 = 1000;

/// A job's work folder, and what it says.
#[derive(Clone, Debug)]
pub(crate) struct PlannedJob {
    pub folder: PathBuf,
    pub input: PathBuf,
    pub output: PathBuf,
    /// Chunks are numbered from 0.
    pub chunks: usize,
}

impl PlannedJob {
    /// Reads a work folder, given it or its output. `None` if the job has been joined, and its output is there.
    pub fn find(job: &Path) -> Result<Option<Self>> {
        let (folder, output) = match unmangled(job.components().as_path()) {
            folder if is_work_folder(&folder) => (folder.clone(), folder.with_extension("")),
            output => (work_folder_of(&followed(&output)), followed(&output)),
        };
        if let Some(manifest) = WorkFolder::manifest(&folder)? {
            return Ok(Some(Self::new(folder, &manifest)));
        }
        let Some(first) = files_named(&output).into_iter().next() else {
            bail!(Usage, "{} is not a planned job; `upframe plan` makes one", folder.display())
        };
        ensure!(
            Provenance::of(&first) == Some(Provenance::Plan),
            Input,
            "{} holds no plan, and {} is not known to be a planned job's output; `upframe plan -y` starts afresh",
            folder.display(),
            output.display()
        );
        Ok(None)
    }

    fn new(folder: PathBuf, manifest: &Manifest) -> Self {
        Self { input: manifest.input().into(), output: manifest.output(&folder), chunks: manifest.chunks, folder }
    }

    fn open(&self, role: Role) -> Result<(WorkFolder, Manifest)> {
        let folder = WorkFolder::open(&self.folder, role)?;
        let manifest = WorkFolder::manifest(&self.folder)?;
        Ok((folder, manifest.ok_or_else(|| error!(Output, "{} has been removed", self.folder.display()))?))
    }
}

/// JSON cannot hold a name that is not Unicode, so `plan` prints U+FFFD for such bytes. This finds the one
/// path that is printed so.
fn unmangled(path: &Path) -> PathBuf {
    if path.exists() || !path.to_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        return path.into();
    }
    let (folder, name) = (unmangled(folder_of(path)), path.file_name().unwrap_or_default());
    let names = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    match &names.filter(|found| *found.to_string_lossy() == *name).collect::<Vec<_>>()[..] {
        [only] => folder.join(only),
        _ => folder.join(name),
    }
}

/// Checks all that can be checked without a GPU, and writes the plan and the models into the work
/// folder. Chunks that are already there are kept.
pub(crate) fn plan(
    input: &Path,
    output: &Path,
    options: &Options,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<PlannedJob> {
    let chunk_frames = options.chunk_frames.unwrap_or(DEFAULT_CHUNK_FRAMES);
    ensure!(chunk_frames > 0, Usage, "a planned job needs --chunk-frames above 0");
    ensure!(!input.is_dir(), Usage, "{} is a folder; plan each of its files", input.display());
    ensure!(
        options.gpu == GpuOptions { precision: options.gpu.precision, ..GpuOptions::default() },
        Usage,
        "of the GPU options only --precision is part of a plan; give the others to `run-chunk` or `worker`"
    );
    options.check()?;
    let options = &chunks::as_begun(input, output, options, cancel, observer);
    let guard = InputGuard::new(input, &options.reading()?, &WorkFolder::memo(output), cancel);
    let setup = set_up(input, Some(output), options, &mut Loader::default(), cancel, observer)?;
    let target = setup.spec.target(&setup.input, output, || None)?;
    let signature = target.check()?;
    let chunkable = setup.input.video().seekable && target.can_chunk();
    let Some(destination) = Destination::new(input, output, target.layout(), options.overwrite)?.filter(|_| chunkable)
    else {
        bail!(Usage, "only a job from a video file to a video file can be split into chunks")
    };
    findings::report(input, &setup, &target);
    let folder = WorkFolder::claim(&destination)?;
    folder.check_free(&destination)?;
    let mut manifest = Manifest::new(input, &guard, &destination, &setup, &target, &signature)?;
    if folder.adopt(Some(&manifest), &destination, false)? != Earlier::Unfinished {
        // The folder is empty now, and planning anew needs leave to replace the output.
        folder.adopt(Some(&manifest), &destination, false)?;
    }
    if let Some(old) = destination.existing().first() {
        Provenance::forget_plan(old).map_err(|cause| cannot("write", old, &cause))?;
    }

    let index = Index::scan(&setup.input, &|| cancel.is_cancelled())?;
    let groups: Vec<&[i64]> = index.times().chunks(chunk_frames.try_into().unwrap_or(usize::MAX)).collect();
    ensure!(!groups.is_empty(), Input, "{} has no frames", input.display());
    let (mut start, mut plan) = (setup.input.video().first_time, Vec::new());
    for (number, group) in groups.iter().enumerate() {
        let end = groups.get(number + 1).map_or(END, |next| next[0]);
        let position = chunks::position(&setup, &index, start);
        plan.push(Planned { span: start..end, source_frames: group.len() as u64, position });
        start = end;
    }
    folder.save_models(&mut manifest, &setup.models)?;
    guard.check()?;
    folder.save_memo(&guard)?;
    folder.save_plan(&mut manifest, &plan)?;
    let path = std::path::absolute(&folder.path).unwrap_or_else(|_| folder.path.clone());
    Ok(PlannedJob::new(path, &manifest))
}

/// Runs chunks of any job, one at a time, and keeps the devices, models and kernels warm in between.
pub(crate) struct Runner {
    runtime: Runtime,
    /// The last job's models.
    models: Models,
}

impl Runner {
    /// The precision is each job's own.
    pub fn new(gpu: &GpuOptions) -> Self {
        Self { runtime: Runtime::start(gpu), models: Models::default() }
    }

    /// Makes a chunk, unless it is there and sound. Several processes may even run the same one at once.
    pub fn run_chunk(
        &mut self,
        job: &PlannedJob,
        number: usize,
        cancel: &Cancel,
        observer: Observer<'_>,
    ) -> Result<Summary> {
        let began = Instant::now();
        let (folder, manifest) = job.open(Role::Chunks)?;
        let (name, count) = (job.folder.display(), manifest.chunks);
        ensure!(number < count, Usage, "{name} has no chunk {number}: its plan has {count}, numbered from 0");
        let planned = &folder.planned(&manifest, number..number + 1)?[0];
        let finished = folder.finished(&planned.span, cancel)?;
        // One from an earlier plan may span several of this one's, and counts where it begins.
        let resumed =
            finished.iter().filter(|chunk| chunk.span.start >= planned.span.start).map(|chunk| chunk.frames).sum();
        let gaps = chunks::gaps(&planned.span, &finished);
        let (mut tally, mut written) = (Tally::default(), None);
        if !gaps.is_empty() {
            let (input, guard, target) = reopen(&manifest, &folder, job, || self.runtime.gpu(), cancel)?;
            manifest.check_encoder(&target)?;
            self.models = folder.load_models(&manifest, &self.models)?;
            let setup = Setup::new(input, manifest.spec.clone(), self.models.clone())?;
            let run = Run::new(&setup, self.runtime.pool()?, targets(&target), cancel);
            let total_frames = Some(setup.output_frames(planned.source_frames));
            let progress = Progress { frames: resumed, total_frames, ..Progress::default() };
            let (from, to) = (setup.input.video().format.size, target.format().size);
            observer(Event::Start { input: &job.input, output: &job.folder, from, to, progress });
            let made = run.watch(progress, observer, |events| {
                let from = Some(&planned.position);
                let make = |gap| Segment::new(gap).make(&run, from, (&target, &folder), &guard, Cut::Never, events);
                gaps.into_iter().try_for_each(make)
            });
            made.map_err(|error| guard.check().err().unwrap_or(error))?;
            (tally, written) = (run.request.meter.read(), Some(target));
        }
        let faults = folder.faults(&folder.listed(&planned.span)?)?;
        faults.warn_of_damage(&job.input);
        let summary = Summary::new(&tally, resumed, &faults, began);
        observer(Event::Done { output: &job.folder, summary: &summary, tally: &tally, target: written.as_ref() });
        Ok(summary)
    }
}

/// The numbers of the chunks that are not there, or not sound. It reads every finished chunk.
#[cfg(feature = "cluster")]
pub(crate) fn missing_chunks(job: &PlannedJob, cancel: &Cancel) -> Result<Vec<usize>> {
    let (folder, manifest) = job.open(Role::Chunks)?;
    missing(&manifest, &folder, &folder.finished(&(0..END), cancel)?)
}

fn missing(manifest: &Manifest, folder: &WorkFolder, finished: &[chunks::Chunk]) -> Result<Vec<usize>> {
    let plan = folder.planned(manifest, 0..manifest.chunks)?;
    let gaps = chunks::gaps(&(0..END), finished);
    let touches_a_gap = |planned: &Planned| {
        let next_gap = gaps.get(gaps.partition_point(|gap| gap.end <= planned.span.start));
        next_gap.is_some_and(|gap| gap.start < planned.span.end)
    };
    Ok((0..plan.len()).filter(|&number| touches_a_gap(&plan[number])).collect())
}

/// Writes the output and removes the work folder. It needs no GPU.
pub(crate) fn join(job: &PlannedJob, overwrite: bool, cancel: &Cancel, observer: Observer<'_>) -> Result<Summary> {
    let began = Instant::now();
    let (folder, manifest) = job.open(Role::Join)?;
    let (input, guard, target) = reopen(&manifest, &folder, job, || None, cancel)?;
    let destination = Destination::new(&job.input, &job.output, target.layout(), overwrite || manifest.overwrite)?;
    let destination = destination.ok_or_else(|| error!(Output, "{} is not a plain file", job.output.display()))?;
    let mut summary = Summary::default();
    if !folder.complete_join(&destination)? {
        destination.check_free()?;
        let finished = folder.finished(&(0..END), cancel)?;
        if !chunks::gaps(&chunks::whole_job(&input), &finished).is_empty() {
            let numbers: Vec<String> = missing(&manifest, &folder, &finished)?.iter().map(usize::to_string).collect();
            let name = job.folder.display();
            ensure!(
                !numbers.is_empty(),
                Output,
                "{name} is unfinished and has no plan; run the command that made it again"
            );
            let is_like_option = job.folder.as_os_str().as_encoded_bytes().starts_with(b"-");
            let word = quote(Path::new(if is_like_option { "." } else { "" }).join(&job.folder).as_os_str());
            bail!(Output, "chunks are missing: run `upframe run-chunk {word} {}`", numbers.join(" "));
        }
        observer(Event::Join);
        summary.damage =
            folder.join((&input, &guard), (&target, &destination), &finished, &|| cancel.is_cancelled())?.damage;
        summary.frames = finished.iter().map(|chunk| chunk.frames).sum();
    }
    summary.elapsed = began.elapsed();
    observer(Event::Done { output: &job.output, summary: &summary, tally: &Tally::default(), target: None });
    Ok(summary)
}

fn reopen(
    manifest: &Manifest,
    folder: &WorkFolder,
    job: &PlannedJob,
    gpu: impl FnOnce() -> Option<Gpu>,
    cancel: &Cancel,
) -> Result<(Input, InputGuard, Target)> {
    let guard = InputGuard::new(manifest.input(), &manifest.spec.reading, &WorkFolder::memo(&job.output), cancel);
    // First, because FFmpeg can take failing storage for a damaged file. A missing one gets a better message below.
    if !files_named(manifest.input()).is_empty() {
        manifest.check_input(&guard)?;
        folder.save_memo(&guard)?;
    }
    let input = manifest.spec.open(manifest.input(), &job.output)?;
    let target = manifest.settled_spec().target(&input, &job.output, gpu)?;
    manifest.check_target(&target)?;
    Ok((input, guard, target))
}

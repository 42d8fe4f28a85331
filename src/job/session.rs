//! From one input to one output, on devices and with models that several files can share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};
use crate::job::chunks::{self, Cutting, Earlier, Manifest, WorkFolder};
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::InputGuard;
use crate::job::files::provenance::Provenance;
use crate::job::models::loader::Loader;
use crate::job::options::Options;
use crate::job::render::decoder_source::END;
use crate::job::render::decoder_source::{DecoderSource, FaultLog, Faults};
use crate::job::render::findings;
use crate::job::render::reader::Reader;
use crate::job::render::run::Run;
use crate::job::render::setup::{Setup, set_up, targets};
use crate::job::report::{Event, Observer, Progress, Summary};
use crate::job::runtime::Runtime;
use crate::media::{Target, Video, Writer};
use crate::pipeline::stream::{self, Sink};
use crate::pipeline::{Cancel, Tally, Targets};

pub(crate) struct Session<'a> {
    pub cancel: &'a Cancel,
    pub observer: Observer<'a>,
    runtime: &'a Runtime,
    pub loader: Loader,
    /// What outputs are marked with. A folder's take only a server's mark from it.
    pub provenance: Option<Provenance>,
}

/// One file to convert.
pub(crate) struct Task<'a> {
    pub input: &'a Path,
    pub output: &'a Path,
    pub options: &'a Options,
    pub batched: Option<Batched>,
}

/// What a file of a folder comes with.
pub(crate) struct Batched {
    /// Claimed already, since that is how processes share out the files.
    pub folder: WorkFolder,
    pub destination: Destination,
}

/// One file's way through a session.
struct Conversion<'a> {
    input: &'a Path,
    output: &'a Path,
    options: &'a Options,
    in_batch: bool,
    guard: InputGuard,
    setup: Setup,
    target: Target,
}

/// What was done for one file.
pub(crate) struct Record {
    output: PathBuf,
    target: Target,
    work: Work,
    began: Instant,
    elapsed: Duration,
}

#[derive(Default)]
struct Work {
    tally: Tally,
    /// The frames that earlier runs made.
    resumed: u64,
    faults: Faults,
}

/// Encodes a picture or joins a video's chunks, and publishes the output. That needs no GPU, so a folder goes on to its
/// next file meanwhile.
pub(crate) type Save = Box<dyn FnOnce(&mut Record) -> Result<()> + Send>;

impl Record {
    pub fn saved(mut self, save: Save) -> Result<Self> {
        save(&mut self)?;
        Ok(Self { elapsed: self.began.elapsed(), ..self })
    }

    pub fn conclude(&self, observer: Observer<'_>) -> Summary {
        let Self { output, target, work: Work { tally, resumed, faults }, began, elapsed } = self;
        let summary = Summary { elapsed: *elapsed, ..Summary::new(tally, *resumed, faults, *began) };
        observer(Event::Done { output, summary: &summary, tally, target: Some(target) });
        summary
    }
}

impl<'a> Session<'a> {
    pub fn new(runtime: &'a Runtime, cancel: &'a Cancel, observer: Observer<'a>) -> Self {
        Self { cancel, observer, runtime, loader: Loader::default(), provenance: None }
    }

    /// A new session on the same devices.
    pub fn observed_by<'b>(&'b self, observer: Observer<'b>) -> Session<'b> {
        Session::new(self.runtime, self.cancel, observer)
    }

    /// Probes the input and loads the models, while the devices open.
    pub fn set_up(&mut self, input: &Path, output: Option<&Path>, options: &Options) -> Result<Setup> {
        set_up(input, output, options, &mut self.loader, self.cancel, self.observer)
    }

    pub fn start<'s>(&mut self, setup: &'s Setup, target: Targets) -> Result<Run<'s>> {
        Ok(Run::new(setup, self.runtime.pool()?, target, self.cancel))
    }

    pub fn convert(&mut self, input: &Path, output: &Path, options: &Options) -> Result<Summary> {
        let record = match self.make(Task { input, output, options, batched: None })? {
            (record, Some(save)) => record.saved(save)?,
            (record, None) => record,
        };
        Ok(record.conclude(self.observer))
    }

    /// Does all of a file's work, except what is left to be saved.
    pub fn make(&mut self, Task { input, output, options, batched }: Task<'_>) -> Result<(Record, Option<Save>)> {
        let (began, in_batch) = (Instant::now(), batched.is_some());
        let options = &chunks::as_begun(input, output, options, self.cancel, self.observer);
        let guard = InputGuard::new(input, &options.reading()?, &WorkFolder::memo(output), self.cancel);
        let setup = self.set_up(input, Some(output), options)?;
        let target = setup.spec.target(&setup.input, output, || self.runtime.gpu())?;
        let signature = target.check()?;
        let destination = Destination::new(input, output, target.layout(), options.overwrite)?;
        let Video { seekable, still, .. } = *setup.input.video();
        let can_chunk = seekable && target.can_chunk() && destination.is_some();
        if let Some(option) = options.chunk_option().filter(|_| !can_chunk && !in_batch) {
            bail!(Usage, "{option} cannot act: pipes, Y4M, single pictures and animations are made in one piece");
        }
        findings::report(input, &setup, &target);
        let finished = target.clone();
        let record = |work| Record { output: output.into(), target: finished, work, began, elapsed: began.elapsed() };
        let conversion = Conversion { input, output, options, in_batch, guard, setup, target };

        let Some(destination) = destination else {
            let work = self.in_one_piece(&conversion, output)?;
            return work.faults.early_end().map_or(Ok((record(work), None)), Err);
        };
        let (folder, destination) = match batched {
            Some(batched) => (batched.folder, Destination { numbered: destination.numbered, ..batched.destination }),
            None => {
                (WorkFolder::claim(&destination)?, Destination { provenance: self.provenance.clone(), ..destination })
            }
        };
        if can_chunk && options.chunk_frames != Some(0) {
            let (work, save) = self.in_chunks(conversion, folder, destination, &signature)?;
            return Ok((record(work), save));
        }
        folder.adopt(None, &destination, in_batch)?;
        let draft = folder.draft(&destination)?;
        if !still {
            let work = self.in_one_piece(&conversion, &draft)?;
            folder.deliver(&draft, &destination, work.faults.early_end())?;
            return Ok((record(work), None));
        }
        let mut frames = Vec::new();
        let work = self.in_one_stream(&conversion, |fill| fill(&mut frames))?;
        let (Conversion { target, guard, .. }, ended_early) = (conversion, work.faults.early_end());
        let save = move |_: &mut Record| {
            let mut writer = Writer::create(&target, &draft)?;
            frames.into_iter().try_for_each(|frame| Sink::write(&mut writer, frame))?;
            writer.finish()?;
            guard.check()?;
            folder.deliver(&draft, &destination, ended_early)
        };
        Ok((record(work), Some(Box::new(save))))
    }

    fn in_one_piece(&mut self, conversion: &Conversion<'_>, path: &Path) -> Result<Work> {
        self.in_one_stream(conversion, |fill| {
            let mut writer = Writer::create(&conversion.target, path)?;
            fill(&mut writer)?;
            writer.finish()
        })
    }

    /// `work` is given a function that sends all the frames to a sink.
    fn in_one_stream(
        &mut self,
        conversion: &Conversion<'_>,
        work: impl FnOnce(&dyn Fn(&mut dyn Sink) -> Result<()>) -> Result<()> + Send,
    ) -> Result<Work> {
        let Conversion { input, guard, setup, target, .. } = conversion;
        guard.check()?;
        let (run, log) = (self.start(setup, targets(target))?, FaultLog::default());
        let outcome = run.watch(self.announce(conversion, 0), self.observer, |_| {
            work(&|sink| {
                let reader = Reader::from_first(&setup.input, &setup.timing)?;
                let reader = DecoderSource { reader, guard: guard.clone(), log: log.clone() };
                stream::run(&run.request, run.scheduler(), reader, sink)
            })
        });
        // A changed input explains any other failure.
        guard.check().and(outcome)?;
        let faults = log.take(&(0..END));
        faults.warn_of_damage(input);
        Ok(Work { tally: run.request.meter.read(), resumed: 0, faults })
    }

    fn in_chunks(
        &mut self,
        conversion: Conversion<'_>,
        folder: WorkFolder,
        destination: Destination,
        signature: &str,
    ) -> Result<(Work, Option<Save>)> {
        let Conversion { input, options, in_batch, guard, setup, target, .. } = &conversion;
        folder.check_free(&destination)?;
        let manifest = Manifest::new(input, guard, &destination, setup, target, signature)?;
        if let Earlier::Finished { frames } = folder.adopt(Some(&manifest), &destination, *in_batch)? {
            log::info!("an earlier run had completed the output, and only its work folder was left");
            return Ok((Work { resumed: frames, ..Work::default() }, None));
        }
        folder.save_memo(guard)?;
        let whole_job = chunks::whole_job(&setup.input);
        let finished = folder.finished(&whole_job, self.cancel)?;
        let resumed = finished.iter().map(|chunk| chunk.frames).sum();
        let cutting = Cutting { frames: options.chunk_frames, encoders: options.encoders };
        let run = self.start(setup, targets(target))?;
        let filled = run.watch(self.announce(&conversion, resumed), self.observer, |events| {
            let gaps = chunks::gaps(&whole_job, &finished);
            chunks::fill(&run, target, &folder, gaps, cutting, guard, events)
        });
        // A changed input explains any other failure.
        guard.check().and(filled).map_err(|error| folder.with_advice(error))?;
        (self.observer)(Event::Join);

        let (work, stop) = (Work { tally: run.request.meter.read(), resumed, ..Work::default() }, run.request.stop);
        let Conversion { guard, setup: Setup { input, .. }, target, .. } = conversion;
        let save = move |record: &mut Record| {
            let joined = stop.guard("join", || {
                // The manifest may have been deleted meanwhile.
                folder.describe(&manifest)?;
                let chunks = folder.listed(&whole_job)?;
                folder.join((&input, &guard), (&target, &destination), &chunks, &|| stop.check().is_err())
            });
            record.work.faults = joined.map_err(|error| folder.with_advice(error))?;
            Ok(())
        };
        Ok((work, Some(Box::new(save))))
    }

    fn announce(&self, conversion: &Conversion<'_>, resumed: u64) -> Progress {
        let Conversion { input, output, setup, target, .. } = conversion;
        let progress = Progress { frames: resumed, total_frames: setup.total_frames(), ..Progress::default() };
        let (from, to) = (setup.input.video().format.size, target.format().size);
        log::debug!("encoder: {}", target.describe());
        (self.observer)(Event::Start { input, output, from, to, progress });
        progress
    }
}

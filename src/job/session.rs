//! From one input to one output, on devices and with models that several files can share.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::chunks::{self, Cutting, Earlier, Manifest, Witness, WorkFolder};
use super::destination::Destination;
use super::feed::Reader;
use super::networks::Loader;
use super::options::Options;
use super::report::{Event, Observer, Progress, Summary};
use super::rig::Rig;
use super::run::Run;
use super::spec::{Setup, Spec};
use crate::error::{Error, Result};
use crate::frame::Format;
use crate::media::{Frame, Input, Target, Video, Writer};
use crate::pipeline::lane::{self, Sink};
use crate::pipeline::{Cancel, Tally};

pub(super) struct Session<'a> {
    pub options: &'a Options,
    pub cancel: &'a Cancel,
    pub observer: Observer<'a>,
    rig: Rig,
    loader: Loader,
}

/// One file's way through a session.
struct Conversion<'a> {
    input: &'a Path,
    output: &'a Path,
    setup: Setup,
    target: Target,
}

/// What was done for one file.
pub(super) struct Record {
    output: PathBuf,
    encoder: String,
    tally: Tally,
    resumed: u64,
    began: Instant,
}

/// Encodes and publishes a picture. That takes one core far longer than the picture took the GPU, so a
/// folder does several at once.
pub(super) type Save = Box<dyn FnOnce() -> Result<()> + Send>;

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, cancel: &'a Cancel, observer: Observer<'a>) -> Self {
        Self { options, cancel, observer, rig: Rig::start(&options.gpu), loader: Loader::default() }
    }

    /// Probes the input and loads the models, while the devices open.
    pub fn set_up(&mut self, input: &Path) -> Result<Setup> {
        set_up(input, self.options, &mut self.loader, self.cancel, self.observer)
    }

    pub fn start<'s>(&mut self, setup: &'s Setup, target: Format) -> Result<Run<'s>> {
        Ok(Run::new(setup, self.rig.pool(&setup.networks, setup.spec.precision)?, target, self.cancel))
    }

    pub fn convert(&mut self, input: &Path, output: &Path) -> Result<Summary> {
        let (record, save) = self.make(input, output)?;
        save.map_or(Ok(()), |save| save())?;
        Ok(self.conclude(&record))
    }

    /// Does all of a file's work, except that a single picture is left to be saved.
    pub fn make(&mut self, input: &Path, output: &Path) -> Result<(Record, Option<Save>)> {
        let began = Instant::now();
        let setup = self.set_up(input)?;
        let target = setup.spec.target(&setup.input, output)?;
        let signature = target.check()?;
        let destination = Destination::new(input, output, target.layout(), self.options.overwrite)?;
        let Video { seekable, still, .. } = *setup.input.video();
        let chunked = seekable && target.can_chunk() && self.options.chunk_frames != Some(0);
        let encoder = chunks::encoder_name(&target);
        let record = |tally, resumed| Record { output: output.into(), encoder, tally, resumed, began };
        let conversion = Conversion { input, output, setup, target };

        let Some(destination) = destination else {
            let (tally, ended_early) = self.in_one_piece(&conversion, output)?;
            return ended_early.map_or(Ok((record(tally, 0), None)), Err);
        };
        if chunked {
            let (tally, resumed) = self.in_chunks(&conversion, &destination, &signature)?;
            return Ok((record(tally, resumed), None));
        }
        let folder = WorkFolder::claim(&destination)?;
        folder.adopt(None, &destination)?;
        if !still {
            let (tally, ended_early) = self.in_one_piece(&conversion, &folder.whole())?;
            destination.publish(&folder.whole(), ended_early)?;
            return Ok((record(tally, 0), None));
        }
        let mut frames = Vec::new();
        let (tally, ended_early) = self.in_one_lane(&conversion, |fill| fill(&mut frames))?;
        let target = conversion.target;
        let save = move || {
            let mut writer = Writer::create(&target, &folder.whole())?;
            frames.into_iter().try_for_each(|frame| Sink::write(&mut writer, frame))?;
            writer.finish()?;
            destination.publish(&folder.whole(), ended_early)
        };
        Ok((record(tally, 0), Some(Box::new(save))))
    }

    fn in_one_piece(&mut self, conversion: &Conversion<'_>, path: &Path) -> Result<(Tally, Option<Error>)> {
        self.in_one_lane(conversion, |fill| {
            let mut writer = Writer::create(&conversion.target, path)?;
            fill(&mut writer)?;
            writer.finish()
        })
    }

    /// `work` is given a function that sends all the frames to a sink. The error, if any, is that the
    /// input ended early.
    fn in_one_lane(
        &mut self,
        conversion: &Conversion<'_>,
        work: impl FnOnce(&dyn Fn(&mut dyn Sink) -> Result<()>) -> Result<()> + Send,
    ) -> Result<(Tally, Option<Error>)> {
        let Conversion { input, setup, target, .. } = conversion;
        let run = self.start(setup, target.format())?;
        run.watch(self.announce(conversion, 0), self.observer, |_| {
            work(&|sink| lane::run(&run.order, run.scheduler(), Reader::new(setup.input.decoder()?, &run.faults), sink))
        })?;
        run.faults.warn_of_damage(input);
        Ok((run.order.meter.read(), run.faults.ended_early()))
    }

    /// Also gives the number of frames that earlier runs made.
    fn in_chunks(
        &mut self,
        conversion: &Conversion<'_>,
        destination: &Destination,
        signature: &str,
    ) -> Result<(Tally, u64)> {
        let Conversion { input, setup, target, .. } = conversion;
        let manifest = Manifest::new(input, destination, setup, target, signature)?;
        let witness = Witness::of(input)?;
        let folder = WorkFolder::claim(destination)?;
        if let Earlier::Finished { frames } = folder.adopt(Some(&manifest), destination)? {
            log::info!("an earlier run had completed the output, and only its work folder was left");
            return Ok((Tally::default(), frames));
        }
        let whole_job = chunks::whole_job(&setup.input);
        let finished = folder.finished(&whole_job, self.cancel)?;
        let resumed = finished.iter().map(|chunk| chunk.frames).sum();
        let cutting = Cutting { frames: self.options.chunk_frames, encoders: self.options.encoders };
        let run = self.start(setup, target.format())?;
        let outcome = run.watch(self.announce(conversion, resumed), self.observer, |events| {
            chunks::fill(&run, target, &folder, chunks::gaps(&whole_job, &finished), cutting, &witness, events)?;
            witness.check()?;
            // Nobody listens once the job has been abandoned.
            let _ = events.send(Event::Join);
            folder.join(target, &folder.listed(&whole_job)?, destination, &|| run.order.stop.check().is_err())
        });
        run.faults.warn_of_damage(input);
        outcome.map_err(|error| folder.with_advice(error))?;
        Ok((run.order.meter.read(), resumed))
    }

    fn announce(&self, conversion: &Conversion<'_>, resumed: u64) -> Progress {
        let Conversion { input, output, setup, target, .. } = conversion;
        let progress = Progress { frames: resumed, total_frames: setup.total_frames(), fps: 0.0 };
        let (from, to) = (setup.input.video().format.size, target.format().size);
        log::debug!("encoder: {}", target.describe());
        (self.observer)(Event::Start { input, output, from, to, progress });
        progress
    }

    pub fn conclude(&self, record: &Record) -> Summary {
        let Record { output, encoder, tally, resumed, began } = record;
        let summary = Summary::new(tally, *resumed, *began);
        (self.observer)(Event::Done { output, summary: &summary, tally, encoder });
        summary
    }
}

pub(super) fn set_up(
    path: &Path,
    options: &Options,
    loader: &mut Loader,
    cancel: &Cancel,
    observer: Observer<'_>,
) -> Result<Setup> {
    let input = Input::open(path, &options.reading()?)?;
    let (networks, size) = loader.load(options, input.video().format.size, cancel, observer)?;
    let mut spec = Spec::new(options, size)?;
    if input.video().still && spec.fps.take().is_some() {
        log::warn!("{} is a single picture, so --fps does nothing to it", path.display());
    }
    Setup::new(input, spec, networks)
}

impl Sink for Vec<Frame> {
    fn write(&mut self, frame: Frame) -> Result<()> {
        self.push(frame);
        Ok(())
    }
}

impl Sink for Writer {
    fn write(&mut self, frame: Frame) -> Result<()> {
        Writer::write(self, &frame.pixels, frame.time, frame.duration)
    }
}

//! From one input to one output, on devices and with models that several files can share.

use std::path::Path;
use std::time::Instant;

use super::chunks::{self, Cutting, Earlier, Manifest, WorkFolder};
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
use crate::media::{Frame, Input, Target, Writer};
use crate::pipeline::Cancel;
use crate::pipeline::lane::{self, Sink};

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
    began: Instant,
}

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
        let began = Instant::now();
        let setup = self.set_up(input)?;
        let target = setup.spec.target(&setup.input, output)?;
        target.check()?;
        let destination = Destination::new(input, output, target.layout(), self.options.overwrite)?;
        let chunked = setup.input.video().seekable && target.can_chunk() && self.options.chunk_frames != Some(0);
        let conversion = Conversion { input, output, setup, target, began };
        match destination {
            Some(destination) if chunked => self.in_chunks(&conversion, &destination),
            Some(destination) => {
                let folder = WorkFolder::claim(&destination)?;
                folder.adopt(None, &destination)?;
                let whole = folder.whole();
                self.in_one_piece(&conversion, &whole, |ended_early| destination.publish(&whole, ended_early))
            }
            None => self.in_one_piece(&conversion, output, |ended_early| ended_early.map_or(Ok(()), Err)),
        }
    }

    fn in_one_piece(
        &mut self,
        conversion: &Conversion<'_>,
        path: &Path,
        publish: impl FnOnce(Option<Error>) -> Result<()>,
    ) -> Result<Summary> {
        let Conversion { setup, target, .. } = conversion;
        let run = self.start(setup, target.format())?;
        run.watch(self.announce(conversion, 0), self.observer, |_| {
            let mut writer = Writer::create(target, path)?;
            lane::run(&run.order, run.scheduler(), Reader::new(setup.input.decoder()?, &run.faults), &mut writer)?;
            writer.finish()
        })?;
        run.faults.warn_of_damage(conversion.input);
        publish(run.faults.ended_early())?;
        Ok(self.conclude(conversion, &run, 0))
    }

    fn in_chunks(&mut self, conversion: &Conversion<'_>, destination: &Destination) -> Result<Summary> {
        let Conversion { input, output, setup, target, began } = conversion;
        let manifest = Manifest::new(input, destination, setup, target)?;
        let folder = WorkFolder::claim(destination)?;
        if folder.adopt(Some(&manifest), destination)? == Earlier::Finished {
            log::info!("{} was completed by an earlier run", output.display());
            return Ok(Summary { elapsed: began.elapsed(), ..Summary::default() });
        }
        let whole_job = chunks::whole_job(&setup.input);
        let finished = folder.finished(&whole_job, self.cancel)?;
        let resumed = finished.iter().map(|chunk| chunk.frames).sum();
        let cutting = Cutting { frames: self.options.chunk_frames, encoders: self.options.encoders };
        let run = self.start(setup, target.format())?;
        let outcome = run.watch(self.announce(conversion, resumed), self.observer, |events| {
            chunks::fill(&run, target, &folder, chunks::gaps(&whole_job, &finished), cutting, events)?;
            // Nobody listens once the job has been abandoned.
            let _ = events.send(Event::Join);
            folder.join(target, &folder.listed(&whole_job)?, destination, &|| run.order.stop.check().is_err())
        });
        run.faults.warn_of_damage(input);
        outcome.map_err(|error| folder.with_advice(error))?;
        Ok(self.conclude(conversion, &run, resumed))
    }

    fn announce(&self, conversion: &Conversion<'_>, resumed: u64) -> Progress {
        let Conversion { input, output, setup, target, .. } = conversion;
        let progress = Progress { frames: resumed, total_frames: setup.total_frames(), fps: 0.0 };
        let (from, to) = (setup.input.video().format.size, target.format().size);
        log::debug!("encoder: {}", target.describe());
        (self.observer)(Event::Start { input, output, from, to, progress });
        progress
    }

    fn conclude(&self, conversion: &Conversion<'_>, run: &Run<'_>, resumed: u64) -> Summary {
        let (tally, encoder) = (run.order.meter.read(), chunks::encoder_name(&conversion.target));
        let summary = Summary::new(&tally, resumed, conversion.began);
        (self.observer)(Event::Done { output: conversion.output, summary: &summary, tally: &tally, encoder: &encoder });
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

impl Sink for Writer {
    fn write(&mut self, frame: Frame) -> Result<()> {
        Writer::write(self, &frame.pixels, frame.time, frame.duration)
    }
}

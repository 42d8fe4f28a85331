//! Making the consecutive chunks of one span, with one decoder that never pauses between them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use tempfile::TempPath;

use super::{Span, WorkFolder};
use crate::error::{Result, error};
use crate::job::feed::{FaultLog, Reader};
use crate::job::fingerprint::Witness;
use crate::job::report::Event;
use crate::job::run::{Events, Run};
use crate::job::spec::Setup;
use crate::media::{Frame, Index, Position, Target, Writer};
use crate::pipeline::DEDUP_MEMORY;
use crate::pipeline::lane::{self, Admission, Feed, Sink};

/// With the frames in flight and the encoder's flush, a crash costs about a minute.
const CHUNK_TIME: Duration = Duration::from_secs(45);

/// When a chunk ends and the next begins.
#[derive(Clone, Copy)]
pub(in crate::job) enum Cut {
    Never,
    ByTime,
    /// After this many source frames.
    Every(u64),
}

/// Where to begin decoding so that the frames from `start` on are scheduled as in a whole run.
pub(in crate::job) fn position(setup: &Setup, index: &Index, start: i64) -> Position {
    let video = setup.input.video();
    let memory = if setup.spec.dedup { video.time_base.ticks(DEDUP_MEMORY as f64) + 1 } else { 0 };
    index.position((start - memory).max(video.first_time))
}

/// A span that one lane works through. Another lane can take over its end. Clones share it.
#[derive(Clone)]
pub(in crate::job) struct Stretch {
    start: i64,
    /// The part whose frames have not been scheduled yet.
    rest: Arc<Mutex<Span>>,
}

impl Stretch {
    pub fn new(span: Span) -> Self {
        Self { start: span.start, rest: Arc::new(Mutex::new(span)) }
    }

    pub(super) fn start(&self) -> i64 {
        self.start
    }

    pub(super) fn rest(&self) -> MutexGuard<'_, Span> {
        self.rest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Publishes chunks that cover the stretch. Without a position it decodes from the first frame.
    pub fn make(
        &self,
        run: &Run<'_>,
        position: Option<&Position>,
        (target, folder): (&Target, &WorkFolder),
        witness: &Witness,
        cut: Cut,
        events: &Events,
    ) -> Result<()> {
        let input = &run.setup.input;
        witness.check()?;
        let decoder = match position {
            Some(position) => input.decoder_at(position, &|| run.order.stop.check().is_err())?,
            None => input.decoder()?,
        };
        let log = &FaultLog::default();
        let feed =
            Bounded { reader: Reader { decoder, witness: witness.clone(), log: log.clone() }, stretch: self.clone() };
        thread::scope(|scope| {
            let shop = Shop { run, target, folder, witness, log, events };
            let mut cutter = Cutter { shop, scope, cut, open: shop.open(self.start)?, closing: None };
            lane::run(&run.order, run.scheduler(), feed, &mut cutter)?;
            let end = {
                let mut rest = self.rest();
                rest.start = rest.end;
                rest.end
            };
            shop.close(cutter.open, end)?;
            wait(cutter.closing)
        })
    }
}

struct Bounded {
    reader: Reader,
    stretch: Stretch,
}

impl Feed for Bounded {
    fn read(&mut self) -> Result<Option<Frame>> {
        self.reader.read()
    }

    fn admit(&mut self, time: i64) -> Admission {
        let mut rest = self.stretch.rest();
        if time < self.stretch.start {
            return Admission::Skip;
        }
        rest.start = rest.end.min(time + 1);
        if time < rest.end { Admission::Take } else { Admission::End }
    }
}

/// Opens and closes chunks.
#[derive(Clone, Copy)]
struct Shop<'a> {
    run: &'a Run<'a>,
    target: &'a Target,
    folder: &'a WorkFolder,
    witness: &'a Witness,
    log: &'a FaultLog,
    events: &'a Events,
}

struct OpenChunk {
    writer: Writer,
    path: TempPath,
    start: i64,
    source_frames: u64,
    frames: u64,
    opened: Instant,
}

impl Shop<'_> {
    fn open(self, start: i64) -> Result<OpenChunk> {
        let path = self.folder.temporary()?;
        let writer = Writer::chunk(self.target, &path)?;
        Ok(OpenChunk { writer, path, start, source_frames: 0, frames: 0, opened: Instant::now() })
    }

    fn close(self, chunk: OpenChunk, end: i64) -> Result<()> {
        let OpenChunk { writer, path, start, frames, .. } = chunk;
        writer.finish()?;
        self.witness.check()?;
        self.folder.publish(&path, &(start..end), frames, &self.log.take(&(start..end)))?;
        // Nobody listens once the job has been abandoned.
        let _ = self.events.send(Event::Chunk { start: self.run.setup.input.video().time_base.seconds(start), frames });
        Ok(())
    }
}

struct Cutter<'scope, 'a> {
    shop: Shop<'a>,
    scope: &'scope Scope<'scope, 'a>,
    cut: Cut,
    open: OpenChunk,
    /// The chunk before, whose encoder is flushed while the next one fills.
    closing: Option<ScopedJoinHandle<'scope, Result<()>>>,
}

impl Sink for Cutter<'_, '_> {
    fn next_source(&mut self, time: i64) -> Result<()> {
        let due = match self.cut {
            Cut::Never => false,
            Cut::ByTime => self.open.frames > 0 && self.open.opened.elapsed() >= CHUNK_TIME,
            Cut::Every(frames) => self.open.source_frames >= frames,
        };
        if due {
            wait(self.closing.take())?;
            let shop = self.shop;
            let full = std::mem::replace(&mut self.open, shop.open(time)?);
            self.closing =
                Some(self.scope.spawn(move || shop.run.order.stop.guard("encoder", || shop.close(full, time))));
        }
        self.open.source_frames += 1;
        Ok(())
    }

    fn write(&mut self, frame: Frame) -> Result<()> {
        self.open.frames += 1;
        Sink::write(&mut self.open.writer, frame)
    }
}

fn wait(closing: Option<ScopedJoinHandle<'_, Result<()>>>) -> Result<()> {
    closing.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(error!(Internal, "closing a chunk failed"))))
}

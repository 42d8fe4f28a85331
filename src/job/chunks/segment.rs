//! Making the consecutive chunks of one span, with one decoder that never pauses between them.

use std::sync::Arc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tempfile::TempPath;

use super::folder::WorkFolder;
use crate::error::{Result, error};
use crate::events::inherit;
use crate::frame::Frame;
use crate::job::files::fingerprint::InputGuard;
use crate::job::render::decoder_source::Span;
use crate::job::render::decoder_source::{DecoderSource, FaultLog};
use crate::job::render::reader::Reader;
use crate::job::render::run::{Events, Run};
use crate::job::render::setup::Setup;
use crate::job::report::Event;
use crate::media::{Index, Position, Target, Writer};
use crate::pipeline::stream::{self, Admission, FrameSource, Sink};

/// With the frames in flight and the encoder's flush, a crash costs about a minute.
const CHUNK_TIME: Duration = Duration::from_secs(45);

/// When a chunk ends and the next begins.
#[derive(Clone, Copy)]
pub(crate) enum Cut {
    Never,
    ByTime,
    /// After this many source frames.
    Every(u64),
}

/// Where to begin decoding so that the frames from `start` on are scheduled as in a whole run.
pub(crate) fn position(setup: &Setup, index: &Index, start: i64) -> Position {
    let video = setup.input.video();
    let mut earliest = start;
    if let Some(seconds) = setup.timing.neighbour_seconds() {
        // Counted too, since one frame can last for any time.
        let listed = index.times().partition_point(|&time| time < start - video.time_base.ticks(seconds));
        let time = listed.checked_sub(setup.timing.neighbours.before).map(|place| index.times()[place]);
        earliest = time.unwrap_or(video.first_time);
    }
    let memory = setup.timing.lookbehind_seconds().map_or(0, |seconds| video.time_base.ticks(seconds as f64) + 1);
    index.position((earliest - memory).max(video.first_time))
}

/// A span that one stream works through. Another stream can take over its end. Clones share it.
#[derive(Clone)]
pub(crate) struct Segment {
    start: i64,
    /// The part whose frames have not been scheduled yet.
    rest: Arc<Mutex<Span>>,
}

impl Segment {
    pub fn new(span: Span) -> Self {
        Self { start: span.start, rest: Arc::new(Mutex::new(span)) }
    }

    pub(super) fn start(&self) -> i64 {
        self.start
    }

    pub(super) fn rest(&self) -> MutexGuard<'_, Span> {
        self.rest.lock()
    }

    /// Publishes chunks that cover the segment. Without a position it decodes from the first frame.
    pub fn make(
        &self,
        run: &Run<'_>,
        position: Option<&Position>,
        (target, folder): (&Target, &WorkFolder),
        guard: &InputGuard,
        cut: Cut,
        events: &Events,
    ) -> Result<()> {
        let input = &run.setup.input;
        guard.check()?;
        let decoder = match position {
            Some(position) => input.decoder_at(position, &|| run.request.stop.check().is_err())?,
            None => input.decoder()?,
        };
        let from = position.map_or(input.video().first_time, |position| position.time);
        let reader = Reader::new(input, &run.setup.timing, decoder, from)?;
        let log = &FaultLog::default();
        let source =
            Bounded { reader: DecoderSource { reader, guard: guard.clone(), log: log.clone() }, segment: self.clone() };
        thread::scope(|scope| {
            let files = ChunkFiles { run, target, folder, guard, log, events };
            let mut sink = ChunkSink { files, scope, cut, open: files.open(self.start)?, closing: None };
            stream::run(&run.request, run.scheduler(), source, &mut sink)?;
            let end = {
                let mut rest = self.rest();
                rest.start = rest.end;
                rest.end
            };
            files.close(sink.open, end)?;
            wait(sink.closing)
        })
    }
}

struct Bounded {
    reader: DecoderSource,
    segment: Segment,
}

impl FrameSource for Bounded {
    fn read(&mut self) -> Result<Option<Frame>> {
        self.reader.read()
    }

    fn admit(&mut self, time: i64) -> Admission {
        let mut rest = self.segment.rest();
        if time < self.segment.start {
            return Admission::Skip;
        }
        rest.start = rest.end.min(time + 1);
        if time < rest.end { self.reader.admit(time) } else { Admission::End }
    }
}

/// Opens and closes chunks.
#[derive(Clone, Copy)]
struct ChunkFiles<'a> {
    run: &'a Run<'a>,
    target: &'a Target,
    folder: &'a WorkFolder,
    guard: &'a InputGuard,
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

impl ChunkFiles<'_> {
    fn open(self, start: i64) -> Result<OpenChunk> {
        let path = self.folder.temporary()?;
        let writer = Writer::chunk(self.target, &path)?;
        Ok(OpenChunk { writer, path, start, source_frames: 0, frames: 0, opened: Instant::now() })
    }

    fn close(self, chunk: OpenChunk, end: i64) -> Result<()> {
        let OpenChunk { writer, path, start, frames, .. } = chunk;
        writer.finish()?;
        self.guard.check()?;
        self.folder.publish(&path, &(start..end), frames, &self.log.take(&(start..end)))?;
        // Nobody listens once the job has been abandoned.
        let _ = self.events.send(Event::Chunk { start: self.run.setup.input.video().time_base.seconds(start), frames });
        Ok(())
    }
}

struct ChunkSink<'scope, 'a> {
    files: ChunkFiles<'a>,
    scope: &'scope Scope<'scope, 'a>,
    cut: Cut,
    open: OpenChunk,
    /// The chunk before, whose encoder is flushed while the next one fills.
    closing: Option<ScopedJoinHandle<'scope, Result<()>>>,
}

impl Sink for ChunkSink<'_, '_> {
    fn next_source(&mut self, time: i64) -> Result<()> {
        let due = match self.cut {
            Cut::Never => false,
            Cut::ByTime => self.open.frames > 0 && self.open.opened.elapsed() >= CHUNK_TIME,
            Cut::Every(frames) => self.open.source_frames >= frames,
        };
        if due {
            wait(self.closing.take())?;
            let files = self.files;
            let full = std::mem::replace(&mut self.open, files.open(time)?);
            self.closing = Some(
                self.scope.spawn(inherit(move || files.run.request.stop.guard("encoder", || files.close(full, time)))),
            );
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

//! Running the real pipeline with its frames discarded, for benchmarks.

use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::{Result, ensure, error};
use crate::events::inherit;
use crate::frame::Format;
use crate::frame::Frame;
use crate::job::options::Options;
use crate::job::report::{Observer, Progress};
use crate::job::runtime::Runtime;
use crate::job::session::Session;
use crate::media::{Decoder, Input};
use crate::pipeline::stream::{self, FrameSource, Sink};
use crate::pipeline::{Cancel, Recipe, Tally};

pub(crate) struct Measurement {
    /// Frames, busy times and the time spent running, which leaves start-up out.
    pub tally: Tally,
    /// From the call to the first frame.
    pub first_frame: Duration,
    pub recipe: Recipe,
    /// The kernels and tiles that were used.
    pub engine: String,
}

/// With `source_frames`, the input is cut or looped to that length.
pub(crate) fn measure(
    input: &Path,
    options: &Options,
    source_frames: Option<u64>,
    tune: bool,
    cancel: &Cancel,
) -> Result<Measurement> {
    let began = Instant::now();
    let (runtime, observer): (_, Observer<'_>) = (Runtime::start(&options.gpu), &|_| {});
    let mut session = Session::new(&runtime, cancel, observer);
    let setup = session.set_up(input, None, options)?;
    let source = setup.input.video().format;
    let target = Format { size: setup.spec.size, ..source };
    let decoder = setup.input.decoder()?;
    let looped = Looped { input: setup.input.clone(), decoder, next: None, left: source_frames, offset: 0, end: 0 };
    let mut run = session.start(&setup, crate::pipeline::always(target))?;
    let total_frames = source_frames.map(|frames| setup.output_frames(frames)).or(setup.total_frames());
    // Kernels are tuned only for a job that is known to be long.
    run.request.expected_frames = total_frames.filter(|_| tune);
    let start = Progress { total_frames, ..Progress::default() };
    run.watch(start, observer, |_| stream::run(&run.request, run.scheduler(), looped, &mut Discard))?;

    let (tally, pool) = (run.request.meter.read(), &run.request.pool);
    let first_frame = tally.first_frame.unwrap_or_else(Instant::now) - began;
    let recipe = Recipe { source, target, models: run.request.models() };
    Ok(Measurement { tally, first_frame, recipe, engine: pool.describe().unwrap_or_default() })
}

/// A decoder, and the first frame that it gave.
type Round = (Decoder, Option<Frame>);

struct Looped {
    input: Input,
    decoder: Decoder,
    /// Started ahead: a long video does not stop for a new decoder every few seconds, and nor should this.
    next: Option<JoinHandle<Result<Round>>>,
    left: Option<u64>,
    /// Added to this round's times.
    offset: i64,
    /// When the last frame that was given ends.
    end: i64,
}

impl Looped {
    fn start_round(&self) -> JoinHandle<Result<Round>> {
        let input = self.input.clone();
        thread::spawn(inherit(move || {
            let mut decoder = input.decoder()?;
            decoder.next_frame().map(|first| (decoder, first))
        }))
    }
}

impl FrameSource for Looped {
    fn read(&mut self) -> Result<Option<Frame>> {
        let Some(left) = self.left else { return self.decoder.next_frame() };
        if left == 0 {
            return Ok(None);
        }
        if self.next.is_none() && left > 1 && self.input.video().seekable {
            self.next = Some(self.start_round());
        }
        let mut frame = self.decoder.next_frame()?;
        if frame.is_none() {
            ensure!(self.input.video().seekable, Input, "a pipe cannot be looped; it ended {left} frames short");
            let round = self.next.take().unwrap_or_else(|| self.start_round());
            (self.decoder, frame) = round.join().unwrap_or_else(|_| Err(error!(Internal, "the decoder failed")))?;
            self.offset = self.end - self.input.video().first_time;
        }
        self.left = Some(left - 1);
        let frame = frame.map(|frame| Frame { time: frame.time + self.offset, ..frame });
        Ok(frame.inspect(|frame| self.end = frame.time + frame.duration))
    }
}

impl Drop for Looped {
    fn drop(&mut self) {
        // The round that was not needed may have failed.
        drop(self.next.take().map(JoinHandle::join));
    }
}

struct Discard;

impl Sink for Discard {
    fn write(&mut self, _frame: Frame) -> Result<()> {
        Ok(())
    }
}

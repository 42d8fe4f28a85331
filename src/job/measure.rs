//! Running the real pipeline with its frames discarded, for benchmarks.

use std::path::Path;
use std::time::{Duration, Instant};

use super::options::Options;
use super::report::{Observer, Progress};
use super::session::Session;
use crate::error::{Result, ensure};
use crate::frame::Format;
use crate::gpu::Context;
use crate::media::{Decoder, Frame, Input};
use crate::pipeline::lane::{self, Feed, Sink};
use crate::pipeline::{Cancel, Networks, Tally};

pub(crate) struct Measurement {
    /// Frames, busy times and the time spent running, which leaves start-up out.
    pub tally: Tally,
    /// From the call to the first frame.
    pub first_frame: Duration,
    pub source: Format,
    pub target: Format,
    pub networks: Networks,
    /// Still open, with their kernels compiled.
    pub contexts: Vec<Context>,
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
    observer: Observer<'_>,
) -> Result<Measurement> {
    let began = Instant::now();
    let mut session = Session::new(&options.gpu, cancel, observer);
    let setup = session.set_up(input, None, options)?;
    let source = setup.input.video().format;
    let target = Format { size: setup.spec.size, ..source };
    let decoder = setup.input.decoder()?;
    let feed = Looped { input: setup.input.clone(), decoder, left: source_frames, offset: 0, end: 0 };
    let mut run = session.start(&setup, crate::pipeline::always(target))?;
    let total_frames = source_frames.map(|frames| setup.output_frames(frames)).or(setup.total_frames());
    // Kernels are tuned only for a job that is known to be long.
    run.order.expected_frames = total_frames.filter(|_| tune);
    let start = Progress { total_frames, ..Progress::default() };
    run.watch(start, observer, |_| lane::run(&run.order, run.scheduler(), feed, &mut Discard))?;

    let (tally, pool) = (run.order.meter.read(), &run.order.pool);
    let first_frame = tally.first_frame.unwrap_or_else(Instant::now) - began;
    let (networks, contexts, engine) = (setup.networks.clone(), pool.contexts(), pool.describe().unwrap_or_default());
    Ok(Measurement { tally, first_frame, source, target, networks, contexts, engine })
}

struct Looped {
    input: Input,
    decoder: Decoder,
    left: Option<u64>,
    /// Added to this round's times.
    offset: i64,
    /// Of the last frame given.
    end: i64,
}

impl Feed for Looped {
    fn read(&mut self) -> Result<Option<Frame>> {
        let Some(left) = self.left else { return self.decoder.next_frame() };
        if left == 0 {
            return Ok(None);
        }
        let mut frame = self.decoder.next_frame()?;
        if frame.is_none() {
            ensure!(self.input.video().seekable, Input, "a pipe cannot be looped; it ended {left} frames short");
            self.decoder = self.input.decoder()?;
            self.offset = self.end - self.input.video().first_time;
            frame = self.decoder.next_frame()?;
        }
        self.left = Some(left - 1);
        let frame = frame.map(|frame| Frame { time: frame.time + self.offset, ..frame });
        Ok(frame.inspect(|frame| self.end = frame.time + frame.duration))
    }
}

struct Discard;

impl Sink for Discard {
    fn write(&mut self, _frame: Frame) -> Result<()> {
        Ok(())
    }
}

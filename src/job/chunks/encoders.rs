//! Filling a job's gaps on one stream or, when one encoder cannot use the cores, on several.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::folder::WorkFolder;
use super::segment::{Cut, Segment, position};
use crate::error::Result;
use crate::events::inherit;
use crate::job::files::fingerprint::InputGuard;
use crate::job::render::decoder_source::Span;
use crate::job::render::run::{Events, Run};
use crate::media::{Index, Target};
use crate::pipeline::{Stage, Tally};

/// Each stream has its own encoder, which at 4K can take gigabytes.
const MOST_STREAMS: usize = 4;
/// How long a number of streams is watched before it is judged.
const TRIAL: Duration = Duration::from_secs(4);
/// Splitting a segment costs a seek and a keyframe, which pays only if it has this much work left.
const WORTH_SPLITTING: Duration = Duration::from_secs(10);

/// The user's choices, if any.
#[derive(Clone, Copy)]
pub(crate) struct Cutting {
    /// Source frames in a chunk.
    pub frames: Option<u64>,
    pub encoders: Option<usize>,
}

/// Publishes chunks until none of the gaps is left.
pub(crate) fn fill(
    run: &Run<'_>,
    target: &Target,
    folder: &WorkFolder,
    gaps: Vec<Span>,
    cutting: Cutting,
    guard: &InputGuard,
    events: &Events,
) -> Result<()> {
    let stop = &run.request.stop;
    let cut = cutting.frames.map_or(Cut::ByTime, Cut::Every);
    let mut work = Work { run, gaps: gaps.into(), active: Vec::new(), index: None, unit: cutting.frames.unwrap_or(1) };
    // Hardware encoders leave the cores idle by nature, and allow only a few sessions.
    let in_software = target.encoder_name().starts_with("lib") || !target.encoder_name().contains('_');
    let mut count = EncoderCount::new(cutting.encoders, in_software);
    let (done, finished) = flume::bounded(1);
    thread::scope(|scope| {
        stop.guard("job", || {
            loop {
                while work.active.len() < count.streams
                    && let Some(segment) = work.next(count.least_frames(run))?
                {
                    let from_first = segment.start() == run.setup.input.video().first_time;
                    let from =
                        if from_first { None } else { Some(position(run.setup, work.index()?, segment.start())) };
                    work.active.push(segment.clone());
                    let done = done.clone();
                    scope.spawn(inherit(move || {
                        let make = || segment.make(run, from.as_ref(), (target, folder), guard, cut, events);
                        // A failure is recorded in `stop`.
                        let _ = stop.guard("job", make).and_then(|()| stop.send(&done, segment.start()));
                    }));
                }
                if work.active.is_empty() {
                    return Ok(());
                }
                if let Ok(start) = finished.recv_timeout(Duration::from_millis(50)) {
                    work.active.retain(|segment| segment.start() != start);
                }
                stop.check()?;
                count.review(run, work.active.len());
            }
        })
    })
}

struct Work<'a> {
    run: &'a Run<'a>,
    gaps: VecDeque<Span>,
    active: Vec<Segment>,
    /// Made only when needed: a fresh job on one stream never reads ahead.
    index: Option<Index>,
    /// Segments are split at multiples of this many frames.
    unit: u64,
}

impl Work<'_> {
    fn index(&mut self) -> Result<&Index> {
        let index = match self.index.take() {
            Some(index) => index,
            None => Index::scan(&self.run.setup.input, &|| self.run.request.stop.check().is_err())?,
        };
        Ok(self.index.insert(index))
    }

    /// The next gap or else the later half of the longest segment, if that has enough frames left.
    fn next(&mut self, least_frames: usize) -> Result<Option<Segment>> {
        if let Some(gap) = self.gaps.pop_front() {
            return Ok(Some(Segment::new(gap)));
        }
        let (active, unit) = (self.active.clone(), usize::try_from(self.unit).unwrap_or(usize::MAX));
        if active.is_empty() {
            return Ok(None);
        }
        let times = self.index()?.times();
        let frames = |span: &Span| times.partition_point(|&t| t < span.start)..times.partition_point(|&t| t < span.end);
        let Some(longest) = active.iter().max_by_key(|segment| frames(&segment.rest()).len()) else { return Ok(None) };
        let mut rest = longest.rest();
        let left = frames(&rest);
        let middle = left.start.midpoint(left.end) / unit * unit;
        if left.len() < least_frames || middle <= left.start {
            return Ok(None);
        }
        Ok(Some(Segment::new(times[middle]..std::mem::replace(&mut rest.end, times[middle]))))
    }
}

/// Adds a stream while the GPU waits, cores are idle, and the last stream added has helped.
struct EncoderCount {
    streams: usize,
    fixed: bool,
    growing: bool,
    last_fps: f64,
    trial: Option<Trial>,
}

struct Trial {
    began: Instant,
    cpu: ProcessTime,
    tally: Tally,
}

impl EncoderCount {
    fn new(fixed: Option<usize>, may_grow: bool) -> Self {
        let streams = fixed.unwrap_or(1).max(1);
        Self { streams, fixed: fixed.is_some(), growing: may_grow && fixed.is_none(), last_fps: 0.0, trial: None }
    }

    fn least_frames(&self, run: &Run<'_>) -> usize {
        let tally = run.request.meter.read();
        let source_frames = tally.frames as f64 * 1000.0 / run.setup.output_frames(1000).max(1) as f64;
        let worthwhile = source_frames * WORTH_SPLITTING.as_secs_f64() / tally.stream_time.as_secs_f64().max(1.0);
        (worthwhile as usize).max(if self.fixed { 2 } else { 16 })
    }

    fn review(&mut self, run: &Run<'_>, active: usize) {
        if !self.growing || self.trial.as_ref().is_some_and(|trial| trial.began.elapsed() < TRIAL) {
            return;
        }
        let (Ok(cpu), tally) = (ProcessTime::try_now(), run.request.meter.read()) else { return };
        if tally.frames == 0 || active < self.streams {
            self.trial = None;
            return;
        }
        let Some(trial) = self.trial.replace(Trial { began: Instant::now(), cpu, tally: tally.clone() }) else {
            return;
        };
        let (time, lately) = (trial.began.elapsed().as_secs_f64(), tally.since(&trial.tally));
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let cpu_load = cpu.duration_since(trial.cpu).as_secs_f64() / time / cores as f64;
        self.judge(lately.frames as f64 / time, lately.load(Stage::Gpu), cpu_load);
    }

    fn judge(&mut self, fps: f64, gpu_load: f64, cpu_load: f64) {
        if fps > 1.15 * self.last_fps && gpu_load < 0.7 && cpu_load < 0.65 {
            self.streams += 1;
            self.growing = self.streams < MOST_STREAMS;
            self.last_fps = fps;
            self.trial = None;
            log::debug!("{fps:.1} fps with the cores {:.0}% busy: going to {} streams", 100.0 * cpu_load, self.streams);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_are_added_only_while_they_can_help_and_do() {
        let streams_after = |trials: &[(f64, f64, f64)]| {
            let mut count = EncoderCount::new(None, true);
            trials.iter().for_each(|&(fps, gpu, cpu)| count.judge(fps, gpu, cpu));
            count.streams
        };
        assert_eq!(streams_after(&[(100.0, 0.98, 0.2)]), 1, "the GPU is busy");
        assert_eq!(streams_after(&[(20.0, 0.2, 0.9)]), 1, "the cores are busy");
        assert_eq!(streams_after(&[(20.0, 0.2, 0.2), (21.0, 0.2, 0.2)]), 2, "the second did not help");
        assert_eq!(streams_after(&[(20.0, 0.2, 0.3), (39.0, 0.4, 0.6), (55.0, 0.6, 0.9)]), 3);
    }
}

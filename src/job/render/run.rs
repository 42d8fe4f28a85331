//! Making one input's frames on other threads, while the calling thread reports progress.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use flume::{RecvTimeoutError, Sender};

use super::decoder_source::Faults;
use super::setup::Setup;
use crate::error::{Result, error};
use crate::events::inherit;
use crate::job::report::{Event, Observer, Progress, Summary};
use crate::pipeline::{Cancel, Pool, Request, Scheduler, Tally, Targets, catching};

const TICK: Duration = Duration::from_millis(100);
/// The speed is taken over this many ticks in which frames were finished.
const TICKS_FOR_SPEED: usize = 100;

/// Carries events from a run's threads to the observer.
pub(crate) type Events = Sender<Event<'static>>;

pub(crate) struct Run<'a> {
    pub setup: &'a Setup,
    pub request: Request,
}

impl<'a> Run<'a> {
    pub fn new(setup: &'a Setup, pool: Arc<Pool>, target: Targets, cancel: &Cancel) -> Self {
        let mut request = Request::new(pool, setup.models.clone(), target, cancel);
        request.expected_frames = setup.total_frames();
        Self { setup, request }
    }

    pub fn scheduler(&self) -> Scheduler {
        Scheduler::new(self.setup.timing, Some(self.setup.input.video().first_time))
    }

    /// Does the work on a thread of its own. `start` is the progress before it.
    pub fn watch<T: Send>(
        &self,
        start: Progress,
        observer: Observer<'_>,
        work: impl FnOnce(&Events) -> Result<T> + Send,
    ) -> Result<T> {
        let Request { stop, meter, .. } = &self.request;
        let (events, inbox) = flume::bounded(64);
        let mut speed = SpeedMeter { start, samples: VecDeque::new() };
        thread::scope(|scope| {
            let work = scope.spawn(inherit(move || stop.guard("job", || work(&events))));
            loop {
                let (event, last) = match inbox.recv_timeout(TICK) {
                    Ok(event) => (Some(event), false),
                    Err(ended) => (None, ended == RecvTimeoutError::Disconnected),
                };
                let shown = catching("progress callback", || {
                    observer(Event::Progress(speed.read(&meter.read())));
                    event.into_iter().for_each(observer);
                    Ok(())
                });
                if let Err(error) = shown {
                    stop.fail(error);
                }
                if last {
                    return work.join().unwrap_or_else(|_| Err(error!(Internal, "the job failed while closing")));
                }
            }
        })
    }
}

impl Summary {
    pub(crate) fn new(tally: &Tally, resumed_frames: u64, faults: &Faults, began: Instant) -> Self {
        let frames = resumed_frames + tally.frames;
        Self {
            frames,
            resumed_frames,
            reused_frames: tally.reused,
            elapsed: began.elapsed(),
            damage: faults.damage.clone(),
        }
    }
}

struct SpeedMeter {
    start: Progress,
    /// Recent frame counts, by the time that the run had been running.
    samples: VecDeque<(Duration, u64)>,
}

impl SpeedMeter {
    fn read(&mut self, tally: &Tally) -> Progress {
        if self.samples.is_empty() {
            self.samples.push_back((Duration::ZERO, 0));
        }
        if self.samples.back().is_some_and(|(_, frames)| *frames != tally.frames) {
            self.samples.push_back((tally.running, tally.frames));
        }
        if self.samples.len() > TICKS_FOR_SPEED {
            self.samples.pop_front();
        }
        let ((then, before), (now, after)) = (self.samples[0], self.samples[self.samples.len() - 1]);
        let fps = if now > then { (after - before) as f64 / (now - then).as_secs_f64() } else { 0.0 };
        let frames = self.start.frames + tally.frames;
        Progress {
            frames,
            total_frames: self.start.total_frames.map(|total| total.max(frames)),
            fps,
            compiling: tally.compiling,
        }
    }
}

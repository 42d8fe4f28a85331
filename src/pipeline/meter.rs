//! Counting frames and busy time while a run goes on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A step that frames go through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Decode,
    Gpu,
    Encode,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Decode, Self::Gpu, Self::Encode];
}

/// What a run has done so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// Frames written.
    pub frames: u64,
    /// Those of them that repeat the frame before, and cost nothing.
    pub reused: u64,
    pub cuts: u64,
    /// Whether kernels are being compiled now.
    pub compiling: bool,
    /// When the first frame was written.
    pub first_frame: Option<Instant>,
    /// Time spent decoding and comparing frames.
    pub decode: Duration,
    /// Time that workers spent on items, divided by the number of workers.
    pub render: Duration,
    pub encode: Duration,
    /// Time on the devices' own clocks, summed over all items, where they can measure it.
    pub gpu: Option<Duration>,
    /// Time since the first frame was scheduled, and the same summed over streams that run at once.
    pub running: Duration,
    pub stream_time: Duration,
}

impl Tally {
    /// The share of its time for which a stage was at work, from 0 to 1.
    pub fn load(&self, stage: Stage) -> f64 {
        let (busy, whole) = match stage {
            Stage::Decode => (self.decode, self.stream_time),
            Stage::Gpu => (self.render, self.running),
            Stage::Encode => (self.encode, self.stream_time),
        };
        if whole.is_zero() { 0.0 } else { busy.div_duration_f64(whole).min(1.0) }
    }

    /// The frames and times since an earlier reading.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            frames: self.frames - earlier.frames,
            decode: self.decode - earlier.decode,
            render: self.render - earlier.render,
            encode: self.encode - earlier.encode,
            running: self.running - earlier.running,
            stream_time: self.stream_time - earlier.stream_time,
            ..Self::default()
        }
    }

    /// The stage that the others waited for.
    pub fn pace(&self) -> Stage {
        Stage::ALL.into_iter().max_by(|a, b| self.load(*a).total_cmp(&self.load(*b))).unwrap_or(Stage::Gpu)
    }
}

/// A [`Tally`] that threads share.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Counting>>);

#[derive(Default)]
struct Counting {
    tally: Tally,
    streams: u32,
    /// Up to when the running times are counted.
    counted: Option<Instant>,
}

impl Meter {
    pub fn read(&self) -> Tally {
        self.update(|counting| counting.tally.clone())
    }

    pub(super) fn add(&self, change: impl FnOnce(&mut Tally)) {
        self.update(|counting| change(&mut counting.tally));
    }

    /// Counts a stream as running until the result is dropped.
    pub(super) fn stream(&self) -> RunningStream {
        self.update(|counting| counting.streams += 1);
        RunningStream(self.clone())
    }

    fn update<T>(&self, change: impl FnOnce(&mut Counting) -> T) -> T {
        let counting = &mut *self.0.lock();
        let now = Instant::now();
        let passed = now - counting.counted.replace(now).unwrap_or(now);
        counting.tally.running += passed * counting.streams.min(1);
        counting.tally.stream_time += passed * counting.streams;
        change(counting)
    }
}

pub(super) struct RunningStream(Meter);

impl Drop for RunningStream {
    fn drop(&mut self) {
        self.0.update(|counting| counting.streams -= 1);
    }
}

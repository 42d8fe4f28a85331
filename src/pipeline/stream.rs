//! One stream of frames: decode thread, the pool's workers, and the encoder on the calling thread.
//!
//! Workers finish frames in any order. The decode thread also sends a handle for each frame, in
//! order, straight to the encoder, which waits for them one by one: that is the reordering.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flume::{Receiver, Sender};

use super::dispatch::{Collector, Dispatcher, PendingFrame, Request};
use super::neighbours::Step;
use super::schedule::Scheduler;
use crate::error::{Result, error};
use crate::events;
use crate::frame::Frame;
use crate::media::Writer;

/// Messages between the threads. Most hold no pixels; the dispatcher's capacity bounds those that do.
const MESSAGES: usize = 512;

/// How long a stopped run waits for a read, which on a pipe may never return.
const BLOCKED_READ: Duration = Duration::from_millis(200);

/// Where a stream's frames come from.
pub(crate) trait FrameSource: Send + 'static {
    fn read(&mut self) -> Result<Option<Frame>>;

    /// Asked about each frame read, in order, just before its output is scheduled.
    fn admit(&mut self, _time: i64) -> Admission {
        Admission::Take
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Admission {
    /// It was only read to prepare the scheduler.
    Skip,
    Take,
    /// The first frame of the next chunk: stop.
    End,
}

/// Where a stream's frames go.
pub(crate) trait Sink {
    /// The output of the source frame at this time begins.
    fn next_source(&mut self, _time: i64) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, frame: Frame) -> Result<()>;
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

enum Message {
    Source { time: i64, cut: bool },
    Output(PendingFrame),
    End,
}

/// Runs until the source ends and every frame is written, or until the run stops.
pub(crate) fn run(
    request: &Request,
    scheduler: Scheduler,
    source: impl FrameSource,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (messages, inbox) = flume::bounded(MESSAGES);
    let (written, released) = flume::bounded(MESSAGES);
    let reading = Arc::new(AtomicBool::new(false));
    let mut decoding = DecodeThread {
        request: request.clone(),
        dispatcher: Dispatcher::default(),
        messages,
        released,
        reading: reading.clone(),
        in_flight: 0,
        admission: Admission::Skip,
    };
    // The decode thread's channels close only after the cause of a failure is recorded.
    let decode = move || decoding.request.stop.clone().guard("decoder", || decoding.run(scheduler, source));
    let decoder = thread::Builder::new().name("decode".to_owned()).spawn(events::inherit(decode));
    let decoder = decoder.map_err(|cause| error!(Internal, "cannot start the decoder: {cause}"))?;
    match request.stop.guard("encoder", || collect(request, &inbox, &written, sink)) {
        Ok(()) => decoder.join().unwrap_or_else(|_| Err(error!(Internal, "the decoder failed while closing"))),
        Err(cause) => {
            wait_unless_blocked(&decoder, &reading);
            Err(cause)
        }
    }
}

/// The thread may be inside the GPU's driver, which must not be unloaded under it.
fn wait_unless_blocked<T>(decoder: &JoinHandle<T>, reading: &AtomicBool) {
    let stopped = Instant::now();
    while !(decoder.is_finished() || reading.load(Ordering::Relaxed) && stopped.elapsed() > BLOCKED_READ) {
        thread::sleep(Duration::from_millis(2));
    }
}

fn collect(request: &Request, inbox: &Receiver<Message>, written: &Sender<()>, sink: &mut dyn Sink) -> Result<()> {
    let mut collector = Collector::default();
    let mut running = None;
    loop {
        let message = request.stop.receive(inbox)?;
        match message {
            Message::Source { time, cut } => {
                let began = Instant::now();
                sink.next_source(time)?;
                request.meter.add(|tally| {
                    tally.encode += began.elapsed();
                    tally.cuts += u64::from(cut);
                });
            }
            Message::Output(pending) => {
                // The first frame comes once the engine is compiled, which is not counted as running.
                running.get_or_insert_with(|| request.meter.stream());
                let reused = pending.is_repeat();
                let frame = collector.collect(request, pending)?;
                if !reused {
                    // The decode thread may have finished.
                    let _ = written.try_send(());
                }
                let began = Instant::now();
                sink.write(frame)?;
                request.meter.add(|tally| {
                    let now = Instant::now();
                    tally.encode += now - began;
                    tally.frames += 1;
                    tally.reused += u64::from(reused);
                    tally.first_frame.get_or_insert(now);
                });
            }
            Message::End => return Ok(()),
        }
    }
}

/// The decode thread's state.
struct DecodeThread {
    request: Request,
    dispatcher: Dispatcher,
    messages: Sender<Message>,
    /// One message for each rendered frame that the encoder has taken.
    released: Receiver<()>,
    reading: Arc<AtomicBool>,
    in_flight: usize,
    /// The answer for the source frame whose output is being emitted.
    admission: Admission,
}

impl DecodeThread {
    fn run(&mut self, mut scheduler: Scheduler, mut source: impl FrameSource) -> Result<()> {
        let mut exhausted = false;
        while !exhausted && self.admission != Admission::End {
            self.request.stop.check()?;
            let began = Instant::now();
            self.reading.store(true, Ordering::Relaxed);
            let frame = source.read();
            self.reading.store(false, Ordering::Relaxed);
            // Until the first output frame the stream is not running yet.
            let (counts, mut waited) = (self.dispatcher.has_output(), Duration::ZERO);
            let mut emit = |step| {
                let began = Instant::now();
                self.take(step, &mut source).inspect(|()| waited += began.elapsed())
            };
            match frame? {
                Some(frame) => scheduler.push(frame, &mut emit)?,
                None => {
                    scheduler.finish(&mut emit)?;
                    exhausted = true;
                }
            }
            if counts {
                self.request.meter.add(|tally| tally.decode += began.elapsed().saturating_sub(waited));
            }
        }
        self.request.stop.send(&self.messages, Message::End)
    }

    fn take(&mut self, step: Step, source: &mut impl FrameSource) -> Result<()> {
        if let Step::Source { time, .. } = step
            && self.admission != Admission::End
        {
            self.admission = source.admit(time);
        }
        let message = match step {
            _ if self.admission != Admission::Take => return Ok(()),
            Step::Source { time, cut } => Message::Source { time, cut },
            Step::Output(frame) => {
                if self.dispatcher.must_render(&self.request, &frame) {
                    while self.in_flight
                        >= self.dispatcher.capacity(&self.request, frame.window.format())?.min(MESSAGES)
                    {
                        self.request.stop.receive(&self.released)?;
                        self.in_flight -= 1;
                    }
                    self.in_flight += 1;
                }
                Message::Output(self.dispatcher.dispatch(&self.request, frame)?)
            }
        };
        self.request.stop.send(&self.messages, message)
    }
}

//! One stream of frames: decode thread, the pool's workers, and the encoder on the calling thread.
//!
//! Workers finish frames in any order. The decode thread also sends a ticket for each frame, in
//! order, straight to the encoder, which waits for them one by one: that is the reordering.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flume::{Receiver, Sender};

use super::pool::{Dispatcher, Order, Ticket};
use super::schedule::{Scheduler, Shot, Step};
use crate::error::{Result, error};
use crate::frame::Pixels;
use crate::media::Frame;

/// Messages between the threads. Most hold no pixels; the window bounds those that do.
const MESSAGES: usize = 512;

/// How long a stopped run waits for a read, which on a pipe may never return.
const BLOCKED_READ: Duration = Duration::from_millis(200);

/// Where a lane's frames come from.
pub(crate) trait Feed: Send + 'static {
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
    /// It belongs to someone else, and the lane ends before it.
    End,
}

/// Where a lane's frames go.
pub(crate) trait Sink {
    /// The output of the source frame at this time begins.
    fn next_source(&mut self, _time: i64) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, frame: Frame) -> Result<()>;
}

enum Message {
    Source {
        time: i64,
        cut: bool,
    },
    /// Without a ticket, the frame before is shown again.
    Shot {
        ticket: Option<Ticket>,
        time: i64,
        duration: i64,
    },
    End,
}

/// Runs until the feed ends and every frame is written, or until the run stops.
pub(crate) fn run(order: &Order, scheduler: Scheduler, feed: impl Feed, sink: &mut dyn Sink) -> Result<()> {
    let (messages, inbox) = flume::bounded(MESSAGES);
    let (written, released) = flume::bounded(MESSAGES);
    let reading = Arc::new(AtomicBool::new(false));
    let mut feeder = Feeder {
        order: order.clone(),
        dispatcher: Dispatcher::new(order),
        messages,
        released,
        reading: reading.clone(),
        in_flight: 0,
        admission: Admission::Skip,
        has_output: false,
    };
    // The feeder's channels close only after the cause of a failure is recorded.
    let decode = move || feeder.order.stop.clone().guard("decoder", || feeder.run(scheduler, feed));
    let decoder = thread::Builder::new().name("decode".to_owned()).spawn(decode);
    let decoder = decoder.map_err(|cause| error!(Internal, "cannot start the decoder: {cause}"))?;
    match order.stop.guard("encoder", || collect(order, &inbox, &written, sink)) {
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

fn collect(order: &Order, inbox: &Receiver<Message>, written: &Sender<()>, sink: &mut dyn Sink) -> Result<()> {
    let mut last: Option<Pixels> = None;
    let mut running = None;
    loop {
        let message = order.stop.receive(inbox)?;
        match message {
            Message::Source { time, cut } => {
                let began = Instant::now();
                sink.next_source(time)?;
                order.meter.add(|tally| {
                    tally.encode += began.elapsed();
                    tally.cuts += u64::from(cut);
                });
            }
            Message::Shot { ticket, time, duration } => {
                // The first shot comes once the engine is built, which is no stage's work.
                running.get_or_insert_with(|| order.meter.lane());
                let reused = ticket.is_none();
                if let Some(ticket) = ticket {
                    last = Some(ticket.redeem(order)?);
                    // The decode thread may have finished.
                    let _ = written.try_send(());
                }
                let pixels = last.clone().ok_or_else(|| error!(Internal, "the first frame is a repeat"))?;
                let began = Instant::now();
                sink.write(Frame { pixels, time, duration })?;
                order.meter.add(|tally| {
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
struct Feeder {
    order: Order,
    dispatcher: Dispatcher,
    messages: Sender<Message>,
    /// One message for each ticket that the encoder has redeemed.
    released: Receiver<()>,
    reading: Arc<AtomicBool>,
    in_flight: usize,
    /// Of the source frame whose shots are being emitted.
    admission: Admission,
    has_output: bool,
}

impl Feeder {
    fn run(&mut self, mut scheduler: Scheduler, mut feed: impl Feed) -> Result<()> {
        let mut exhausted = false;
        while !exhausted && self.admission != Admission::End {
            self.order.stop.check()?;
            let began = Instant::now();
            self.reading.store(true, Ordering::Relaxed);
            let frame = feed.read();
            self.reading.store(false, Ordering::Relaxed);
            // Until the first shot the lane is not running yet.
            let (counts, mut waited) = (self.has_output, Duration::ZERO);
            let mut emit = |step| {
                let began = Instant::now();
                self.take(step, &mut feed).inspect(|()| waited += began.elapsed())
            };
            match frame? {
                Some(frame) => scheduler.push(frame, &mut emit)?,
                None => {
                    scheduler.finish(&mut emit)?;
                    exhausted = true;
                }
            }
            if counts {
                self.order.meter.add(|tally| tally.decode += began.elapsed().saturating_sub(waited));
            }
        }
        self.order.stop.send(&self.messages, Message::End)
    }

    fn take(&mut self, step: Step, feed: &mut impl Feed) -> Result<()> {
        if let Step::Source { time, .. } = step
            && self.admission != Admission::End
        {
            self.admission = feed.admit(time);
        }
        let message = match step {
            _ if self.admission != Admission::Take => return Ok(()),
            Step::Source { time, cut } => Message::Source { time, cut },
            Step::Shot(Shot { picture, repeat, time, duration }) => {
                let ticket = if repeat && self.has_output {
                    None
                } else {
                    while self.in_flight >= self.dispatcher.window(&picture)?.min(MESSAGES) {
                        self.order.stop.receive(&self.released)?;
                        self.in_flight -= 1;
                    }
                    self.in_flight += 1;
                    Some(self.dispatcher.submit(picture)?)
                };
                self.has_output = true;
                Message::Shot { ticket, time, duration }
            }
        };
        self.order.stop.send(&self.messages, message)
    }
}

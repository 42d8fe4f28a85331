//! Running and timing one model, within a few seconds however slow the device is.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Region;
use crate::error::Result;
use crate::frame::{Format, Pixels, Size};
use crate::gpu::{Picture, Source};
use crate::pipeline::{self, Cancel, Dispatcher, Meter, Order, Pool, Stop};

/// Source pixels around a crop that is rendered alone, which keep the networks' borders out of it.
const MARGIN: u32 = 32;
/// The longest that a whole frame may be expected to take.
const PATIENCE: Duration = Duration::from_secs(2);
/// Batches of frames double until one takes this long, or is this large.
const STEADY: Duration = Duration::from_millis(200);
const LARGEST_BATCH: u32 = 256;

pub(super) struct Trial {
    /// The crop, in 8-bit RGB.
    pub picture: Pixels,
    pub frame_time: Duration,
    pub extrapolated: bool,
}

/// Tries the crop's surroundings first, and then the whole frame if that looks quick enough.
pub(super) fn run(pool: &Arc<Pool>, frame: &Pixels, crop: Region, to: Size, cancel: &Cancel) -> Result<Trial> {
    let from = frame.format.size;
    let attempt = |part: Region| -> Result<Trial> {
        let target = Format::rgb(part.scaled(from, to).size, 8);
        let (stop, meter) = (Stop::new(cancel), Meter::default());
        let order =
            Order { pool: pool.clone(), target: pipeline::always(target), expected_frames: Some(1), stop, meter };
        let (rendered, time) = timed(&order, &part.cut(frame))?;
        let mut inside = Region { x: crop.x - part.x, y: crop.y - part.y, ..crop }.scaled(from, to);
        // When shrinking, a crop under one pixel wide can round to just outside.
        inside.x = inside.x.min(target.size.width - inside.size.width);
        inside.y = inside.y.min(target.size.height - inside.size.height);
        let frame_time = time.mul_f64(from.pixels() as f64 / part.size.pixels() as f64);
        Ok(Trial { picture: inside.cut(&rendered), frame_time, extrapolated: part.size != from })
    };
    match attempt(crop.with_margin(MARGIN, from))? {
        trial if trial.extrapolated && trial.frame_time < PATIENCE => attempt(Region { x: 0, y: 0, size: from }),
        trial => Ok(trial),
    }
}

/// The result, and the time that each frame takes while all the workers are fed, with upload and readback.
fn timed(order: &Order, pixels: &Pixels) -> Result<(Pixels, Duration)> {
    let picture = || Picture::Frame(Source::new(pixels.clone()));
    let mut dispatcher = Dispatcher::new(order);
    let window = dispatcher.window(&picture())?;
    let began = Instant::now();
    let rendered = dispatcher.submit(picture())?.redeem(order)?;
    // The first frame can include compiling, but past this it is not worth a second one to find out.
    if began.elapsed() > 4 * PATIENCE {
        return Ok((rendered, began.elapsed()));
    }
    let mut batch = 1;
    loop {
        let began = Instant::now();
        let mut in_flight = VecDeque::new();
        for _ in 0..batch {
            in_flight.push_back(dispatcher.submit(picture())?);
            if in_flight.len() >= window {
                in_flight.pop_front().map(|ticket| ticket.redeem(order)).transpose()?;
            }
        }
        in_flight.into_iter().try_for_each(|ticket| ticket.redeem(order).map(drop))?;
        if began.elapsed() >= STEADY || batch == LARGEST_BATCH {
            return Ok((rendered, began.elapsed() / batch));
        }
        batch *= 2;
    }
}

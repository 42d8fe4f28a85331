//! Running and timing one model, within a few seconds however slow the device is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::region::Region;
use crate::error::Result;
use crate::frame::{Format, Pixels, Size};
use crate::pipeline::{Cancel, FrameQueue, Models, OutputFrame, Pool, Request, SourceFrame, Window, always};

/// Source pixels around a crop that is rendered alone, which keep the networks' borders out of it.
const MARGIN: u32 = 32;
/// The longest that a whole frame may be expected to take.
const LONGEST_FRAME: Duration = Duration::from_secs(2);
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
pub(super) fn run(
    pool: &Arc<Pool>,
    models: &Models,
    frame: &Pixels,
    crop: Region,
    to: Size,
    cancel: &Cancel,
) -> Result<Trial> {
    let from = frame.format.size;
    let attempt = |part: Region| -> Result<Trial> {
        let target = Format::rgb(part.scaled(from, to).size, 8);
        let mut request = Request::new(pool.clone(), models.clone(), always(target), cancel);
        request.expected_frames = Some(1);
        let (rendered, time) = timed(FrameQueue::new(request), &part.cut(frame))?;
        let mut inside = Region { x: crop.x - part.x, y: crop.y - part.y, ..crop }.scaled(from, to);
        // When shrinking, a crop under one pixel wide can round to just outside.
        inside.x = inside.x.min(target.size.width - inside.size.width);
        inside.y = inside.y.min(target.size.height - inside.size.height);
        let frame_time = time.mul_f64(from.pixels() as f64 / part.size.pixels() as f64);
        Ok(Trial { picture: inside.cut(&rendered), frame_time, extrapolated: part.size != from })
    };
    match attempt(crop.with_margin(MARGIN, from))? {
        trial if trial.extrapolated && trial.frame_time < LONGEST_FRAME => attempt(Region { x: 0, y: 0, size: from }),
        trial => Ok(trial),
    }
}

/// The result, and the time that each frame takes while all the workers are fed, with upload and readback.
fn timed(mut queue: FrameQueue, pixels: &Pixels) -> Result<(Pixels, Duration)> {
    queue.prepare(pixels.format)?;
    let mut render = |count: u32| -> Result<(Pixels, Duration)> {
        let (began, mut last) = (Instant::now(), pixels.clone());
        for _ in 0..count {
            let window = Window::at(&[SourceFrame::new(pixels.clone())], 0.0);
            queue.push(OutputFrame { window, repeat: false, time: 0, duration: 1 }, &mut drop)?;
        }
        while let Some(frame) = queue.pop()? {
            last = frame.pixels;
        }
        Ok((last, began.elapsed()))
    };
    let (rendered, time) = render(1)?;
    // The first frame can include compiling, but past this it is not worth a second one to find out.
    if time > 4 * LONGEST_FRAME {
        return Ok((rendered, time));
    }
    let mut batch = 1;
    loop {
        let (_, time) = render(batch)?;
        if time >= STEADY || batch == LARGEST_BATCH {
            return Ok((rendered, time / batch));
        }
        batch *= 2;
    }
}

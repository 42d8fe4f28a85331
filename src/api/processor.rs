//! Frames in order.

use std::fmt;
use std::time::Duration;

use crate::error::Result;
use crate::frame::{Plane, PlaneMut};
use crate::job::frames::format::FrameFormat;
use crate::job::frames::ordered::{Frame, InOrder};

/// Upscales and interpolates frames in memory: submit them, receive the results in order, and flush
/// at the end.
///
/// The GPU works on several frames while the caller prepares more. Results are kept until they are
/// received, so call [`try_receive`](Self::try_receive) as you go. After a failure of the GPU, every
/// call gives that error.
pub struct Processor(pub(super) InOrder);

impl Processor {
    /// The output's size, layout and colours.
    pub fn output(&self) -> FrameFormat {
        self.0.setup.output
    }

    /// Takes the next frame: three bytes a pixel, in rows from the top, without padding. It waits only
    /// while the GPU is too far behind, or a shared runtime's memory is full.
    pub fn submit(&mut self, rgb: &[u8]) -> Result<()> {
        self.0.submit_packed(rgb)
    }

    /// The same for a frame in any layout. Timestamps must rise, evenly or not. They count frames, unless the job has a
    /// [time base](crate::FrameJob::with_time_base).
    pub fn submit_planes(&mut self, planes: &[Plane<'_>], timestamp: u64) -> Result<()> {
        self.0.submit(planes, timestamp)
    }

    /// Ends the clip. Interpolation and multi-frame models hold frames back until they know the next; this releases
    /// them. Frames submitted later continue the clock, but are not blended with earlier ones, and at a
    /// constant rate an output time that falls between the two clips may get no frame.
    pub fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    /// Waits for the next result. `None` means that there is none until more is submitted or flushed.
    pub fn receive(&mut self) -> Result<Option<Frame>> {
        self.0.receive_rgb(true)
    }

    /// The next result, if it is finished.
    pub fn try_receive(&mut self) -> Result<Option<Frame>> {
        self.0.receive_rgb(false)
    }

    /// As [`receive`](Self::receive), for any layout: fills `output`, and gives the frame's time.
    pub fn receive_planes(&mut self, output: &mut [PlaneMut<'_>]) -> Result<Option<Duration>> {
        self.0.receive(output, true)
    }

    /// The same, if the next result is finished.
    pub fn try_receive_planes(&mut self, output: &mut [PlaneMut<'_>]) -> Result<Option<Duration>> {
        self.0.receive(output, false)
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Processor").field("output", &self.output()).finish_non_exhaustive()
    }
}

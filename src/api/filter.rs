//! Single frames in any order.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::error::Result;
use crate::frame::{Plane, PlaneMut};
use crate::job::frames::format::FrameFormat;
use crate::job::frames::random::{ENDLESS, RandomAccess};

/// Makes any output frame of a clip, for any number of threads at once. [`FrameJob::filter`](crate::FrameJob::filter)
/// opens one.
///
/// A frame is the one that a [`Processor`](crate::Processor) gives at that place, with the same scene cuts. A call
/// waits for its own frame, so it takes about four threads to keep a GPU busy. The first call compiles the engine.
/// Wrong arguments do no harm, but after a failure of the GPU, every call gives that error.
pub struct Filter(pub(super) RandomAccess);

impl Filter {
    /// The length to give for a clip whose end is not known. It is the longest that there is.
    pub const ENDLESS: u64 = ENDLESS;

    /// The output's size, layout and colours.
    pub fn output(&self) -> FrameFormat {
        self.0.setup.output
    }

    /// The output's frames a second, as numerator and denominator.
    pub fn fps(&self) -> (u32, u32) {
        self.0.fps()
    }

    /// The number of output frames.
    pub fn frames(&self) -> u64 {
        self.0.timeline.frames
    }

    /// How many frames the upscalers read before each frame, and after it.
    pub fn neighbours(&self) -> (usize, usize) {
        let neighbours = self.0.timeline.timing.neighbours;
        (neighbours.before, neighbours.after)
    }

    /// The source frames that [`render`](Self::render) needs for this output frame.
    pub fn sources(&self, frame: u64) -> Result<Range<u64>> {
        self.0.timeline.sources(frame)
    }

    /// The source frame that is shown at this output frame's time.
    pub fn nearest_source(&self, frame: u64) -> Result<u64> {
        self.0.timeline.source_of(frame)
    }

    /// When an output frame is shown; the first is at zero.
    pub fn time(&self, frame: u64) -> Result<Duration> {
        self.0.time(frame)
    }

    /// Fills `output` with an output frame. `sources` has the planes of each of its [`sources`](Self::sources), in order.
    pub fn render(&self, frame: u64, sources: &[&[Plane<'_>]], output: &mut [PlaneMut<'_>]) -> Result<()> {
        self.0.render(frame, sources, output)
    }

    /// Fills `output` with the moment `time`, from 0 to 1, between any two pictures. The options must interpolate. Across
    /// a scene cut, the first picture is held. A network that only finds middles gives the nearest time that it can.
    pub fn between(&self, pair: [&[Plane<'_>]; 2], time: f32, output: &mut [PlaneMut<'_>]) -> Result<()> {
        self.0.between(pair, time, output)
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("output", &self.output()).field("frames", &self.frames()).finish_non_exhaustive()
    }
}

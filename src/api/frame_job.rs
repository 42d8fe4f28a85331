//! Describing work on frames in memory.

use std::fmt;
use std::sync::Arc;

use super::filter::Filter;
use super::host::{Event, Host};
use super::processor::Processor;
use super::runtime::Runtime;
use crate::error::Result;
use crate::job::frames::format::{FrameFormat, Layout};
use crate::job::frames::ordered::InOrder;
use crate::job::frames::random::RandomAccess;
use crate::job::frames::setup::{Clip, Setup};
use crate::job::options::Options;
use crate::job::report::{Cancel, catching};

/// Upscaling or interpolating frames in memory. They come out as the command line would make them.
///
/// It opens as a [`Processor`], for frames in order, or as a [`Filter`], for single frames in any order. Options about
/// files, such as `crop`, `fit` and the encoder's, are ignored.
#[derive(Clone)]
pub struct FrameJob {
    clip: Clip,
    options: Options,
    cancel: Cancel,
    host: Host,
}

impl FrameJob {
    /// For frames at `fps`: a numerator and a denominator, such as `(24000, 1001)`. Nothing is opened yet.
    pub fn new(input: FrameFormat, fps: (u32, u32), options: Options) -> Self {
        let clip = Clip { input, output: input.layout, fps, time_base: None };
        Self { clip, options, cancel: Cancel::new(), host: Host::default() }
    }

    /// Gives the output this layout, instead of the input's.
    #[must_use]
    pub fn with_output(mut self, layout: Layout) -> Self {
        self.clip.output = layout;
        self
    }

    /// Counts a processor's timestamps in this fraction of a second, such as `(1, 1000)`, instead of in frames.
    #[must_use]
    pub fn with_time_base(mut self, seconds: (u32, u32)) -> Self {
        self.clip.time_base = Some(seconds);
        self
    }

    /// Lets this handle end a download, and every call for a frame from then on.
    #[must_use]
    pub fn with_cancel(mut self, cancel: &Cancel) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// Works on this runtime's devices, within its memory, and with the engines that it has compiled.
    #[must_use]
    pub fn with_runtime(mut self, runtime: &Runtime) -> Self {
        self.host.runtime = Some(runtime.clone());
        self
    }

    /// Gives this job's warnings to `handler` instead of the [`log`] crate. Any thread may call it, and it must not
    /// itself use the job's runtime.
    #[must_use]
    pub fn on_warning(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.host.on_warning = Some(Arc::new(handler));
        self
    }

    /// Tells `handler` of downloads, on the thread that opens the job.
    #[must_use]
    pub fn on_event(mut self, handler: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.host.on_event = Some(Arc::new(handler));
        self
    }

    /// Loads the models and opens the devices, for frames in order.
    pub fn processor(&self) -> Result<Processor> {
        self.open(self.clip, |setup| Ok(Processor(InOrder::new(setup))))
    }

    /// Loads the models and opens the devices, for a clip of so many frames at a constant rate. Lone pictures are each
    /// frame 0 of a clip of 1.
    pub fn filter(&self, frames: u64) -> Result<Filter> {
        self.open(Clip { time_base: None, ..self.clip }, |setup| RandomAccess::new(setup, frames).map(Filter))
    }

    fn open<T>(&self, clip: Clip, finish: impl FnOnce(Setup) -> Result<T>) -> Result<T> {
        let Self { options, cancel, host, .. } = self;
        host.scope(&options.gpu, |runtime| {
            catching("setup", || finish(Setup::new(&runtime.0, clip, options, cancel, &|event| host.tell(&event))?))
        })
    }
}

impl Processor {
    /// Loads the models and opens the devices, for packed 8-bit RGB of this size at `fps`: a numerator and a
    /// denominator, such as `(24000, 1001)`. A [`FrameJob`] opens one for any other format.
    pub fn new(width: u32, height: u32, fps: (u32, u32), options: &Options) -> Result<Self> {
        Self::with_runtime(&Runtime::new(&options.gpu), width, height, fps, options)
    }

    /// The same, on this runtime's devices and within its memory.
    pub fn with_runtime(
        runtime: &Runtime,
        width: u32,
        height: u32,
        fps: (u32, u32),
        options: &Options,
    ) -> Result<Self> {
        FrameJob::new(FrameFormat::new(width, height, Layout::RGB8), fps, options.clone())
            .with_runtime(runtime)
            .processor()
    }
}

impl fmt::Debug for FrameJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameJob").field("clip", &self.clip).field("options", &self.options).finish_non_exhaustive()
    }
}

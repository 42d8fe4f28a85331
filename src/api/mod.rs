//! The public library. Whatever is here keeps working in later releases.

mod convert;
mod filter;
mod frame_job;
mod host;
#[cfg(feature = "ffmpeg")]
mod job;
mod lists;
mod options;
mod processor;
mod runtime;

pub use self::convert::{ConvertOptions, convert};
pub use self::filter::Filter;
pub use self::frame_job::FrameJob;
pub use self::host::Event;
#[cfg(feature = "ffmpeg")]
pub use self::job::{Job, leave_ffmpeg_log};
pub use self::lists::{Device, ModelInfo, ModelKind, devices, models};
pub use self::processor::Processor;
pub use self::runtime::Runtime;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::frame::{Plane, PlaneMut};
pub use crate::job::frames::format::{Channels, Colour, FrameFormat, Layout, Sample};
pub use crate::job::frames::ordered::Frame;
pub use crate::job::models::convert::ValueRange;
pub use crate::job::options::{
    Crop, Deinterlace, Devices, FieldOrder, Fit, FrameRate, GpuOptions, Grain, Kernels, Options, OutputColour,
    OutputSize, Precision, Preset,
};
pub use crate::job::report::{Cancel, Progress, Summary};

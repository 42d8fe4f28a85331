//! The public library. Whatever is here keeps working in later releases.

mod job;
mod processor;
mod runtime;

pub use self::job::Job;
pub use self::processor::Processor;
pub use self::runtime::Runtime;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::job::options::{
    Crop, Deinterlace, Devices, FieldOrder, Fit, FrameRate, GpuOptions, Grain, Kernels, Options, OutputColour,
    OutputSize, Precision, Preset,
};
pub use crate::job::report::{Cancel, Progress, Summary};
pub use crate::job::session::frames::Frame;

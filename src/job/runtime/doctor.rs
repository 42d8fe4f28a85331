//! Trying all that a job relies on, for a report of a fault.

use super::devices::DeviceInfo;
use super::diagnosis::why_no_gpu;
use crate::error::Result;
pub(crate) use crate::gpu::FormReport;
use crate::gpu::{self, Context};
use crate::media;
use crate::pipeline::{CpuExecutor, GpuExecutor};

pub(crate) struct Report {
    pub ffmpeg: String,
    /// Its instruction set and threads.
    pub cpu: String,
    pub devices: Vec<DeviceReport>,
    pub why_no_gpu: Option<String>,
    /// Each with the most bits that it encoded.
    pub encoders: Vec<(String, Result<u8>)>,
}

pub(crate) struct DeviceReport {
    pub info: DeviceInfo,
    /// The bytes that jobs would use, and each form of the kernels.
    pub opened: Result<(Option<u64>, Vec<FormReport>)>,
}

pub(crate) fn examine() -> Result<Report> {
    let device = |(number, info)| {
        let opened = Context::open(number).map(|context| (context.budget(), GpuExecutor::try_forms(&context)));
        DeviceReport { info, opened }
    };
    let devices: Vec<_> = gpu::devices().into_iter().enumerate().map(device).collect();
    Ok(Report {
        ffmpeg: media::ffmpeg_version(),
        cpu: CpuExecutor::describe_processor()?,
        why_no_gpu: devices.iter().all(|device| device.info.software).then(|| why_no_gpu(!devices.is_empty())),
        devices,
        encoders: media::try_encoders(),
    })
}

//! Frames as FFmpeg's raw video has them, and passing them through the library.

use std::time::Duration;

use upframe::{Channels, Filter, FrameFormat, FrameJob, Layout, Options, Plane, PlaneMut, Sample};

pub const YUV420: Layout = yuv420(Sample::Bits(8));

pub const fn yuv420(sample: Sample) -> Layout {
    Layout::planar(Channels::Yuv { subsampling: [1, 1] }, sample)
}

pub fn job(format: FrameFormat, options: &str) -> FrameJob {
    FrameJob::new(format, (25, 1), Options::from_json(options).unwrap())
}

pub fn frame_bytes(format: FrameFormat) -> usize {
    (0..format.planes()).map(|plane| format.row_bytes(plane) * format.rows(plane)).sum()
}

/// Planes that follow each other without padding.
pub fn planes(format: FrameFormat, mut frame: &[u8]) -> Vec<Plane<'_>> {
    let plane = |plane| {
        let stride = format.row_bytes(plane);
        Plane { bytes: frame.split_off(..stride * format.rows(plane)).unwrap(), stride }
    };
    (0..format.planes()).map(plane).collect()
}

/// Lends `work` the planes of a new frame.
pub fn filled<T>(format: FrameFormat, work: impl FnOnce(&mut [PlaneMut<'_>]) -> T) -> (Vec<u8>, T) {
    let mut frame = vec![0; frame_bytes(format)];
    let mut rest = &mut frame[..];
    let plane = |plane| {
        let stride = format.row_bytes(plane);
        PlaneMut { bytes: rest.split_off_mut(..stride * format.rows(plane)).unwrap(), stride }
    };
    let outcome = work(&mut Vec::from_iter((0..format.planes()).map(plane)));
    (frame, outcome)
}

/// Every output frame, with its time, from a processor.
pub fn in_order(job: &FrameJob, format: FrameFormat, clip: &[u8], timestamps: &[u64]) -> Vec<(Vec<u8>, Duration)> {
    let mut processor = job.processor().unwrap();
    for (frame, &timestamp) in clip.chunks(frame_bytes(format)).zip(timestamps) {
        processor.submit_planes(&planes(format, frame), timestamp).unwrap();
    }
    processor.flush().unwrap();
    let next = || {
        let (frame, time) = filled(processor.output(), |output| processor.receive_planes(output).unwrap());
        Some((frame, time?))
    };
    std::iter::from_fn(next).collect()
}

pub fn render(filter: &Filter, format: FrameFormat, clip: &[u8], frame: u64) -> Vec<u8> {
    let source = |number| planes(format, clip.chunks(frame_bytes(format)).nth(number as usize).unwrap());
    let sources = Vec::from_iter(filter.sources(frame).unwrap().map(source));
    let sources = Vec::from_iter(sources.iter().map(Vec::as_slice));
    filled(filter.output(), |output| filter.render(frame, &sources, output).unwrap()).0
}

/// The same as [`in_order`], from a filter that four threads ask in a shuffled order.
pub fn at_random(filter: &Filter, format: FrameFormat, clip: &[u8]) -> Vec<(Vec<u8>, Duration)> {
    let mut made = Vec::from_iter((0..filter.frames()).map(|frame| (Vec::new(), filter.time(frame).unwrap())));
    let mut order = Vec::from_iter((0..).zip(&mut made));
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let share = order.len().div_ceil(4);
    std::thread::scope(|scope| {
        for share in order.chunks_mut(share) {
            scope.spawn(|| share.iter_mut().for_each(|(frame, made)| made.0 = render(filter, format, clip, *frame)));
        }
    });
    made
}

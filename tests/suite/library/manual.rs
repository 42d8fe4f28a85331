//! The programs of the manual, word for word: today's, and those of the first release.

use std::panic::{RefUnwindSafe, UnwindSafe};

use upframe::{Frame, Result, Summary};

use super::in_own_process;
use crate::common::Scratch;

#[rustfmt::skip]
fn whole_job() -> Result<Summary> {
    use upframe::{Cancel, FrameRate, Job, Options};

    let mut options = Options::default();
    options.model = Some("animevideov3".into());
    options.fps = Some(FrameRate::Times(2));
    let job = Job::new("in.mkv", "out.mkv", options);
    let summary = job.run(&Cancel::new(), |progress| eprintln!("{} frames", progress.frames))?;
    Ok(summary)
}

#[rustfmt::skip]
fn in_order(frames: Vec<Vec<u8>>, mut show: impl FnMut(Frame)) -> Result<()> {
    use upframe::{Options, Processor};

    let mut processor = Processor::new(1280, 720, (24000, 1001), &Options::default())?;
    for rgb in frames {
        processor.submit(&rgb)?;
        while let Some(frame) = processor.try_receive()? {
            show(frame);
        }
    }
    processor.flush()?;
    while let Some(frame) = processor.receive()? {
        show(frame);
    }
    Ok(())
}

#[rustfmt::skip]
fn in_any_order(clip: &[Vec<u8>]) -> Result<Vec<u8>> {
    use upframe::{Channels, FrameFormat, FrameJob, Layout, Options, Plane, PlaneMut, Sample};

    let format = FrameFormat::new(64, 48, Layout::planar(Channels::Grey, Sample::Bits(8)));
    let filter = FrameJob::new(format, (25, 1), Options::default()).filter(clip.len() as u64)?;

    let sources = filter.sources(7)?.map(|number| [Plane { bytes: &clip[number as usize], stride: 64 }]);
    let sources: Vec<_> = sources.collect();
    let sources: Vec<_> = sources.iter().map(|planes| &planes[..]).collect();
    let stride = filter.output().row_bytes(0);
    let mut frame = vec![0; stride * filter.output().rows(0)];
    filter.render(7, &sources, &mut [PlaneMut { bytes: &mut frame, stride }])?;
    Ok(frame)
}

#[rustfmt::skip]
fn on_a_runtime() -> Result<Summary> {
    use upframe::{GpuOptions, Job, Options, Runtime};

    let mut gpu = GpuOptions::default();
    gpu.vram = Some(2 << 30);
    let runtime = Runtime::new(&gpu);
    let job = Job::new("a.mkv", "a-hd.mkv", Options::default())
        .with_runtime(&runtime)
        .on_warning(|message| eprintln!("a.mkv: {message}"));
    job.run(&upframe::Cancel::new(), |_| {})
}

#[test]
fn every_program_of_either_manual_is_here() {
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let manuals = [include_str!("../../../docs/library.md"), include_str!("../../data/library/first-manual.txt")];
    let blocks = manuals.iter().flat_map(|manual| manual.split("```rust").skip(1));
    let programs = Vec::from_iter(blocks.map(|rest| words(rest.split("```").next().unwrap())));
    assert_eq!(programs.len(), 6);
    for program in programs {
        assert!(words(include_str!("manual.rs")).contains(&program), "{program}");
    }
}

/// A model file in the working folder comes before the catalogue's, so small ones stand in for the two downloads.
#[test]
fn the_programs_for_files_run() {
    let prepare = |scratch: &Scratch| {
        scratch.clip("in.mkv", 2, "-an");
        scratch.clip("a.mkv", 1, "-an");
        scratch.fading_models();
        std::fs::rename(scratch.path("fade.safetensors"), scratch.path("rife-v4.6")).unwrap();
        std::fs::copy("tests/data/models/torch/compact-f16.safetensors", scratch.path("animevideov3")).unwrap();
    };
    let Some((scratch, _)) = in_own_process(prepare) else {
        assert_eq!(whole_job().unwrap().frames, 4);
        assert_eq!(on_a_runtime().unwrap().frames, 1);
        return;
    };
    assert_eq!(scratch.probe("out.mkv", "v", "stream=r_frame_rate"), ["50/1"]);
    assert_eq!(scratch.probe("a-hd.mkv", "v", "stream=width,height"), ["128,96"]);
}

#[test]
fn the_program_for_frames_in_order_runs() {
    let mut shown = Vec::new();
    in_order(vec![vec![100; 1280 * 720 * 3]], |frame| shown.push((frame.width, frame.time.as_millis()))).unwrap();
    assert_eq!(shown, [(2560, 0)]);
}

#[test]
fn the_program_for_frames_in_any_order_runs() {
    let frame = in_any_order(&Vec::from_iter((0..9).map(|number| vec![20 * number; 64 * 48]))).unwrap();
    assert!(frame.len() == 128 * 96 && frame[128 * 48 + 64].abs_diff(140) <= 2);
}

/// It fails by not compiling.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    const fn is_plain_data<T: Send + Sync + Clone + UnwindSafe + RefUnwindSafe>() {}
    is_shareable::<(upframe::Processor, upframe::Filter, upframe::Runtime)>();
    is_plain_data::<(upframe::Job, upframe::FrameJob, upframe::Options, upframe::Error, Frame, Summary)>();
};

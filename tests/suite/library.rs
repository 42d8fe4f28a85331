//! The public interface, and the examples that show it.

#[allow(dead_code, reason = "its main function")]
#[path = "../../examples/frames.rs"]
mod frames_example;
#[allow(dead_code, reason = "its main function")]
#[path = "../../examples/job.rs"]
mod job_example;

use std::time::Duration;

use upframe::{Cancel, ErrorKind, FrameRate, Job, Options, Processor};

use crate::common::Scratch;

#[test]
fn the_job_example_is_cancelled_and_then_finishes() {
    let scratch = Scratch::new();
    scratch.clip("in.mp4", 6, "");
    let upscale = |limit| job_example::upscale(&scratch.path("in.mp4"), &scratch.path("out.mkv"), limit).unwrap();
    assert_eq!(upscale(Duration::ZERO), None);
    assert_eq!(scratch.names(), ["in.mp4"]);
    assert_eq!(upscale(Duration::MAX), Some(6));
    assert_eq!(scratch.probe("out.mkv", "v", "stream=width,height"), ["128,96"]);
}

#[test]
fn two_jobs_run_at_once_and_report_their_progress() {
    let scratch = Scratch::new();
    scratch.clip("in.mkv", 20, "-an");
    let mut options = Options::default();
    (options.model, options.codec) = (Some("lanczos".into()), Some("ffv1".into()));
    std::thread::scope(|scope| {
        for output in ["a.mkv", "b.mkv"] {
            let job = Job::new(scratch.path("in.mkv"), scratch.path(output), options.clone());
            scope.spawn(move || {
                let mut counts = Vec::new();
                assert_eq!(job.run(&Cancel::new(), |progress| counts.push(progress.frames)).unwrap().frames, 20);
                assert!(counts.is_sorted() && (counts.first(), counts.last()) == (Some(&0), Some(&20)), "{counts:?}");
            });
        }
    });
    assert_eq!(scratch.fingerprint("a.mkv"), scratch.fingerprint("b.mkv"));
}

#[test]
fn the_frames_example_gives_its_frames_in_order() {
    let mut number = 0;
    frames_example::animate(&Options::default(), |frame| {
        assert_eq!((frame.width, frame.height, frame.rgb.len()), (96, 64, 96 * 64 * 3));
        assert_eq!(frame.time, Duration::from_millis(40 * number as u64));
        let bar = frame.rgb[32 * 96 * 3..].chunks(3).position(|pixel| pixel[0] > 125 && pixel[2] < 60);
        assert_eq!(bar, Some(4 * number));
        number += 1;
    })
    .unwrap();
    assert_eq!(number, 12);
}

#[test]
fn a_processor_holds_the_last_frame_until_it_is_flushed_and_never_blocks_for_good() {
    let scratch = Scratch::new();
    scratch.fading_models();
    let mut options = Options::default();
    (options.fps, options.interp_model) = (Some(FrameRate::Times(2)), Some(scratch.path("fade.safetensors")));
    options.scene_threshold = Some(100.0);
    let mut processor = Processor::new(4, 2, (10, 1), &options).unwrap();
    let drain = |processor: &mut Processor| {
        std::iter::from_fn(|| processor.receive().unwrap()).map(|frame| frame.rgb[0]).collect::<Vec<_>>()
    };

    assert_eq!(processor.submit(&[0; 5]).unwrap_err().kind(), ErrorKind::Usage);
    // Far more than can be in flight, with nothing received meanwhile.
    (0..=50).for_each(|number| processor.submit(&[2 * number; 24]).unwrap());
    assert_eq!(drain(&mut processor), (0..100).collect::<Vec<_>>());
    processor.flush().unwrap();
    assert_eq!(drain(&mut processor), [100, 100]);

    processor.submit(&[7; 24]).and_then(|()| processor.flush()).unwrap();
    let frame = processor.receive().unwrap().unwrap();
    assert_eq!((frame.rgb[0], frame.time.as_millis()), (7, 5100));
}

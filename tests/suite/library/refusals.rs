//! Wrong formats, planes, numbers and names are errors that say what is wrong, and they do no harm.

use std::fmt::Debug;

use upframe::{Cancel, Channels, ErrorKind, FrameFormat, FrameJob, Layout, Options, Plane, PlaneMut, Result, Sample};

use super::clip::{YUV420, filled, job, planes, yuv420};

const LANCZOS: &str = r#"{"model": "lanczos", "device": "cpu"}"#;

#[track_caller]
fn refused<T: Debug>(outcome: Result<T>, reason: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(reason), "{error:?}");
}

#[test]
fn impossible_formats_are_refused() {
    let format = FrameFormat::new(4, 4, YUV420);
    let open = |change: fn(&mut FrameFormat)| {
        let mut format = format;
        change(&mut format);
        assert!(format.row_bytes(1) <= format.row_bytes(0) && format.rows(1) <= format.rows(0));
        job(format, LANCZOS).filter(1)
    };
    refused(open(|format| format.width = 0), "0x4: a side must be");
    refused(open(|format| format.height = u32::MAX), "a side must be");
    refused(open(|format| format.layout.sample = Sample::Bits(32)), "8 to 16 bits, not 32");
    refused(open(|format| format.layout.packed = true), "YUV cannot be packed");
    refused(open(|format| format.layout.channels = Channels::Yuv { subsampling: [1, 200] }), "not [1, 200]");
    refused(open(|format| format.colour.chroma_location = Some(6)), "from 0 to 5, not 6");
    refused(open(|format| format.pixel_aspect = (1, 0)), "1/0 is no pixel aspect");
    refused(job(format, LANCZOS).with_output(yuv420(Sample::Bits(0))).processor(), "8 to 16 bits, not 0");
    refused(job(format, LANCZOS).with_time_base((0, 1)).processor(), "0/1 is no time base");
    refused(FrameJob::new(format, (25, 0), Options::default()).processor(), "25/0 is no frame rate");
    refused(job(format, LANCZOS).filter(0), "frames, not 0");
    refused(job(format, r#"{"model": "lanczos", "dedup": true}"#).filter(9), "--dedup needs the frames in order");
}

#[test]
fn wrong_options_and_names_are_refused() {
    for (options, reason) in [
        ("[1]", "a JSON object"),
        (r#"{"scael": 2}"#, "did you mean scale?"),
        (r#"{"scale": "big"}"#, "big"),
        (r#"{"scale": [2, 3]}"#, "scale cannot be [2,3]"),
        (r#"{"dedup": 1}"#, "dedup cannot be 1"),
        (r#"{"scale": 2, "size": "4k"}"#, "cannot be used with"),
        (r#"{"strength": 2}"#, "from 0 to 1"),
    ] {
        refused(Options::from_json(options), reason);
    }
    let error = job(FrameFormat::new(4, 4, YUV420), r#"{"model": "lanczso"}"#).filter(1).unwrap_err();
    assert!(error.kind() == ErrorKind::Model && error.to_string().contains("lanczso"), "{error:?}");
}

#[test]
fn a_filter_refuses_wrong_planes_and_goes_on_until_it_is_cancelled() {
    let (format, cancel) = (FrameFormat::new(4, 2, Layout::RGB8), Cancel::new());
    let filter = job(format, LANCZOS).with_cancel(&cancel).filter(3).unwrap();
    let plane = |length: usize, stride| Plane { bytes: &[70; 24][..length], stride };
    let render =
        |frame, sources: &[&[Plane<'_>]]| filled(filter.output(), |output| filter.render(frame, sources, output));
    let whole = [plane(24, 12)];

    refused(render(3, &[&whole]).1, "there is no frame 3");
    refused(render(u64::MAX, &[&whole]).1, "the output has 3 frames");
    refused(render(1, &[]).1, "source frames 1..2, but 0");
    refused(render(0, &[&[whole[0]; 3]]).1, "1 plane(s), not 3");
    refused(render(0, &[&[plane(24, 0)]]).1, "its stride cannot be 0");
    refused(render(0, &[&[plane(23, 12)]]).1, "needs 24 bytes at a stride of 12, but has 23");
    refused(render(0, &[&[plane(24, usize::MAX)]]).1, "but has 24");
    refused(
        filter.render(0, &[&whole], &mut [PlaneMut { bytes: &mut [0; 95], stride: 24 }]),
        "output plane 0 of a 8x4",
    );
    refused(filter.between([&whole, &whole], 0.5, &mut []), "needs an interpolator");
    assert_eq!(render(2, &[&whole]).0, [70; 96]);

    cancel.cancel();
    assert_eq!(render(2, &[&whole]).1.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_processor_refuses_wrong_calls_and_loses_no_frame() {
    let format = FrameFormat::new(2, 2, YUV420);
    let (mut processor, frame) = (job(format, LANCZOS).processor().unwrap(), planes(format, &[128; 6]));
    refused(processor.submit(&[128; 6]), "use submit_planes");
    refused(processor.submit_planes(&frame, u64::MAX), "a timestamp is at most");
    processor.submit_planes(&frame, 5).unwrap();
    refused(processor.submit_planes(&frame, 5), "timestamps must rise");
    refused(processor.receive(), "use receive_planes");
    refused(processor.receive_planes(&mut []), "3 plane(s), not 0");
    let (made, time) = filled(processor.output(), |output| processor.receive_planes(output).unwrap());
    assert_eq!((made, time.unwrap().as_millis()), (vec![128; 24], 200));
}

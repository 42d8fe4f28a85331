//! The public interface, and the examples that show it.

#[allow(dead_code, reason = "its main function")]
#[path = "../../../examples/frames.rs"]
mod frames_example;
#[allow(dead_code, reason = "its main function")]
#[path = "../../../examples/job.rs"]
mod job_example;

mod clip;
mod frames;
mod hosting;
mod layouts;
mod manual;
mod refusals;

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use upframe::{Cancel, ErrorKind, FrameRate, GpuOptions, Job, Options, OutputSize, Processor, Runtime};

use crate::common::{Outcome, Run, Scratch};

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

/// Runs the calling test again in a process of its own, in the scratch folder. `None` in that process.
fn in_own_process(prepare: impl FnOnce(&Scratch)) -> Option<(Scratch, Outcome)> {
    const MARK: &str = "UPFRAME_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        return None;
    }
    let (scratch, test) = (Scratch::new(), std::thread::current());
    prepare(&scratch);
    let mut command = scratch.command(std::env::current_exe().unwrap(), "--exact");
    command.arg(test.name().unwrap()).env(MARK, "1").env("UPFRAME_MODEL_MIRROR", "no mirror");
    let outcome = command.env("XDG_CACHE_HOME", scratch.path("cache")).outcome();
    assert!(outcome.text().contains(" 1 passed"), "{}{}", outcome.text(), outcome.stderr);
    Some((scratch, outcome))
}

fn runtime_with(vram: Option<u64>) -> Runtime {
    let mut gpu = GpuOptions::default();
    (gpu.devices, gpu.vram) = (upframe::Devices::Cpu, vram);
    Runtime::new(&gpu)
}

fn resizing(scale: f64) -> Options {
    let mut options = Options::default();
    (options.model, options.size) = (Some("lanczos".into()), Some(OutputSize::Scale(scale)));
    (options.codec, options.overwrite) = (Some("ffv1".into()), true);
    options
}

#[test]
fn two_jobs_on_one_runtime_share_its_memory_and_get_only_their_own_warnings() {
    let scratch = Scratch::new();
    scratch.clip("whole.mkv", 40, "-an -c:v mpeg4 -g 5");
    for name in ["a", "b"] {
        std::fs::create_dir(scratch.path(name)).unwrap();
        // One warning comes from the calling thread, and one on the damage from a thread of the job's own.
        std::fs::write(scratch.path(format!("{name}/{name}-notes.txt")), "notes").unwrap();
        scratch.ffmpeg(&format!("-i whole.mkv -c copy -bsf:v noise=40 {name}/{name}-film.mkv")).succeeds();
    }
    let run = |runtime: &Runtime, name: &str, scale: f64, start: &Barrier| {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let (kept, mut start) = (warnings.clone(), Some(start));
        let job = Job::new(scratch.path(name), scratch.path(format!("{name}-out")), resizing(scale));
        let job = job.with_runtime(runtime).on_warning(move |text| kept.lock().unwrap().push(text.to_owned()));
        job.run(&Cancel::new(), |_| _ = start.take().map(Barrier::wait)).unwrap();
        warnings.lock().unwrap().clone()
    };
    let alone = runtime_with(None);
    run(&alone, "a", 4.0, &Barrier::new(1));

    // Enough for one job's whole frames, but not for both jobs'.
    let budget = alone.peak_memory() * 3 / 2;
    let (shared, start) = (runtime_with(Some(budget)), Barrier::new(2));
    std::thread::scope(|scope| {
        for (name, other, scale) in [("a", "b", 4.0), ("b", "a", 3.75)] {
            let (run, shared, start) = (&run, &shared, &start);
            scope.spawn(move || {
                let warnings = run(shared, name, scale, start);
                let mentions = |text: String| warnings.iter().any(|warning| warning.contains(&text));
                assert!(mentions(format!("{name}-notes.txt")) && mentions(format!("{name}-film.mkv")), "{warnings:?}");
                assert!(!mentions(format!("{other}-notes")) && !mentions(format!("{other}-film")), "{warnings:?}");
            });
        }
    });
    assert!((1..=budget).contains(&shared.peak_memory()), "{} of {budget}", shared.peak_memory());
    assert_eq!(scratch.probe("b-out/b-film.mkv", "v", "stream=width,height"), ["240,180"]);
}

#[test]
fn processors_on_one_thread_take_turns_at_a_full_budget() {
    let peak_of = |vram, scales: &[f64]| {
        let runtime = runtime_with(vram);
        let new = |&scale| Processor::with_runtime(&runtime, 64, 48, (25, 1), &resizing(scale)).unwrap();
        let mut processors: Vec<_> = scales.iter().map(new).collect();
        for level in [50, 60] {
            processors.iter_mut().for_each(|processor| processor.submit(&[level; 64 * 48 * 3]).unwrap());
        }
        for processor in &mut processors {
            let levels = std::iter::from_fn(|| processor.receive().unwrap()).map(|frame| frame.rgb[0]);
            assert_eq!(levels.collect::<Vec<_>>(), [50, 60]);
        }
        runtime.peak_memory()
    };
    let budget = peak_of(None, &[4.0]) * 9 / 8;
    assert!(peak_of(None, &[4.0, 3.75]) > budget);
    assert!(peak_of(Some(budget), &[4.0, 3.75]) <= budget);

    let mut options = resizing(2.0);
    options.gpu.vram = Some(1 << 30);
    let refused = Processor::with_runtime(&runtime_with(None), 8, 8, (25, 1), &options);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Usage);
}

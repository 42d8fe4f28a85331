//! The threads, on a real engine, with workers that are slowed, fail or lose their device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::stream::{self, FrameSource, Sink};
use super::workers::Hook;
use super::*;
use crate::error::{ErrorKind, Result, bail, ensure};
use crate::frame::{Format, Frame, Pixels, Rational, Size};
use crate::gpu::{Context, Settings};

const SOURCE: Size = Size::new(24, 16);
const TARGET: Size = Size::new(48, 32);
const FRAMES: i64 = 24;

impl<F: FnMut() -> Result<Option<Frame>> + Send + 'static> FrameSource for F {
    fn read(&mut self) -> Result<Option<Frame>> {
        self()
    }
}

impl<F: FnMut(Frame) -> Result<()>> Sink for F {
    fn write(&mut self, frame: Frame) -> Result<()> {
        self(frame)
    }
}

/// Red tells the frame's number; green and blue are noise.
fn frame(number: i64, size: Size) -> Frame {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut noise = || (0..size.pixels()).map(|_| random.u8(..)).collect();
    let planes = vec![vec![number as u8; size.pixels() as usize], noise(), noise()];
    Frame { pixels: Pixels::from_planes(Format::rgb(size, 8), planes), time: number, duration: 1 }
}

/// Calls `before` with each frame's number.
fn clip(frames: i64, mut before: impl FnMut(i64) -> Result<()> + Send + 'static) -> impl FrameSource {
    let mut numbers = 0..frames;
    move || numbers.next().map(|number| before(number).map(|()| frame(number, SOURCE))).transpose()
}

fn open(count: usize) -> Vec<Context> {
    (0..count).map(|_| Context::open(0).unwrap()).collect()
}

fn executor(contexts: Vec<Context>, workers: usize) -> Box<dyn Executor> {
    Box::new(GpuExecutor { contexts, settings: Settings { workers: Some(workers), ..Settings::default() } })
}

fn pool(contexts: Vec<Context>, workers: usize, hook: Option<Hook>) -> Arc<Pool> {
    let mut pool = Pool::new(executor(contexts, workers), Box::new(move || Ok(executor(open(1), workers))), None);
    pool.hook = hook;
    Arc::new(pool)
}

fn run(pool: &Arc<Pool>, cancel: &Cancel, source: impl FrameSource, sink: &mut dyn Sink) -> Result<()> {
    let request = Request::new(pool.clone(), Models::default(), always(Format::rgb(TARGET, 8)), cancel);
    stream::run(&request, scheduler(), source, sink)
}

fn scheduler() -> Scheduler {
    let clock = Clock::new(Rational::new(1, 25), Rational::new(25, 1), None).unwrap();
    Scheduler::new(Timing::plain(clock, Neighbours::default()), None)
}

/// The bytes of all frames, which must come in order.
fn output(pool: &Arc<Pool>, source: impl FrameSource) -> Result<Vec<u8>> {
    let (mut bytes, mut count) = (Vec::new(), 0);
    run(pool, &Cancel::new(), source, &mut |frame: Frame| {
        assert_eq!(
            (frame.time, frame.pixels.plane(0).bytes[0], frame.pixels.format.size),
            (count, count as u8, TARGET)
        );
        count += 1;
        (0..3).for_each(|plane| bytes.extend(frame.pixels.rows(plane).flatten()));
        Ok(())
    })?;
    assert_eq!(count, FRAMES);
    Ok(bytes)
}

fn plain_output(pool: &Arc<Pool>) -> Result<Vec<u8>> {
    output(pool, clip(FRAMES, |_| Ok(())))
}

/// A hook that calls `action` for the nth item that any worker takes.
fn at_item(n: usize, action: impl Fn() -> Result<()> + Send + Sync + 'static) -> Option<Hook> {
    let items = AtomicUsize::new(0);
    Some(Arc::new(move |_| if items.fetch_add(1, SeqCst) == n { action() } else { Ok(()) }))
}

fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(5));
    }
    panic!("waited for a minute");
}

#[test]
fn frames_are_the_same_and_in_order_however_the_workers_fare() {
    let contexts = open(1);
    let expected = plain_output(&pool(contexts.clone(), 1, None)).unwrap();
    for workers in [2, 8] {
        let slow_first: Hook = Arc::new(|worker| {
            thread::sleep(Duration::from_millis(if worker == 0 { 40 } else { 0 }));
            Ok(())
        });
        assert!(plain_output(&pool(contexts.clone(), workers, Some(slow_first))).unwrap() == expected, "{workers}");
    }
}

#[test]
fn batches_give_the_same_frames_to_streams_that_share_them_and_after_a_lost_device() {
    let network =
        NamedModel { name: "network".into(), model: Arc::new(crate::plan::tests::graphs::compact(2, 8, SOURCE)) };
    let output = |pool: &Arc<Pool>, expected_frames| {
        let models = Models { stages: vec![network.clone()], ..Models::default() };
        let mut request = Request::new(pool.clone(), models, always(Format::rgb(TARGET, 8)), &Cancel::new());
        request.expected_frames = expected_frames;
        let mut frames: Vec<Frame> = Vec::new();
        stream::run(&request, scheduler(), clip(FRAMES, |_| Ok(())), &mut frames).unwrap();
        assert_eq!(pool.describe().unwrap().contains("at a time"), expected_frames.is_none());
        frames.iter().map(|frame| crate::plan::tests::all_samples(&frame.pixels)).collect::<Vec<_>>()
    };
    let contexts = open(1);
    let expected = output(&pool(contexts.clone(), 1, None), Some(1));
    // Frames gather in the queue while a worker waits.
    let slow: Hook = Arc::new(|_| {
        thread::sleep(Duration::from_millis(3));
        Ok(())
    });
    let shared = pool(contexts.clone(), 2, Some(slow));
    thread::scope(|scope| [0; 2].map(|_| drop(scope.spawn(|| assert!(output(&shared, None) == expected)))));
    let doomed = contexts[0].clone();
    let lose = at_item(11, move || {
        doomed.lose();
        Ok(())
    });
    assert!(output(&pool(contexts, 2, lose), None) == expected);
}

#[test]
fn the_meter_says_that_kernels_are_compiling_only_while_they_are() {
    use super::executor::{Engine, Hardware, Recipe, Stopped};
    struct Watched(Box<dyn Executor>, meter::Meter);
    impl Executor for Watched {
        fn compile(&self, recipe: &Recipe, bytes: Option<u64>, frames: Option<u64>) -> Result<Box<dyn Engine>> {
            ensure!(self.1.read().compiling, Internal, "the meter does not say so");
            self.0.compile(recipe, bytes, frames)
        }
        fn hardware(&self, recipe: &Recipe) -> Result<Hardware> {
            self.0.hardware(recipe)
        }
        fn profile(&self, _: &Recipe, _: bool, _: Stopped<'_>) -> Result<Option<crate::plan::profile::Profile>> {
            Ok(None)
        }
    }
    let meter = meter::Meter::default();
    let pool = Pool::new(Box::new(Watched(executor(open(1), 1), meter.clone())), Box::new(|| unreachable!()), None);
    let mut request = Request::new(Arc::new(pool), Models::default(), always(Format::rgb(TARGET, 8)), &Cancel::new());
    request.meter = meter.clone();
    let mut states = Vec::new();
    let mut sink = |_| {
        states.push(meter.read().compiling);
        Ok(())
    };
    stream::run(&request, scheduler(), clip(2, |_| Ok(())), &mut sink).unwrap();
    assert_eq!(states, [false; 2]);
}

#[test]
fn a_fast_device_goes_on_while_a_slow_one_holds_a_frame() {
    let taken = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let counts = taken.clone();
    // The first device does a frame only for every five that the second does.
    let unequal: Hook = Arc::new(move |worker| {
        let own = counts[worker].fetch_add(1, SeqCst) + 1;
        let all_taken = || counts[0].load(SeqCst) + counts[1].load(SeqCst) == FRAMES as usize;
        wait_until(|| {
            if worker == 0 { counts[1].load(SeqCst) >= 5 * own || all_taken() } else { counts[0].load(SeqCst) > 0 }
        });
        Ok(())
    });
    let frames = plain_output(&pool(open(2), 1, Some(unequal))).unwrap();
    assert!((1..=5).contains(&taken[0].load(SeqCst)), "{taken:?}");
    assert!(frames == plain_output(&pool(open(1), 1, None)).unwrap());
}

#[test]
fn streams_run_at_once_on_one_pool_one_device_or_two() {
    let contexts = open(1);
    let shared = pool(contexts.clone(), 2, None);
    let expected = plain_output(&shared).unwrap();
    let pools = [shared.clone(), shared, pool(contexts, 2, None), pool(open(1), 2, None)];
    thread::scope(|scope| {
        for pool in &pools {
            scope.spawn(|| assert!(plain_output(pool).unwrap() == expected));
        }
    });
}

#[test]
fn a_stalled_worker_stops_the_decoder_at_its_capacity() {
    let read = Arc::new(AtomicUsize::new(0));
    let (seen, counted) = (read.clone(), read.clone());
    let stall = at_item(0, move || {
        wait_until(|| seen.load(SeqCst) > 16);
        thread::sleep(Duration::from_millis(200));
        bail!(Gpu, "read {}", seen.load(SeqCst))
    });
    let source = clip(1000, move |_| Ok(_ = counted.fetch_add(1, SeqCst)));
    // Eight frames for each worker, and one that waits for room. Either worker's first frame can be the one that stalls.
    let error = output(&pool(open(1), 2, stall), source).unwrap_err().to_string();
    assert!(["read 17", "read 18"].contains(&error.as_str()), "{error}");
}

#[test]
fn a_failure_or_panic_in_any_stage_is_the_error_reported() {
    fn fault(panics: bool) -> Result<()> {
        assert!(!panics, "the cause");
        bail!(Output, "the cause")
    }
    let contexts = open(1);
    for (panics, kind) in [(false, ErrorKind::Output), (true, ErrorKind::Internal)] {
        for stage in Stage::ALL {
            let fails =
                move |here: Stage, number: i64| if here == stage && number == 5 { fault(panics) } else { Ok(()) };
            let pool = pool(contexts.clone(), 2, at_item(5, move || fails(Stage::Gpu, 5)));
            let source = clip(i64::MAX, move |number| fails(Stage::Decode, number));
            let error =
                run(&pool, &Cancel::new(), source, &mut |frame: Frame| fails(Stage::Encode, frame.time)).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains("the cause"), "{stage:?}: {error}");
        }
    }
}

#[test]
fn cancelling_does_not_wait_for_a_read_that_never_returns() {
    let (_open_pipe, silence) = flume::bounded::<()>(0);
    let source = clip(FRAMES, move |number| Ok(_ = (number == 3).then(|| silence.recv())));
    let cancel = Cancel::new();
    let mut sink = |frame: Frame| Ok(_ = (frame.time == 2).then(|| cancel.cancel()));
    assert_eq!(run(&pool(open(1), 2, None), &cancel, source, &mut sink).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_change_of_size_gets_a_new_engine() {
    let mut frames = (0..FRAMES).map(|number| frame(number, if number / 8 == 1 { Size::new(30, 20) } else { SOURCE }));
    let pool = pool(open(1), 2, None);
    let (changing, steady) = (output(&pool, move || Ok(frames.next())).unwrap(), plain_output(&pool).unwrap());
    let third = steady.len() / 3;
    assert!(changing[..third] == steady[..third] && changing[2 * third..] == steady[2 * third..]);
}

#[test]
fn a_lost_device_costs_no_frame() {
    let contexts = open(1);
    let expected = plain_output(&pool(contexts.clone(), 2, None)).unwrap();
    let doomed = contexts[0].clone();
    let lose = at_item(7, move || {
        doomed.lose();
        Ok(())
    });
    assert!(plain_output(&pool(contexts, 2, lose)).unwrap() == expected);
}

#[test]
fn a_device_that_is_always_lost_is_given_up() {
    let always: Hook = Arc::new(|_| bail!(DeviceLost, "the device was lost"));
    let opened = Arc::new(AtomicUsize::new(0));
    let count = opened.clone();
    let reopen = Box::new(move || {
        ensure!(count.fetch_add(1, SeqCst) != 1, Gpu, "not back yet");
        Ok(executor(open(1), 2))
    });
    let mut pool = Pool::new(executor(open(1), 2), reopen, None);
    pool.hook = Some(always);
    let error = plain_output(&Arc::new(pool)).unwrap_err();
    assert!(error.kind() == ErrorKind::DeviceLost && error.to_string().contains("gave up after 3"), "{error}");
    assert_eq!(opened.load(SeqCst), 3);
}

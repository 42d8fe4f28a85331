//! Running a job's own pipeline on a few frames.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Result};
use crate::frame::Frame;
use crate::job::options::Options;
use crate::job::render::reader::Reader;
use crate::job::render::setup::{Setup, targets};
use crate::job::report::Progress;
use crate::job::session::Session;
use crate::media::{Target, Writer};
use crate::pipeline::stream::{self, Admission, FrameSource, Sink};

/// How far before the time that is asked for a frame is looked for. The sound can outlast the video.
const STEPS_BACK: [f64; 7] = [0.0, 0.05, 0.1, 0.25, 1.0, 4.0, 16.0];

/// Opens the input at so many seconds or, if no frame comes after that, a little earlier.
pub(super) fn open_at(
    session: &mut Session<'_>,
    input: &Path,
    name: &Path,
    options: &Options,
    at: f64,
) -> Result<Setup> {
    let mut open = |back: f64| {
        let start = Duration::try_from_secs_f64(at - back).ok().filter(|start| !start.is_zero());
        session.set_up(input, Some(name), &Options { start, duration: None, ..options.clone() })
    };
    let mut opened = open(0.0);
    for pair in STEPS_BACK.windows(2).take_while(|pair| pair[0] < at) {
        if opened.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Usage | ErrorKind::Input)) {
            opened = open(pair[1]).or(opened);
        }
    }
    opened
}

/// The other streams would run on past an excerpt's end.
pub(super) fn video_only(mut options: Options) -> Options {
    (options.audio, options.audio_codec, options.subtitles) = Default::default();
    Options { no_audio: true, no_subtitles: true, ..options }
}

/// What an excerpt took, from when its first frame was ready, and so without compiling.
pub(super) struct Written {
    pub frames: u64,
    pub elapsed: Duration,
}

/// Writes the output of the first so many source frames to `path`.
pub(super) fn write(
    session: &mut Session<'_>,
    setup: &Setup,
    target: &Target,
    count: u64,
    path: &Path,
) -> Result<Written> {
    let run = session.start(setup, targets(target))?;
    run.watch(Progress::default(), &|_| {}, |_| {
        let mut sink = Timed { writer: Writer::create(target, path)?, frames: 0, began: None };
        let source = Limited { reader: Reader::from_first(&setup.input, &setup.timing)?, left: count };
        stream::run(&run.request, run.scheduler(), source, &mut sink)?;
        sink.writer.finish()?;
        Ok(Written { frames: sink.frames, elapsed: sink.began.map(|began| began.elapsed()).unwrap_or_default() })
    })
}

struct Limited {
    reader: Reader,
    left: u64,
}

impl FrameSource for Limited {
    fn read(&mut self) -> Result<Option<Frame>> {
        self.reader.read()
    }

    fn admit(&mut self, time: i64) -> Admission {
        let admission = self.reader.admit(time);
        match admission {
            Admission::Take if self.left == 0 => return Admission::End,
            Admission::Take => self.left -= 1,
            Admission::Skip | Admission::End => {}
        }
        admission
    }
}

struct Timed {
    writer: Writer,
    frames: u64,
    began: Option<Instant>,
}

impl Sink for Timed {
    fn write(&mut self, frame: Frame) -> Result<()> {
        self.began.get_or_insert_with(Instant::now);
        self.frames += 1;
        Sink::write(&mut self.writer, frame)
    }
}

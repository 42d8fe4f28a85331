//! Deinterlacing, and undoing pulldown.
//!
//! What becomes of a frame depends only on the few around it, so decoding can begin anywhere.

use std::collections::VecDeque;

use crate::frame::{Format, Pixels, Rational};
use crate::media::av::{self, Graph};
use crate::media::{Deinterlace, planes};

/// The frames in a cycle of 3:2 pulldown, of which one is a repeat.
pub const CYCLE: usize = 5;
/// How many frames before one can change what becomes of it.
pub const CONTEXT: usize = 3;

/// A block that differs by less than this from the frame before may be the same picture, encoded again.
const NOISE: u64 = 2 * (BLOCK * BLOCK) as u64;
const BLOCK: usize = 32;

/// How many cycles with movement in them did and did not have a repeated frame.
#[derive(Clone, Copy, Default)]
pub struct Cadence {
    pub with_repeat: u64,
    pub without: u64,
    /// Those with no repeat whose movement is so slight that it may be noise.
    pub doubtful: u64,
    /// How many of the latest had none.
    pub run_without: u64,
}

impl Cadence {
    /// Takes how much each frame of a cycle differs from the one before.
    fn note(&mut self, mut changes: [u64; CYCLE]) {
        changes.sort_unstable();
        // The largest may be a cut.
        let (least, usual) = (changes[0], changes[CYCLE - 2]);
        if least < usual / 3 {
            (self.with_repeat, self.run_without) = (self.with_repeat + 1, 0);
        } else if least > NOISE {
            (self.without, self.run_without) = (self.without + 1, self.run_without + 1);
        } else if least > 0 {
            self.doubtful += 1;
        }
    }
}

/// A decoded frame with its time, before or after deinterlacing.
#[derive(Clone)]
pub struct TimedFrame {
    pub pixels: Pixels,
    pub span: Span,
    /// If it is marked as interlaced, whether the top field comes first.
    pub top_field_first: Option<bool>,
    /// The width of a pixel over its height.
    pub aspect: Rational,
}

/// When a frame is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub time: i64,
    pub duration: i64,
    /// A flag has the player repeat a field: the frames are stored without the pulldown.
    pub repeats_field: bool,
}

/// Takes frames as they are stored and gives progressive ones.
pub struct Deinterlacer {
    mode: Deinterlace,
    filter: Option<Filter>,
    /// The last frame that went past while there was no filter.
    previous: Option<TimedFrame>,
    cycle: Vec<TimedFrame>,
    /// The last frame of the cycle before.
    before_cycle: Option<Pixels>,
    ready: VecDeque<TimedFrame>,
    pub cadence: Cadence,
}

/// Filters that give one frame for each, a little later.
struct Filter {
    graph: Graph,
    format: Format,
    sent: i64,
    /// The frames inside; `None` for one that is there only as context.
    inside: VecDeque<Option<TimedFrame>>,
}

impl Deinterlacer {
    pub fn new(mode: Deinterlace) -> Self {
        Self {
            mode,
            filter: None,
            previous: None,
            cycle: Vec::new(),
            before_cycle: None,
            ready: VecDeque::new(),
            cadence: Cadence::default(),
        }
    }

    pub fn push(&mut self, frame: TimedFrame) -> av::Result<()> {
        let format = frame.pixels.format;
        if self.filter.as_ref().is_some_and(|filter| filter.format != format) {
            self.flush_filter()?;
        }
        if self.filter.is_none() && self.applies_to(&frame) {
            let mut filter = Filter::new(&frame, self.mode)?;
            if let Some(previous) = self.previous.take().filter(|previous| previous.pixels.format == format) {
                filter.send(&previous, None)?;
            }
            self.filter = Some(filter);
        }
        let Some(filter) = &mut self.filter else {
            self.previous = (self.mode == Deinterlace::Auto).then(|| frame.clone());
            self.emit(frame);
            return Ok(());
        };
        filter.send(&frame, Some(frame.clone()))?;
        self.collect()
    }

    /// There are no more frames.
    pub fn finish(&mut self) -> av::Result<()> {
        self.flush_filter()?;
        self.ready.extend(self.cycle.drain(..));
        Ok(())
    }

    pub fn pop(&mut self) -> Option<TimedFrame> {
        self.ready.pop_front()
    }

    fn applies_to(&self, frame: &TimedFrame) -> bool {
        let size = frame.pixels.format.size;
        let wanted = match self.mode {
            Deinterlace::Auto => frame.top_field_first.is_some(),
            Deinterlace::On | Deinterlace::Ivtc => true,
            Deinterlace::Off => false,
        };
        // The filters refuse frames with too few lines to work on.
        wanted && size.width.min(size.height) >= 16
    }

    fn flush_filter(&mut self) -> av::Result<()> {
        if let Some(filter) = &mut self.filter {
            filter.graph.send(None)?;
            self.collect()?;
        }
        match self.filter.take() {
            Some(filter) if !filter.inside.is_empty() => Err(av::Fault::new("the deinterlacer lost a frame")),
            _ => Ok(()),
        }
    }

    fn collect(&mut self) -> av::Result<()> {
        while let Some(filter) = &mut self.filter
            && let Some(filtered) = filter.graph.receive()?
        {
            let Some(mut frame) = filter.inside.pop_front().flatten() else { continue };
            if self.applies_to(&frame) {
                frame.pixels = planes::unpack(filtered, frame.pixels.format)?;
            }
            self.emit(frame);
        }
        Ok(())
    }

    fn emit(&mut self, frame: TimedFrame) {
        if self.mode != Deinterlace::Ivtc {
            return self.ready.push_back(frame);
        }
        self.cycle.push(frame);
        if self.cycle.len() < CYCLE {
            return;
        }
        let spans = film_spans(&self.cycle.iter().map(|frame| frame.span).collect::<Vec<_>>());
        let before = self.before_cycle.replace(self.cycle[CYCLE - 1].pixels.clone());
        if spans.len() < CYCLE {
            let earlier =
                |index: usize| index.checked_sub(1).map(|index| &self.cycle[index].pixels).or(before.as_ref());
            let changes: [u64; CYCLE] = std::array::from_fn(|index| {
                earlier(index).map_or(u64::MAX, |earlier| change(earlier, &self.cycle[index].pixels))
            });
            if before.is_some() {
                self.cadence.note(changes);
            }
            self.cycle.remove((0..CYCLE).min_by_key(|&index| changes[index]).unwrap_or(0));
        } else {
            self.cadence.with_repeat += 1;
        }
        self.ready.extend(self.cycle.drain(..).zip(spans).map(|(frame, span)| TimedFrame { span, ..frame }));
    }
}

impl Filter {
    fn new(first: &TimedFrame, mode: Deinterlace) -> av::Result<Self> {
        let format = first.pixels.format;
        let layout = planes::plain_format(format)?;
        let chain = match mode {
            Deinterlace::Ivtc if format.depth > 8 => return Err(av::Fault::new("ivtc works only on 8-bit video")),
            // What is still combed once the fields are matched was never film.
            Deinterlace::Ivtc => "fieldmatch=combmatch=full,yadif=mode=send_frame:deint=interlaced",
            _ => "bwdif=mode=send_frame",
        };
        let graph = Graph::video(&planes::pack(&first.pixels, layout)?, &format!("{chain},format={layout}"))?;
        Ok(Self { graph, format, sent: 0, inside: VecDeque::new() })
    }

    fn send(&mut self, shown: &TimedFrame, keep: Option<TimedFrame>) -> av::Result<()> {
        let mut frame = planes::pack(&shown.pixels, planes::plain_format(self.format)?)?;
        frame.mark_interlaced(shown.top_field_first.unwrap_or(true));
        frame.set_pts(self.sent);
        self.sent += 1;
        self.inside.push_back(keep);
        self.graph.send(Some(frame))
    }
}

/// When the film's frames in one cycle are shown. Each cycle keeps its start, so nothing drifts.
pub fn film_spans(cycle: &[Span]) -> Vec<Span> {
    if cycle.len() < CYCLE || cycle.iter().any(|span| span.repeats_field) {
        return cycle.to_vec();
    }
    // From the frames' times alone, which a cycle's last duration may disagree with.
    let (first, last) = (cycle[0], cycle[CYCLE - 1]);
    let at = |index: i64| first.time + ((last.time - first.time) * 5 * index + 8) / 16;
    (0..4).map(|index| Span { time: at(index), duration: at(index + 1) - at(index), ..first }).collect()
}

/// How much the most changed block of the first plane differs, so that a small movement counts.
fn change(before: &Pixels, after: &Pixels) -> u64 {
    if before.format != after.format {
        return u64::MAX;
    }
    let across = before.format.row_bytes(0).div_ceil(BLOCK);
    let mut blocks = vec![0; across * before.rows(0).len().div_ceil(BLOCK)];
    for (y, (before, after)) in before.rows(0).zip(after.rows(0)).enumerate() {
        for (block, (before, after)) in
            blocks[y / BLOCK * across..].iter_mut().zip(before.chunks(BLOCK).zip(after.chunks(BLOCK)))
        {
            *block += before.iter().zip(after).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
        }
    }
    blocks.into_iter().max().unwrap_or(0).into()
}

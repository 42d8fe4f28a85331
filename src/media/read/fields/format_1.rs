//! Deinterlacing as jobs in format 1 of the work folder began it, so that they can finish: by the frames' flags, with
//! one frame for each, and pulldown undone by dropping one frame in five.

use std::collections::VecDeque;

use crate::frame::{Format, Pixels, Rational};
use crate::media::av::{self, Graph};
use crate::media::read::source::Source;
use crate::media::read::timed_frame::{Span, TimedFrame};
use crate::media::{Deinterlace, planes};

/// The frames in a cycle of 3:2 pulldown, of which one is a repeat.
pub const CYCLE: usize = 5;
/// How many frames before one can change what becomes of it.
pub const CONTEXT: usize = 3;

const BLOCK: usize = 32;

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
        Self { mode, filter: None, previous: None, cycle: Vec::new(), before_cycle: None, ready: VecDeque::new() }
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
            self.cycle.remove((0..CYCLE).min_by_key(|&index| changes[index]).unwrap_or(0));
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

/// `repeats_fields` says whether one of the first frames had the player repeat a field.
pub fn frame_rate(source: &Source, repeats_fields: bool) -> Rational {
    let rate = source.frame_rate;
    let is_film = source.options.deinterlace == Deinterlace::Ivtc || repeats_fields && rate.value() > 29.0;
    let already_film = repeats_fields && rate.value() < 25.0;
    if is_film && !already_film { Rational::new(rate.num * 4, rate.den * 5) } else { rate }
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

//! The user's own FFmpeg filters.

use std::collections::VecDeque;

use super::source::Source;
use super::timed_frame::{Span, TimedFrame};
use crate::error::{Error, Result, error};
use crate::frame::{Format, Rational};
use crate::media::av::{self, ColourTags, Fault, Graph, Pace};
use crate::media::{colour, filter_names, planes};

/// For primaries and transfers alike.
const UNSPECIFIED: i64 = 2;

/// Takes frames and gives frames, with any change of their size, aspect and times. Their pixel format stays.
pub struct Filter {
    description: String,
    pace: Pace,
    /// The source's time that the filters see as zero.
    zero: i64,
    /// With the format that it was built for.
    graph: Option<(Graph, Format)>,
    ready: VecDeque<TimedFrame>,
    last: Option<i64>,
    /// The input's primaries and transfer, which the output is tagged with.
    tags: ColourTags,
}

impl Filter {
    /// For frames that come at this rate.
    pub fn new(source: &Source, frame_rate: Rational) -> Option<Self> {
        let pace = Pace { time_base: source.time_base, frame_rate, aspect: Rational::new(1, 1) };
        let tags = source.video().parameters.colour_tags();
        let description = source.options.filter.clone()?;
        Some(Self { description, pace, zero: source.zero, graph: None, ready: VecDeque::new(), last: None, tags })
    }

    /// The rate of what it gives, once it has had a frame.
    pub fn frame_rate(&self) -> Rational {
        self.graph.as_ref().and_then(|(graph, _)| graph.frame_rate()).unwrap_or(self.pace.frame_rate)
    }

    /// `None` ends the frames.
    pub fn push(&mut self, frame: Option<TimedFrame>) -> Result<()> {
        filter_names::check_if_confined(&self.description)?;
        self.send(frame).map_err(|fault| self.fault(fault))
    }

    pub fn pop(&mut self) -> Option<TimedFrame> {
        self.ready.pop_front()
    }

    fn fault(&self, fault: Fault) -> Error {
        error!(Usage, "--filter {}: {fault}", self.description)
    }

    fn send(&mut self, frame: Option<TimedFrame>) -> av::Result<()> {
        let format = frame.as_ref().map(|frame| frame.pixels.format);
        if let Some((graph, _)) = self.graph.as_mut().filter(|(_, built_for)| Some(*built_for) != format) {
            graph.send(None)?;
            self.collect()?;
            self.graph.take_if(|_| format.is_some());
        }
        let Some(TimedFrame { pixels, span, aspect, .. }) = frame else { return Ok(()) };
        let (format, layout) = (pixels.format, planes::plain_format(pixels.format)?);
        let mut packed = planes::pack(&pixels, layout)?;
        packed.set_pts(span.time - self.zero);
        packed.set_pixel_aspect(aspect.into());
        let ColourTags { primaries, transfer, .. } = self.tags;
        packed.set_colour_tags(ColourTags { primaries, transfer, ..colour::tags(format) });
        let (graph, _) = match &mut self.graph {
            Some(built) => built,
            None => {
                let pace = Pace { aspect, ..self.pace };
                // This converts back, if a filter has needed another format.
                let ending = format!("{},format={layout}", colour::scale_to(format));
                self.graph.insert((Graph::timed(&packed, pace, self.description.as_bytes(), &ending)?, format))
            }
        };
        graph.send(Some(packed))?;
        self.collect()
    }

    fn collect(&mut self) -> av::Result<()> {
        let (rate, time_base) = (self.frame_rate(), self.pace.time_base);
        while let Some((graph, format)) = &mut self.graph
            && let Some(frame) = graph.receive()?
        {
            let (made, own) = (frame.colour_tags(), self.tags);
            let is_new = |made: i64, own: i64| made != own && made != UNSPECIFIED;
            if is_new(made.primaries.0.into(), own.primaries.0.into())
                || is_new(made.transfer.0.into(), own.transfer.0.into())
            {
                return Err(Fault::new(
                    "it changes the primaries or the transfer; use --colour bt709 or --tonemap for that",
                ));
            }
            let duration = rate.inverse().rescale(1, time_base).max(1);
            let own = av::timestamp(frame.pts).map(|pts| self.zero + graph.time_base().rescale(pts, time_base));
            let time = own.or(self.last.map(|last| last + duration)).unwrap_or(self.zero);
            let time = *self.last.insert(self.last.map_or(time, |last| time.max(last + 1)));
            let aspect = av::rational(frame.sample_aspect_ratio).unwrap_or(Rational::new(1, 1));
            let format = Format { size: frame.size(), ..*format };
            let (pixels, span) = (planes::unpack(frame, format)?, Span { time, duration, repeats_field: false });
            self.ready.push_back(TimedFrame { pixels, span, top_field_first: None, aspect });
        }
        Ok(())
    }
}

//! Chains of FFmpeg's filters.

use std::ffi::c_int;
use std::ptr;

use super::frame::Frame;
use super::sys;
use super::{Fault, Result, c_string, call, owner, rational, receive};
use crate::frame::Rational;

owner!(Filters, sys::AVFilterGraph, sys::avfilter_graph_free);

/// What a graph is told of its pictures beside their format.
#[derive(Clone, Copy)]
pub struct Pace {
    pub time_base: Rational,
    pub frame_rate: Rational,
    pub aspect: Rational,
}

/// Filters with one input and one output. Only [`Graph::timed`] takes a user's text.
pub struct Graph {
    _filters: Filters,
    source: *mut sys::AVFilterContext,
    sink: *mut sys::AVFilterContext,
    /// The width, height and format of the pictures that it takes, or `None` for sound. FFmpeg checks only sound.
    picture: Option<[c_int; 3]>,
}

// SAFETY: both pointers are into the graph that moves with them.
unsafe impl Send for Graph {}

impl Graph {
    /// For pictures like this one, whose timestamps count frames.
    pub fn video(like: &Frame, chain: &str) -> Result<Self> {
        let source =
            format!("video_size={}:pix_fmt={}:time_base=1/25:pixel_aspect=1/1", like.size(), like.pixel_format()?);
        let graph = Self::new(&format!("buffer@in={source},{chain},buffersink@out"), ["buffer@in", "buffersink@out"])?;
        Ok(Self { picture: picture(like), ..graph })
    }

    /// For pictures like this one. `filters` is parsed apart from the rest, so it may be any graph with one open
    /// input and one open output. `ending` is a chain that follows it.
    pub fn timed(
        like: &Frame,
        Pace { time_base, frame_rate, aspect }: Pace,
        filters: &[u8],
        ending: &str,
    ) -> Result<Self> {
        let (size, format, tags) = (like.size(), like.pixel_format()?, like.colour_tags());
        let colours = if cfg!(ffmpeg_7_1) {
            format!(":colorspace={}:range={}", tags.space.0, tags.range.0)
        } else {
            String::new()
        };
        let ends = format!(
            "buffer@in=video_size={size}:pix_fmt={format}:time_base={time_base}:frame_rate={frame_rate}:\
             pixel_aspect={aspect}{colours};null@after,{ending},buffersink@out"
        );
        let graph = Self::build(["buffer@in", "buffersink@out"], |graph| {
            let ([after], [source]) = parse(graph, ends.as_bytes())?;
            let ([first], [last]) = parse(graph, filters)?;
            // SAFETY: free pads of the graph's own filters.
            let link = |from: Pad, to: Pad| call(|| unsafe { sys::avfilter_link(from.0, from.1, to.0, to.1) });
            link(source, first).and_then(|_| link(last, after)).map(drop)
        })?;
        Ok(Self { picture: picture(like), ..graph })
    }

    pub fn has_filter(name: &str) -> bool {
        // SAFETY: it gives null or a static description.
        !unsafe { sys::avfilter_get_by_name(c_string(name).as_ptr()) }.is_null()
    }

    /// That of the frames that it gives.
    pub fn time_base(&self) -> Rational {
        // SAFETY: the graph's own sink.
        rational(unsafe { sys::av_buffersink_get_time_base(self.sink) }).unwrap_or(Rational::MICROSECOND)
    }

    pub fn frame_rate(&self) -> Option<Rational> {
        // SAFETY: likewise.
        rational(unsafe { sys::av_buffersink_get_frame_rate(self.sink) })
    }

    /// For sound as `source` describes it. It comes out `samples` at a time, unless that is zero.
    pub fn audio(source: &str, chain: &str, samples: c_int) -> Result<Self> {
        let graph =
            Self::new(&format!("abuffer@in={source},{chain},abuffersink@out"), ["abuffer@in", "abuffersink@out"])?;
        if samples > 0 {
            // SAFETY: the graph's own sink.
            unsafe { sys::av_buffersink_set_frame_size(graph.sink, samples as u32) };
        }
        Ok(graph)
    }

    fn new(description: &str, ends: [&str; 2]) -> Result<Self> {
        Self::build(ends, |graph| parse::<0>(graph, description.as_bytes()).map(drop))
    }

    fn build(ends: [&str; 2], fill: impl FnOnce(&Filters) -> Result<()>) -> Result<Self> {
        // SAFETY: the graph owns its filters, and configuring it fails if a link is open.
        unsafe {
            let filters = Filters::own(sys::avfilter_graph_alloc());
            fill(&filters)?;
            call(|| sys::avfilter_graph_config(filters.raw(), ptr::null_mut()))?;
            let [source, sink] =
                ends.map(|name| sys::avfilter_graph_get_filter(filters.raw(), c_string(name).as_ptr()));
            if source.is_null() || sink.is_null() {
                return Err(Fault::new("the filters have no input or output"));
            }
            Ok(Self { _filters: filters, source, sink, picture: None })
        }
    }

    /// `None` ends the input.
    pub fn send(&mut self, frame: Option<Frame>) -> Result<()> {
        if frame.as_ref().is_some_and(|frame| picture(frame) != self.picture) {
            return Err(Fault::new("a frame is not in the filters' format"));
        }
        let frame = frame.as_ref().map_or(ptr::null_mut(), Frame::raw);
        // SAFETY: the graph's own source, which takes the frame's contents.
        call(|| unsafe { sys::av_buffersrc_add_frame(self.source, frame) }).map(drop)
    }

    pub fn receive(&mut self) -> Result<Option<Frame>> {
        // SAFETY: the graph's own sink, and an empty frame.
        receive(Frame::empty(), |frame| unsafe { sys::av_buffersink_get_frame(self.sink, frame.raw()) })
    }

    /// Runs filters that give one frame for each, at once.
    pub fn apply(&mut self, frame: Frame) -> Result<Frame> {
        self.send(Some(frame))?;
        self.receive()?.ok_or_else(|| Fault::new("a filter gave no frame"))
    }
}

/// A filter, and the number of one of its inputs or outputs.
type Pad = (*mut sys::AVFilterContext, u32);

/// Adds filters to a graph, and gives the inputs and outputs that they leave open. A failure empties the graph.
fn parse<const OPEN: usize>(graph: &Filters, description: &[u8]) -> Result<([Pad; OPEN], [Pad; OPEN])> {
    let (description, mut lists) = (c_string(description), [ptr::null_mut(); 2]);
    // SAFETY: it fills both lists, which are freed once they are read. The filters in them are the graph's.
    let [inputs, outputs] = unsafe {
        let [inputs, outputs] = &mut lists;
        call(|| sys::avfilter_graph_parse2(graph.raw(), description.as_ptr(), inputs, outputs))?;
        lists.map(|mut list| {
            let entries = std::iter::successors(list.as_ref(), |entry| entry.next.as_ref());
            let pads: Vec<Pad> = entries.map(|entry| (entry.filter_ctx, entry.pad_idx as u32)).collect();
            sys::avfilter_inout_free(&mut list);
            pads.try_into().ok()
        })
    };
    inputs.zip(outputs).ok_or_else(|| Fault::new("the filters must have one input and one output"))
}

fn picture(frame: &Frame) -> Option<[c_int; 3]> {
    (frame.nb_samples == 0).then_some([frame.width, frame.height, frame.format])
}

//! Chains of FFmpeg's filters.

use std::ffi::c_int;
use std::ptr;

use super::frame::Frame;
use super::sys;
use super::{Fault, Result, c_string, call, owner, receive};

owner!(Filters, sys::AVFilterGraph, sys::avfilter_graph_free);

/// Filters with one input and one output. Descriptions are the program's own, never a user's text.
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
        let (description, none) = (c_string(description), ptr::null_mut());
        // SAFETY: the graph owns its filters, and the description leaves no link open.
        unsafe {
            let filters = Filters::own(sys::avfilter_graph_alloc());
            call(|| sys::avfilter_graph_parse_ptr(filters.raw(), description.as_ptr(), none, none, none.cast()))?;
            call(|| sys::avfilter_graph_config(filters.raw(), none.cast()))?;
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

fn picture(frame: &Frame) -> Option<[c_int; 3]> {
    (frame.nb_samples == 0).then_some([frame.width, frame.height, frame.format])
}

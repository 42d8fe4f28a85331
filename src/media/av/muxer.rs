//! Writing containers.

use std::ffi::c_int;
use std::ptr;

use super::packet::Packet;
use super::stream::{Chapter, Stream, Tags};
use super::sys::{self, AV_CODEC_ID_WRAPPED_AVFRAME, AVCodecID, AVMEDIA_TYPE_VIDEO};
use super::{Dictionary, Fault, Result, c_string, call, owner, rational, slice, text};
use crate::frame::Rational;

/// A container that FFmpeg can write.
#[derive(Clone, Copy)]
pub struct MuxerKind(&'static sys::AVOutputFormat);

// SAFETY: descriptions are constants.
unsafe impl Send for MuxerKind {}
unsafe impl Sync for MuxerKind {}

impl MuxerKind {
    pub fn named(name: &str) -> Option<Self> {
        // SAFETY: it gives null or a static description.
        unsafe { sys::av_guess_format(c_string(name).as_ptr(), ptr::null(), ptr::null()).as_ref().map(Self) }
    }

    /// The container for an extension, and its usual video codec.
    pub fn for_extension(extension: &str) -> Option<(Self, AVCodecID)> {
        let name = c_string(format!("output.{extension}"));
        // SAFETY: it gives null or a static description.
        unsafe {
            let kind = sys::av_guess_format(ptr::null(), name.as_ptr(), ptr::null()).as_ref()?;
            let video = AVMEDIA_TYPE_VIDEO;
            Some((Self(kind), sys::av_guess_codec(kind, ptr::null(), name.as_ptr(), ptr::null(), video)))
        }
    }

    pub fn name(self) -> String {
        // SAFETY: a static string.
        unsafe { text(self.0.name) }
    }

    /// Whether it has this `AVFMT_` flag.
    pub fn has(self, flag: c_int) -> bool {
        self.0.flags & flag != 0
    }

    pub fn usual_audio_codec(self) -> AVCodecID {
        self.0.audio_codec
    }

    /// Whether a four-character code means this codec here.
    pub fn reads_tag_as(self, tag: u32, codec: AVCodecID) -> bool {
        // SAFETY: the description's own table.
        !self.0.codec_tag.is_null() && unsafe { sys::av_codec_get_id(self.0.codec_tag, tag) } == codec
    }
}

owner!(Context, sys::AVFormatContext, free);

unsafe fn free(context: &mut *mut sys::AVFormatContext) {
    // SAFETY: its output has been closed.
    unsafe { sys::avformat_free_context(*context) }
}

/// A muxer's context with its open output.
struct Output {
    context: Context,
    in_memory: bool,
}

impl Output {
    fn close(&mut self) -> c_int {
        // SAFETY: closed once, in the way that it was opened; both ways take null.
        unsafe {
            let mut io = std::mem::replace(&mut (*self.context.raw()).pb, ptr::null_mut());
            if !self.in_memory {
                return sys::avio_closep(&mut io);
            }
            let mut bytes = ptr::null_mut();
            sys::avio_close_dyn_buf(io, &mut bytes);
            sys::av_free(bytes.cast());
            0
        }
    }

    /// Sets one of the container's own options, if it has it.
    fn set(&mut self, name: &str, value: impl ToString) {
        let (name, value) = (c_string(name), c_string(value.to_string()));
        // SAFETY: the context has a class, and the value is copied.
        unsafe {
            sys::av_opt_set(self.context.raw().cast(), name.as_ptr(), value.as_ptr(), sys::AV_OPT_SEARCH_CHILDREN)
        };
    }
}

/// An output whose header is not yet written, and which takes streams and chapters.
pub struct MuxerBuilder(Output);

impl MuxerBuilder {
    /// Writes to a `file:` or `pipe:` URL, or without one to memory.
    pub fn new(kind: MuxerKind, url: Option<&[u8]>) -> Result<Self> {
        let (mut context, location) = (ptr::null_mut(), c_string(url.unwrap_or_default()));
        // SAFETY: the context is owned as soon as it exists, and `drop` closes its output.
        unsafe {
            call(|| sys::avformat_alloc_output_context2(&mut context, kind.0, ptr::null(), location.as_ptr()))?;
            let output = Output { context: Context::own(context), in_memory: url.is_none() };
            let io = &raw mut (*context).pb;
            call(|| match url {
                Some(_) => sys::avio_open(io, location.as_ptr(), sys::AVIO_FLAG_WRITE),
                None => sys::avio_open_dyn_buf(io),
            })?;
            Ok(Self(output))
        }
    }

    /// Gives the new stream's index.
    pub fn add_stream(&mut self, stream: &Stream) -> usize {
        // SAFETY: the context owns the new stream.
        unsafe {
            let raw = sys::avformat_new_stream(self.0.context.raw(), ptr::null()).as_mut().expect("out of memory");
            stream.write(raw);
            raw.index as usize
        }
    }

    pub fn add_chapter(&mut self, chapter: &Chapter) {
        let Chapter { id, start, end, .. } = *chapter;
        let time_base = Rational::MICROSECOND.into();
        // SAFETY: the chapter and the list come from FFmpeg's allocator, as the context frees them.
        unsafe {
            let context = &mut *self.0.context.raw();
            let raw = sys::av_malloc(size_of::<sys::AVChapter>()).cast::<sys::AVChapter>();
            assert!(!raw.is_null(), "out of memory");
            raw.write(sys::AVChapter { id, time_base, start, end, metadata: chapter.tags.to_raw() });
            let (list, length) = (&raw mut context.chapters, &raw mut context.nb_chapters);
            assert!(sys::av_dynarray_add_nofree(list.cast(), length.cast(), raw.cast()) >= 0, "out of memory");
        }
    }

    /// Sets one of the container's own options, if it has it.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.set(name, value);
    }

    /// Writes the header. Options that the container does not know are ignored.
    pub fn start(self, tags: &Tags, options: &[(&str, &str)]) -> Result<Muxer> {
        let (context, mut options) = (self.0.context.raw(), Dictionary::new(options));
        // SAFETY: the context has its output, and frees the tags.
        call(|| unsafe {
            (*context).metadata = tags.to_raw();
            sys::avformat_write_header(context, &mut options.0)
        })?;
        Ok(Muxer(self.0))
    }
}

/// An output whose header is written, and which takes packets.
pub struct Muxer(Output);

impl Muxer {
    fn stream(&self, index: usize) -> &sys::AVStream {
        // SAFETY: the context owns that many.
        unsafe { &*slice(self.0.context.streams, self.0.context.nb_streams as usize)[index] }
    }

    /// Sets how long an animation's last frame lasts, in the form that the container's `final_delay` takes.
    pub fn set_final_delay(&mut self, delay: impl ToString) {
        self.0.set("final_delay", delay);
    }

    /// The time base that the container chose when it was started.
    pub fn time_base(&self, stream: usize) -> Rational {
        rational(self.stream(stream).time_base).unwrap_or(Rational::MICROSECOND)
    }

    pub fn write(&mut self, stream: usize, mut packet: Packet) -> Result<()> {
        // SAFETY: every stream has parameters.
        let sys::AVCodecParameters { codec_id, width, height, format, .. } = unsafe { *self.stream(stream).codecpar };
        // Y4M's muxer takes such a packet's bytes for a frame of the stream's size and format.
        if packet.wrapped_frame != (codec_id == AV_CODEC_ID_WRAPPED_AVFRAME).then_some([width, height, format]) {
            return Err(Fault::new("a packet is not in its stream's format"));
        }
        packet.pos = -1;
        let packet = packet.raw();
        // SAFETY: a started context and one of its streams. The packet is left empty.
        call(|| unsafe {
            (*packet).stream_index = stream as c_int;
            sys::av_interleaved_write_frame(self.0.context.raw(), packet)
        })
        .map(drop)
    }

    /// Writes the trailer and closes the output.
    pub fn finish(mut self) -> Result<()> {
        // SAFETY: a started context.
        call(|| unsafe { sys::av_write_trailer(self.0.context.raw()) })?;
        call(|| self.0.close()).map(drop)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.close();
    }
}

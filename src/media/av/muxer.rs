//! Writing containers.

use std::ffi::c_int;
use std::ptr;

use super::sys::{self, AVCodecID};
use super::{Chapter, Dictionary, Packet, Result, Stream, Tags, c_string, call, owner, rational, slice, text};
use crate::media::Rational;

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
            let video = sys::AVMediaType::AVMEDIA_TYPE_VIDEO;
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
    unsafe { sys::avformat_free_context(*context) }
}

/// An output. Streams and chapters are added before it is started.
pub struct Muxer {
    context: Context,
    in_memory: bool,
}

impl Muxer {
    /// Writes to a `file:` or `pipe:` URL, or without one to memory.
    pub fn new(kind: MuxerKind, url: Option<&[u8]>) -> Result<Self> {
        let (mut context, location) = (ptr::null_mut(), c_string(url.unwrap_or_default()));
        // SAFETY: the context is owned as soon as it exists, and `drop` closes its output.
        unsafe {
            call(|| sys::avformat_alloc_output_context2(&mut context, kind.0, ptr::null(), location.as_ptr()))?;
            let mut muxer = Self { context: Context::own(context), in_memory: url.is_none() };
            let io = &mut muxer.context.pb;
            call(|| match url {
                Some(_) => sys::avio_open(io, location.as_ptr(), sys::AVIO_FLAG_WRITE),
                None => sys::avio_open_dyn_buf(io),
            })?;
            Ok(muxer)
        }
    }

    /// Gives the new stream's index.
    pub fn add_stream(&mut self, stream: &Stream) -> usize {
        // SAFETY: the context owns the new stream.
        unsafe {
            let raw = sys::avformat_new_stream(self.context.0, ptr::null()).as_mut().expect("out of memory");
            stream.write(raw);
            raw.index as usize
        }
    }

    pub fn add_chapter(&mut self, chapter: &Chapter) {
        let Chapter { id, start, end, .. } = *chapter;
        let time_base = Rational::MICROSECOND.into();
        let context = &mut *self.context;
        // SAFETY: the chapter and the list come from FFmpeg's allocator, as the context frees them.
        unsafe {
            let raw = sys::av_malloc(size_of::<sys::AVChapter>()).cast::<sys::AVChapter>();
            assert!(!raw.is_null(), "out of memory");
            raw.write(sys::AVChapter { id, time_base, start, end, metadata: chapter.tags.to_raw() });
            let (list, length) = (&raw mut context.chapters, &raw mut context.nb_chapters);
            assert!(sys::av_dynarray_add_nofree(list.cast(), length.cast(), raw.cast()) >= 0, "out of memory");
        }
    }

    /// Writes the header. Options that the container does not know are ignored.
    pub fn start(&mut self, tags: &Tags, options: &[(&str, &str)]) -> Result<()> {
        self.context.metadata = tags.to_raw();
        let mut options = Dictionary::new(options);
        // SAFETY: the context has its output.
        call(|| unsafe { sys::avformat_write_header(self.context.0, &mut options.0) }).map(drop)
    }

    /// Sets one of the container's own options, if it has it.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        let (name, value) = (c_string(name), c_string(value.to_string()));
        // SAFETY: the context has a class, and the value is copied.
        unsafe { sys::av_opt_set(self.context.0.cast(), name.as_ptr(), value.as_ptr(), sys::AV_OPT_SEARCH_CHILDREN) };
    }

    /// The time base that the container chose when it was started.
    pub fn time_base(&self, stream: usize) -> Rational {
        // SAFETY: the context's own streams.
        let base = unsafe { (*slice(self.context.streams, self.context.nb_streams as usize)[stream]).time_base };
        rational(base).unwrap_or(Rational::MICROSECOND)
    }

    pub fn write(&mut self, stream: usize, mut packet: Packet) -> Result<()> {
        (packet.stream_index, packet.pos) = (stream as c_int, -1);
        // SAFETY: a started context; it checks the index, and leaves the packet empty.
        call(|| unsafe { sys::av_interleaved_write_frame(self.context.0, &mut *packet) }).map(drop)
    }

    /// Writes the trailer and closes the output.
    pub fn finish(mut self) -> Result<()> {
        // SAFETY: a started context.
        call(|| unsafe { sys::av_write_trailer(self.context.0) })?;
        call(|| self.close()).map(drop)
    }

    fn close(&mut self) -> c_int {
        let mut io = std::mem::replace(&mut self.context.pb, ptr::null_mut());
        // SAFETY: closed once, in the way that it was opened; both ways take null.
        unsafe {
            if !self.in_memory {
                return sys::avio_closep(&mut io);
            }
            let mut bytes = ptr::null_mut();
            sys::avio_close_dyn_buf(io, &mut bytes);
            sys::av_free(bytes.cast());
            0
        }
    }
}

impl Drop for Muxer {
    fn drop(&mut self) {
        self.close();
    }
}

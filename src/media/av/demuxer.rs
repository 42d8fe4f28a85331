//! Reading containers.

use std::ffi::c_int;
use std::io::Write;
use std::ptr;

use super::io_filter::{ByteFilter, FilteredIo};
use super::packet::Packet;
use super::stream::{Chapter, Stream, Tags};
use super::sys::{self, AVDISCARD_ALL, AVFMT_DURATION_FROM_STREAM};
use super::{
    Dictionary, Fault, Result, c_string, call, file_url, owner, rational, receive, slice, text, timestamp, whitelist,
};
use crate::frame::Rational;

owner!(Context, sys::AVFormatContext, sys::avformat_close_input);
owner!(Io, sys::AVIOContext, close);

unsafe fn close(io: &mut *mut sys::AVIOContext) {
    // SAFETY: it was opened by `avio_open2`.
    unsafe { sys::avio_closep(io) };
}

/// A file or pipe that is open, and of which nothing has been taken yet.
pub struct ByteStream {
    io: Io,
    url: Vec<u8>,
}

impl ByteStream {
    /// Opens a `file:` or `pipe:` URL.
    pub fn open(url: &[u8]) -> Result<Self> {
        Self::open_with(url, "file,pipe")
    }

    /// Several `file:` URLs as one file.
    pub fn joined(urls: &[Vec<u8>]) -> Result<Self> {
        // `concatf` reads a list with escapes. `concat` has none, so a name with a bar in it would be two.
        let escaped = |url: &Vec<u8>| url.iter().flat_map(|&byte| [b'\\', byte]).chain([b'\n']).collect::<Vec<_>>();
        let mut list = tempfile::NamedTempFile::new().map_err(Fault::new)?;
        list.write_all(&urls.iter().flat_map(escaped).collect::<Vec<_>>()).map_err(Fault::new)?;
        let opened = Self::open_with(&[b"concatf:", &file_url(list.path())[..]].concat(), "concatf,file")?;
        Ok(Self { url: urls[0].clone(), ..opened })
    }

    fn open_with(url: &[u8], protocols: &str) -> Result<Self> {
        let (mut protocols, mut io) = (Dictionary::new(&[("protocol_whitelist", protocols)]), ptr::null_mut());
        let name = c_string(url);
        // SAFETY: the string and the dictionary outlive the call, and `io` is owned once it is open.
        call(|| unsafe {
            sys::avio_open2(&mut io, name.as_ptr(), sys::AVIO_FLAG_READ, ptr::null(), &mut protocols.0)
        })?;
        Ok(Self { io: Io::own(io), url: url.to_vec() })
    }

    /// What its first read brings.
    pub fn peek(&mut self) -> &[u8] {
        // SAFETY: an open file. The read fills its buffer, within which even a pipe can go back.
        unsafe {
            sys::avio_r8(self.io.raw());
            sys::avio_seek(self.io.raw(), 0, 0);
            slice(self.io.buf_ptr, self.io.buf_end.offset_from(self.io.buf_ptr) as usize)
        }
    }

    pub fn read_to_end(self) -> Result<Vec<u8>> {
        let (mut bytes, mut block) = (Vec::new(), [0; 1 << 16]);
        // SAFETY: it writes within the block.
        let read = |block: &mut [u8]| {
            receive(0, |count| unsafe {
                *count = sys::avio_read(self.io.raw(), block.as_mut_ptr(), block.len() as c_int);
                *count
            })
        };
        while let Some(count) = read(&mut block)? {
            bytes.extend(&block[..count as usize]);
        }
        Ok(bytes)
    }

    /// The format, from the contents and `extension`. FFmpeg never sees the name while it looks, because it would
    /// take `%d` in it for a numbered sequence.
    fn identify(&mut self, extension: &str) -> Result<*const sys::AVInputFormat> {
        let (mut format, name) = (ptr::null(), c_string(format!("input.{extension}")));
        // SAFETY: an open file, which is rewound afterwards.
        call(|| unsafe {
            sys::av_probe_input_buffer2(self.io.raw(), &mut format, name.as_ptr(), ptr::null_mut(), 0, 0)
        })?;
        Ok(format)
    }
}

/// An open input.
pub struct Demuxer {
    context: Context,
    /// These come after the context, which reads from them until it is dropped.
    _filtered: Option<FilteredIo>,
    io: Io,
}

impl Demuxer {
    /// Opens a `file:` or `pipe:` URL and reads its header. Playlists in it can name only files.
    pub fn open(url: &[u8], extension: &str) -> Result<Self> {
        Self::start(ByteStream::open(url)?, extension, &[], |_| None)
    }

    /// Whether a file's contents alone look like some format.
    pub fn recognises(url: &[u8]) -> bool {
        ByteStream::open(url).and_then(|mut bytes| bytes.identify("")).is_ok()
    }

    /// Reads the header, through the filter that `filter` gives for the format's name.
    pub fn start(
        mut bytes: ByteStream,
        extension: &str,
        options: &[(&str, String)],
        filter: fn(&str) -> Option<Box<dyn ByteFilter>>,
    ) -> Result<Self> {
        let format = bytes.identify(extension)?;
        let ByteStream { io, url } = bytes;
        let mut options =
            Dictionary::new(&[options, &[("pattern_type", "none".into())], &whitelist::options()].concat());
        // SAFETY: a format was found, and the filter is dropped before the file. A failed open frees the context,
        // but never what it was given to read from.
        unsafe {
            let filtered = filter(&text((*format).name)).map(|filter| FilteredIo::new(io.raw(), filter));
            let mut context = sys::avformat_alloc_context();
            context.as_mut().expect("out of memory").pb = filtered.as_ref().map_or(io.raw(), FilteredIo::raw);
            let opened =
                call(|| sys::avformat_open_input(&mut context, c_string(url).as_ptr(), format, &mut options.0));
            let is_refused = whitelist::refused();
            let demuxer = opened.map(|_| Self { context: Context::own(context), _filtered: filtered, io });
            if is_refused {
                return Err(Fault { code: super::FORBIDDEN_REFERENCE, reason: Some("it names other files".into()) });
            }
            demuxer
        }
    }

    /// Reads ahead to learn what the header does not say.
    pub fn probe(&mut self) -> Result<()> {
        let header = self.streams();
        // SAFETY: an open context.
        call(|| unsafe { sys::avformat_find_stream_info(self.context.raw(), ptr::null_mut()) })?;
        // Some decoders overwrite the container's colour tags with their own "unspecified".
        for ((probed, header), &raw) in self.streams().into_iter().zip(header).zip(self.raw_streams()) {
            let tags = probed.parameters.colour_tags().or(header.parameters.colour_tags());
            // SAFETY: plain fields of the context's own stream.
            let fields = unsafe { &mut *(*raw).codecpar };
            (fields.color_primaries, fields.color_trc) = (tags.primaries, tags.transfer);
            (fields.color_space, fields.color_range) = (tags.space, tags.range);
        }
        Ok(())
    }

    /// The streams of each of a broadcast's programmes.
    pub fn programmes(&self) -> Vec<Vec<usize>> {
        // SAFETY: the context owns that many, each with its list.
        unsafe {
            let programmes = slice(self.context.programs, self.context.nb_programs as usize).iter().map(|&raw| &*raw);
            let lists = programmes.map(|raw| slice(raw.stream_index, raw.nb_stream_indexes as usize));
            lists.map(|list| list.iter().map(|&index| index as usize).collect()).collect()
        }
    }

    /// The first of the format's names, such as `matroska` or `mov`.
    pub fn format(&self) -> String {
        // SAFETY: an open context has a format, and that a name.
        let names = unsafe { text((*self.context.iformat).name) };
        names.split(',').next().unwrap_or_default().to_owned()
    }

    /// `AVFMT_` flags.
    pub fn flags(&self) -> c_int {
        // SAFETY: an open context has a format.
        unsafe { (*self.context.iformat).flags }
    }

    fn raw_streams(&self) -> &[*mut sys::AVStream] {
        // SAFETY: the context owns that many.
        unsafe { slice(self.context.streams, self.context.nb_streams as usize) }
    }

    pub fn streams(&self) -> Vec<Stream> {
        // SAFETY: the context's own streams.
        self.raw_streams().iter().map(|&stream| unsafe { Stream::read(&*stream) }).collect()
    }

    pub fn chapters(&self) -> Vec<Chapter> {
        // SAFETY: the context owns that many, each with its dictionary.
        unsafe {
            let chapters = slice(self.context.chapters, self.context.nb_chapters as usize).iter().map(|&raw| &*raw);
            let chapters = chapters.filter_map(|chapter| {
                let base = rational(chapter.time_base)?;
                let start = base.rescale(timestamp(chapter.start)?, Rational::MICROSECOND);
                let end = timestamp(chapter.end).map_or(start, |end| base.rescale(end, Rational::MICROSECOND));
                Some(Chapter { id: chapter.id, start, end, tags: Tags::read(chapter.metadata) })
            });
            chapters.collect()
        }
    }

    pub fn tags(&self) -> Tags {
        // SAFETY: the context's own dictionary.
        unsafe { Tags::read(self.context.metadata) }
    }

    /// In microseconds.
    pub fn duration(&self) -> Option<i64> {
        timestamp(self.context.duration).filter(|&duration| duration > 0)
    }

    /// Whether a header gave the duration, as opposed to FFmpeg working it out from what is there.
    pub fn duration_is_declared(&self) -> bool {
        self.context.duration_estimation_method == AVFMT_DURATION_FROM_STREAM
    }

    pub fn guess_frame_rate(&self, stream: usize) -> Option<Rational> {
        // SAFETY: the context's own stream, which is only read.
        rational(unsafe { sys::av_guess_frame_rate(self.context.raw(), self.raw_streams()[stream], ptr::null_mut()) })
    }

    /// The offset at which the last packet in the file's index ends.
    pub fn indexed_bytes(&self) -> i64 {
        // SAFETY: the context's own streams; an index out of range gives null.
        let last = |&stream: &*mut sys::AVStream| unsafe {
            let entry = sys::avformat_index_get_entry(stream, sys::avformat_index_get_entries_count(stream) - 1);
            entry.as_ref().map(|entry| entry.pos.saturating_add(entry.size().into()))
        };
        self.raw_streams().iter().filter_map(last).max().unwrap_or(0)
    }

    /// The offset of the next byte to read.
    pub fn offset(&self) -> i64 {
        const FROM_HERE: c_int = 1;
        // SAFETY: an open file, in which this moves nothing.
        unsafe { sys::avio_seek(self.io.raw(), 0, FROM_HERE) }
    }

    /// The file's length in bytes, or less than zero.
    pub fn size(&self) -> i64 {
        // SAFETY: an open file.
        unsafe { sys::avio_size(self.io.raw()) }
    }

    /// The error that the operating system gave, if it has given one.
    pub fn io_fault(&self) -> Option<Fault> {
        let code = self.io.error;
        (code < 0 && code != sys::AV_ERROR_EOF).then_some(Fault { code, reason: None })
    }

    /// Saves reading the packets of streams that are not wanted. Some may still come.
    pub fn keep_only(&mut self, wanted: impl Fn(usize) -> bool) {
        for (_, &stream) in self.raw_streams().iter().enumerate().filter(|(index, _)| !wanted(*index)) {
            // SAFETY: the context's own stream.
            unsafe { (*stream).discard = AVDISCARD_ALL };
        }
    }

    pub fn read(&mut self) -> Result<Option<Packet>> {
        // SAFETY: an open context and an empty packet.
        Packet::receive(|packet| unsafe { sys::av_read_frame(self.context.raw(), packet) })
    }

    /// Goes to the stream's last keyframe at or before this time, as well as the format allows.
    pub fn seek(&mut self, stream: usize, time: i64) -> Result<()> {
        assert!(stream < self.raw_streams().len());
        // SAFETY: an open context and one of its streams.
        call(|| unsafe { sys::av_seek_frame(self.context.raw(), stream as c_int, time, sys::AVSEEK_FLAG_BACKWARD) })
            .map(drop)
    }

    pub fn seek_to_byte(&mut self, offset: i64) -> Result<()> {
        // SAFETY: an open context.
        call(|| unsafe { sys::av_seek_frame(self.context.raw(), -1, offset, sys::AVSEEK_FLAG_BYTE) }).map(drop)
    }
}

//! What a container says of its streams, copied out so that it outlives the open file.

use std::ffi::CStr;
use std::ptr;

use super::codec::{codec_name, codec_properties};
use super::colour_tags::ColourTags;
use super::packet::Packet;
use super::pixel_format::PixelFormat;
use super::sys::{self, *};
use super::{Dictionary, owner, padded_copy, rational, setters, side_data, slice, timestamp};
use crate::frame::Rational;

/// Metadata. It stays in bytes, because old files hold text in any encoding.
#[derive(Clone, Default)]
pub struct Tags(pub Vec<(Vec<u8>, Vec<u8>)>);

impl Tags {
    /// # Safety
    /// The dictionary is valid or null.
    pub(super) unsafe fn read(dictionary: *const sys::AVDictionary) -> Self {
        let mut tags = Vec::new();
        let mut entry = ptr::null();
        loop {
            // SAFETY: the caller's promise. An entry is null, or has two terminated strings.
            entry = unsafe { sys::av_dict_get(dictionary, c"".as_ptr(), entry, sys::AV_DICT_IGNORE_SUFFIX) };
            let Some(entry) = (unsafe { entry.as_ref() }) else { return Self(tags) };
            let bytes = |text| unsafe { CStr::from_ptr(text) }.to_bytes().to_vec();
            tags.push((bytes(entry.key), bytes(entry.value)));
        }
    }

    pub(super) fn to_raw(&self) -> *mut sys::AVDictionary {
        Dictionary::new(&self.0).into_raw()
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let (_, value) = self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name.as_bytes()))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }

    /// Adds a tag, unless it is there.
    pub fn suggest(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() {
            self.0.push((name.into(), value.into()));
        }
    }

    /// Removes the tags that have these names, with or without a language (`BPS-eng`).
    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(key, _)| {
            let stem = key.split(|&byte| byte == b'-').next().unwrap_or_default();
            !names.iter().any(|name| stem.eq_ignore_ascii_case(name.as_bytes()))
        });
    }
}

owner!(
    /// What a decoder or muxer must know of a stream's coding.
    Parameters,
    sys::AVCodecParameters,
    sys::avcodec_parameters_free
);

// SAFETY: `&Parameters` only reads them.
unsafe impl Sync for Parameters {}

impl Parameters {
    pub fn new(kind: AVMediaType, codec: AVCodecID) -> Self {
        // SAFETY: it takes no arguments.
        let mut parameters = Self::own(unsafe { sys::avcodec_parameters_alloc() });
        (parameters.fields().codec_type, parameters.fields().codec_id) = (kind, codec);
        parameters
    }

    /// # Safety
    /// `source` is valid.
    unsafe fn copy(source: *const sys::AVCodecParameters) -> Self {
        let mut copy = Self::new(AVMEDIA_TYPE_UNKNOWN, AV_CODEC_ID_NONE);
        // SAFETY: both are valid.
        assert!(unsafe { sys::avcodec_parameters_copy(copy.0, source) } >= 0, "out of memory");
        copy.set_colour_tags(copy.colour_tags());
        copy
    }

    fn fields(&mut self) -> &mut sys::AVCodecParameters {
        // SAFETY: ours alone.
        unsafe { &mut *self.0 }
    }

    // A file can put any number in these, so FFmpeg checks them.
    setters! {
        set_width: width: i32,
        set_height: height: i32,
        set_pixel_aspect: sample_aspect_ratio: sys::AVRational,
        set_field_order: field_order: AVFieldOrder,
        set_video_delay: video_delay: i32,
        set_codec_tag: codec_tag: u32,
        set_profile: profile: i32,
        set_level: level: i32,
        set_coded_bits: bits_per_coded_sample: i32,
        set_raw_bits: bits_per_raw_sample: i32,
        set_sample_rate: sample_rate: i32,
        set_frame_size: frame_size: i32,
    }

    pub fn set_pixel_format(&mut self, format: PixelFormat) {
        self.fields().format = format.id().0;
    }

    pub fn colour_tags(&self) -> ColourTags {
        ColourTags {
            primaries: self.color_primaries,
            transfer: self.color_trc,
            space: self.color_space,
            range: self.color_range,
            location: self.chroma_location,
        }
    }

    pub fn set_colour_tags(&mut self, tags: ColourTags) {
        let (fields, tags) = (self.fields(), tags.known());
        (fields.color_primaries, fields.color_trc, fields.color_space) = (tags.primaries, tags.transfer, tags.space);
        (fields.color_range, fields.chroma_location) = (tags.range, tags.location);
    }

    /// The codec's own header, or an attachment's contents.
    pub fn header(&self) -> &[u8] {
        // SAFETY: the parameters own that many bytes there.
        unsafe { slice(self.extradata, self.extradata_size as usize) }
    }

    pub fn set_header(&mut self, bytes: &[u8]) {
        let length = i32::try_from(bytes.len()).expect("a header that fits a packet");
        // SAFETY: the old header is ours, or null.
        unsafe { sys::av_free(self.extradata.cast()) };
        self.fields().extradata = if bytes.is_empty() { ptr::null_mut() } else { padded_copy(bytes) };
        self.fields().extradata_size = length;
    }
}

impl Clone for Parameters {
    fn clone(&self) -> Self {
        // SAFETY: our own pointer.
        unsafe { Self::copy(self.0) }
    }
}

/// A stream that was found, or one to write.
#[derive(Clone)]
pub struct Stream {
    pub index: usize,
    pub parameters: Parameters,
    pub time_base: Rational,
    pub start: Option<i64>,
    pub frames: Option<u64>,
    pub average_rate: Option<Rational>,
    /// The container's pixel aspect, which overrides the codec's.
    pub aspect: Option<Rational>,
    pub disposition: i32,
    pub tags: Tags,
    pub side_data: Vec<(AVPacketSideDataType, Vec<u8>)>,
    /// The picture, if the stream is cover art.
    pub cover: Option<Packet>,
}

impl Stream {
    pub fn new(parameters: Parameters, time_base: Rational) -> Self {
        Self {
            index: 0,
            parameters,
            time_base,
            start: None,
            frames: None,
            average_rate: None,
            aspect: None,
            disposition: 0,
            tags: Tags::default(),
            side_data: Vec::new(),
            cover: None,
        }
    }

    /// # Safety
    /// The stream belongs to an open demuxer.
    pub(super) unsafe fn read(stream: &sys::AVStream) -> Self {
        let is_cover = stream.disposition & sys::AV_DISPOSITION_ATTACHED_PIC != 0;
        // SAFETY: here and below, all that such a stream points to is valid.
        let side_data = |(kind, _)| Some((kind, unsafe { stream_side_data(stream, kind) }?.to_vec()));
        Self {
            index: stream.index as usize,
            parameters: unsafe { Parameters::copy(stream.codecpar) },
            time_base: rational(stream.time_base).unwrap_or(Rational::MICROSECOND),
            start: timestamp(stream.start_time),
            frames: u64::try_from(stream.nb_frames).ok().filter(|&frames| frames > 0),
            average_rate: rational(stream.avg_frame_rate),
            aspect: rational(stream.sample_aspect_ratio),
            disposition: stream.disposition,
            tags: unsafe { Tags::read(stream.metadata) },
            side_data: side_data::ON_STREAMS.into_iter().filter_map(side_data).collect(),
            cover: is_cover.then(|| unsafe { Packet::sharing(&stream.attached_pic) }),
        }
    }

    /// # Safety
    /// The stream is a muxer's, and new.
    pub(super) unsafe fn write(&self, stream: &mut sys::AVStream) {
        // SAFETY: a new stream has parameters to overwrite.
        assert!(unsafe { sys::avcodec_parameters_copy(stream.codecpar, self.parameters.0) } >= 0, "out of memory");
        stream.time_base = self.time_base.into();
        stream.avg_frame_rate = self.average_rate.map_or(stream.avg_frame_rate, Into::into);
        stream.sample_aspect_ratio = self.aspect.map_or(stream.sample_aspect_ratio, Into::into);
        stream.disposition = self.disposition;
        stream.metadata = self.tags.to_raw();
        for (kind, bytes) in self.side_data.iter().filter(|(kind, bytes)| side_data::fits_stream(*kind, bytes)) {
            // SAFETY: the copy is into a buffer just made with that length.
            unsafe {
                let data = new_side_data(stream, *kind, bytes.len());
                assert!(!data.is_null(), "out of memory");
                ptr::copy_nonoverlapping(bytes.as_ptr(), data, bytes.len());
            }
        }
    }

    pub fn kind(&self) -> AVMediaType {
        self.parameters.codec_type
    }

    pub fn codec(&self) -> sys::AVCodecID {
        self.parameters.codec_id
    }

    pub fn codec_name(&self) -> String {
        codec_name(self.codec())
    }

    /// Moving pictures, as opposed to cover art.
    pub fn is_video(&self) -> bool {
        self.kind() == AVMEDIA_TYPE_VIDEO && self.cover.is_none()
    }

    pub fn is_audio(&self) -> bool {
        self.kind() == AVMEDIA_TYPE_AUDIO
    }

    /// Sound that is announced, but of which no packet has been seen.
    pub fn lacks_audio_format(&self) -> bool {
        self.is_audio() && (self.parameters.sample_rate <= 0 || self.parameters.ch_layout.nb_channels <= 0)
    }

    pub fn is_subtitle(&self) -> bool {
        self.kind() == AVMEDIA_TYPE_SUBTITLE
    }

    pub fn is_bitmap(&self) -> bool {
        codec_properties(self.codec()) & AV_CODEC_PROP_BITMAP_SUB != 0
    }

    pub fn side_data(&self, kind: AVPacketSideDataType) -> Option<&[u8]> {
        self.side_data.iter().find(|(found, _)| *found == kind).map(|(_, bytes)| &bytes[..])
    }
}

// SAFETY: each of these takes a stream of an open demuxer or muxer, which owns the entries and their bytes.

#[cfg(not(ffmpeg_6_1))]
unsafe fn stream_side_data(stream: &sys::AVStream, kind: AVPacketSideDataType) -> Option<&[u8]> {
    let mut size = 0;
    let data = unsafe { sys::av_stream_get_side_data(stream, kind, &mut size) };
    (!data.is_null()).then(|| unsafe { slice(data, size) })
}

#[cfg(ffmpeg_6_1)]
unsafe fn stream_side_data(stream: &sys::AVStream, kind: AVPacketSideDataType) -> Option<&[u8]> {
    unsafe {
        let parameters = &*stream.codecpar;
        let entry = sys::av_packet_side_data_get(parameters.coded_side_data, parameters.nb_coded_side_data, kind);
        entry.as_ref().map(|entry| slice(entry.data, entry.size))
    }
}

#[cfg(not(ffmpeg_6_1))]
unsafe fn new_side_data(stream: &mut sys::AVStream, kind: AVPacketSideDataType, size: usize) -> *mut u8 {
    unsafe { sys::av_stream_new_side_data(stream, kind, size) }
}

#[cfg(ffmpeg_6_1)]
unsafe fn new_side_data(stream: &mut sys::AVStream, kind: AVPacketSideDataType, size: usize) -> *mut u8 {
    unsafe {
        let sys::AVCodecParameters { coded_side_data, nb_coded_side_data, .. } = &mut *stream.codecpar;
        let entry = sys::av_packet_side_data_new(coded_side_data, nb_coded_side_data, kind, size, 0);
        entry.as_ref().map_or(ptr::null_mut(), |entry| entry.data)
    }
}

/// A chapter, with its times in microseconds.
#[derive(Clone)]
pub struct Chapter {
    pub id: i64,
    pub start: i64,
    pub end: i64,
    pub tags: Tags,
}

//! Encoders of video and sound: first an [`EncoderBuilder`], and then an open [`Encoder`].

use std::ffi::c_int;
use std::ptr;

use super::codec::Codec;
use super::colour_tags::ColourTags;
use super::context::Context;
use super::device::Device;
use super::frame::Frame;
use super::packet::Packet;
use super::pixel_format::PixelFormat;
use super::stream::Stream;
use super::sys::{
    self, AV_CHANNEL_ORDER_NATIVE, AV_CODEC_ID_WRAPPED_AVFRAME, AV_FIELD_PROGRESSIVE, AVMEDIA_TYPE_AUDIO,
    AVMEDIA_TYPE_VIDEO,
};
use super::{Fault, Result, call, setters, text};
use crate::frame::Size;

/// An encoder that is not yet open. It dereferences to its context, for reading.
pub struct EncoderBuilder {
    codec: Codec,
    context: Context,
}

impl std::ops::Deref for EncoderBuilder {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl EncoderBuilder {
    pub fn new(codec: Codec) -> Self {
        Self { codec, context: Context::new(codec) }
    }

    setters! {
        set_time_base: time_base: sys::AVRational,
        set_frame_rate: framerate: sys::AVRational,
        set_pixel_aspect: sample_aspect_ratio: sys::AVRational,
        set_threads: thread_count: c_int,
        set_bit_rate: bit_rate: i64,
        set_quality: global_quality: c_int,
    }

    fn fields(&mut self) -> &mut sys::AVCodecContext {
        // SAFETY: ours alone, and no thread of FFmpeg's has it before it is open.
        unsafe { &mut *self.context.raw() }
    }

    /// Adds `AV_CODEC_FLAG_` flags.
    pub fn add_flags(&mut self, flags: c_int) {
        self.fields().flags |= flags;
    }

    /// Describes the progressive frames that it will get.
    pub fn set_video(&mut self, size: Size, format: PixelFormat, tags: ColourTags) {
        let (fields, tags) = (self.fields(), tags.known());
        (fields.width, fields.height, fields.pix_fmt) = (size.width as c_int, size.height as c_int, format.id());
        (fields.color_primaries, fields.color_trc, fields.colorspace) = (tags.primaries, tags.transfer, tags.space);
        (fields.color_range, fields.chroma_sample_location) = (tags.range, tags.location);
        fields.field_order = AV_FIELD_PROGRESSIVE;
    }

    /// Describes the sound that it will get: with the usual layout for this many channels, or else the stream's own.
    pub fn set_sound(&mut self, rate: c_int, format: sys::AVSampleFormat, stream: &Stream, usual: Option<c_int>) {
        let (fields, source) = (self.fields(), &stream.parameters.ch_layout);
        (fields.sample_rate, fields.sample_fmt) = (rate, format);
        match usual.or((source.order != AV_CHANNEL_ORDER_NATIVE).then_some(source.nb_channels)) {
            // SAFETY: it only writes the layout, which owns no memory.
            Some(channels) => unsafe { sys::av_channel_layout_default(&mut fields.ch_layout, channels) },
            None => fields.ch_layout = *source,
        }
    }

    /// Options that the codec does not have are ignored. If it takes only frames on its device, [`Encoder::send_frame`]
    /// uploads them.
    pub fn open(mut self, device: Option<Device>, options: &[(String, String)]) -> Result<Encoder> {
        if !self.codec.is_encoder() || ![AVMEDIA_TYPE_VIDEO, AVMEDIA_TYPE_AUDIO].contains(&self.codec_type) {
            return Err(Fault::new(format_args!("{} encodes neither video nor sound", self.codec.name())));
        }
        let mut upload_format = None;
        let uploads = self.codec.pixel_formats().iter().all(|format| format.is_hardware());
        if let Some(device) = device.as_ref().filter(|_| !uploads) {
            // SAFETY: the context frees this new reference.
            self.fields().hw_device_ctx = unsafe { sys::av_buffer_ref(device.raw()) };
        } else if let Some(device) = device {
            let config = self.codec.hardware().next().ok_or_else(|| Fault::new("it names no device"))?;
            let fields = self.fields();
            upload_format = Some(fields.pix_fmt);
            // SAFETY: the context frees the pool, whose data is a frames context.
            unsafe {
                fields.hw_frames_ctx = sys::av_hwframe_ctx_alloc(device.raw());
                let pool =
                    &mut *fields.hw_frames_ctx.as_ref().expect("out of memory").data.cast::<sys::AVHWFramesContext>();
                (pool.format, pool.sw_format) = (config.pix_fmt, fields.pix_fmt);
                (pool.width, pool.height, fields.pix_fmt) = (fields.width, fields.height, config.pix_fmt);
                call(|| sys::av_hwframe_ctx_init(fields.hw_frames_ctx))?;
            }
        }
        Ok(Encoder { context: self.context.open(options)?, upload_format })
    }
}

/// An open encoder. It dereferences to its context, for reading.
pub struct Encoder {
    context: Context,
    /// The format of the frames that it is given, if it uploads them.
    upload_format: Option<sys::AVPixelFormat>,
}

impl std::ops::Deref for Encoder {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Encoder {
    pub fn colour_tags(&self) -> ColourTags {
        ColourTags {
            primaries: self.color_primaries,
            transfer: self.color_trc,
            space: self.colorspace,
            range: self.color_range,
            location: self.chroma_sample_location,
        }
    }

    /// The arguments of an `aformat` filter that gives what this encoder takes.
    pub fn describe_sound(&self) -> String {
        let mut layout = [0; 256];
        // SAFETY: the description is cut to its buffer, and the format's name is static.
        let (layout, format) = unsafe {
            sys::av_channel_layout_describe(&self.ch_layout, layout.as_mut_ptr(), layout.len());
            (text(layout.as_ptr()), text(sys::av_get_sample_fmt_name(self.sample_fmt)))
        };
        format!("sample_fmts={format}:sample_rates={}:channel_layouts={layout}", self.sample_rate)
    }

    /// So many samples of silence, in the form that this encoder takes.
    pub fn silence(&self, samples: c_int) -> Result<Frame> {
        let frame = Frame::empty();
        let (raw, format) = (frame.raw(), self.sample_fmt);
        // SAFETY: the layout is copied, and the buffers are made for just these samples, or the frame is dropped.
        unsafe {
            ((*raw).format, (*raw).sample_rate, (*raw).nb_samples) = (format.0, self.sample_rate, samples);
            call(|| sys::av_channel_layout_copy(&raw mut (*raw).ch_layout, &self.ch_layout))?;
            call(|| sys::av_frame_get_buffer(raw, 0))?;
            sys::av_samples_set_silence((*raw).extended_data, 0, samples, self.ch_layout.nb_channels, format);
        }
        Ok(frame)
    }

    /// An encoder reads as much as its own format needs, whatever the frame holds.
    fn takes(&self, frame: &Frame) -> bool {
        if self.codec_type == AVMEDIA_TYPE_AUDIO {
            let form = (frame.format, frame.ch_layout.nb_channels);
            return frame.nb_samples > 0 && form == (self.sample_fmt.0, self.ch_layout.nb_channels);
        }
        (frame.width, frame.height) == (self.width, self.height)
            && frame.pixel_format().is_ok_and(|format| format.id() == self.upload_format.unwrap_or(self.pix_fmt))
    }

    /// `None` makes it give up the packets that it holds.
    pub fn send_frame(&mut self, frame: Option<&Frame>) -> Result<()> {
        if frame.is_some_and(|frame| !self.takes(frame)) {
            return Err(Fault::new("a frame is not in its format"));
        }
        let uploaded = Frame::empty();
        // SAFETY: an open encoder. Each call takes references of its own, and the pool is the context's.
        unsafe {
            let frame = match frame {
                Some(frame) if self.upload_format.is_some() => {
                    call(|| sys::av_hwframe_get_buffer(self.hw_frames_ctx, uploaded.raw(), 0))?;
                    call(|| sys::av_hwframe_transfer_data(uploaded.raw(), frame.raw(), 0))?;
                    call(|| sys::av_frame_copy_props(uploaded.raw(), frame.raw()))?;
                    Some(&uploaded)
                }
                frame => frame,
            };
            call(|| {
                sys::avcodec_send_frame(self.context.raw(), frame.map_or(ptr::null(), |frame| frame.raw().cast_const()))
            })
            .map(drop)
        }
    }

    pub fn receive_packet(&mut self) -> Result<Option<Packet>> {
        // SAFETY: an open encoder and an empty packet.
        let mut packet = Packet::receive(|packet| unsafe { sys::avcodec_receive_packet(self.context.raw(), packet) })?;
        if let Some(packet) = packet.as_mut().filter(|_| self.codec_id == AV_CODEC_ID_WRAPPED_AVFRAME) {
            packet.wrapped_frame = Some([self.width, self.height, self.pix_fmt.0]);
        }
        Ok(packet)
    }
}

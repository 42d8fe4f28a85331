//! Open decoders of video and sound.

use std::ffi::c_int;
use std::ptr;

use super::codec::Codec;
use super::context::Context;
use super::device::Device;
use super::frame::Frame;
use super::log::DamageLog;
use super::packet::Packet;
use super::stream::Stream;
use super::sys::{self, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_VIDEO};
use super::{Fault, Result, call, receive};
use crate::frame::Rational;

/// How a decoder differs from FFmpeg's usual one, which has one thread.
#[derive(Default)]
pub struct DecoderSettings {
    /// Use as many threads as there are cores.
    pub threaded: bool,
    /// Fail on damage that it could conceal.
    pub strict: bool,
    pub max_pixels: Option<i64>,
    /// The packets' time base, if it is not the stream's.
    pub time_base: Option<Rational>,
    /// Decodes whatever it can.
    pub device: Option<Device>,
}

/// An open decoder. It dereferences to its context, for reading.
pub struct Decoder {
    context: Context,
    damage_log: DamageLog,
}

impl std::ops::Deref for Decoder {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Decoder {
    pub fn open(codec: Codec, stream: &Stream, settings: DecoderSettings) -> Result<Self> {
        // FFmpeg would call a subtitle decoder as if it made frames.
        if codec.is_encoder() || ![AVMEDIA_TYPE_VIDEO, AVMEDIA_TYPE_AUDIO].contains(&codec.raw().type_) {
            return Err(Fault::new(format_args!("{} decodes neither video nor sound", codec.name())));
        }
        let (context, damage_log) = (Context::with_parameters(codec, &stream.parameters)?, DamageLog::new());
        // SAFETY: the context is ours alone and not yet open. It frees its own reference to the device.
        unsafe {
            let fields = &mut *context.raw();
            fields.pkt_timebase = settings.time_base.unwrap_or(stream.time_base).into();
            fields.thread_count = c_int::from(!settings.threaded);
            fields.err_recognition = if settings.strict { sys::AV_EF_EXPLODE } else { 0 };
            fields.max_pixels = settings.max_pixels.unwrap_or(fields.max_pixels);
            fields.hw_device_ctx = settings.device.map_or(ptr::null_mut(), |device| sys::av_buffer_ref(device.raw()));
            fields.opaque = damage_log.key();
            #[cfg(ffmpeg_6_0)]
            (fields.flags |= sys::AV_CODEC_FLAG_COPY_OPAQUE);
        }
        Ok(Self { context: context.open::<&str, &str>(&[])?, damage_log })
    }

    /// `number` comes back as [`Frame::packet_number`].
    pub fn send_packet(&mut self, packet: &mut Packet, number: u64) -> Result<()> {
        let packet = packet.raw();
        // SAFETY: an open decoder, which takes a reference of its own. FFmpeg only passes the number on.
        call(|| unsafe {
            #[cfg(not(ffmpeg_6_0))]
            ((*self.context.raw()).reordered_opaque = number as i64);
            #[cfg(ffmpeg_6_0)]
            ((*packet).opaque = ptr::without_provenance_mut(number as usize));
            sys::avcodec_send_packet(self.context.raw(), packet)
        })
        .map(drop)
    }

    /// Makes it give up the frames that it holds.
    pub fn end_packets(&mut self) -> Result<()> {
        // SAFETY: an open decoder, to which null means the end.
        call(|| unsafe { sys::avcodec_send_packet(self.context.raw(), ptr::null()) }).map(drop)
    }

    pub fn receive_frame(&mut self) -> Result<Option<Frame>> {
        // SAFETY: an open decoder and an empty frame.
        let mut frame =
            receive(Frame::empty(), |frame| unsafe { sys::avcodec_receive_frame(self.context.raw(), frame.raw()) })?;
        frame.iter_mut().for_each(|frame| frame.set_colour_tags(frame.colour_tags()));
        Ok(frame)
    }

    /// The numbers of the packets that its threads have reported as damaged since the last call.
    pub fn take_damaged_packets(&mut self) -> Vec<u64> {
        self.damage_log.take()
    }

    /// Makes it forget its frames, but not the stream's settings.
    pub fn restart(&mut self) {
        // SAFETY: an open decoder.
        unsafe { sys::avcodec_flush_buffers(self.context.raw()) }
    }
}

//! Decoders and encoders.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::sys::{self, AVCodecID, AVHWDeviceType};
use super::{
    Dictionary, Fault, Frame, Packet, Parameters, PixelFormat, Result, Stream, c_string, call, owner, padded_copy,
    receive, slice, text,
};

pub fn codec_name(id: AVCodecID) -> String {
    // SAFETY: a static string.
    unsafe { text(sys::avcodec_get_name(id)) }
}

/// `AV_CODEC_PROP_` flags.
pub fn codec_properties(id: AVCodecID) -> c_int {
    // SAFETY: it gives null or a static description.
    unsafe { sys::avcodec_descriptor_get(id).as_ref().map_or(0, |description| description.props) }
}

/// One implementation of a codec.
#[derive(Clone, Copy)]
pub struct Codec(&'static sys::AVCodec);

// SAFETY: descriptions are constants.
unsafe impl Send for Codec {}
unsafe impl Sync for Codec {}

/// The integers in one of an encoder's lists, up to the first that is below `least`.
macro_rules! supported {
    ($codec:expr, $field:ident, $config:ident, $least:expr) => {{
        #[cfg(not(ffmpeg_7_1))]
        let list = $codec.0.$field.cast::<c_int>();
        #[cfg(ffmpeg_7_1)]
        let list = {
            let (mut list, config) = (ptr::null(), sys::AVCodecConfig::$config);
            // SAFETY: without a context it gives the codec's static list, or null.
            unsafe { sys::avcodec_get_supported_config(ptr::null(), $codec.0, config, 0, &mut list, ptr::null_mut()) };
            list.cast::<c_int>()
        };
        // SAFETY: a static list, which is read no further than its terminator.
        let items = (0..).map_while(|index| (!list.is_null()).then(|| unsafe { *list.add(index) }));
        items.take_while(|&item| item >= $least).collect::<Vec<c_int>>()
    }};
}

impl Codec {
    fn found(codec: *const sys::AVCodec) -> Option<Self> {
        // SAFETY: FFmpeg's look-ups give null or a static description.
        unsafe { codec.as_ref() }.map(Self)
    }

    pub fn decoder(id: AVCodecID) -> Option<Self> {
        // SAFETY: it takes only a number.
        Self::found(unsafe { sys::avcodec_find_decoder(id) })
    }

    pub fn encoder(id: AVCodecID) -> Option<Self> {
        // SAFETY: it takes only a number.
        Self::found(unsafe { sys::avcodec_find_encoder(id) })
    }

    pub fn decoder_named(name: &str) -> Option<Self> {
        // SAFETY: it only reads the string.
        Self::found(unsafe { sys::avcodec_find_decoder_by_name(c_string(name).as_ptr()) })
    }

    /// By the encoder's own name (`libx264`) or its codec's (`h264`).
    pub fn encoder_named(name: &str) -> Option<Self> {
        let name = c_string(name);
        // SAFETY: they only read the string, and give null or a static description.
        unsafe {
            Self::found(sys::avcodec_find_encoder_by_name(name.as_ptr()))
                .or_else(|| Self::encoder(sys::avcodec_descriptor_get_by_name(name.as_ptr()).as_ref()?.id))
        }
    }

    pub fn video_encoders() -> impl Iterator<Item = Self> {
        let mut state = ptr::null_mut();
        // SAFETY: the iterator's own state, and the descriptions that it gives.
        std::iter::from_fn(move || Self::found(unsafe { sys::av_codec_iterate(&mut state) }))
            .filter(|codec| codec.is_video() && unsafe { sys::av_codec_is_encoder(codec.0) } != 0)
    }

    pub fn id(self) -> AVCodecID {
        self.0.id
    }

    pub fn name(self) -> String {
        // SAFETY: a static string.
        unsafe { text(self.0.name) }
    }

    pub fn is_video(self) -> bool {
        self.0.type_ == sys::AVMediaType::AVMEDIA_TYPE_VIDEO
    }

    pub fn is_hardware(self) -> bool {
        self.0.capabilities as u32 & (sys::AV_CODEC_CAP_HARDWARE | sys::AV_CODEC_CAP_HYBRID) != 0
    }

    /// Whether it has an option of its own by this name.
    pub fn has_option(self, name: &str) -> bool {
        let class = (&raw const self.0.priv_class).cast_mut().cast::<c_void>();
        let (name, search) = (c_string(name), sys::AV_OPT_SEARCH_FAKE_OBJ);
        // SAFETY: with this flag, the object is a pointer to a class, which is only read.
        !self.0.priv_class.is_null()
            && !unsafe { sys::av_opt_find(class, name.as_ptr(), ptr::null(), 0, search) }.is_null()
    }

    /// Empty if it does not say.
    pub fn pixel_formats(self) -> Vec<PixelFormat> {
        supported!(self, pix_fmts, AV_CODEC_CONFIG_PIX_FORMAT, 0)
            .into_iter()
            .filter_map(PixelFormat::from_number)
            .collect()
    }

    /// Empty if it takes any.
    pub fn sample_rates(self) -> Vec<c_int> {
        supported!(self, supported_samplerates, AV_CODEC_CONFIG_SAMPLE_RATE, 1)
    }

    pub fn sample_formats(self) -> Vec<sys::AVSampleFormat> {
        use sys::AVSampleFormat::*;
        let listed = supported!(self, sample_fmts, AV_CODEC_CONFIG_SAMPLE_FORMAT, 0);
        let best_first = [AV_SAMPLE_FMT_FLTP, AV_SAMPLE_FMT_FLT, AV_SAMPLE_FMT_S32, AV_SAMPLE_FMT_S32P];
        let known = best_first.into_iter().chain([AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P]);
        known.filter(|&format| listed.contains(&(format as c_int))).collect()
    }

    /// The kinds of device that it works with, each with the format of frames that stay on it.
    fn hardware(self) -> impl Iterator<Item = &'static sys::AVCodecHWConfig> {
        // SAFETY: it gives static descriptions, then null.
        (0..).map_while(move |index| unsafe { sys::avcodec_get_hw_config(self.0, index).as_ref() })
    }

    /// The names of the kinds of device that it works with.
    pub fn devices(self) -> Vec<String> {
        // SAFETY: it gives null or a static string.
        self.hardware().map(|config| unsafe { text(sys::av_hwdevice_get_type_name(config.device_type)) }).collect()
    }
}

owner!(
    /// A hardware video device.
    Device,
    sys::AVBufferRef,
    sys::av_buffer_unref
);

impl Device {
    /// The kinds that this FFmpeg was built with.
    pub fn kinds() -> Vec<String> {
        let none = AVHWDeviceType::AV_HWDEVICE_TYPE_NONE;
        // SAFETY: they take only numbers, and give static strings.
        let next =
            |kind: &AVHWDeviceType| Some(unsafe { sys::av_hwdevice_iterate_types(*kind) }).filter(|&kind| kind != none);
        let name = |kind| unsafe { text(sys::av_hwdevice_get_type_name(kind)) };
        std::iter::successors(next(&none), next).map(name).collect()
    }

    pub fn open(kind: &str) -> Result<Self> {
        let mut device = ptr::null_mut();
        // SAFETY: an unknown kind is refused, and the device is owned once it exists.
        call(|| unsafe {
            let kind = sys::av_hwdevice_find_type_by_name(c_string(kind).as_ptr());
            sys::av_hwdevice_ctx_create(&mut device, kind, ptr::null(), ptr::null_mut(), 0)
        })?;
        Ok(Self::own(device))
    }
}

owner!(
    /// A decoder or an encoder: first set up through its fields, then opened.
    Context,
    sys::AVCodecContext,
    sys::avcodec_free_context
);

impl Context {
    pub fn new(codec: Codec) -> Self {
        // SAFETY: a static description.
        Self::own(unsafe { sys::avcodec_alloc_context3(codec.0) })
    }

    /// A decoder for a stream, not yet open.
    pub fn decoding(codec: Codec, stream: &Stream) -> Result<Self> {
        let mut context = Self::new(codec);
        // SAFETY: both are valid, and the parameters are copied.
        call(|| unsafe { sys::avcodec_parameters_to_context(context.0, &*stream.parameters) })?;
        context.pkt_timebase = stream.time_base.into();
        Ok(context)
    }

    /// Options that the codec does not have are ignored.
    pub fn open(&mut self, options: &[(String, String)]) -> Result<()> {
        #[cfg(ffmpeg_6_0)]
        // SAFETY: the context's own codec.
        if unsafe { sys::av_codec_is_decoder(self.codec) } != 0 {
            self.flags |= sys::AV_CODEC_FLAG_COPY_OPAQUE as c_int;
        }
        let mut options = Dictionary::new(options);
        // SAFETY: the context already has its codec, and the dictionary is left with what was not used.
        call(|| unsafe { sys::avcodec_open2(self.0, ptr::null(), &mut options.0) }).map(drop)
    }

    /// The value of one of the options that all video encoders share.
    pub fn shared_option(&self, name: &str) -> Option<String> {
        let (name, object, mut value) = (c_string(name), self.0.cast::<c_void>(), ptr::null_mut());
        let flags = sys::AV_OPT_FLAG_ENCODING_PARAM | sys::AV_OPT_FLAG_VIDEO_PARAM;
        // SAFETY: the context has a class and is only read; the string that it gives is ours to free.
        unsafe {
            sys::av_opt_find(object, name.as_ptr(), ptr::null(), flags, 0).as_ref()?;
            sys::av_opt_get(object, name.as_ptr(), 0, &mut value);
            let copy = text(value.cast());
            sys::av_free(value.cast());
            Some(copy)
        }
    }

    /// Makes a decoder use a device for what that can decode.
    pub fn decode_on(&mut self, device: &Device) {
        // SAFETY: the context frees its own reference.
        self.hw_device_ctx = unsafe { sys::av_buffer_ref(device.0) };
    }

    /// Sets up an encoder that takes only frames on its device. `send_frame` then uploads them.
    pub fn encode_on(&mut self, codec: Codec, device: &Device) -> Result<()> {
        let config = codec.hardware().next().ok_or_else(|| Fault::new("it names no device"))?;
        // SAFETY: the context frees the pool, whose data is a frames context.
        unsafe {
            self.hw_frames_ctx = sys::av_hwframe_ctx_alloc(device.0);
            let pool = &mut *self.hw_frames_ctx.as_ref().expect("out of memory").data.cast::<sys::AVHWFramesContext>();
            (pool.format, pool.sw_format, pool.width, pool.height) =
                (config.pix_fmt, self.pix_fmt, self.width, self.height);
            self.pix_fmt = config.pix_fmt;
            call(|| sys::av_hwframe_ctx_init(self.hw_frames_ctx)).map(drop)
        }
    }

    /// Gives an encoder the usual layout for this many channels, or else the stream's own.
    pub fn set_channels(&mut self, stream: &Stream, usual: Option<c_int>) {
        let source = &stream.parameters.ch_layout;
        let unnamed = (source.order != sys::AVChannelOrder::AV_CHANNEL_ORDER_NATIVE).then_some(source.nb_channels);
        match usual.or(unnamed) {
            // SAFETY: it only writes the layout, which owns no memory.
            Some(channels) => unsafe { sys::av_channel_layout_default(&mut self.ch_layout, channels) },
            None => self.ch_layout = *source,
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
        let mut frame = Frame::empty();
        (frame.format, frame.sample_rate, frame.nb_samples) = (self.sample_fmt as c_int, self.sample_rate, samples);
        // SAFETY: the layout is copied, and the buffers are made for just these samples.
        unsafe {
            call(|| sys::av_channel_layout_copy(&mut frame.ch_layout, &self.ch_layout))?;
            call(|| sys::av_frame_get_buffer(&mut *frame, 0))?;
            sys::av_samples_set_silence(frame.extended_data, 0, samples, self.ch_layout.nb_channels, self.sample_fmt);
        }
        Ok(frame)
    }

    /// Gives a subtitle encoder the styles of the decoder that feeds it.
    pub fn copy_styles(&mut self, decoder: &Self) {
        // SAFETY: the decoder owns that many bytes there.
        let styles = unsafe { slice(decoder.subtitle_header, decoder.subtitle_header_size as usize) };
        (self.subtitle_header, self.subtitle_header_size) = (padded_copy(styles), styles.len() as c_int);
    }

    /// What a muxer needs of an open encoder.
    pub fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::new(self.codec_type, self.codec_id);
        // SAFETY: both are valid, and the context is copied from.
        assert!(unsafe { sys::avcodec_parameters_from_context(&mut *parameters, self.0) } >= 0, "out of memory");
        parameters
    }

    /// `number` comes back as [`Frame::packet_number`].
    pub fn send_packet(&mut self, packet: &mut Packet, number: u64) -> Result<()> {
        #[cfg(not(ffmpeg_6_0))]
        (self.reordered_opaque = number as i64);
        #[cfg(ffmpeg_6_0)]
        (packet.opaque = ptr::without_provenance_mut(number as usize));
        // SAFETY: it takes a reference of its own.
        call(|| unsafe { sys::avcodec_send_packet(self.0, &**packet) }).map(drop)
    }

    /// Makes a decoder give up the frames that it holds.
    pub fn end_packets(&mut self) -> Result<()> {
        // SAFETY: null means the end.
        call(|| unsafe { sys::avcodec_send_packet(self.0, ptr::null()) }).map(drop)
    }

    pub fn receive_frame(&mut self) -> Result<Option<Frame>> {
        // SAFETY: an empty frame.
        let mut frame = receive(Frame::empty(), |frame| unsafe { sys::avcodec_receive_frame(self.0, &mut **frame) })?;
        frame.iter_mut().for_each(Frame::drop_unknown_colour_tags);
        Ok(frame)
    }

    /// Makes a decoder forget its frames, but not the stream's settings.
    pub fn restart(&mut self) {
        // SAFETY: an open decoder.
        unsafe { sys::avcodec_flush_buffers(self.0) }
    }

    /// `None` makes the encoder give up the packets that it holds.
    pub fn send_frame(&mut self, frame: Option<&Frame>) -> Result<()> {
        // An encoder reads as much as its own format needs, whatever the frame holds.
        let misfits = |frame: &Frame| {
            let is_uploaded = !self.hw_frames_ctx.is_null();
            (frame.width, frame.height) != (self.width, self.height)
                || !is_uploaded && frame.format != self.pix_fmt as c_int
        };
        if self.codec_type == sys::AVMediaType::AVMEDIA_TYPE_VIDEO && frame.is_some_and(misfits) {
            return Err(Fault::new("a frame is not in its format"));
        }
        let mut uploaded = Frame::empty();
        // SAFETY: each call takes references of its own, and the pool is the context's.
        unsafe {
            let frame = match frame {
                Some(frame) if !self.hw_frames_ctx.is_null() => {
                    call(|| sys::av_hwframe_get_buffer(self.hw_frames_ctx, &mut *uploaded, 0))?;
                    call(|| sys::av_hwframe_transfer_data(&mut *uploaded, &**frame, 0))?;
                    call(|| sys::av_frame_copy_props(&mut *uploaded, &**frame))?;
                    Some(&uploaded)
                }
                frame => frame,
            };
            call(|| sys::avcodec_send_frame(self.0, frame.map_or(ptr::null(), |frame| &**frame))).map(drop)
        }
    }

    pub fn receive_packet(&mut self) -> Result<Option<Packet>> {
        // SAFETY: an empty packet.
        receive(Packet::empty(), |packet| unsafe { sys::avcodec_receive_packet(self.0, &mut **packet) })
    }
}

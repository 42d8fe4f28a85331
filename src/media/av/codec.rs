//! The codecs that this FFmpeg has, and what they take.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::pixel_format::PixelFormat;
use super::sys::{self, *};
use super::{c_string, text};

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
            let (mut list, config) = (ptr::null(), sys::$config);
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
        // SAFETY: the iterator's own state.
        std::iter::from_fn(move || Self::found(unsafe { sys::av_codec_iterate(&mut state) }))
            .filter(|codec| codec.is_video() && codec.is_encoder())
    }

    pub(super) fn raw(self) -> &'static sys::AVCodec {
        self.0
    }

    pub(super) fn is_encoder(self) -> bool {
        // SAFETY: a static description.
        unsafe { sys::av_codec_is_encoder(self.0) != 0 }
    }

    pub fn is_lossless(self) -> bool {
        codec_properties(self.id()) & (sys::AV_CODEC_PROP_LOSSLESS | sys::AV_CODEC_PROP_LOSSY)
            == sys::AV_CODEC_PROP_LOSSLESS
    }

    pub fn id(self) -> AVCodecID {
        self.0.id
    }

    pub fn name(self) -> String {
        // SAFETY: a static string.
        unsafe { text(self.0.name) }
    }

    pub fn is_audio(self) -> bool {
        self.raw().type_ == sys::AVMEDIA_TYPE_AUDIO
    }

    pub fn is_video(self) -> bool {
        self.0.type_ == AVMEDIA_TYPE_VIDEO
    }

    pub fn is_hardware(self) -> bool {
        self.0.capabilities & (sys::AV_CODEC_CAP_HARDWARE | sys::AV_CODEC_CAP_HYBRID) != 0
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
        let listed = supported!(self, sample_fmts, AV_CODEC_CONFIG_SAMPLE_FORMAT, 0);
        let best_first = [AV_SAMPLE_FMT_FLTP, AV_SAMPLE_FMT_FLT, AV_SAMPLE_FMT_S32, AV_SAMPLE_FMT_S32P];
        let known = best_first.into_iter().chain([AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P]);
        known.filter(|&format| listed.contains(&(format.0))).collect()
    }

    /// The kinds of device that it works with, each with the format of frames that stay on it.
    pub(super) fn hardware(self) -> impl Iterator<Item = &'static sys::AVCodecHWConfig> {
        // SAFETY: it gives static descriptions, then null.
        (0..).map_while(move |index| unsafe { sys::avcodec_get_hw_config(self.0, index).as_ref() })
    }

    /// The names of the kinds of device that it works with.
    pub fn devices(self) -> Vec<String> {
        // SAFETY: it gives null or a static string.
        self.hardware().map(|config| unsafe { text(sys::av_hwdevice_get_type_name(config.device_type)) }).collect()
    }
}

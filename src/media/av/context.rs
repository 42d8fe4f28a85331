//! The codec context behind every decoder and encoder. The types that hold one know whether it is open.

use std::ffi::c_void;
use std::ptr;

use super::codec::Codec;
use super::stream::Parameters;
use super::sys;
use super::{Dictionary, Result, c_string, call, owner, text};

owner!(Context, sys::AVCodecContext, sys::avcodec_free_context);

impl Context {
    pub(super) fn new(codec: Codec) -> Self {
        // SAFETY: a static description.
        Self::own(unsafe { sys::avcodec_alloc_context3(codec.raw()) })
    }

    pub(super) fn with_parameters(codec: Codec, parameters: &Parameters) -> Result<Self> {
        let context = Self::new(codec);
        // SAFETY: both are valid, and the parameters are copied.
        call(|| unsafe { sys::avcodec_parameters_to_context(context.0, parameters.raw()) })?;
        Ok(context)
    }

    /// Options that the codec does not have are ignored. A context that fails to open cannot be used again.
    pub(super) fn open<K: AsRef<[u8]>, V: AsRef<[u8]>>(self, options: &[(K, V)]) -> Result<Self> {
        let mut options = Dictionary::new(options);
        // SAFETY: the context already has its codec, and the dictionary is left with what was not used.
        call(|| unsafe { sys::avcodec_open2(self.0, ptr::null(), &mut options.0) }).map(|_| self)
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

    /// What a muxer must know of the coding.
    pub fn parameters(&self) -> Parameters {
        let parameters = Parameters::new(self.codec_type, self.codec_id);
        // SAFETY: both are valid, and the context is copied from.
        assert!(unsafe { sys::avcodec_parameters_from_context(parameters.raw(), self.0) } >= 0, "out of memory");
        parameters
    }
}

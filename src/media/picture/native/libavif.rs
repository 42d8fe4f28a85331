//! Decoding and encoding AVIF.

use std::ffi::{CString, c_int};
use std::{mem, ptr, slice};

use super::{sys, text};
use crate::frame::{Channels, Pixels, Size};
use crate::media::picture::{Bytes, Failure, Result};

/// The result's name, and what libavif has to add.
fn reason(result: sys::avifResult, details: Option<&sys::avifDiagnostics>) -> String {
    // SAFETY: a static string, and one that libavif terminates.
    let (name, details) =
        unsafe { (text(sys::avifResultToString(result)), details.map(|details| text(details.error.as_ptr()))) };
    details.filter(|details| !details.is_empty()).unwrap_or(name)
}

fn threads() -> c_int {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(16) as c_int)
}

/// What an AVIF's boxes say of its pictures.
pub struct Properties {
    pub size: Size,
    pub depth: u8,
    pub grey: bool,
    pub alpha: bool,
    /// Primaries and transfer.
    pub code_points: [u8; 2],
    pub icc: Option<Bytes>,
    pub exif: Option<Bytes>,
    pub xmp: Option<Bytes>,
    /// A pixel's width and height.
    pub spacing: Option<[u32; 2]>,
    /// The clean aperture's width and height, and its centre's offsets from the picture's.
    pub aperture: Option<[f64; 4]>,
    /// Quarter turns anticlockwise, which come before the mirroring.
    pub turns: u8,
    /// Whether left and right are exchanged, or else top and bottom.
    pub mirrors_across: Option<bool>,
}

/// A parsed file.
pub struct Decoder {
    raw: *mut sys::avifDecoder,
    /// libavif reads these where they lie.
    _bytes: Bytes,
}

// SAFETY: it owns all that it points to, and libavif keeps nothing by thread.
unsafe impl Send for Decoder {}

impl Decoder {
    pub fn open(bytes: Bytes) -> Result<Self> {
        // SAFETY: the bytes stay where they are for as long as the decoder lives.
        unsafe {
            let raw = sys::avifDecoderCreate();
            let settings = raw.as_mut().expect("out of memory");
            // Browsers show the files of early encoders, which strictness refuses.
            (settings.maxThreads, settings.strictFlags) = (threads(), sys::AVIF_STRICT_DISABLED as _);
            let decoder = Self { raw, _bytes: bytes.clone() };
            decoder.check(sys::avifDecoderSetIOMemory(raw, bytes.as_ptr(), bytes.len()))?;
            decoder.check(sys::avifDecoderParse(raw)).map(|()| decoder)
        }
    }

    fn fields(&self) -> &sys::avifDecoder {
        // SAFETY: ours, and not null.
        unsafe { &*self.raw }
    }

    /// libavif refuses boxes that are newer than itself just as it refuses broken ones.
    fn check(&self, result: sys::avifResult) -> Result<()> {
        let reason = || reason(result, Some(&self.fields().diag));
        match result {
            sys::AVIF_RESULT_OK => Ok(()),
            sys::AVIF_RESULT_TRUNCATED_DATA | sys::AVIF_RESULT_DECODE_COLOR_FAILED => Err(Failure::Damaged(reason())),
            // SAFETY: a static string.
            _ => Err(Failure::Unsupported(format!("libavif {}: {}", unsafe { text(sys::avifVersion()) }, reason()))),
        }
    }

    /// The colours' code points may be known only once a picture has been decoded.
    pub fn properties(&self) -> Properties {
        // SAFETY: a parsed decoder has an image, which owns its blocks of data. The one field of `imir` is a byte,
        // whose name has changed.
        let (image, axis) =
            unsafe { (&*self.fields().image, mem::transmute_copy::<_, u8>(&(*self.fields().image).imir)) };
        // SAFETY: a block that is not empty has that many bytes.
        let block = |block: &sys::avifRWData| {
            (block.size > 0).then(|| Bytes::copy_from_slice(unsafe { slice::from_raw_parts(block.data, block.size) }))
        };
        let has = |flag: sys::avifTransformFlag| image.transformFlags & flag as sys::avifTransformFlags != 0;
        let clap = &image.clap;
        let parts = [(clap.widthN, clap.widthD), (clap.heightN, clap.heightD)];
        let parts = [parts[0], parts[1], (clap.horizOffN, clap.horizOffD), (clap.vertOffN, clap.vertOffD)];
        Properties {
            size: Size::new(image.width, image.height),
            depth: image.depth as u8,
            grey: image.yuvFormat == sys::AVIF_PIXEL_FORMAT_YUV400,
            alpha: self.fields().alphaPresent != 0,
            code_points: [image.colorPrimaries as u8, image.transferCharacteristics as u8],
            icc: block(&image.icc),
            exif: block(&image.exif),
            xmp: block(&image.xmp),
            spacing: has(sys::AVIF_TRANSFORM_PASP).then_some([image.pasp.hSpacing, image.pasp.vSpacing]),
            aperture: has(sys::AVIF_TRANSFORM_CLAP)
                .then(|| parts.map(|(num, den)| f64::from(num as i32) / f64::from(den))),
            turns: if has(sys::AVIF_TRANSFORM_IROT) { image.irot.angle % 4 } else { 0 },
            mirrors_across: has(sys::AVIF_TRANSFORM_IMIR).then_some(axis == 1),
        }
    }

    /// How long each frame lasts, in seconds.
    pub fn durations(&self) -> Result<Vec<f64>> {
        let duration = |frame: u32| {
            // SAFETY: all zeros is a timing.
            let mut timing: sys::avifImageTiming = unsafe { mem::zeroed() };
            // SAFETY: a parsed decoder, which checks the number.
            self.check(unsafe { sys::avifDecoderNthImageTiming(self.raw, frame, &mut timing) })
                .map(|()| timing.duration)
        };
        (0..self.fields().imageCount as u32).map(duration).collect()
    }

    pub fn decode(&mut self, frame: usize) -> Result<()> {
        // SAFETY: a parsed decoder, which checks the number.
        self.check(unsafe { sys::avifDecoderNthImage(self.raw, frame as u32) })
    }

    /// The decoded picture as RGBA of its own depth, with straight alpha and no padding.
    pub fn rgba(&self) -> Result<Vec<u8>> {
        // SAFETY: the defaults are the image's size and depth, for which the buffer is made. An image that has
        // no planes yet is refused.
        unsafe {
            let (image, mut rgb) = (self.fields().image, mem::zeroed::<sys::avifRGBImage>());
            sys::avifRGBImageSetDefaults(&mut rgb, image);
            (rgb.format, rgb.avoidLibYUV) = (sys::AVIF_RGB_FORMAT_RGBA, 1);
            rgb.rowBytes = rgb.width * sys::avifRGBImagePixelSize(&rgb);
            let mut bytes = vec![0; rgb.rowBytes as usize * rgb.height as usize];
            rgb.pixels = bytes.as_mut_ptr();
            self.check(sys::avifImageYUVToRGB(image, &mut rgb)).map(|()| bytes)
        }
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: ours, and freed once.
        unsafe { sys::avifDecoderDestroy(self.raw) }
    }
}

/// What is stored with the pixels.
#[derive(Default)]
pub struct Description {
    /// Primaries, transfer and matrix.
    pub code_points: [u8; 3],
    pub icc: Bytes,
    pub exif: Bytes,
    pub xmp: Bytes,
    pub spacing: Option<[u32; 2]>,
}

/// Collects frames into a file. Its errors are libavif's words.
pub struct Encoder(*mut sys::avifEncoder);

// SAFETY: as for `Decoder`.
unsafe impl Send for Encoder {}

impl Encoder {
    /// `quantiser` is from 0 to 63, `speed` from 0 to 10, and durations count `timescale` to a second.
    pub fn new(codec: &str, quantiser: u8, speed: u8, timescale: u64, options: &[(String, String)]) -> Self {
        let c_string = |text: &str| CString::new(text).unwrap_or_default();
        // SAFETY: plain fields of a new encoder, and strings that are copied.
        unsafe {
            let raw = sys::avifEncoderCreate();
            let settings = raw.as_mut().expect("out of memory");
            settings.codecChoice = sys::avifCodecChoiceFromName(c_string(codec).as_ptr());
            (settings.maxThreads, settings.speed, settings.timescale) = (threads(), speed.into(), timescale);
            (settings.minQuantizer, settings.maxQuantizer) = (quantiser.into(), quantiser.into());
            for (key, value) in options {
                sys::avifEncoderSetCodecSpecificOption(raw, c_string(key).as_ptr(), c_string(value).as_ptr());
            }
            Self(raw)
        }
    }

    fn check(&self, result: sys::avifResult) -> std::result::Result<(), String> {
        // SAFETY: ours, and not null.
        if result == sys::AVIF_RESULT_OK { Ok(()) } else { Err(reason(result, Some(unsafe { &(*self.0).diag }))) }
    }

    /// Takes YUV or grey. A still picture has no duration.
    pub fn add(
        &mut self,
        pixels: &Pixels,
        with: &Description,
        duration: Option<u64>,
    ) -> std::result::Result<(), String> {
        let format = pixels.format;
        let layout = match format.channels {
            Channels::Grey => sys::AVIF_PIXEL_FORMAT_YUV400,
            Channels::Yuv { subsampling: [0, 0], .. } => sys::AVIF_PIXEL_FORMAT_YUV444,
            Channels::Yuv { subsampling: [1, 0], .. } => sys::AVIF_PIXEL_FORMAT_YUV422,
            Channels::Yuv { subsampling: [1, 1], .. } => sys::AVIF_PIXEL_FORMAT_YUV420,
            _ => return Err("AVIF has no such pixel format".into()),
        };
        if format.size.pixels() == 0 || ![8, 10, 12].contains(&format.depth) {
            return Err("AVIF has no such size or depth".into());
        }
        let planes = if format.alpha { sys::AVIF_PLANES_ALL } else { sys::AVIF_PLANES_YUV };
        // SAFETY: the image is freed once. Its planes have the format's sizes, and each row is copied within one.
        unsafe {
            let raw = sys::avifImageCreate(format.size.width, format.size.height, format.depth.into(), layout);
            assert!(
                !raw.is_null() && sys::avifImageAllocatePlanes(raw, planes as _) == sys::AVIF_RESULT_OK,
                "out of memory"
            );
            sys::avifImageSetProfileICC(raw, with.icc.as_ptr(), with.icc.len());
            sys::avifImageSetMetadataExif(raw, with.exif.as_ptr(), with.exif.len());
            sys::avifImageSetMetadataXMP(raw, with.xmp.as_ptr(), with.xmp.len());
            let image = &mut *raw;
            [image.colorPrimaries, image.transferCharacteristics, image.matrixCoefficients] =
                with.code_points.map(u16::from);
            image.yuvRange = if format.full_range { sys::AVIF_RANGE_FULL } else { sys::AVIF_RANGE_LIMITED };
            image.transformFlags = with.spacing.map_or(sys::AVIF_TRANSFORM_NONE, |_| sys::AVIF_TRANSFORM_PASP) as _;
            [image.pasp.hSpacing, image.pasp.vSpacing] = with.spacing.unwrap_or([1, 1]);
            for plane in 0..format.planes() {
                let (start, stride) = match plane == format.colour_planes() {
                    true => (image.alphaPlane, image.alphaRowBytes as usize),
                    false => (image.yuvPlanes[plane], image.yuvRowBytes[plane] as usize),
                };
                for (y, row) in pixels.rows(plane).enumerate() {
                    ptr::copy_nonoverlapping(row.as_ptr(), start.add(y * stride), row.len().min(stride));
                }
            }
            let flags =
                if duration.is_some() { sys::AVIF_ADD_IMAGE_FLAG_NONE } else { sys::AVIF_ADD_IMAGE_FLAG_SINGLE };
            let result = sys::avifEncoderAddImage(self.0, raw, duration.unwrap_or(1), flags as _);
            sys::avifImageDestroy(raw);
            self.check(result)
        }
    }

    pub fn finish(self) -> std::result::Result<Vec<u8>, String> {
        let mut output = sys::avifRWData { data: ptr::null_mut(), size: 0 };
        // SAFETY: it fills the block if it succeeds, which is copied before it is freed.
        unsafe {
            let result = self.check(sys::avifEncoderFinish(self.0, &mut output));
            let bytes = result.map(|()| slice::from_raw_parts(output.data, output.size).to_vec());
            sys::avifRWDataFree(&mut output);
            bytes
        }
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // SAFETY: ours, and freed once.
        unsafe { sys::avifEncoderDestroy(self.0) }
    }
}

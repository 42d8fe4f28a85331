//! Decoded pictures and sound.

use std::ffi::{c_int, c_void};

use super::colour_tags::ColourTags;
use super::pixel_format::PixelFormat;
use super::stream::Tags;
use super::sys::{self, AV_CHANNEL_ORDER_UNSPEC, AVFrameSideDataType};
use super::{Fault, Result, call, owner, setters, side_data, slice, text, timestamp};
use crate::frame::{Pixels, Plane, Size};

owner!(
    /// A picture, or a run of sound samples.
    Frame,
    sys::AVFrame,
    sys::av_frame_free
);

// SAFETY: `&Frame` only reads it, or adds references to its buffers, which count them atomically.
unsafe impl Sync for Frame {}

/// What encoders' and filters' vector code needs of addresses and strides.
const ALIGNMENT: usize = 32;

impl Frame {
    /// It must be filled before it leaves this module.
    pub(super) fn empty() -> Self {
        // SAFETY: it takes no arguments.
        Self::own(unsafe { sys::av_frame_alloc() })
    }

    fn without_planes(format: PixelFormat, size: Size) -> Self {
        let mut frame = Self::empty();
        let fields = frame.fields();
        (fields.format, fields.width, fields.height) = (format.id().0, size.width as c_int, size.height as c_int);
        frame
    }

    fn fields(&mut self) -> &mut sys::AVFrame {
        // SAFETY: the struct is ours alone, though its buffers may be shared.
        unsafe { &mut *self.0 }
    }

    setters! {
        set_pts: pts: i64,
        set_quality: quality: c_int,
        set_pixel_aspect: sample_aspect_ratio: sys::AVRational,
    }

    /// A picture whose bytes are all `fill`.
    pub fn filled(format: PixelFormat, size: Size, fill: u8) -> Result<Self> {
        let frame = Self::without_planes(format, size);
        // SAFETY: the frame has a format and size; each buffer is then new and ours alone.
        unsafe {
            call(|| sys::av_frame_get_buffer(frame.0, 0))?;
            for buffer in frame.buf.iter().filter_map(|buffer| buffer.as_ref()) {
                buffer.data.write_bytes(fill, buffer.size);
            }
        }
        Ok(frame)
    }

    /// A picture that keeps `pixels` alive and reads their memory, if FFmpeg can use it as it lies.
    pub fn sharing(pixels: &Pixels, format: PixelFormat) -> Option<Self> {
        unsafe extern "C" fn release(owner: *mut c_void, _: *mut u8) {
            // SAFETY: the box made below, which FFmpeg releases once.
            drop(unsafe { Box::from_raw(owner.cast::<Pixels>()) });
        }
        if !format.is_plain() {
            return None;
        }
        let mut frame = Self::without_planes(format, pixels.format.size);
        frame.pixel_format().ok()?;
        for (index, component) in format.components().iter().enumerate() {
            let Plane { bytes, stride } = pixels.plane(index);
            let plane = component.plane as usize;
            let linesize = c_int::try_from(stride).ok()?;
            let aligned = (bytes.as_ptr().addr() | stride).is_multiple_of(ALIGNMENT);
            if !aligned || stride < frame.row_bytes(plane) || bytes.len() < stride * frame.rows(plane) {
                return None;
            }
            let (data, owner) = (bytes.as_ptr().cast_mut(), Box::into_raw(Box::new(pixels.clone())).cast());
            let flags = sys::AV_BUFFER_FLAG_READONLY;
            // SAFETY: the clone keeps the bytes alive and unchanged, and FFmpeg is told not to write.
            frame.fields().buf[plane] =
                unsafe { sys::av_buffer_create(data, bytes.len(), Some(release), owner, flags) };
            assert!(!frame.buf[plane].is_null(), "out of memory");
            (frame.fields().data[plane], frame.fields().linesize[plane]) = (data, linesize);
        }
        Some(frame)
    }

    /// Fails unless it is a picture in host memory: sound has a sample format in the same field, and the planes of a
    /// picture on a device are handles.
    pub fn pixel_format(&self) -> Result<PixelFormat> {
        let is_picture = self.width > 0 && self.height > 0;
        let format = PixelFormat::from_number(self.format).filter(|format| is_picture && !format.is_hardware());
        format.ok_or_else(|| Fault::new("unknown pixel format"))
    }

    pub fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }

    fn rows(&self, plane: usize) -> usize {
        let shift = self.pixel_format().map_or(0, |format| format.subsampling()[1]);
        (self.height as usize).div_ceil(if plane == 1 || plane == 2 { 1 << shift } else { 1 })
    }

    fn row_bytes(&self, plane: usize) -> usize {
        let has_plane =
            |format: &PixelFormat| format.components().iter().any(|component| component.plane as usize == plane);
        let format = self.pixel_format().ok().filter(has_plane).expect("a plane of a picture in host memory");
        // SAFETY: the plane is one of the format's.
        usize::try_from(unsafe { sys::av_image_get_linesize(format.id(), self.width, plane as c_int) })
            .expect("a row's length")
    }

    /// Some decoders give their rows from the bottom up.
    pub fn is_top_down(&self) -> bool {
        self.linesize.iter().all(|&stride| stride >= 0)
    }

    /// One plane of a top-down picture.
    pub fn plane(&self, plane: usize) -> Plane<'_> {
        let stride = usize::try_from(self.linesize[plane]).expect("a top-down picture");
        let length = self.rows(plane).saturating_sub(1) * stride + self.row_bytes(plane);
        // SAFETY: the frame owns every row.
        Plane { bytes: unsafe { slice(self.data[plane], length) }, stride }
    }

    fn row_start(&self, plane: usize, y: usize) -> *mut u8 {
        assert!(y < self.rows(plane) && !self.data[plane].is_null());
        self.data[plane].wrapping_offset(y as isize * self.linesize[plane] as isize)
    }

    pub fn row(&self, plane: usize, y: usize) -> &[u8] {
        // SAFETY: the frame owns the row.
        unsafe { slice(self.row_start(plane, y), self.row_bytes(plane)) }
    }

    /// A row of a picture from [`Self::filled`].
    pub fn row_mut(&mut self, plane: usize, y: usize) -> &mut [u8] {
        // SAFETY: the frame owns the row, and shares it with no other.
        unsafe {
            assert!(sys::av_frame_is_writable(self.0) != 0);
            std::slice::from_raw_parts_mut(self.row_start(plane, y), self.row_bytes(plane))
        }
    }

    /// Reads one component of a row, however it is packed. `samples` is at most as long as the row.
    pub fn read_row(&self, format: PixelFormat, component: usize, y: usize, samples: &mut [u32]) {
        self.check_row(format, component, y, samples.len());
        let mut data: [*const u8; 4] = std::array::from_fn(|plane| self.data[plane].cast_const());
        let (to, width) = (samples.as_mut_ptr().cast(), samples.len() as c_int);
        let (strides, description) = (self.linesize.as_ptr(), format.description());
        // SAFETY: the samples read were checked to lie in the picture.
        unsafe {
            sys::av_read_image_line2(
                to,
                data.as_mut_ptr(),
                strides,
                description,
                0,
                y as _,
                component as _,
                width,
                0,
                4,
            );
        }
    }

    fn check_row(&self, format: PixelFormat, component: usize, y: usize, samples: usize) {
        let [across, down] = if component == 1 || component == 2 { format.subsampling() } else { [0, 0] };
        assert!(self.pixel_format().is_ok_and(|own| own == format) && component < format.components().len());
        assert!(
            samples <= (self.width as usize).div_ceil(1 << across) && y < (self.height as usize).div_ceil(1 << down)
        );
    }

    /// The colours of a picture with a palette, as `0xAARRGGBB`.
    pub fn palette(&self) -> &[u32] {
        assert!(self.pixel_format().is_ok_and(PixelFormat::has_palette));
        // SAFETY: such a picture's second plane is 256 aligned words.
        unsafe { slice(self.data[1].cast(), 256) }
    }

    /// Brings a picture from a hardware decoder to host memory.
    pub fn download(self) -> Result<Self> {
        if self.hw_frames_ctx.is_null() {
            return Ok(self);
        }
        let copy = Self::empty();
        // SAFETY: an empty destination is allocated by the transfer.
        unsafe {
            call(|| sys::av_hwframe_transfer_data(copy.0, self.0, 0))?;
            call(|| sys::av_frame_copy_props(copy.0, self.0))?;
        }
        Ok(copy)
    }

    pub fn side_data(&self, kind: AVFrameSideDataType) -> Option<&[u8]> {
        // SAFETY: it gives null, or an entry that the frame owns.
        unsafe { sys::av_frame_get_side_data(self.0, kind).as_ref().map(|entry| slice(entry.data, entry.size)) }
    }

    /// Side data that FFmpeg could read past the end of is left out.
    pub fn add_side_data(&mut self, kind: AVFrameSideDataType, bytes: &[u8]) {
        if !side_data::fits_frame(kind, bytes) {
            return;
        }
        // SAFETY: the copy is into a buffer just made with that length.
        unsafe {
            let entry = sys::av_frame_new_side_data(self.0, kind, bytes.len()).as_mut().expect("out of memory");
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), entry.data, bytes.len());
        }
    }

    pub fn tags(&self) -> Tags {
        // SAFETY: the frame's own dictionary.
        unsafe { Tags::read(self.metadata) }
    }

    pub fn is_damaged(&self) -> bool {
        self.decode_error_flags != 0 || self.flags & sys::AV_FRAME_FLAG_CORRUPT != 0
    }

    /// The arguments of an `abuffer` filter that takes this sound. Unnamed channels get the usual names.
    pub fn describe_sound(&mut self) -> String {
        let mut layout = [0; 256];
        // SAFETY: an unspecified layout owns no memory, and the description is cut to its buffer.
        let layout = unsafe {
            if self.ch_layout.order == AV_CHANNEL_ORDER_UNSPEC {
                let channels = self.ch_layout.nb_channels;
                sys::av_channel_layout_default(&mut self.fields().ch_layout, channels);
            }
            sys::av_channel_layout_describe(&self.ch_layout, layout.as_mut_ptr(), layout.len());
            text(layout.as_ptr())
        };
        let (rate, format) = (self.sample_rate, self.format);
        format!("time_base=1/{rate}:sample_rate={rate}:sample_fmt={format}:channel_layout={layout}")
    }

    pub fn colour_tags(&self) -> ColourTags {
        ColourTags {
            primaries: self.color_primaries,
            transfer: self.color_trc,
            space: self.colorspace,
            range: self.color_range,
            location: self.chroma_location,
        }
    }

    pub fn set_colour_tags(&mut self, tags: ColourTags) {
        let (fields, tags) = (self.fields(), tags.known());
        (fields.color_primaries, fields.color_trc, fields.colorspace) = (tags.primaries, tags.transfer, tags.space);
        (fields.color_range, fields.chroma_location) = (tags.range, tags.location);
    }
}

/// Clones share the samples.
impl Clone for Frame {
    fn clone(&self) -> Self {
        // SAFETY: our own frame.
        Self::own(unsafe { sys::av_frame_clone(self.0) })
    }
}

#[cfg(not(ffmpeg_6_0))]
impl Frame {
    /// The number that its packet was sent to the decoder with.
    pub fn packet_number(&self) -> u64 {
        self.reordered_opaque as u64
    }

    pub fn length(&self) -> Option<i64> {
        timestamp(self.pkt_duration).filter(|&length| length > 0)
    }
}

#[cfg(ffmpeg_6_0)]
impl Frame {
    /// The number that its packet was sent to the decoder with.
    pub fn packet_number(&self) -> u64 {
        self.opaque.addr() as u64
    }

    pub fn length(&self) -> Option<i64> {
        timestamp(self.duration).filter(|&length| length > 0)
    }
}

#[cfg(not(ffmpeg_6_1))]
impl Frame {
    /// If it is interlaced, whether the top field comes first.
    pub fn top_field_first(&self) -> Option<bool> {
        (self.interlaced_frame != 0).then_some(self.top_field_first != 0)
    }

    pub fn mark_interlaced(&mut self, top_field_first: bool) {
        (self.fields().interlaced_frame, self.fields().top_field_first) = (1, top_field_first.into());
    }
}

#[cfg(ffmpeg_6_1)]
impl Frame {
    /// If it is interlaced, whether the top field comes first.
    pub fn top_field_first(&self) -> Option<bool> {
        (self.flags & sys::AV_FRAME_FLAG_INTERLACED != 0)
            .then_some(self.flags & sys::AV_FRAME_FLAG_TOP_FIELD_FIRST != 0)
    }

    pub fn mark_interlaced(&mut self, top_field_first: bool) {
        self.fields().flags |=
            sys::AV_FRAME_FLAG_INTERLACED | if top_field_first { sys::AV_FRAME_FLAG_TOP_FIELD_FIRST } else { 0 };
    }
}

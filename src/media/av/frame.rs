//! Decoded pictures and sound.

use std::ffi::{c_int, c_void};

use super::sys::{self, AVFrameSideDataType};
use super::{Fault, PixelFormat, Result, Tags, call, drop_unknown_colour_tags, owner, slice, text, timestamp};
use crate::frame::{Pixels, Plane, Size};

owner!(
    /// A picture, or a run of sound samples.
    Frame,
    sys::AVFrame,
    sys::av_frame_free
);

/// What encoders' and filters' vector code needs of addresses and strides.
const ALIGNMENT: usize = 32;

impl Frame {
    pub fn empty() -> Self {
        // SAFETY: it takes no arguments.
        Self::own(unsafe { sys::av_frame_alloc() })
    }

    fn without_planes(format: PixelFormat, size: Size) -> Self {
        let mut frame = Self::empty();
        (frame.format, frame.width, frame.height) = (format.id as c_int, size.width as c_int, size.height as c_int);
        frame
    }

    /// A picture whose bytes are all `fill`.
    pub fn filled(format: PixelFormat, size: Size, fill: u8) -> Result<Self> {
        let mut frame = Self::without_planes(format, size);
        // SAFETY: the frame has a format and size; each buffer is then new and ours alone.
        unsafe {
            call(|| sys::av_frame_get_buffer(&mut *frame, 0))?;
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
        for (index, component) in format.components().iter().enumerate() {
            let Plane { bytes, stride } = pixels.plane(index);
            let plane = component.plane as usize;
            let aligned = (bytes.as_ptr().addr() | stride).is_multiple_of(ALIGNMENT);
            if !aligned || stride < frame.row_bytes(plane) || bytes.len() < stride * frame.rows(plane) {
                return None;
            }
            let (data, owner) = (bytes.as_ptr().cast_mut(), Box::into_raw(Box::new(pixels.clone())).cast());
            let flags = sys::AV_BUFFER_FLAG_READONLY;
            // SAFETY: the clone keeps the bytes alive and unchanged, and FFmpeg is told not to write.
            frame.buf[plane] = unsafe { sys::av_buffer_create(data, bytes.len(), Some(release), owner, flags) };
            assert!(!frame.buf[plane].is_null(), "out of memory");
            (frame.data[plane], frame.linesize[plane]) = (data, stride as c_int);
        }
        Some(frame)
    }

    pub fn pixel_format(&self) -> Result<PixelFormat> {
        PixelFormat::from_number(self.format).ok_or_else(|| Fault::new("unknown pixel format"))
    }

    pub fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }

    fn rows(&self, plane: usize) -> usize {
        let shift = self.pixel_format().map_or(0, |format| format.subsampling()[1]);
        (self.height as usize).div_ceil(if plane == 1 || plane == 2 { 1 << shift } else { 1 })
    }

    fn row_bytes(&self, plane: usize) -> usize {
        // SAFETY: it takes only numbers.
        let length = |format: PixelFormat| unsafe { sys::av_image_get_linesize(format.id, self.width, plane as c_int) };
        self.pixel_format().map_or(0, length).max(0) as usize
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
        assert!(format.id as c_int == self.format && component < format.components().len());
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
        let mut copy = Self::empty();
        // SAFETY: an empty destination is allocated by the transfer.
        unsafe {
            call(|| sys::av_hwframe_transfer_data(&mut *copy, self.0, 0))?;
            call(|| sys::av_frame_copy_props(&mut *copy, self.0))?;
        }
        Ok(copy)
    }

    pub fn side_data(&self, kind: AVFrameSideDataType) -> Option<&[u8]> {
        // SAFETY: it gives null, or an entry that the frame owns.
        unsafe { sys::av_frame_get_side_data(self.0, kind).as_ref().map(|entry| slice(entry.data, entry.size)) }
    }

    pub fn add_side_data(&mut self, kind: AVFrameSideDataType, bytes: &[u8]) {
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
            if self.ch_layout.order == sys::AVChannelOrder::AV_CHANNEL_ORDER_UNSPEC {
                let channels = self.ch_layout.nb_channels;
                sys::av_channel_layout_default(&mut self.ch_layout, channels);
            }
            sys::av_channel_layout_describe(&self.ch_layout, layout.as_mut_ptr(), layout.len());
            text(layout.as_ptr())
        };
        let (rate, format) = (self.sample_rate, self.format);
        format!("time_base=1/{rate}:sample_rate={rate}:sample_fmt={format}:channel_layout={layout}")
    }

    /// Sets its primaries and transfer from code points of ITU-T H.273. Unknown ones become "unspecified".
    pub fn set_code_points(&mut self, primaries: u8, transfer: u8) {
        // SAFETY: our own fields, which are made valid again before anything reads them as enums.
        unsafe {
            (&raw mut (*self.0).color_primaries).cast::<u32>().write(primaries.into());
            (&raw mut (*self.0).color_trc).cast::<u32>().write(transfer.into());
        }
        self.drop_unknown_colour_tags();
    }

    pub(super) fn drop_unknown_colour_tags(&mut self) {
        let frame = self.0;
        // SAFETY: our own fields.
        unsafe {
            let (primaries, transfer) = (&raw mut (*frame).color_primaries, &raw mut (*frame).color_trc);
            let (space, range) = (&raw mut (*frame).colorspace, &raw mut (*frame).color_range);
            drop_unknown_colour_tags(primaries, transfer, space, range, &raw mut (*frame).chroma_location);
        }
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
        (self.interlaced_frame, self.top_field_first) = (1, top_field_first.into());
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
        self.flags |=
            sys::AV_FRAME_FLAG_INTERLACED | if top_field_first { sys::AV_FRAME_FLAG_TOP_FIELD_FIRST } else { 0 };
    }
}

//! The host's objects, made safe to use.
//!
//! Each holds a handle that the host gave out and that stays valid for as long as the object lives. That is the reason
//! for every `unsafe` here that gives no other.

use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use upframe::{Plane, PlaneMut};

use super::Result;
use super::ffi::{self, Api, Handle, VideoFormat, VideoInfo};

pub(super) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// The core outlives the filters that were made on it.
#[derive(Clone, Copy)]
pub struct Core(pub(super) &'static Api, pub(super) Handle);

// SAFETY: the host lets any thread use a core and a node.
unsafe impl Send for Core {}
unsafe impl Sync for Core {}
unsafe impl Send for Node {}
unsafe impl Sync for Node {}

impl Core {
    pub fn warn(self, message: &str) {
        unsafe { (self.0.log_message)(ffi::WARNING, c_text(&format!("upframe: {message}")).as_ptr(), self.1) }
    }

    pub fn format(self, id: i64) -> Option<VideoFormat> {
        let mut format = VideoFormat::default();
        let found = unsafe { (self.0.get_video_format_by_id)(&mut format, id.try_into().ok()?, self.1) };
        (found != 0).then_some(format)
    }

    /// A frame to be filled, with the properties of `like`.
    pub fn new_frame(self, shape: Shape, like: Option<&Frame>) -> Result<NewFrame> {
        shape.check()?;
        let like = like.map_or(ptr::null_mut(), |frame| frame.1);
        let frame = unsafe { (self.0.new_video_frame)(&shape.format, shape.width, shape.height, like, self.1) };
        Ok(NewFrame(Frame(self.0, frame)))
    }
}

/// A frame's format and size.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub format: VideoFormat,
    pub width: c_int,
    pub height: c_int,
}

impl Shape {
    /// The host ends the process when it is asked for a frame that fails this.
    pub fn check(self) -> Result<()> {
        let Self { format, width, height } = self;
        let [across, down] = format.subsampling.map(|shift| 1 << shift);
        if width > 0 && height > 0 && width % across == 0 && height % down == 0 {
            return Ok(());
        }
        Err(format!("the output would be {width}x{height}, but its format needs multiples of {across}x{down}").into())
    }

    /// The shape of such a frame's `_Alpha`.
    pub fn alpha(self) -> Self {
        Self { format: VideoFormat { family: ffi::GREY, subsampling: [0; 2], planes: 1, ..self.format }, ..self }
    }
}

/// A call's arguments or a frame's properties. A value of another type counts as missing.
#[derive(Clone, Copy)]
pub struct Map<'a>(pub(super) &'static Api, pub(super) Handle, pub(super) PhantomData<&'a ()>);

/// The host's getters report a missing value through their last argument.
fn found<T>(get: impl FnOnce(&mut c_int) -> T) -> Option<T> {
    let mut error = 0;
    let value = get(&mut error);
    (error == 0).then_some(value)
}

impl<'a> Map<'a> {
    pub fn int(self, key: &CStr) -> Option<i64> {
        found(|error| unsafe { (self.0.map_get_int)(self.1, key.as_ptr(), 0, error) })
    }

    pub fn float(self, key: &CStr) -> Option<f64> {
        found(|error| unsafe { (self.0.map_get_float)(self.1, key.as_ptr(), 0, error) })
    }

    pub fn texts(self, key: &CStr) -> impl Iterator<Item = &'a [u8]> {
        (0..).map_while(move |index| {
            let length = found(|error| unsafe { (self.0.map_get_data_size)(self.1, key.as_ptr(), index, error) })?;
            // SAFETY: the map holds this many bytes, and does not change while it is borrowed.
            found(|error| unsafe { (self.0.map_get_data)(self.1, key.as_ptr(), index, error) })
                .map(|bytes| unsafe { slice::from_raw_parts(bytes, length as usize) })
        })
    }

    /// For an argument that is declared as a video clip.
    pub(super) fn node(self, key: &CStr) -> Option<Node> {
        found(|error| unsafe { (self.0.map_get_node)(self.1, key.as_ptr(), 0, error) }).map(|node| Node(self.0, node))
    }

    pub fn frame(self, key: &CStr) -> Option<Frame> {
        // The getter would also give a frame of sound.
        if unsafe { (self.0.map_get_type)(self.1, key.as_ptr()) } != ffi::VIDEO_FRAME {
            return None;
        }
        let frame = found(|error| unsafe { (self.0.map_get_frame)(self.1, key.as_ptr(), 0, error) })?;
        Some(Frame(self.0, frame))
    }
}

/// A video clip.
pub struct Node(&'static Api, pub(super) Handle);

impl Node {
    pub fn info(&self) -> VideoInfo {
        unsafe { *(self.0.get_video_info)(self.1) }
    }

    /// Waits for the first frame. The host allows that only while a filter is being made.
    pub(super) fn first_frame(&self) -> Result<Frame> {
        let mut message = [0u8; 1024];
        // SAFETY: the last byte stays zero.
        let frame = unsafe { (self.0.get_frame)(0, self.1, message.as_mut_ptr().cast(), message.len() as c_int - 1) };
        if frame.is_null() {
            return Err(CStr::from_bytes_until_nul(&message)?.to_string_lossy().into());
        }
        Ok(Frame(self.0, frame))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        unsafe { (self.0.free_node)(self.1) }
    }
}

/// A video frame, which others may be reading too.
pub struct Frame(pub(super) &'static Api, pub(super) Handle);

impl Frame {
    pub fn shape(&self) -> Shape {
        let Self(api, frame) = *self;
        unsafe {
            let format = *(api.get_video_frame_format)(frame);
            Shape { format, width: (api.get_frame_width)(frame, 0), height: (api.get_frame_height)(frame, 0) }
        }
    }

    pub fn properties(&self) -> Map<'_> {
        Map(self.0, unsafe { (self.0.get_frame_properties_ro)(self.1) }, PhantomData)
    }

    /// The number, stride and length in bytes of each plane.
    fn extents(&self) -> impl Iterator<Item = (c_int, usize, usize)> + use<> {
        let Self(api, frame) = *self;
        (0..self.shape().format.planes).map(move |plane| {
            let (stride, rows) = unsafe { ((api.get_stride)(frame, plane), (api.get_frame_height)(frame, plane)) };
            (plane, stride as usize, stride as usize * rows as usize)
        })
    }

    pub fn planes(&self) -> impl Iterator<Item = Plane<'_>> {
        self.extents().map(|(plane, stride, length)| {
            // SAFETY: strides are positive, every row has a whole stride, and nobody writes to a shared frame.
            Plane { bytes: unsafe { slice::from_raw_parts((self.0.get_read_ptr)(self.1, plane), length) }, stride }
        })
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        unsafe { (self.0.free_frame)(self.1) }
    }
}

/// A frame that only we hold.
pub struct NewFrame(Frame);

impl NewFrame {
    pub fn planes(&mut self) -> impl Iterator<Item = PlaneMut<'_>> {
        let Frame(api, frame) = self.0;
        self.0.extents().map(move |(plane, stride, length)| {
            // SAFETY: each plane of a new frame has memory of its own, which the engine only writes to.
            PlaneMut { bytes: unsafe { slice::from_raw_parts_mut((api.get_write_ptr)(frame, plane), length) }, stride }
        })
    }

    fn properties(&mut self) -> (&'static Api, Handle) {
        (self.0.0, unsafe { (self.0.0.get_frame_properties_rw)(self.0.1) })
    }

    pub fn set(&mut self, key: &CStr, value: impl Into<i64>) {
        let (api, map) = self.properties();
        unsafe { (api.map_set_int)(map, key.as_ptr(), value.into(), ffi::REPLACE) };
    }

    pub fn attach(&mut self, key: &CStr, frame: Self) {
        let (api, map) = self.properties();
        unsafe { (api.map_set_frame)(map, key.as_ptr(), frame.0.1, ffi::REPLACE) };
    }

    pub fn remove(&mut self, key: &CStr) {
        let (api, map) = self.properties();
        unsafe { (api.map_delete_key)(map, key.as_ptr()) };
    }

    /// Gives our reference to the host.
    pub(super) fn into_handle(self) -> Handle {
        ManuallyDrop::new(self).0.1
    }
}

//! The part of VapourSynth's C API, version 4.0, that the plugin calls.

use std::ffi::{c_char, c_int, c_void};

pub const API_VERSION: c_int = 4 << 16;

pub const GREY: c_int = 1;
pub const RGB: c_int = 2;
pub const YUV: c_int = 3;
pub const FLOAT: c_int = 1;

pub const PARALLEL: c_int = 0;
pub const GENERAL_REQUESTS: c_int = 0;
pub const SAME_FRAME_REQUESTS: c_int = 2;
pub const INITIAL: c_int = 0;
pub const ALL_FRAMES_READY: c_int = 1;
pub const REPLACE: c_int = 0;
pub const WARNING: c_int = 2;
pub const VIDEO_FRAME: c_int = 7;

/// A pointer to one of the host's objects.
pub type Handle = *mut c_void;
type Text = *const c_char;

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct VideoFormat {
    /// 0 if the format varies from frame to frame.
    pub family: c_int,
    pub sample_type: c_int,
    pub bits: c_int,
    pub bytes: c_int,
    /// Log2, across and then down.
    pub subsampling: [c_int; 2],
    pub planes: c_int,
}

/// A rate or a size that varies is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VideoInfo {
    pub format: VideoFormat,
    pub fps: [i64; 2],
    pub width: c_int,
    pub height: c_int,
    pub frames: c_int,
}

#[repr(C)]
pub struct Dependency {
    pub source: Handle,
    pub request_pattern: c_int,
}

/// Takes the arguments, the results, our data and the core.
pub type Create = unsafe extern "system" fn(Handle, Handle, Handle, Handle, &'static Api);
/// Takes the frame's number, the reason, our data, the frame's data, the request and the core.
pub type GetFrame =
    unsafe extern "system" fn(c_int, c_int, Handle, *mut Handle, Handle, Handle, &'static Api) -> Handle;
/// Takes our data and the core.
pub type Free = unsafe extern "system" fn(Handle, Handle, &'static Api);

#[repr(C)]
pub struct PluginApi {
    _get_api_version: usize,
    pub config_plugin: unsafe extern "system" fn(Text, Text, Text, c_int, c_int, c_int, Handle) -> c_int,
    pub register_function: unsafe extern "system" fn(Text, Text, Text, Create, Handle, Handle) -> c_int,
}

/// The host's table of functions. Each gap is named after its first place, and the host only ever appends.
#[repr(C)]
pub struct Api {
    pub create_video_filter:
        unsafe extern "system" fn(Handle, Text, &VideoInfo, GetFrame, Free, c_int, &Dependency, c_int, Handle, Handle),
    _1: [usize; 6],
    pub free_node: unsafe extern "system" fn(Handle),
    _8: [usize; 2],
    pub get_video_info: unsafe extern "system" fn(Handle) -> *const VideoInfo,
    _11: usize,
    pub new_video_frame: unsafe extern "system" fn(&VideoFormat, c_int, c_int, Handle, Handle) -> Handle,
    _13: [usize; 3],
    pub free_frame: unsafe extern "system" fn(Handle),
    _17: [usize; 2],
    pub get_frame_properties_ro: unsafe extern "system" fn(Handle) -> Handle,
    pub get_frame_properties_rw: unsafe extern "system" fn(Handle) -> Handle,
    pub get_stride: unsafe extern "system" fn(Handle, c_int) -> isize,
    pub get_read_ptr: unsafe extern "system" fn(Handle, c_int) -> *const u8,
    pub get_write_ptr: unsafe extern "system" fn(Handle, c_int) -> *mut u8,
    pub get_video_frame_format: unsafe extern "system" fn(Handle) -> *const VideoFormat,
    _25: [usize; 2],
    pub get_frame_width: unsafe extern "system" fn(Handle, c_int) -> c_int,
    pub get_frame_height: unsafe extern "system" fn(Handle, c_int) -> c_int,
    _29: [usize; 6],
    pub get_video_format_by_id: unsafe extern "system" fn(&mut VideoFormat, u32, Handle) -> c_int,
    pub get_frame: unsafe extern "system" fn(c_int, Handle, *mut c_char, c_int) -> Handle,
    _37: usize,
    pub get_frame_filter: unsafe extern "system" fn(c_int, Handle, Handle) -> Handle,
    pub request_frame_filter: unsafe extern "system" fn(c_int, Handle, Handle),
    _40: [usize; 2],
    pub set_filter_error: unsafe extern "system" fn(Text, Handle),
    _43: [usize; 8],
    pub map_set_error: unsafe extern "system" fn(Handle, Text),
    _52: [usize; 3],
    pub map_delete_key: unsafe extern "system" fn(Handle, Text) -> c_int,
    _56: usize,
    pub map_get_type: unsafe extern "system" fn(Handle, Text) -> c_int,
    _58: usize,
    pub map_get_int: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> i64,
    _60: [usize; 2],
    pub map_set_int: unsafe extern "system" fn(Handle, Text, i64, c_int) -> c_int,
    _63: usize,
    pub map_get_float: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> f64,
    _65: [usize; 4],
    pub map_get_data: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> *const u8,
    pub map_get_data_size: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> c_int,
    _71: [usize; 2],
    pub map_get_node: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> Handle,
    _74: [usize; 2],
    pub map_get_frame: unsafe extern "system" fn(Handle, Text, c_int, &mut c_int) -> Handle,
    pub map_set_frame: unsafe extern "system" fn(Handle, Text, Handle, c_int) -> c_int,
    _78: [usize; 25],
    pub log_message: unsafe extern "system" fn(c_int, Text, Handle),
}

const _: () = assert!(size_of::<Api>() == 104 * size_of::<usize>());

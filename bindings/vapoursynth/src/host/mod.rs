//! All that is `unsafe`: VapourSynth's C API, and the calls that it makes to us. No panic leaves those.

pub mod ffi;
mod objects;

use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use self::ffi::{Api, Handle, PluginApi, VideoInfo};
use self::objects::c_text;
pub use self::objects::{Core, Frame, Map, NewFrame, Node, Shape};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Makes frames from those of one clip, on any number of threads at once.
pub trait VideoFilter: Send + Sync {
    fn info(&self) -> VideoInfo;
    /// Whether each frame is made from the source frame of its own number alone.
    fn is_spatial(&self) -> bool;
    /// The source frames that a frame needs.
    fn sources(&self, number: u64) -> Result<Range<u64>>;
    fn render(&self, number: u64, sources: &[Frame]) -> Result<NewFrame>;
}

/// A call from a script.
pub struct Call<'a> {
    pub core: Core,
    pub arguments: Map<'a>,
    /// The `clip` argument's description.
    pub source: VideoInfo,
    pub first_frame: Frame,
}

/// A function for scripts, which takes a clip and gives one.
pub struct Function {
    pub name: &'static CStr,
    /// Those after `clip`, in the host's notation.
    pub arguments: fn() -> String,
    pub create: fn(Call<'_>) -> Result<Box<dyn VideoFilter>>,
}

struct Instance {
    function: &'static Function,
    filter: Box<dyn VideoFilter>,
    source: Node,
}

/// Gives an error or a panic as a message for the host.
fn guarded<T>(function: &Function, work: impl FnOnce() -> Result<T>) -> std::result::Result<T, CString> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("an internal fault".into()));
    outcome.map_err(|error| c_text(&format!("upframe.{}: {error}", function.name.to_string_lossy())))
}

/// The entry point.
///
/// # Safety
///
/// Only VapourSynth may call it.
#[unsafe(export_name = "VapourSynthPluginInit2")]
unsafe extern "system" fn register(plugin: Handle, api: &PluginApi) {
    // After a panic the plugin lacks functions, which the host reports when a script asks for them.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        #[cfg(windows)]
        stay_loaded();
        let [major, minor] = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR")];
        let version = major.parse::<c_int>().unwrap_or(0) << 16 | minor.parse().unwrap_or(0);
        let [id, namespace, name] =
            [c"rs.upframe", c"upframe", c"Neural upscaling and interpolation"].map(CStr::as_ptr);
        // SAFETY: the handle is the host's own, and it copies the texts.
        unsafe { (api.config_plugin)(id, namespace, name, version, ffi::API_VERSION, 0, plugin) };
        for function in &crate::FUNCTIONS {
            let (takes, gives) = (c_text(&format!("clip:vnode;{}", (function.arguments)())), c"clip:vnode;");
            let (name, data) = (function.name.as_ptr(), ptr::from_ref(function).cast_mut().cast());
            // SAFETY: as above, and `create` only reads the data, which is static.
            unsafe { (api.register_function)(name, takes.as_ptr(), gives.as_ptr(), create, data, plugin) };
        }
    }));
}

/// What `build.rs` has the linker do on Linux.
#[cfg(windows)]
fn stay_loaded() {
    const PIN_BY_ADDRESS: u32 = 1 | 4;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const u16, module: &mut Handle) -> c_int;
    }
    // SAFETY: with these flags the address is not read; it only has to lie within the library.
    unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, crate::FUNCTIONS.as_ptr().cast(), &mut ptr::null_mut()) };
}

unsafe extern "system" fn create(arguments: Handle, results: Handle, data: Handle, core: Handle, api: &'static Api) {
    // SAFETY: `register` gave this pointer.
    let function: &'static Function = unsafe { &*data.cast() };
    let made = guarded(function, || {
        let arguments = Map(api, arguments, PhantomData);
        let source = arguments.node(c"clip").ok_or("a clip is needed")?;
        let call = Call { core: Core(api, core), arguments, source: source.info(), first_frame: source.first_frame()? };
        let filter = (function.create)(call)?;
        let request_pattern = if filter.is_spatial() { ffi::SAME_FRAME_REQUESTS } else { ffi::GENERAL_REQUESTS };
        let (info, needs) = (filter.info(), ffi::Dependency { source: source.1, request_pattern });
        let (name, data) = (function.name.as_ptr(), Box::into_raw(Box::new(Instance { function, filter, source })));
        // SAFETY: the host owns the instance from here on, and gives it back to `free`.
        unsafe {
            (api.create_video_filter)(
                results,
                name,
                &info,
                get_frame,
                free,
                ffi::PARALLEL,
                &needs,
                1,
                data.cast(),
                core,
            )
        };
        Ok(())
    });
    if let Err(message) = made {
        // SAFETY: the map is valid during this call.
        unsafe { (api.map_set_error)(results, message.as_ptr()) }
    }
}

unsafe extern "system" fn get_frame(
    number: c_int,
    reason: c_int,
    data: Handle,
    _: *mut Handle,
    request: Handle,
    _: Handle,
    api: &'static Api,
) -> Handle {
    // SAFETY: `create` gave this pointer, and the host frees an instance only after its last request.
    let Instance { function, filter, source } = unsafe { &*data.cast() };
    let made = guarded(function, || {
        let number = number.try_into()?;
        let sources = filter.sources(number)?.map(|index| index as c_int);
        // SAFETY: the request is valid during this call.
        let ask = |index| unsafe { (api.request_frame_filter)(index, source.1, request) };
        let take = |index| match unsafe { (api.get_frame_filter)(index, source.1, request) } {
            frame if frame.is_null() => Err(format!("source frame {index} did not arrive").into()),
            frame => Ok(Frame(api, frame)),
        };
        match reason {
            ffi::INITIAL => sources.for_each(ask),
            ffi::ALL_FRAMES_READY => {
                return Ok(filter.render(number, &sources.map(take).collect::<Result<Vec<_>>>()?)?.into_handle());
            }
            _ => {}
        }
        Ok(ptr::null_mut())
    });
    made.unwrap_or_else(|message| {
        // SAFETY: as above.
        unsafe { (api.set_filter_error)(message.as_ptr(), request) };
        ptr::null_mut()
    })
}

unsafe extern "system" fn free(data: Handle, _: Handle, _: &'static Api) {
    // SAFETY: `create` gave this pointer, and the host calls this once.
    let instance = unsafe { Box::<Instance>::from_raw(data.cast()) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(instance)));
}

use std::env;

fn main() -> std::process::ExitCode {
    // Outside a desktop session, Mesa's device-selecting layer looks for a display and prints errors
    // straight to standard error, in the midst of JSON events. It is kept for those who steer it.
    let steering = ["XDG_RUNTIME_DIR", "DRI_PRIME", "MESA_VK_DEVICE_SELECT", "NODEVICE_SELECT"];
    if steering.iter().all(|name| env::var_os(name).is_none_or(|value| value.is_empty())) {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
    // SVT-AV1 prints its settings there too, for every chunk. At this level it prints only errors.
    if env::var_os("SVT_LOG").is_none() {
        // SAFETY: as above.
        unsafe { env::set_var("SVT_LOG", "1") };
    }
    // Mesa maps its cache's index into memory, which on a full disk ends the process with SIGBUS.
    if shader_cache_is_full() {
        // SAFETY: as above.
        unsafe { env::set_var("MESA_SHADER_CACHE_DISABLE", "true") };
    }
    upframe::command_line()
}

#[cfg(unix)]
fn shader_cache_is_full() -> bool {
    use std::path::{Path, PathBuf};
    const LEAST_FREE_BYTES: u64 = 16 << 20;
    let cache = env::var_os("MESA_SHADER_CACHE_DIR").map(PathBuf::from).or_else(dirs::cache_dir);
    let cache = Path::new(".").join(cache.unwrap_or_default()).join("mesa_shader_cache");
    let disk = cache.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    // Some file systems give no size at all.
    disk.is_some_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES)
}

#[cfg(not(unix))]
fn shader_cache_is_full() -> bool {
    false
}

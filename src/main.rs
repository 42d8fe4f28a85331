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
    upframe::command_line()
}

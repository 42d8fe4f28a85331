use std::env;

fn main() -> std::process::ExitCode {
    // Outside a desktop session, Mesa's device-selecting layer looks for a display and prints errors
    // straight to standard error, in the midst of JSON events. It is kept for those who steer it.
    let steering = ["XDG_RUNTIME_DIR", "DRI_PRIME", "MESA_VK_DEVICE_SELECT", "NODEVICE_SELECT"];
    if steering.iter().all(|name| env::var_os(name).is_none_or(|value| value.is_empty())) {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
    upframe::command_line()
}

//! VapourSynth unloads its plugins with its core, while threads that the engine or a driver started may still run our
//! code. So the library stays loaded. Windows has no such flag: see `stay_loaded`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}

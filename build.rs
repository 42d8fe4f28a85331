//! Binds the picture libraries, and tells the code which FFmpeg it is built against: `cfg(ffmpeg_6_1)` means 6.1
//! or later.

use std::env;
use std::path::PathBuf;

/// The name for pkg-config, the oldest version that serves, the header, and the names to bind.
const PICTURE_LIBRARIES: [[&str; 4]; 3] = [
    ["libtiff-4", "4.5", "tiffio.h", "TIFF.*|PLANARCONFIG_SEPARATE|vsnprintf"],
    ["libavif", "0.11", "avif/avif.h", "avif.*|AVIF_.*"],
    ["libheif", "1.15", "libheif/heif.h", "heif_.*"],
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for version in ["6_0", "6_1", "7_1"] {
        println!("cargo::rustc-check-cfg=cfg(ffmpeg_{version})");
        if env::var(format!("DEP_FFMPEG_FFMPEG_{version}")).is_ok_and(|value| value == "true") {
            println!("cargo::rustc-cfg=ffmpeg_{version}");
        }
    }

    // Their structs differ from version to version, so the bindings come from the installed headers. Enums
    // are bound as integers, which may hold any value.
    let mut bindings = bindgen::builder().prepend_enum_name(false).generate_comments(false).layout_tests(false);
    let mut includes = String::new();
    for [name, version, header, items] in PICTURE_LIBRARIES {
        let found = pkg_config::Config::new().atleast_version(version).probe(name);
        let library = found.unwrap_or_else(|cause| panic!("{name} {version} is needed; see docs/install.md\n{cause}"));
        let folders = library.include_paths.iter().map(|folder| format!("-I{}", folder.display()));
        bindings = bindings.clang_args(folders).allowlist_item(items);
        includes += &format!("#include <{header}>\n");
    }
    let bindings = bindings.header_contents("pictures.h", &includes).generate().expect("the headers can be read");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    bindings.write_to_file(folder.join("pictures.rs")).expect("the bindings can be written");
}

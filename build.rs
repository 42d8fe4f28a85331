//! Binds FFmpeg and the picture libraries, and tells the code which FFmpeg it is built against: `cfg(ffmpeg_6_1)`
//! means 6.1 or later.
//!
//! Structs differ from version to version, so the bindings come from the installed headers. No C enum becomes a Rust
//! enum, because a file or a newer library can supply a value that the headers lack.

use std::env;
use std::path::PathBuf;

use bindgen::{Builder, EnumVariation, MacroTypeVariation};

/// The name for pkg-config, the oldest version that serves, the headers, and the names to bind.
type Library = [&'static str; 4];

const FFMPEG: [Library; 4] = [
    ["libavfilter", "8.44", "libavfilter/buffersink.h libavfilter/buffersrc.h", "avfilter_.*"],
    ["libavformat", "59.27", "libavformat/avformat.h", "avformat_.*|avio_.*"],
    ["libavcodec", "59.37", "libavcodec/avcodec.h", "avcodec_.*|avsubtitle_free|FF_.*"],
    [
        "libavutil",
        "57.28",
        "libavutil/hwcontext.h libavutil/imgutils.h libavutil/mastering_display_metadata.h libavutil/opt.h \
         libavutil/pixdesc.h libavutil/replaygain.h libavutil/spherical.h libavutil/stereo3d.h libavutil/dovi_meta.h",
        "av_.*|AV.*",
    ],
];

/// Macros that bindgen cannot evaluate by itself.
const FFMPEG_CONSTANTS: &str = "
static const int AV_ERROR_EOF = AVERROR_EOF, AV_ERROR_INVALIDDATA = AVERROR_INVALIDDATA;
static const int AV_ERROR_EACCES = AVERROR(EACCES), AV_ERROR_EAGAIN = AVERROR(EAGAIN);
static const int AV_ERROR_EINVAL = AVERROR(EINVAL), AV_ERROR_EMFILE = AVERROR(EMFILE);
static const int AV_ERROR_ENOENT = AVERROR(ENOENT), AV_ERROR_ENOMEM = AVERROR(ENOMEM);
static const int AV_ERROR_EPIPE = AVERROR(EPIPE);
static const int64_t AV_NO_TIMESTAMP = AV_NOPTS_VALUE;
";

/// FFmpeg's releases, each with its version of libavcodec.
const RELEASES: [(&str, [u32; 2]); 3] = [("6_0", [60, 3]), ("6_1", [60, 31]), ("7_1", [61, 19])];

const PICTURE_LIBRARIES: [Library; 3] = [
    ["libtiff-4", "4.5", "tiffio.h", "TIFF.*|PLANARCONFIG_SEPARATE"],
    ["libavif", "0.11", "avif/avif.h", "avif.*|AVIF_.*"],
    ["libheif", "1.15", "libheif/heif.h", "heif_.*"],
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for (release, _) in RELEASES {
        println!("cargo::rustc-check-cfg=cfg(ffmpeg_{release})");
    }
    if env::var_os("CARGO_FEATURE_FFMPEG").is_none() {
        return;
    }
    // `include_dir!` does not notice a new file.
    println!("cargo::rerun-if-changed=src/serve/page");
    let ffmpeg = bindgen::builder()
        .default_enum_style(EnumVariation::NewType { is_bitfield: false, is_global: true })
        .default_macro_constant_type(MacroTypeVariation::Signed);
    let [_, _, libavcodec, _] = bind("ffmpeg", ffmpeg, FFMPEG, FFMPEG_CONSTANTS);
    bind("pictures", bindgen::builder(), PICTURE_LIBRARIES, "");

    let installed: Vec<u32> = libavcodec.split('.').map_while(|part| part.parse().ok()).collect();
    for (release, version) in RELEASES {
        if installed[..] >= version[..] {
            println!("cargo::rustc-cfg=ffmpeg_{release}");
        }
    }
}

/// Links the libraries, writes their bindings to `OUT_DIR/{file}.rs`, and gives their versions.
fn bind<const N: usize>(file: &str, style: Builder, libraries: [Library; N], extra: &str) -> [String; N] {
    let (mut source, mut folders) = (String::new(), Vec::new());
    let versions = libraries.map(|[name, version, headers, _]| {
        let found = pkg_config::Config::new().atleast_version(version).probe(name);
        let library = found.unwrap_or_else(|cause| panic!("{name} {version} is needed; see docs/install.md\n{cause}"));
        folders.extend(library.include_paths.iter().map(|folder| format!("-I{}", folder.display())));
        source.extend(headers.split_whitespace().map(|header| format!("#include <{header}>\n")));
        library.version
    });
    let bindings = style
        .prepend_enum_name(false)
        .generate_comments(false)
        .layout_tests(false)
        .clang_args(folders)
        .allowlist_item(libraries.map(|[.., items]| items).join("|"))
        .header_contents(&format!("{file}.h"), &(source + extra))
        .generate()
        .expect("the headers can be read");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    bindings.write_to_file(folder.join(format!("{file}.rs"))).expect("the bindings can be written");
    versions
}

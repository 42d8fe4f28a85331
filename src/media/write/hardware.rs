//! What each maker's encoders really take. FFmpeg lists one set of formats for all of a maker's codecs, and each has its
//! own scale of quality.

use crate::media::av::PixelFormat;

/// On x264's scale, which `--crf` has for all of them.
const DEFAULT_CRF: f32 = 19.0;

/// The order in which `-c auto` tries them: each maker's own first.
pub const APIS: [&str; 8] = ["nvenc", "videotoolbox", "amf", "qsv", "vaapi", "vulkan", "d3d12va", "mf"];

/// The codec and the API in a name such as `hevc_nvenc`. Those that only borrow the GPU for another codec are left out.
pub fn parts(name: &str) -> Option<(&str, &str)> {
    let lossy = ["h264", "hevc", "av1", "vp8", "vp9", "mpeg2", "mjpeg"];
    name.split_once('_').filter(|(codec, api)| lossy.contains(codec) && APIS.contains(api))
}

/// Whether most cards encode this layout without a hidden loss. RGB would get BT.601, alpha be dropped, and more than
/// ten bits be cut.
pub fn takes(name: &str, layout: PixelFormat) -> bool {
    let Some((codec, api)) = parts(name) else { return true };
    let deepest = if ["hevc", "av1", "vp9"].contains(&codec) { 10 } else { 8 };
    let has_chroma = match layout.subsampling() {
        [1, 1] => true,
        [0, 0] => api == "nvenc" && codec != "av1",
        _ => false,
    };
    has_chroma && layout.depth() <= deepest && !(layout.is_rgb() || layout.is_grey() || layout.has_alpha())
}

/// The options for a constant quality. `None` if it has none.
pub fn quality(name: &str, crf: Option<f32>) -> Option<Vec<(&'static str, String)>> {
    let ((codec, api), crf) = (parts(name)?, crf.unwrap_or(DEFAULT_CRF));
    // H.264's quantiser step. AV1 and VP9 have a table of steps, which these two curves follow within four places.
    let step = ((crf - 4.0) / 6.0).exp2();
    let index = if crf < 26.0 { 8.0 * step - 7.0 } else { 110.0 + 6.3 * (crf - 28.0) }.clamp(1.0, 255.0);
    let quantiser = match codec {
        "av1" | "vp9" => index,
        "vp8" => (index / 2.0).min(127.0),
        "mpeg2" => (step / 2.0).clamp(1.0, 31.0),
        // In percent, so higher is better.
        "mjpeg" => 100.0 - crf * crf / 36.0,
        _ => crf,
    };
    let (whole, word) = (|value: f32| value.round().max(1.0).to_string(), String::from);
    let percent = 100.0 - 1.75 * crf;
    // With this flag, FFmpeg counts in 118ths.
    let scaled = |value: f32| vec![("flags", word("+qscale")), ("global_quality", whole(118.0 * value.round()))];
    Some(match (api, codec) {
        ("nvenc", "av1") => vec![("cq", whole(crf * 63.0 / 51.0))],
        ("nvenc", _) => vec![("cq", crf.to_string())],
        ("amf", _) => [("rc", word("cqp"))]
            .into_iter()
            .chain(["qp_i", "qp_p", "qp_b"].map(|key| (key, whole(quantiser))))
            .collect(),
        ("vulkan" | "d3d12va", _) => vec![("qp", whole(quantiser))],
        ("qsv", "mpeg2") => scaled(quantiser),
        // Intel's "intelligent constant quality" has H.264's scale for every codec.
        ("qsv", "av1" | "vp9") => vec![("global_quality", whole(crf))],
        ("vaapi", "av1" | "vp9" | "vp8" | "mpeg2") => {
            vec![("rc_mode", word("CQP")), ("global_quality", whole(quantiser))]
        }
        ("qsv" | "vaapi", _) => vec![("global_quality", whole(quantiser))],
        // Only Apple's own processors have it.
        ("videotoolbox", _) if cfg!(all(target_os = "macos", target_arch = "x86_64")) => return None,
        ("videotoolbox", _) => scaled(percent),
        _ => vec![("hw_encoding", word("1")), ("rate_control", word("quality")), ("quality", whole(percent))],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crf_is_put_on_each_encoders_own_scale() {
        let shown = |name, crf| {
            let options = quality(name, crf).unwrap().into_iter().map(|(key, value)| format!("{key}={value}"));
            options.collect::<Vec<_>>().join(" ")
        };
        for (name, by_default, at_40) in [
            ("h264_nvenc", "cq=19", "cq=40"),
            ("av1_nvenc", "cq=23", "cq=49"),
            ("hevc_vaapi", "global_quality=19", "global_quality=40"),
            ("av1_vaapi", "rc_mode=CQP global_quality=38", "rc_mode=CQP global_quality=186"),
            ("mjpeg_vaapi", "global_quality=90", "global_quality=56"),
            ("av1_qsv", "global_quality=19", "global_quality=40"),
            ("h264_amf", "rc=cqp qp_i=19 qp_p=19 qp_b=19", "rc=cqp qp_i=40 qp_p=40 qp_b=40"),
            ("av1_vulkan", "qp=38", "qp=186"),
            ("hevc_videotoolbox", "flags=+qscale global_quality=7906", "flags=+qscale global_quality=3540"),
        ] {
            assert_eq!((&*shown(name, None), &*shown(name, Some(40.0))), (by_default, at_40), "{name}");
        }
        assert!(quality("prores_videotoolbox", None).is_none() && quality("libx264", None).is_none());
    }

    #[test]
    fn each_is_offered_only_what_it_encodes_as_it_is() {
        let all = ["nv12", "p010le", "p016le", "nv16", "yuv444p", "yuv444p16le", "bgra", "gbrp"];
        let taken =
            |name| Vec::from_iter(all.into_iter().filter(|layout| takes(name, PixelFormat::named(layout).unwrap())));
        assert_eq!(taken("h264_nvenc"), ["nv12", "yuv444p"]);
        assert_eq!(taken("hevc_nvenc"), ["nv12", "p010le", "yuv444p"]);
        assert_eq!(taken("av1_nvenc"), ["nv12", "p010le"]);
        assert_eq!(taken("h264_amf"), ["nv12"]);
        assert_eq!(taken("prores_videotoolbox"), all);
    }
}

//! Refusing a `--crf` or `-e` that an encoder would ignore, bend or use to mislabel the frames.

use std::ops::RangeInclusive;

use crate::error::{Result, bail, ensure};
use crate::media::av::{Codec, Encoder, EncoderBuilder};

/// FFmpeg's options that describe the frames. They convert nothing, so they may only say what is true already.
const DESCRIPTIONS: [&str; 8] = [
    "colorspace",
    "color_range",
    "color_primaries",
    "color_trc",
    "chroma_sample_location",
    "aspect",
    "sar",
    "field_order",
];
/// The same in the encoders' own words, and options that would make one expect other frames than it gets.
const FORBIDDEN: &str = "video_size pixel_format time_base colormatrix colorprim transfer range fullrange chromaloc sar \
    input-csp input-res input-depth output-csp crop-rect display-window fps interlaced interlace tff bff pulldown \
    video-signal-type-preset color-primaries transfer-characteristics matrix-coefficients color-range color-format \
    chroma-sample-position width height w h fps-num fps-denom primaries matrix pixel_range";
/// How FFmpeg and the encoders say, and only as a warning, that they will not do as they were told.
const COMPLAINTS: [&str; 8] =
    ["error parsing", "unknown option", "invalid", "ignor", "not supported", "not compatible", "requires", "disabling"];

/// Before the encoder is opened, since a mistake can make some hang.
pub fn check_names(codec: Codec, options: &[(String, String)]) -> Result<()> {
    let (name, context) = (codec.name(), EncoderBuilder::new(codec));
    let is_forbidden =
        |key: &str| FORBIDDEN.split_whitespace().any(|known| known.replace('_', "-") == key.replace('_', "-"));
    for (key, value) in options {
        let is_list = key.ends_with("-params") || key == "x264opts";
        for (inner, value) in value.split(':').filter(|_| is_list).filter_map(|pair| pair.split_once('=')) {
            let option = format!("{key}={inner}");
            if is_forbidden(inner) {
                return mislabels(&option);
            }
            check_value(codec, &option, inner, value)?;
        }
        if is_forbidden(key) && !DESCRIPTIONS.contains(&&**key) {
            return mislabels(key);
        }
        check_value(codec, key, key, value)?;
        ensure!(
            codec.has_option(key) || context.shared_option(key).is_some(),
            Usage,
            "-e {key}: {name} has no such option; `ffmpeg -h encoder={name}` lists them"
        );
        let is_quality = ["b", "global_quality", "maxrate", "qmin", "qmax"].contains(&&**key);
        ensure!(!(is_quality && codec.is_lossless()), Usage, "-e {key}: {name} is lossless, and would ignore it");
    }
    Ok(())
}

/// `key` is FFmpeg's or the encoder's own, and `option` is how the message names it.
fn check_value(codec: Codec, option: &str, key: &str, value: &str) -> Result<()> {
    // SVT-AV1 crashes for want of the first pass's figures, and each chunk would overwrite another's.
    let is_pass = ["pass", "passes"].contains(&key) || key == "flags" && value.contains("pass");
    ensure!(!is_pass, Usage, "-e {option}: the frames are made once, so they are encoded in one pass");
    match (key, value.parse::<f32>()) {
        ("crf", Ok(crf)) => check_quality(codec, &format!("-e {option}"), crf),
        ("qp", Ok(qp)) if qp > 69.0 && codec.name().starts_with("libx264") => {
            bail!(Usage, "-e {option} {qp}: {} takes a number from 0 to 69", codec.name())
        }
        _ => Ok(()),
    }
}

/// What an encoder has been told of its frames.
pub fn descriptions(context: &EncoderBuilder) -> [Option<String>; DESCRIPTIONS.len()] {
    DESCRIPTIONS.map(|key| context.shared_option(key))
}

/// Once it is open. `before` is its [`descriptions`] from before, and `warnings` what it logged.
pub fn check_outcome(
    context: &Encoder,
    before: &[Option<String>],
    warnings: &[String],
    options: &[(String, String)],
) -> Result<()> {
    for (key, before) in DESCRIPTIONS.iter().zip(before) {
        if options.iter().any(|(given, _)| given == key) && context.shared_option(key) != *before {
            return mislabels(key);
        }
    }
    let is_complaint = |line: &&String| COMPLAINTS.iter().any(|words| line.to_lowercase().contains(words));
    match warnings.iter().find(is_complaint).filter(|_| !options.is_empty()) {
        Some(line) => bail!(Usage, "{}: the encoder refuses a setting: {line}", shown(options)),
        None => Ok(()),
    }
}

fn mislabels(option: &str) -> Result<()> {
    bail!(
        Usage,
        "-e {option}: this would change how the frames are tagged without converting them. The output keeps the input's \
         colour tags by itself; --size, --pix-fmt and --fps convert the rest"
    )
}

/// Encoders clip or round a constant quality that is not on their scale, or take it for "none".
pub fn check_quality(codec: Codec, option: &str, value: f32) -> Result<()> {
    let name = codec.name();
    let (range, is_whole): (RangeInclusive<f32>, bool) = match &*name {
        "libx264" | "libx264rgb" | "libx265" => (0.0..=51.0, false),
        "libvpx" => (4.0..=63.0, true),
        "libsvtav1" => (1.0..=63.0, true),
        "librav1e" => (0.0..=255.0, true),
        "prores_ks" => (1.0..=64.0, true),
        _ if codec.has_option("crf") => (0.0..=63.0, true),
        _ if super::hardware::parts(&name).is_some() => (1.0..=51.0, !name.ends_with("_nvenc")),
        _ => (1.0..=31.0, true),
    };
    ensure!(
        range.contains(&value) && !(is_whole && value.fract() != 0.0),
        Usage,
        "{option} {value}: {name} takes a {}number from {} to {}",
        if is_whole { "whole " } else { "" },
        range.start(),
        range.end()
    );
    Ok(())
}

/// As they were given on the command line.
pub fn shown(options: &[(String, String)]) -> String {
    options.iter().map(|(key, value)| format!("-e {key}={value}")).collect::<Vec<_>>().join(" ")
}

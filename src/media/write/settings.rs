//! Each encoder's options: defaults that keep pace without visible loss, and then the user's.

use super::container::Container;
use super::{hardware, overrides};
use crate::error::{Result, bail};
use crate::frame::{Channels, Format};
use crate::media::OutputOptions;
use crate::media::av::sys::{self, AV_CODEC_ID_PRORES};
use crate::media::av::{self, Codec};
use crate::media::display_metadata::DisplayMetadata;

/// Options with which the user takes over the quality.
const RATE_CONTROLS: [&str; 10] =
    ["b", "crf", "qp", "qp_i", "qp_p", "cq", "global_quality", "quality", "lossless", "rc"];

/// Options in the order they were first set.
#[derive(Default)]
struct Settings(Vec<(String, String)>);

impl Settings {
    /// Replaces a value, except that lists such as `x265-params` and `flags` are added to.
    fn set(&mut self, key: &str, value: impl ToString) {
        let value = value.to_string();
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, list)) if key.ends_with("-params") => *list = format!("{list}:{value}"),
            Some((_, flags)) if key == "flags" && value.starts_with(['+', '-']) => flags.push_str(&value),
            Some((_, old)) => *old = value,
            None => self.0.push((key.into(), value)),
        }
    }

    fn extend(&mut self, pairs: &[(&str, &str)]) {
        pairs.iter().for_each(|(key, value)| self.set(key, value));
    }
}

pub fn for_encoder(
    codec: Codec,
    format: Format,
    display: &DisplayMetadata,
    source: Format,
    container: &Container,
    limits: &[(&str, &str)],
    options: &OutputOptions,
) -> Result<Vec<(String, String)>> {
    let mut settings = Settings::default();
    let name = codec.name();
    if container.is_avif() {
        let given = options.encoder_options.iter().map(|(key, value)| (&**key, value.clone()));
        options
            .crf
            .map(|crf| ("crf", crf.to_string()))
            .into_iter()
            .chain(given)
            .for_each(|(key, value)| settings.set(key, value));
        return Ok(settings.0);
    }
    speed(&mut settings, &name, format);
    hdr(&mut settings, &name, display);
    // AVI has no place for the times of frames that are stored out of order.
    if container.format == "avi" && av::codec_properties(codec.id()) & sys::AV_CODEC_PROP_REORDER != 0 {
        settings.set("bf", 0);
    }
    let is_lossy = display.lossy || matches!(source.channels, Channels::Yuv { .. });
    if (options.crf.is_some() || !sets_rate(options))
        && !quality(&mut settings, codec, format, is_lossy, options.crf)
        && options.crf.is_some()
    {
        bail!(Usage, "--crf: {name} has no such setting; leave it out, or pass the encoder's own with -e");
    }
    if let Some(crf) = options.crf {
        overrides::check_quality(codec, "--crf", crf)?;
        // Some encoders take a bit rate as a ceiling on a constant quality. The others ignore one of the two.
        let takes_ceiling = name.starts_with("libvpx") || name == "libaom-av1";
        let competes = |(key, value): &&(String, String)| match &**key {
            "rc" => false,
            "b" => value != "0" && !takes_ceiling,
            key => RATE_CONTROLS.contains(&key),
        };
        if let Some((key, _)) = options.encoder_options.iter().find(competes) {
            bail!(Usage, "--crf and -e {key} both set the quality; give one of them");
        }
    }
    settings.extend(limits);
    options.encoder_options.iter().for_each(|(key, value)| settings.set(key, value));
    Ok(settings.0)
}

/// Whether an encoder option takes over the quality.
pub fn sets_rate(options: &OutputOptions) -> bool {
    options.encoder_options.iter().any(|(key, _)| RATE_CONTROLS.contains(&&**key))
}

fn speed(settings: &mut Settings, name: &str, format: Format) {
    match name {
        // At 4K on 16 cores, `medium` gives 15 frames a second and this 48.
        "libx264" | "libx264rgb" => settings.set("preset", "veryfast"),
        // Its note of version and processor would make each machine's chunks differ.
        "libx265" => settings.extend(&[("preset", "superfast"), ("x265-params", "log-level=error:info=0")]),
        "libvpx-vp9" => settings.extend(&[("deadline", "realtime"), ("cpu-used", "6"), ("row-mt", "1")]),
        "libvpx" => settings.extend(&[("cpu-used", "4"), ("auto-alt-ref", "0")]),
        "libaom-av1" => settings.extend(&[("cpu-used", "6"), ("row-mt", "1")]),
        "libsvtav1" => settings.set("preset", 9),
        "librav1e" => settings.set("speed", 9),
        // Version 3 has the slices that threads share, but refuses frames too small to divide.
        "ffv1" if format.size.height.min(format.size.width) >= 256 => {
            settings.extend(&[("level", "3"), ("slices", "24"), ("g", "1")])
        }
        "ffv1" => settings.set("g", 1),
        "tiff" => settings.set("compression_algo", "deflate"),
        "png" | "apng" => settings.extend(&[("pred", "paeth"), ("compression_level", "3")]),
        _ => {}
    }
}

/// Sets a constant quality, by default one whose loss is hard to see. Says whether `crf` had a place.
fn quality(settings: &mut Settings, codec: Codec, format: Format, is_lossy: bool, crf: Option<f32>) -> bool {
    let name = codec.name();
    if let Some(options) = hardware::quality(&name, crf) {
        options.into_iter().for_each(|(key, value)| settings.set(key, value));
        settings.set("b", 0);
        return true;
    }
    let (key, default) = match &*name {
        "libx264" | "libx264rgb" => ("crf", 16.0),
        "libx265" => ("crf", 17.0),
        "libvpx" => ("crf", 6.0),
        "librav1e" => ("qp", 60.0),
        _ if codec.has_option("crf") => ("crf", 20.0),
        "libwebp" => {
            // A photograph stays lossy, or it would grow many times over.
            let lossless = !is_lossy && format.channels == Channels::Rgb;
            settings.extend(if lossless { &[("lossless", "1")] } else { &[("quality", "95")] });
            return false;
        }
        _ if uses_quantiser(codec) => {
            let default = if codec.id() == AV_CODEC_ID_PRORES { 4.0 } else { 2.0 };
            settings.set("flags", "+qscale");
            if crf == Some(1.0) {
                settings.set("qmin", 1);
            }
            settings.set("global_quality", (crf.unwrap_or(default) * sys::FF_QP2LAMBDA as f32).round());
            return true;
        }
        _ => {
            // FFmpeg's own default of 200 kbit/s would ruin any upscale. VC-2 needs its far higher one.
            if av::codec_properties(codec.id()) & sys::AV_CODEC_PROP_INTRA_ONLY == 0 && !codec.is_lossless() {
                settings.set("b", (format.size.pixels() as i64 * 10).max(av::EncoderBuilder::new(codec).bit_rate));
            }
            return false;
        }
    };
    settings.set(key, crf.unwrap_or(default));
    // VP8 has no pure constant quality, only one with a ceiling.
    settings.set("b", if name == "libvpx" { format.size.pixels() * 20 + 1_000_000 } else { 0 });
    true
}

fn uses_quantiser(codec: Codec) -> bool {
    let names = [
        "mjpeg",
        "mpeg1video",
        "mpeg2video",
        "mpeg4",
        "libxvid",
        "msmpeg4",
        "msmpeg4v2",
        "wmv1",
        "wmv2",
        "flv",
        "prores_ks",
    ];
    names.contains(&&*codec.name())
}

/// Older FFmpeg passes none of this on to these encoders.
fn hdr(settings: &mut Settings, name: &str, display: &DisplayMetadata) {
    let (list, mastering, light, scales) = match name {
        "libx264" => ("x264-params", "mastering-display", "cll", (50_000.0, 10_000.0)),
        "libx265" => ("x265-params", "master-display", "max-cll", (50_000.0, 10_000.0)),
        "libsvtav1" => ("svtav1-params", "mastering-display", "content-light", (1.0, 1.0)),
        _ => return,
    };
    for (key, value) in [(mastering, display.mastering_display(scales.0, scales.1)), (light, display.light_level())] {
        value.iter().for_each(|value| settings.set(list, format_args!("{key}={value}")));
    }
}

//! Choosing the video encoder.

use super::container::Container;
use crate::error::{Result, bail};
use crate::media::av::Codec;
use crate::media::av::sys::{AV_CODEC_ID_PRORES, AV_CODEC_ID_WEBP, AVCodecID};

pub fn named_encoder(name: &str, container: &Container) -> Result<Codec> {
    let Some(codec) = Codec::encoder_named(name).filter(|codec| codec.is_video()) else {
        let closeness = |known: &String| (strsim::jaro_winkler(name, known) * 1000.0) as u32;
        let nearest =
            Codec::video_encoders().map(Codec::name).max_by_key(closeness).filter(|known| closeness(known) > 800);
        let hint = nearest.map_or("`ffmpeg -encoders` lists them".into(), |known| format!("did you mean {known}?"));
        bail!(Usage, "--codec {name}: this FFmpeg has no such video encoder; {hint}");
    };
    if (container.is_pictures() || container.is_y4m()) && codec.id() != container.usual_codec {
        bail!(
            Usage,
            "{}: {} cannot hold {name}; leave --codec out, or write a .mkv file",
            container.name(),
            container.kind()
        );
    }
    // This one times an animation itself, and gives it all as one packet.
    Ok(Codec::encoder_named("libwebp").filter(|_| codec.name() == "libwebp_anim").unwrap_or(codec))
}

/// The first that holds the input's depth and alpha is taken. They are in order of speed.
pub fn default_encoders(input_codec: AVCodecID, is_hdr: bool, container: &Container) -> Vec<Codec> {
    let mut names = match &*container.format {
        "matroska" | "nut" => vec!["libx264", "libx265", "ffv1"],
        "avi" => vec!["libx264", "ffv1"],
        "mov" if input_codec == AV_CODEC_ID_PRORES => vec!["prores_ks", "png"],
        "mov" => vec!["libx264", "prores_ks", "libx265", "png"],
        "mp4" | "mpegts" => vec!["libx264", "libx265"],
        "flv" | "f4v" | "ipod" | "3gp" | "3g2" => vec!["libx264"],
        "webm" | "ivf" => vec!["libvpx-vp9", "libsvtav1"],
        "mpeg" => vec!["mpeg2video"],
        _ if container.usual_codec == AV_CODEC_ID_WEBP => vec!["libwebp"],
        _ => vec![],
    };
    // Televisions take HDR in HEVC, and hardly ever in H.264.
    if is_hdr {
        names.sort_by_key(|name| *name == "libx264");
    }
    let codecs: Vec<_> = names.into_iter().filter_map(Codec::encoder_named).collect();
    if codecs.is_empty() { Codec::encoder(container.usual_codec).into_iter().collect() } else { codecs }
}

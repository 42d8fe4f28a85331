//! What an output must keep to, for the players that it is meant for.

use super::container::Container;
use super::settings;
use crate::error::{Result, ensure};
use crate::frame::{Channels, Format, Matrix, Rational, Size};
use crate::media::av::sys::*;
use crate::media::av::{Codec, Stream};
use crate::media::description::LEFT;
use crate::media::{OutputOptions, Preset};

/// The most macroblocks that H.264's level 4 has, and the most pixels in HEVC's level 5.
const HD_BLOCKS: u32 = 8192;
const UHD_PIXELS: u64 = 4096 * 2176;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It keeps all that the container can hold.
    Any,
    /// Any MP4: televisions and phones.
    Players,
    Preset(Preset),
}

pub fn of(container: &Container, options: &OutputOptions) -> Purpose {
    match options.preset {
        _ if container.is_pictures() || container.is_y4m() => Purpose::Any,
        Some(preset) => Purpose::Preset(preset),
        None if options.playable && container.format == "mp4" => Purpose::Players,
        None => Purpose::Any,
    }
    .unless_impossible(container)
}

impl Purpose {
    /// WebM is for the web as it is, and a preset's codec is no default for older containers.
    fn unless_impossible(self, container: &Container) -> Self {
        let holds_h264 = container.is_quicktime() || container.is(&["matroska", "mpegts"]);
        if holds_h264 || self == Self::Preset(Preset::Archive) { self } else { Self::Any }
    }

    pub fn is_for_players(self) -> bool {
        matches!(self, Self::Players | Self::Preset(Preset::Tv | Preset::Web))
    }
}

fn is_hd(size: Size) -> bool {
    size.width.div_ceil(16) * size.height.div_ceil(16) <= HD_BLOCKS
}

/// For frames of this depth.
pub fn encoder(purpose: Purpose, depth: u8, is_hdr: bool, size: Size) -> Option<&'static str> {
    Some(match purpose {
        Purpose::Any => return None,
        Purpose::Preset(Preset::Archive) => "ffv1",
        Purpose::Preset(Preset::Web) => "libx264",
        Purpose::Preset(Preset::Tv) if !is_hd(size) => "libx265",
        Purpose::Players | Purpose::Preset(Preset::Tv) => {
            if depth > 8 || is_hdr {
                "libx265"
            } else {
                "libx264"
            }
        }
    })
}

/// The input's format, less what players do not take in this codec.
pub fn format(purpose: Purpose, source: Format, codec: Codec) -> Format {
    let deepest = match codec.id() {
        _ if !purpose.is_for_players() => return source,
        AV_CODEC_ID_H264 => 8,
        AV_CODEC_ID_HEVC | AV_CODEC_ID_AV1 | AV_CODEC_ID_VP9 => 10,
        _ => return source,
    };
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: LEFT };
    Format { channels, depth: source.depth.min(deepest), ..source }
}

/// The encoder's options for a level and a bit rate.
pub fn limits(
    purpose: Purpose,
    codec: Codec,
    size: Size,
    frame_rate: Rational,
    options: &OutputOptions,
) -> Result<Vec<(&'static str, &'static str)>> {
    let (name, rate) = (codec.name(), frame_rate.value());
    if purpose == Purpose::Preset(Preset::Web) {
        let has_quality = options.crf.is_some() || settings::sets_rate(options);
        return Ok((name == "libx264" && !has_quality).then_some(("crf", "20")).into_iter().collect());
    } else if purpose != Purpose::Preset(Preset::Tv) {
        return Ok(Vec::new());
    }
    ensure!(
        size.pixels() <= UHD_PIXELS && rate < 60.5,
        Usage,
        "--preset tv: televisions play at most 4K at 60 frames a second, not {size} at {rate:.0}; add --size 4k or --fps 60"
    );
    let (level, bits) = match (is_hd(size), rate < 30.5) {
        (true, true) if name == "libx264" => (("level", "4.1"), "25M"),
        (true, false) if name == "libx264" => (("level", "4.2"), "25M"),
        (false, true) if name == "libx264" => (("level", "5.1"), "40M"),
        (false, false) if name == "libx264" => (("level", "5.2"), "40M"),
        (true, _) if name == "libx265" => (("x265-params", "level-idc=4.1:high-tier=0"), "20M"),
        (false, _) if name == "libx265" => (("x265-params", "level-idc=5.1:high-tier=0"), "40M"),
        _ => return Ok(vec![("maxrate", "25M"), ("bufsize", "25M")]),
    };
    Ok(vec![level, ("maxrate", bits), ("bufsize", bits)])
}

/// Whether sound can stay as it is.
pub fn plays(purpose: Purpose, sound: &Stream) -> bool {
    match sound.codec() {
        AV_CODEC_ID_AAC | AV_CODEC_ID_MP3 => true,
        AV_CODEC_ID_AC3 | AV_CODEC_ID_EAC3 => purpose != Purpose::Preset(Preset::Web),
        _ => !purpose.is_for_players(),
    }
}

//! Choosing the pixel format that an encoder is given.

use super::container::Container;
use super::hardware;
use crate::error::{Result, ensure, error};
use crate::frame::{Channels, Format, Size};
use crate::media::av::sys::*;
use crate::media::av::{Codec, PixelFormat};
use crate::media::planes;

pub fn named_layout(name: &str) -> Result<PixelFormat> {
    let layout =
        PixelFormat::named(name).ok_or_else(|| error!(Usage, "--pix-fmt {name}: FFmpeg has no such pixel format"))?;
    ensure!(planes::can_pack(layout), Usage, "--pix-fmt {name}: only formats of 8 to 16 bits a channel can be written");
    Ok(layout)
}

pub fn no_choice(codecs: &[Codec], asked: Option<PixelFormat>, container: &Container) -> crate::error::Error {
    let (name, kind) = (container.name(), container.kind());
    match (codecs.first(), asked) {
        (None, _) => error!(Output, "{name}: this FFmpeg has no encoder for {kind}"),
        (Some(codec), None) => error!(Usage, "{name}: {} takes no pixel format that can be written", codec.name()),
        (Some(&codec), Some(asked)) => {
            let names: Vec<_> = layouts(codec, container).into_iter().map(PixelFormat::name).collect();
            error!(Usage, "--pix-fmt {asked}: {} does not take it; choose from {}", codec.name(), names.join(", "))
        }
    }
}

/// The layouts that can be given to an encoder.
pub fn layouts(codec: Codec, container: &Container) -> Vec<PixelFormat> {
    let named = |names: &[&str]| names.iter().copied().filter_map(PixelFormat::named).collect();
    let mut layouts: Vec<_> = match codec.pixel_formats() {
        // The palettes are made from these.
        _ if codec.id() == AV_CODEC_ID_GIF => named(&["rgb24", "bgra"]),
        _ if container.is_avif() => {
            let has_depth = |layout: &PixelFormat| layout.is_plain() && [8, 10, 12].contains(&layout.depth());
            let has_planes =
                |layout: &PixelFormat| !layout.is_rgb() && [[0, 0], [1, 0], [1, 1]].contains(&layout.subsampling());
            let is_taken = |layout: &PixelFormat| codec.name() != "libsvtav1" || codec.pixel_formats().contains(layout);
            PixelFormat::all().filter(has_depth).filter(has_planes).filter(is_taken).collect()
        }
        listed if listed.is_empty() => PixelFormat::all().filter(|layout| layout.is_plain()).collect(),
        listed if listed.iter().all(|layout| layout.is_hardware()) => named(&["nv12", "p010le"]),
        listed => listed,
    };
    layouts.retain(|&layout| planes::can_pack(layout) && layout.implies_full_range() == (codec.name() == "mjpeg"));
    // libvpx's deeper alpha is an experiment that players do not read.
    let name = codec.name();
    layouts.retain(|layout| !(layout.has_alpha() && name.starts_with("libvpx") && layout.name() != "yuva420p"));
    layouts.retain(|&layout| hardware::takes(&name, layout));
    if container.is_y4m() {
        layouts.retain(|layout| {
            !layout.is_rgb() && !layout.has_alpha() && [[0, 0], [1, 0], [1, 1]].contains(&layout.subsampling())
        });
    }
    layouts
}

/// Whether alpha is lost, and how many bits.
pub fn losses(layout: PixelFormat, source: Format) -> (bool, u8) {
    (source.alpha && !layout.has_alpha(), source.depth.saturating_sub(layout.depth()))
}

/// How badly a layout suits, with what matters most first.
pub fn misfit(
    layout: PixelFormat,
    source: Format,
    codec: Codec,
    container: &Container,
    size: Size,
) -> impl Ord + use<> {
    let exact = codec.is_lossless() || container.is_pictures() || container.is_y4m();
    // Lossy video is 4:2:0, which every player takes, unless the input's chroma was finer.
    let subsampling = match source.channels {
        Channels::Yuv { subsampling, .. } if subsampling[0] <= 1 || exact => subsampling,
        Channels::Rgb if exact || codec.id() == AV_CODEC_ID_PRORES => [0, 0],
        _ => [1, 1],
    };
    let wants_grey = source.channels == Channels::Grey && exact;
    let wants_rgb = exact && (source.channels == Channels::Rgb || container.is_pictures());
    let lacks_colour = layout.is_grey() && source.channels != Channels::Grey;
    let other_family = (layout.is_grey() != wants_grey, layout.is_rgb() != wants_rgb);
    let [coarser, finer] = [(layout.subsampling(), subsampling), (subsampling, layout.subsampling())]
        .map(|(one, other)| one[0].saturating_sub(other[0]) + one[1].saturating_sub(other[1]));
    let waste = (layout.has_alpha() && !source.alpha, layout.depth(), finer, !layout.is_plain());
    (lacks_colour, losses(layout, source), other_family, !fits(layout, codec, size), coarser, waste)
}

pub fn needs_whole_chroma(codec: Codec) -> bool {
    let fussy = [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_HUFFYUV, AV_CODEC_ID_FFVHUFF, AV_CODEC_ID_UTVIDEO];
    fussy.contains(&codec.id()) || codec.is_hardware() || codec.name() == "libsvtav1"
}

pub fn fits(layout: PixelFormat, codec: Codec, size: Size) -> bool {
    !needs_whole_chroma(codec) || round_up(size, layout) == size
}

pub fn round_up(size: Size, layout: PixelFormat) -> Size {
    let [across, down] = layout.subsampling();
    Size::new(size.width.next_multiple_of(1 << across), size.height.next_multiple_of(1 << down))
}

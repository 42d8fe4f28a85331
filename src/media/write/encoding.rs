//! Choosing the encoder, its pixel format and the colour tags.

use super::container::Container;
use super::{overrides, settings};
use crate::error::{Result, bail, ensure, error};
use crate::frame::{Channels, Format, Matrix, Siting, Size};
use crate::media::av::sys::AVCodecID::{self, *};
use crate::media::av::sys::AVColorPrimaries::*;
use crate::media::av::sys::AVColorRange::{self, *};
use crate::media::av::sys::AVColorSpace::*;
use crate::media::av::sys::AVColorTransferCharacteristic::*;
use crate::media::av::{self, Codec, PixelFormat, sys};
use crate::media::look::Look;
use crate::media::{OutputOptions, Rational, colour, planes};

/// Codecs whose own headers say which matrix and range they are in.
const SELF_DESCRIBING: [AVCodecID; 4] = [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP9, AV_CODEC_ID_AV1];
/// Codecs that are always read as BT.601, with the chroma in the middle.
const ALWAYS_601: [AVCodecID; 5] =
    [AV_CODEC_ID_MJPEG, AV_CODEC_ID_WEBP, AV_CODEC_ID_VP8, AV_CODEC_ID_THEORA, AV_CODEC_ID_MPEG1VIDEO];

/// The pictures that an output is made from.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub format: Format,
    pub look: &'a Look,
    pub codec: AVCodecID,
}

/// How the frames are encoded.
#[derive(Clone)]
pub struct Encoding {
    pub codec: Codec,
    /// What the frames are packed into for the encoder.
    pub layout: PixelFormat,
    pub format: Format,
    /// The output's tags.
    pub look: Look,
    pub settings: Vec<(String, String)>,
    /// Those of the settings that the user gave.
    pub overrides: Vec<(String, String)>,
    /// Its codec is one that the container gets by default, so the two are known to go together.
    pub is_usual: bool,
}

impl Encoding {
    pub fn choose(original: Original, container: &Container, size: Size, options: &OutputOptions) -> Result<Self> {
        let asked = options.pix_fmt.as_deref().map(named_layout).transpose()?;
        let defaults = default_encoders(original, container);
        let codecs = match &options.codec {
            Some(name) => vec![named_encoder(name, container)?],
            None => defaults.clone(),
        };
        let choices = codecs.iter().filter_map(|&codec| {
            let layouts = layouts(codec, container).into_iter();
            let layout = match asked {
                Some(asked) => layouts.chain(codec.pixel_formats()).find(|layout| *layout == asked),
                None => layouts.min_by_key(|&layout| misfit(layout, original.format, codec, container, size)),
            };
            Some((codec, layout?))
        });
        let losses = |(_, layout): &(Codec, PixelFormat)| losses(*layout, original.format);
        let Some((codec, layout)) = choices.min_by_key(losses) else {
            return Err(no_choice(&codecs, asked, container));
        };

        let size = if fits(layout, codec, size) { size } else { round_up(size, layout) };
        let format = format(original.format, codec, layout, container, size);
        let look = look(original, format, container);
        overrides::check_names(codec, &options.encoder_options)?;
        let settings = settings::for_encoder(codec, format, &look, original.format, container, options)?;
        let is_usual = defaults.iter().any(|usual| usual.id() == codec.id());
        Ok(Self { codec, layout, format, look, settings, overrides: options.encoder_options.clone(), is_usual })
    }

    pub fn range(&self) -> AVColorRange {
        if self.format.full_range { AVCOL_RANGE_JPEG } else { AVCOL_RANGE_MPEG }
    }

    /// Tells of what the user did not ask to lose.
    pub fn warn_of_losses(&self, source: Format, size: Size, container: &Container, options: &OutputOptions) {
        let (name, codec, kind) = (container.name(), self.codec.name(), container.kind());
        let holder = if options.codec.is_some() { codec.clone() } else { kind };
        let other = if container.is_pictures() { "a .png output" } else { "a .mkv output with -c ffv1" };
        if source.alpha && !self.format.alpha && options.pix_fmt.is_none() {
            let behind = if self.format.full_range { "white" } else { "black" };
            log::warn!(
                "{name}: the alpha channel is dropped and {behind} shows through, because {holder} has none; {other} keeps it"
            );
        }
        if self.format.depth < source.depth && options.pix_fmt.is_none() {
            let (from, to) = (source.depth, self.format.depth);
            log::warn!("{name}: {from} bits are dithered to {to}, the most that {holder} holds; {other} keeps them");
        }
        if self.format.size != size {
            log::warn!("{name}: is made {}, because {codec} cannot encode {size} as {}", self.format.size, self.layout);
        } else if needs_whole_chroma(self.codec)
            && !(size.width | size.height).is_multiple_of(2)
            && options.pix_fmt.is_none()
        {
            log::warn!("{name}: {size} needs {}, which fewer players take; an even --size avoids that", self.layout);
        }
        if !container.is_pictures() && !holds_tags(self.codec, container) && self.look.is_hdr() {
            log::warn!("{name}: {holder} has no colour tags, so whatever reads it must be told that it is HDR");
        }
    }
}

fn named_layout(name: &str) -> Result<PixelFormat> {
    let layout =
        PixelFormat::named(name).ok_or_else(|| error!(Usage, "--pix-fmt {name}: FFmpeg has no such pixel format"))?;
    ensure!(planes::can_pack(layout), Usage, "--pix-fmt {name}: only formats of 8 to 16 bits a channel can be written");
    Ok(layout)
}

fn named_encoder(name: &str, container: &Container) -> Result<Codec> {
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
fn default_encoders(original: Original, container: &Container) -> Vec<Codec> {
    let mut names = match &*container.format {
        "matroska" | "nut" => vec!["libx264", "libx265", "ffv1"],
        "avi" => vec!["libx264", "ffv1"],
        "mov" if original.codec == AV_CODEC_ID_PRORES => vec!["prores_ks", "png"],
        "mov" => vec!["libx264", "prores_ks", "libx265", "png"],
        "mp4" | "mpegts" => vec!["libx264", "libx265"],
        "flv" | "f4v" | "ipod" | "3gp" | "3g2" => vec!["libx264"],
        "webm" | "ivf" => vec!["libvpx-vp9", "libsvtav1"],
        "mpeg" => vec!["mpeg2video"],
        _ if container.usual_codec == AV_CODEC_ID_WEBP => vec!["libwebp"],
        _ => vec![],
    };
    // Televisions take HDR in HEVC, and hardly ever in H.264.
    if original.look.is_hdr() {
        names.sort_by_key(|name| *name == "libx264");
    }
    let codecs: Vec<_> = names.into_iter().filter_map(Codec::encoder_named).collect();
    if codecs.is_empty() { Codec::encoder(container.usual_codec).into_iter().collect() } else { codecs }
}

fn no_choice(codecs: &[Codec], asked: Option<PixelFormat>, container: &Container) -> crate::Error {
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
fn layouts(codec: Codec, container: &Container) -> Vec<PixelFormat> {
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
    // NVENC takes alpha and drops it, and libvpx's deeper alpha is an experiment that players do not read.
    let name = codec.name();
    layouts.retain(|layout| {
        !layout.has_alpha() || !(name.ends_with("_nvenc") || name.starts_with("libvpx") && layout.name() != "yuva420p")
    });
    if container.is_y4m() {
        layouts.retain(|layout| {
            !layout.is_rgb() && !layout.has_alpha() && [[0, 0], [1, 0], [1, 1]].contains(&layout.subsampling())
        });
    }
    layouts
}

/// Whether alpha is lost, and how many bits.
fn losses(layout: PixelFormat, source: Format) -> (bool, u8) {
    (source.alpha && !layout.has_alpha(), source.depth.saturating_sub(layout.depth()))
}

/// How badly a layout suits, with what matters most first.
fn misfit(layout: PixelFormat, source: Format, codec: Codec, container: &Container, size: Size) -> impl Ord + use<> {
    let exact = is_lossless(codec) || container.is_pictures() || container.is_y4m();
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

pub fn is_lossless(codec: Codec) -> bool {
    av::codec_properties(codec.id()) & (sys::AV_CODEC_PROP_LOSSLESS | sys::AV_CODEC_PROP_LOSSY)
        == sys::AV_CODEC_PROP_LOSSLESS
}

fn needs_whole_chroma(codec: Codec) -> bool {
    let fussy = [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_HUFFYUV, AV_CODEC_ID_FFVHUFF, AV_CODEC_ID_UTVIDEO];
    fussy.contains(&codec.id()) || codec.is_hardware() || codec.name() == "libsvtav1"
}

fn fits(layout: PixelFormat, codec: Codec, size: Size) -> bool {
    !needs_whole_chroma(codec) || round_up(size, layout) == size
}

fn round_up(size: Size, layout: PixelFormat) -> Size {
    let [across, down] = layout.subsampling();
    Size::new(size.width.next_multiple_of(1 << across), size.height.next_multiple_of(1 << down))
}

fn holds_tags(codec: Codec, container: &Container) -> bool {
    let has_matrix = [AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_PRORES].contains(&codec.id());
    container.is_matroska() || container.is_quicktime() || SELF_DESCRIBING.contains(&codec.id()) || has_matrix
}

/// The input's matrix and range where the output can say so, and otherwise what players assume.
fn format(source: Format, codec: Codec, layout: PixelFormat, container: &Container, size: Size) -> Format {
    let rgb = Format { alpha: layout.has_alpha(), ..Format::rgb(size, layout.depth()) };
    if layout.is_rgb() || layout.is_grey() {
        return Format { channels: if layout.is_rgb() { Channels::Rgb } else { Channels::Grey }, ..rgb };
    }
    let always_601 = ALWAYS_601.contains(&codec.id()) || container.is_avif();
    let own = if let Channels::Yuv { matrix, .. } = source.channels { Some(matrix) } else { None };
    let matrix = match own {
        _ if always_601 => Matrix::Bt601,
        // BT.2020 goes with its own primaries, and whoever takes it must be told of those anyway.
        Some(matrix) if holds_tags(codec, container) || matrix == Matrix::Bt2020 => matrix,
        None if holds_tags(codec, container) => Matrix::Bt709,
        _ => colour::guess_matrix(size),
    };
    let holds_range =
        container.is_y4m() || SELF_DESCRIBING.contains(&codec.id()) || container.is_matroska() && is_lossless(codec);
    let full_range = layout.implies_full_range()
        || codec.id() == AV_CODEC_ID_MJPEG
        || container.is_avif()
        || own.is_some() && source.full_range && holds_range;
    let siting = if always_601 { [Siting::Centre; 2] } else { colour::LEFT };
    Format { channels: Channels::Yuv { matrix, subsampling: layout.subsampling(), siting }, full_range, ..rgb }
}

/// The input's tags, and for any that it lacks, what players assumed at its old size.
fn look(original: Original, format: Format, container: &Container) -> Look {
    let (mut look, source) = (original.look.clone(), original.format);
    look.space = match format.channels {
        Channels::Yuv { matrix, .. } if colour::matrix(look.space) == Some(matrix) => look.space,
        Channels::Yuv { matrix, .. } => colour::space(matrix),
        Channels::Rgb | Channels::WideRgb => AVCOL_SPC_RGB,
        Channels::Grey => AVCOL_SPC_UNSPECIFIED,
    };
    if !container.is_pictures() || look.aspect != Rational::new(1, 1) {
        look.aspect = aspect(look.aspect, source.size, format.size);
    }
    // Viewers show a picture pixel for pixel, and untagged as sRGB at any size.
    if container.is_pictures() {
        return look;
    }
    if look.primaries == AVCOL_PRI_UNSPECIFIED {
        look.primaries = match (source.channels, source.size.height) {
            (Channels::Yuv { matrix: Matrix::Bt2020, .. }, _) => AVCOL_PRI_BT2020,
            (Channels::Yuv { matrix: Matrix::Bt601, .. }, 576) => AVCOL_PRI_BT470BG,
            (Channels::Yuv { matrix: Matrix::Bt601, .. }, 480 | 486) => AVCOL_PRI_SMPTE170M,
            _ => AVCOL_PRI_BT709,
        };
    }
    if look.transfer == AVCOL_TRC_UNSPECIFIED {
        look.transfer = if source.channels == Channels::Rgb { AVCOL_TRC_IEC61966_2_1 } else { AVCOL_TRC_BT709 };
    }
    look
}

/// The pixel aspect that keeps the picture's shape. It stays simple if a side was only rounded.
fn aspect(old: Rational, from: Size, to: Size) -> Rational {
    let exact = Rational::new(old.num * i64::from(from.width * to.height), old.den * i64::from(from.height * to.width));
    let near =
        |simple: &Rational| (simple.value() / exact.value() - 1.0).abs() * f64::from(to.width.min(to.height)) < 1.0;
    let aspect = [old, Rational::new(1, 1)].into_iter().find(near).unwrap_or(exact);
    av::rational(av::reduced(aspect, 4096)).unwrap_or(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pixel_aspect_keeps_the_shape() {
        let dvd =
            |width, height| aspect(Rational::new(32, 27), Size::new(720, 480), Size::new(width, height)).to_string();
        assert_eq!([dvd(1440, 960), dvd(1920, 1080), dvd(1440, 1080)], ["32/27", "1/1", "4/3"]);
        assert_eq!(aspect(Rational::new(1, 1), Size::new(1920, 1080), Size::new(854, 480)), Rational::new(1, 1));
    }
}

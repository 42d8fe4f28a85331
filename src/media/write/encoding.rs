//! How an output's frames are encoded.

use super::colour_tags::{self, holds_tags};
use super::container::Container;
use super::encoder_choice::{default_encoders, named_encoder};
use super::pixel_formats::{fits, layouts, losses, misfit, named_layout, needs_whole_chroma, no_choice, round_up};
use super::{hardware, overrides, purpose, settings};
use crate::error::Result;
use crate::events;
use crate::frame::{Format, Rational, Size};
use crate::media::av::sys::{AVCOL_RANGE_JPEG, AVCOL_RANGE_MPEG, AVCodecID};
use crate::media::av::{Codec, ColourTags, PixelFormat};
use crate::media::display_metadata::DisplayMetadata;
use crate::media::{Gpu, Input, OutputOptions, Preset, colour};

/// The pictures that an output is made from.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub format: Format,
    pub display: &'a DisplayMetadata,
    pub codec: AVCodecID,
    /// The output's highest.
    pub frame_rate: Rational,
}

impl<'a> Original<'a> {
    pub fn of(input: &'a Input, frame_rate: Rational) -> Self {
        let frame_rate = if frame_rate == input.video().frame_rate { input.highest_frame_rate() } else { frame_rate };
        Self { format: input.video().format, display: &input.display, codec: input.source.video().codec(), frame_rate }
    }
}

/// How the frames are encoded.
#[derive(Clone)]
pub struct Encoding {
    pub codec: Codec,
    /// What the frames are packed into for the encoder.
    pub layout: PixelFormat,
    pub format: Format,
    /// The output's tags.
    pub display: DisplayMetadata,
    pub settings: Vec<(String, String)>,
    /// Those of the settings that the user gave.
    pub overrides: Vec<(String, String)>,
    /// Its codec is one that the container gets by default, so the two are known to go together.
    pub is_usual: bool,
    /// For a hardware encoder.
    pub gpu: Option<Gpu>,
}

impl Encoding {
    pub fn choose(original: Original, container: &Container, size: Size, options: &OutputOptions) -> Result<Self> {
        let asked = options.pix_fmt.as_deref().map(named_layout).transpose()?;
        let Original { format: source, display, frame_rate, .. } = original;
        let (size, purpose) = (options.canvas.unwrap_or(size), purpose::of(container, options));
        let defaults = default_encoders(original.codec, display.is_hdr(), container);
        let depth = asked.map_or(source.depth, PixelFormat::depth);
        let preferred = purpose::encoder(purpose, depth, display.is_hdr(), size);
        let codecs = match &options.codec {
            Some(name) => vec![named_encoder(name, container)?],
            None => match preferred.map(|name| named_encoder(name, container)) {
                Some(Ok(codec)) if asked.is_none() => vec![codec],
                first => first.into_iter().flatten().chain(defaults.clone()).collect(),
            },
        };
        let choices = codecs.iter().filter_map(|&codec| {
            let layouts = layouts(codec, container).into_iter();
            let layout = match asked {
                // Hardware would take RGB with a matrix of its own, and drop alpha.
                Some(asked) if hardware::parts(&codec.name()).is_some() && (asked.is_rgb() || asked.has_alpha()) => {
                    None
                }
                Some(asked) => layouts.chain(codec.pixel_formats()).find(|layout| *layout == asked),
                None => layouts.min_by_key(|&layout| {
                    misfit(layout, purpose::format(purpose, source, codec), codec, container, size)
                }),
            };
            Some((codec, layout?))
        });
        let losses = |(_, layout): &(Codec, PixelFormat)| losses(*layout, source);
        let Some((codec, layout)) = choices.min_by_key(losses) else {
            return Err(no_choice(&codecs, asked, container));
        };

        let size = if fits(layout, codec, size) { size } else { round_up(size, layout) };
        let matrix = display.colour().wanted_matrix(source, size, options);
        let format = colour_tags::format(source, matrix, codec, layout, container, size);
        let mut display = colour_tags::for_output(display, source, format, container);
        display.aspect = options.aspect.unwrap_or(display.aspect);
        overrides::check_names(codec, &options.encoder_options)?;
        let limits = purpose::limits(purpose, codec, size, frame_rate, options)?;
        let settings = settings::for_encoder(codec, format, &display, source, container, &limits, options)?;
        let is_usual = defaults.iter().any(|usual| usual.id() == codec.id());
        let (overrides, gpu) = (options.encoder_options.clone(), options.gpu.clone().filter(|_| codec.is_hardware()));
        Ok(Self { codec, layout, format, display, settings, overrides, is_usual, gpu })
    }

    pub fn colour_tags(&self) -> ColourTags {
        let DisplayMetadata { primaries, transfer, space, .. } = self.display;
        let range = if self.format.full_range { AVCOL_RANGE_JPEG } else { AVCOL_RANGE_MPEG };
        ColourTags { primaries, transfer, space, range, location: colour::location(self.format) }
    }

    /// Tells of what the user did not ask to lose.
    pub fn warn_of_losses(&self, source: Format, size: Size, container: &Container, options: &OutputOptions) {
        let (name, codec, kind) = (container.name(), self.codec.name(), container.kind());
        let holder = if options.codec.is_some() { codec.clone() } else { kind };
        let other = if container.is_pictures() { "a .png output" } else { "a .mkv output with -c ffv1" };
        if source.alpha && !self.format.alpha && options.pix_fmt.is_none() {
            let behind = if self.format.full_range { "white" } else { "black" };
            events::warn!(
                "{name}: the alpha channel is dropped and {behind} shows through, because {holder} has none; {other} keeps it"
            );
        }
        if self.format.depth < source.depth && options.pix_fmt.is_none() && options.preset != Some(Preset::Web) {
            let (from, to) = (source.depth, self.format.depth);
            events::warn!("{name}: {from} bits are dithered to {to}, the most that {holder} holds; {other} keeps them");
        }
        let size = options.canvas.unwrap_or(size);
        if self.format.size != size {
            events::warn!(
                "{name}: is made {}, because {codec} cannot encode {size} as {}",
                self.format.size,
                self.layout
            );
        } else if needs_whole_chroma(self.codec)
            && !(size.width | size.height).is_multiple_of(2)
            && options.pix_fmt.is_none()
        {
            events::warn!("{name}: {size} needs {}, which fewer players take; an even --size avoids that", self.layout);
        }
        if !container.is_pictures() && !holds_tags(self.codec, container) && self.display.is_hdr() {
            events::warn!("{name}: {holder} has no colour tags, so whatever reads it must be told that it is HDR");
        }
    }
}

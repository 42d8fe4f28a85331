//! Every decision about an output, made before its first frame.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::burn::Burner;
use super::container::{Container, Layout};
use super::encoder::Encoder;
use super::encoding::{Encoding, Original};
use super::placement::Placement;
use super::slowed;
use super::track::{STATISTICS, Track, strip_private};
use crate::error::{Result, ensure, error};
use crate::events;
use crate::frame::{Format, Pixels, Rational, Size};
use crate::media::av::sys::{
    AV_FIELD_PROGRESSIVE, AV_PKT_DATA_DISPLAYMATRIX, AV_PKT_DATA_SPHERICAL, AVMEDIA_TYPE_VIDEO,
};
use crate::media::av::{self, Parameters, Stream};
use crate::media::display_metadata::{CARRIED, DisplayMetadata};
use crate::media::picture::{AvifWriter, Metadata};
use crate::media::{Input, OutputOptions, Preset};

/// The finest clock that a stream is given, in ticks a second. MP4 counts durations in 32 bits.
const FINEST_CLOCK: i64 = 1_200_000;

/// The clock of the frames that will be written. Zero is the same moment as in the input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub time_base: Rational,
    /// Nominal; the frames' own times decide.
    pub frame_rate: Rational,
}

/// From a picture's size to the size that it is to get.
pub(crate) type Sizing = Arc<dyn Fn(Size) -> Result<Size> + Send + Sync>;

/// An output's container, encoder, pixel format and other streams.
#[derive(Clone)]
pub(crate) struct Target {
    pub(super) input: Input,
    pub(super) container: Container,
    pub(super) encoding: Encoding,
    pub(super) sizing: Sizing,
    pub(super) timing: Timing,
    pub(super) options: OutputOptions,
    pub(super) tracks: Vec<Track>,
    pub(super) burner: Option<Arc<Burner>>,
}

impl Target {
    /// The format of the output's frames.
    pub fn format(&self) -> Format {
        self.encoding.format
    }

    /// The format to give the writer a frame in that comes in this one. Only pages have formats of their own.
    pub fn format_for(&self, source: Format) -> Result<Format> {
        let format = self.encoded_format_for(source)?;
        let page = if self.input.has_pages() { source } else { self.input.video().format };
        Ok(if self.options.canvas.is_some() { Format { size: (self.sizing)(page.size)?, ..format } } else { format })
    }

    fn encoded_format_for(&self, source: Format) -> Result<Format> {
        let (expected, own) = (self.input.video().format, self.format());
        let choose = |format, size| Ok(self.choose(format, size, self.input.display.lossy)?.format);
        if self.input.has_pages() {
            return choose(source, (self.sizing)(source.size)?);
        }
        if expected.widened(source) != expected {
            let (name, better): (_, Format) = (self.input.source.name(), choose(expected.widened(source), own.size)?);
            ensure!(
                better.planes() <= own.planes(),
                Input,
                "{name}: gains colour or alpha on the way, which the output was begun without; choose a --pix-fmt that has it"
            );
            if better.depth > own.depth {
                events::warn!(
                    "{name}: gains depth on the way, which is dithered to {} bits; --pix-fmt keeps it",
                    own.depth
                );
            }
        }
        Ok(own)
    }

    /// The encoding for frames that come from [`Self::format_for`].
    pub(super) fn encoding_of(&self, format: Format, metadata: &Metadata) -> Result<Encoding> {
        if self.input.has_pages() {
            self.choose(format, format.size, metadata.lossy)
        } else {
            Ok(self.encoding.clone())
        }
    }

    fn choose(&self, format: Format, size: Size, lossy: bool) -> Result<Encoding> {
        let display = DisplayMetadata { lossy, ..(*self.input.display).clone() };
        let original = Original { format, display: &display, ..Original::of(&self.input, self.timing.frame_rate) };
        Encoding::choose(original, &self.container, size, &self.options)
    }

    /// For the picture at this time of the output, once it is in this format.
    pub(super) fn metadata(&self, time: i64, format: Format) -> Result<Metadata> {
        let time = self.timing.time_base.rescale(time, self.input.video().time_base);
        let mut page = self.input.page(time)?;
        if self.options.canvas.is_some() {
            page.reshape(format.size, Rational::new(1, 1));
            page.metadata.density = None;
        }
        let mut metadata = page.resized(format.size);
        if self.options.preset == Some(Preset::Web) {
            metadata = metadata.anonymous();
        }
        metadata.colour.drop_unfit_profile(format.colour_planes() == 1);
        Ok(metadata)
    }

    /// A length of the input's time, or a time from the origin, as the output has it.
    pub(super) fn slowed(&self, time: i64) -> i64 {
        slowed(time, self.options.slow)
    }

    /// Where the output's frames lie in the input's, if they do not show just those.
    pub(super) fn placement(&self) -> Option<Placement> {
        let picture = (self.sizing)(self.input.video().format.size).ok()?;
        Placement::new(self.input.shown(), picture, self.options.canvas)
    }

    pub fn layout(&self) -> Layout {
        self.container.layout()
    }

    /// Whether its packets can be stored and joined.
    pub(super) fn has_packets(&self) -> bool {
        // An animation's first packet holds its header, and Y4M's packets are frames in memory.
        let container = &self.container;
        self.layout() == Layout::Sequence || !(container.is_pictures() || container.is_y4m())
    }

    pub fn encoder_name(&self) -> String {
        self.encoding.codec.name()
    }

    /// The encoder, pixel format and settings, in one line.
    pub fn describe(&self) -> String {
        let Encoding { codec, layout, settings, .. } = &self.encoding;
        let settings = settings.iter().map(|(key, value)| format!(" {key}={value}"));
        format!("{} {layout}{}", codec.name(), settings.collect::<String>())
    }

    pub(super) fn has_captions(&self) -> bool {
        self.input.has_captions || self.input.source.has_captions
    }

    pub(super) fn encoder(&self) -> Result<Encoder> {
        Encoder::open(&self.encoding, &self.container, self.timing.frame_rate)
    }

    /// What the encoder says of its packets. Opening it also tries its options.
    pub(super) fn parameters(&self) -> Result<Parameters> {
        if !self.container.is_avif() {
            return Ok(self.encoder()?.parameters());
        }
        let format = Format { size: Size::new(64, 64), ..self.format() };
        let blank = Pixels::from_planes(format, vec![vec![0; 64 * 64 * 2]; format.planes()]);
        let writer = AvifWriter::new(&self.encoding.codec.name(), &self.encoding.settings);
        let tried = writer.and_then(|mut writer| writer.add(&blank, &Metadata::default(), None));
        tried.map_err(|failure| error!(Usage, "{}: {}", self.container.name(), failure.cause()))?;
        Ok(self.bare_parameters())
    }

    /// What is known of the video without its encoder.
    pub(super) fn bare_parameters(&self) -> Parameters {
        let Encoding { codec, layout, format, display, .. } = &self.encoding;
        let mut parameters = Parameters::new(AVMEDIA_TYPE_VIDEO, codec.id());
        parameters.set_width(format.size.width as i32);
        parameters.set_height(format.size.height as i32);
        parameters.set_pixel_format(*layout);
        parameters.set_pixel_aspect(display.aspect.into());
        parameters.set_colour_tags(self.encoding.colour_tags());
        parameters.set_field_order(AV_FIELD_PROGRESSIVE);
        parameters
    }

    pub(super) fn video_stream(&self, mut parameters: Parameters) -> Stream {
        let (source, display) = (&self.input.source, &self.encoding.display);
        let Timing { time_base, frame_rate } = self.timing;
        let time_base = if self.container.has_fixed_rate() {
            frame_rate.inverse()
        } else {
            Rational::new(1, time_base.den.min(FINEST_CLOCK))
        };
        parameters.set_codec_tag(self.container.tag_for(parameters.codec_id, parameters.codec_tag));
        let mut stream = Stream::new(parameters, time_base);
        stream.average_rate = Some(frame_rate);
        stream.aspect = av::rational(stream.parameters.sample_aspect_ratio);
        stream.disposition = source.video().disposition;
        stream.tags = source.video().tags.clone();
        stream.tags.remove(&STATISTICS);
        strip_private(&mut stream.tags, &self.options);
        stream.tags.remove(&["alpha_mode", "rotate", "vendor_id"]);
        if source.window.start.is_some() || self.options.slow.is_some() {
            stream.tags.remove(&["timecode"]);
        }
        let is_shape = |(kind, _): &&(_, Vec<u8>)| *kind == AV_PKT_DATA_SPHERICAL;
        stream.side_data = source.video().side_data.iter().filter(is_shape).cloned().collect();
        let carried = CARRIED
            .iter()
            .map(|(_, kind)| *kind)
            .zip(&display.carried)
            .chain([(AV_PKT_DATA_DISPLAYMATRIX, &display.oblique_matrix)]);
        stream.side_data.extend(carried.filter_map(|(kind, bytes)| Some((kind, bytes.clone()?))));
        stream
    }
}

//! Every decision about an output, made before its first frame.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunk::Header;
use super::container::{Container, Content, Layout};
use super::encoder::Encoder;
use super::encoding::{Encoding, Original};
use super::tracks::{self, STATISTICS, Track};
use super::{captions, grid, rehearsal};
use crate::error::{Result, bail, ensure, error};
use crate::frame::{Format, Pixels, Size};
use crate::media::av::sys::AVPacketSideDataType::*;
use crate::media::av::sys::{self, AVMediaType};
use crate::media::av::{self, Parameters, Stream};
use crate::media::look::{CARRIED, Look};
use crate::media::picture::{AvifWriter, Metadata};
use crate::media::read::Captions;
use crate::media::{Input, OutputOptions, Rational, Stop, colour};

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
    sizing: Sizing,
    pub(super) timing: Timing,
    pub(super) options: OutputOptions,
    pub(super) tracks: Vec<Track>,
}

impl Target {
    /// `name` decides the container, and is what messages mention. Logs what cannot be kept.
    pub fn new(input: &Input, name: &Path, sizing: Sizing, timing: Timing, options: &OutputOptions) -> Result<Self> {
        let (source, video) = (&input.source, input.video());
        let size = sizing(video.format.size)?;
        let content = match () {
            _ if video.still => Content::Still,
            _ if input.single && timing.frame_rate == video.frame_rate => Content::OneFrame,
            _ if source.album().is_some_and(|album| album.animation.is_some()) => Content::Animation,
            _ if source.album().is_some() && timing.frame_rate == video.frame_rate => {
                Content::Pages(video.frames.unwrap_or(0))
            }
            _ => Content::Video,
        };
        let container = Container::new(name, content)?;
        // Viewers play a shorter delay than two hundredths of a second as a tenth.
        let is_from_gif = source.format == "gif" && timing.frame_rate == video.frame_rate;
        if container.format == "gif" && timing.frame_rate.value() > 50.0 && !is_from_gif {
            let rate = timing.frame_rate.value();
            bail!(Usage, "{}: a GIF plays at most 50 frames a second, not {rate:.0}; use --fps 50", container.name());
        }
        let original = Original { format: video.format, look: &input.look, codec: source.video().codec() };
        let encoding = Encoding::choose(original, &container, size, options)?;
        let mut target = Self {
            input: input.clone(),
            container,
            encoding,
            sizing,
            timing,
            options: options.clone(),
            tracks: Vec::new(),
        };
        let known: Vec<_> = target.streams().filter(|stream| !source.awaits(stream)).collect();
        target.tracks = tracks::plan(&target, &known)?;
        let container = &target.container;
        let holds_chapters =
            container.is_matroska() || container.is_quicktime() || container.is(&["nut", "ogv", "asf"]);
        if !source.chapters.is_empty() && !holds_chapters {
            log::warn!("{}: {} cannot hold the chapters, so they are left out", container.name(), container.kind());
        }

        target.encoding.warn_of_losses(video.format, size, &target.container, options);
        if input.look.slant.is_some() && !target.container.is_quicktime() {
            log::warn!("{}: the input is shown at a slant, which only .mp4 and .mov can say", target.container.name());
        }
        Ok(target)
    }

    /// Opens the encoder. The result is the same wherever chunks can be joined with this machine's.
    pub fn signature(&self) -> Result<String> {
        Ok(Header::new(self, &self.parameters()?).signature())
    }

    /// Tries the encoder and the container, so that a job fails before its first frame. Gives the [`Self::signature`].
    pub fn check(&self) -> Result<String> {
        let (container, parameters) = (&self.container, self.parameters()?);
        let signature = Header::new(self, &parameters).signature();
        let video = self.video_stream(parameters);
        let (name, kind) = (container.name(), container.kind());
        let refusal = |fault: Option<av::Fault>| {
            let cause = fault.map(|fault| format!(" ({fault})")).unwrap_or_default();
            let other = if container.format == "matroska" { ".mov" } else { ".mkv" };
            let codec = video.codec_name();
            error!(Usage, "{name}: {kind} cannot hold this {codec}{cause}; try {other}, or another --codec")
        };
        if let Some(muxer) = container.muxer() {
            if !container.holds(&video, &video) {
                return Err(refusal(container.try_header(&[&video]).err()));
            }
            if !self.encoding.is_usual
                && let Some(fault) = rehearsal::objection(self, muxer)?
            {
                return Err(refusal(Some(fault)));
            }
        }
        let streams: Vec<_> = std::iter::once(&video).chain(self.tracks.iter().map(|track| &track.stream)).collect();
        container.try_header(&streams).map_err(|fault| {
            error!(Output, "{name}: {kind} cannot hold these streams together ({fault}); write a .mkv file")
        })?;
        Ok(signature)
    }

    /// The format of the frames to write.
    pub fn format(&self) -> Format {
        self.encoding.format
    }

    /// The format to write a frame in that comes in this one. Only pages have formats of their own.
    pub fn format_for(&self, source: Format) -> Result<Format> {
        let (expected, own) = (self.input.video().format, self.format());
        let choose = |format, size| Ok(self.choose(format, size, self.input.look.lossy)?.format);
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
                log::warn!(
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
        let look = Look { lossy, ..(*self.input.look).clone() };
        let original = Original { format, look: &look, codec: self.input.source.video().codec() };
        Encoding::choose(original, &self.container, size, &self.options)
    }

    /// For the picture at this time of the output, once it is in this format.
    pub(super) fn metadata(&self, time: i64, format: Format) -> Result<Metadata> {
        let time = self.timing.time_base.rescale(time, self.input.video().time_base);
        let mut metadata = self.input.page(time)?.resized(format.size);
        metadata.colour.drop_unfit_profile(format.colour_planes() == 1);
        Ok(metadata)
    }

    pub fn layout(&self) -> Layout {
        self.container.layout()
    }

    /// Whether the output can be made from chunks.
    pub fn can_chunk(&self) -> bool {
        // A chunk holds each of its frames once, so those that must be repeated or dropped are written in one piece.
        self.has_packets() && (!self.container.has_fixed_rate() || !self.input.video().seekable || grid::fits(self))
    }

    /// Whether its packets can be stored and joined.
    pub(super) fn has_packets(&self) -> bool {
        // An animation's first packet holds its header, and Y4M's packets are frames in memory.
        let container = &self.container;
        self.layout() == Layout::Sequence || !(container.is_pictures() || container.is_y4m())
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

    /// The input's, and its closed captions if they cannot stay inside the video.
    fn streams(&self) -> impl Iterator<Item = Stream> {
        let source = &self.input.source;
        let is_track = self.has_captions() && !captions::can_embed(self.encoding.codec.id());
        source.streams.iter().cloned().chain(is_track.then(|| Captions::stream(source)))
    }

    /// With the tracks as a survey of the input decides them. That may read the whole input, so it is
    /// done once, for the container, and not by every process that makes a chunk.
    pub(super) fn completed(&self, stop: Stop) -> Result<Self> {
        let (mut target, probed, container) = (self.clone(), &self.input.source, &self.container);
        if container.is_pictures() || container.is_y4m() {
            return Ok(target);
        }
        target.input.source = Arc::new(probed.surveyed(self.input.origin(), container.has_fixed_rate(), stop)?);
        let planned: Vec<_> =
            self.streams().filter(|stream| !probed.awaits(stream)).map(|stream| stream.index).collect();
        for stream in target.streams().collect::<Vec<_>>() {
            let known = target.tracks.iter().position(|track| track.index == stream.index);
            if let Some(known) = known {
                target.tracks[known] = tracks::revise(&target, &target.tracks[known], &stream)?;
            } else if !planned.contains(&stream.index) {
                // The frames may all have been made by now, so it is too late to refuse.
                match tracks::plan(&target, &[stream]) {
                    Ok(tracks) => target.tracks.extend(tracks),
                    Err(refusal) => log::warn!("a stream that begins late is left out: {refusal}"),
                }
            }
        }
        target.tracks.sort_by_key(|track| track.index);
        Ok(target)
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
        let Encoding { codec, layout, format, look, .. } = &self.encoding;
        let mut parameters = Parameters::new(AVMediaType::AVMEDIA_TYPE_VIDEO, codec.id());
        (parameters.width, parameters.height) = (format.size.width as i32, format.size.height as i32);
        (parameters.format, parameters.sample_aspect_ratio) = (layout.id as i32, look.aspect.into());
        (parameters.color_primaries, parameters.color_trc, parameters.color_space) =
            (look.primaries, look.transfer, look.space);
        (parameters.color_range, parameters.chroma_location) = (self.encoding.range(), colour::location(*format));
        parameters.field_order = sys::AVFieldOrder::AV_FIELD_PROGRESSIVE;
        parameters
    }

    pub(super) fn video_stream(&self, mut parameters: Parameters) -> Stream {
        let (source, look) = (&self.input.source, &self.encoding.look);
        let Timing { time_base, frame_rate } = self.timing;
        let time_base = if self.container.has_fixed_rate() {
            frame_rate.inverse()
        } else {
            Rational::new(1, time_base.den.min(FINEST_CLOCK))
        };
        parameters.codec_tag = self.container.tag_for(parameters.codec_id, parameters.codec_tag);
        let mut stream = Stream::new(parameters, time_base);
        stream.average_rate = Some(frame_rate);
        stream.aspect = av::rational(stream.parameters.sample_aspect_ratio);
        stream.disposition = source.video().disposition;
        stream.tags = source.video().tags.clone();
        stream.tags.remove(&STATISTICS);
        stream.tags.remove(&["alpha_mode", "rotate", "vendor_id"]);
        if source.window.start.is_some() {
            stream.tags.remove(&["timecode"]);
        }
        let is_shape = |(kind, _): &&(_, Vec<u8>)| *kind == AV_PKT_DATA_SPHERICAL;
        stream.side_data = source.video().side_data.iter().filter(is_shape).cloned().collect();
        let carried =
            CARRIED.iter().map(|(_, kind)| *kind).zip(&look.carried).chain([(AV_PKT_DATA_DISPLAYMATRIX, &look.slant)]);
        stream.side_data.extend(carried.filter_map(|(kind, bytes)| Some((kind, bytes.clone()?))));
        stream
    }
}

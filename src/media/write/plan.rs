//! Deciding a target: its container, its encoding and its tracks.

use std::path::Path;
use std::sync::Arc;

use super::burn::Burner;
use super::container::{Container, Content};
use super::encoder_trial::{self, AUTO};
use super::encoding::{Encoding, Original};
use super::target::{Sizing, Target, Timing};
use super::{captions, constant_rate, hardware, selection, track_plan};
use crate::error::{Result, bail, ensure};
use crate::events;
use crate::frame::Size;
use crate::media::av::sys::{AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE};
use crate::media::av::{Codec, Stream};
use crate::media::read::{Captions, Source};
use crate::media::{Input, OutputOptions, Stop};

/// Whether an output would be a video with subsampled chroma, given an even size.
pub(crate) fn is_subsampled(input: &Input, name: &Path, options: &OutputOptions) -> bool {
    let original = Original::of(input, input.video().frame_rate);
    let container = Container::new(name, Content::Video).ok().filter(|container| !container.is_pictures());
    let options = &OutputOptions { codec: options.codec.clone().filter(|name| name != AUTO), ..options.clone() };
    let encoding =
        container.and_then(|container| Encoding::choose(original, &container, Size::new(64, 64), options).ok());
    encoding.is_some_and(|encoding| encoding.format.plane_shift(1)[0] == 1)
}

/// Whether the encoder may be one on a GPU.
pub(crate) fn may_use_gpu(options: &OutputOptions) -> bool {
    options.codec.as_deref().is_some_and(|name| name == AUTO || hardware::parts(name).is_some())
}

fn content(input: &Input, is_retimed: bool) -> Content {
    match input.source.picture_set() {
        _ if input.video().still => Content::Still,
        _ if input.single && !is_retimed => Content::OneFrame,
        Some(picture_set) if picture_set.animation.is_some() => Content::Animation,
        Some(_) if !is_retimed => Content::Pages(input.video().frames.unwrap_or(0)),
        _ => Content::Video,
    }
}

impl Target {
    /// `name` decides the container, and is what messages mention. Logs what cannot be kept.
    pub fn new(input: &Input, name: &Path, sizing: Sizing, timing: Timing, options: &OutputOptions) -> Result<Self> {
        let (source, video) = (&input.source, input.video());
        let size = sizing(video.format.size)?;
        let content = content(input, timing.frame_rate != video.frame_rate || options.slow.is_some());
        let container = Container::new(name, content)?;
        // Viewers play a shorter delay than two hundredths of a second as a tenth.
        let is_from_gif = source.format == "gif" && timing.frame_rate == video.frame_rate;
        if container.format == "gif" && timing.frame_rate.value() > 50.0 && !is_from_gif {
            let rate = timing.frame_rate.value();
            bail!(Usage, "{}: a GIF plays at most 50 frames a second, not {rate:.0}; use --fps 50", container.name());
        }
        let original = Original::of(input, timing.frame_rate);
        let codec = match options.codec.as_deref() {
            Some(AUTO) => encoder_trial::first_that_works(original, &container, size, options),
            _ => options.codec.clone(),
        };
        let options = &OutputOptions { codec, ..options.clone() };
        let encoding = Encoding::choose(original, &container, size, options)?;
        let mut target = Self {
            input: input.clone(),
            container,
            encoding,
            sizing,
            timing,
            options: options.clone(),
            tracks: Vec::new(),
            burner: None,
        };
        target.choose_tracks()?;
        let known: Vec<_> = target.streams().filter(|stream| !source.awaits(stream)).collect();
        target.tracks = track_plan::plan(&target, &known)?;
        let container = &target.container;
        let holds_chapters =
            container.is_matroska() || container.is_quicktime() || container.is(&["nut", "ogv", "asf"]);
        if !source.chapters.is_empty() && !holds_chapters {
            events::warn!("{}: {} cannot hold the chapters, so they are left out", container.name(), container.kind());
        }

        target.encoding.warn_of_losses(video.format, size, &target.container, options);
        if input.display.oblique_matrix.is_some() && !target.container.is_quicktime() {
            events::warn!(
                "{}: the input is shown at a slant, which only .mp4 and .mov can say",
                target.container.name()
            );
        }
        Ok(target)
    }

    /// A hardware encoder that works here and would lose nothing, if this one is software. Trying takes a moment.
    pub fn hardware_alternative(&self) -> Option<String> {
        let options = OutputOptions { crf: None, encoder_options: Vec::new(), ..self.options.clone() };
        let (original, size) = (Original::of(&self.input, self.timing.frame_rate), self.format().size);
        let find = || encoder_trial::first_that_works(original, &self.container, size, &options);
        (!self.encoding.codec.is_hardware() && !self.encoding.codec.is_lossless()).then(find)?
    }

    /// Fails if an option names a track or an encoder that is not there.
    fn choose_tracks(&mut self) -> Result<()> {
        let (options, mut source) = (&self.options, self.input.source.clone());
        if let Some(name) = options.audio_codec.as_deref().filter(|name| *name != track_plan::COPY) {
            let is_known = Codec::encoder_named(name).is_some_and(Codec::is_audio);
            ensure!(is_known, Usage, "--audio-codec {name}: this FFmpeg has no such audio encoder");
        }
        let check = |source: &Source| {
            selection::check(source, AVMEDIA_TYPE_AUDIO, "--audio", &options.audio)?;
            selection::check(source, AVMEDIA_TYPE_SUBTITLE, "--subtitles", &options.subtitles)?;
            selection::check(source, AVMEDIA_TYPE_SUBTITLE, "--burn", options.burn.as_slice())
        };
        // A disc's tracks show only when they begin.
        if check(&source).is_err() {
            source = source.prescanned(self.input.origin(), false, &|| false)?.into();
            check(&source)?;
        }
        let burnt =
            options.burn.as_ref().and_then(|word| selection::named(&source, AVMEDIA_TYPE_SUBTITLE, word).next());
        let burner = burnt
            .map(|stream| Burner::new(source.clone(), stream.clone(), self.placement(), &self.encoding.display))
            .transpose()?;
        self.burner = burner.map(Arc::new);
        Ok(())
    }

    /// Whether the output can be made from chunks.
    pub fn can_chunk(&self) -> bool {
        // A chunk holds each of its frames once, so those that must be repeated or dropped are written in one piece.
        self.has_packets()
            && (!self.container.has_fixed_rate() || !self.input.video().seekable || constant_rate::fits(self))
    }

    /// The input's, and its closed captions if they cannot stay inside the video.
    fn streams(&self) -> impl Iterator<Item = Stream> {
        let source = &self.input.source;
        let is_track = self.has_captions() && !captions::can_embed(self.encoding.codec.id());
        source.streams.iter().cloned().chain(is_track.then(|| Captions::stream(source)))
    }

    /// With the tracks as a prescan of the input decides them. That may read the whole input, so it is
    /// done once, for the container, and not by every process that makes a chunk.
    pub(super) fn completed(&self, stop: Stop) -> Result<Self> {
        let (mut target, probed, container) = (self.clone(), &self.input.source, &self.container);
        if container.is_pictures() || container.is_y4m() {
            return Ok(target);
        }
        target.input.source = Arc::new(probed.prescanned(self.input.origin(), container.has_fixed_rate(), stop)?);
        let planned: Vec<_> =
            self.streams().filter(|stream| !probed.awaits(stream)).map(|stream| stream.index).collect();
        for stream in target.streams().collect::<Vec<_>>() {
            let known = target.tracks.iter().position(|track| track.index == stream.index);
            if let Some(known) = known {
                target.tracks[known] = track_plan::revise(&target, &target.tracks[known], &stream)?;
            } else if !planned.contains(&stream.index) {
                // The frames may all have been made by now, so it is too late to refuse.
                match track_plan::plan(&target, &[stream]) {
                    Ok(tracks) => target.tracks.extend(tracks),
                    Err(refusal) => events::warn!("a stream that begins late is left out: {refusal}"),
                }
            }
        }
        target.tracks.sort_by_key(|track| track.index);
        Ok(target)
    }
}

//! Deciding a target: its container, its encoding and its tracks.

use std::path::Path;
use std::sync::Arc;

use super::container::{Container, Content};
use super::encoding::{Encoding, Original};
use super::target::{Sizing, Target, Timing};
use super::{captions, constant_rate, track_plan};
use crate::error::{Result, bail};
use crate::events;
use crate::media::av::Stream;
use crate::media::read::Captions;
use crate::media::{Input, OutputOptions, Stop};

impl Target {
    /// `name` decides the container, and is what messages mention. Logs what cannot be kept.
    pub fn new(input: &Input, name: &Path, sizing: Sizing, timing: Timing, options: &OutputOptions) -> Result<Self> {
        let (source, video) = (&input.source, input.video());
        let size = sizing(video.format.size)?;
        let content = match () {
            _ if video.still => Content::Still,
            _ if input.single && timing.frame_rate == video.frame_rate => Content::OneFrame,
            _ if source.picture_set().is_some_and(|picture_set| picture_set.animation.is_some()) => Content::Animation,
            _ if source.picture_set().is_some() && timing.frame_rate == video.frame_rate => {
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
        let original = Original { format: video.format, display: &input.display, codec: source.video().codec() };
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

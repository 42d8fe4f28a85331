//! What an input's container says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::headers;
use super::open::{Location, begins_like_media, locate, open_bytes, open_demuxer};
use super::output_traits::OutputTraits;
use super::picture_set::{PictureSet, Timeline};
use super::pipe_queue::PipeQueue;
use super::streams::{DEFAULT_RATE, foreign_streams, main_video, nominal_rate, zero};
use super::window::Window;
use crate::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::frame::Rational;
use crate::media::av::sys::{self, AV_CODEC_ID_NONE, AVMEDIA_TYPE_VIDEO};
use crate::media::av::{self, Chapter, Demuxer, Packet, Parameters, Stream, Tags};
use crate::media::names::{self, PIPE};
use crate::media::{InputOptions, Scanning};

/// After so many failed reads in a row, nothing more will come.
const MOST_FAILURES: u32 = 100;

/// In ticks a second. An output could not keep a finer one.
const FINEST_FIELD_CLOCK: i64 = 1_200_000;

/// How a sound track changes between its start and its end.
#[derive(Clone, Copy, Default)]
pub struct AudioChanges {
    pub changes_channels: bool,
    pub changes_rate: bool,
    /// It begins after the output does, or pauses.
    pub has_gaps: bool,
}

/// An input's fixed facts, from which any number of readers start alike.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub options: InputOptions,
    /// It has no timestamps, and so takes a frame rate from the options.
    pub is_untimed: bool,
    pub output_traits: OutputTraits,
    location: Location,
    /// The demuxer's name; empty for a picture set.
    pub format: String,
    flags: i32,
    pub streams: Vec<Stream>,
    pub chapters: Vec<Chapter>,
    pub tags: Tags,
    /// In microseconds.
    pub duration: Option<i64>,
    video: usize,
    pub frame_rate: Rational,
    /// That of the frames: the stream's, made finer where it is too coarse to correct or cut.
    pub time_base: Rational,
    /// Where a player's clock would show zero, in `time_base`.
    pub zero: i64,
    pub window: Window,
    /// Decoding begins at a keyframe near this time of the video stream, instead of at the first.
    pub lead_in: Option<i64>,
    /// Streams of other programmes, whose clocks have nothing to do with the video's. They are never read.
    pub foreign: Vec<usize>,
    /// The other streams of an input that can be read only once.
    pub pipe_queue: Option<PipeQueue>,
    /// Its closed captions, likewise.
    pub caption_queue: Option<PipeQueue>,
    /// How many of the streams probing found. Any others are from [`Self::prescanned`].
    pub probed_streams: usize,
    /// By stream, once it is prescanned.
    pub audio_changes: BTreeMap<usize, AudioChanges>,
    /// The prescan found closed captions in the video.
    pub has_captions: bool,
}

impl Source {
    /// Also gives the demuxer that it used, which is still at the beginning. A picture set has none.
    pub fn open(path: &Path, options: &InputOptions, output_traits: OutputTraits) -> Result<(Self, Option<Demuxer>)> {
        let (location, demuxer) = locate(path, options, output_traits)?;
        let picture_set =
            if let Location::PictureSet(picture_set) = &location { Some(picture_set.clone()) } else { None };
        let streams = demuxer
            .as_ref()
            .map_or_else(|| picture_set.as_deref().map(picture_stream).into_iter().collect(), Demuxer::streams);
        let Some(video) = main_video(&streams) else {
            let cover = if streams.iter().any(|stream| stream.cover.is_some()) { " (only cover art)" } else { "" };
            bail!(Input, "{}: has no video stream{cover}", names::shown(path));
        };
        let (format, flags) = demuxer.as_ref().map(|demuxer| (demuxer.format(), demuxer.flags())).unwrap_or_default();
        let is_untimed = picture_set
            .as_ref()
            .map_or(is_raw(&format, flags) || is_piped(&format), |picture_set| picture_set.animation.is_none());
        let forced_rate = options.frame_rate.filter(|_| is_untimed);
        let own_rate = || demuxer.as_ref().map(|demuxer| nominal_rate(demuxer, video)).or(video.average_rate);
        let frame_rate = forced_rate.or_else(own_rate).unwrap_or(DEFAULT_RATE);
        let coarse = forced_rate.map_or(video.time_base, Rational::inverse);
        // Format 1 of the work folder puts film frames a quarter of a cycle apart.
        let quarters = if options.is_format_1_ivtc() { 4 } else { 1 };
        let finer = (coarse.value() * 1000.0 / coarse.num as f64).ceil() as i64;
        let mut time_base = Rational::new(1, coarse.den * finer.max(1) * quarters);
        // Fields and film frames then last a whole number of ticks.
        if let Scanning::Fields(scan) = options.scanning {
            let ticks = num_integer::lcm(time_base.den, 4 * scan.video_rate(frame_rate).num);
            time_base = if ticks <= FINEST_FIELD_CLOCK { Rational::new(1, ticks) } else { time_base };
        }

        let foreign = foreign_streams(&demuxer.as_ref().map(Demuxer::programmes).unwrap_or_default(), &streams, video);
        let zero = zero(streams.iter().filter(|stream| !foreign.contains(&stream.index)), flags, video, time_base);
        let ticks = |time: std::time::Duration| time_base.ticks(time.as_secs_f64());
        let start = options.start.filter(|start| !start.is_zero()).map(|start| zero + ticks(start));
        let end = options.duration.map(|duration| start.unwrap_or(zero) + ticks(duration).max(1));
        let source = Self {
            path: path.to_owned(),
            options: InputOptions { frame_rate: forced_rate, ..options.clone() },
            is_untimed,
            output_traits,
            pipe_queue: matches!(location, Location::Pipe).then(PipeQueue::default),
            caption_queue: matches!(location, Location::Pipe).then(PipeQueue::default),
            probed_streams: streams.len(),
            audio_changes: BTreeMap::new(),
            has_captions: false,
            location,
            format,
            flags,
            chapters: demuxer.as_ref().map(Demuxer::chapters).unwrap_or_default(),
            tags: demuxer.as_ref().map(Demuxer::tags).unwrap_or_default(),
            duration: picture_set
                .map(|picture_set| picture_set.microseconds(frame_rate))
                .or_else(|| demuxer.as_ref()?.duration()),
            video: video.index,
            frame_rate,
            time_base,
            zero,
            window: Window { start, end, frame: frame_rate.inverse().rescale(1, time_base).max(1) },
            lead_in: None,
            foreign,
            streams,
        };
        Ok((source, demuxer))
    }

    /// Another demuxer, at the beginning.
    pub fn reopen(&self) -> Result<Demuxer> {
        ensure!(self.is_seekable(), Usage, "{}: a pipe can be read only once", self.name());
        let demuxer = open_demuxer(&self.path, open_bytes(&self.path, &self.options)?, &self.options)?;
        let same = |(old, new): (&Stream, Stream)| {
            new.lacks_audio_format()
                || new.codec() == AV_CODEC_ID_NONE
                || (old.codec(), old.time_base) == (new.codec(), new.time_base)
        };
        let streams = demuxer.streams();
        if streams.len() <= self.video || !self.streams.iter().zip(streams).all(same) {
            return Err(self.fault("changed while it was being read"));
        }
        Ok(demuxer)
    }

    /// A demuxer's next packet, and what was wrong with any bytes that it passed over on the way.
    pub fn read(&self, demuxer: &mut Demuxer) -> Result<(Option<Packet>, Option<String>)> {
        let mut complaint = None;
        for _ in 0..MOST_FAILURES {
            let is_foreign = |packet: &Packet| self.foreign.contains(&packet.stream());
            let mut result = demuxer.read();
            while result.as_ref().is_ok_and(|packet| packet.as_ref().is_some_and(is_foreign)) {
                result = demuxer.read();
            }
            if let Some(fault) = demuxer.io_fault() {
                return Err(Error::unreadable(ErrorKind::Input, self.name(), fault));
            }
            match result {
                // Parsers log too, but only Matroska's demuxer skips damage with no other sign.
                Ok(packet) => {
                    return Ok((packet, complaint.or(av::last_error().filter(|_| self.format == "matroska"))));
                }
                Err(fault) => complaint = complaint.or(Some(fault.to_string())),
            }
        }
        Ok((None, complaint))
    }

    pub fn video(&self) -> &Stream {
        &self.streams[self.video]
    }

    pub fn is_seekable(&self) -> bool {
        match self.location {
            Location::File => true,
            Location::Pipe => false,
            // What a pipe brought is not there for the next run.
            Location::PictureSet(ref picture_set) => {
                picture_set.sequence().is_some() || self.path != Path::new(PIPE) && self.path.is_file()
            }
        }
    }

    pub fn picture_set(&self) -> Option<&Arc<PictureSet>> {
        if let Location::PictureSet(picture_set) = &self.location { Some(picture_set) } else { None }
    }

    pub fn timeline(&self) -> Timeline {
        Timeline { time_base: self.time_base, frame_rate: self.frame_rate, frame: self.window.frame }
    }

    /// Whether each picture keeps its own size, format and metadata.
    pub fn has_pages(&self) -> bool {
        self.output_traits.takes_pages && self.picture_set().is_some_and(|picture_set| picture_set.animation.is_none())
    }

    /// The number of a sequence's first picture.
    pub fn first_number(&self) -> Option<u64> {
        Some(self.picture_set()?.sequence()?.first)
    }

    /// Whether its frames are picture files, one or many.
    pub fn is_pictures(&self) -> bool {
        self.picture_set().is_some() || is_piped(&self.format)
    }

    /// How often it plays if it is an animation, where 0 is for ever.
    pub fn plays(&self) -> Option<u32> {
        match &self.location {
            Location::PictureSet(picture_set) => Some(picture_set.animation.as_ref()?.plays),
            Location::File if self.format == "gif" => headers::gif_plays(&self.path),
            _ => None,
        }
    }

    /// Whether timestamps may jump, as in broadcasts and on discs.
    pub fn may_jump(&self) -> bool {
        self.flags & sys::AVFMT_TS_DISCONT != 0
    }

    /// The width of a frame's pixel over its height.
    pub fn pixel_aspect(&self, frame: &av::Frame) -> Rational {
        let stream = self.video();
        let probed = av::rational(stream.parameters.sample_aspect_ratio);
        // A container overrules the frames, unless it only repeats what the first of them says.
        let overruling = stream.aspect.filter(|&aspect| Some(aspect) != probed);
        // One part of a broadcast says nothing of the next.
        let usual = probed.filter(|_| !self.may_jump());
        overruling.or(av::rational(frame.sample_aspect_ratio)).or(usual).unwrap_or(Rational::new(1, 1))
    }

    /// Whether a timestamp names one place in the file.
    pub fn seeks_by_time(&self) -> bool {
        self.is_seekable() && !self.may_jump() && !is_raw(&self.format, self.flags)
    }

    /// Whether its contents, and not just its name, gave its format.
    pub fn looks_like_media(&self) -> bool {
        !matches!(self.location, Location::File) || begins_like_media(&self.path)
    }

    pub fn name(&self) -> String {
        names::shown(&self.path)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        error!(Input, "{}: {cause}", self.name())
    }
}

/// Whether it is a codec's bare stream, without timestamps. Older FFmpeg does not flag them all.
fn is_raw(format: &str, flags: i32) -> bool {
    flags & sys::AVFMT_NOTIMESTAMPS != 0 || ["h264", "hevc", "mpegvideo", "m4v", "vc1", "mjpeg"].contains(&format)
}

/// Whether it is pictures end to end.
fn is_piped(format: &str) -> bool {
    format == "image2" || format.ends_with("_pipe")
}

/// A picture set's pictures, as if they were a container's video.
fn picture_stream(picture_set: &PictureSet) -> Stream {
    let parameters = Parameters::new(AVMEDIA_TYPE_VIDEO, AV_CODEC_ID_NONE);
    let time_base = if picture_set.animation.is_some() { Rational::new(1, 100_000) } else { DEFAULT_RATE.inverse() };
    Stream {
        average_rate: picture_set.frame_rate(),
        frames: Some(picture_set.count() as u64),
        ..Stream::new(parameters, time_base)
    }
}

//! Opening an input, and what its container says.

use std::collections::BTreeMap;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::album::Album;
use super::pids::PidMap;
use super::survey::Course;
use super::tap::Tap;
use super::{Outlet, headers};
use crate::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::frame::MAX_SIDE;
use crate::media::av::{self, ByteStream, Chapter, Demuxer, Packet, Parameters, Stream, Tags, sys};
use crate::media::names::{self, PIPE};
use crate::media::{Deinterlace, InputOptions, Rational};

/// What FFmpeg assumes of pictures, and of video that gives no rate.
const DEFAULT_RATE: Rational = Rational::new(25, 1);
/// After so many failed reads in a row, nothing more will come.
const MOST_FAILURES: u32 = 100;

/// Programmes that begin more seconds apart than this have clocks of their own.
const FARTHEST_PROGRAMME: f64 = 10.0;

/// The way to an input's bytes.
#[derive(Clone)]
enum Location {
    File,
    /// Standard input, or a named pipe or device.
    Pipe,
    /// Pictures, which FFmpeg does not demux.
    Album(Arc<Album>),
}

/// The part of the input that is wanted, in [`Source::time_base`].
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// The nominal length of a frame.
    pub frame: i64,
}

impl Window {
    /// The time and duration of a frame within the window, or `None` if it is not part of it.
    pub fn cut(&self, time: i64, duration: i64) -> Option<(i64, i64)> {
        let mut until = time + duration;
        let time = match self.start {
            // A picture that is held across the start would otherwise leave a gap.
            Some(start) if time < start => (until - start > self.frame * 3 / 2).then_some(start)?,
            _ => time,
        };
        if let Some(end) = self.end {
            until = until.min(end.max(time + self.frame * 3 / 2));
        }
        (!self.is_past(time)).then_some((time, until - time))
    }

    pub fn is_past(&self, time: i64) -> bool {
        self.end.is_some_and(|end| time >= end)
    }
}

/// An input's fixed facts, from which any number of readers start alike.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub options: InputOptions,
    /// It has no timestamps, and so takes a frame rate from the options.
    pub is_untimed: bool,
    pub outlet: Outlet,
    location: Location,
    /// The demuxer's name; empty for an album.
    pub format: String,
    flags: i32,
    pub streams: Vec<Stream>,
    pub chapters: Vec<Chapter>,
    pub tags: Tags,
    /// In microseconds.
    pub duration: Option<i64>,
    video: usize,
    pub frame_rate: Rational,
    /// That of the frames: the stream's, made finer where it is too coarse to mend or cut.
    pub time_base: Rational,
    /// Where a player's clock would show zero, in `time_base`.
    pub zero: i64,
    pub window: Window,
    /// Decoding begins at a keyframe near this time of the video stream, instead of at the first.
    pub lead_in: Option<i64>,
    /// Streams of other programmes, whose clocks have nothing to do with the video's. They are never read.
    pub foreign: Vec<usize>,
    /// The other streams of an input that can be read only once.
    pub tap: Option<Tap>,
    /// Its closed captions, likewise.
    pub caption_tap: Option<Tap>,
    /// How many of the streams probing found. Any others are from [`Self::surveyed`].
    pub probed_streams: usize,
    /// By stream, once it is surveyed.
    pub courses: BTreeMap<usize, Course>,
    /// The survey found closed captions in the video.
    pub has_captions: bool,
}

impl Source {
    /// Also gives the demuxer that it used, which is still at the beginning. An album has none.
    pub fn open(path: &Path, options: &InputOptions, outlet: Outlet) -> Result<(Self, Option<Demuxer>)> {
        let (location, demuxer) = locate(path, options, outlet)?;
        let album = if let Location::Album(album) = &location { Some(album.clone()) } else { None };
        let streams =
            demuxer.as_ref().map_or_else(|| album.as_deref().map(album_stream).into_iter().collect(), Demuxer::streams);
        let Some(video) = main_video(&streams) else {
            let cover = if streams.iter().any(|stream| stream.cover.is_some()) { " (only cover art)" } else { "" };
            bail!(Input, "{}: has no video stream{cover}", names::shown(path));
        };
        let (format, flags) = demuxer.as_ref().map(|demuxer| (demuxer.format(), demuxer.flags())).unwrap_or_default();
        let is_untimed =
            album.as_ref().map_or(is_raw(&format, flags) || is_piped(&format), |album| album.animation.is_none());
        let forced_rate = options.frame_rate.filter(|_| is_untimed);
        let own_rate = || demuxer.as_ref().map(|demuxer| nominal_rate(demuxer, video)).or(video.average_rate);
        let frame_rate = forced_rate.or_else(own_rate).unwrap_or(DEFAULT_RATE);
        let coarse = forced_rate.map_or(video.time_base, Rational::inverse);
        // Undoing pulldown puts frames a quarter of a cycle apart.
        let quarters = if options.deinterlace == Deinterlace::Ivtc { 4 } else { 1 };
        let finer = (coarse.value() * 1000.0 / coarse.num as f64).ceil() as i64;
        let time_base = Rational::new(1, coarse.den * finer.max(1) * quarters);

        let foreign = foreign_streams(&demuxer.as_ref().map(Demuxer::programmes).unwrap_or_default(), &streams, video);
        let zero = zero(streams.iter().filter(|stream| !foreign.contains(&stream.index)), flags, video, time_base);
        let ticks = |time: std::time::Duration| time_base.ticks(time.as_secs_f64());
        let start = options.start.filter(|start| !start.is_zero()).map(|start| zero + ticks(start));
        let end = options.duration.map(|duration| start.unwrap_or(zero) + ticks(duration).max(1));
        let source = Self {
            path: path.to_owned(),
            options: InputOptions { frame_rate: forced_rate, ..options.clone() },
            is_untimed,
            outlet,
            tap: matches!(location, Location::Pipe).then(Tap::default),
            caption_tap: matches!(location, Location::Pipe).then(Tap::default),
            probed_streams: streams.len(),
            courses: BTreeMap::new(),
            has_captions: false,
            location,
            format,
            flags,
            chapters: demuxer.as_ref().map(Demuxer::chapters).unwrap_or_default(),
            tags: demuxer.as_ref().map(Demuxer::tags).unwrap_or_default(),
            duration: album.map(|album| album.microseconds(frame_rate)).or_else(|| demuxer.as_ref()?.duration()),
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
        let demuxer = open_demuxer(&self.path, open_bytes(&self.path)?, &self.options)?;
        let same = |(old, new): (&Stream, Stream)| {
            new.is_unheard()
                || new.codec() == sys::AVCodecID::AV_CODEC_ID_NONE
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
            Location::Album(ref album) => {
                album.sequence().is_some() || self.path != Path::new(PIPE) && self.path.is_file()
            }
        }
    }

    pub fn album(&self) -> Option<&Arc<Album>> {
        if let Location::Album(album) = &self.location { Some(album) } else { None }
    }

    /// Whether each picture keeps its own size, format and metadata.
    pub fn has_pages(&self) -> bool {
        self.outlet.takes_pages && self.album().is_some_and(|album| album.animation.is_none())
    }

    /// The number of a sequence's first picture.
    pub fn first_number(&self) -> Option<u64> {
        Some(self.album()?.sequence()?.first)
    }

    /// Whether its frames are picture files, one or many.
    pub fn is_pictures(&self) -> bool {
        self.album().is_some() || is_piped(&self.format)
    }

    /// How often it plays if it is an animation, where 0 is for ever.
    pub fn plays(&self) -> Option<u32> {
        match &self.location {
            Location::Album(album) => Some(album.animation.as_ref()?.plays),
            Location::File if self.format == "gif" => headers::gif_plays(&self.path),
            _ => None,
        }
    }

    /// Whether timestamps may jump, as in broadcasts and on discs.
    pub fn may_jump(&self) -> bool {
        self.flags & sys::AVFMT_TS_DISCONT != 0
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

/// An album's pictures, as if they were a container's video.
fn album_stream(album: &Album) -> Stream {
    let parameters = Parameters::new(sys::AVMediaType::AVMEDIA_TYPE_VIDEO, sys::AVCodecID::AV_CODEC_ID_NONE);
    let time_base = if album.animation.is_some() { Rational::new(1, 100_000) } else { DEFAULT_RATE.inverse() };
    Stream {
        average_rate: album.frame_rate(),
        frames: Some(album.count() as u64),
        ..Stream::new(parameters, time_base)
    }
}

fn locate(path: &Path, options: &InputOptions, outlet: Outlet) -> Result<(Location, Option<Demuxer>)> {
    let name = names::shown(path);
    if let Some(album) = Album::find(path)? {
        return Ok((Location::Album(album.into()), None));
    }
    let is_pipe = match path.metadata() {
        _ if path == Path::new(PIPE) => true,
        Ok(file) if file.is_dir() => bail!(Input, "{name}: is a folder, not a media file"),
        Ok(file) if file.is_file() && file.len() == 0 => bail!(Input, "{name}: the file is empty"),
        Ok(file) => !file.is_file(),
        Err(cause) if cause.kind() == NotFound => bail!(Input, "{name}: no such file"),
        Err(cause) => return Err(Error::unreadable(ErrorKind::Input, name, cause)),
    };
    if !is_pipe {
        return Ok((Location::File, Some(open_demuxer(path, open_bytes(path)?, options)?)));
    }
    Ok(match Album::from_pipe(&name, open_bytes(path)?, outlet)? {
        Ok(album) => (Location::Album(album.into()), None),
        Err(pipe) => (Location::Pipe, Some(open_demuxer(path, pipe, options)?)),
    })
}

fn open_bytes(path: &Path) -> Result<ByteStream> {
    let url = if path == Path::new(PIPE) { b"pipe:0".to_vec() } else { av::file_url(path) };
    ByteStream::open(&url).map_err(|fault| Error::unreadable(ErrorKind::Input, names::shown(path), fault))
}

fn open_demuxer(path: &Path, bytes: ByteStream, options: &InputOptions) -> Result<Demuxer> {
    let name = names::shown(path);
    let settings: Vec<_> = options.frame_rate.iter().map(|rate| ("framerate", rate.to_string())).collect();
    let editor = |format: &str| (format == "mpegts").then(|| Box::new(PidMap::default()) as Box<dyn av::Editor>);
    let opened = Demuxer::start(bytes, &names::extension(path), &settings, editor);
    let refusal = |fault: av::Fault| match fault.to_string() {
        reason if reason.contains("Picture size") => too_large(&name, &reason),
        _ if fault.is_forbidden_reference() => error!(
            Input,
            "{name} is a list of other files, which workers do not follow; copy them into one with `ffmpeg -c copy`"
        ),
        _ if fault.is_io() => Error::unreadable(ErrorKind::Input, &name, fault),
        _ if !begins_like_media(path) => error!(Input, "{name}: is not a media file"),
        _ => error!(Input, "{name}: is damaged or incomplete ({fault})"),
    };
    let mut demuxer = opened.map_err(refusal)?;
    // FFmpeg would draw a text file as a terminal does.
    ensure!(!["tty", "bin"].contains(&&*demuxer.format()), Input, "{name}: is not a media file");
    // Both before and after: probing decodes a frame, and only that gives some formats' sizes.
    check_sizes(&name, &demuxer)?;
    demuxer.probe().map_err(refusal)?;
    if let Some(reason) = av::last_warnings().iter().find(|line| line.contains("Picture size")) {
        let sizeless = main_video(&demuxer.streams()).is_some_and(|video| video.parameters.width == 0);
        if sizeless && !reason.contains("0x0") {
            return Err(too_large(&name, reason));
        }
    }
    check_sizes(&name, &demuxer)?;
    Ok(demuxer)
}

/// Whether the contents alone, without the name, look like some format.
fn begins_like_media(path: &Path) -> bool {
    path != Path::new(PIPE) && path.is_file() && Demuxer::recognises(&av::file_url(path))
}

fn check_sizes(name: &str, demuxer: &Demuxer) -> Result<()> {
    match main_video(&demuxer.streams()) {
        Some(video) => check_size(name, video.parameters.width, video.parameters.height),
        None => Ok(()),
    }
}

/// Refuses frames past our limit or FFmpeg's, which counts bytes in an `int`.
pub fn check_size(name: &str, width: i32, height: i32) -> Result<()> {
    let padded = (i64::from(width) + 128) * (i64::from(height) + 128);
    if width.max(height) > MAX_SIDE as i32 || padded >= 1 << 28 {
        return Err(too_large(name, &format!("{width}x{height}")));
    }
    Ok(())
}

fn too_large(name: &str, size: &str) -> Error {
    error!(Input, "{name}: its frames are too large ({size}); the limits are {MAX_SIDE} a side and 260 megapixels")
}

/// The stream that a player would show: the one marked as the default, or else the largest.
fn main_video(streams: &[Stream]) -> Option<&Stream> {
    let is_slides = |stream: &Stream| stream.disposition & sys::AV_DISPOSITION_TIMED_THUMBNAILS != 0;
    let rank = |stream: &&Stream| {
        let pixels = i64::from(stream.parameters.width) * i64::from(stream.parameters.height);
        (pixels > 0, stream.disposition & sys::AV_DISPOSITION_DEFAULT != 0, pixels)
    };
    streams.iter().rev().filter(|stream| stream.is_video() && !is_slides(stream)).max_by_key(rank)
}

fn nominal_rate(demuxer: &Demuxer, video: &Stream) -> Rational {
    let plausible = |rate: &Rational| (0.01..=500.0).contains(&rate.value());
    match (demuxer.guess_frame_rate(video.index).filter(plausible), video.average_rate.filter(plausible)) {
        // The guess is the finest grid that the frames lie on, which may be the rate of fields.
        (Some(guess), Some(average)) if guess.value() > average.value() * 1.9 => average,
        (guess, average) => guess.or(average).unwrap_or(DEFAULT_RATE),
    }
}

fn foreign_streams(programmes: &[Vec<usize>], streams: &[Stream], video: &Stream) -> Vec<usize> {
    let start = |stream: &Stream| Some(stream.time_base.seconds(stream.start?));
    let is_far = |index: &usize| {
        let starts = streams.get(*index).and_then(start).zip(start(video));
        starts.is_some_and(|(own, video)| (own - video).abs() > FARTHEST_PROGRAMME)
    };
    let (own, others): (Vec<_>, Vec<_>) = programmes.iter().partition(|programme| programme.contains(&video.index));
    let far = others.into_iter().filter(|programme| programme.iter().any(is_far)).flatten().copied();
    far.filter(|index| !own.is_empty() && !own.iter().any(|programme| programme.contains(index))).collect()
}

/// The start of the earliest stream, moved down to a tick of the video's own time base.
fn zero<'a>(streams: impl Iterator<Item = &'a Stream>, flags: i32, video: &Stream, time_base: Rational) -> i64 {
    let may_jump = flags & sys::AVFMT_TS_DISCONT != 0;
    let counts = |stream: &&Stream| stream.is_video() || stream.is_audio() || stream.is_subtitle() && !may_jump;
    let starts = streams.filter(counts).filter_map(|stream| Some(stream.time_base.seconds(stream.start?)));
    let earliest = starts.reduce(f64::min).unwrap_or(0.0);
    // Elsewhere, what comes before zero is there only to prime the decoder.
    let earliest = if may_jump { earliest } else { earliest.max(0.0) };
    video.time_base.rescale((earliest / video.time_base.value() + 1e-3).floor() as i64, time_base)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_frames_that_begin_in_it_and_pictures_held_across_its_start() {
        let window = Window { start: Some(100), end: Some(1000), frame: 40 };
        assert_eq!(window.cut(80, 40), None);
        assert_eq!(window.cut(120, 40), Some((120, 40)));
        assert_eq!(window.cut(0, 500), Some((100, 400)));
        assert_eq!(window.cut(980, 40), Some((980, 40)));
        assert_eq!(window.cut(500, 9000), Some((500, 500)));
        assert_eq!(window.cut(1000, 40), None);
    }
}

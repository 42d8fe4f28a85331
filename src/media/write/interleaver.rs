//! The other streams' packets on the output's clock: cut, converted and merged in order of time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::audio::AudioConverter;
use super::placement;
use super::subtitles::SubtitleConverter;
use super::target::Target;
use super::track::Track;
use super::track_reader::{Next, TrackReader};
use super::{MILLISECOND, NANOSECOND, slowed};
use crate::error::{Result, error};
use crate::events;
use crate::frame::Rational;
use crate::media::av::sys::{self, AV_CODEC_ID_AAC, AVMEDIA_TYPE_ATTACHMENT, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_VIDEO};
use crate::media::av::{self, Packet, Stream};
use crate::media::read::{Captions, Source};
use crate::media::{Stop, adts, check_stop};

/// How much sound before zero a decoder may need, to get what follows right.
const RUN_UP: i64 = 100 * MILLISECOND;

/// AAC whose header is unlike the first for more frames in a row than this has changed, and is not merely damaged.
const MOST_ODD_FRAMES: u32 = 3;

/// Gives packets with times in nanoseconds, and the number of the track that each belongs to.
pub struct Interleaver {
    reader: TrackReader,
    captions: Option<Captions>,
    tracks: Vec<TrackState>,
    source: Arc<Source>,
}

/// The progress of one track: its clock, its converter and its waiting packets.
struct TrackState {
    track: usize,
    stream: Stream,
    converter: Option<Converter>,
    /// The input's time that is zero in the output.
    origin: i64,
    end: Option<i64>,
    /// What its finished packets' times are multiplied by. Converted sound has that done already.
    slow: Option<Rational>,
    /// Whether sound from before zero is kept; unknown until the first packet.
    keeps_run_up: Option<bool>,
    /// The time of a packet that has none.
    expected: i64,
    /// The time of the last packet, if it came without a length.
    untimed: Option<i64>,
    last_decoded: Option<i64>,
    /// A packet that waits for the silence before it.
    held: Option<Packet>,
    /// For AAC that is copied from a pipe: its first header, and how many of the latest differ from it.
    watched: Option<(Option<adts::Header>, u32)>,
    ready: VecDeque<Packet>,
    has_begun: bool,
    /// Some packet so far was not hidden by an edit list.
    has_shown: bool,
    has_ended: bool,
}

enum Converter {
    Audio(AudioConverter),
    Subtitles(SubtitleConverter),
}

impl Interleaver {
    pub fn open(target: &Target, stop: Stop) -> Result<Self> {
        let source = &target.input.source;
        let has_packets = |(_, track): &(usize, &Track)| {
            track.stream.cover.is_none() && track.stream.kind() != AVMEDIA_TYPE_ATTACHMENT
        };
        let tracks = target
            .tracks
            .iter()
            .enumerate()
            .filter(has_packets)
            .map(|(number, track)| TrackState::new(number, track, target));
        let tracks = tracks.collect::<av::Result<Vec<_>>>().map_err(|fault| target.container.fault(fault))?;
        let indices = tracks.iter().map(|track| track.stream.index);
        let streams: Vec<_> = indices.filter(|&index| index != Captions::INDEX).collect();
        if streams.is_empty() {
            source.pipe_queue.iter().for_each(|pipe_queue| pipe_queue.close());
        }
        let captions = (streams.len() < tracks.len()).then(|| Captions::open(source)).transpose()?;
        let mut feed =
            Self { reader: TrackReader::open(source, &streams, stop)?, captions, tracks, source: source.clone() };
        feed.refill(false, stop)?;
        Ok(feed)
    }

    /// The time of each track's next packet.
    pub fn upcoming(&self) -> impl Iterator<Item = (usize, i64)> {
        self.tracks.iter().filter_map(|track| Some((track.track, track.ready.front()?.pts)))
    }

    /// The earliest packet that is due by this time or, without one, at all.
    pub fn next(&mut self, by: Option<i64>, stop: Stop) -> Result<Option<(usize, Packet)>> {
        self.refill(by.is_none(), stop)?;
        let due =
            |track: &&mut TrackState| track.ready.front().is_some_and(|packet| by.is_none_or(|by| packet.dts <= by));
        let earliest = self.tracks.iter_mut().filter(due).min_by_key(|track| track.ready[0].dts);
        Ok(earliest.and_then(|track| Some((track.track, track.ready.pop_front()?))))
    }

    /// Gets each track's next packet ready. Once the video is over, a pipe will bring no more.
    fn refill(&mut self, video_is_over: bool, stop: Stop) -> Result<()> {
        for track in &mut self.tracks {
            while track.ready.is_empty() && !track.has_ended {
                check_stop(stop)?;
                let index = track.stream.index;
                let fault =
                    |fault| error!(Output, "{}: stream {index} cannot be converted: {fault}", self.source.name());
                if let Some(packet) = track.held.take() {
                    track.convert(Some(packet)).map_err(fault)?;
                    continue;
                }
                let next = match self.captions.as_mut().filter(|_| index == Captions::INDEX) {
                    Some(captions) => {
                        let none = if self.source.is_seekable() { Next::End } else { Next::Later };
                        captions.next(&self.source)?.map_or(none, Next::Packet)
                    }
                    None => self.reader.next(index, stop)?,
                };
                let packet = match next {
                    Next::Packet(packet) => Some(packet),
                    Next::Later if !video_is_over => break,
                    Next::Later | Next::End => None,
                };
                if packet.as_ref().is_some_and(|packet| track.has_changed(packet)) {
                    return Err(self.source.fault(format_args!(
                        "stream {index} changes its channels or rate on the way; write a .ts file, or save the input to a file first"
                    )));
                }
                track.take(packet).map_err(fault)?;
                if track.has_ended {
                    self.reader.close(index);
                    track.warn_of_damage(&self.source.name());
                }
            }
        }
        Ok(())
    }
}

impl TrackState {
    fn new(number: usize, track: &Track, target: &Target) -> av::Result<Self> {
        let source = &target.input.source;
        let stream = source.streams.get(track.index).cloned().unwrap_or_else(|| Captions::stream(source));
        let origin = source.time_base.rescale(target.input.origin(), NANOSECOND);
        let end = source.window.end.map(|end| source.time_base.rescale(end, NANOSECOND) - origin);
        let converter = match track.convert {
            Some(codec) if stream.is_audio() => {
                let mut converter = AudioConverter::new(&stream, codec, target.options.slow)?;
                if target.container.has_fixed_rate() {
                    converter.start_at_zero();
                }
                Some(Converter::Audio(converter))
            }
            Some(codec) => {
                let stream = placement::on_canvas(&stream, source);
                let mut converter = SubtitleConverter::new(&stream, codec, target.placement(), target.options.slow)?;
                converter.end = end;
                Some(Converter::Subtitles(converter))
            }
            None => None,
        };
        let is_unscanned = stream.codec() == AV_CODEC_ID_AAC && !source.is_seekable();
        let watched = (is_unscanned && converter.is_none() && target.container.format != "mpegts").then_some((None, 0));
        Ok(Self {
            track: number,
            slow: target.options.slow.filter(|_| !stream.is_audio()),
            stream,
            origin,
            end,
            keeps_run_up: match () {
                _ if converter.is_some() || target.container.is_quicktime() => Some(true),
                _ => target.container.has_fixed_rate().then_some(false),
            },
            converter,
            expected: source.time_base.rescale(source.zero, NANOSECOND) - origin,
            untimed: None,
            last_decoded: None,
            held: None,
            watched,
            ready: VecDeque::new(),
            has_begun: false,
            has_shown: false,
            has_ended: false,
        })
    }

    /// A pipe cannot be prescanned, so a change in its sound shows only when it is too late to convert it.
    fn has_changed(&mut self, packet: &Packet) -> bool {
        let Some(((first, odd), header)) = self.watched.as_mut().zip(adts::Header::of(packet.bytes())) else {
            return false;
        };
        *odd = if *first.get_or_insert(header) == header { 0 } else { *odd + 1 };
        *odd > MOST_ODD_FRAMES
    }

    /// `None` ends the stream.
    fn take(&mut self, packet: Option<Packet>) -> av::Result<()> {
        let packet =
            packet.map(|packet| self.retime(packet)).filter(|packet| self.end.is_none_or(|end| packet.dts < end));
        self.has_ended = packet.is_none();
        if packet.as_ref().is_some_and(|packet| !self.admits(packet)) {
            return Ok(());
        }
        self.convert(packet)
    }

    fn convert(&mut self, packet: Option<Packet>) -> av::Result<()> {
        let packets = match &mut self.converter {
            Some(Converter::Audio(converter)) => {
                match packet.as_ref().map_or(Ok(None), |packet| converter.silence_before(packet.pts))? {
                    Some(silence) => {
                        self.held = packet;
                        silence
                    }
                    None => converter.convert(packet)?,
                }
            }
            Some(Converter::Subtitles(converter)) => converter.convert(packet)?,
            None => packet.into_iter().collect(),
        };
        for mut packet in packets {
            if av::timestamp(packet.pts).is_none() {
                // An encoder's last word on its header has no time.
                let last = self.ready.back().map_or(self.expected, |last| self.expected.max(last.pts));
                (packet.pts, packet.dts) = (last, last);
            }
            if !self.stream.is_subtitle() || self.trim_cue(&mut packet) {
                [packet.pts, packet.dts, packet.duration] =
                    [packet.pts, packet.dts, packet.duration].map(|time| slowed(time, self.slow));
                self.ready.push_back(packet);
            }
        }
        Ok(())
    }

    fn retime(&mut self, mut packet: Packet) -> Packet {
        let nanoseconds = |ticks| Rational::rescale(self.stream.time_base, ticks, NANOSECOND);
        let time = |time| av::timestamp(time).map(|time| nanoseconds(time) - self.origin);
        let (shown, decoded) = (time(packet.pts), time(packet.dts));
        // A demuxer cannot time the packets of sound that it has not probed: they have no length, and it gives
        // the next the same time.
        let stuck = self.untimed.take();
        packet.pts = shown.or(decoded).filter(|&time| Some(time) != stuck).unwrap_or(self.expected);
        let sys::AVCodecParameters { frame_size, sample_rate, .. } = *self.stream.parameters;
        packet.duration = match packet.length() {
            0 if frame_size > 0 && sample_rate > 0 => {
                self.untimed = Some(packet.pts);
                Rational::new(1, sample_rate.into()).rescale(frame_size.into(), NANOSECOND)
            }
            length => nanoseconds(length),
        };
        packet.dts = if self.stream.is_video() { self.decoding_time(decoded, &packet) } else { packet.pts };
        self.expected = packet.pts + packet.duration;
        packet
    }

    /// Matroska gives none for the first few packets of video whose frames are reordered.
    fn decoding_time(&mut self, given: Option<i64>, packet: &Packet) -> i64 {
        let (step, delay) = (packet.duration.max(MILLISECOND), i64::from(self.stream.parameters.video_delay));
        let guess = self.last_decoded.map_or(packet.pts - delay * step, |last| packet.pts.min(last + step));
        *self.last_decoded.insert(given.unwrap_or(guess))
    }

    /// Whether a packet is late enough to be kept.
    fn admits(&mut self, packet: &Packet) -> bool {
        // A stream that itself begins just before zero has its encoder's priming there. Any
        // more was cut on purpose, and only an edit list or a conversion keeps that unheard.
        let keeps_run_up = *self.keeps_run_up.get_or_insert(packet.pts > -RUN_UP);
        self.has_begun |= match self.stream.kind() {
            AVMEDIA_TYPE_AUDIO => packet.pts + packet.duration.max(1) > if keeps_run_up { -RUN_UP } else { 0 },
            AVMEDIA_TYPE_VIDEO => packet.pts >= 0 && packet.is_key(),
            _ => true,
        };
        // What a later edit hides has nowhere to go, and would be heard at the splice.
        let is_edited_out = self.stream.is_audio() && packet.is_hidden() && self.has_shown;
        self.has_shown |= !packet.is_hidden();
        self.has_begun && !packet.bytes().is_empty() && !is_edited_out
    }

    /// Shortens a cue to the part of it that is in the output. Says whether there is one.
    fn trim_cue(&self, cue: &mut Packet) -> bool {
        let until = (cue.pts + cue.duration).min(self.end.unwrap_or(i64::MAX));
        let is_inside = cue.pts >= 0 || until > 0;
        cue.pts = cue.pts.max(0);
        (cue.dts, cue.duration) = (cue.pts, (until - cue.pts).max(0));
        cue.flags &= !sys::AV_PKT_FLAG_DISCARD;
        is_inside
    }

    fn warn_of_damage(&self, name: &str) {
        let damaged = match &self.converter {
            Some(Converter::Audio(converter)) => converter.damaged_packets,
            Some(Converter::Subtitles(converter)) => converter.damaged_packets,
            None => 0,
        };
        if damaged > 0 {
            events::warn!("{name}: {damaged} damaged packets of stream {} could not be converted", self.stream.index);
        }
    }
}

//! Muxing the video with the other streams.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::captions::Embedder;
use super::container::Layout;
use super::interleaver::Interleaver;
use super::tags::FileTags;
use super::target::Target;
use super::{NANOSECOND, animation, verify};
use crate::error::Result;
use crate::frame::Rational;
use crate::media::Stop;
use crate::media::av::sys::{self, AV_CODEC_ID_OPUS};
use crate::media::av::{self, Chapter, Muxer, MuxerBuilder, MuxerKind, Packet, Parameters, Stream};

/// A container that is being written.
pub struct Output {
    target: Target,
    /// `None` for standard output.
    path: Option<PathBuf>,
    muxer: Muxer,
    interleaver: Interleaver,
    embedder: Option<Embedder>,
    video: Slot,
    /// By track.
    slots: Vec<Slot>,
    /// Presentation times that have not yet served as decoding times.
    waiting: Option<BinaryHeap<Reverse<i64>>>,
    last_duration: i64,
}

/// A stream of the muxer.
struct Slot {
    index: usize,
    /// Nanoseconds added to its times.
    delay: i64,
    /// The least step from one decoding time to the next, in ticks.
    step: i64,
    last: Option<i64>,
}

impl Output {
    pub fn create(target: &Target, kind: MuxerKind, path: &Path, parameters: Parameters, stop: Stop) -> Result<Self> {
        let container = &target.container;
        let (interleaver, embedder) = (Interleaver::open(target, stop)?, Embedder::open(target)?);
        let path = (container.layout() != Layout::Pipe).then(|| path.to_owned());
        let url = path.as_deref().map_or(b"pipe:1".to_vec(), av::file_url);
        let mut muxer = MuxerBuilder::new(kind, Some(&url)).map_err(|fault| container.fault(fault))?;

        // Without an edit list nothing can come before zero, so everything starts that much later.
        let earliest =
            interleaver.upcoming().map(|(track, time)| time + priming(target, &target.tracks[track].stream)).min();
        let tick = if container.has_fixed_rate() { target.timing.frame_rate.inverse() } else { Rational::new(1, 1000) };
        let earliest = earliest.filter(|_| !container.is_quicktime()).map_or(0, |time| time.min(0));
        let lead = tick.rescale(-NANOSECOND.rescale(earliest, tick), NANOSECOND);
        let mut add = |stream: &Stream| {
            // FFmpeg 5 takes a track's priming off its times when it reads Matroska, but does not add it when it writes.
            let delay = lead + if cfg!(ffmpeg_6_0) { 0 } else { priming(target, stream) };
            Slot {
                index: muxer.add_stream(stream),
                delay,
                // Players drop one of two frames that have the same time.
                step: (stream.is_video() || !kind.has(sys::AVFMT_TS_NONSTRICT)).into(),
                last: None,
            }
        };
        let before_video = target.tracks.partition_point(|track| track.index < target.input.source.video().index);
        let mut slots: Vec<_> = target.tracks[..before_video].iter().map(|track| add(&track.stream)).collect();
        let video = add(&target.video_stream(parameters));
        slots.extend(target.tracks[before_video..].iter().map(|track| add(&track.stream)));
        chapters(target, lead).iter().for_each(|chapter| muxer.add_chapter(chapter));
        animation::set_plays(&mut muxer, container, target.input.source.plays().unwrap_or(0));

        let mut options = container.options();
        // Players can then begin before they have it all.
        if container.format == "mp4" {
            options.push(("movflags", "+write_colr+faststart"));
        }
        let start = || {
            let mut muxer = muxer.start(&FileTags::of(target).for_muxer(), &options)?;
            for (track, slot) in target.tracks.iter().zip(&slots) {
                if let Some(mut cover) = track.stream.cover.clone() {
                    (cover.pts, cover.dts) = (0, 0);
                    muxer.write(slot.index, cover)?;
                }
            }
            Ok(muxer)
        };
        let muxer = start().map_err(|fault| container.fault(fault))?;
        Ok(Self {
            target: target.clone(),
            path,
            muxer,
            interleaver,
            embedder,
            video,
            slots,
            waiting: None,
            last_duration: 0,
        })
    }

    /// Takes the video's packets in the order of decoding, of which `reordering` at most come
    /// before one that is shown earlier.
    pub fn write(&mut self, mut packet: Packet, reordering: usize, stop: Stop) -> Result<()> {
        let timing = self.target.timing;
        let nanoseconds = |ticks| timing.time_base.rescale(ticks, NANOSECOND);
        (packet.pts, packet.duration) = (nanoseconds(packet.pts), nanoseconds(packet.duration));
        self.last_duration = packet.duration;
        // Decoding times are the presentation times in order, that many frames late. The encoder's
        // own would not do: each chunk's begin before the last one's end.
        let frame = timing.frame_rate.inverse().rescale(1, NANOSECOND);
        let waiting = self
            .waiting
            .get_or_insert_with(|| (1..=reordering as i64).map(|back| Reverse(packet.pts - back * frame)).collect());
        waiting.push(Reverse(packet.pts));
        packet.dts = waiting.pop().map_or(packet.pts, |Reverse(time)| time);
        if let Some(embedder) = &mut self.embedder {
            packet = embedder.embed(packet, stop)?;
        }

        self.write_others(Some(packet.dts), stop)?;
        self.write_video(packet).map_err(|fault| self.target.container.fault(fault))
    }

    fn write_video(&mut self, packet: Packet) -> av::Result<()> {
        // AVI's muxer fills gaps with empty frames, but only once it has had a first.
        let tick = NANOSECOND.rescale(packet.dts + self.video.delay, self.muxer.time_base(self.video.index));
        if self.target.container.format == "avi" && self.video.last.is_none() && tick > 0 {
            let mut empty = Packet::new(&[])?;
            (empty.pts, empty.dts) = (0, 0);
            self.muxer.write(self.video.index, empty)?;
        }
        self.video.write(&mut self.muxer, packet)
    }

    fn write_others(&mut self, by: Option<i64>, stop: Stop) -> Result<()> {
        while let Some((track, packet)) = self.interleaver.next(by, stop)? {
            self.slots[track].write(&mut self.muxer, packet).map_err(|fault| self.target.container.fault(fault))?;
        }
        Ok(())
    }

    pub fn finish(mut self, stop: Stop) -> Result<()> {
        self.write_others(None, stop)?;
        let container = &self.target.container;
        animation::set_last_duration(&mut self.muxer, container, self.last_duration);
        self.muxer.finish().map_err(|fault| container.fault(fault))?;
        // A named pipe or a device has nothing to sync, and opening it again could wait for ever.
        let Some(path) = self.path.filter(|path| path.is_file()) else { return Ok(()) };
        if container.is(&["apng", "webp"]) {
            animation::add_metadata(&self.target, &path)?;
        }
        let complete = || {
            let mut file = File::options().read(true).write(true).open(&path)?;
            FileTags::of(&self.target).add_free_form(&mut file)?;
            crate::storage::sync(&file)
        };
        complete().map_err(|cause| container.write_fault(cause))?;
        let sent = self.target.tracks.iter().zip(&self.slots).filter(|(_, slot)| slot.last.is_some());
        verify::check_tracks(&path, container, &sent.map(|(track, _)| track).collect::<Vec<_>>(), stop)
    }
}

impl Slot {
    fn write(&mut self, muxer: &mut Muxer, mut packet: Packet) -> av::Result<()> {
        let ticks = |time| NANOSECOND.rescale(time + self.delay, muxer.time_base(self.index));
        let end = ticks(packet.pts + packet.duration);
        (packet.pts, packet.dts) = (ticks(packet.pts), ticks(packet.dts));
        packet.duration = end - packet.pts;
        // Muxers refuse times that do not rise, as damaged or very close ones may not.
        packet.dts = self.last.map_or(packet.dts, |last| packet.dts.max(last + self.step));
        packet.pts = packet.pts.max(packet.dts);
        self.last = Some(packet.dts);
        muxer.write(self.index, packet)
    }
}

/// How much of a track's start Matroska knows to be the encoder's priming, in nanoseconds.
fn priming(target: &Target, stream: &Stream) -> i64 {
    let is_known = target.container.is_matroska() && (cfg!(ffmpeg_6_0) || stream.codec() == AV_CODEC_ID_OPUS);
    let rate = if stream.codec() == AV_CODEC_ID_OPUS { 48_000 } else { stream.parameters.sample_rate };
    if !is_known || !stream.is_audio() {
        return 0;
    }
    Rational::new(1, rate.into()).rescale(stream.parameters.initial_padding.into(), NANOSECOND)
}

/// Those that fall in the output, on its clock. `lead` is in nanoseconds.
fn chapters(target: &Target, lead: i64) -> Vec<Chapter> {
    let source = &target.input.source;
    let microseconds = |ticks| source.time_base.rescale(ticks, Rational::MICROSECOND);
    let (origin, end) = (microseconds(target.input.origin()), source.window.end.map_or(i64::MAX, microseconds));
    let inside = source
        .chapters
        .iter()
        .filter(|chapter| (chapter.end > origin || chapter.start >= origin) && chapter.start < end);
    let moved = |time: i64| if time <= origin { 0 } else { target.slowed(time.min(end) - origin) + lead / 1000 };
    inside
        .map(|chapter| Chapter {
            start: moved(chapter.start),
            end: moved(chapter.end.max(chapter.start)),
            ..chapter.clone()
        })
        .collect()
}

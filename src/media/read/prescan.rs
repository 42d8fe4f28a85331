//! Reading through an input for what probing its beginning cannot tell: streams and captions that begin late, and
//! sound that changes or pauses.

use std::collections::BTreeMap;

use super::a53;
use super::discontinuity::DiscontinuityFixer;
use super::source::{AudioChanges, Source};
use crate::error::Result;
use crate::media::av::sys::*;
use crate::media::av::{Codec, Decoder, Packet, Parameters, Stream};
use crate::media::{Stop, check_stop};

/// How many seconds past the end of a cut are searched, since streams are interleaved loosely.
const MARGIN: f64 = 10.0;
/// The least that sound is seen to be out of sync by, in seconds.
const NOTICEABLE: f64 = 0.025;
/// A form of sound that lasts fewer frames than this is a damaged header.
const FEWEST_FRAMES: u64 = 4;
/// Each frame of these names its own channels and rate.
const CHANGEABLE: [AVCodecID; 6] =
    [AV_CODEC_ID_AAC, AV_CODEC_ID_AAC_LATM, AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3, AV_CODEC_ID_MP2, AV_CODEC_ID_MP3];

/// One sound track, as far as it has been read.
struct AudioScanner {
    stream: Stream,
    decoder: Option<Decoder>,
    /// By channels and rate: how many frames, and what the decoder said of the first.
    forms: BTreeMap<(i32, i32), (u64, Parameters)>,
    /// Where the last packet ended, in seconds.
    reached: f64,
    has_gaps: bool,
}

impl Source {
    /// Whether [`Self::prescanned`] may have more to say of this stream.
    pub fn awaits(&self, stream: &Stream) -> bool {
        stream.lacks_audio_format() && self.is_seekable() && !self.foreign.contains(&stream.index)
    }

    /// With all its streams described, each sound track at its most channels and highest rate. `origin` is the
    /// output's zero, and `seeks_gaps` says that pauses in the sound matter.
    pub fn prescanned(&self, origin: i64, seeks_gaps: bool, stop: Stop) -> Result<Self> {
        let (mut source, origin) = (self.clone(), self.time_base.seconds(origin));
        if !self.is_seekable() || self.picture_set().is_some() {
            let is_late =
                |stream: &Stream| stream.start.is_some_and(|at| stream.time_base.seconds(at) > origin + NOTICEABLE);
            let history =
                |stream: &Stream| (stream.index, AudioChanges { has_gaps: is_late(stream), ..AudioChanges::default() });
            source.audio_changes = self.streams.iter().map(history).collect();
            return Ok(source);
        }
        let adds_streams = ["mpeg", "mpegts", "flv"].contains(&&*self.format);
        let may_have_captions = a53::can_be_in(self.video().codec());
        let is_doubtful = |stream: &Stream| {
            stream.is_audio() && (seeks_gaps || stream.lacks_audio_format() || stream.codec() == AV_CODEC_ID_AAC)
        };
        if !(adds_streams || may_have_captions || self.streams.iter().any(is_doubtful)) {
            return Ok(source);
        }
        let (mut demuxer, mut splicer) = (self.reopen()?, DiscontinuityFixer::new(self));
        // If this fails, reading simply starts at the beginning.
        let _ = self.lead_in.filter(|_| self.seeks_by_time()).map(|time| demuxer.seek(self.video().index, time));
        let end = self.window.end.map_or(f64::MAX, |end| self.time_base.seconds(end));
        let mut scanners = BTreeMap::<usize, Option<AudioScanner>>::new();
        while let Some(mut packet) = self.read(&mut demuxer)?.0 {
            check_stop(stop)?;
            if packet.stream() >= source.streams.len() {
                source.streams.extend(demuxer.streams().into_iter().skip(source.streams.len()));
            }
            splicer.fix(&mut packet, &source);
            let stream = &source.streams[packet.stream()];
            let time = packet.time().map(|time| stream.time_base.seconds(time));
            if stream.index == self.video().index {
                if time.is_some_and(|time| time > end + MARGIN) {
                    break;
                }
                source.has_captions |= may_have_captions && !source.has_captions && a53::are_in(packet.bytes());
                continue;
            }
            // A stream's codec may be known only from its first packet on.
            let scanner = scanners.entry(stream.index).or_insert_with(|| {
                let is_new = stream.lacks_audio_format() || stream.codec() == AV_CODEC_ID_NONE;
                let stream = if is_new { demuxer.streams().swap_remove(stream.index) } else { stream.clone() };
                stream.is_audio().then(|| AudioScanner::new(stream, origin))
            });
            if let Some(scanner) =
                scanner.as_mut().filter(|scanner| time.is_none_or(|time| time < end) || scanner.is_waiting())
            {
                scanner.scan(packet, time, self.may_jump());
            }
        }
        for (stream, history) in scanners.into_values().flatten().map(AudioScanner::conclude) {
            source.audio_changes.insert(stream.index, history);
            let index = stream.index;
            source.streams[index] = stream;
        }
        Ok(source)
    }
}

impl AudioScanner {
    fn new(stream: Stream, origin: f64) -> Self {
        Self { stream, decoder: None, forms: BTreeMap::new(), reached: origin, has_gaps: false }
    }

    fn is_waiting(&self) -> bool {
        self.stream.lacks_audio_format() && self.forms.is_empty()
    }

    fn scan(&mut self, mut packet: Packet, time: Option<f64>, is_broadcast: bool) {
        if let Some(time) = time {
            self.has_gaps |= time > self.reached + NOTICEABLE;
            self.reached = self.reached.max(time + self.stream.time_base.seconds(packet.length()));
        }
        // Other containers announce a change.
        let is_announced = packet.side_data(AV_PKT_DATA_NEW_EXTRADATA).is_some();
        if is_announced && self.decoder.is_none() && !self.stream.lacks_audio_format() {
            let parameters = self.stream.parameters.clone();
            self.forms.insert((parameters.ch_layout.nb_channels, parameters.sample_rate), (FEWEST_FRAMES, parameters));
        }
        let may_change = is_broadcast || is_announced || self.decoder.is_some();
        if !(self.is_waiting() || may_change && CHANGEABLE.contains(&self.stream.codec())) {
            return;
        }
        self.decoder = self
            .decoder
            .take()
            .or_else(|| Decoder::open(Codec::decoder(self.stream.codec())?, &self.stream, Default::default()).ok());
        let Some(decoder) = &mut self.decoder else { return };
        // Damage is reported where it matters: when the sound is converted.
        let _ = decoder.send_packet(&mut packet, 0);
        while let Ok(Some(frame)) = decoder.receive_frame() {
            let form = self.forms.entry((frame.ch_layout.nb_channels, frame.sample_rate)).or_insert_with(|| {
                let mut parameters = decoder.parameters();
                parameters.set_sample_rate(frame.sample_rate);
                parameters.set_frame_size(frame.nb_samples);
                parameters.set_header(self.stream.parameters.header());
                (0, parameters)
            });
            form.0 += 1;
        }
    }

    fn conclude(mut self) -> (Stream, AudioChanges) {
        let enough = self.forms.values().map(|form| form.0).max().unwrap_or(0).min(FEWEST_FRAMES);
        self.forms.retain(|_, form| form.0 >= enough);
        let mut history = AudioChanges { has_gaps: self.has_gaps, ..AudioChanges::default() };
        if let Some(((channels, rate), (_, mut widest))) = self.forms.pop_last() {
            history.changes_channels = self.forms.keys().any(|form| form.0 != channels);
            history.changes_rate = self.forms.keys().any(|form| form.1 != rate);
            widest.set_sample_rate(self.forms.keys().fold(rate, |highest, form| highest.max(form.1)));
            let probed = &self.stream.parameters;
            if probed.frame_size == 0
                || (probed.ch_layout.nb_channels, probed.sample_rate) != (channels, widest.sample_rate)
            {
                self.stream.parameters = widest;
            }
        }
        (self.stream, history)
    }
}

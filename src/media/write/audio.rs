//! Converting sound that cannot be copied.

use super::{NANOSECOND, SECOND};
use crate::frame::Rational;
use crate::media::av::sys::{self, AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P};
use crate::media::av::{
    self, Codec, Decoder, DecoderSettings, Encoder, EncoderBuilder, Fault, Frame, Graph, Packet, Parameters, Stream,
};

/// Bits a second for each channel of lossy sound, which is past where listeners tell it apart.
const CHANNEL_BITS: i64 = 96_000;

/// Decodes and encodes one stream. Times, in and out, are in nanoseconds, and those that come out are slowed.
pub struct AudioConverter {
    decoder: Decoder,
    encoder: Encoder,
    /// Gives the encoder's channels and rate. It comes with the sound that it was built for, which may change.
    resampler: Option<(String, Graph)>,
    /// Fills short gaps with silence, so that what follows stays in sync, and gives the encoder's frame size.
    framer: Graph,
    /// Up to when sound has been taken.
    reached: Option<i64>,
    pub damaged_packets: u64,
}

impl AudioConverter {
    pub fn new(stream: &Stream, codec: Codec, slow: Option<Rational>) -> av::Result<Self> {
        let decoder = Codec::decoder(stream.codec()).ok_or_else(|| Fault::new("this FFmpeg cannot decode it"))?;
        let decoder =
            Decoder::open(decoder, stream, DecoderSettings { time_base: Some(NANOSECOND), ..Default::default() })?;
        // An encoder may know these channels only under their usual names.
        let channels = stream.parameters.ch_layout.nb_channels;
        let encoder = open_encoder(stream, &decoder, codec, None)
            .or_else(|_| open_encoder(stream, &decoder, codec, Some(channels)))?;
        let chain = format!(
            "aresample=async=1:min_hard_comp=0.02,{}aformat={}",
            slow.map(|slow| stretch(slow, encoder.sample_rate)).unwrap_or_default(),
            encoder.describe_sound()
        );
        let framer = Graph::audio(&encoder.silence(1)?.describe_sound(), &chain, encoder.frame_size)?;
        Ok(Self { decoder, encoder, resampler: None, framer, reached: None, damaged_packets: 0 })
    }

    /// Makes the sound begin at zero, with silence if need be.
    pub fn start_at_zero(&mut self) {
        self.reached = Some(0);
    }

    /// Some of the silence that is due before a packet at this time, if any is. A long gap is filled a second at a
    /// time, since the filter would hold all of it in memory.
    pub fn silence_before(&mut self, time: i64) -> av::Result<Option<Vec<Packet>>> {
        let sample = Rational::new(1, self.encoder.sample_rate.into());
        let (reached, samples) = match self.reached {
            Some(reached) if time - reached > 2 * SECOND => (reached, self.encoder.sample_rate),
            Some(0) if time > 0 => (0, NANOSECOND.rescale(time, sample).max(1) as i32),
            _ => return Ok(None),
        };
        let (mut silence, mut packets) = (self.encoder.silence(samples)?, Vec::new());
        silence.set_pts(NANOSECOND.rescale(reached, sample));
        self.reached = Some(reached + sample.rescale(samples.into(), NANOSECOND));
        self.flush_resampler()?;
        self.framer.send(Some(silence))?;
        self.encode(&mut packets).map(|()| Some(packets))
    }

    pub fn parameters(&self) -> Parameters {
        self.encoder.parameters()
    }

    /// `None` ends the stream.
    pub fn convert(&mut self, packet: Option<Packet>) -> av::Result<Vec<Packet>> {
        let mut packets = Vec::new();
        let is_end = packet.is_none();
        let sent = match packet {
            Some(mut packet) => self.decoder.send_packet(&mut packet, 0),
            None => self.decoder.end_packets(),
        };
        self.damaged_packets += u64::from(sent.is_err());
        while let Some(frame) = self.decoder.receive_frame().inspect_err(|_| self.damaged_packets += 1).unwrap_or(None)
        {
            self.filter(frame)?;
            self.encode(&mut packets)?;
        }
        if is_end {
            self.flush_resampler()?;
            self.framer.send(None)?;
            self.encode(&mut packets)?;
            self.encoder.send_frame(None)?;
            self.collect(&mut packets)?;
        }
        Ok(packets)
    }

    fn filter(&mut self, mut frame: Frame) -> av::Result<()> {
        if let Some(time) = av::timestamp(frame.pts) {
            let sample = Rational::new(1, frame.sample_rate.max(1).into());
            frame.set_pts(NANOSECOND.rescale(time, sample));
            self.reached = self.reached.max(Some(time + sample.rescale(frame.nb_samples.into(), NANOSECOND)));
            // It was decoded only for the sake of what follows.
            if frame.pts + i64::from(frame.nb_samples) <= 0 {
                return Ok(());
            }
        }
        let sound = frame.describe_sound();
        if self.resampler.as_ref().is_none_or(|(built_for, _)| *built_for != sound) {
            self.flush_resampler()?;
            let graph = Graph::audio(&sound, &format!("aresample,aformat={}", self.encoder.describe_sound()), 0)?;
            self.resampler = Some((sound, graph));
        }
        self.resample(Some(frame))
    }

    fn flush_resampler(&mut self) -> av::Result<()> {
        self.resample(None).map(|()| self.resampler = None)
    }

    fn resample(&mut self, frame: Option<Frame>) -> av::Result<()> {
        let Some((_, graph)) = &mut self.resampler else { return Ok(()) };
        graph.send(frame)?;
        while let Some(frame) = graph.receive()? {
            self.framer.send(Some(frame))?;
        }
        Ok(())
    }

    fn encode(&mut self, packets: &mut Vec<Packet>) -> av::Result<()> {
        while let Some(frame) = self.framer.receive()? {
            self.encoder.send_frame(Some(&frame))?;
            self.collect(packets)?;
        }
        Ok(())
    }

    fn collect(&mut self, packets: &mut Vec<Packet>) -> av::Result<()> {
        let sample = Rational::new(1, self.encoder.sample_rate.into());
        while let Some(mut packet) = self.encoder.receive_packet()? {
            packet.map_times(|time| sample.rescale(time, NANOSECOND));
            packet.duration = sample.rescale(packet.length(), NANOSECOND);
            packets.push(packet);
        }
        Ok(())
    }
}

/// Filters that make sound last so many times as long at its own pitch. Each `atempo` can double it at most, and
/// keeps the time at which it began.
fn stretch(slow: Rational, sample_rate: i32) -> String {
    let steps = slow.value().log2().ceil().max(1.0);
    let step = format!("atempo={},", slow.value().powf(-1.0 / steps).max(0.5));
    // It repeats windows of this length, and so a sound begins when it enters one.
    let window = (sample_rate as u32 / 24).next_power_of_two();
    let early = (0.875 * f64::from(window) * (slow.value() - 1.0)).round();
    // The last half window is lost.
    format!("apad=pad_len={},asetpts=PTS*{slow},{}adelay={early}S:all=1,", window / 2, step.repeat(steps as usize))
}

fn open_encoder(stream: &Stream, decoder: &Decoder, codec: Codec, usual: Option<i32>) -> av::Result<Encoder> {
    let mut encoder = EncoderBuilder::new(codec);
    let rate = stream.parameters.sample_rate;
    let nearest = codec.sample_rates().into_iter().min_by_key(|&other| (other < rate, other.abs_diff(rate)));
    let rate = nearest.unwrap_or(rate);
    encoder.set_time_base(sys::AVRational { num: 1, den: rate });
    // More bits than the input has would only make lossless sound larger.
    let is_short = |format: &sys::AVSampleFormat| [AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P].contains(format);
    let format =
        codec.sample_formats().into_iter().min_by_key(|format| is_short(format) != is_short(&decoder.sample_fmt));
    let format = format.ok_or_else(|| Fault::new("the encoder takes no usual sample format"))?;
    encoder.set_sound(rate, format, stream, usual);
    encoder.add_flags(sys::AV_CODEC_FLAG_GLOBAL_HEADER);
    if codec.name() == "libvorbis" {
        // It refuses bit rates that are high for the sample rate, but takes any quality.
        encoder.add_flags(sys::AV_CODEC_FLAG_QSCALE);
        encoder.set_quality(7 * sys::FF_QP2LAMBDA);
    } else {
        let most = if codec.name() == "mp2" { 192_000 } else { 576_000 };
        encoder.set_bit_rate((CHANNEL_BITS * i64::from(encoder.ch_layout.nb_channels)).min(most));
    }
    encoder.open(None, &[])
}

//! Converting sound that the container cannot hold.

use super::NANOSECOND;
use crate::media::Rational;
use crate::media::av::{self, Codec, Context, Fault, Frame, Graph, Packet, Parameters, Stream, sys};

/// Bits a second for each channel of lossy sound, which is past where listeners tell it apart.
const CHANNEL_BITS: i64 = 96_000;

/// Decodes and encodes one stream. Times, in and out, are in nanoseconds.
pub struct AudioConverter {
    decoder: Context,
    encoder: Context,
    /// With the sound that it was built for, since a broadcast may change that.
    graph: Option<(String, Graph)>,
    pub damaged_packets: u64,
}

impl AudioConverter {
    pub fn new(stream: &Stream, codec: Codec) -> av::Result<Self> {
        let decoder = Codec::decoder(stream.codec()).ok_or_else(|| Fault::new("this FFmpeg cannot decode it"))?;
        let mut decoder = Context::decoding(decoder, stream)?;
        decoder.pkt_timebase = NANOSECOND.into();
        decoder.open(&[])?;
        // An encoder may know these channels only under their usual names.
        let channels = stream.parameters.ch_layout.nb_channels;
        let encoder = open_encoder(stream, &decoder, codec, None)
            .or_else(|_| open_encoder(stream, &decoder, codec, Some(channels)))?;
        Ok(Self { decoder, encoder, graph: None, damaged_packets: 0 })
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
            self.graph.iter_mut().try_for_each(|(_, graph)| graph.send(None))?;
            self.encode(&mut packets)?;
            self.encoder.send_frame(None)?;
            self.collect(&mut packets)?;
        }
        Ok(packets)
    }

    fn filter(&mut self, mut frame: Frame) -> av::Result<()> {
        if let Some(time) = av::timestamp(frame.pts) {
            frame.pts = NANOSECOND.rescale(time, Rational::new(1, frame.sample_rate.max(1).into()));
            // It was decoded only for the sake of what follows.
            if frame.pts + i64::from(frame.nb_samples) <= 0 {
                return Ok(());
            }
        }
        let sound = frame.describe_sound();
        let graph = match self.graph.take_if(|(built_for, _)| *built_for == sound) {
            Some((_, graph)) => graph,
            // Gaps in the input are filled with silence, so that what follows stays in sync.
            None => {
                let chain = format!("aresample=async=1:min_hard_comp=0.02,aformat={}", self.encoder.describe_sound());
                Graph::audio(&sound, &chain, self.encoder.frame_size)?
            }
        };
        self.graph.insert((sound, graph)).1.send(Some(frame))
    }

    fn encode(&mut self, packets: &mut Vec<Packet>) -> av::Result<()> {
        while let Some((_, graph)) = &mut self.graph
            && let Some(frame) = graph.receive()?
        {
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

fn open_encoder(stream: &Stream, decoder: &Context, codec: Codec, usual: Option<i32>) -> av::Result<Context> {
    use sys::AVSampleFormat::*;
    let mut encoder = Context::new(codec);
    let rate = stream.parameters.sample_rate;
    let nearest = codec.sample_rates().into_iter().min_by_key(|&other| (other < rate, other.abs_diff(rate)));
    encoder.sample_rate = nearest.unwrap_or(rate);
    encoder.time_base = sys::AVRational { num: 1, den: encoder.sample_rate };
    encoder.set_channels(stream, usual);
    // More bits than the input has would only make lossless sound larger.
    let is_short = |format: &sys::AVSampleFormat| [AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P].contains(format);
    let format =
        codec.sample_formats().into_iter().min_by_key(|format| is_short(format) != is_short(&decoder.sample_fmt));
    encoder.sample_fmt = format.ok_or_else(|| Fault::new("the encoder takes no usual sample format"))?;
    encoder.flags |= sys::AV_CODEC_FLAG_GLOBAL_HEADER as i32;
    if codec.name() == "libvorbis" {
        // It refuses bit rates that are high for the sample rate, but takes any quality.
        encoder.flags |= sys::AV_CODEC_FLAG_QSCALE as i32;
        encoder.global_quality = 7 * sys::FF_QP2LAMBDA;
    } else {
        let most = if codec.name() == "mp2" { 192_000 } else { 576_000 };
        encoder.bit_rate = (CHANNEL_BITS * i64::from(encoder.ch_layout.nb_channels)).min(most);
    }
    encoder.open(&[])?;
    Ok(encoder)
}

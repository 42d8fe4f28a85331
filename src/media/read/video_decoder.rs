//! Running the video decoder.

use std::collections::VecDeque;
use std::sync::Arc;

use super::a53;
use super::clock::{Clock, Stamps};
use super::damage::DamageLocator;
use super::open::check_size;
use super::packets::{Entry, Packets};
use super::source::Source;
use super::timed_frame::{Span, TimedFrame};
use crate::error::{Result, bail, error};
use crate::frame::MAX_SIDE;
use crate::media::av::sys::*;
use crate::media::av::{self, Codec, DecoderSettings, Demuxer, Device};
use crate::media::{Stop, planes};

/// A frame as the decoder gives it, with its time in [`Source::time_base`].
#[derive(Clone)]
pub struct DecodedFrame {
    pub frame: av::Frame,
    pub time: i64,
    /// Its own, which says nothing of when the next frame comes.
    pub duration: i64,
}

impl DecodedFrame {
    /// Its closed captions as a packet, which is only padding if it has none.
    pub fn captions(&self) -> av::Result<av::Packet> {
        let mut packet = av::Packet::new(self.frame.side_data(AV_FRAME_DATA_A53_CC).unwrap_or(&a53::PADDING))?;
        (packet.pts, packet.dts, packet.duration) = (self.time, self.time, self.duration);
        Ok(packet)
    }

    pub fn span(&self) -> Span {
        Span { time: self.time, duration: self.duration, repeats_field: self.frame.repeat_pict == 1 }
    }
}

/// Decodes packets, and passes over those that are damaged.
pub struct VideoDecoder {
    source: Arc<Source>,
    pub packets: Packets,
    decoder: av::Decoder,
    pub clock: Clock,
    /// Given again by the next calls.
    pub held: VecDeque<DecodedFrame>,
    /// Packets before the first keyframe refer to frames that are not there; that is no damage.
    keyframe_seen: bool,
    draining: bool,
    pub damage: DamageLocator,
    /// Why the first damaged packet could not be decoded.
    pub first_fault: Option<av::Fault>,
}

impl VideoDecoder {
    pub fn new(source: &Arc<Source>, packets: Packets) -> Result<Self> {
        let start =
            source.video().start.map_or(source.zero, |start| source.video().time_base.rescale(start, source.time_base));
        let decoder = open_decoder(source)?;
        Ok(Self {
            source: source.clone(),
            packets,
            decoder,
            clock: Clock::new(source.time_base.den, start),
            held: VecDeque::new(),
            keyframe_seen: false,
            draining: false,
            damage: DamageLocator::new(source.window.frame, source.lead_in.is_none().then_some(start)),
            first_fault: None,
        })
    }

    pub fn open(source: &Arc<Source>) -> Result<Self> {
        Self::new(source, Packets::open(source)?)
    }

    pub fn open_at(source: &Arc<Source>, entry: &Entry, stop: Stop) -> Result<Self> {
        let mut pictures = Self::open(source)?;
        // The first packet can hold settings that are never repeated, such as x264's version.
        pictures.next()?;
        pictures.decoder.restart();
        let packets = Packets::open_at(source, entry, stop)?;
        let clock = Clock::new(source.time_base.den, 0);
        let damage = DamageLocator::new(source.window.frame, None);
        Ok(Self { packets, clock, damage, draining: false, ..pictures })
    }

    pub fn next(&mut self) -> Result<Option<DecodedFrame>> {
        if let Some(picture) = self.held.pop_front() {
            return Ok(Some(picture));
        }
        // A decoder that keeps failing at the end would otherwise be asked for ever.
        let mut failures = 0;
        while failures < 100 {
            let received = self.decoder.receive_frame();
            for number in self.decoder.take_damaged_packets().into_iter().filter(|_| self.keyframe_seen) {
                self.damage.note_packet(number);
            }
            match received {
                Ok(Some(frame)) => return self.time(frame).map(Some),
                Ok(None) if self.draining => break,
                Ok(None) => {
                    failures = 0;
                    self.feed()?;
                }
                Err(fault) => {
                    failures += 1;
                    self.note_fault(fault)?;
                }
            }
        }
        self.damage.finish();
        Ok(None)
    }

    /// For taking samples: its times and its damage mean nothing afterwards.
    pub fn jump(&mut self, seek: impl FnOnce(&mut Demuxer) -> av::Result<()>) {
        self.packets.jump(seek);
        self.decoder.restart();
        self.draining = false;
    }

    /// If it is `opaque`, its alpha is left out.
    pub fn timed(&self, picture: DecodedFrame, opaque: bool) -> Result<TimedFrame> {
        let (span, aspect) = (picture.span(), self.source.pixel_aspect(&picture.frame));
        let top_field_first = picture.frame.top_field_first().or(self.container_field_order());
        let pixels = planes::read(picture.frame, opaque);
        let pixels = pixels.map_err(|fault| self.source.fault(format_args!("cannot be decoded: {fault}")))?;
        Ok(TimedFrame { pixels, span, top_field_first, aspect })
    }

    /// Capture codecs leave it to the container to say that they are interlaced.
    fn container_field_order(&self) -> Option<bool> {
        let video = self.source.video();
        let lossless = av::codec_properties(video.codec()) & (AV_CODEC_PROP_LOSSLESS | AV_CODEC_PROP_LOSSY);
        match video.parameters.field_order {
            _ if lossless != AV_CODEC_PROP_LOSSLESS => None,
            AV_FIELD_TT | AV_FIELD_TB => Some(true),
            AV_FIELD_BB | AV_FIELD_BT => Some(false),
            _ => None,
        }
    }

    fn feed(&mut self) -> Result<()> {
        let number = self.packets.number;
        let sent = match self.packets.next()? {
            // A decoder takes an empty packet for the end. In a file it means a repeated frame.
            Some(packet) if packet.bytes().is_empty() => Ok(()),
            Some(mut packet) => {
                self.keyframe_seen |= packet.is_key();
                let sent = self.decoder.send_packet(&mut packet, number);
                // A JPEG that is cut off decodes without an error, with its lower part blank. So does a GIF's last
                // frame, which newer demuxers pass on incomplete.
                let is_cut = av::last_warnings()
                    .iter()
                    .any(|line| line.starts_with("overread ") || cfg!(ffmpeg_6_1) && line == "LZW decode failed");
                if std::mem::take(&mut self.packets.skipped) || packet.is_corrupt() || is_cut {
                    self.damage.note_packet(number);
                }
                sent
            }
            None => {
                self.draining = true;
                self.decoder.end_packets()
            }
        };
        sent.or_else(|fault| self.note_fault(fault))
    }

    fn note_fault(&mut self, fault: av::Fault) -> Result<()> {
        // Dropping good frames for want of memory would be a silent loss.
        if fault.is_out_of_memory() {
            return Err(self.source.fault(format_args!("cannot be decoded: {fault}")));
        }
        if self.keyframe_seen {
            self.damage.note_failure(self.packets.number.saturating_sub(1));
        }
        self.first_fault.get_or_insert(fault);
        Ok(())
    }

    fn time(&mut self, mut frame: av::Frame) -> Result<DecodedFrame> {
        let source = &self.source;
        // Broadcasts have no tags outside their frames, and one part's say nothing of the next.
        if !source.may_jump() {
            frame.set_colour_tags(frame.colour_tags().or_matrix(source.video().parameters.colour_tags()));
        }
        // FFmpeg falls back to the CPU without a word when the device lacks the profile or the size.
        if let Some(method) = source.options.hwaccel.as_deref().filter(|&method| method != "auto")
            && frame.hw_frames_ctx.is_null()
        {
            return Err(cannot_accelerate(source, method));
        }
        check_size(&source.name(), frame.width, frame.height)?;
        if self.keyframe_seen && frame.is_damaged() {
            self.damage.note_packet(frame.packet_number());
        }
        let ticks = |time| source.video().time_base.rescale(time, source.time_base);
        let stamps = match source.options.frame_rate {
            Some(_) => Stamps { duration: source.window.frame, ..Stamps::default() },
            None => Stamps {
                presentation: av::timestamp(frame.pts).map(ticks),
                decoding: av::timestamp(frame.pkt_dts).map(ticks),
                duration: self.duration(&frame),
            },
        };
        let picture = DecodedFrame { time: self.clock.tick(stamps), duration: stamps.duration, frame };
        let reordering = self.decoder.has_b_frames as u64;
        self.damage.note_frame(picture.frame.packet_number(), picture.time, picture.duration, reordering);
        if let Some(pipe_queue) =
            source.caption_queue.as_ref().filter(|_| source.window.start.is_none_or(|at| picture.time >= at))
        {
            pipe_queue.push(picture.captions().map_err(|fault| source.fault(fault))?);
        }
        Ok(picture)
    }

    fn duration(&self, frame: &av::Frame) -> i64 {
        let source = &self.source;
        let nominal = source.window.frame * i64::from(2 + frame.repeat_pict.clamp(0, 4)) / 2;
        let own = frame.length().map(|length| source.video().time_base.rescale(length, source.time_base));
        match own {
            // Where there are no timestamps a packet may be one field, and times come from durations.
            Some(own) if source.seeks_by_time() || own > nominal * 3 / 4 => own.max(1),
            _ => nominal,
        }
    }

    /// Once the frames have run out: how that was too soon, if it was.
    pub fn shortfall(&self) -> Option<String> {
        // Where no header or index gives a length, a broken last frame is the only sign.
        let last_is_broken = self.damage.latest.is_some_and(|last| last + 1 == self.packets.number);
        let is_cut = last_is_broken && (!self.source.seeks_by_time() || self.source.format == "gif");
        self.packets.shortfall.clone().or(is_cut.then(|| "its last frame is incomplete".into()))
    }
}

fn open_decoder(source: &Source) -> Result<av::Decoder> {
    let (video, name) = (source.video(), source.name());
    let Some(usual) = Codec::decoder(video.codec()) else {
        bail!(Input, "{name}: this FFmpeg has no decoder for its video ({})", video.codec_name());
    };
    let (codec, device) = match (alpha_decoder(source), &source.options.hwaccel) {
        (Some(_), Some(method)) if method != "auto" => return Err(cannot_accelerate(source, method)),
        (Some(codec), _) => (codec, None),
        (None, Some(method)) => hardware_decoder(source, usual, method)?,
        (None, None) => (usual, None),
    };
    let max_pixels = Some(i64::from(MAX_SIDE) * i64::from(MAX_SIDE) / 4);
    av::Decoder::open(codec, video, DecoderSettings { threaded: true, max_pixels, device, ..Default::default() })
        .map_err(|fault| error!(Input, "{name}: its {} video cannot be decoded: {fault}", video.codec_name()))
}

/// FFmpeg's own VP8 and VP9 decoders drop the alpha that WebM keeps beside each frame.
pub fn alpha_decoder(source: &Source) -> Option<Codec> {
    let name = match source.video().codec() {
        AV_CODEC_ID_VP8 => "libvpx",
        AV_CODEC_ID_VP9 => "libvpx-vp9",
        _ => return None,
    };
    Codec::decoder_named(name).filter(|_| source.video().tags.get("alpha_mode").as_deref() == Some("1"))
}

/// The decoder and device for `--hwaccel`. Only `auto` settles for none.
fn hardware_decoder(source: &Source, usual: Codec, method: &str) -> Result<(Codec, Option<Device>)> {
    let codec_name = source.video().codec_name();
    // The usual decoder may be an outside library's, as for AV1, and those use no devices.
    let codec = Codec::decoder_named(&codec_name).unwrap_or(usual);
    let usable = codec.devices();
    if method == "auto" {
        let device = usable.iter().find_map(|kind| Device::open(kind).ok());
        return Ok((if device.is_some() { codec } else { usual }, device));
    }
    let kinds = Device::kinds();
    if !kinds.iter().any(|kind| kind == method) {
        bail!(Usage, "--hwaccel {method}: this FFmpeg has no such method; choose from auto, {}", kinds.join(", "));
    }
    if !usable.iter().any(|kind| kind == method) {
        return Err(cannot_accelerate(source, method));
    }
    let device = Device::open(method).map_err(|fault| {
        error!(Input, "--hwaccel {method}: no device can be opened ({fault}); leave it out to decode on the CPU")
    })?;
    Ok((codec, Some(device)))
}

fn cannot_accelerate(source: &Source, method: &str) -> crate::error::Error {
    let (name, codec) = (source.name(), source.video().codec_name());
    error!(Usage, "--hwaccel {method}: it cannot decode the {codec} video of {name}; use auto, or leave it out")
}

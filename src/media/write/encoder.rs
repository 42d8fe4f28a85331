//! Running the video encoder.

use std::collections::BTreeMap;

use super::container::{Container, Wrapping};
use super::encoder_device::{self, Placed};
use super::encoding::Encoding;
use super::overrides;
use crate::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::frame::{Pixels, Rational};
use crate::media::av::sys::{self, AV_CODEC_ID_GIF, AV_CODEC_ID_WEBP};
use crate::media::av::{self, EncoderBuilder, Frame, Graph, Packet, Parameters, PixelFormat};
use crate::media::display_metadata::CARRIED;
use crate::media::{Gpu, planes};

/// Each frame gets its own palette, so that nothing need be read twice or held.
const PALETTE: &str = "format=bgra,split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1";
/// The longest side of a WebP, which its encoder checks only at the first frame.
const WEBP_SIDE: u32 = 16383;

/// Turns frames into packets whose `pts` and `duration` are the frames' own.
///
/// The encoder itself sees only frame numbers: many refuse fine time bases or uneven times.
pub struct Encoder {
    encoding: Encoding,
    name: String,
    context: av::Encoder,
    palette: Option<Graph>,
    sent: i64,
    /// The time and duration of each frame that is still inside, by number.
    inside: BTreeMap<i64, (i64, i64)>,
    /// By how many frames packets can come out of order; known from the first packet on.
    pub reordering: Option<usize>,
    has_ended: bool,
}

impl Encoder {
    pub fn open(encoding: &Encoding, container: &Container, frame_rate: Rational) -> Result<Self> {
        // The GPU that makes the frames may have no such encoder, while another has.
        if let Some(Ok(encoder)) =
            encoding.gpu.as_ref().map(|gpu| Self::start(encoding, container, frame_rate, Some(gpu)))
        {
            return Ok(encoder);
        }
        Self::start(encoding, container, frame_rate, None).map_err(|error| {
            // If it opens without the user's options, they are the cause.
            let mut plain = encoding.clone();
            let given = std::mem::take(&mut plain.overrides);
            for (key, value) in given.iter().rev() {
                // The user's part of a list follows ours.
                plain.settings.retain_mut(|(known, list)| {
                    known != key
                        || list
                            .strip_suffix(&format!(":{value}"))
                            .map(str::len)
                            .map(|ours| list.truncate(ours))
                            .is_some()
                });
            }
            if error.kind() == ErrorKind::Usage
                || given.is_empty()
                || Self::start(&plain, container, frame_rate, None).is_err()
            {
                return error;
            }
            error!(Usage, "{}: {error}", overrides::shown(&given))
        })
    }

    fn start(encoding: &Encoding, container: &Container, frame_rate: Rational, gpu: Option<&Gpu>) -> Result<Self> {
        let Encoding { codec, format, display, .. } = encoding;
        let (name, codec_name, size) = (container.name(), codec.name(), format.size);
        if codec.id() == AV_CODEC_ID_WEBP && size.width.max(size.height) > WEBP_SIDE {
            bail!(Output, "{name}: {size} is past WebP's limit of {WEBP_SIDE} a side; write a .png instead");
        }
        let mut context = EncoderBuilder::new(*codec);
        let palette = PixelFormat::named("pal8").filter(|_| codec.id() == AV_CODEC_ID_GIF);
        context.set_video(size, palette.unwrap_or(encoding.layout), encoding.colour_tags());
        let rate = av::reduced(frame_rate, u16::MAX.into());
        context.set_frame_rate(rate);
        context.set_time_base(sys::AVRational { num: rate.den, den: rate.num });
        context.set_pixel_aspect(display.aspect.into());
        context.set_threads(matches!(container.wrapping, Wrapping::Picture).into());
        if container.muxer().is_some_and(|kind| kind.has(sys::AVFMT_GLOBALHEADER)) {
            context.add_flags(sys::AV_CODEC_FLAG_GLOBAL_HEADER);
        }

        let refusal = |fault: av::Fault| {
            let hint = if codec.is_hardware() {
                "; it needs its maker's GPU and driver, or choose another with --codec"
            } else {
                ""
            };
            error!(
                Output,
                "{name}: {codec_name} cannot encode {size} {} with these options: {fault}{hint}", encoding.layout
            )
        };
        let Placed { device, options } = encoder_device::place(*codec, gpu).map_err(refusal)?;
        let described = overrides::descriptions(&context);
        let context = context.open(device, &[options, encoding.settings.clone()].concat()).map_err(refusal)?;
        let warnings = av::last_warnings();
        // From here on it must be closed by `drop`.
        let encoder = Self {
            encoding: encoding.clone(),
            name,
            context,
            palette: None,
            sent: 0,
            inside: BTreeMap::new(),
            reordering: None,
            has_ended: false,
        };
        overrides::check_outcome(&encoder.context, &described, &warnings, &encoding.overrides)?;
        Ok(encoder)
    }

    pub fn parameters(&self) -> Parameters {
        self.context.parameters()
    }

    /// Gives the packets that are ready.
    pub fn encode(&mut self, pixels: &Pixels, time: i64, duration: i64) -> Result<Vec<Packet>> {
        ensure!(
            pixels.format == self.encoding.format,
            Internal,
            "{}: a frame is not in the encoder's format",
            self.name
        );
        let mut frame = planes::pack(pixels, self.encoding.layout).map_err(|fault| self.fault(fault))?;
        frame.set_pts(self.sent);
        self.inside.insert(self.sent, (time, duration));
        self.sent += 1;
        self.push(Some(frame)).map_err(|fault| self.fault(fault))
    }

    /// Gives the last packets.
    pub fn finish(&mut self) -> Result<Vec<Packet>> {
        if self.sent == 0 {
            return Ok(Vec::new());
        }
        let packets = self.drain()?;
        if !self.inside.is_empty() {
            let (name, codec, lost) = (&self.name, self.encoding.codec.name(), self.inside.len());
            bail!(
                Usage,
                "{name}: {codec} dropped {lost} of {} frames to keep to its -e options; allow it more bits",
                self.sent
            );
        }
        Ok(packets)
    }

    /// The same, with no word of frames that never came out.
    pub fn drain(&mut self) -> Result<Vec<Packet>> {
        self.push(None).map_err(|fault| self.fault(fault))
    }

    fn push(&mut self, frame: Option<Frame>) -> av::Result<Vec<Packet>> {
        self.has_ended = frame.is_none();
        if let Some(frame) = &frame
            && self.context.codec_id == AV_CODEC_ID_GIF
            && self.palette.is_none()
        {
            self.palette = Some(Graph::video(frame, PALETTE)?);
        }
        let frames: Vec<Frame> = match &mut self.palette {
            Some(graph) => {
                graph.send(frame)?;
                std::iter::from_fn(|| graph.receive().transpose()).collect::<av::Result<_>>()?
            }
            None => frame.into_iter().collect(),
        };
        let mut packets = Vec::new();
        for mut frame in frames.into_iter().map(Some).chain(self.has_ended.then_some(None)) {
            frame.iter_mut().for_each(|frame| self.label(frame));
            self.context.send_frame(frame.as_ref())?;
            while let Some(packet) = self.context.receive_packet()? {
                packets.push(self.retime(packet)?);
            }
        }
        Ok(packets)
    }

    /// Some encoders take their tags from each frame.
    fn label(&self, frame: &mut Frame) {
        let context = &self.context;
        frame.set_colour_tags(context.colour_tags());
        frame.set_pixel_aspect(context.sample_aspect_ratio);
        frame.set_quality(context.global_quality);
        for ((kind, _), bytes) in CARRIED.iter().zip(&self.encoding.display.carried) {
            bytes.iter().for_each(|bytes| frame.add_side_data(*kind, bytes));
        }
    }

    fn retime(&mut self, mut packet: Packet) -> av::Result<Packet> {
        let delay = packet.pts.checked_sub(packet.dts).filter(|delay| (0..=16).contains(delay)).unwrap_or(0);
        self.reordering.get_or_insert(delay.max(self.context.has_b_frames.into()) as usize);
        let times = self.inside.remove(&packet.pts);
        (packet.pts, packet.duration) =
            times.ok_or_else(|| av::Fault::new("it gave a packet that belongs to no frame"))?;
        Ok(packet)
    }

    fn fault(&self, fault: av::Fault) -> Error {
        error!(Output, "{}: {} failed: {fault}", self.name, self.encoding.codec.name())
    }
}

impl Drop for Encoder {
    /// SVT-AV1 waits for ever when it is closed, unless it has had a frame and then the end.
    fn drop(&mut self) {
        if self.has_ended || self.encoding.codec.name() != "libsvtav1" {
            return;
        }
        if let Ok(mut blank) = Frame::filled(self.encoding.layout, self.encoding.format.size, 0) {
            blank.set_pts(self.sent);
            self.inside.insert(self.sent, (0, 0));
            let _ = self.push(Some(blank));
        }
        let _ = self.push(None);
    }
}
